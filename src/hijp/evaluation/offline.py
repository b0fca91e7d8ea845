"""Judging a model on held-out recordings alone, where there is no simulator. Nothing here is a success rate."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.outputs import OutputFile
from hijp.core.progress import log
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.matching import check_crops, conventions_of
from hijp.data.mixture import arranged
from hijp.data.numbering import spread
from hijp.data.seen import has_trained_on, unseen_episodes
from hijp.data.statistics import measure_actions
from hijp.evaluation.error_tables import action_errors, latent_errors
from hijp.evaluation.joints import measure_joints
from hijp.evaluation.log_floors import FloorData
from hijp.evaluation.measures import measure
from hijp.evaluation.problems import filled_split, split_episodes
from hijp.evaluation.recordings import Viewer, Windows
from hijp.evaluation.strip import draw_strip, keep_picture
from hijp.evaluation.verdict import is_fit_for_robot, verdict
from hijp.evaluation.worst import worst_moments
from hijp.model.folder import IMPORTED_DATA
from hijp.model.judgement import Judgement, keep_judgement
from hijp.model.model import Model
from hijp.model.store import SHIPPED

NOTICE = "These are errors against recorded behaviour, not a success rate: another way to the goal counts as an error."
_FAR_CHUNKS, _WINDOWS_PER_PROBLEM = 5, 5


def judge_offline(
    model: Model,
    data: str | Path | None,
    planner: str,
    split: str,
    count: int,
    seed: int,
    strip: OutputFile | None,
    disturb: str | None = None,
    train_data: str | Path | None = None,
    out: Path | None = None,
) -> dict[str, Any]:
    """The findings of a result record: the measures from up to 5 × `count` windows, and tables of `count` a row."""
    own_folder = model.folder if model.folder is not None and model.folder.parent != SHIPPED else None
    train_data = train_data or imported_data(model)
    if (data := data or train_data) is None:
        raise HijpError("With no simulator, a model is judged on held-out recordings. Pass their dataset with --data.")
    dataset = open_for(model, data)
    split, episodes, held_out = judged_episodes(model, dataset, split)
    viewer, k = Viewer(model, dataset, planner, seed, disturb), model.spec.actions.chunk_steps
    for far_steps in range(_FAR_CHUNKS * k, 0, -k):
        if windows := Windows.spanning(dataset, episodes, far_steps, _WINDOWS_PER_PROBLEM * count, seed):
            break
    else:
        raise HijpError(f"The {split} episodes of {data} are too short to judge by. Use longer demonstrations.")
    picture = draw_strip(viewer, windows, far_steps) if strip or own_folder else None
    if strip and picture is None:
        raise HijpError(f"The planner {planner} imagines no latents, so it has no strip. Choose another.")

    floor_data, floors_note = _floor_data(model, dataset, episodes, split, train_data)
    fitted = (floor_data.dataset, floor_data.train) if floor_data else (dataset, episodes)
    usual, joints = measure_actions(*fitted), measure_joints(*fitted, viewer.speeds)
    log.info(f"Judging {len(windows):,} windows of {len(np.unique(windows.episodes)):,} episodes.")
    measures = measure(viewer, windows, far_steps, floor_data, usual.scale, joints)
    lines = [] if held_out else ["The model trained on these very episodes, so every figure flatters it."]
    if held_out and split == "validation":
        lines.append("It is judged on the validation split, which training also watched, and not on a test split.")
    lines += verdict(measures, disturb, dataset.joint_positions is not None)
    judgement = Judgement(lines, is_fit_for_robot(measures))
    if own_folder and model.spec.task is None and planner == model.default_planner and disturb is None:
        try:
            keep_judgement(model, judgement, own_folder)
        except HijpError as error:  # A model may lie in a folder that cannot be written.
            log.warning(f"The verdict was not kept with the model, so an export will not state it. {error}")
    findings = {
        "protocol": "offline",
        "split": split,
        "held_out": held_out,
        "problems": {"source": "dataset", "fingerprint": dataset.fingerprint, "origin": dataset.metadata.origin},
        "notice": NOTICE,
        "action_errors": list(action_errors(viewer, episodes, count, usual)),
        "latent_errors": latent_errors(viewer, windows[spread(len(windows), count)], far_steps),
        "measures": measures | {"floors_note": floors_note},
        **asdict(judgement),
    }
    if strip and picture:
        strip.write(picture)
    path = str(strip.path) if strip else own_folder and picture and keep_picture(own_folder / "strip.png", picture)
    to_the_ends = Windows.spanning(dataset, episodes, k, _WINDOWS_PER_PROBLEM * count, seed) or windows
    moments, sheet = worst_moments(viewer, to_the_ends, far_steps, joints)
    beside = out.with_name(f"{out.stem}-worst.png") if out else own_folder and own_folder / "worst.png"
    return findings | {"strip": path, "worst_moments": moments, "worst_sheet": beside and keep_picture(beside, sheet)}


def imported_data(model: Model) -> Path | None:
    """The dataset that training imported beside the model. One that a replaced run left there is not the model's."""
    if model.folder is not None:
        with suppress(HijpError):
            if has_trained_on(model.training, dataset := open_dataset(model.folder / IMPORTED_DATA)):
                return dataset.folder
    return None


