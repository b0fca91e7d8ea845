"""Scoring a model and a planner on a task's problems."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.hardware import describe_machine
from hijp.core.outputs import OutputFile
from hijp.core.progress import log, progress
from hijp.core.version import __version__
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.seen import has_trained_on, training_datasets
from hijp.evaluation.disturbances import KINDS
from hijp.evaluation.offline import judge_offline
from hijp.evaluation.problems import Problems, draw_apart, draw_problems, filled_split, fresh_pools, recorded_pool
from hijp.evaluation.rollout import Actor, Replay, Rollouts, roll_out
from hijp.evaluation.summary import first_passes, summarise
from hijp.evaluation.tiers import TIERS, tier_named
from hijp.evaluation.video import CLIPS_PER_TIER, Clip, write_video
from hijp.evaluation.views import disturbed_views
from hijp.model.model import Model
from hijp.model.store import load_model
from hijp.results.record import new_record, save_record
from hijp.tasks.base import Task
from hijp.tasks.registry import stored_task

MAX_EPISODES = 100_000
REPLAY = "replay"
_BATCH_EPISODES = 50


def evaluate(
    model: Model | str | Path,
    data: str | Path | None = None,
    *,
    planner: str | None = None,
    protocol: str = "held-out",
    split: str = "test",
    tiers: Sequence[str | int] = tuple(TIERS),
    goals: str | None = None,
    episodes: int = 200,
    execute_chunks: int | None = None,
    full_budget: bool = False,
    disturb: str | None = None,
    seed: int = 0,
    video: str | Path | None = None,
    offline: bool = False,
    train_data: str | Path | None = None,
    strip: str | Path | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Run problems in the simulator, or check against recordings, and return the result record.

    Args:
        model: A model's folder, or a shipped model: `tworoom`, `pusht`, `reacher` or `cube`.
        data: The dataset to draw problems from. Without one they come from fresh episodes of the task's own policy.
        planner: One that `hijp inspect` lists, such as `horizon`, `inverse`, `cem`, `random` or `still`; or `replay`
            for the recorded actions. By default the model's own.
        protocol: `held-out` (groups never trained on, unsolved at the start) or `paper` (training episodes).
        split: `test`, `validation`, or `all` for every episode that the model did not train on.
        tiers: Tier names, or goal offsets K that get a budget of 2K.
        goals: In place of the tiers, goals that no episode shows: `any` draws start and goal apart, with a budget of
            300 steps. PushT also has `classic`, which is to cover the green T. OGBench's tasks have `official`, the
            benchmark's five goals, and its step limits.
        episodes: Problems per tier. Offline, five times as many windows are judged.
        execute_chunks: Replan after this many chunks, in place of the planner's own number.
        full_budget: Carry on after a success, so that planners can be timed on the same work.
        disturb: Disturb the camera, and apart from it the goal's: `light`, `sensor`, `bump`, `clutter`, `all` of
            those, or `lens`.
        seed: Decides the problems, the disturbances and the noise of planners that sample.
        video: A GIF file for each tier's first episodes beside their goal pictures.
        offline: Compare with held-out recordings in place of simulating, as a model with no task always does.
        train_data: Offline, the model's training dataset to fit the floors on, where `data` is another one.
        strip: Offline, a PNG file for the recorded frames nearest to imagined latents. By default beside the model.
        out: A JSON file for the record. Offline, the sheet of the worst moments goes beside it, or else beside the
            model.
        device: Where to load the model: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Replace `video`, `strip` and `out` if they exist.
    """
    model = model if isinstance(model, Model) else load_model(model, device)
    planner = planner or model.default_planner
    look_up(dict.fromkeys([*model.planners, REPLAY]), planner, "planner")
    look_up(dict.fromkeys(("held-out", "paper")), protocol, "protocol")
    look_up(dict.fromkeys(("test", "validation", "all")), split, "split")
    if disturb is not None:
        look_up(KINDS, disturb, "disturbance")
    check_range("The number of episodes", episodes, 1, MAX_EPISODES)
    check_range("The number of tiers", len(tiers), 1, 100)
    offline = offline or model.spec.task is None
    if offline and (video is not None or protocol == "paper" or planner == REPLAY):
        raise HijpError("--video, --protocol paper and the replay need a simulator, and this evaluation is offline.")
    if goals is not None and offline:
        raise HijpError("--goals needs a simulator, and this evaluation is offline. Leave it out.")
    if goals is not None and (protocol == "paper" or planner == REPLAY):
        raise HijpError("--protocol paper and the replay need recorded episodes, and --goals uses none. Leave one out.")
    if train_data is not None and not offline:
        raise HijpError("--train-data belongs to the offline evaluation. Add --offline, or leave it out.")
    if strip is not None and not offline:
        raise HijpError("The strip belongs to the offline evaluation. Add --offline, or use --video.")
    video_file, strip_file, out_file = (
        _output(*wanted, overwrite) for wanted in ((video, ".gif"), (strip, ".png"), (out, ".json"))
    )

    if offline:
        beside = out_file.path if out_file else None
        findings = judge_offline(model, data, planner, split, episodes, seed, strip_file, disturb, train_data, beside)
    else:
        task = task_of(model)
        if goals is None:
            if data is not None and protocol == "held-out":
                split = filled_split(open_dataset(data), split)
            problem_lists, source = choose_problems(model, task, data, protocol, split, tiers, episodes, seed)
        else:
            if data is not None or tuple(tiers) != tuple(TIERS):
                log.warning("--goals draws its own problems, so --data and --tiers have no effect.")
            problem_lists, source = [draw_apart(task, goals, episodes, seed, split)], {"source": "drawn"}
        run = partial(run_batch, task, model, planner, execute_chunks, seed, full_budget=full_budget, disturb=disturb)
        results, firsts = _run_tiers(task, problem_lists, planner, run)
        split = split if protocol == "held-out" else "train"
        findings = {"protocol": protocol, "split": split, "full_budget": full_budget, "problems": source}
        findings |= {"goals": goals, "tiers": results}
    record = new_record(
        {
            "task": model.spec.task,
            "method": model.method.name,
            "planner": planner,
            "default_planner": model.default_planner,
            "execute_chunks": execute_chunks,
            "disturb": disturb,
            "seed": seed,
            "model": {"config": asdict(model.method.config), "data": asdict(model.spec), "training": model.training},
            "hijp": __version__,
            "hardware": describe_machine() | {"device": model.method.device.type, "threads": torch.get_num_threads()},
            **findings,
        }
    )
    if out_file:
        save_record(record, out_file)
    if video_file:
        write_video(
            video_file, [_clips(task, *tier, disturb, seed) for tier in zip(problem_lists, firsts, strict=True)]
        )
    return record


