"""The presets: changes to a config's defaults by `preset`, and on top of those by `preset/task`.

Every method takes those of the shared settings that it has, so all train the same encoder on the same frames.
"""

from typing import Any

Presets = dict[str, dict[str, Any]]

# Colour moments alone describe a few flat-coloured things on a fixed background, at half the cost of a step.
_MOMENTS_ONLY = {"encoder_channels": ()}

SHARED_PRESETS: Presets = {
    "smoke": _MOMENTS_ONLY
    | {"encoder_width": 64, "predictor_width": 64, "head_width": 64, "batch_windows": 8, "steps": 300}
    | {"latent_steps": 300, "latent_batch": 256},
    "cpu": {},
    # The dot stands out strongly, and the thin walls differ much between one resampling and another.
    "cpu/tworoom": _MOMENTS_ONLY | {"still_levels": 40.0, "steps": 1200},
    "cpu/pusht": _MOMENTS_ONLY | {"head_width": 192, "predictor_width": 128, "steps": 10_000},
    # Random torques say little about a goal that is far off, and their mean is a steadier target than their median.
    "cpu/reacher": _MOMENTS_ONLY | {"window_frames": 4, "batch_windows": 64, "inverse_loss": "mse", "steps": 4000},
    "cpu/cube": _MOMENTS_ONLY | {"colour_maps": 12, "latent_size": 32, "steps": 5000},
    "paper": {
        "encoder": "vit",
        "encoder_width": 2048,
        "latent_size": 192,
        "predictor": "transformer",
        "predictor_width": 2048,
        "context_frames": 3,
        "head_width": 512,
        "sigreg_weight": 0.09,
        "sigreg_directions": 1024,
        "sigreg_knots": 17,
        "batch_windows": 128,
        "optimiser": "adamw",
        "learning_rate": 2e-4,
        "weight_decay": 1e-3,
        "steps": 30_000,
        "latent_steps": 50_000,
        "latent_learning_rate": 3e-4,
    },
}

HIJP_PLUS_PRESETS: Presets = {
    "smoke": {"final_predictor_width": 64, "final_head_width": 64},
    # The second stage learns the far goals, so the first can take more windows, which vary more than their frames do.
    "cpu": {"window_frames": 8, "batch_windows": 32},
    "cpu/tworoom": {"steps": 600, "latent_steps": 1500},
    "cpu/pusht": {"head_width": 128, "predictor_width": 96, "steps": 8000, "cost_per_chunk": 0.0005}
    | {"latent_steps": 25_000, "final_head_width": 256, "final_blocks": 3},
    "cpu/reacher": {
        "window_frames": 4,
        "batch_windows": 64,
        "steps": 2500,
        "latent_steps": 5000,
        "horizons": (1, 2, 3),
    },
    "cpu/cube": {"steps": 4000, "latent_steps": 6000, "cost_per_chunk": 0.0005},
    "paper": {"final_head_width": 512, "final_blocks": 3},
}

# With no loss on actions, a long run at the shared weight slowly lets the latents lose the block.
LEWM_PRESETS: Presets = {"cpu/pusht": {"sigreg_weight": 0.05}}
