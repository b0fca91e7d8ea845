"""An offline record's two tables: the errors of planned actions and of imagined latents, by how far ahead they lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hijp.data.statistics import Statistics
from hijp.evaluation.measures import mean_figure
from hijp.evaluation.recordings import Viewer, Windows

_OFFSETS_CHUNKS = (1, 2, 5, 10, 15)


def action_errors(viewer: Viewer, episodes: np.ndarray, count: int, actions: Statistics) -> Iterator[dict[str, Any]]:
    """For each goal offset that some episode spans: the error of the plan's first chunk, beside two floors."""
    for steps in (viewer.chunk_steps * chunks for chunks in _OFFSETS_CHUNKS):
        if windows := Windows.spanning(viewer.dataset, episodes, steps, count, viewer.seed):
            planned = viewer.first_chunks(windows, windows.later(steps))
            recorded = windows.actions(0, viewer.chunk_steps)
            guesses = {"model": planned, "hold_last_action": windows.actions(-1, 0), "mean_action": actions.mean}
            errors = {name: (np.abs(guess - recorded) / actions.scale).mean((1, 2)) for name, guess in guesses.items()}
            yield {"goal_offset_steps": steps, **_row(windows, errors)}


def latent_errors(viewer: Viewer, windows: Windows, far_steps: int) -> list[dict[str, Any]]:
    """For each chunk of the plans toward `far_steps` ahead: the squared error, and that of assuming no change.

    Both are shares of the latents' variance. A planner that imagines nothing has no rows.
    """
    goals, k = windows.later(far_steps), viewer.chunk_steps
    plans = [viewer.plan(windows[rows], goals[rows]).latents for rows in windows.batches()]
    if not (parts := [latents for latents in plans if latents is not None]):
        return []
    imagined, start, table = np.concatenate(parts), viewer.latents(windows), []
    for chunks in range(1, min(imagined.shape[1], far_steps // k + 1)):
        end = viewer.latents(windows.later(chunks * k))
        variance = max(np.concatenate([start, end]).var(0).sum(), 1e-12)
        guesses = {"model": imagined[:, chunks], "no_change": start}
        errors = {name: np.square(guess - end).sum(1) / variance for name, guess in guesses.items()}
        table.append({"steps": chunks * k, **_row(windows, errors)})
    return table


def _row(windows: Windows, errors: dict[str, np.ndarray]) -> dict[str, Any]:
    """The means of errors (N,), with intervals where there are several groups."""
    means = {name: mean_figure(values, windows.groups) for name, values in errors.items()}
    return {
        "windows": len(windows),
        "groups": len(np.unique(windows.groups)),
        "errors": {name: mean["value"] for name, mean in means.items()},
        "intervals": {name: mean["interval"] for name, mean in means.items() if mean["interval"]},
    }
