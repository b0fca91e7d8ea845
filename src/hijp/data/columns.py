"""Checking the arrays that a writer is given, against one another and against the episodes before them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.images import as_frames, resize
from hijp.data.dataset import Pictures
from hijp.data.layout import CORRECTOR, DEMONSTRATOR, POLICY, Metadata

WIDTH_FIELDS = ("action_size", "state_size", "position_size", "inputs")


def checked_frames(metadata: Metadata, batches: Iterable[Pictures], steps: int, expected: int) -> Iterator[np.ndarray]:
    """The next episode's batches of pictures as stored frames (B, V·H, W, 3)."""
    name, cameras, count = f"episode {metadata.episodes}", metadata.cameras, 0
    for batch in batches:
        given = list(batch) if isinstance(batch, Mapping) else cameras[:1]
        if set(given) != set(cameras) or (isinstance(batch, Mapping) and not batch):
            raise HijpError(
                f"The frames of {name} do not match the writer's cameras={cameras}. "
                "Name the cameras to the writer, and pass {camera: frames} with each of them."
            )
        views = [batch[camera] for camera in cameras] if isinstance(batch, Mapping) else [batch]
        views = [resize(as_frames(view, f"video of {name}"), metadata.image_size) for view in views]
        if len({len(view) for view in views}) > 1:
            raise HijpError(f"In {name}, the cameras have {list(map(len, views))} frames. They must have as many.")
        count += len(views[0])
        yield np.concatenate(views, axis=1) if len(views) > 1 else views[0]
    if count != expected:
        raise HijpError(
            f"In {name}, {steps} actions need {expected} frames, but there are {count}. "
            "Each action needs a frame after it: drop a last action that has none."
        )


def checked_numbers(
    metadata: Metadata,
    actions: np.ndarray,
    states: np.ndarray | None,
    positions: np.ndarray | None,
    inputs: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """The next episode's numbers as stored, by array. The first episode sets the widths in `metadata`."""
    name = f"episode {metadata.episodes}"
    actions = _column(actions, "<f4", f"actions of {name}", None)
    rows = len(actions) + 1
    states = _column(states, "<f8", f"states of {name}", rows)
    positions = _column(positions, "<f4", f"positions of {name}", rows)
    inputs = {key: _column(np.asarray(inputs[key]), "<f4", f"inputs {key} of {name}", rows) for key in inputs}
    widths = {key: values.shape[1] for key, values in inputs.items()}
    found = {"actions": actions.shape[1], "states": states.shape[1], "positions": positions.shape[1], "inputs": widths}
    for (column, size), field in zip(found.items(), WIDTH_FIELDS, strict=True):
        if not metadata.episodes:
            setattr(metadata, field, size)
        elif size != (earlier := getattr(metadata, field)):
            raise HijpError(f"In {name}, {column} have {size} dimensions, but earlier episodes have {earlier}.")
    metadata.check_widths()
    joined = np.hstack([np.empty((rows, 0), "<f4"), *(inputs[key] for key in metadata.inputs)])
    return {"actions": actions, "states": states, "positions": positions, "inputs": joined}


def checked_actors(intervention: np.ndarray | None, steps: int, name: str) -> np.ndarray:
    """Who acted at each of an episode's steps, from its intervention mask (T,) or (T, 1), if it has one."""
    if intervention is None:
        return np.full(steps, DEMONSTRATOR, np.uint8)
    mask = np.asarray(intervention)
    if mask.shape not in ((steps,), (steps, 1)) or not np.isin(mask, (0, 1)).all():
        raise HijpError(
            f"The intervention of {name} has shape {mask.shape} and type {mask.dtype}. "
            f"Pass true or false for each of its {steps} actions: true where a person acted."
        )
    return np.where(mask.ravel(), CORRECTOR, POLICY).astype(np.uint8)


def parse_speeds(stated: str | Sequence[str | int], names: Sequence[str], size: int) -> list[bool]:
    """Whether each of `size` action dimensions is among those stated: `all`, `none`, or their names or numbers."""
    words = [str(word).strip() for word in (stated.split(",") if isinstance(stated, str) else stated)]
    if words in (["all"], ["none"]):
        return [words == ["all"]] * size
    places = {str(place): place for place in range(size)} | {name: place for place, name in enumerate(names)}
    if unknown := [word for word in words if word not in places]:
        raise HijpError(
            f"The speeds include {unknown[0]!r}, which is no action dimension. Give all, none, or some of these, "
            f"joined by commas: {', '.join(names) or f'0 to {size - 1}'}."
        )
    chosen = {places[word] for word in words}
    return [place in chosen for place in range(size)]


def _column(values: np.ndarray | None, dtype: str, name: str, rows: int | None) -> np.ndarray:
    if values is None and rows is not None:
        return np.empty((rows, 0), dtype)
    column = np.asarray(values, dtype)
    if column.ndim != 2 or column.size == 0 or rows not in (None, len(column)):
        raise HijpError(f"The {name} have shape {column.shape}. Pass {rows or 'one or more'} rows of numbers, in 2-D.")
    if len(bad := np.flatnonzero(~np.isfinite(column).all(axis=1))):
        raise HijpError(f"The {name} hold NaN or infinity, first at step {bad[0]}. Repair or leave out the episode.")
    return column
