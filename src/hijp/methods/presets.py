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
# The dot stands out strongly, and the thin walls differ much between one resampling and another.
_TWOROOM = _MOMENTS_ONLY | {"still_levels": 40.0}
_CUBE = _MOMENTS_ONLY | {"colour_maps": 12, "latent_size": 32}
# The second stage learns the far goals, so the first can take more windows, which vary more than their frames do.
_SHORT_WINDOWS = {"window_frames": 8, "batch_windows": 32}
_PUSHT_LATENT_STAGE = {"latent_steps": 25_000, "final_head_width": 256, "final_blocks": 3}

HIJP_PRESETS: Presets = {
    "smoke": _SMOKE,
    "cpu": {},
    "cpu/tworoom": _TWOROOM | {"steps": 1200},
    "cpu/pusht": _MOMENTS_ONLY | {"head_width": 192, "predictor_width": 128, "steps": 10_000},
    "cpu/reacher": _REACHER | {"steps": 4000},
    "cpu/cube": _CUBE | {"steps": 5000},
}

HIJP_PLUS_PRESETS: Presets = {
    "smoke": _SMOKE | {"latent_steps": 300, "latent_batch": 256, "final_predictor_width": 64, "final_head_width": 64},
    "cpu": _SHORT_WINDOWS,
    "cpu/tworoom": _TWOROOM | {"steps": 600, "latent_steps": 1500},
    "cpu/pusht": _MOMENTS_ONLY | _PUSHT_LATENT_STAGE | {"steps": 8000, "cost_per_chunk": 0.0005},
    "cpu/reacher": _REACHER | {"steps": 2500, "latent_steps": 5000, "horizons": (1, 2, 3)},
    "cpu/cube": _CUBE | {"steps": 4000, "latent_steps": 6000, "cost_per_chunk": 0.0005},
}
