"""A hijp controller that needs only NumPy, OpenCV and onnxruntime. hijp's own controller is built on this very file.

    controller = hijp_runtime.load(folder).controller(goal)
    action = controller(observation, position=joints)  # at every step

A picture is uint8 RGB (H, W, 3) of any size, or {camera: picture}. Everything may have a leading batch axis.
"""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

VERSION = 3
FACTS, GOAL = "runtime.json", "goal.png"

_ODD_RANGES, WRONG_RANGES = 0.5, 10.0  # How far outside its range in training a reading is unfamiliar, and is refused.
_SUDDEN_LEVELS = 2.0  # A change in a picture's mean colour that makes the controller look again within a chunk.

Pictures = np.ndarray | Mapping[str, np.ndarray]


def _as_batch(picture: Any, name: str) -> np.ndarray:
    if getattr(picture, "mode", "RGB") != "RGB":
        raise ValueError(f"The {name} is a PIL image in mode {picture.mode}. Convert it to RGB.")
    picture = np.asarray(picture)
    if picture.ndim not in (3, 4) or picture.shape[-1] != 3 or picture.size == 0 or picture.dtype != np.uint8:
        raise ValueError(f"The {name} is {picture.dtype} {picture.shape}. Pass uint8 RGB (H, W, 3) or (B, H, W, 3).")
    return picture[None] if picture.ndim == 3 else picture


class Range:
    """What a stream of numbers held in training."""

    def __init__(self, label: str, facts: Mapping[str, Any]) -> None:
        self.label, self.size = label, len(facts["low"])
        self.names = facts["names"] or [f"value {each}" for each in range(self.size)]
        self.low, self.high = np.array([facts["low"], facts["high"]], np.float32)
        spans = self.high - self.low
        self.spans = np.maximum(spans, np.median(spans[spans > 0]) if spans.any() else 1.0)

    def outside(self, values: np.ndarray) -> np.ndarray:
        """By how many ranges each value lies outside."""
        return np.maximum(self.low - values, values - self.high) / self.spans

    def describe(self, values: np.ndarray) -> str:
        place = np.unravel_index(self.outside(values).argmax(), values.shape)
        known = f"{self.low[place[-1]]:.4g} to {self.high[place[-1]]:.4g}"
        return f"In the {self.label}, {self.names[place[-1]]} is {values[place]:.4g}, but training saw {known}."


