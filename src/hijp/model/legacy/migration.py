"""From what an earlier release stored to today's settings and networks. What only served training is left behind."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from torch import Tensor

from hijp.methods.base import Method
from hijp.methods.config import Config
from hijp.model.legacy.hijp_plus import HijpPlus
from hijp.model.legacy.retired import Retired, RetiredConfig

_ROBUST_SETTINGS = ("robust_steps", "robust_batch", "robust_learning_rate", "robust_width")
_FIRST_STAGE = ("teacher.", "predictor.", "head.", "decoder.", "guide.", "things.back.")


def stored_kind(kind: type[Method], stored: Mapping[str, Any]) -> type[Method]:
    """The class of a model with this stored config. Any method may have had the robust encoder."""
    if stored.get("encoder") != "robust" or issubclass(kind, Retired):
        return kind
    config_type: type = dataclass(frozen=True)(type(kind.config_type.__name__, (RetiredConfig, kind.config_type), {}))
    return type(kind.__name__, (Retired, kind), {"config_type": config_type})


def current_settings(kind: type[Method], stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config with the settings that have been added since, and without those that are gone."""
    known = {setting.name for setting in fields(kind.config_type)}
    gone = stored.keys() - known if kind is HijpPlus else set(_ROBUST_SETTINGS) - known
    defaults: Config = kind.config_type()
    return defaults.as_json() | {"keep_best": False} | {name: stored[name] for name in stored if name not in gone}


def current_weights(method: Method, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Without the networks that only shaped the latents in training."""
    gone = _FIRST_STAGE if isinstance(method, HijpPlus) else ("teacher.",) if isinstance(method, Retired) else ()
    return {name: weight for name, weight in stored.items() if not name.startswith(gone)}
