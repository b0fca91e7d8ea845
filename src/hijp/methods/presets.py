"""The presets: what each changes from a config's defaults, in general and for one task's data."""

from typing import Any

Presets = dict[str, dict[str, Any]]

_SMOKE = {
    "encoder_channels": (),
    "encoder_width": 64,
    "predictor_width": 64,
    "head_width": 64,
    "window_frames": 16,
    "batch_windows": 8,
    "steps": 300,
}
# Colour moments alone describe a few flat-coloured things on a fixed background, at half the cost of a step.
_MOMENTS_ONLY = {"encoder_channels": ()}
# Random torques say little about a goal that is far off, and their mean is a steadier target than their median.
_REACHER = _MOMENTS_ONLY | {"window_frames": 4, "batch_windows": 64, "inverse_loss": "mse"}

HIJP_PRESETS: Presets = {
    "smoke": _SMOKE,
    "cpu": {},
    "cpu/tworoom": _MOMENTS_ONLY | {"steps": 1500},
    "cpu/pusht": _MOMENTS_ONLY | {"batch_windows": 24, "head_width": 192, "predictor_width": 128, "steps": 10_000},
    "cpu/reacher": _REACHER | {"steps": 5000},
}

HIJP_PLUS_PRESETS: Presets = {
    "smoke": _SMOKE | {"latent_steps": 300, "latent_batch": 256, "final_predictor_width": 64, "final_head_width": 64},
    "cpu": {},
}