class Streams:
    """Checks a robot's pictures and numbers against a model's, and lays them out as its networks take them."""

    def __init__(
        self,
        facts: Mapping[str, Any],
        error: type[Exception] = ValueError,
        as_batch: Callable[[Any, str], np.ndarray] = _as_batch,
    ) -> None:
        self.error, self._as_batch = error, as_batch
        self.cameras, self.past_steps, self.judges = facts["cameras"], facts["past_steps"], facts["judges_frames"]
        self._height, self._width = facts["picture_shape"]
        self._takes_fewer_cameras = facts["takes_fewer_cameras"]
        self.actions = Range("past actions", facts["actions"])
        self.position = facts["position"] and Range("position", facts["position"])
        self._inputs = {each["name"]: Range(f"input {each['name']}", each) for each in facts["inputs"]}
        self._warned: set[str] = set()

    def pictures(self, given: Pictures, name: str) -> tuple[list[Any], bool]:
        """Each camera's pictures (B, H, W, 3), with None for one that a goal leaves out, and whether it was a batch."""
        is_one = type(given) is np.ndarray and given.ndim == 3 and given.dtype == np.uint8 and given.shape[2] == 3
        if is_one and len(self.cameras) < 2 and given.size:  # type: ignore[union-attr]
            return [given[None]], False  # type: ignore[index]
        if not isinstance(given, Mapping):
            if len(self.cameras) > 1:
                raise self.error(f"This model has several cameras. Pass the {name} as a dict of: {self._listed}.")
            return [self._as_batch(given, name)], np.ndim(given) == 4
        named = self._by_name(given, self.cameras or list(given)[:1], "camera")
        may_lack = name == "goal" and self._takes_fewer_cameras and named
        if (missing := [each for each in self.cameras if each not in named] or not named) and not may_lack:
            raise self.error(f"The {name} lacks a camera ({missing}). Pass a picture for each of: {self._listed}.")
        batches = {camera: self._as_batch(each, f"{name} of {camera}") for camera, each in named.items()}
        if len({len(each) for each in batches.values()}) > 1:
            raise self.error(f"The cameras of the {name} have different numbers of pictures. Pass as many of each.")
        return [batches.get(each) for each in self.cameras or batches], any(
            np.ndim(each) == 4 for each in named.values()
        )

    def frames(self, pictures: Sequence[np.ndarray | None]) -> np.ndarray:
        """(B, V·H, W, 3): the cameras at the model's size, from top to bottom. One that is left out is black."""
        count = next(len(each) for each in pictures if each is not None)
        frames = np.zeros((count, len(pictures), self._height, self._width, 3), np.uint8)
        for camera, batch in enumerate(pictures):
            for row, picture in enumerate(() if batch is None else batch):
                cv2.resize(picture, (self._width, self._height), frames[row, camera], interpolation=cv2.INTER_AREA)
        return frames.reshape(count, -1, self._width, 3)

    def by_camera(self, frame: np.ndarray) -> Pictures:
        """One frame (V·H, W, 3) in the form that a controller takes."""
        names = self.cameras
        return dict(zip(names, np.split(frame, len(names)), strict=True)) if len(names) > 1 else frame

    def readings(self, position: Any, inputs: Mapping[str, Any] | None, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The position and the inputs side by side (B, R), and whether any lies well outside training's range (B,)."""
        if position is None and inputs is None and not (self.position or self._inputs):
            return np.empty((count, 0), np.float32), np.zeros(count, bool)
        if position is not None and not self.position:
            raise self.error("This model's actions are not relative to a position. Leave the position out.")
        if position is None and self.position:
            size = self.position.size
            raise self.error(f"This model acts relative to the robot's position. Pass its {size} values as position.")
        if not isinstance(inputs, Mapping | None):
            raise self.error(f"The inputs are a {type(inputs).__name__}. Pass a dict of readings by name.")
        named = self._by_name(inputs or {}, list(self._inputs), "input")
        if missing := [each for each in self._inputs if each not in named]:
            raise self.error(f"This model also reads {', '.join(missing)}. Pass inputs={{name: values}}.")
        given = [(self.position, position)] if self.position else []
        columns, odd = [np.empty((count, 0), np.float32)], np.zeros(count, bool)
        for known, values in given + [(known, named[name]) for name, known in self._inputs.items()]:
            rows = self._numbers(values, known)
            if rows.size != count * known.size or (known.size > 1 and rows.shape[-1] != known.size):
                raise self.error(
                    f"The {known.label} has shape {rows.shape}. Pass {known.size} finite numbers for each goal."
                )
            columns.append(rows.reshape(count, -1))
            odd |= self._is_odd(columns[-1], known, may_refuse=known is self.position)
        return np.concatenate(columns, 1), odd

    def past_actions(self, given: Any, count: int) -> np.ndarray:
        """(B, N, A), oldest first, as far back as the model reads."""
        actions, size = self._numbers(given, self.actions), self.actions.size
        if not actions.size:
            return np.empty((count, 0, size), np.float32)
        if actions.shape[-1:] != (size,) or actions.shape[:-2] != (count,) * (count > 1 or actions.ndim != 2):
            raise self.error(
                f"The past actions have shape {actions.shape}. Pass (N, {size}) for each goal, oldest first."
            )
        actions = actions.reshape(count, -1, size)[:, max(actions.shape[-2] - self.past_steps, 0) :]
        if actions.size:
            self._is_odd(actions, self.actions, may_refuse=True)
        return actions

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

    def _numbers(self, values: Any, known: Range) -> np.ndarray:
        try:
            with np.errstate(over="ignore"):
                numbers = np.array(values, np.float32, ndmin=1)
        except (TypeError, ValueError) as error:
            raise self.error(f"The {known.label} must be an array of numbers ({error}).") from error
        if not np.isfinite(numbers).all():
            raise self.error(f"There is NaN or infinity in the {known.label}. Pass finite numbers.")
        return numbers

    def _is_odd(self, values: np.ndarray, known: Range, may_refuse: bool) -> np.ndarray:
        outside = known.outside(values).max(-1)
        if may_refuse and outside.max() > WRONG_RANGES:
            raise self.error(f"{known.describe(values)} Check the units, such as degrees or radians, and the order.")
        if outside.max() > _ODD_RANGES and known.label not in self._warned:
            self._warned.add(known.label)
            logging.getLogger("hijp").warning(
                f"{known.describe(values)} Check its units, and do not trust the actions."
            )
        return outside > _ODD_RANGES


class Decision(NamedTuple):
    """One plan for each episode. What a model has not learnt is None."""

    actions: np.ndarray  # (B, n, A)
    steps_to_go: np.ndarray | None = None  # (B,)
    reached: np.ndarray | None = None  # (B,)
    schedule: np.ndarray | None = None  # (B, m), for the next call of a planner that keeps one
    latents: np.ndarray | None = None  # (B, H + 1, D)
    next_memory: np.ndarray | None = None  # (B, M), for the next call of a planner that keeps one
    revised_steps: np.ndarray | None = None  # (B,), the last steps that are to be planned again when they are due


class Graph:
    """An ONNX graph. One episode gets a session of its own, whose fixed shapes save most of the small operations."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        self.content, self._threads = content, threads
        self._sessions: dict[bool, tuple[Any, ...]] = {}

    def __call__(self, count: int, **arrays: Any) -> dict[str, np.ndarray]:
        session, inputs, outputs = self.session(count)
        if "memory" in inputs and arrays["memory"] is None:
            arrays["memory"] = np.zeros((count, inputs["memory"]), np.float32)
        return dict(zip(outputs, session.run(outputs, {name: arrays[name] for name in inputs}), strict=True))

    def session(self, count: int) -> tuple[Any, ...]:
        """The session for a batch of this size, with the last size of each input by name, and the outputs' names."""
        if (single := count == 1) in self._sessions:
            return self._sessions[single]
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1 if single else self._threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if single:
            options.add_free_dimension_override_by_name("batch", 1)
        session = onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])
        inputs = {each.name: each.shape[-1] for each in session.get_inputs()}
        return self._sessions.setdefault(single, (session, inputs, [each.name for each in session.get_outputs()]))


