"""The presets: what each changes from a config's defaults, in general and for one task's data."""

from typing import Any

HIJP_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "encoder_channels": (16, 16),
        "encoder_width": 64,
        "latent_size": 16,
        "predictor_width": 64,
        "head_width": 64,
        "batch_windows": 8,
        "steps": 200,
    },
    "cpu": {},
}
