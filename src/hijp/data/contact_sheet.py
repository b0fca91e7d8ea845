"""A picture of a dataset: frames from some of its episodes, as a model sees them."""

from pathlib import Path

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.outputs import OutputFile
from hijp.core.sheets import Tile, draw_sheet
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread

EPISODES, FRAMES, TILE_PX = 8, 8, 128


def write_contact_sheet(dataset: Dataset, path: Path, *, overwrite: bool = False) -> None:
    """Write a PNG with a row for each of some evenly spaced episodes, from its first frame to its last."""
    if path.suffix.lower() != ".png":
        raise HijpError(f"The contact sheet is a PNG picture. Give a name that ends in .png, not {path.name}.")
    target, rows = OutputFile(path, overwrite), list[list[Tile]]()
    for number in spread(len(dataset), EPISODES):
        steps = dataset.episode(number).frame_steps
        shown = spread(len(steps), FRAMES)
        captions = [f"step {step}" for step in steps[shown]]
        if captions:
            captions[0] = f"episode {dataset.source_numbers[number]}, {captions[0]}"
            frames = dataset.frames[dataset.frame_starts[number] + np.array(shown)]
            rows.append([(frame, [caption]) for frame, caption in zip(frames, captions, strict=True)])
    if not rows:
        raise HijpError(f"These episodes of {dataset.folder} have no frames to show. Leave out --sheet.")
    target.write(draw_sheet(rows, dataset.metadata.picture_shape, TILE_PX))
