"""What methods, planners and the predictors of an offline record are called in every table and page."""

from collections.abc import Mapping
from typing import Any

TUNED_METHOD = "hijp-plus"
_METHODS = {TUNED_METHOD: "HIJP+", "recipe": "Default recipe", "lewm": "LeWM"}
"""The names that are not simply written in capitals."""
FLOORS = ("random", "still", "replay")
"""The planners that use none of a model's networks."""
PREDICTORS = {
    "model": "the model",
    "model_with_past": "the model, with past actions",
    "model_with_other_goal": "the model, with another episode's goal",
    "hold_still": "hold still",
    "usual_action": "the usual action",
    "look_up": "the look-up",
    "ridge": "ridge regression",
    "repeat_last": "repeat-last",
    "ridge_with_past": "ridge regression with past actions",
}


def method_label(method: str) -> str:
    return _METHODS.get(method, method if ":" in method else method.upper())


def row_label(record: Mapping[str, Any]) -> str:
    """A name for what was evaluated, such as `HIJP` or `HIJP under CEM`. A model's own planner goes unnamed."""
    label, planner = method_label(record["method"]), record["planner"]
    if planner in FLOORS:
        return planner.capitalize()
    if planner != _default_planner(record):
        label += " under CEM" if planner == "cem" else f", {planner} planner"
    return label + replanning_label(record)


def replanning_label(record: Mapping[str, Any]) -> str:
    """What a row's name adds if it was not left to replan at its own interval."""
    if not (chunks := record.get("execute_chunks")):
        return ""
    return ", replanning each chunk" if chunks == 1 else f", replanning every {chunks} chunks"


def _default_planner(record: Mapping[str, Any]) -> str | None:
    """Records of versions 1 and 2 do not name it, so there it follows from the model's settings."""
    if "default_planner" in record:
        return record["default_planner"]
    config = record["model"]["config"]
    if config.get("thing_size"):
        return "stitched"
    if record["method"] == TUNED_METHOD:
        return config.get("planner") if "clock" in record["model"]["training"].get("stages", ()) else "horizon"
    return "inverse" if record["method"] == "hijp" else None
