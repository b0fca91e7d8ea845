"""Pictures and videos as data addresses, so that the page needs no other file."""

import base64
import io

import av
import numpy as np
from PIL import Image

STEPS_PER_SECOND, VIDEO_PX = 10, 224
_GAP_PX = 8


def picture(frame: np.ndarray) -> str:
    Image.fromarray(frame).save(content := io.BytesIO(), "PNG")
    return _address("image/png", content)


def video(frames: np.ndarray) -> str:
    """A frame for each step, as VP9."""
    with av.open(content := io.BytesIO(), "w", "webm") as container:
        options = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "g": "20"}
        stream = container.add_stream("libvpx-vp9", STEPS_PER_SECOND, options)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return _address("video/webm", content)


def abreast(clips: list[np.ndarray]) -> np.ndarray:
    """Clips (T, H, W, 3) side by side as one, which cannot drift apart. A shorter one holds its last frame."""
    steps = np.arange(max(map(len, clips)))
    held = (each.take(steps, 0, mode="clip") for each in clips)
    margins = (0, 0), (0, 0), (_GAP_PX // 2, _GAP_PX // 2), (0, 0)
    return np.concatenate([np.pad(each, margins, constant_values=255) for each in held], 2)


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
