"""The offline measures in plain words, with what to do about each fault."""

from collections.abc import Iterator, Mapping
from typing import Any

from hijp.evaluation.log_floors import WITHOUT_PAST
from hijp.results.labels import PREDICTORS

_GOAL_RISE, _DISTURBED_RISE = 0.25, 0.10
_ON_TIME_SHARE, _HELD_SHARE, _EXTRA_JUMPS_SHARE = 0.85, 0.01, 0.02
_VISIBLE_R2, _UNSEEN_SHARE = 0.5, 0.25
_FEW_GROUPS = _NAMED_LABELS = 5
Measures = Mapping[str, Any]


def verdict(measures: Measures, disturb: str | None, has_position: bool) -> list[str]:
    """A sentence or two on each of the floors, the camera, the goal, arrival, jumps, rest and the guard."""
    camera = list(_camera(measures["visibility"])) if measures["visibility"] else []
    lines = [*_floors(measures, has_position, is_visible=not camera), *camera, _goal(measures)]
    lines += _labels(measures["weighted"].get("labels", {}))
    lines += [_arrival(measures["arrival"]), _jumps(measures), _rest(measures, has_position), _holds(measures["holds"])]
    if disturb:
        rise = measures["weighted"]["clean"]["model"]["rise"]["value"]
        remedy = " Record some episodes under such conditions, or keep the camera and the light as they were."
        lines.append(f"Under {disturb} its error changes by {rise:+z.0%}.{remedy * (rise > _DISTURBED_RISE)}")
    if measures["groups"] < _FEW_GROUPS:
        lines.append(f"All this rests on only {measures['groups']} independent episode(s), so it is not certain.")
    return lines


def is_fit_for_robot(measures: Measures) -> bool:
    """Whether the model clearly beats every rule that sees neither a goal nor past actions."""
    changes = measures["weighted"]["changes"]
    return all(_standing(change) == "beats" for change in changes if change["from"] in WITHOUT_PAST)


def _standing(change: Measures) -> str:
    low, high = change["interval"] or [change["value"]] * 2
    return "beats" if high < 0 else "loses to" if low > 0 else "is level with"


def _floors(measures: Measures, has_position: bool, is_visible: bool) -> Iterator[str]:
    changes = [change for change in measures["weighted"]["changes"] if change["from"] != "model"]
    plain = [change for change in changes if change["from"] in WITHOUT_PAST]
    with_past = [change for change in changes if change not in plain]
    reads_past = "model_with_past" in measures["errors"]
    for opening, compared in (
        ("Without past actions, the model", plain),
        ("With past actions, it" if reads_past else "It reads no past actions. Of the floors that do, it", with_past),
    ):
        if compared:
            parts = (f"{_standing(one)} {PREDICTORS[one['from']]} ({one['value']:+z.0%})" for one in compared)
            yield f"{opening} {', '.join(parts)}."
    if not is_fit_for_robot(measures):
        remedy = " Record more episodes, and train again." if is_visible else ""
        lacks_position = not has_position and any(measures["held_at_rest"])
        key = " If the actions are joint targets, import them with --position-key." if lacks_position else ""
        yield f"It is not clearly better than a rule that sees no goal, so do not put it on a robot yet.{remedy}{key}"
    elif any(change["value"] >= 0 for change in with_past):
        yield "Past actions alone foretell the next chunk as well or better, though they reach no goal."
    elif close := [PREDICTORS[change["from"]] for change in with_past if _standing(change) != "beats"]:
        yield f"Its error is below every floor's, though too little to be sure of it against {' and '.join(close)}."
    else:
        yield "It beats every floor."


def _camera(visibility: Measures) -> Iterator[str]:
    """Nothing, if the camera shows what moves."""
    findings = []
    if (share := visibility["unseen_share"]) > _UNSEEN_SHARE:
        findings.append(f"the picture hardly changes in {share:.0%} of the robot's moves")
    if hidden := [f"{name} (R² {score:z.2f})" for name, score in visibility["r2"].items() if score < _VISIBLE_R2]:
        findings.append(f"pictures tell little of {', '.join(hidden)}")
    if findings:
        yield (
            f"The camera does not show all that moves: {', and '.join(findings)}. More episodes seldom mend that. "
            "Look at hijp inspect --sheet, and then aim or add a camera, or import larger pictures."
        )


