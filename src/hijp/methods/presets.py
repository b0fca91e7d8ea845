"""The presets set a run's size and budget. A method takes those of the shared settings that it has."""

from typing import Any

Presets = dict[str, dict[str, Any]]

SHARED_PRESETS: Presets = {
    "smoke": {"encoder_channels": (), "encoder_width": 64, "predictor_width": 64, "head_width": 64}
    | {"batch_windows": 8, "steps": 300, "latent_steps": 300, "latent_batch": 256, "keep_best": False},
    "cpu": {},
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
        "keep_best": False,
    },
}