def open_for(model: Model, data: str | Path) -> Dataset:
    dataset, space = open_dataset(data), model.spec.actions
    found = (dataset.metadata.action_size, dataset.metadata.chunk_steps, dataset.positions is not None)
    if found != (wanted := (space.size, space.chunk_steps, space.relative is not None)):
        raise HijpError(
            f"{data} does not fit the model: its action size, chunk length and use of positions are {found}, and the "
            f"model's are {wanted}. Import it as the training data was."
        )
    stored = dataset.metadata  # The model itself takes cameras and inputs by name, and pictures of any size.
    fitting = (reading for reading in model.spec.inputs if stored.inputs.get(reading.name) == len(reading.mean))
    names = {reading.name: reading.names for reading in fitting}
    streams = replace(stored, action_names=space.names, input_names=names, **conventions_of(model.spec))
    if has_trained_on(model.training, dataset):
        return arranged([dataset], streams, "the model")
    check_crops(dataset, model.spec.crops, "the model")
    return arranged([dataset], streams, "the model", model.spec)


def judged_episodes(model: Model, dataset: Dataset, split: str) -> tuple[str, np.ndarray, bool]:
    """The split in fact used, its episodes, and whether they are new to the model."""
    if dataset.splits.note and split != "all":
        log.warning(dataset.splits.note)
    split = filled_split(dataset, split)
    for tried in dict.fromkeys([split, "all"]):
        if len(unseen := unseen_episodes(model.training, dataset, split_episodes(dataset, tried))):
            return tried, unseen, True
    return split, split_episodes(dataset, split), False


def _floor_data(
    model: Model, dataset: Dataset, judged: np.ndarray, split: str, train_data: str | Path | None
) -> tuple[FloorData | None, str]:
    """What the floors learn from, which is the model's own training data wherever that is at hand, and a note of it."""
    source = dataset if train_data is None else open_for(model, train_data)
    is_own = has_trained_on(model.training, source)
    train = source.splits.train
    if source.fingerprint == dataset.fingerprint:
        train = np.setdiff1d(train, judged) if is_own or split != "all" else train[:0]
    remedy = "" if is_own else " To fit them on the model's own, pass --train-data."
    if not len(train):
        return None, f"With no training episodes at hand, each episode's floors are fitted on the others.{remedy}"
    whose = "the model's" if is_own else "this dataset's" if source is dataset else "another dataset's"
    note = f"The floors are fitted on {whose} {len(train):,} training episodes.{remedy * (train_data is None)}"
    return FloorData(source, train, source.splits.validation), note