class Controller:
    """Returns one action a call, and replans when its last plan is used up. It remembers the actions that it gave.

    `graphs` are `look`, `plan` and, for a planner that keeps a schedule, `follow`.
    """

    _decision: Decision | None
    _colours: list[list[Any]]

    def __init__(self, streams: Streams, graphs: Mapping[str, Graph], execute_steps: int, goal: Pictures) -> None:
        self._streams, self._graphs, self._execute_steps = streams, graphs, execute_steps
        self._goals = np.empty(0)
        self._aim(goal)
        self.reset()
        for graph in graphs.values():
            graph.session(len(self._goals))

    def set_goal(self, goal: Pictures) -> None:
        """Head for another goal from the next call on. It may show only some of the cameras."""
        self._aim(goal)
        self._past = self._remembered()
        self._forget_plan()

    def _aim(self, goal: Pictures) -> None:
        pictures, is_batch = self._streams.pictures(goal, "goal")
        frames = self._streams.frames(pictures)
        if len(self._goals) not in (0, len(frames)):
            raise self._streams.error(f"There are {len(frames)} goals for {len(self._goals)} episodes. Pass one each.")
        self._goals, self._is_batch = self._encode_goals(frames), is_batch

    def reset(self) -> None:
        """Start a new episode, with the same goal."""
        self.steps = self.replans = 0
        self._past = np.empty((len(self._goals), 0, self._streams.actions.size), np.float32)
        self._strange = self._odd = np.zeros(len(self._goals), bool)
        self._forget_plan()

    def __call__(
        self,
        observation: Pictures,
        position: np.ndarray | None = None,
        *,
        inputs: Mapping[str, np.ndarray] | None = None,
        past_actions: np.ndarray | None = None,
    ) -> np.ndarray:
        """The action (A,) for this step, in the log's units, or (B, A) for a batch.

        `position` and `inputs` are the robot's readings, if the model was trained with them. `past_actions` (N, A),
        oldest first, replaces the controller's own memory, for a robot that did not do just as it was told.
        """
        streams, count, replans = self._streams, len(self._goals), self.will_replan
        pictures, self._gave_batch = self._observed(observation)
        if replans or position is not None or inputs is not None:
            readings, self._odd = streams.readings(position, inputs, count)
        if past_actions is not None:
            self._past, self._actions, self._taken = streams.past_actions(past_actions, count), self._untaken, 0
        if replans and self._untaken.size:
            self._revise(self._look(pictures), readings)
        elif replans:
            past, self._latents = self._remembered(), self._look(pictures)
            self._decision = self._decide(self._latents, readings, *self._padded(past))
            self._past, self._actions, self._taken = (
                past,
                self._checked(self._decision.actions)[:, : self._execute_steps],
                0,
            )
            self.replans += count
        else:
            self._glance(pictures)
        self.steps, self._taken = self.steps + 1, self._taken + 1
        return self._actions[slice(None) if self._gave_batch else 0, self._taken - 1].copy()

    @property
    def will_replan(self) -> bool:
        """Whether the next call plans."""
        left = self._actions.shape[1] - self._taken
        revised = self._decision.revised_steps if self._decision else None
        return not left or (revised is not None and left in revised.tolist())

    @property
    def reached(self) -> Any:
        """Whether the picture at the last replan showed the goal. None for a model that has not learnt to tell."""
        return self._shown(self._decision.reached if self._decision else np.zeros(len(self._goals), bool))

    @property
    def steps_to_go(self) -> Any:
        """How many steps the log's quicker ways took from that picture to the goal. None before the first call."""
        return self._shown(self._decision and self._decision.steps_to_go)

    @property
    def unfamiliar(self) -> Any:
        """Whether a picture or a reading is unlike those of training, so that the actions should not be trusted."""
        return self._shown(self._strange | self._odd if self._streams.judges else None)

    def keep(self, rows: np.ndarray) -> None:
        """Narrow a batch to the episodes where `rows` (B,) is true, so that finished ones cost nothing."""
        for name in ("_goals", "_latents", "_actions", "_past", "_strange", "_odd"):
            setattr(self, name, getattr(self, name)[rows])
        self._colours = [list(compress(camera, rows)) for camera in self._colours]
        if self._decision:
            self._decision = Decision._make(None if each is None else each[rows] for each in self._decision)

    def _revise(self, latents: np.ndarray, readings: np.ndarray) -> None:
        """Plan the rest of the chunk again for the episodes that asked. The planner's memory is left as it is."""
        assert self._decision
        left = self._untaken.shape[1]
        is_new = ~np.isclose(latents, self._latents, atol=1e-4).all(1)  # A slow camera repeats its picture.
        rows = (self._decision.revised_steps == left) & is_new
        actions = self._checked(self._decide(latents, readings, *self._padded(self._remembered())).actions)
        self._actions = self._actions.copy()
        self._untaken[rows] = actions[rows, :left]
        self.replans += rows.sum().item()

    def _forget_plan(self) -> None:
        self._actions, self._taken = self._past[:, :0], 0
        self._colours, self._latents = [], self._goals
        self._decision = None
        self._gave_batch = self._is_batch

    @property
    def _untaken(self) -> np.ndarray:
        return self._actions[:, self._taken :]

    def _remembered(self) -> np.ndarray:
        """The last actions (B, N, A), as far back as the model reads."""
        past = np.concatenate([self._past, self._actions[:, : self._taken]], 1)
        return past[:, max(past.shape[1] - self._streams.past_steps, 0) :]

    def _shown(self, values: np.ndarray | None) -> Any:
        return values if values is None or self._gave_batch else values[0].item()

    def _observed(self, observation: Pictures) -> tuple[list[Any], bool]:
        pictures, is_batch = self._streams.pictures(observation, "observation")
        if len(pictures[0]) != len(self._goals):
            counts = f"{len(pictures[0])} observations for {len(self._goals)} goals"
            raise self._streams.error(f"There are {counts}. Pass one for each goal.")
        return pictures, is_batch or self._is_batch

    def _padded(self, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The past at its full length, with the oldest action repeated, and the share (B, 1) of it that is real."""
        (count, real, size), wanted = past.shape, self._streams.past_steps
        if real < wanted:
            oldest = past[:, :1] if real else np.zeros((count, 1, size), np.float32)
            past = np.concatenate([oldest.repeat(wanted - real, 1), past], 1)
        return past, np.full((count, 1), real / max(wanted, 1), np.float32)

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        if not np.isfinite(actions).all():
            raise self._streams.error(
                "The model planned NaN or infinite actions. It is damaged: copy or train it again."
            )
        return actions

    def _look(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        latents, strangeness = self._encode(self._streams.frames(pictures))
        if self._streams.judges:
            self._strange, self._colours = strangeness > 1, _mean_colours(pictures)
        return latents

    def _glance(self, pictures: Sequence[np.ndarray]) -> None:
        """Between replans, encode only a picture whose colours have suddenly changed."""
        if self._streams.judges:
            for now, then in zip(chain(*_mean_colours(pictures)), chain(*self._colours), strict=True):
                if abs(now[0] - then[0]) + abs(now[1] - then[1]) + abs(now[2] - then[2]) > _SUDDEN_LEVELS:
                    self._look(pictures)
                    return

    def _encode_goals(self, frames: np.ndarray) -> np.ndarray:
        return self._encode(frames)[0]

    def _encode(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = self._graphs["look"](len(frames), frames=frames)
        return seen["latents"], seen["strangeness"]

    def _decide(self, latents: np.ndarray, readings: np.ndarray, past: np.ndarray, known: np.ndarray) -> Decision:
        arrays = {"latent": latents, "goal": self._goals, "readings": readings, "past_actions": past, "known": known}
        arrays["memory"] = self._planner_memory  # type: ignore[assignment]
        if (schedule := self._schedule) is None:
            return Decision(**self._graphs["plan"](len(latents), **arrays))
        return Decision(
            **self._graphs["follow"](len(latents), **arrays, turn=schedule[:, :1]), schedule=schedule[:, 1:]
        )

    @property
    def _planner_memory(self) -> np.ndarray | None:
        return self._decision.next_memory if self._decision else None

    @property
    def _schedule(self) -> np.ndarray | None:
        """The horizons that the last choice left for the next replans."""
        schedule = self._decision.schedule if self._decision else None
        return schedule if schedule is not None and schedule.size else None


def _mean_colours(pictures: Sequence[np.ndarray]) -> list[list[Any]]:
    """For each camera and episode, from about 16 rows of a large picture. Plain floats are quicker than arrays here."""
    rows = slice(None, None, 1 if pictures[0].shape[1] <= 128 else pictures[0].shape[1] // 16)
    return [[cv2.mean(batch[row, rows]) for row in range(len(batch))] for batch in pictures]


class Model:
    """What `hijp export MODEL --out DIR --runtime` wrote."""

    def __init__(self, facts: Mapping[str, Any], graphs: Mapping[str, Graph], goal: np.ndarray | None = None) -> None:
        self.facts, self._graphs, self._streams = facts, graphs, Streams(facts)
        self.action_names: list[str] = facts["actions"]["names"]
        self.typical_goal = None if goal is None else self._streams.by_camera(goal)
        """A typical last frame of the training episodes, as a goal for a task that always ends alike."""

    def controller(self, goal: Pictures) -> Controller:
        """A function to call at every step. A batch of goals gives a batch controller."""
        return Controller(self._streams, self._graphs, self.facts["execute_steps"], goal)


def load(folder: str | Path, threads: int = 1) -> Model:
    """Open an exported folder. `threads` serve batches; one episode is fastest on one."""
    path = Path(folder) / FACTS
    try:
        facts = json.loads(path.read_bytes())
        if facts["format"] != "hijp-runtime" or facts["version"] > VERSION:
            raise ValueError("it is of another format, or of a later version than this file reads")
        names = ("look", "plan", "follow") if facts["keeps_schedule"] else ("look", "plan")
        graphs = {name: Graph(path.with_name(f"{name}.onnx").read_bytes(), threads) for name in names}
        if not facts.get("has_goal"):
            return Model(facts, graphs)
        goal: Any = cv2.imdecode(np.fromfile(path.with_name(GOAL), np.uint8), cv2.IMREAD_COLOR)
        return Model(facts, graphs, cv2.cvtColor(goal, cv2.COLOR_BGR2RGB))
    except (OSError, ValueError, KeyError, TypeError, RecursionError, cv2.error) as error:
        raise ValueError(f"Cannot load {path} ({error!r}). Copy the whole folder that hijp export wrote.") from error
