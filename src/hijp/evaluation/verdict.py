"""The offline measures in plain words, with what to do about each fault."""

from collections.abc import Iterator, Mapping
from typing import Any

from hijp.evaluation.log_floors import WITHOUT_PAST
from hijp.results.labels import PREDICTORS

_GOAL_RISE, _REST_RATIO, _DISTURBED_RISE = 0.25, 0.25, 0.10
_FEW_GROUPS = 5
Measures = Mapping[str, Any]


def verdict(measures: Measures, disturb: str | None, has_position: bool) -> list[str]:
    """A sentence or two on each of the floors, the goal, the rest, the joins and any disturbance."""
    lines = [*_floors(measures, has_position), _goal(measures), _rest(measures), _join(measures)]
    if disturb:
        clean = measures["clean"]["model"]
        rise = clean["rise"]["value"]
        sentence = f"Under {disturb} its error changes by {rise:+z.0%}, from {clean['error']['value']:.3f} when clean."
        remedy = " Record some episodes under such conditions, or keep the camera and the light as they were."
        lines.append(sentence + remedy * (rise > _DISTURBED_RISE))
    if measures["groups"] < _FEW_GROUPS:
        lines.append(f"All this rests on only {measures['groups']} independent episode(s). Record more to be sure.")
    return lines


def _standing(change: Measures) -> str:
    low, high = change["interval"] or [change["value"]] * 2
    return "beats" if high < 0 else "loses to" if low > 0 else "is level with"


def _floors(measures: Measures, has_position: bool) -> Iterator[str]:
    changes = [each for each in measures["changes"] if each["from"] != "model"]
    plain = [each for each in changes if each["from"] in WITHOUT_PAST]
    with_past = [each for each in changes if each not in plain]
    reads_past = "model_with_past" in measures["errors"]
    for opening, own in (
        ("Without past actions, the model", plain),
        ("With past actions, it" if reads_past else "It reads no past actions. Of the floors that do, it", with_past),
    ):
        if own:
            parts = (f"{_standing(each)} {PREDICTORS[each['from']]} ({each['value']:+z.0%})" for each in own)
            yield f"{opening} {', '.join(parts)}."
    if any(_standing(each) != "beats" for each in plain):
        key = "" if has_position else " If the actions are joint targets, import them with --position-key."
        yield (
            "It is not clearly better than a rule that sees no goal, so do not put it on a robot yet. Record more "
            f"episodes, check with hijp inspect --sheet that the camera shows what moves, and train again.{key}"
        )
    elif any(each["value"] >= 0 for each in with_past):
        remedy = "more episodes should close the gap" if reads_past else "train a model that reads them"
        yield f"Past actions alone foretell the next chunk as well or better, though they reach no goal: {remedy}."
    elif close := [PREDICTORS[each["from"]] for each in with_past if _standing(each) != "beats"]:
        yield f"Its error is below every floor's, though too little to be sure of it against {' and '.join(close)}."
    else:
        yield "It beats every floor."


def _goal(measures: Measures) -> str:
    rise = next((each["value"] for each in measures["changes"] if each["from"] == "model"), None)
    if rise is None:
        return "With one held-out group there is no other episode's goal, so its use of the goal is unknown."
    evidence = f"another episode's goal changes its error by {rise:+z.0%}"
    if rise >= _GOAL_RISE:
        return f"It uses its goal: {evidence}."
    return f"It makes little use of its goal: {evidence}. Record episodes that go to different ends from like starts."


def _rest(measures: Measures) -> str:
    ratio = measures["rest"]["model"]["ratio"]["value"]
    evidence = f"given its own picture, it moves {ratio:.0%} as much as toward a far goal"
    caveat = "" if measures["held_at_rest"] else " If the actions are speeds, this shows only how steady they are."
    if ratio < _REST_RATIO:
        return f"It rests at its goal: {evidence}.{caveat}"
    return f"It does not rest at its goal: {evidence}. Stop the robot yourself once it is there.{caveat}"


def _join(measures: Measures) -> str:
    step, limit = measures["join"]["plan"]["value"], measures["join"]["log_95th_percentile"]
    evidence = f"the first action lies {step:.3g} from the last, and 95% of the log's steps are within {limit:.3g}"
    if step <= limit:
        return f"Its plans join smoothly: {evidence}."
    return f"Its plans start with a jump: {evidence}. Limit the robot's speed, or blend each plan into the last."
