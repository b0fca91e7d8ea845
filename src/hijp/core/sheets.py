"""Sheets of captioned pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from hijp.core.images import encode_picture, resize

CAPTION_PX, GAP_PX = 16, 4
Tile = tuple[np.ndarray, Sequence[str]]
"""A picture (H, W, 3), and the lines of text above it. A sheet's tiles all have one shape and as many lines."""


def draw_sheet(rows: Sequence[Sequence[Tile]], camera_shape: tuple[int, int], side_px: int) -> bytes:
    """A PNG in which the longer side of each camera's picture, of `camera_shape`, measures `side_px`."""
    first_picture, first_lines = rows[0][0]
    height, width = (max(1, side_px * side // max(camera_shape)) for side in first_picture.shape[:2])
    caption_px = CAPTION_PX * len(first_lines)
    across, down = max(width, side_px) + GAP_PX, caption_px + height
    sheet = Image.new("RGB", (GAP_PX + across * max(map(len, rows)), down * len(rows) + GAP_PX), (32, 32, 32))
    for y, row in enumerate(rows):
        for x, (picture, lines) in enumerate(row):
            tile = Image.new("RGB", (across - GAP_PX, down), (32, 32, 32))  # It cuts a long caption short.
            for number, line in enumerate(lines):
                ImageDraw.Draw(tile).text((0, 2 + number * CAPTION_PX), " ".join(line[:200].split()), font_size=12)
            tile.paste(Image.fromarray(resize(picture[None], (height, width))[0]), (0, caption_px))
            sheet.paste(tile, (GAP_PX + x * across, y * down))
    return encode_picture(np.asarray(sheet), "png")