def _output(path: str | Path | None, ending: str, overwrite: bool) -> OutputFile | None:
    if path is None:
        return None
    file = OutputFile(path, overwrite)
    if file.path.suffix.lower() != ending:
        raise HijpError(f"{path} must end in {ending}.")
    return file


def task_of(model: Model) -> Task:
    """The model's task, drawing frames at the size and quality that it was trained on."""
    assert model.spec.task is not None
    if model.spec.actions.relative:
        raise HijpError("The model needs the robot's position, which a simulator keeps from planners. Pass --offline.")
    return stored_task(model.spec.task, max(model.spec.picture_shape), model.spec.render_quality or "reference")


def choose_problems(
    model: Model,
    task: Task,
    data: str | Path | None,
    protocol: str,
    split: str,
    tier_names: Sequence[str | int],
    count: int,
    seed: int,
) -> tuple[list[Problems], dict[str, Any]]:
    """Each tier's problems, and a description of where they come from."""
    tiers = list(dict.fromkeys(map(tier_named, tier_names)))
    source: dict[str, Any]
    if data is None:
        if protocol == "paper":
            raise HijpError("The paper's protocol draws problems from the training episodes. Pass them with --data.")
        log.warning(f"No --data: drawing fresh problems from {task.name}'s own collection policy.")
        pools, source = fresh_pools(task, tiers, count, seed, split), {"source": "fresh"}
    else:
        dataset = _open_for(task, data)
        if protocol == "paper" and not has_trained_on(model.training, dataset):
            log.warning(f"The paper's protocol uses training episodes, but the model was not trained on {data}.")
        if protocol == "held-out" and _is_other_copy(dataset, model):
            log.warning(
                f"{data} was collected as the model's training data was, but differs from it, as it may on another "
                "processor. Its held-out episodes may be near copies of training episodes. "
                "Collect with another --seed, or leave out --data."
            )
        pools = [recorded_pool(dataset, protocol, split, model.training)] * len(tiers)
        source = {"source": "dataset", "fingerprint": dataset.fingerprint, "origin": dataset.metadata.origin}
    lists = [
        draw_problems(task, pool, tier, count, seed, skip_solved=protocol == "held-out")
        for pool, tier in zip(pools, tiers, strict=True)
    ]
    for problems in lists:
        if len(problems) < count:
            log.warning(f"The {problems.tier.name} tier has only {len(problems):,} distinct problems. Using them all.")
    return lists, source


