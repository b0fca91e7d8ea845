"""A hijp controller that needs only NumPy, OpenCV and onnxruntime. hijp's own controller is built on this very file.

    controller = hijp_runtime.load(folder).controller(goal)  # pictures, a label or a Path, or a list of labels in turn
    action = controller(observation, position=joints)  # at every step
    controller.hold_reason  # None, or why that action only keeps the robot where it is

A picture is uint8 RGB (H, W, 3) of any size, or {camera: picture}. Everything may have a leading batch axis.
`Streams` translates the robot's pictures and numbers, `Controller` plans, and every action leaves through `Guard`.
"""

import difflib
import hashlib
import io
import json
import logging
import os
import re
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this when it is first imported.

VERSION = 4
FACTS, GOAL, GOALS = "runtime.json", "goal.png", "goals.npy"

# Shares of a reading's range in training: how far outside it is unfamiliar, and is in other units; and a plain move.
_ODD_RANGES, _WRONG_RANGES, _MOVED_RANGES = 0.5, 10.0, 0.05
_FIRST_RANGES = 1.0  # How far outside an episode's first position may lie, since holding would send the robot there.
# A picture's change in one step calls for a look if it is large, or if it is sudden beside the usual one and not small.
_GRADUAL_STRANGENESS, _FINISHING_PLANS = 2.5, 2
_SUDDEN_RATIO, _SMALL_LEVELS, _LARGE_LEVELS = 2.5, 10.0, 30.0
_DOUBTING_STEPS = 5  # For which a jump in the position must last, if the picture neither shows nor denies it.
_TELLING_GAP = 0.1  # By which the picture must fit one position better than another, where 1 is a contradiction.
_SPEED_WORDS = {"vel", "velocity", "speed", "throttle", "steer", "steering", "twist", "vx", "vy", "vz", "delta"}
_STRANGE_GOAL = "The goal is unlike the pictures of training. Check that it is RGB, and from the same camera."

Pictures = np.ndarray | Mapping[str, np.ndarray]
_OneGoal = Pictures | str | Path | Mapping[str, np.ndarray | Path]
Goal = _OneGoal | Sequence[_OneGoal]
Arrays = dict[str, np.ndarray]
_Self = TypeVar("_Self", bound="Controller")


def read_picture(path: Path, error: type[Exception] = ValueError) -> np.ndarray:
    """A picture file as uint8 RGB (H, W, 3)."""
    try:
        picture: Any = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
        return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    except (OSError, cv2.error) as fault:
        raise error(f"Cannot read {path} as a picture. Pass a whole PNG or JPEG file.") from fault


def nearest_turn(values: np.ndarray, centre: np.ndarray | list[float], turn: float) -> np.ndarray:
    """The same angles (..., 1) or rotation vectors (..., 3), moved by whole turns to lie nearest to `centre`."""
    axes = np.where(values.any(axis=-1, keepdims=True), values, centre)
    axes = axes / np.maximum(np.linalg.norm(axes, axis=-1, keepdims=True), 1e-30)
    return values + turn * axes * np.rint(((centre - values) * axes).sum(axis=-1, keepdims=True) / turn)


def names_a_speed(name: str) -> bool | None:
    """True for an action's name such as `x.vel`, False for one such as `pan.pos`, and None if it does not say."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}
    if words & {"pos", "position"}:
        return None if words & _SPEED_WORDS else False
    if words & _SPEED_WORDS:
        return True
    return False if "gripper" in words else None  # Whatever its command means, 0 could let go of something.


def describe_unknown(label: str, labels: Collection[str]) -> str:
    """A label that is near may mean the opposite, as "close" does of "open", so it is only ever suggested."""
    likeness = {own: difflib.SequenceMatcher(None, own[:200].lower(), label[:200].lower()).ratio() for own in labels}
    nearest = ", ".join(map(repr, sorted(labels, key=lambda known: -likeness[known])[:3]))
    known = f"The nearest of its {len(labels):,} labels: {nearest}." if labels else "It was trained with no labels."
    return f"This model has no goal labelled {label[:200]!r}. {known}"


def _as_batch(picture: Any, name: str) -> np.ndarray:
    if getattr(picture, "mode", "RGB") != "RGB":
        raise ValueError(f"The {name} is a PIL image in mode {picture.mode}. Convert it to RGB.")
    picture = np.asarray(picture)
    if picture.ndim not in (3, 4) or picture.shape[-1] != 3 or picture.size == 0 or picture.dtype != np.uint8:
        raise ValueError(f"The {name} is {picture.dtype} {picture.shape}. Pass uint8 RGB (H, W, 3) or (B, H, W, 3).")
    return picture[None] if picture.ndim == 3 else picture


def _all(values: np.ndarray) -> bool:
    """Several times quicker than `values.all()` on a small array."""
    return np.count_nonzero(values) == values.size


class Range:
    """What a stream of numbers held in training."""

    def __init__(self, label: str, facts: Mapping[str, Any]) -> None:
        self.label, self.size = label, len(facts["low"])
        self.names = facts["names"] or [f"value {place}" for place in range(self.size)]
        self.low, self.high = np.array([facts["low"], facts["high"]], np.float32)
        spans = self.high - self.low
        self.wide_spans = np.maximum(spans, np.median(spans[spans > 0]) if spans.any() else 1.0)
        self.least_span = 0.1 * min(float(spans.max()), 1.0)
        """A joint that barely moves is judged as if it moved this much. The cap spares metres beside degrees."""
        is_slight = spans <= np.maximum(0.01 * np.abs(self.high), 0.05 * self.least_span)
        self.is_parked = is_slight | np.array(facts.get("parked") or False)
        self.spans = np.maximum(np.where(self.is_parked, self.wide_spans, spans), self.least_span)
        """Each value's own range. One that the log never moved has none to speak of, so it takes the others'."""

    def describe(self, value: float, place: int) -> str:
        known = f"{self.low[place]:.4g} to {self.high[place]:.4g}"
        return f"In the {self.label}, {self.names[place]} is {value:.4g}, but training saw {known}."

    def refuse_nonsense(self, values: np.ndarray, error: type[Exception], ranges: Any = _WRONG_RANGES) -> None:
        """Raise for values (..., size) that are not finite, or so far off that they must be in other units."""
        if not np.isfinite(values).all():
            raise error(f"There is NaN or infinity in the {self.label}. Pass finite numbers.")
        outside = np.maximum(self.low - values, values - self.high) / (ranges * self.wide_spans)
        if outside.max(initial=0) > 1:
            worst = np.unravel_index(outside.argmax(), values.shape)
            found = self.describe(values[worst].item(), int(worst[-1]))
            raise error(f"{found} Check the units, such as degrees or radians, and the order.")


def completed(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The facts of any version as this one's. What an earlier one never measured is estimated from its ranges."""
    actions, readings = dict(facts["actions"]), [*filter(None, [facts["position"]]), *facts["inputs"]]
    known = Range("actions", actions)
    is_symmetric = bool((known.low == -known.high).all() and np.ptp(known.high) == 0)  # As a simulator's limits are.
    logged = facts.get("logged_position") or _position_among(readings[: 0 if facts["position"] else None], known)
    if not actions.get("speeds"):
        is_held = bool(facts["position"] or logged) | (known.low * known.high > 0)  # A speed's range holds 0.
        found = np.array([not held for held in actions.get("held_at_rest", ())] or is_symmetric or None)
        guesses = zip(map(names_a_speed, known.names), np.where(is_held, False, found).tolist(), strict=True)
        actions["speeds"] = [guess if named is None else named for named, guess in guesses]
    step = actions["step_limit"] = actions.get("step_limit") or (0.1 * known.spans).tolist()
    lead = actions["lead_limit"] = actions.get("lead_limit") or np.maximum(0.25 * known.wide_spans, step).tolist()
    if not actions.get("rest_low"):
        actions |= {"rest_low": np.negative(lead).tolist(), "rest_high": lead}
    earlier: dict[str, Any] = {"rate_hz": None, "verdict": None, "wraps": [], "crops": {}}
    earlier["chunk_steps"] = facts.get("execute_steps")
    earlier["pictures_readings"] = bool(readings and facts["judges_frames"] and facts["past_steps"])
    earlier["rests_at_goal"] = not is_symmetric and None not in actions["speeds"]
    return {**earlier, **facts, "actions": actions, "logged_position": logged}


