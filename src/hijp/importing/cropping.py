"""Keeping a part of each camera's pictures."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.recording import Crop
from hijp.importing.keys import find_column
from hijp.importing.source import EpisodeFault, Source

Box = str | Sequence[int]
Boxes = Box | Mapping[str, Box]


def parse_boxes(source: Source, cameras: Sequence[str], given: Boxes | None) -> dict[str, list[int]]:
    """By camera: left, top, width and height. A box without a camera is for all of them."""
    if isinstance(given, str) and "=" in given:
        given = dict(re.findall(r"([^\s,;=]+)\s*=\s*([^=]*?)[\s,;]*(?=[^\s,;=]+\s*=|$)", given)) or given
    if not isinstance(given, Mapping):
        given = {} if given is None else dict.fromkeys(cameras, given)
    boxes = {}
    for name, box in given.items():
        if (camera := find_column(source, name, "--crop", ("pictures",))) not in cameras:
            raise HijpError(f"--crop names {camera}, which is not imported. Add it to --camera, or leave its crop out.")
        words = box.replace(",", " ").split() if isinstance(box, str) else list(map(str, np.ravel(box)))
        if len(words) != 4 or not all(word.isdecimal() for word in words):
            raise HijpError(f"--crop takes [CAMERA=]LEFT,TOP,WIDTH,HEIGHT in whole pixels, not {box!r}.")
        boxes[camera] = list(map(int, words))
    return boxes


def cropped(frame: np.ndarray, crop: Crop | None, camera: str) -> np.ndarray:
    if crop is None:
        return frame
    if frame.shape[:2] != (crop.whole_height, crop.whole_width):
        raise EpisodeFault(
            f"{camera} is {frame.shape[1]} wide and {frame.shape[0]} high, and its crop is for the first episode's "
            f"{crop.whole_width} by {crop.whole_height}"
        )
    return np.ascontiguousarray(frame[crop.top : crop.top + crop.height, crop.left : crop.left + crop.width])
