"""Matching a robot's joints to those of the log that a model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import hijp_runtime

STATE = "observation.state"


@dataclass
class Places:
    """Indices that reorder a robot's readings for a model, and the model's actions for the robot. None keeps the order.

    `start` is for a model that reads no position: it picks from the state the joints that get position targets.
    """

    actions: list[int] | None = None
    position: list[int] | None = None
    inputs: dict[str, list[int]] = field(default_factory=dict)
    start: list[int] | None = None


def match(
    model: hijp_runtime.Model, reading_names: Mapping[str, Sequence[str]], action_names: Sequence[str], by_order: bool
) -> Places:
    """Match the robot's values to the log's, or refuse. The robot may report more than the model reads."""
    facts, state_names = model.facts, reading_names.get(STATE, [])

    def find(logged: Sequence[str], size: int, live: Sequence[str], label: str) -> list[int]:
        return _places(() if by_order else logged, size, live, label)

    size = len(facts["actions"]["low"])
    sent = find(model.action_names, size, action_names, "action")
    if extra := [name for place, name in enumerate(action_names) if place not in sent]:
        raise ValueError(f"The model has no action for {', '.join(extra)}. Use the robot that recorded the log.")
    places = Places(actions=[sent.index(place) for place in range(size)])

    column = facts["logged_position"] or {"key": None, "names": [], "width": size, "order": list(range(size))}
    joints = column["names"]
    if not joints and model.action_names and column["width"] == size:  # Each is named by the action that moves it.
        joints = [model.action_names[column["order"].index(place)] for place in range(size)]
    if facts["position"]:
        places.position = find(joints, column["width"], state_names, "state")
    for reading in facts["inputs"]:
        key = reading["name"]
        logged = joints if key == column["key"] else reading["names"]
        places.inputs[key] = find(logged, len(reading["low"]), reading_names[key], "state")
    targets = [action_names[place] for place, speed in zip(sent, facts["actions"]["speeds"], strict=True) if not speed]
    if model.needs_start and set(targets) <= set(state_names):
        places.start = [state_names.index(name) for name in targets]
    return places


def _places(logged: Sequence[str], size: int, live: Sequence[str], label: str) -> list[int]:
    """Where each of the log's `size` values stands in the robot's list. Unnamed ones are taken in order.

    LeRobot's robots add `.pos` to a joint's name, and older logs do not, so that ending is ignored.
    """
    if not logged:
        if len(live) != size:
            raise ValueError(
                f"The model's {label} has {size} values, but the robot's has {len(live)}: {', '.join(live) or 'none'}. "
                "Use the robot that recorded the log."
            )
        return list(range(size))
    wanted, given = ([name.removesuffix(".pos") for name in names] for names in (logged, live))
    if unmatched := [name for name in wanted if given.count(name) != 1 or wanted.count(name) != 1]:
        raise ValueError(
            f"The robot's {label} has no one match for the log's {', '.join(unmatched)}. It has: {', '.join(live)}. "
            "If it is the log's robot under other names, in the same order, pass --policy.joints_by_order=true."
        )
    return [given.index(name) for name in wanted]
