"""Importing logs as a dataset."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError, check_range
from hijp.core.images import ImageSize, parse_size
from hijp.core.progress import log
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.numbering import brief, spell
from hijp.data.summary import find_warnings
from hijp.data.writer import DatasetWriter
from hijp.importing import keys
from hijp.importing.conventions import Convention, convention_for
from hijp.importing.grouping import Grouping
from hijp.importing.pictures import Camera
from hijp.importing.registry import open_source
from hijp.importing.shrinking import shrink
from hijp.importing.source import Source
from hijp.importing.survey import Roles, Survey
from hijp.importing.writing import check_earlier_frames, write_episodes
from hijp.tasks.registry import make_task

_CHUNK_S = 0.5
_USUAL_CHUNK_STEPS = 5
_EXPORTED_POSITIONS = "hijp_position"


def import_dataset(
    source: str | Path,
    out: str | Path,
    *,
    task: str | None = None,
    image_size: ImageSize | str = 64,
    episodes: str | Iterable[int] | None = None,
    camera: str | Sequence[str] | None = None,
    action_key: str | None = None,
    state_key: str | None = None,
    position_key: str | None = None,
    input_key: str | Sequence[str] | None = None,
    speeds: str | Sequence[str | int] | None = None,
    rate_hz: float | None = None,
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
        image_size: Pictures are squashed to this many pixels a side, or to height x width, as in `72x96`.
        episodes: The source's numbers of the episodes to take, as in `1,2,10-19`, or a subset such as `mask/better`.
        camera: The column of pictures, where there are several, or more than one joined by commas.
        action_key: The column of actions, where it is not `action` or `actions`.
        state_key: The column of states, where it has no usual name.
        position_key: The robot's own position, for actions that are absolute positions. Models learn the difference.
        input_key: The robot's other readings, such as forces, joined by commas. Each is a named input of the model.
        speeds: The action dimensions that are speeds, by name or number, or `all` or `none`. The others are positions.
        rate_hz: The steps a second, for a log that states none or a wrong one.
        group_key: Episodes whose first rows agree in this column are siblings, and share a split.
        group_size: Each run of this many episodes are siblings.
        chunk_steps: k. By default half a second of steps, or 5 for a task or an unknown frame rate.
        frame_stride_steps: Keep a frame every this many steps. It must divide k.
        rerender: Draw the frames from the task's states, in place of the source's.
        quality: For `rerender`: `fast`, or `reference` to match the published frames.
        compression: `none`, `png`, the lossy `jpeg`, or `auto` for PNG above 128 px.
        skip_faulty: Leave out faulty episodes, with a warning, instead of stopping.
        overwrite: Replace an earlier dataset in `out`, once this one is finished.
    """
    folder = Path(out)
    size = parse_size(image_size)
    check_range("The frame stride", frame_stride_steps, 1, 1000)
    if rerender and (task is None or camera is not None):
        raise HijpError("--rerender draws a task's states in place of any camera. Pass --task, and no --camera.")
    if task is not None and position_key is not None:
        raise HijpError("--task converts the actions to the task's own, so they need no --position-key. Pass one.")
    simulation = None
    if task is not None:
        if not isinstance(size, int):
            raise HijpError("A task draws square pictures. Give --image-size one number, or leave out --task.")
        simulation = make_task(task, size, quality)
    convention = None if simulation is None else convention_for(simulation)
    spool_folder = next(each for each in (folder, *folder.absolute().parents) if each.is_dir())
    with open_source(source) as logs, tempfile.TemporaryFile(dir=spool_folder) as spool:
        cameras = [] if rerender else keys.choose_cameras(logs, camera)
        roles = _choose_roles(logs, convention, cameras, action_key, state_key, position_key, input_key)
        logs.use(cameras, roles.actions.parts, roles.readings)
        logs.shrink_early(lambda _, frame: shrink(frame, size), spool_folder)
        grouping = Grouping(logs, group_key, group_size)
        survey = Survey(logs, roles, convention, grouping, spool)
        survey.run(_present_episodes(logs, episodes, cameras, skip_faulty), skip_faulty)
        pictures = [Camera(logs, key, survey.episodes) for key in cameras]
        for each in pictures:
            with suppress(HijpError):  # Writing the episode reports it.
                survey.digest.update(next(each.frames(survey.episodes[0])).tobytes())
        if chunk_steps is None:
            chunk_steps = _suitable_chunk_steps(logs, task, frame_stride_steps)
        settings: dict[str, Any] = {
            "image_size": size,
            "cameras": cameras,
            "action_names": roles.actions.names,
            "input_names": {name: each.names for name, each in roles.inputs.items() if each.names},
            "chunk_steps": chunk_steps,
            "frame_stride_steps": frame_stride_steps,
            "compression": compression,
            "rate_hz": None if task else rate_hz or logs.fps,
            "speeds": speeds,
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
        with DatasetWriter(folder, **settings, resume=True, overwrite=overwrite) as writer:
            if pictures:
                check_earlier_frames(survey, writer, pictures, overwrite)
            write_episodes(survey, writer, simulation if simulation and rerender else pictures, skip_faulty)
    dataset = open_dataset(folder)
    for warning in find_warnings(dataset):
        log.warning(warning)
    return dataset


def _choose_roles(
    source: Source,
    convention: Convention | None,
    cameras: list[str],
    action_key: str | None,
    state_key: str | None,
    position_key: str | None,
    input_key: str | Sequence[str] | None,
) -> Roles:
    actions, inputs = keys.choose_actions(source, action_key), keys.choose_inputs(source, input_key)
    states = None if state_key is None else keys.select(source, state_key, "--state-key")
    if convention:
        return Roles(cameras, actions, convention.choose_states(source, actions, states), None, inputs, True)
    if position_key is None and _EXPORTED_POSITIONS in source.columns:
        position_key = _EXPORTED_POSITIONS
    positions = None if position_key is None else keys.select(source, position_key, "--position-key")
    if positions and (ordered := keys.in_order_of(actions, positions)) != positions:
        positions = ordered
        source.notes.append(
            f"The joint names of {positions.text} are not in the order of those of {actions.text}, so it is "
            f"reordered to match. Give the controller its position in this order too: {', '.join(actions.names)}."
        )
    if positions and positions.width != actions.width:
        raise HijpError(
            f"The position {positions.text} has {positions.width} dimensions, but the actions have {actions.width}. "
            f"Join columns with commas, or take part of one as NAME[0:{actions.width}]: "
            f"{keys.listed(source, ('numbers',))}."
        )
    usual = next(iter(keys.usual_states(source)), None)
    return Roles(cameras, actions, states or usual, positions, inputs, states_required=states is not None)


def _present_episodes(
    source: Source, episodes: str | Iterable[int] | None, cameras: list[str], skip_faulty: bool
) -> list[int]:
    """Missing files are a fault in episodes that were asked for by number, and otherwise a note."""
    chosen = keys.choose_episodes(source, episodes)
    missing = source.obtain(chosen, cameras)
    present = [episode for episode in chosen if episode not in missing]
    if missing:
        found = f"The files of {len(missing):,} of {len(chosen):,} episodes are missing ({brief(missing)})"
        if (episodes is not None and not skip_faulty) or not present:
            raise HijpError(
                f"{found} from {source.path}, such as {missing[min(missing)]}. "
                "Download them, or choose others with --episodes."
            )
        source.note(f"{found}, so only the other {len(present):,} are imported.")
    return present


def _suitable_chunk_steps(source: Source, task: str | None, stride_steps: int) -> int:
    by_rate = round(_CHUNK_S * source.fps) if source.fps and task is None else _USUAL_CHUNK_STEPS
    return stride_steps * max(round((source.chunk_steps or by_rate) / stride_steps), 1)


def _origin(survey: Survey, grouping: Grouping) -> dict[str, Any]:
    """It names no path, so an import resumes after its source has moved."""
    roles = survey.roles
    origin = {
        "source": survey.source.name,
        "sha256": survey.digest.hexdigest(),
        "episodes": spell(survey.episodes),
        "fps": survey.source.fps,
        "camera": ",".join(roles.cameras) or None,
        "action_key": roles.actions.text,
        "state_key": roles.states.text if roles.states and survey.keeps_states else None,
        "position_key": roles.positions and roles.positions.text,
        "group_key": grouping.key,
        "group_size": grouping.size,
    }
    # These appear only where they apply, so that an import which version 1 began still resumes.
    more = {"input_key": ",".join(roles.inputs), "unwrapped": roles.positions and sorted(survey.wrapping.turns)}
    return origin | {key: value for key, value in more.items() if value}
