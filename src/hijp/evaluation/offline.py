"""Judging a model on held-out recordings alone, where there is no simulator. Nothing here is a success rate."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from hijp.core.errors import HijpError
from hijp.core.files import write_atomic
from hijp.core.images import resize
from hijp.core.progress import log
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.statistics import measure_actions
from hijp.data.windows import WindowRows, WindowSampler
from hijp.model.model import Model, encode_frames
from hijp.model.store import IMPORTED_DATA, SHIPPED
from hijp.planning.base import HORIZON_CHUNKS
from hijp.planning.context import advance, empty_past
from hijp.planning.controller import Plan
from hijp.results.intervals import bootstrap_interval

NOTICE = "These are errors against recorded behaviour, not a success rate: another way to the goal counts as an error."
_STRIP = "strip.png"
_OFFSETS_CHUNKS = (1, 2, 5, 10, 15)
_STRIP_ROWS, _STRIP_LIBRARY_FRAMES, _SIDE_PX, _LABEL_PX = 4, 8192, 96, 16


def judge_offline(
    model: Model, data: str | Path | None, planner: str, split: str, count: int, seed: int, strip: str | Path | None
) -> dict[str, Any]:
    """The findings of a result record, from up to `count` windows a row."""
    own_folder = model.folder if model.folder is not None and model.folder.parent != SHIPPED else None
    if data is None and own_folder is not None and (own_folder / IMPORTED_DATA).exists():
        data = own_folder / IMPORTED_DATA
    if data is None:
        raise HijpError("With no simulator, a model is judged on held-out recordings. Pass their dataset with --data.")
    dataset = open_dataset(data)
    if dataset.splits.note:
        log.warning(dataset.splits.note)
    if not len(getattr(dataset.splits, split)):
        log.warning(f"{data} has no test episodes, so the validation ones are used.")
        split = "validation"
    recordings = Recordings(model, dataset, split, count, seed, planner)
    action_errors = recordings.action_errors()
    if not action_errors:
        raise HijpError(f"The {split} episodes of {data} are too short to judge by. Use longer episodes.")
    if strip is None and own_folder is not None and recordings.imagines():
        strip = own_folder / _STRIP
    if strip is not None:
        recordings.write_strip(Path(strip))
    return {
        "protocol": "offline",
        "split": split,
        "problems": {"source": "dataset", "fingerprint": dataset.fingerprint, "origin": dataset.metadata.origin},
        "notice": NOTICE,
        "action_errors": action_errors,
        "latent_errors": recordings.latent_errors(),
        "strip": None if strip is None else str(strip),
    }


class Recordings:
    """Windows from one held-out split of a dataset, as a model sees them."""

    def __init__(self, model: Model, dataset: Dataset, split: str, count: int, seed: int, planner: str) -> None:
        space, metadata = model.spec.actions, dataset.metadata
        found = (metadata.action_size, metadata.chunk_steps, dataset.positions is not None)
        if found != (wanted := (space.size, space.chunk_steps, space.relative is not None)):
            raise HijpError(
                f"{dataset.folder} does not fit the model: its action size, chunk length and use of positions are "
                f"{found}, and the model's are {wanted}. Import it as the training data was."
            )
        self.model, self.dataset, self._seed, self._planner = model, dataset, seed, planner
        self.sampler = WindowSampler(dataset, getattr(dataset.splits, split), space)
        self._count = count

    def action_errors(self) -> list[dict[str, Any]]:
        """For each goal offset that some episode spans: the error of the plan's first chunk, beside two floors.

        Errors are mean absolute ones, in standard deviations of each dimension of the training actions.
        """
        dataset, k = self.dataset, self.model.spec.actions.chunk_steps
        measured = measure_actions(dataset, dataset.splits.train)
        scale, table = np.where(measured["deviation"] > 0, measured["deviation"], 1), []
        for offset in _OFFSETS_CHUNKS:
            if (rows := self._windows(offset)) is None:
                continue
            first = rows.actions[:, 0]
            planned = self._plan(rows).actions[:, :k]
            recorded = dataset.actions[first[:, None] + np.arange(planned.shape[1])]
            guesses = {
                "model": planned,
                "hold_last_action": dataset.actions[first - 1, None],
                "mean_action": measured["mean"],
            }
            errors = {name: (np.abs(guess - recorded) / scale).mean((1, 2)) for name, guess in guesses.items()}
            table.append({"goal_offset_steps": offset * k, **self._summary(rows, errors)})
        return table

    @torch.inference_mode()
    def latent_errors(self) -> list[dict[str, Any]]:
        """For each number of recorded chunks: the predictor's squared error, and that of assuming no change.

        Both are shares of the latents' variance.
        """
        method, table = self.model.method, list[dict[str, Any]]()
        if (dynamics := method.dynamics) is None:
            return table
        for count in range(1, HORIZON_CHUNKS + 1):
            if (rows := self._windows(count)) is None:
                continue
            start, end = (encode_frames(method, self._frames(rows.frames[:, i])) for i in (0, -1))
            imagined, past = start, empty_past(start, method.spec.actions.chunk_size, method.context_frames)
            for chunk in torch.from_numpy(self.sampler.chunks(rows)).to(method.device).unbind(1):
                imagined, past = advance(dynamics, imagined, chunk, past)
            variance = torch.cat([start, end]).var(0).sum().clamp(min=1e-12)
            guesses = {"model": imagined, "no_change": start}
            errors = {name: ((guess - end).square().sum(1) / variance).cpu().numpy() for name, guess in guesses.items()}
            table.append({"steps": count * self.model.spec.actions.chunk_steps, **self._summary(rows, errors)})
        return table

    def imagines(self) -> bool:
        """Whether the planner's plans come with latents."""
        frame = self._frames(np.zeros(1, int))
        position = None if self.dataset.positions is None else self.dataset.positions[:1]
        return self.model.plan(frame, frame, self._planner, position=position).latents is not None

    def write_strip(self, path: Path) -> None:
        """A PNG of a few plans, each as its start, the recorded frame nearest each imagined latent, and its goal."""
        rows = next(filter(None, map(self._windows, range(HORIZON_CHUNKS, 0, -1))))
        plan = self._plan(rows)
        if plan.latents is None:
            raise HijpError(f"The planner {self._planner} imagines no latents, so it has no strip. Choose another.")
        library = np.arange(0, len(self.dataset.frames), -(-len(self.dataset.frames) // _STRIP_LIBRARY_FRAMES))
        latents = torch.from_numpy(self.model.encode(self._frames(library)))
        nearest = library[torch.cdist(torch.from_numpy(plan.latents[:_STRIP_ROWS, 1:]), latents).argmin(-1).numpy()]
        grid = np.hstack([rows.frames[:_STRIP_ROWS, :1], nearest, rows.frames[:_STRIP_ROWS, -1:]])
        sheet = Image.new("RGB", (grid.shape[1] * (_SIDE_PX + 2), _LABEL_PX + len(grid) * (_SIDE_PX + 2)), "white")
        for (y, x), row in np.ndenumerate(grid):
            picture = Image.fromarray(self.dataset.frames[row]).resize((_SIDE_PX, _SIDE_PX))
            sheet.paste(picture, (x * (_SIDE_PX + 2), _LABEL_PX + y * (_SIDE_PX + 2)))
        for x, label in enumerate(["start", *(f"imagined {i + 1}" for i in range(nearest.shape[1])), "goal"]):
            ImageDraw.Draw(sheet).text((x * (_SIDE_PX + 2) + 2, 2), label, "black")
        sheet.save(content := io.BytesIO(), "PNG")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content.getvalue())

    def _windows(self, chunks: int) -> WindowRows | None:
        """Distinct windows that span this many chunks and have an action before them, or None if none is drawn."""
        rows = self.sampler.rows(stream(self._seed, "offline", chunks), 4 * self._count, chunks + 1)
        usable = (rows.lengths > chunks) & (rows.actions[:, 0] > self.dataset.action_starts[rows.episodes])
        firsts = np.sort(np.unique(rows.frames[:, 0], return_index=True)[1])
        kept = firsts[usable[firsts]][: self._count]
        return WindowRows(*(column[kept] for column in vars(rows).values())) if len(kept) else None

    def _frames(self, rows: np.ndarray) -> np.ndarray:
        return resize(self.dataset.frames[rows], self.model.spec.image_size)

    def _plan(self, rows: WindowRows) -> Plan:
        positions = None if self.dataset.positions is None else self.dataset.positions[rows.states[:, 0]]
        start, goal = (self._frames(rows.frames[:, i]) for i in (0, -1))
        return self.model.plan(start, goal, self._planner, position=positions, seed=self._seed)

    def _summary(self, rows: WindowRows, errors: dict[str, np.ndarray]) -> dict[str, Any]:
        """Means, with intervals over groups where there are several."""
        groups = self.dataset.index["group"][rows.episodes]
        distinct = len(np.unique(groups))
        return {
            "windows": len(groups),
            "groups": distinct,
            "errors": {name: float(values.mean()) for name, values in errors.items()},
            "intervals": {
                name: list(bootstrap_interval(each, groups)) for name, each in errors.items() if distinct > 1
            },
        }
