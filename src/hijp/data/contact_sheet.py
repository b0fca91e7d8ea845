"""A picture of a dataset: frames from some of its episodes, as a model sees them."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from hijp.core.errors import HijpError
from hijp.core.outputs import OutputFile
from hijp.data.dataset import Dataset

EPISODES, FRAMES = 8, 8
TILE_PX, CAPTION_PX, GAP_PX = 128, 16, 4


def write_contact_sheet(dataset: Dataset, path: Path, *, overwrite: bool = False) -> None:
    """Write a PNG with a row for each of some evenly spaced episodes, from its first frame to its last."""
    if path.suffix.lower() != ".png":
        raise HijpError(f"The contact sheet is a PNG picture. Give a name that ends in .png, not {path.name}.")
    target = OutputFile(path, overwrite)
    numbers = spread(len(dataset), EPISODES)
    columns = min(FRAMES, int(dataset.index["frames"][numbers].max()))
    (height, width), cameras = dataset.metadata.picture_shape, max(len(dataset.metadata.cameras), 1)
    scale = TILE_PX / max(height, width)
    tile_px = round(scale * width), cameras * round(scale * height)
    width_px, height_px = TILE_PX + GAP_PX, tile_px[1] + CAPTION_PX
    sheet = Image.new("RGB", (GAP_PX + columns * width_px, len(numbers) * height_px + GAP_PX), (32, 32, 32))
    captions = ImageDraw.Draw(sheet)
    scaling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
    for row, number in enumerate(numbers):
        episode = dataset.episode(number)
        for column, frame in enumerate(spread(len(episode.frame_steps), FRAMES)):
            x, y = GAP_PX + column * width_px, row * height_px
            picture = Image.fromarray(dataset.frames[dataset.frame_starts[number] + frame])
            sheet.paste(picture.resize(tile_px, scaling), (x, y + CAPTION_PX))
            step = f"step {episode.frame_steps[frame]}"
            captions.text(
                (x, y + 2), step if column else f"episode {dataset.source_numbers[number]}, {step}", fill="white"
            )
    content = io.BytesIO()
    sheet.save(content, "PNG")
    target.write(content.getvalue())


def spread(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced numbers below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
