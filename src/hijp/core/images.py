"""Checking, resizing, reading and encoding RGB pictures."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from hijp.core.errors import HijpError, check_range

MIN_IMAGE_SIZE = 16
MAX_IMAGE_SIZE = 1024
MAX_PICTURE_PIXELS = 8192**2
_ENCODINGS = {
    "png": [cv2.IMWRITE_PNG_COMPRESSION, 2],
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
}

ImageSize = int | tuple[int, int]
"""The side of a square, or (height, width), in pixels."""


def shape_of(size: ImageSize) -> tuple[int, int]:
    """(height, width)."""
    height, width = size if isinstance(size, tuple | list) else (size, size)
    return int(height), int(width)


def parse_size(value: int | str | Sequence[int]) -> ImageSize:
    """Check 64, "64", "72x96" (height x width) or a pair. A square comes back as its side."""
    text = "x".join(map(str, value)) if isinstance(value, tuple | list | np.ndarray) else str(value)
    if not (match := re.fullmatch(r"\s*(-?\d{1,9})(?:\s*[xX\u00d7]\s*(-?\d{1,9}))?\s*", text)):
        raise HijpError(f"The image size is {value!r}. Give a side, as in 64, or height x width, as in 72x96.")
    height, width = int(match[1]), int(match[2] or match[1])
    for side in (height, width):
        check_range("The image size", side, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
    return height if height == width else (height, width)


def as_frames(images: np.ndarray | Image.Image | Sequence[Any], name: str) -> np.ndarray:
    """Check one picture (H, W, 3) or a batch (B, H, W, 3) of uint8 RGB, or convert PIL images. Returns a batch."""
    if isinstance(images, list | tuple) and any(isinstance(image, Image.Image) for image in images):
        images = [as_frames(image, name)[0] for image in images]
    try:
        images = _to_rgb(images, f"The {name}") if isinstance(images, Image.Image) else np.asarray(images)
    except HijpError:
        raise
    except (ValueError, OSError) as error:
        raise HijpError(f"The {name} is not a picture, or a batch of one size ({error}). Pass uint8 RGB.") from error
    if images.ndim not in (3, 4) or images.shape[-1] != 3 or images.size == 0:
        raise HijpError(
            f"The {name} has shape {images.shape}. Pass RGB with channels last: (H, W, 3) or a batch (B, H, W, 3)."
        )
    if images.dtype != np.uint8:
        raise HijpError(f"The {name} has dtype {images.dtype}. Pass uint8 values in 0..255.")
    return images[None] if images.ndim == 3 else images


def resize(frames: np.ndarray, size: ImageSize) -> np.ndarray:
    """Scale frames (B, H, W, 3) to this size by area averaging. Nothing is cropped."""
    height, width = shape_of(size)
    if frames.shape[1:3] == (height, width):
        return frames
    return np.stack([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in frames])


def encode_picture(picture: np.ndarray, kind: str) -> bytes:
    """A uint8 RGB picture as the content of a `png` or `jpeg` file."""
    return cv2.imencode(f".{kind}", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), _ENCODINGS[kind])[1].tobytes()


def data_address(media_type: str, content: bytes) -> str:
    """A file's content as an address, so that a page needs no other file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_address(picture: np.ndarray, kind: str = "jpeg") -> str:
    return data_address(f"image/{kind}", encode_picture(picture, kind))


def read_image(path: Path) -> np.ndarray:
    """Read a picture file as uint8 RGB (H, W, 3), upright as a viewer would show it."""
    try:
        with Image.open(path) as image:
            return _to_rgb(image, str(path))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise HijpError(f"Cannot read {path} as a picture ({error}). Pass a whole PNG or JPEG file.") from error


def upright_values(image: Image.Image, name: str) -> np.ndarray:
    """A picture turned as a viewer would turn it: uint8 RGB, or (H, W) as stored if it has more than 8 bits of grey."""
    if image.width * image.height > MAX_PICTURE_PIXELS:
        raise HijpError(f"{name} has {image.width:,} × {image.height:,} pixels, over 8,192 × 8,192. Shrink it.")
    upright = ImageOps.exif_transpose(image)
    return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB"))  # Converting those would clip.


def _to_rgb(image: Image.Image, name: str) -> np.ndarray:
    values = upright_values(image, name)
    if values.ndim == 3:
        return values
    low, high, is_float = values.min(), values.max(), values.dtype.kind == "f"
    white = (1 if high <= 1 else 255) if is_float else 255 if high <= 255 and image.mode == "I" else 65535
    if not (low >= 0 and (high == 0 or white / 16 <= high <= white or (white == 1 and high <= 1))):
        raise HijpError(
            f"{name} has {'float' if is_float else '16-bit'} values from {low:.4g} to {high:.4g}, so it is not clear "
            "what white is. Scale it to 8 bits as the training pictures were."
        )
    return np.rint(values * (255 / white)).astype(np.uint8)[..., None].repeat(3, axis=2)
