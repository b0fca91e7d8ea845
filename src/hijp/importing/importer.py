"""Importing logs as a dataset."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.core.images import MIN_IMAGE_SIZE, ImageSize, parse_size
from hijp.core.progress import log
from hijp.core.recording import Crop
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.kinds import action_kinds, describe_kinds
from hijp.data.numbering import brief, spell
from hijp.data.summary import find_warnings
from hijp.data.writer import DatasetWriter
from hijp.importing import keys
from hijp.importing.annotations import Annotations
from hijp.importing.changes import find_changes
from hijp.importing.conventions import convention_for
from hijp.importing.cropping import cropped, parse_boxes
from hijp.importing.grouping import Grouping
from hijp.importing.pictures import Camera
from hijp.importing.registry import open_source
from hijp.importing.roles import choose_roles
from hijp.importing.shrinking import shrink
from hijp.importing.source import Source
from hijp.importing.survey import Survey
from hijp.importing.takes import Takes
from hijp.importing.writing import check_earlier_frames, write_episodes
from hijp.tasks.registry import make_task

_CHUNK_S = 0.5
_USUAL_SIZE_PX, _TASK_SIZE_PX = 96, 64
_USUAL_CHUNK_STEPS = 5


def import_dataset(
    source: str | Path,
    out: str | Path,
    *,
    task: str | None = None,
    image_size: ImageSize | str | None = None,
    episodes: str | Iterable[int] | None = None,
    camera: str | Sequence[str] | None = None,
    crop: str | Sequence[int] | Mapping[str, str | Sequence[int]] | None = None,
    action_key: str | None = None,
    state_key: str | None = None,
    position_key: str | None = None,
    input_key: str | Sequence[str] | None = None,
    intervention_key: str | None = None,
    speeds: str | Sequence[str | int] | None = None,
    rate_hz: float | None = None,
    group_key: str | None = None,
    group_size: int | None = None,
    chunk_steps: int | None = None,
    frame_stride_steps: int = 1,
    rerender: bool = False,
    quality: str = "fast",
    compression: str = "auto",
    keep_pauses: bool = False,
    allow_changes: bool = False,
    skip_faulty: bool = False,
    overwrite: bool = False,
) -> Dataset:
    """Import logs, or resume the same import, and return the dataset.

    The keys for actions, states and positions may join columns and take parts of them: `qpos,qvel` or `state[0:2]`.

    Args:
        source: A file, a folder, or a LeRobot dataset on the Hub as `hf:OWNER/NAME`.
        out: The folder for the dataset.
        task: The task whose logs these are. States and actions are converted to its own.
        image_size: Pictures are squashed to this many pixels a side, or to height x width, as in `72x96`.
            By default 96, or the pictures' own size if that is less. With a task it is 64.
        episodes: The source's numbers of the episodes to take, as in `1,2,10-19`, or a subset such as `mask/better`.
        camera: The column of pictures, where there are several, or more than one joined by commas.
        crop: The part to keep, as `LEFT,TOP,WIDTH,HEIGHT` in the log's pixels, or by camera, as `top=0,80,320,240`.
            A controller still takes whole pictures.
        action_key: The column of actions, where it is not `action` or `actions`.
        state_key: The column of states, where it has no usual name.
        position_key: The robot's own position, for actions that are absolute positions. Models learn the difference.
            By default it is the column that follows the actions, if one does. `none` leaves it out.
        input_key: The robot's other readings, such as forces, joined by commas. Each is a named input of the model.
        intervention_key: The column that is true where a person took over from a policy, if it is not
            `intervention`. Only those steps are imitated. `none` leaves it out.
        speeds: The action dimensions that are speeds, by name or number, or `all` or `none`. The others are positions.
        rate_hz: The steps a second, for a log that states none or a wrong one.
        group_key: Episodes whose first rows agree in this column are siblings, and share a split.
        group_size: Each run of this many episodes are siblings.
        chunk_steps: k. By default half a second of steps, or 5 for a task or an unknown frame rate.
        frame_stride_steps: Keep a frame every this many steps. It must divide k.
        rerender: Draw the frames from the task's states, in place of the source's.
        quality: For `rerender`: `fast`, or `reference` to match the published frames.
        compression: `none`, `png`, the lossy `jpeg`, or `auto` for PNG above 128 px.
        keep_pauses: Do not trim the pause before and after each take.
        allow_changes: Import episodes whose units, rate or cameras are unlike the rest, with a warning.
        skip_faulty: Leave out faulty episodes, with a warning, instead of stopping.
        overwrite: Replace an earlier dataset in `out`, once this one is finished.
    """
    folder = Path(out)
    size = parse_size(image_size) if image_size is not None else _TASK_SIZE_PX if task else None
    check_range("The frame stride", frame_stride_steps, 1, 1000)
    if rate_hz is not None:
        check_range("The control rate", rate_hz, 1e-3, 1e6)
    if task is not None and crop is not None:
        raise HijpError("--task is scored on its simulator's whole pictures. Leave out --crop or --task.")
    if rerender and (task is None or camera is not None):
        raise HijpError("--rerender draws a task's states in place of any camera. Pass --task, and no --camera.")
    if task is not None and position_key not in (None, "none"):
        raise HijpError("--task converts the actions to the task's own, so they need no --position-key. Pass one.")
    simulation = None
    if task is not None:
        if not isinstance(size, int):
            raise HijpError("A task draws square pictures. Give --image-size one number, or leave out --task.")
        simulation = make_task(task, size, quality)
    convention = None if simulation is None else convention_for(simulation)
    spool_folder = next(place for place in (folder, *folder.absolute().parents) if place.is_dir())
    with open_source(source) as logs, tempfile.TemporaryFile(dir=spool_folder) as spool:
        cameras = [] if rerender else keys.choose_cameras(logs, camera)
        boxes, chosen = parse_boxes(logs, cameras, crop), keys.choose_episodes(logs, episodes)
        if not boxes:
            logs.shrink_early(cameras, lambda frame: shrink(frame, size or _suitable_size([frame])), spool_folder)
        roles = choose_roles(logs, chosen, convention, cameras, action_key, state_key, position_key, input_key)
        grouping = Grouping(logs, group_key, group_size)
        survey = Survey(logs, roles, convention, grouping, Annotations(logs, intervention_key), spool)
        survey.run(_present_episodes(logs, chosen, cameras, episodes is None or skip_faulty), skip_faulty)
        pictures = [Camera(logs, key, survey.episodes) for key in cameras]
        rate_hz = None if task else rate_hz or _logged_rate_hz(survey)
        chunk_steps = _suitable_chunk_steps(logs, rate_hz, frame_stride_steps) if chunk_steps is None else chunk_steps
        if is_raw := not (task or logs.is_exported):
            survey.leave_out(find_changes(survey, pictures), skip_faulty, allow_changes)
        takes = Takes(survey, pictures)
        if is_raw:
            takes.mend(chunk_steps, keep_pauses)
        firsts, crops = _first_frames(pictures, survey.episodes), {}
        for key, first in firsts.items():
            survey.digest.update(first.tobytes())
            if key in boxes:
                crops[key] = Crop(*boxes[key], *first.shape[1::-1])
        settings: dict[str, Any] = {
            "image_size": size or _suitable_size(cropped(frame, crops.get(key), key) for key, frame in firsts.items()),
            "cameras": cameras,
            "action_names": roles.actions.names,
            "input_names": {name: column.names for name, column in roles.inputs.items() if column.names},
            "state_names": roles.states.names if roles.states and survey.keeps_states else (),
            "chunk_steps": chunk_steps,
            "frame_stride_steps": frame_stride_steps,
            "compression": compression,
            "rate_hz": rate_hz,
            "speeds": speeds,
            "logged_position": roles.position.logged if roles.position else None,
            "wraps": takes.wraps,
            "crops": crops,
            "origin": _origin(takes, grouping),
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
                check_earlier_frames(takes, writer, overwrite)
            write_episodes(takes, writer, simulation if simulation and rerender else pictures, skip_faulty)
    dataset = open_dataset(folder)
    for warning in find_warnings(dataset):
        log.warning(warning)
    if task is None:
        kinds = action_kinds(dataset)
        (log.warning if None in kinds else log.info)(describe_kinds(dataset, kinds))
    return dataset


def _present_episodes(source: Source, chosen: list[int], cameras: list[str], may_lack_files: bool) -> list[int]:
    missing = source.obtain(chosen, cameras)
    present = [episode for episode in chosen if episode not in missing]
    if missing:
        found = f"The files of {len(missing):,} of {len(chosen):,} episodes are missing ({brief(missing)})"
        if not (may_lack_files and present):
            raise HijpError(
                f"{found} from {source.path}, such as {missing[min(missing)]}. "
                "Download them, or choose others with --episodes."
            )
        source.note(f"{found}, so only the other {len(present):,} are imported.")
    return present


def _logged_rate_hz(survey: Survey) -> float | None:
    """The stated rate, unless the rows' own clock shows another. One that is far off may count in other units."""
    stated_hz, measured_hz = survey.source.fps, survey.usual_rate_hz
    if not (stated_hz and measured_hz) or (ratio := max(stated_hz / measured_hz, measured_hz / stated_hz)) < 1.02:
        return stated_hz
    rate_hz = float(f"{measured_hz:.3g}") if ratio < 2.5 else stated_hz
    survey.source.note(
        f"The log states {stated_hz:g} steps a second, and its timestamps show {measured_hz:.3g}. The control rate is "
        f"taken as {rate_hz:g}. If that is wrong, pass --rate-hz."
    )
    return rate_hz


