"""A picture of what a model imagines, made of recorded frames."""

import hashlib
from pathlib import Path

import numpy as np
import torch

from hijp.core.errors import HijpError
from hijp.core.outputs import OutputFile
from hijp.core.progress import log
from hijp.core.sheets import draw_sheet
from hijp.data.numbering import spread
from hijp.evaluation.recordings import Viewer, Windows

_ROWS, _LIBRARY_FRAMES, _BATCH_FRAMES, _PICTURE_PX = 4, 2048, 64, 96


def draw_strip(viewer: Viewer, windows: Windows, far_steps: int) -> bytes | None:
    """A PNG of a few plans, each as its start, the recorded frame nearest each imagined latent, and its goal.

    None if the planner imagines no latents.
    """
    starts, frames = windows[spread(len(windows), _ROWS)], viewer.dataset.frames
    goals = starts.later(far_steps)
    if (imagined := viewer.plan(starts, goals).latents) is None:
        return None
    library = np.array(spread(len(frames), _LIBRARY_FRAMES))
    parts = np.array_split(library, -(-len(library) // _BATCH_FRAMES))
    latents = np.concatenate([viewer.model.encode(viewer.stored(rows)) for rows in parts])
    nearest = library[torch.cdist(torch.from_numpy(imagined[:, 1:]), torch.from_numpy(latents)).argmin(-1).numpy()]
    grid = np.column_stack([starts.frame_rows, nearest, goals.frame_rows])
    captions = ["start", *(f"imagined {chunk + 1}" for chunk in range(nearest.shape[1])), "goal"]
    tiles = [[(frames[row], [caption]) for row, caption in zip(plan, captions, strict=True)] for plan in grid]
    return draw_sheet(tiles, viewer.dataset.metadata.picture_shape, _PICTURE_PX)


def keep_picture(path: Path, content: bytes) -> str | None:
    """Write a picture that nobody named: to `path` or, where that holds another, under a name from its content."""
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        path = path.with_stem(f"{path.stem}-{hashlib.sha256(content).hexdigest()[:8]}")
    try:
        if not path.exists():
            OutputFile(path).write(content)
    except HijpError as error:  # A model may lie in a folder that cannot be written.
        log.warning(f"{path.name} was not kept. {error}")
        return None
    return str(path)