def _is_other_copy(dataset: Dataset, model: Model) -> bool:
    """A policy's episode takes its split from a hash of its actions, which one rounding error changes."""
    data, origins = dataset.metadata, [described["origin"] for described in training_datasets(model.training)]
    same_frames = (data.image_size, data.render_quality) == (model.spec.image_size, model.spec.render_quality)
    same_episodes = data.origin.get("source") == "policy" and data.origin in origins
    return same_frames and same_episodes and not has_trained_on(model.training, dataset)


def _open_for(task: Task, data: str | Path) -> Dataset:
    dataset = open_dataset(data)
    if dataset.metadata.task != task.name or dataset.states is None:
        raise HijpError(f"{data} holds no states of {task.name}, the model's task. Pass a dataset of that task.")
    if dataset.splits.note:
        log.warning(dataset.splits.note)
    return dataset


def _run_tiers(
    task: Task, problem_lists: list[Problems], planner: str, run: Callable[[Problems, slice], Rollouts]
) -> tuple[dict[str, Any], list[Rollouts]]:
    """Each tier's results, and its first batch."""
    results, firsts, done = {}, [], 0
    with progress(f"evaluating {planner}", sum(map(len, problem_lists))) as update:
        for problems in problem_lists:
            batches = []
            for first in range(0, len(problems), _BATCH_EPISODES):
                rows = slice(first, first + _BATCH_EPISODES)
                batches.append(run(problems, rows))
                done += len(batches[-1].steps)
                update(done)
            results[problems.tier.name] = summarise(task, problems, batches)
            firsts.append(batches[0])
    return results, firsts


def run_batch(
    task: Task,
    model: Model,
    planner: str,
    execute_chunks: int | None,
    seed: int,
    problems: Problems,
    rows: slice,
    *,
    full_budget: bool = False,
    disturb: str | None = None,
) -> Rollouts:
    """Some of a tier's problems, side by side."""
    budget_steps = problems.tier.budget_steps

    def make_actor(goal_frames: np.ndarray) -> Actor:
        if planner == REPLAY:
            return Replay(problems.recorded_actions[rows])
        return model.controller(
            goal_frames, planner, budget_steps=budget_steps, execute_chunks=execute_chunks, seed=seed
        )

    return roll_out(
        task,
        model,
        make_actor,
        problems.starts[rows],
        problems.goals[rows],
        budget_steps,
        stop_at_success=not full_budget,
        views=disturbed_views(task, disturb, seed, problems, rows),
        tests=problems.tests(task),
    )


def _clips(task: Task, problems: Problems, rollouts: Rollouts, disturb: str | None, seed: int) -> list[Clip]:
    name, states, goals = problems.tier.name, rollouts.states, problems.goals
    views = disturbed_views(task, disturb, seed, problems, slice(CLIPS_PER_TIER))
    reached = first_passes(problems.tests(task)[0], states[:CLIPS_PER_TIER], goals[:CLIPS_PER_TIER])
    return [
        Clip(
            task,
            name,
            states[i, : step + 1] if step >= 0 else states[i],
            goals[i],
            step >= 0,
            views[i] if views else None,
        )
        for i, step in enumerate(reached.tolist())
    ]
