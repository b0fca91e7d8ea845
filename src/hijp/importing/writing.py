"""Writing the frames of surveyed episodes, and checking that those written earlier are still the source's."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.files import write_atomic
from hijp.core.images import resize
from hijp.core.progress import log, progress
from hijp.data.compression import as_stored
from hijp.data.dataset import Dataset, Pictures
from hijp.data.layout import SOURCE_STAMP, Metadata
from hijp.data.writer import DatasetWriter
from hijp.importing.cropping import cropped
from hijp.importing.pictures import Camera
from hijp.importing.shrinking import shrink
from hijp.importing.source import EpisodeFault, fault_in
from hijp.importing.survey import Numbers
from hijp.importing.takes import Takes
from hijp.tasks.base import Task

_BATCH_FRAMES = 32
_VIDEO_LEVELS = {"none": 3, "png": 3, "jpeg": 16}
"""How far a stored pixel may differ between two builds of a video decoder."""


def check_earlier_frames(takes: Takes, writer: DatasetWriter, overwrite: bool) -> None:
    """Compare the frames already written with the source's, unless its files are untouched since then."""
    path, stamp = writer.work / SOURCE_STAMP, takes.source.stamp(writer.folder)
    if path.is_file() and path.read_bytes() == stamp:
        return
    if (changed := _first_changed(takes, writer)) is not None:
        if not overwrite:
            raise HijpError(
                f"{writer.folder} was imported from other pictures: those of episode {changed} differ from the ones "
                f"in {takes.source.path}. Choose another --out, or pass --overwrite."
            )
        writer.clear()
    write_atomic(path, stamp)


def _first_changed(takes: Takes, writer: DatasetWriter) -> int | None:
    metadata, row = writer.metadata, 0
    stored, done = Dataset(writer.work, metadata).frames, len(writer) + len(metadata.left_out)
    levels = _VIDEO_LEVELS[metadata.compression] * any(camera.is_video for camera in takes.cameras)
    with progress("comparing", done) as update:
        for place, numbers in enumerate(islice(takes.numbers(), done), 1):
            first, is_same = row, True
            try:
                for batch in map(_stacked, _batches(takes.cameras, numbers, metadata)):
                    row += len(batch)
                    if is_same := is_same and row <= len(stored):
                        earlier = stored[row - len(batch) : row].astype(np.int16)
                        is_same = np.abs(earlier - as_stored(batch, metadata.compression)).max() <= levels
            except EpisodeFault:
                row, is_same = first, numbers.episode in metadata.left_out
            if not is_same:
                return numbers.episode
            update(place)
    return None


def write_episodes(takes: Takes, writer: DatasetWriter, pictures: Sequence[Camera] | Task, skip_faulty: bool) -> None:
    """Write those that the dataset still lacks."""
    source, survey, metadata, total = takes.source, takes.survey, writer.metadata, len(takes.episodes)
    for note in source.notes:
        writer.note(note)
        log.warning(note)
    if first := len(writer) + len(metadata.left_out):
        log.info(f"{writer.folder} already holds {first:,} of its {total:,} episodes.")
    if first == total:
        return
    frames = sum(len(rows[:: metadata.frame_stride_steps]) for rows in takes.rows[first:])
    frame_bytes = math.prod(metadata.frame_shape)
    if metadata.compression != "none":
        with suppress(EpisodeFault):
            sample = _stacked(next(_batches(pictures, next(takes.numbers(first)), metadata)))
            frame_bytes = writer.stored_bytes(sample) // len(sample)
    needed_bytes = frames * frame_bytes + survey.bytes_from(takes.episodes[first])
    log.info(
        f"Importing {total - first:,} episodes of {source.name}, with {frames:,} frames from "
        f"{', '.join(metadata.cameras) or 'their states'} and chunks of {metadata.chunk_steps} steps. "
        f"This needs {needed_bytes / 1e6:,.1f} MB of disk."
    )
    writer.require_space(needed_bytes)
    with progress("importing", total, first) as update:
        for done, numbers in enumerate(takes.numbers(first), first + 1):
            label, intervention = survey.annotations.of(numbers.episode, numbers.rows)
            metadata.source_first_steps.pop(str(len(writer)), None)  # A take that failed may have left one.
            if numbers.rows.start:
                metadata.source_first_steps[str(len(writer))] = numbers.rows.start
            try:
                writer.add_episode(
                    _batches(pictures, numbers, metadata),
                    numbers.actions,
                    numbers.states,
                    positions=numbers.positions,
                    inputs=numbers.inputs,
                    group=numbers.group,
                    augmented=numbers.augmented,
                    label=label,
                    intervention=intervention,
                )
            except EpisodeFault as fault:
                found, others = fault_in(numbers.episode, fault), len(writer) or done < total
                if not (skip_faulty and others):
                    remedy = ", or pass --skip-faulty to import the rest" if others else ""
                    raise HijpError(f"Cannot import {source.path}. {found} Repair the data{remedy}.") from fault
                metadata.left_out.append(numbers.episode)
                writer.note(note := f"A faulty episode was left out. {found}")
                log.warning(note)
            update(done)


def _batches(pictures: Sequence[Camera] | Task, numbers: Numbers, metadata: Metadata) -> Iterator[Pictures]:
    """An episode's pictures, a few at a time, so that its length does not matter to memory."""
    stride, size = metadata.frame_stride_steps, metadata.image_size
    starts = range(0, len(numbers.actions) + 1, stride * _BATCH_FRAMES)
    if isinstance(pictures, Task):
        assert numbers.states is not None
        yield from (pictures.render(numbers.states[start::stride][:_BATCH_FRAMES]) for start in starts)
        return

    def small_frames(camera: Camera, rows: range) -> Iterator[np.ndarray]:
        if (shrunk := camera.source.shrunk(numbers.episode, camera.key)) is not None:
            return (resize(frame[None], size)[0] for frame in islice(shrunk, rows.start, rows.stop, rows.step))
        crop = metadata.crops.get(camera.key)
        frames = (cropped(frame, crop, camera.key) for frame in camera.frames(numbers.episode, rows))
        small = (shrink(frame, size) if camera.is_video else resize(frame[None], size)[0] for frame in frames)
        return (frame.copy() for frame in small)  # A view would keep a whole block of the source in memory.

    views = {camera.key: small_frames(camera, numbers.rows[::stride]) for camera in pictures}
    try:
        yield from ({key: np.stack([*islice(frames, _BATCH_FRAMES)]) for key, frames in views.items()} for _ in starts)
    except HijpError as error:  # Told apart from a failure to write, which no skipping mends.
        raise EpisodeFault(str(error)) from error


def _stacked(pictures: Pictures) -> np.ndarray:
    return np.hstack(list(pictures.values())) if isinstance(pictures, dict) else pictures