def _position_among(inputs: Sequence[Any], known: Range) -> dict[str, Any] | None:
    """The input whose values have the actions' names, or which is the robot's state, if it has about their ranges."""
    for reading in inputs:
        names, width = reading["names"], len(reading["low"])
        by_name = set(known.names) <= set(names)
        if by_name or (width == known.size and re.search(r"(^|[./])(state|qpos|joints?(_\w+)?)$", reading["name"])):
            order = [names.index(name) for name in known.names] if by_name else list(range(width))
            ends = np.array([reading["low"], reading["high"]])[:, order]
            if (np.abs(ends - [known.low, known.high]) <= 0.25 * known.wide_spans).all():
                return {"key": reading["name"], "width": width, "order": order, "names": names}
    return None


class Streams:
    """Translates between a robot's pictures and numbers, as its log had them, and those of a model's networks."""

    def __init__(
        self,
        facts: Mapping[str, Any],
        error: type[Exception] = ValueError,
        as_batch: Callable[[Any, str], np.ndarray] = _as_batch,
        typical_frame: np.ndarray | None = None,
        goal_frames: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.facts, self.error, self._as_batch, self.typical_frame = facts, error, as_batch, typical_frame
        self.cameras, self.past_steps, self.judges = facts["cameras"], facts["past_steps"], facts["judges_frames"]
        self._height, self._width = facts["picture_shape"]
        self.actions, self.wraps = Range("past actions", facts["actions"]), facts["wraps"]
        self.speeds = np.array(facts["actions"]["speeds"], bool)
        self.position = facts["position"] and Range("position", facts["position"])
        self._inputs = {reading["name"]: Range(f"input {reading['name']}", reading) for reading in facts["inputs"]}
        self.ranges: list[Range] = [*filter(None, [self.position]), *self._inputs.values()]
        self._logged = logged = facts["logged_position"]
        self.joints = np.arange(self.actions.size) if self.position else None
        """For each action dimension, the column of the readings that measures it. None where nothing does."""
        if logged and not self.position:
            earlier = self.ranges[: list(self._inputs).index(logged["key"])]
            self.joints = sum(known.size for known in earlier) + np.array(logged["order"])
        self.limits = Limits(self)
        self.goals = {label: self.by_camera(frame) for label, frame in (goal_frames or {}).items()}
        kept = [frame for frame in (typical_frame, *(goal_frames or {}).values()) if frame is not None]
        self._kept = {view.tobytes() for frame in kept if facts["crops"] for view in np.split(frame, len(self.cameras))}

    def pictures(self, given: Any, name: str) -> tuple[list[Any], bool]:
        """Each camera's cropped pictures (B, H, W, 3), or None where a goal has none, and whether it was a batch."""
        is_one = type(given) is np.ndarray and given.ndim == 3 and given.dtype == np.uint8 and given.shape[2] == 3
        if is_one and len(self.cameras) < 2 and given.size and not self.facts["crops"]:
            return [given[None]], False
        if not isinstance(given, Mapping):
            if len(self.cameras) > 1:
                raise self.error(f"This model has several cameras. Pass the {name} as a dict of: {self._listed}.")
            return [self._cropped(given, self._listed, name)], np.ndim(given) == 4
        named = self._by_name(given, self.cameras or list(given)[:1], "camera")
        may_lack = name == "goal" and self.facts["takes_fewer_cameras"] and named
        if (missing := [camera for camera in self.cameras if camera not in named] or not named) and not may_lack:
            raise self.error(f"The {name} lacks a camera ({missing}). Pass a picture for each of: {self._listed}.")
        batches = {camera: self._cropped(own, camera, f"{name} of {camera}") for camera, own in named.items()}
        if len({len(batch) for batch in batches.values()}) > 1:
            raise self.error(f"The cameras of the {name} have different numbers of pictures. Pass as many of each.")
        return list(map(batches.get, self.cameras or batches)), any(np.ndim(own) == 4 for own in named.values())

    def frames(self, pictures: Sequence[np.ndarray | None]) -> np.ndarray:
        """(B, V·H, W, 3): the cameras at the model's size, from top to bottom. One that is left out is black."""
        if len(pictures) == 1 and pictures[0] is not None and pictures[0].shape[1:3] == (self._height, self._width):
            return pictures[0].copy()
        count = next(len(batch) for batch in pictures if batch is not None)
        frames = np.zeros((count, len(pictures), self._height, self._width, 3), np.uint8)
        for camera, batch in enumerate(pictures):
            for row, picture in enumerate(() if batch is None else batch):
                cv2.resize(picture, (self._width, self._height), frames[row, camera], interpolation=cv2.INTER_AREA)
        return frames.reshape(count, -1, self._width, 3)

    def by_camera(self, frame: np.ndarray) -> Pictures:
        """One frame (V·H, W, 3) in the form that a controller takes."""
        names = self.cameras
        return dict(zip(names, np.split(frame, len(names)), strict=True)) if len(names) > 1 else frame

    def readings(self, position: Any, inputs: Mapping[str, Any] | None, count: int) -> np.ndarray:
        """The position in the actions' order, and then the inputs (B, R). Their values are for `Guard` to judge."""
        if position is None and inputs is None and not self.ranges:
            return np.empty((count, 0), np.float32)
        if not (inputs is None or isinstance(inputs, Mapping)):
            raise self.error(f"The inputs are a {type(inputs).__name__}. Pass a dict of readings by name.")
        inputs, logged, columns = dict(inputs or {}), self._logged, []
        if self.position:
            size = logged["width"] if logged else self.position.size
            if position is None and logged and logged["key"] not in self._inputs:
                position = inputs.pop(logged["key"], None)
            if position is None:
                raise self.error(
                    f"This model acts relative to the robot's position. Pass its {size} values as position."
                )
            rows = self._rows(position, "position", count, size)
            columns.append(rows.take(logged["order"], 1) if logged else rows)
        elif position is not None:
            if not logged:
                raise self.error("This model's actions are not relative to a position. Leave the position out.")
            inputs.setdefault(logged["key"], position)
        named = self._by_name(inputs, list(self._inputs), "input")
        if missing := [name for name in self._inputs if name not in named]:
            raise self.error(f"This model also reads {', '.join(missing)}. Pass inputs={{name: values}}.")
        columns += [self._rows(named[name], known.label, count, known.size) for name, known in self._inputs.items()]
        return np.concatenate(columns, 1) if columns else np.empty((count, 0), np.float32)

    def past_actions(self, given: Any, readings: np.ndarray) -> np.ndarray:
        """(B, N, A), oldest first, as far back as the controller reads, and unwrapped as these readings are."""
        actions, count, size = self._numbers(given, "past actions"), len(readings), self.actions.size
        if not actions.size:
            return np.empty((count, 0, size), np.float32)
        if actions.shape[-1:] != (size,) or actions.shape[:-2] != (count,) * (count > 1 or actions.ndim != 2):
            raise self.error(
                f"The past actions have shape {actions.shape}. Pass (N, {size}) for each goal, oldest first."
            )
        actions = actions.reshape(count, -1, size)[:, -max(self.past_steps, 1) :]
        self.actions.refuse_nonsense(actions, self.error)
        return self._turned(actions, readings[:, None, self.joints]) if self.wraps else actions

    def unwrapped(self, readings: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
        """Readings whose angles go on from the position `near` (B, A), or else lie where those of training did."""
        if self.wraps:
            readings = readings.copy()
            readings[:, self.joints] = self._turned(readings[:, self.joints], near)
        return readings

    def wrapped(self, actions: np.ndarray, reported: np.ndarray) -> np.ndarray:
        """Actions (..., A) within the log's range of angles, or if it had none, nearest the `reported` position."""
        for wrap in self.wraps:
            own = wrap["dimensions"]
            centre = wrap["logged_centre"] or reported[..., own]
            actions[..., own] = nearest_turn(actions[..., own], centre, wrap["turn"])
        return actions

    def _turned(self, joints: np.ndarray, near: np.ndarray | None) -> np.ndarray:
        for wrap in self.wraps:
            own, centre = wrap["dimensions"], wrap["centre"]
            if near is not None:
                centre = np.where(np.isfinite(near[..., own]), near[..., own], centre)
            with np.errstate(all="ignore"):
                joints[..., own] = nearest_turn(joints[..., own], centre, wrap["turn"])
        return joints

    def _cropped(self, given: Any, camera: str, name: str) -> np.ndarray:
        if isinstance(given, str):
            raise self.error(f"The {name} is the text {given!r}. Pass a picture, or its file as a pathlib.Path.")
        batch = self._as_batch(read_picture(given, self.error) if isinstance(given, Path) else given, name)
        if not (crop := self.facts["crops"].get(camera)) or self._is_stored(batch, crop):
            return batch
        (top, height), (left, width) = crop_spans(crop, *batch.shape[1:3])
        return batch[:, top : top + height, left : left + width]

    def _is_stored(self, batch: np.ndarray, crop: Mapping[str, int]) -> bool:
        """Whether pictures come from a dataset or the model's own goals, and so have been cropped already."""
        if batch.shape[1:3] != (size := (self._height, self._width)):
            return False
        return size != (crop["whole_height"], crop["whole_width"]) or all(own.tobytes() in self._kept for own in batch)

    @property
    def _listed(self) -> str:
        return ", ".join(self.cameras)

    def _by_name(self, given: Mapping[str, Any], names: Sequence[str], kind: str) -> dict[str, Any]:
        """A name may be given by its last part, as `wrist` for `observation.images.wrist`."""
        named = {}
        for key, value in given.items():
            found = [key] if key in names else [each for each in names if each.endswith((f".{key}", f"/{key}"))]
            if len(found) != 1 or found[0] in named:
                raise self.error(f"{key!r} names no one {kind} of this model. It has: {', '.join(names) or 'none'}.")
            named[found[0]] = value
        return named

    def _numbers(self, values: Any, label: str) -> np.ndarray:
        try:
            return np.array(values, np.float32, ndmin=1)
        except (TypeError, ValueError) as error:
            raise self.error(f"The {label} must be an array of numbers ({error}).") from error

    def _rows(self, values: Any, label: str, count: int, size: int) -> np.ndarray:
        rows = self._numbers(values, label)
        if rows.size != count * size or (size > 1 and rows.shape[-1] != size):
            raise self.error(f"The {label} has shape {rows.shape}. Pass {size} finite numbers for each goal.")
        return rows.reshape(count, size)


def crop_spans(crop: Mapping[str, int], height: int, width: int) -> list[tuple[int, int]]:
    """The first row and the number of rows that a crop keeps of a picture of this size, and likewise the columns."""
    sides = ("top", "height", height), ("left", "width", width)
    return [
        (crop[start] * pixels // crop[f"whole_{side}"], (crop[side] * pixels - 1) // crop[f"whole_{side}"] + 1)
        for start, side, pixels in sides
    ]


class Limits:
    """What `Guard` allows of the readings (R,) and the actions (A,), from the log's statistics."""

    def __init__(self, streams: Streams) -> None:
        facts, actions, speeds = streams.facts, streams.facts["actions"], streams.speeds
        readings = [*filter(None, [facts["position"]]), *facts["inputs"]]

        def joined(rows: Any) -> np.ndarray:
            return np.array([value for row in rows for value in row], np.float32)

        spans = joined(known.spans for known in streams.ranges)
        self.low = joined(known.low for known in streams.ranges) - _ODD_RANGES * spans
        self.high = joined(known.high for known in streams.ranges) + _ODD_RANGES * spans
        self.mean, self.scale = (joined(reading[name] for reading in readings) for name in ("mean", "scale"))
        # A model that never measured how well its pictures tell its readings is taken to do so only roughly.
        errors = joined(own.get("picture_error") or 0.75 * np.array(own["scale"]) for own in readings)
        moves = joined(~known.is_parked for known in streams.ranges)
        least = joined([0.2 * known.least_span] * known.size for known in streams.ranges)
        self.gap_weights = moves / np.max([0.75 * self.scale, 2 * errors, least], 0) / max(moves.sum(), 1) ** 0.5
        """Readings contradict the picture if their gaps from its estimate, so weighted, have a norm above 1."""

        self.step, self.lead = np.where(speeds, np.inf, [[actions["step_limit"]], [actions["lead_limit"]]]).astype("f")
        """(1, A), since NumPy is quickest on arrays of one shape."""
        self.rest_low, self.rest_high = np.array([actions["rest_low"], actions["rest_high"]], np.float32)
        self.rest_offset = np.clip(np.float32(0), self.rest_low, self.rest_high)
        self.jump = 2 * self.lead + _MOVED_RANGES * streams.actions.spans
        top_speeds = np.maximum(np.maximum(-streams.actions.low, streams.actions.high), 1e-30)
        self.plain_move = np.where(speeds, 2 * top_speeds, _MOVED_RANGES * streams.actions.spans)
        """How far a joint must travel, or a speed add up, before the pictures should show it."""
        if streams.joints is not None and (is_seen := (errors < self.scale)[streams.joints]).any():
            self.plain_move[~is_seen & ~speeds] = np.inf
        self.frozen_steps = max(10, facts["chunk_steps"], 0.5 * (facts["rate_hz"] or 0))


class Guard:
    """Stands between any planner and the robot. It holds still on input that it cannot trust, and limits each step.

    At every step the controller calls `glance` and then `limit`. In between, whenever it encodes the pictures, it calls
    `judge` and `stand`. Arrays have a row for each episode, and hold NaN for what is not known yet.
    """

    def __init__(self, streams: Streams, count: int) -> None:
        self._streams, self._limits, self._logs = streams, streams.limits, count == 1
        self.position = np.full((count, streams.actions.size), np.nan, np.float32)
        """The last measured position that could be trusted."""
        self.last = self.position.copy()
        """The last action sent."""
        self.holds, self.distrusts, self.strange_goals, self.stands = np.zeros((4, count), bool)
        self._faults = np.full(count, None, object)
        self._target, self._travel = np.zeros((2, *self.position.shape), np.float32)
        self._place, self._arrived_plans = self._travel, np.zeros(count)
        self._usual_changes, self._sudden, self._doubts = [0.0] * count, [False] * count, np.zeros(count)
        cameras = max(len(streams.cameras), 1)
        self._frames, self._samples = np.zeros((count, cameras, 1), np.uint8), list[np.ndarray]()
        self._blind_steps = np.zeros((count, cameras))
        self._seen_at = np.zeros((count, cameras, streams.actions.size), np.float32)
        self._steps = self._judged_at = 0
        self._any_holds = self._any_stands = self._any_repeats = self._all_changed = False
        self._only_speeds, self._any_speeds = streams.speeds.all(), streams.speeds.any()

    @property
    def reasons(self) -> list[str | None]:
        """Why each episode holds, or None."""
        return np.where(self.strange_goals, np.array(_STRANGE_GOAL), self._faults).tolist()

    def glance(self, pictures: Sequence[np.ndarray], readings: np.ndarray) -> bool:
        """Whether this step's input needs judging, though no plan is due. It is cheap, since most steps end here."""
        streams, limits = self._streams, self._limits
        if not self._steps:
            self._refuse_nonsense(readings)
        if not streams.judges and not readings.size:
            return self._any_holds
        if self._has_changed_suddenly(pictures) or self._any_holds:
            return True
        if not readings.size:
            return False
        if streams.joints is None or readings.shape != self.position.shape:  # A joint cannot leave its range quickly.
            if not _all((limits.low <= readings) & (readings <= limits.high)):
                return True
            if streams.joints is None:
                return False
        position = readings.take(streams.joints, 1)
        if not _all(np.abs(position - self.position) <= limits.jump):
            return True
        self.position = position
        return False

    def judge(
        self, frames: np.ndarray, latents: np.ndarray, strangeness: np.ndarray, readings: np.ndarray
    ) -> np.ndarray:
        """Decide which episodes hold. Returns those (B,) whose robot has been put somewhere else."""
        streams, limits = self._streams, self._limits
        frozen = self._frozen_cameras(frames)
        is_plain = not (self._any_holds or self._any_repeats or readings.size or np.count_nonzero(self.strange_goals))
        if is_plain and _all(strangeness <= 1):
            return self.holds
        # A fault is there from the start or comes suddenly. A little strangeness that came gradually is a new view.
        came_gradually = ~(self.holds | self._sudden) & (self._steps > 0)
        strange = ~(strangeness <= np.where(came_gradually, _GRADUAL_STRANGENESS, 1))
        holds = blind = strange | frozen.any(1)
        contradicts = moved = np.zeros(len(frames), bool)
        outside, pictured = np.zeros(readings.shape, bool), None
        if readings.size:
            outside = ~((limits.low <= readings) & (readings <= limits.high))
            if streams.facts["pictures_readings"]:
                pictured = latents[:, -readings.shape[1] :] * limits.scale + limits.mean
                gaps = np.where(outside, 0, pictured - readings) * limits.gap_weights
                contradicts = ~blind & ((gaps * gaps).sum(1) > 1)
            holds = blind | contradicts | outside.any(1)
        if streams.joints is not None:
            is_wrong = contradicts | outside.take(streams.joints, 1).any(1)
            moved = self._locate(readings.take(streams.joints, 1), is_wrong, pictured, blind)
            holds |= self.distrusts
        held, self._any_holds = self._any_holds, bool((holds | self.strange_goals).any())
        if held or self._any_holds:
            for row in range(len(holds)):
                found = strange[row], frozen[row], outside[row], contradicts[row], readings[row]
                self._report(row, self._fault(*found) if holds[row] else None)
        self.holds = holds | self.strange_goals
        return moved

    def stand(self, reached: np.ndarray | None) -> None:
        """Fix the target of each episode that has begun to hold, or has reached its goal.

        It is fixed once, since a target that followed the measured position would sag with it. It keeps the offset from
        that position which the log shows at rest, and which carries the arm's weight or squeezes what it grips.
        """
        streams, limits = self._streams, self._limits
        stands = self.holds
        if reached is not None and streams.facts["rests_at_goal"]:
            # `reached` may come just before a task's last push, so an arm that arrives in mid-run may finish it.
            self._arrived_plans = (self._arrived_plans + 1) * reached
            is_over = self.stands | (self._arrived_plans > _FINISHING_PLANS) | (self._any_speeds or not self._steps)
            stands = stands | (reached & is_over)
        self._any_stands = bool(np.count_nonzero(stands))
        if self._any_stands and (starts := stands & ~self.stands).any():
            resting = self.position + np.clip(self.last - self.position, limits.rest_low, limits.rest_high)
            target = np.where(self.distrusts[:, None] | np.isnan(resting), self.last, resting)
            target[:, streams.speeds] = 0
            if None in streams.facts["actions"]["speeds"]:
                self._refuse("It is not recorded which actions are speeds", "Export the model again.")
            if np.isnan(target[self.holds]).any():
                self._refuse("The position is not known", "Start on good input, or pass past_actions=[position].")
            self._target[starts] = target[starts]
        self.stands = stands

    def limit(self, planned: np.ndarray) -> np.ndarray:
        """The action (B, A) to send: within an ordinary step of the last one, and of the measured position."""
        limits, action = self._limits, planned
        if not self._only_speeds:  # fmax and fmin ignore a bound that is not known.
            action = np.fmin(np.fmax(action, self.last - limits.step), self.last + limits.step)
        if self._any_stands:
            action = np.where(self.stands[:, None] & ~np.isnan(self._target), self._target, action)
        if self._streams.joints is not None:
            position = np.where(self.distrusts[:, None], np.nan, self.position) if self._any_holds else self.position
            action = np.fmin(np.fmax(action, position - limits.lead), position + limits.lead)
        if self._any_stands:
            self._target = action.copy()
        self.last, self._steps = action, self._steps + 1
        if self._any_speeds:
            self._travel = self._travel + action
        return action

    def keep(self, rows: np.ndarray) -> None:
        """Narrow a batch to the episodes where `rows` (B,) is true."""
        self._samples = [camera[rows] for camera in self._samples]
        self._usual_changes, self._sudden = [*compress(self._usual_changes, rows)], [*compress(self._sudden, rows)]
        vars(self).update({name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)})

    def _refuse_nonsense(self, readings: np.ndarray) -> None:
        """Before the first action there is no pose to hold, and nothing is lost by refusing."""
        streams, start, allowed = self._streams, 0, np.full(readings.shape[1], _WRONG_RANGES)
        if streams.joints is not None and np.isnan(self.last).any():
            allowed[streams.joints] = _FIRST_RANGES
        for known in streams.ranges:
            columns = slice(start, start := start + known.size)
            known.refuse_nonsense(readings[:, columns], streams.error, allowed[columns])

    def _has_changed_suddenly(self, pictures: Sequence[np.ndarray]) -> bool:
        """Compare about 16 rows of each picture with those of the step before."""
        before, is_notable, self._all_changed = self._samples, False, self._steps > 0
        self._samples = [batch[:, :: batch.shape[1] // 16 or 1].copy() for batch in pictures]
        for row, usual in enumerate(self._usual_changes):
            change = 0.0
            for now, then in zip(self._samples, before, strict=False):
                # The root mean square of the difference, which OpenCV gives soonest in decibels.
                levels = 255 * 0.1 ** (cv2.PSNR(now[row], then[row]) / 20) if now.shape == then.shape else 255
                change = max(change, levels)
                self._all_changed &= levels > 1e-6
            self._sudden[row] = is_sudden = change > _SUDDEN_RATIO * usual + 1e-6
            self._usual_changes[row] = max(0.98 * usual, 0 if self._any_holds else min(change, _LARGE_LEVELS))
            is_notable |= change > (_SMALL_LEVELS if is_sudden else _LARGE_LEVELS)
        return is_notable

    def _frozen_cameras(self, frames: np.ndarray) -> np.ndarray:
        """(B, V): whether a camera has repeated one picture for long after the robot plainly moved.

        A slow camera repeats pictures briefly, and a simulator does so while its robot stands still.
        """
        frames = frames.reshape(*self._blind_steps.shape, -1)
        repeats = np.zeros(frames.shape[:2], bool) if self._all_changed else (frames == self._frames).all(2)
        steps, self._frames, self._judged_at = self._steps - self._judged_at, frames, self._steps
        place = self.last if self._streams.joints is None else self.position
        if self._any_speeds:
            place = self._travel if self._only_speeds else np.where(self._streams.speeds, self._travel, place)
        before, self._place, repeated = self._place, place, self._any_repeats
        self._any_repeats = bool(np.count_nonzero(repeats))
        if not self._any_repeats:
            return repeats
        if not repeated:
            self._seen_at[:], self._blind_steps[:] = before[:, None], 0
        place = place[:, None]
        self._seen_at = np.where(repeats[..., None] & ~np.isnan(self._seen_at), self._seen_at, place)
        has_moved = (np.abs(place - self._seen_at) > self._limits.plain_move).any(2)
        self._blind_steps = np.where(repeats, self._blind_steps + steps * has_moved, 0)
        return self._blind_steps >= self._limits.frozen_steps

    def _locate(
        self, position: np.ndarray, is_wrong: np.ndarray, pictured: np.ndarray | None, blind: np.ndarray
    ) -> np.ndarray:
        """Decide whether to trust each position (B, A). Returns the episodes (B,) that now start from a new one.

        A jump is either a glitch, which must not be followed, or a robot moved by hand, which must not be pulled back.
        """
        limits, joints = self._limits, self._streams.joints
        jumped = ~(np.abs(position - self.position) <= limits.jump).all(1)
        if not jumped.any():
            self.distrusts, self._doubts[:] = is_wrong, 0
            self.position = np.where(is_wrong[:, None], self.position, position)
            return jumped
        self._doubts = (self._doubts + 1) * (jumped & ~is_wrong)
        is_shown = (self._doubts > _DOUBTING_STEPS) | self._sudden
        if pictured is not None:
            gaps = np.where(is_wrong[:, None], 0, pictured[:, joints] - [self.position, position])
            old, new = np.square(gaps * limits.gap_weights[joints]).sum(2)
            is_shown = np.where(np.abs(old - new) > _TELLING_GAP, new < old, is_shown)
        is_first = np.isnan(self.position[:, 0])
        self.distrusts = is_wrong | (jumped & ~is_first & (blind | ~is_shown))
        moved = jumped & ~self.distrusts & (self._steps > 0)
        self.position = np.where(self.distrusts[:, None], self.position, position)
        start = np.where(self.distrusts[:, None], position, position + limits.rest_offset)
        self.last = np.where(moved[:, None] | np.isnan(self.last), start, self.last)
        self.stands = self.stands & ~moved
        return moved

    def _fault(
        self, strange: bool, frozen: np.ndarray, outside: np.ndarray, contradicts: bool, readings: np.ndarray
    ) -> str:
        """One episode's reason to hold."""
        streams = self._streams
        if outside.any():
            known, place = [(own, place) for own in streams.ranges for place in range(own.size)][outside.argmax()]
            return f"A reading is out of range. {known.describe(readings[outside.argmax()], place)}"
        if strange:
            return "The picture is unfamiliar: a camera may be dark, covered, moved or swapped, or not give RGB."
        if frozen.any():
            camera = f"camera {streams.cameras[frozen.argmax()]}" if streams.cameras else "camera"
            return f"The {camera} is frozen: its picture stays the same, though the robot should have moved."
        if contradicts:
            return "The readings contradict the picture. Check their units, their order and the robot's calibration."
        return "The position reading has jumped, and the picture does not show such a move."

    def _report(self, row: int, fault: str | None) -> None:
        self._faults[row] = fault
        if self._logs and not self.holds[row] and (reason := self.reasons[row]):
            logging.getLogger("hijp").error(f"Holding still. {reason}")  # LeRobot's loop may mute warnings.

    def _refuse(self, cause: str, remedy: str) -> None:
        reason = next(filter(None, self.reasons))
        raise self._streams.error(f"{reason} {cause}, so no action is known to keep the robot still. {remedy}")


class Decision(NamedTuple):
    """One plan for each episode. What a model has not learnt is None."""

    actions: np.ndarray  # (B, n, A)
    steps_to_go: np.ndarray | None = None  # (B,)
    reached: np.ndarray | None = None  # (B,)
    latents: np.ndarray | None = None  # (B, H + 1, D)
    revised_steps: np.ndarray | None = None  # (B,), the last steps that are to be planned again when they are due


class Graph:
    """An ONNX graph. One episode gets a session of its own, whose fixed shapes save most of the small operations."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        self.content, self._threads = content, threads
        self._sessions: dict[bool, tuple[Any, ...]] = {}

    def __call__(self, count: int, **arrays: Any) -> dict[str, np.ndarray]:
        session, inputs, outputs = self.session(count)
        if "memory" in inputs and arrays.get("memory") is None:
            arrays["memory"] = np.zeros((count, inputs["memory"]), np.float32)
        return dict(zip(outputs, session.run(outputs, {name: arrays[name] for name in inputs}), strict=True))

    def session(self, count: int) -> tuple[Any, ...]:
        """The session for a batch of this size, with the last size of each input by name, and the outputs' names."""
        if (single := count == 1) in self._sessions:
            return self._sessions[single]
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # For Windows, and for a program that imported it before this file.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1 if single else self._threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if single:
            options.add_free_dimension_override_by_name("batch", 1)
        try:
            session = onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no narrower base.
            raise ValueError(f"onnxruntime cannot open a graph: {error}") from error
        inputs = {each.name: each.shape[-1] for each in session.get_inputs()}
        return self._sessions.setdefault(single, (session, inputs, [each.name for each in session.get_outputs()]))


def step(graphs: Mapping[str, Graph], state: Arrays, observation: Arrays) -> tuple[Decision, Arrays]:
    """One call of an exported planner, with its next state. While its schedule lasts, `follow` stands in for `plan`."""
    count, schedule = len(observation["goal"]), state.get("schedule")
    if schedule is not None and schedule.any():
        found = graphs["follow"](count, **observation, **state, turn=schedule[:, :1]) | {"schedule": schedule[:, 1:]}
    else:
        found = graphs["plan"](count, **observation, **state)
    return split_state(found)


def split_state(found: Arrays) -> tuple[Decision, Arrays]:
    """Whatever a planner gives beside its decision is its state."""
    state = {name.removeprefix("next_"): found.pop(name) for name in list(found) if name not in Decision._fields}
    return Decision(**found), state


class Controller:
    """Returns one action a call, and replans when its last plan is used up. Every action passes through its `guard`.

    It never reads its planner's state, in which a row of zeros starts an episode afresh. Any thread may call it.
    """

    _decision: Decision | None
    _dropped: np.ndarray
    _state: Arrays

    def __init__(self, streams: Streams, graphs: Mapping[str, Graph], execute_steps: int, goal: Goal) -> None:
        self._streams, self._graphs, self._execute_steps = streams, graphs, execute_steps
        self._goals, self._lock = np.empty(0), threading.RLock()
        self._route, self._strange_goals, self._is_batch = self._encode_route(goal)
        self.reset()
        for graph in graphs.values():
            graph.session(len(self._goals))

    def set_goal(self, goal: Goal) -> None:
        """Head for another goal from the next call on, or for a sequence of them, as `Model.controller` takes it."""
        with self._lock:
            self._route, self._strange_goals, self._is_batch = self._encode_route(goal)
            self._aim(np.zeros(len(self._route), int))
            self._past, self.guard.strange_goals = self._remembered(), self._strange_goals
            self._forget_plan()

    def then(self: _Self, goal: Goal) -> _Self:
        """Go on to this goal once the earlier ones are reached. Returns the controller."""
        with self._lock:
            route, is_strange, _ = self._encode_route(goal)
            self._route = np.concatenate([self._route, route], 1)
            self._strange_goals = self.guard.strange_goals = self._strange_goals | is_strange
            return self

    def _aim(self, goal_numbers: np.ndarray) -> None:
        self._goal_numbers, self._goals = goal_numbers, self._route[np.arange(len(goal_numbers)), goal_numbers]

    def _encode_route(self, goal: Any) -> tuple[np.ndarray, np.ndarray, bool]:
        """The latents (B, N, D) of each episode's N goals, whether any (B,) is strange, and whether it is a batch."""
        is_sequence = isinstance(goal, list | tuple) and any(isinstance(own, str | Path | Mapping) for own in goal)
        latents, is_strange, is_batch = zip(*map(self._encode_goal, goal if is_sequence else [goal]), strict=True)
        if len(set(map(len, latents))) > 1:
            raise self._streams.error("The goals of the sequence are batches of different sizes. Pass as many in each.")
        return np.stack(latents, 1), np.any(is_strange, 0), any(is_batch)

    def _encode_goal(self, goal: Any) -> tuple[np.ndarray, np.ndarray, bool]:
        streams = self._streams
        if isinstance(goal, str) and goal not in streams.goals:
            remedy = "Pass a label of model.goals, a picture, or a picture's file as a pathlib.Path."
            raise streams.error(f"{describe_unknown(goal, streams.goals)} {remedy}")
        pictures, is_batch = streams.pictures(streams.goals[goal] if isinstance(goal, str) else goal, "goal")
        frames = streams.frames(pictures)
        if len(self._goals) not in (0, len(frames)):
            raise streams.error(f"There are {len(frames)} goals for {len(self._goals)} episodes. Pass one each.")
        goals, strangeness = self._encode_goals(frames)
        if any(lacks := [batch is None for batch in pictures]):  # A camera that is left out is black, which is strange.
            strangeness = np.zeros(len(frames))
            if streams.typical_frame is not None:
                rows = np.repeat(lacks, frames.shape[1] // len(lacks))[:, None, None]
                strangeness = self._encode(np.where(rows, streams.typical_frame, frames))[1]
        return goals, ~(strangeness <= 1), is_batch

    def reset(self) -> None:
        """Start a new episode, with the same goal, or the first of a sequence."""
        with self._lock:
            self._aim(np.zeros(len(self._route), int))
            self.steps = self.replans = 0
            self._past = np.empty((len(self._goals), 0, self._streams.actions.size), np.float32)
            self._reported = np.zeros((len(self._goals), self._streams.actions.size), np.float32)
            self.guard = Guard(self._streams, len(self._goals))
            self.guard.strange_goals = self._strange_goals
            self._forget_plan()

    def __call__(
        self,
        observation: Pictures,
        position: np.ndarray | None = None,
        *,
        inputs: Mapping[str, np.ndarray] | None = None,
        past_actions: np.ndarray | None = None,
    ) -> np.ndarray:
        """The action (A,) for this step, as the log had its actions, or (B, A) for a batch.

        `position` and `inputs` are the robot's readings as it logged them, if the model was trained with them.
        `past_actions` (N, A), oldest first, replaces the controller's own memory of what the robot was sent.
        """
        with self._lock:
            streams, guard, replans = self._streams, self.guard, self.will_replan
            pictures, self._gave_batch = self._observed(observation)
            reported = streams.readings(position, inputs, len(self._goals))
            readings = streams.unwrapped(reported, guard.position)
            if past_actions is not None:
                self._past, self._actions, self._taken = streams.past_actions(past_actions, readings), self._untaken, 0
                guard.last = self._past[:, -1] if self._past.size else guard.last
            if guard.glance(pictures, readings) or replans or self._wants_latents:
                self._look(streams.frames(pictures), readings, replans)
            action = self._actions[:, self._taken] = guard.limit(self._actions[:, self._taken])
            action = action.copy()
            if streams.wraps:
                is_kept = guard.distrusts[:, None] & (self.steps > 0)
                self._reported = np.where(is_kept, self._reported, reported[:, streams.joints])
                action = streams.wrapped(action, self._reported)
            self.steps, self._taken = self.steps + 1, self._taken + 1
            return action if self._gave_batch else action[0]

    @property
    def will_replan(self) -> bool:
        """Whether the next call plans."""
        left = self._actions.shape[1] - self._taken
        revised = self._decision.revised_steps if self._decision else None
        return not left or (revised is not None and left in revised.tolist())

    @property
    def reached(self) -> Any:
        """Whether the picture at the last replan showed the last goal. None for a model that has not learnt to tell."""
        with self._lock:
            reached = self._decision.reached if self._decision else np.zeros(len(self._goals), bool)
            return self._shown(None if reached is None else reached & ~self._dropped & self._is_at_last_goal)

    @property
    def goal_number(self) -> Any:
        """Which goal of a sequence it heads for, from 0."""
        return self._shown(self._goal_numbers)

    @property
    def _is_at_last_goal(self) -> np.ndarray:
        return self._goal_numbers == self._route.shape[1] - 1

    @property
    def steps_to_go(self) -> Any:
        """How many steps the log's quicker ways took from that picture to the goal. None before the first call."""
        with self._lock:
            return self._shown(self._decision and self._decision.steps_to_go)

    @property
    def hold_reason(self) -> Any:
        """None, or in words why the controller holds the robot still. A list of those for a batch."""
        return self.guard.reasons if self._gave_batch else self.guard.reasons[0]

    @property
    def unfamiliar(self) -> Any:
        """Whether there is a `hold_reason`. None in place of False for a model that cannot judge pictures."""
        holds = np.array([reason is not None for reason in self.guard.reasons], bool)
        return self._shown(holds if self._streams.judges or holds.any() else None)

    def keep(self, rows: np.ndarray) -> None:
        """Narrow a batch to the episodes where `rows` (B,) is true, so that finished ones cost nothing."""
        with self._lock:
            for name in ("_route", "_strange_goals", "_latents", "_actions", "_past", "_dropped", "_reported"):
                setattr(self, name, getattr(self, name)[rows])
            self._aim(self._goal_numbers[rows])
            self.guard.keep(rows)
            self._state = {name: own[rows] for name, own in self._state.items()}
            if self._decision:
                self._decision = Decision._make(None if own is None else own[rows] for own in self._decision)

    def _look(self, frames: np.ndarray, readings: np.ndarray, replans: bool) -> np.ndarray:
        """Have the guard judge the input, and plan for the episodes that are due or may move again. Gives latents."""
        guard, (latents, strangeness) = self.guard, self._encode(frames)
        moved = guard.judge(frames, latents, strangeness, readings)
        if has_dropped := np.count_nonzero(dropped := self._dropped | moved | guard.holds):
            self._drop_plans(dropped, moved)
            readings = np.fmin(np.fmax(readings, self._streams.limits.low), self._streams.limits.high)
        if replans and not self._untaken.size:
            past, self._latents = self._remembered(), latents
            self._decision, self._state = self._step(self._state, self._observation(latents, readings, past))
            actions = self._checked(self._decision.actions)[:, : self._execute_steps].copy()
            self._past, self._actions, self._taken = past, actions, 0
            self.replans += len(latents)
        else:
            self._revise(latents, readings, dropped & ~guard.holds)
        if has_dropped:
            self._dropped = guard.holds
        assert self._decision
        guard.stand(self._decision.reached)
        if self._route.shape[1] > 1:
            self._go_on(self._decision.reached)
        return latents

    def _go_on(self, reached: np.ndarray | None) -> None:
        """Give the next goal to each episode that has finished its move. It plans afresh at its next look."""
        if reached is None:
            raise self._streams.error("This model cannot tell when it has arrived. Give it one goal at a time.")
        has_finished = self.guard.stands | (not self._streams.facts["rests_at_goal"])
        goes_on = reached & has_finished & ~self.guard.holds & ~self._is_at_last_goal
        self._aim(self._goal_numbers + goes_on)
        self._dropped = self._dropped | goes_on

    def _drop_plans(self, rows: np.ndarray, moved: np.ndarray) -> None:
        """Make the planner start afresh in these episodes. A robot that was `moved` has stood at its new place."""
        self._past, self._actions, self._taken = self._remembered(), self._untaken, 0
        self._past[moved] = self.guard.last[moved, None]
        self._state = {name: np.where(rows, 0, own.T).T.copy() for name, own in self._state.items()}

    def _revise(self, latents: np.ndarray, readings: np.ndarray, resumed: np.ndarray) -> None:
        """Plan the rest of the chunk again for the episodes that resume, or asked. The planner's state stays."""
        old, left, rows = self._decision, self._untaken.shape[1], resumed
        assert old
        if old.revised_steps is not None:
            is_new = ~np.isclose(latents, self._latents, atol=1e-4).all(1)  # A slow camera repeats its picture.
            rows = resumed | ((old.revised_steps == left) & is_new & ~self.guard.holds)
        if not rows.any():
            return
        new, _ = self._step(self._state, self._observation(latents, readings, self._remembered()))
        self._untaken[rows] = self._checked(new.actions)[rows, :left]
        self.replans += rows.sum().item()
        for name in ("reached", "steps_to_go") if old.reached is not None else ():
            old = old._replace(**{name: np.where(resumed, getattr(new, name), getattr(old, name))})
        self._decision = old

    def _forget_plan(self) -> None:
        self._actions, self._taken = self._past[:, :0], 0
        self._latents, self._dropped = self._goals, np.zeros(len(self._goals), bool)
        self._decision, self._state = None, {}
        self._gave_batch = self._is_batch

    @property
    def _wants_latents(self) -> bool:
        """Whether the planner reads this step's picture though it does not plan."""
        return False

    @property
    def _untaken(self) -> np.ndarray:
        return self._actions[:, self._taken :]

    def _remembered(self) -> np.ndarray:
        """The last actions (B, N, A), as far back as the model reads, and at least one for the guard."""
        past = np.concatenate([self._past, self._actions[:, : self._taken]], 1)
        return past[:, -max(self._streams.past_steps, 1) :]

    def _shown(self, values: np.ndarray | None) -> Any:
        return values if values is None or self._gave_batch else values[0].item()

    def _observed(self, observation: Pictures) -> tuple[list[Any], bool]:
        pictures, is_batch = self._streams.pictures(observation, "observation")
        if len(pictures[0]) != len(self._goals):
            counts = f"{len(pictures[0])} observations for {len(self._goals)} goals"
            raise self._streams.error(f"There are {counts}. Pass one for each goal.")
        return pictures, is_batch or self._is_batch

    def _observation(self, latents: np.ndarray, readings: np.ndarray, past: np.ndarray) -> Arrays:
        """What a planner reads. A short past repeats its oldest action, and `known` is the share of it that is real."""
        wanted = self._streams.past_steps
        count, real, size = (past := past[:, :wanted]).shape
        if real < wanted:
            oldest = past[:, :1] if real else np.zeros((count, 1, size), np.float32)
            past = np.concatenate([oldest.repeat(wanted - real, 1), past], 1)
        known = np.array([[real / max(wanted, 1)]] * count, np.float32)
        return {"latent": latents, "goal": self._goals, "readings": readings, "past_actions": past, "known": known}

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        if not _all(np.isfinite(actions)):
            raise self._streams.error(
                "The model planned NaN or infinite actions. It is damaged: copy or train it again."
            )
        return actions

    def _encode_goals(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._encode(frames)

    def _encode(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = self._graphs["look"](len(frames), frames=frames)
        return seen["latents"], seen["strangeness"]

    def _step(self, state: Arrays, observation: Arrays) -> tuple[Decision, Arrays]:
        return step(self._graphs, state, observation)


class Model:
    """What `hijp export MODEL --out DIR --runtime` wrote."""

    def __init__(
        self, facts: Mapping[str, Any], graphs: Mapping[str, Graph], goal: np.ndarray | None = None, goals: Any = ()
    ) -> None:
        self.facts = facts = completed(facts)
        goal_frames = dict(zip(facts.get("labels", ()), goals, strict=True))
        self._graphs, self._streams = graphs, Streams(facts, typical_frame=goal, goal_frames=goal_frames)
        self.rate_hz: float | None = facts["rate_hz"]
        """The calls a second that the model was trained for, where its log said."""
        self.verdict: list[str] | None = facts["verdict"]
        """What `hijp eval` found on held-out recordings, if it was run before the export."""
        self.action_names: list[str] = facts["actions"]["names"]
        self.position_names: list[str] = (facts["logged_position"] or facts["position"] or {}).get("names", [])
        """In the order in which the controller takes the position."""
        self.input_names: dict[str, list[str]] = {reading["name"]: reading["names"] for reading in facts["inputs"]}
        self.needs_start = self._streams.joints is None and False in facts["actions"]["speeds"]
        """Whether it gives targets but reads no position, so that only `past_actions` can limit its first step."""
        self.typical_goal = None if goal is None else self._streams.by_camera(goal)
        """A typical last frame of the training episodes. With several labels, it is the goal of just one of them."""
        self.goals = dict(self._streams.goals)
        """For each label of the training episodes, a typical last frame."""

    def controller(self, goal: Goal) -> Controller:
        """A function to call at every step. A batch of pictures gives a batch controller.

        A goal is pictures, a label, or a picture's `Path`. A list of labels or paths is a sequence of goals.
        """
        return Controller(self._streams, self._graphs, self.facts["execute_steps"], goal)


def load(folder: str | Path, threads: int = 1) -> Model:
    """Open an exported folder, and check its files. `threads` serve batches; one episode is fastest on one."""
    path = Path(folder) / FACTS
    try:
        facts = json.loads(path.read_bytes())
        if facts["format"] != "hijp-runtime" or facts["version"] > VERSION:
            raise ValueError("it is of another format, or of a later version than this file reads")
        names = ("look", "plan", "follow") if facts["keeps_schedule"] else ("look", "plan")
        files = [f"{name}.onnx" for name in names] + [GOAL] * facts.get("has_goal", False)
        files += [GOALS] * bool(facts.get("labels"))
        contents = {name: path.with_name(name).read_bytes() for name in files}
        for name, content in contents.items() if facts["version"] >= 4 else ():
            if hashlib.sha256(content).hexdigest() != facts["checksums"][name]:
                raise ValueError(f"{name} is damaged, or from another export")
        graphs = {name: Graph(contents[f"{name}.onnx"], threads) for name in names}
        for graph in graphs.values():
            graph.session(1)
        goals = np.load(io.BytesIO(contents[GOALS]), allow_pickle=False) if GOALS in files else ()
        return Model(facts, graphs, read_picture(path.with_name(GOAL)) if GOAL in files else None, goals)
    except (OSError, EOFError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"Cannot load {path} ({error!r}). Copy the whole folder that hijp export wrote.") from error