def _goal(measures: Measures) -> str:
    rise = next((change["value"] for change in measures["weighted"]["changes"] if change["from"] == "model"), None)
    if told := measures["weighted"].get("other_label_rise"):
        evidence = f"another label's goal changes its error by {told['value']:+z.0%}"
        if rise is not None:
            evidence += f", and another episode's, of the same label where there is one, by {rise:+z.0%}"
        if told["value"] >= _GOAL_RISE:
            return f"It uses its goal: {evidence}."
        return (
            f"It makes little use of its goal: {evidence}. That does no harm if the scene shows which task is wanted. "
            "Otherwise record the tasks from like starts, with a camera that shows how their ends differ."
        )
    if rise is None:
        return "With one held-out group there is no other episode's goal, so its use of the goal is unknown."
    evidence = f"another episode's goal changes its error by {rise:+z.0%}"
    if rise >= _GOAL_RISE:
        return f"It uses its goal: {evidence}."
    return f"It makes little use of its goal: {evidence}. Record episodes that go to different ends from like starts."


def _labels(labels: Measures) -> Iterator[str]:
    """The weakest labels, and those that were not judged."""
    changes = {label: row["model"] / row["best_floor"] - 1 for label, row in labels.items() if row["best_floor"]}
    if weakest := sorted(changes, key=lambda label: -changes[label])[:_NAMED_LABELS]:
        wins = sum(change < 0 for change in changes.values())
        yield (
            f"Its error is below that of every rule that sees no goal for {wins} of {len(changes)} labels. From the "
            f"weakest on: {', '.join(f'{label!r} ({changes[label]:+z.0%})' for label in weakest)}."
        )
    if lacking := [label for label, row in labels.items() if not row["episodes"]]:
        named = ", ".join(map(repr, lacking[:_NAMED_LABELS]))
        yield f"No held-out episode judges {len(lacking)} of {len(labels)} labels, such as {named}. Record more."


def _arrival(arrival: Measures) -> str:
    if not arrival:
        return "It cannot tell when it has arrived, so stop the robot yourself."
    goals = {"typical_goal": "its typical goal", "own_goal": "an episode's own last picture"}
    evidence = " ".join(
        f"Toward {goals[name]}, it first comes in the last quarter of {found['on_time']} of {found['episodes']} "
        f"episodes ({found['share']['interval'][0]:.0%} to {found['share']['interval'][1]:.0%}), earlier in "
        f"{found['early']} and never in {found['never']}."
        for name, found in arrival.items()
    )
    on_time = [name for name, found in arrival.items() if found["share"]["value"] >= _ON_TIME_SHARE]
    if len(on_time) == len(arrival):
        return f"`reached` comes on time. {evidence}"
    if on_time:
        return f"`reached` comes on time only toward {goals[on_time[0]]}. {evidence}"
    return f"Do not rely on `reached`. {evidence}"


def _jumps(measures: Measures) -> str:
    start, join = measures["start"], measures["join"]
    for found, where, allowed_share in (
        (start, "episodes' starts", 0),
        (join, "moments within episodes", join["log_share_beyond"] + _EXTRA_JUMPS_SHARE),
    ):
        if found["beyond"] > allowed_share * found["cases"]:
            return (
                f"Its plans begin with a jump at {found['beyond']:,} of {found['cases']:,} {where}: the first action "
                f"puts {_furthest(found)}. The guard slows such a step, but the robot still goes there."
            )
    return f"Its plans join smoothly. At worst, an episode's first action puts {_furthest(start)}."


def _furthest(found: Measures) -> str:
    return f"{found['joint']} {found['distance']:.3g} from the robot, where the log keeps within {found['limit']:.3g}"


def _rest(measures: Measures, has_position: bool) -> str:
    rest, joints = measures["rest"], measures["joints"]
    positions = [name for name, held in zip(joints["names"], measures["held_at_rest"], strict=True) if held]
    time = f"{rest['seconds']:.3g} s" if rest["seconds"] else f"{rest['steps']} steps"
    motion = "drifts by" if rest["joint"] in positions else "gets a speed of"
    evidence = f"{rest['joint']} {motion} {rest['distance']:.3g} within {time}, where {rest['limit']:.3g} is allowed"
    if rest["beyond"]:
        held = f" The guard keeps the robot still in the {rest['held']} where `reached` comes." if rest["held"] else ""
        remedy = " Stop the robot yourself once it is there." if rest["held"] < rest["cases"] else ""
        return (
            f"Its planner does not rest at its goal, in {rest['beyond']} of {rest['cases']} places. At worst, "
            f"{evidence}.{held}{remedy}"
        )
    if positions and not has_position:  # With no reading of the robot, a steady speed would look just the same.
        return (
            f"At its goal it repeats its last command of {', '.join(positions)}, which is no rest if that is a speed. "
            "If so, import the log with --speeds and train again."
        )
    return f"It rests at its goal. At worst, {evidence}."


def _holds(holds: Measures) -> str:
    evidence = f"The guard holds the robot still on {holds['share']:.1%} of {holds['steps']:,} held-out steps"
    if holds["share"] <= _HELD_SHARE:
        return f"{evidence}."
    return f"{evidence}, so expect it to stall. Its most common reason: {holds['reason']}"