def _suitable_chunk_steps(source: Source, rate_hz: float | None, stride_steps: int) -> int:
    by_rate = round(_CHUNK_S * rate_hz) if rate_hz else _USUAL_CHUNK_STEPS
    return stride_steps * max(round((source.chunk_steps or by_rate) / stride_steps), 1)


def _suitable_size(frames: Iterable[np.ndarray]) -> ImageSize:
    sides = zip((MIN_IMAGE_SIZE, MIN_IMAGE_SIZE), *(frame.shape[:2] for frame in frames), strict=True)
    height, width = (min(max(side), _USUAL_SIZE_PX) for side in sides)
    return height if height == width else (height, width)


def _first_frames(cameras: Sequence[Camera], episodes: Sequence[int]) -> dict[str, np.ndarray]:
    """Of the first episode in which they can be read."""
    for episode in episodes:
        with suppress(HijpError):  # Writing the episode reports it.
            return {camera.key: next(camera.frames(episode, range(1))) for camera in cameras}
    return {}


def _origin(takes: Takes, grouping: Grouping) -> dict[str, Any]:
    """It names no path, so an import resumes after its source has moved."""
    survey, roles = takes.survey, takes.survey.roles
    return {
        "source": survey.source.name,
        "sha256": survey.digest.hexdigest(),
        "episodes": spell(takes.episodes),
        "frames": sum(map(len, takes.rows)),
        "fps": survey.source.fps,
        "camera": ",".join(roles.cameras) or None,
        "action_key": roles.actions.text,
        "state_key": roles.states.text if roles.states and survey.keeps_states else None,
        "position_key": roles.position.column.text if roles.position and not roles.position.is_input else None,
        "input_key": ",".join(roles.inputs) or None,
        "group_key": grouping.key,
        "group_size": grouping.size,
    }
