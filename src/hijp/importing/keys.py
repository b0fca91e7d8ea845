"""Choosing which columns hold the pictures, the actions, the states and the positions."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.source import EpisodeFault, Source

_STATE_KEYS = (
    "state",
    "observation.state",
    "qpos,qvel",
    "infos/qpos,infos/qvel",
    "pos_agent,block_pose,vel_agent",
    "infos/pos_agent,infos/block_pose,infos/vel_agent",
    "pos_agent",
    "proprio",
)
_SLICED = re.compile(r"(.+)\[(\d*):(\d*)\]")

Read = Callable[[str], np.ndarray]
"""Gives one episode's values (rows, width) of a column."""


@dataclass(frozen=True)
class Selection:
    """Columns of numbers side by side, each whole or in part, as `qpos,qvel` or `state[0:2]` spell them."""

    parts: tuple[tuple[str, range], ...]
    text: str

    @property
    def width(self) -> int:
        return sum(len(dimensions) for _, dimensions in self.parts)

    def take(self, source: Source, read: Read, rows: int) -> np.ndarray:
        """One episode's values (rows, width)."""
        pieces = []
        for key, dimensions in self.parts:
            values, width = read(key), source.columns[key].width
            if len(values) != rows:
                raise EpisodeFault(f"the lengths do not match: {key} has {len(values)} rows where {rows} are needed")
            if values.shape[1] != width or values.dtype.kind not in "fiub":
                raise EpisodeFault(f"{key} has {values.shape[1]} {values.dtype} values a row, not {width} numbers")
            pieces.append(values[:, dimensions.start : dimensions.stop])
        return np.hstack(pieces)


def select(source: Source, text: str, flag: str) -> Selection:
    """Parse the value of `flag`."""
    parts, spelt = [], []
    for part in [text] if text in source.columns else text.split(","):
        match = None if part in source.columns else _SLICED.fullmatch(part.strip())
        key = find_column(source, match[1] if match else part.strip(), flag, ("numbers",))
        width = source.columns[key].width
        dimensions = range(int(match[2] or 0), int(match[3] or width)) if match else range(width)
        if not dimensions or dimensions.stop > width:
            raise HijpError(f"{flag} asks for {part}, but {key} has {width} dimensions. Give a range within them.")
        parts.append((key, dimensions))
        spelt.append(key if len(dimensions) == width else f"{key}[{dimensions.start}:{dimensions.stop}]")
    return Selection(tuple(parts), ",".join(spelt))


def find_column(source: Source, name: str, flag: str, kinds: Collection[str]) -> str:
    """The column with this name, or the only one whose last part it is, as `cam_high` or `agentview_image`."""
    keys = [key for key, column in source.columns.items() if column.kind in kinds]
    found = [name] if name in keys else [key for key in keys if key.endswith((f".{name}", f"/{name}"))]
    if len(found) != 1:
        raise HijpError(f"{flag} {name} names no one column of {source.path}. Choose from: {listed(source, kinds)}.")
    return found[0]


def choose_camera(source: Source, name: str | None) -> str:
    cameras = [key for key, column in source.columns.items() if column.kind == "pictures"]
    if not cameras:
        raise HijpError(
            f"{source.path} has no images, only: {listed(source, ('numbers', 'text'))}. Import a version with "
            "images or, if it holds a built-in task's states, pass --task TASK --rerender to draw them."
        )
    if name is not None:
        return find_column(source, name, "--camera", ("pictures",))
    likely = [key for key in cameras if not re.search(r"goal|depth|^next_", key)] or cameras
    if "pixels" in likely or len(likely) == 1:
        return "pixels" if "pixels" in likely else likely[0]
    raise HijpError(f"{source.path} has several cameras. Pass --camera one of: {', '.join(cameras)}.")


def choose_actions(source: Source, text: str | None) -> Selection:
    if text is None:
        usual = [key for key in ("action", "actions") if key in source.columns]
        if len(usual) != 1:
            raise HijpError(
                f"It is not clear which column of {source.path} holds the actions. Pass --action-key one of these, "
                f"or several joined by commas: {listed(source, ('numbers',))}."
            )
        text = usual[0]
    return select(source, text, "--action-key")


def usual_states(source: Source) -> list[Selection]:
    """The columns that commonly hold states, as far as this source has them, the likeliest first."""
    numbers = {key for key, column in source.columns.items() if column.kind == "numbers" and column.width}
    return [select(source, text, "--state-key") for text in _STATE_KEYS if numbers.issuperset(text.split(","))]


def listed(source: Source, kinds: Collection[str]) -> str:
    """The columns of these kinds, with the widths of those that hold numbers."""
    columns = [(key, column) for key, column in source.columns.items() if column.kind in kinds]
    return (
        ", ".join(f"{key} ({column.width})" if column.kind == "numbers" else key for key, column in columns) or "none"
    )
