"""A model with no simulator: one plan at a time from a held-out frame, against what the robot did."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hijp.core.errors import check_range
from hijp.core.images import picture_address
from hijp.core.progress import log
from hijp.core.seeding import derive_seed, stream
from hijp.data.numbering import spread
from hijp.data.statistics import measure_actions
from hijp.evaluation.offline import NOTICE, judged_episodes, open_for
from hijp.evaluation.recordings import Viewer, Windows, only_row
from hijp.evaluation.timed_controller import TimedController
from hijp.model.model import Model
from hijp.playing.messages import Answer, Choices, Number, describe
from hijp.playing.readout import EXAMPLES, encode_in_time, nearest

MAX_EPISODES, _SECONDS = 500, 4.0


class Request(Choices):
    episode: Number = 0
    """A row of the page's list."""
    frame: Number = 0
    goal_episode: Number = 0
    goal_frame: Number = 0
    with_past: bool = True


class RecordingStage:
    def __init__(self, model: Model, data: str | Path, seed: int) -> None:
        self._model, self._seed = (model := model.for_datasets), seed
        self._dataset = dataset = open_for(model, data)
        split, episodes, held_out = judged_episodes(model, dataset, "test")
        self._episodes = episodes[spread(len(episodes), MAX_EPISODES)]
        self._scale = measure_actions(dataset, dataset.splits.train).scale

        log.info(f"Encoding frames of {data}.")
        viewer = Viewer(model, dataset, model.default_planner, seed)
        rows = stream(seed, "play", "order").permutation(spread(len(dataset.frames), EXAMPLES))
        self._latents = encode_in_time(lambda batch: model.encode(viewer.stored(batch)), rows, _SECONDS)
        self._rows = rows[: len(self._latents)]

        space, index = model.spec.actions, dataset.index[self._episodes]
        listed = np.c_[dataset.source_numbers[self._episodes], index["frames"], index["first_frame_step"]].tolist()
        self.about: Answer = describe(model) | {
            "kind": "recording",
            "split": split,
            "held_out": held_out,
            "notice": NOTICE,
            "episodes": [{"number": number, "frames": frames, "first_step": step} for number, frames, step in listed],
            "stride_steps": dataset.metadata.frame_stride_steps,
            "cameras": dataset.metadata.cameras or [""],
            "joints": space.names or dataset.metadata.action_names or [f"a[{i}]" for i in range(space.size)],
            "deviations": self._scale.tolist(),
            "past_steps": model.spec.past_steps,
            "examples": len(self._rows),
        }
        self._answer(Request(planner=model.default_planner).model_dump_json())  # Trace the graphs before anyone waits.

    def visit(self) -> Callable[[str | bytes], Answer]:
        return self._answer

    def _answer(self, message: str | bytes) -> Answer:
        model, dataset, request = self._model, self._dataset, Request.read(message, self._model)
        now, goal = self._moment(request.episode, request.frame), self._moment(request.goal_episode, request.goal_frame)
        viewer = Viewer(model, dataset, request.planner, derive_seed(self._seed, request.draw), request.disturbance)
        cameras = only_row({"scene": viewer.pictures(now, "observation"), "goal": viewer.pictures(goal, "goal")}, 0)
        past, future = np.split(dataset.episode(int(now.episodes[0])).actions, now.steps)
        timed = TimedController(model, request.planner, cameras["goal"], self._seed)
        timed(cameras["scene"], past_actions=past if request.with_past else None, **now.readings)
        planned, latents, chunk_steps = timed.plan.actions, timed.plan.latents, model.spec.actions.chunk_steps
        film = [] if latents is None else self._rows[nearest(self._latents, latents)].tolist()
        compared = min(chunk_steps, len(planned), len(future))

        def error(guess: np.ndarray) -> float | None:
            return float((abs(guess - future[:compared]) / self._scale).mean()) if guess.size and compared else None

        return {
            "pictures": {
                role: [picture_address(one, "png") for one in (seen.values() if isinstance(seen, dict) else [seen])]
                for role, seen in cameras.items()
            },
            "signals": timed.signals(),
            "film": [picture_address(dataset.frames[row]) for row in film],
            "planned": planned.T.tolist(),
            "logged": future[: len(planned)].T.tolist(),
            "before": past[-chunk_steps:].T.tolist(),
            "errors": {"steps": compared, "model": error(planned[:compared]), "repeat_last": error(past[-1:])},
        }

    def _moment(self, row: int, frame: int) -> Windows:
        check_range("The episode's row", row, 0, len(self._episodes) - 1)
        listed = self.about["episodes"][row]
        check_range("The frame", frame, 0, listed["frames"] - 1)
        step = listed["first_step"] + frame * self.about["stride_steps"]
        return Windows(self._dataset, self._episodes[[row]], np.array([step]))
