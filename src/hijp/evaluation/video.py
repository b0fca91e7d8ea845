"""A GIF of episodes, each beside its goal picture."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from hijp.core.outputs import OutputFile
from hijp.evaluation.disturbances import Camera
from hijp.evaluation.views import View
from hijp.tasks.base import Task

CLIPS_PER_TIER = 3
_SIDE_PX, _LABEL_PX, _GAP_PX = 128, 18, 10
_STEPS_PER_FRAME, _FRAME_MS, _HOLD_MS = 2, 100, 1500
_PAPER, _INK, _REACHED, _MISSED = (246, 246, 246), (40, 40, 40), (0, 98, 177), (200, 80, 0)


@dataclass(frozen=True)
class Clip:
    """An episode's states (steps + 1, S), its goal state (S,) and the simulator's verdict."""

    task: Task
    label: str
    states: np.ndarray
    goal: np.ndarray
    success: bool
    view: View | None = None
    """The disturbed cameras, if any. The clip then shows the planner's own pictures, enlarged."""


def write_video(target: Path | OutputFile, rows: Sequence[Sequence[Clip]]) -> None:
    """Lay clips out in rows and play them together. Each stops where its episode ended."""
    cell = (2 * _SIDE_PX + 2 + _GAP_PX, _SIDE_PX + _LABEL_PX + _GAP_PX // 2)
    placed = [(_GAP_PX + x * cell[0], y * cell[1], clip) for y, row in enumerate(rows) for x, clip in enumerate(row)]
    canvas = Image.new("RGB", (_GAP_PX + max(map(len, rows)) * cell[0], len(rows) * cell[1] + _GAP_PX // 2), _PAPER)
    pen = ImageDraw.Draw(canvas)

    def paste(task: Task, state: np.ndarray, x: int, y: int, camera: Camera | None, step: int = 0) -> None:
        picture = camera(task.render(state[None])[0], step) if camera else task.render(state[None], _SIDE_PX)[0]
        canvas.paste(Image.fromarray(picture).resize((_SIDE_PX, _SIDE_PX)), (x, y + _LABEL_PX))

    for x, y, clip in placed:
        paste(clip.task, clip.goal, x + _SIDE_PX + 2, y, clip.view.goal if clip.view else None)
        pen.text((x + _SIDE_PX + 2, y + 4), "goal", _INK)
    frames = []
    for step in range(0, max(len(clip.states) for *_, clip in placed) + _STEPS_PER_FRAME - 1, _STEPS_PER_FRAME):
        for x, y, clip in placed:
            last = len(clip.states) - 1
            if step >= last + _STEPS_PER_FRAME:
                continue
            shown = min(step, last)
            paste(clip.task, clip.states[shown], x, y, clip.view.episode if clip.view else None, shown)
            verdict = (f"reached at {last}", _REACHED) if clip.success else ("missed", _MISSED)
            text, colour = (f"step {step}", _INK) if step < last else verdict
            pen.rectangle((x, y, x + _SIDE_PX, y + _LABEL_PX - 1), _PAPER)
            pen.text((x, y + 4), f"{clip.label}: {text}", colour)
        frames.append(canvas.copy())
    palette = frames[-1].quantize(255, Image.Quantize.MAXCOVERAGE)  # One palette for all, or the colours flicker.
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=[_FRAME_MS] * len(rest) + [_HOLD_MS], loop=0)
    (target if isinstance(target, OutputFile) else OutputFile(target, overwrite=True)).write(content.getvalue())
