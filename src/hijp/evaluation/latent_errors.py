"""How near the latents that a planner imagines lie to those of the recorded frames."""

from typing import Any

import numpy as np

from hijp.evaluation.measures import summarise_errors
from hijp.evaluation.recordings import Viewer, Windows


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
        table.append({"steps": chunks * k, **summarise_errors(windows, errors)})
    return table
