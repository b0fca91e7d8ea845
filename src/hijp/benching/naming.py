"""Which of a model's settings go into the names of its jobs."""

from collections.abc import Mapping
from typing import Any

from hijp.core.settings import is_built_in
from hijp.methods.base import Method

_FIRST_SETTINGS = """
batch_pairs batch_windows blocks cached_frames cem_elites cem_iterations cem_samples choose_every colour_maps
consistency_updates_predictor consistency_weight context_frames cost_per_chunk covariance_weight critic_weight
detach_goal discount encoder encoder_channels encoder_px encoder_width expectile final_blocks final_head_width
final_predictor_width fine_tune goal goal_weight guided_noise head_width horizons inverse_loss inverse_weight
latent_batch latent_learning_rate latent_size latent_steps layers learning_rate local_weight max_goal_chunks optimiser
policy_weight prediction_weight predictor predictor_head_size predictor_heads predictor_layers predictor_width
pretrained sharpness sigreg_directions sigreg_knots sigreg_weight smoothness_weight span_frames steps still_levels
target_rate thumbnail_weight token_width value_weight variance_weight vit_layers vit_patch_px vit_width weight_decay
window_frames
"""
"""The settings of release 0.1.0. Never add to these."""


def naming_settings(kind: type[Method], config: Mapping[str, Any]) -> dict[str, Any]:
    """A setting that a later release added counts only away from its default, which is how earlier models behaved."""
    defaults, first = kind.with_later_settings({}), _FIRST_SETTINGS.split()
    added = {name for name in defaults if name not in first and is_built_in(kind.config_type, name)}
    return {
        name: value for name, value in (defaults | dict(config)).items() if name not in added or value != defaults[name]
    }
