"""Importing logs as a dataset."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.core.images import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE, resize
from hijp.core.progress import log, progress
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.summary import find_warnings
from hijp.data.writer import DatasetWriter
from hijp.importing import keys
from hijp.importing.conventions import Convention, convention_for
from hijp.importing.grouping import Grouping
from hijp.importing.numbering import brief, choose_episodes, spell
from hijp.importing.output import open_output
from hijp.importing.pictures import Camera
from hijp.importing.registry import open_source
from hijp.importing.source import Source
from hijp.importing.survey import Numbers, Roles, Survey
from hijp.tasks.base import Task
from hijp.tasks.registry import make_task

_CHUNK_S = 0.5
_USUAL_CHUNK_STEPS = 5
_BATCH_FRAMES = 32
_EXPORTED_POSITIONS = "hijp_position"


def import_dataset(
    source: str | Path,
    out: str | Path,
    *,
    task: str | None = None,
    image_size: int = 64,
    episodes: str | Iterable[int] | None = None,
    camera: str | None = None,
    action_key: str | None = None,
    state_key: str | None = None,
    position_key: str | None = None,
    group_key: str | None = None,
    group_size: int | None = None,
    chunk_steps: int | None = None,
    frame_stride_steps: int = 1,
    rerender: bool = False,
    quality: str = "fast",
    compression: str = "auto",
    skip_faulty: bool = False,
    overwrite: bool = False,
) -> Dataset:
    """Import logs, or resume the same import, and return the dataset.

    The keys for actions, states and positions may join columns and take parts of them: `qpos,qvel` or `state[0:2]`.

    Args:
        source: A file, a folder, or the Hub id of a LeRobot dataset.
        out: The folder for the dataset.
        task: The task whose logs these are. States and actions are converted to its own.
        image_size: Frames are squashed to this many pixels a side.
        episodes: The source's numbers of the episodes to take, as integers or as text such as `1,2,10-19`.
        camera: The column of pictures, where there are several.
        action_key: The column of actions, where it is not `action` or `actions`.
        state_key: The column of states, where it has no usual name.
        position_key: The robot's own position, for actions that are absolute positions. Models learn the difference.
        group_key: Episodes whose first rows agree in this column are siblings, and share a split.
        group_size: Each run of this many episodes are siblings.
        chunk_steps: k. By default half a second of steps, or 5 for a task or an unknown frame rate.
        frame_stride_steps: Keep a frame every this many steps. It must divide k.
        rerender: Draw the frames from the task's states, in place of the source's.
        quality: For `rerender`: `fast`, or `reference` to match the published frames.
        compression: `none`, `png`, the lossy `jpeg`, or `auto` for PNG above 128 px.
        skip_faulty: Leave out episodes with NaNs or mismatched lengths, with a warning, instead of stopping.
        overwrite: Discard an earlier dataset in `out`.
    """
    folder = Path(out)
    check_range("The image size", image_size, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
    check_range("The frame stride", frame_stride_steps, 1, 1000)
    if rerender and (task is None or camera is not None):
        raise HijpError("--rerender draws a task's states in place of any camera. Pass --task, and no --camera.")
    if task is not None and position_key is not None:
        raise HijpError("--task converts the actions to the task's own, so they need no --position-key. Pass one.")
    simulation = None if task is None else make_task(task, image_size, quality)
    convention = None if simulation is None else convention_for(simulation)
    spool_folder = next(each for each in (folder, *folder.absolute().parents) if each.is_dir())
    with open_source(source) as logs, tempfile.TemporaryFile(dir=spool_folder) as spool:
        camera = None if rerender else keys.choose_camera(logs, camera)
        roles = _choose_roles(logs, convention, camera, action_key, state_key, position_key)
        grouping = Grouping(logs, group_key, group_size)
        survey = Survey(logs, roles, convention, grouping, spool)
        survey.run(_present_episodes(logs, episodes, camera), skip_faulty)
        pictures = None if camera is None else Camera(logs, camera)
        if pictures:
            survey.digest.update(next(pictures.frames(survey.episodes[0])).tobytes())
        if chunk_steps is None:
            chunk_steps = _suitable_chunk_steps(logs, task, frame_stride_steps)
        settings: dict[str, Any] = {
            "image_size": image_size,
            "chunk_steps": chunk_steps,
            "frame_stride_steps": frame_stride_steps,
            "compression": compression,
            "origin": _origin(survey, grouping),
        }
        if simulation:
            settings |= {
                "task": task,
                "render_quality": quality if rerender else logs.render_quality,
                "action_limit": simulation.action_limit,
                "state_names": simulation.state_names,
                "angle_names": simulation.angle_names,
            }
        with open_output(folder, settings, overwrite) as writer:
            _write(survey, writer, pictures or simulation)
    dataset = open_dataset(folder)
    for warning in find_warnings(dataset):
        log.warning(warning)
    return dataset


def _choose_roles(
    source: Source,
    convention: Convention | None,
    camera: str | None,
    action_key: str | None,
    state_key: str | None,
    position_key: str | None,
) -> Roles:
    actions = keys.choose_actions(source, action_key)
    states = None if state_key is None else keys.select(source, state_key, "--state-key")
    if convention:
        return Roles(camera, actions, convention.choose_states(source, actions, states), None, states_required=True)
    if position_key is None and _EXPORTED_POSITIONS in source.columns:
        position_key = _EXPORTED_POSITIONS
    positions = None if position_key is None else keys.select(source, position_key, "--position-key")
    if positions and positions.width != actions.width:
        raise HijpError(
            f"The position {positions.text} has {positions.width} dimensions, but the actions have {actions.width}. "
            f"Join columns with commas, or take part of one as NAME[0:{actions.width}]: "
            f"{keys.listed(source, ('numbers',))}."
        )
    usual = next(iter(keys.usual_states(source)), None)
    return Roles(camera, actions, states or usual, positions, states_required=states is not None)


def _present_episodes(source: Source, episodes: str | Iterable[int] | None, camera: str | None) -> list[int]:
    """Missing files are an error in episodes that were asked for by number, and otherwise a note."""
    chosen = choose_episodes(source, episodes)
    present = source.obtain(chosen, camera)
    if missing := sorted(set(chosen) - set(present)):
        found = f"The files of {len(missing):,} of {len(chosen):,} episodes are missing ({brief(missing)})"
        if episodes is not None or not present:
            raise HijpError(f"{found} from {source.path}. Download them, or choose others with --episodes.")
        source.notes.append(f"{found}, so only the other {len(present):,} are imported.")
    return present


def _suitable_chunk_steps(source: Source, task: str | None, stride_steps: int) -> int:
    by_rate = round(_CHUNK_S * source.fps) if source.fps and task is None else _USUAL_CHUNK_STEPS
    return stride_steps * max(round((source.chunk_steps or by_rate) / stride_steps), 1)


def _origin(survey: Survey, grouping: Grouping) -> dict[str, Any]:
    """It names no path, so an import resumes after its source has moved."""
    roles = survey.roles
    return {
        "source": survey.source.name,
        "sha256": survey.digest.hexdigest(),
        "episodes": spell(survey.episodes),
        "fps": survey.source.fps,
        "camera": roles.camera,
        "action_key": roles.actions.text,
        "state_key": roles.states.text if roles.states and survey.keeps_states else None,
        "position_key": roles.positions and roles.positions.text,
        "group_key": grouping.key,
        "group_size": grouping.size,
    }


def _write(survey: Survey, writer: DatasetWriter, pictures: Camera | Task | None) -> None:
    source, metadata, first, total = survey.source, writer.metadata, len(writer), len(survey.episodes)
    for note in (*source.notes, *survey.notes):
        writer.note(note)
        log.warning(note)
    if first:
        log.info(f"{writer.folder} already holds {first:,} of its {total:,} episodes.")
    if first == total:
        return
    frames = sum(-(-source.lengths[episode] // metadata.frame_stride_steps) for episode in survey.episodes[first:])
    assert pictures is not None
    frame_bytes = 3 * metadata.image_size**2
    if metadata.compression != "none":
        sample = next(_frame_batches(pictures, next(survey.numbers(first)), metadata.image_size, 1))
        frame_bytes = writer.stored_bytes(sample) // len(sample)
    needed_bytes = frames * frame_bytes + survey.bytes_from(first)
    log.info(
        f"Importing {total - first:,} episodes of {source.name}, with {frames:,} frames from "
        f"{survey.roles.camera or 'their states'} and chunks of {metadata.chunk_steps} steps. "
        f"This needs {needed_bytes / 1e6:,.1f} MB of disk."
    )
    writer.require_space(needed_bytes)
    with progress("importing", total, first) as update:
        for numbers in survey.numbers(first):
            writer.add_episode(
                _frame_batches(pictures, numbers, metadata.image_size, metadata.frame_stride_steps),
                numbers.actions,
                numbers.states,
                positions=numbers.positions,
                group=numbers.group,
                augmented=numbers.augmented,
            )
            update(len(writer))


def _frame_batches(pictures: Camera | Task, numbers: Numbers, size: int, stride_steps: int) -> Iterator[np.ndarray]:
    """An episode's frames (B, size, size, 3), a few at a time, so that its length does not matter to memory."""
    if isinstance(pictures, Camera):
        frames = (resize(frame[None], size).copy() for frame in pictures.frames(numbers.episode, stride_steps))
        while batch := list(islice(frames, _BATCH_FRAMES)):
            yield np.concatenate(batch)
    else:
        assert numbers.states is not None
        states = numbers.states[::stride_steps]
        yield from (pictures.render(states[at : at + _BATCH_FRAMES]) for at in range(0, len(states), _BATCH_FRAMES))
