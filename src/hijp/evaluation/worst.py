"""The moments of a log at which a model errs most, so that its user knows what to record next."""

from typing import Any

import numpy as np

from hijp.core.labels import NO_LABEL
from hijp.core.sheets import draw_sheet
from hijp.evaluation.joints import Joints
from hijp.evaluation.recordings import Viewer, Windows

_MOMENTS, _PICTURE_PX, _PICTURES_ACROSS = 12, 256, 4


def worst_moments(
    viewer: Viewer, windows: Windows, far_steps: int, joints: Joints
) -> tuple[list[dict[str, Any]], bytes]:
    """The worst of these windows, at least `far_steps` apart, as rows of a record and as a PNG.

    The goal is `far_steps` ahead, or the episode's end if that is nearer, so that the ends are judged too.
    """
    dataset, chunk_steps = viewer.dataset, viewer.chunk_steps
    steps_left = Windows.first_and_last(dataset, windows.episodes)[1].steps - windows.steps
    planned = viewer.first_chunks(windows, windows.later(np.minimum(far_steps, steps_left)))
    recorded = windows.actions(0, chunk_steps)
    misses = np.abs(planned - recorded) / joints.error_scale  # (N, k, A)
    chosen = _apart(windows, misses.mean((1, 2)), far_steps)
    moments, first_steps = [], dataset.source_first_steps
    for row in chosen:
        episode, joint = windows.episodes[row], misses[row].mean(0).argmax()
        step, label_number = misses[row, :, joint].argmax(), dataset.label_numbers[episode]
        moments.append(
            {
                "episode": int(dataset.source_numbers[episode]),
                "step": int(first_steps[episode] + windows.steps[row]),
                "label": None if label_number == NO_LABEL else dataset.labels[label_number],
                "error": float(misses[row].mean()),
                "joint": joints.names[joint],
                "planned": float(planned[row, step, joint]),
                "recorded": float(recorded[row, step, joint]),
            }
        )
    return moments, _draw_sheet(windows[chosen], moments)


def _apart(windows: Windows, errors: np.ndarray, apart_steps: int) -> list[int]:
    """The rows with the largest errors, without those that lie near a worse one of the same episode."""
    chosen: list[int] = []
    for row in np.argsort(-errors, kind="stable").tolist():
        is_near = np.abs(windows.steps[chosen] - windows.steps[row]) < apart_steps
        if len(chosen) < _MOMENTS and not (is_near & (windows.episodes[chosen] == windows.episodes[row])).any():
            chosen.append(row)
    return chosen


def _draw_sheet(windows: Windows, moments: list[dict[str, Any]]) -> bytes:
    """A tile for each moment, with its cameras side by side."""
    dataset, cameras, tiles = windows.dataset, windows.dataset.metadata.camera_count, []
    for moment, frame in zip(moments, dataset.frames[windows.frame_rows], strict=True):
        lines = [
            "episode {episode}, step {step}: error {error:.0%}".format(**moment),
            moment["joint"],
            "planned {planned:.3g}, recorded {recorded:.3g}".format(**moment),
        ]
        if len(dataset.labels) > 1:
            lines.append(moment["label"] or "")
        tiles.append((np.hstack(np.split(frame, cameras)), lines))
    columns = max(1, _PICTURES_ACROSS // cameras)
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    return draw_sheet(rows, dataset.metadata.picture_shape, _PICTURE_PX)
