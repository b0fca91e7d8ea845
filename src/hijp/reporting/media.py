"""Videos as data addresses, so that the page needs no other file."""

import io

import av
import numpy as np

from hijp.core.images import data_address

STEPS_PER_SECOND, VIDEO_PX = 10, 224
_GAP_PX = 8


def video(frames: np.ndarray) -> str:
    """A frame for each step. Safari, Firefox and Chromium all play H.264's baseline profile in MP4."""
    with av.open(content := io.BytesIO(), "w", "mp4") as container:
        options = {"profile": "baseline", "preset": "veryfast", "crf": "21", "g": "20"}
        stream = container.add_stream("libx264", STEPS_PER_SECOND, options)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return data_address("video/mp4", content.getvalue())


def abreast(clips: list[np.ndarray]) -> np.ndarray:
    """Clips (T, H, W, 3) side by side as one, which cannot drift apart. A shorter one holds its last frame."""
    steps = np.arange(max(map(len, clips)))
    held = (clip.take(steps, 0, mode="clip") for clip in clips)
    margins = (0, 0), (0, 0), (_GAP_PX // 2, _GAP_PX // 2), (0, 0)
    return np.concatenate([np.pad(clip, margins, constant_values=255) for clip in held], 2)
