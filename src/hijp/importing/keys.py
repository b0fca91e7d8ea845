"""Choosing the episodes, and which columns hold the pictures, the actions, the states and the positions."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hijp.core.errors import HijpError
from hijp.data.numbering import brief, parse_numbers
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
    "observations/qpos",
)
_MOST_DIMENSIONS = 2**16
_SLICED = re.compile(r"(.+)\[(\d*):(\d*)\]")

Read = Callable[[str], np.ndarray]
"""Gives one episode's values (rows, width) of a column."""


@dataclass(frozen=True)
class Selection:
    """Columns of numbers side by side, each whole or in part, as `qpos,qvel` or `state[0:2]` spell them."""

    parts: tuple[tuple[str, range], ...]
    text: str
    names: tuple[str, ...] = ()
    """Of each dimension, if the log names them all."""

    @property
    def width(self) -> int:
        return sum(len(dimensions) for _, dimensions in self.parts)

    def describe(self, dimensions: Iterable[int]) -> str:
        """For a message: these dimensions' names, or else their numbers."""
        return ", ".join(self.names[place] if self.names else f"dimension {place}" for place in dimensions)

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
    parts, spelt, names = [], [], list[str]()
    for part in [text] if text in source.columns else text.split(","):
        match = None if part in source.columns else _SLICED.fullmatch(part.strip())
        key = find_column(source, match[1] if match else part.strip(), flag, ("numbers",))
        width = source.columns[key].width
        dimensions = range(int(match[2] or 0), int(match[3] or width)) if match else range(width)
        if not dimensions or dimensions.stop > width:
            raise HijpError(f"{flag} asks for {part}, but {key} has {width} dimensions. Give a range within them.")
        if len(dimensions) > _MOST_DIMENSIONS:
            raise HijpError(
                f"{key} has {width:,} dimensions, over the limit of {_MOST_DIMENSIONS:,}. Choose another {flag}."
            )
        parts.append((key, dimensions))
        names += source.columns[key].names[dimensions.start : dimensions.stop]
        spelt.append(key if len(dimensions) == width else f"{key}[{dimensions.start}:{dimensions.stop}]")
    selection = Selection(tuple(parts), ",".join(spelt))
    return replace(selection, names=tuple(names)) if len(names) == selection.width else selection


def choose_inputs(source: Source, given: str | Sequence[str] | None) -> dict[str, Selection]:
    """Each key is one input, named as the log spells its column."""
    texts = source.default_inputs if given is None else _split(source, given)
    return {column.text: column for column in (select(source, text, "--input-key") for text in texts)}


def _split(source: Source, given: str | Sequence[str]) -> list[str]:
    if isinstance(given, str) and given not in source.columns:
        return [part.strip() for part in given.split(",")]
    return [given] if isinstance(given, str) else list(given)


def find_column(source: Source, name: str, flag: str, kinds: Collection[str]) -> str:
    """The column with this name, or the only one whose last part it is, as `cam_high` or `agentview_image`."""
    keys = [key for key, column in source.columns.items() if column.kind in kinds]
    found = [name] if name in keys else [key for key in keys if key.endswith((f".{name}", f"/{name}"))]
    if len(found) != 1:
        raise HijpError(f"{flag} {name} names no one column of {source.path}. Choose from: {listed(source, kinds)}.")
    return found[0]


def choose_cameras(source: Source, given: str | Sequence[str] | None) -> list[str]:
    cameras = [key for key, column in source.columns.items() if column.kind == "pictures"]
    if not cameras:
        raise HijpError(
            f"{source.path} has no images, only: {listed(source, ('numbers', 'text'))}. Import a version with "
            "images or, if it holds a built-in task's states, pass --task TASK --rerender to draw them."
        )
    likely = ["pixels"] if "pixels" in live_cameras(source) else live_cameras(source) or cameras
    if not (names := source.default_cameras if given is None else _split(source, given)) and len(likely) > 1:
        raise HijpError(
            f"{source.path} has several cameras. Pass --camera one of: {', '.join(cameras)}. Commas join more than one."
        )
    chosen = list(dict.fromkeys(find_column(source, name, "--camera", ("pictures",)) for name in names or likely))
    if depths := [camera for camera in chosen if source.columns[camera].is_depth]:
        raise HijpError(
            f"{depths[0]} is a depth map, and a controller takes only 8-bit pictures. Pass --camera a colour or grey "
            f"one: {', '.join(live_cameras(source)) or 'the log has none'}."
        )
    return chosen


def live_cameras(source: Source) -> list[str]:
    """The columns of pictures, but for goals, depth and the next step's."""
    pictures = (key for key, column in source.columns.items() if column.kind == "pictures" and not column.is_depth)
    return [key for key in pictures if not re.search(r"(?i)goal|depth|^next_", key)]


def choose_episodes(source: Source, episodes: str | Iterable[int] | None) -> list[int]:
    """The numbers asked for, in order and once each, or all. Discarded takes are left out, unless all are such."""
    chosen = list(source.lengths) if episodes is None else _asked_for(source, episodes)
    if not (kept := [episode for episode in chosen if episode not in source.discarded]):
        if episodes is None and chosen:
            raise HijpError(f"{source.path} marks every episode as discarded. To import some, name them in --episodes.")
        return chosen
    if discarded := sorted(source.discarded.intersection(chosen)):
        source.note(f"Episodes that the log marks as discarded were left out ({len(discarded):,}): {brief(discarded)}.")
    return kept


def _asked_for(source: Source, episodes: str | Iterable[int]) -> list[int]:
    if isinstance(episodes, str) and episodes in source.subsets:
        episodes = source.subsets[episodes]
    chosen = set()
    for number in parse_numbers(episodes) if isinstance(episodes, str) else episodes:
        if number not in source.lengths:
            raise HijpError(f"{source.path} has no episode {number}. Choose from: {brief(source.lengths)}.")
        chosen.add(int(number))
    if not chosen:
        raise HijpError("No episodes were chosen. Name some, as in --episodes 1,2,10-19, or leave that out for all.")
    return sorted(chosen)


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
    numbers = {column.text for column in number_columns(source)}
    return [select(source, text, "--state-key") for text in _STATE_KEYS if numbers.issuperset(text.split(","))]


def number_columns(source: Source, but: Selection | None = None) -> list[Selection]:
    """Each column of numbers that can be imported, whole."""
    return [
        Selection(((key, range(column.width)),), key, column.names)
        for key, column in source.columns.items()
        if column.kind == "numbers" and 0 < column.width <= _MOST_DIMENSIONS and not (but and key in dict(but.parts))
    ]


def listed(source: Source, kinds: Collection[str]) -> str:
    """The columns of these kinds, with the widths of those that hold numbers."""
    columns = [(key, column) for key, column in source.columns.items() if column.kind in kinds]
    return (
        ", ".join(f"{key} ({column.width})" if column.kind == "numbers" else key for key, column in columns) or "none"
    )
