"""Deserialising messages, without parsing the same joint names a hundred times a second."""

import struct
from collections import deque
from functools import cache
from typing import Any

import numpy as np

from hijp.core.errors import import_extra

JOINT_STATE = "sensor_msgs/msg/JointState"
_LITTLE_ENDIAN, _STAMP = b"\0\1", struct.Struct("<4xiI")
_REMEMBERED_LAYOUTS = 8


class Decoder:
    """`rosbags` decodes each message, unless it is a recent `JointState` with another stamp and other values."""

    def __init__(self) -> None:
        self._decode = _typestore().deserialize_cdr
        self._layouts: deque[_Layout] = deque(maxlen=_REMEMBERED_LAYOUTS)

    def __call__(self, content: bytes, kind: str) -> Any:
        if kind != JOINT_STATE or not content.startswith(_LITTLE_ENDIAN):
            return self._decode(memoryview(content), kind)
        for layout in self._layouts:
            if layout.fits(content):
                return layout.decode(content)
        message = self._decode(memoryview(content), kind)
        self._layouts.appendleft(_Layout(content, message))
        return message


class _Layout:
    """Where a `JointState` keeps its values. `rosbags` gives them as views of the content, which tells their place."""

    def __init__(self, content: bytes, message: Any) -> None:
        self._message, self._size, address = message, len(content), np.frombuffer(content, np.uint8).ctypes.data
        fields = (message.position, message.velocity, message.effort)
        self._spans = [(len(values), values.ctypes.data - address if len(values) else 0) for values in fields]
        self._fixed, end = [], _STAMP.size
        for count, start in [*(span for span in self._spans if span[0]), (0, len(content))]:
            if not end <= start <= len(content):
                self._size = -1  # The values are a copy, so this layout fits nothing.
            self._fixed.append((content[end:start], end))
            end = start + 8 * count

    def fits(self, content: bytes) -> bool:
        return len(content) == self._size and all(content.startswith(part, start) for part, start in self._fixed)

    def decode(self, content: bytes) -> Any:
        message, header = self._message, self._message.header
        header = type(header)(type(header.stamp)(*_STAMP.unpack_from(content)), header.frame_id)
        fields = [np.frombuffer(content, "<f8", count, start) if count else () for count, start in self._spans]
        return type(message)(header, message.name, *fields)


@cache
def _typestore() -> Any:
    """The types that hijp reads are alike in every release of ROS 2, so a bag need not hold their definitions."""
    typesys = import_extra("rosbags.typesys", "import")
    return typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
