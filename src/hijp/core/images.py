"""Checking, resizing and reading RGB pictures."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from hijp.core.errors import HijpError

MIN_IMAGE_SIZE = 16
MAX_IMAGE_SIZE = 1024


def as_frames(images: np.ndarray, name: str) -> np.ndarray:
    """Check one picture (H, W, 3) or a batch (B, H, W, 3) of uint8 RGB, and return it as a batch."""
    images = np.asarray(images)
    if images.ndim not in (3, 4) or images.shape[-1] != 3 or images.size == 0:
        raise HijpError(
            f"The {name} has shape {images.shape}. Pass RGB with channels last: (H, W, 3) or a batch (B, H, W, 3)."
        )
    if images.dtype != np.uint8:
        raise HijpError(f"The {name} has dtype {images.dtype}. Pass uint8 values in 0..255.")
    return images[None] if images.ndim == 3 else images


def resize(frames: np.ndarray, size: int) -> np.ndarray:
    """Scale frames (B, H, W, 3) to (B, size, size, 3) by area averaging. Nothing is cropped."""
    if frames.shape[1:3] == (size, size):
        return frames
    return np.stack([cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA) for frame in frames])


def read_image(path: Path) -> np.ndarray:
    """Read a picture file as uint8 RGB (H, W, 3), upright as a viewer would show it."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow's own conversion clips 16-bit grey where it should scale.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.asarray(upright.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise HijpError(f"Cannot read {path} as a picture ({error}). Pass a whole PNG or JPEG file.") from error
