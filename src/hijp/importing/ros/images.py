"""The pictures in `Image` and `CompressedImage` messages."""

import io
import re
from typing import Any

import cv2
import numpy as np
from PIL import Image

from hijp.core.images import MAX_PICTURE_PIXELS
from hijp.importing.source import EpisodeFault

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

_BAYER = {
    "rggb": cv2.COLOR_BayerRGGB2RGB,
    "bggr": cv2.COLOR_BayerBGGR2RGB,
    "gbrg": cv2.COLOR_BayerGBRG2RGB,
    "grbg": cv2.COLOR_BayerGRBG2RGB,
}
_LAYOUTS = {
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    **{f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()},
}
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{bits}": (bits // 8, *layout) for name, layout in _LAYOUTS.items() for bits in (8, 16)},
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8UC1": (1, *_LAYOUTS["mono"]),
}
"""The bytes in a value, the values in a pixel, and OpenCV's conversion to RGB."""


def encoding_of(message: Any) -> str:
    """A raw picture's `encoding`, or a compressed one's `format`."""
    return message.encoding if hasattr(message, "encoding") else message.format


def is_depth(topic: str, message: Any) -> bool:
    encoding = encoding_of(message)
    return bool(re.search("16UC1|32FC1|64FC1|compressedDepth", encoding)) or ("mono16" in encoding and "depth" in topic)


def to_rgb(message: Any) -> np.ndarray:
    """(H, W, 3), as uint8 or uint16. A fault's message says what the picture is."""
    return _raw(message) if hasattr(message, "encoding") else _compressed(message)


def _raw(message: Any) -> np.ndarray:
    if message.encoding not in _ENCODINGS:
        raise EpisodeFault(f"has the encoding {message.encoding!r}, which is none of: {', '.join(_ENCODINGS)}")
    value_bytes, channels, conversion = _ENCODINGS[message.encoding]
    height, width, row_bytes = message.height, message.width, message.width * channels * value_bytes
    if not height * width or message.step < row_bytes or len(message.data) != height * message.step:
        raise EpisodeFault(
            f"has {len(message.data):,} bytes and a step of {message.step:,}, which do not make {width} × {height} "
            f"pixels of {message.encoding}"
        )
    rows = message.data.reshape(height, -1)[:, :row_bytes]
    if value_bytes == 2:
        rows = rows.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16)
    picture = rows.reshape(height, width, channels)
    return picture if conversion is None else cv2.cvtColor(picture, conversion)


def _compressed(message: Any) -> np.ndarray:
    """The format is a codec alone, or `ORIGINAL; CODEC compressed STORED`, where OpenCV took STORED for BGR."""
    try:
        with Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG", "TIFF", "WEBP")) as image:
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise EpisodeFault("is over the limit of 8,192 × 8,192 pixels")
            picture = np.asarray(image if image.mode in ("RGB", "L", "I;16") else image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise EpisodeFault(f"has the format {message.format!r}, and is no whole JPEG, PNG, TIFF or WebP") from error
    if picture.ndim == 2:
        mosaic = re.match(f"bayer_({'|'.join(_BAYER)})", message.format)
        return cv2.cvtColor(picture, _BAYER[mosaic[1]] if mosaic else cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) if "compressed rgb" in message.format else picture
