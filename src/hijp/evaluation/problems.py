"""Choosing problems: a recorded state and the state K steps later in its episode, or two states drawn apart."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, look_up
from hijp.core.groups import group_of
from hijp.core.progress import log, progress
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.seen import unseen_episodes
from hijp.evaluation.tiers import Tier
from hijp.tasks.base import Task, Trajectory
from hijp.tasks.goals import GoalSet, Test

_FRESH_PROBLEMS_PER_EPISODE = 4
_FRESH_EPISODES_BEFORE_GIVING_UP = 200
_BLOCK = 4096


@dataclass(frozen=True)
class Problems:
    """N problems of one tier. Only the simulator and the `replay` row see these; a planner sees pictures."""

    tier: Tier
    episodes: np.ndarray  # (N,)
    start_steps: np.ndarray  # (N,)
    groups: np.ndarray  # (N,)
    starts: np.ndarray  # (N, S)
    goals: np.ndarray  # (N, S)
    recorded_actions: np.ndarray  # (N, K, A)
    solved_at_start_share: float  # among the candidates drawn, before any is left out
    goal_set: GoalSet | None = None  # what drew them, if no episode did; its tests replace the task's

    def __len__(self) -> int:
        return len(self.starts)

    def tests(self, task: Task) -> list[Test]:
        """The success test, then any other that an episode must have passed before it stops."""
        drawn = self.goal_set
        return [task.success] if drawn is None else [drawn.success, *([drawn.stricter] if drawn.stricter else [])]

    @property
    def digest(self) -> str:
        """Equal for two lists of the same problems."""
        return hashlib.sha256(self.starts.tobytes() + self.goals.tobytes()).hexdigest()[:16]


Pool = dict[int, Trajectory]
"""Episodes to draw problems from, by number."""


def split_episodes(dataset: Dataset, split: str) -> np.ndarray:
    """The episode numbers of `train`, `validation`, `test` or `all`."""
    return np.arange(len(dataset)) if split == "all" else getattr(dataset.splits, split)


def filled_split(dataset: Dataset, split: str) -> str:
    """`split`, or `validation` in place of a test split that is empty."""
    if len(split_episodes(dataset, split)):
        return split
    log.warning(f"{dataset.folder} has no test episodes, so the validation ones are used.")
    return "validation"


def recorded_pool(dataset: Dataset, protocol: str, split: str, training: Mapping[str, Any] | None = None) -> Pool:
    """Under `paper`, every training episode. Under `held-out`, the split's episodes that are not augmented.

    Given a model's `training`, `held-out` also leaves out the groups that it trained on.
    """
    numbers = split_episodes(dataset, "train" if protocol == "paper" else split)
    if protocol != "paper" and training and len(numbers):
        numbers = unseen_episodes(training, dataset, numbers)
        if not len(numbers):
            raise HijpError(
                f"The model trained on every {split} episode of {dataset.folder}, so none is held out. "
                "Use other episodes, or leave out --data."
            )
    pool = {}
    for number in numbers.tolist():
        episode = dataset.episode(number)
        assert episode.states is not None
        if protocol == "paper" or not episode.augmented:
            pool[number] = Trajectory(episode.states, episode.actions, episode.group)
    if not pool:
        raise HijpError(
            f"{dataset.folder} has too few groups to hold any out for the {split} split. "
            "Collect more episodes, choose another --split, or leave out --data."
        )
    return pool


def fresh_pools(task: Task, tiers: Sequence[Tier], count: int, seed: int, split: str) -> list[Pool]:
    """For each tier, new episodes of the task's collection policy, from a stream that no dataset uses."""
    source, made, pools = task.source(), list[Trajectory](), []
    wanted_episodes = -(-count // _FRESH_PROBLEMS_PER_EPISODE)
    for tier in tiers:
        pool: Pool = {}
        offset, problems, useful = tier.goal_offset_steps, 0, 0
        assert offset is not None
        with progress(f"making {tier.name} problems", wanted_episodes) as update:
            while (problems < count or useful < wanted_episodes) and (
                useful or len(pool) < _FRESH_EPISODES_BEFORE_GIVING_UP
            ):
                number = len(pool)
                if number == len(made):
                    made.append(source.episode(number, stream(seed, "fresh", split, number)))
                pool[number] = made[number]
                if len(states := made[number].states) > offset:
                    unsolved = int((~task.success(states[:-offset], states[offset:])).sum())
                    problems, useful = problems + unsolved, useful + (unsolved > 0)
                update(min(useful, wanted_episodes - 1))
        pools.append(pool)
    return pools


def draw_problems(task: Task, pool: Pool, tier: Tier, count: int, seed: int, *, skip_solved: bool) -> Problems:
    """Up to `count` distinct problems, uniform over every start in the pool. A shorter list is a prefix of a longer."""
    numbers, episodes, offset = np.array(list(pool)), list(pool.values()), tier.goal_offset_steps
    assert offset is not None
    starts = np.array([max(len(episode.states) - offset, 0) for episode in episodes])
    if not starts.any():
        raise HijpError(
            f"The {tier.name} tier needs an episode of {offset} steps, but the longest to draw from has "
            f"{max(len(episode.actions) for episode in episodes)}. Use longer episodes, or choose others with --tiers."
        )
    ends = np.cumsum(starts)
    order = stream(seed, "problems", offset).permutation(ends[-1])

    def locate(candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.searchsorted(ends, candidates, side="right")
        return rows, candidates - (ends - starts)[rows]

    def states(rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.array([episodes[row].states[step] for row, step in zip(rows, steps, strict=True)])

    solved = np.empty(0, bool)
    while len(solved) < len(order) and (~solved if skip_solved else np.ones_like(solved)).sum() < count:
        rows, steps = locate(order[len(solved) : len(solved) + _BLOCK])
        solved = np.append(solved, task.success(states(rows, steps), states(rows, steps + offset)))
    kept = np.flatnonzero(~solved if skip_solved else np.ones_like(solved))[:count]
    if not len(kept):
        raise HijpError(f"Every {tier.name} problem is solved at its start. Use episodes in which more happens.")
    rows, steps = locate(order[kept])
    return Problems(
        tier=tier,
        episodes=numbers[rows],
        start_steps=steps,
        groups=np.array([episodes[row].group for row in rows], np.uint64),
        starts=states(rows, steps),
        goals=states(rows, steps + offset),
        recorded_actions=np.array([episodes[row].actions[t : t + offset] for row, t in zip(rows, steps, strict=True)]),
        solved_at_start_share=float(solved[: kept[-1] + 1 if len(kept) == count else None].mean()),
    )


def draw_apart(task: Task, name: str, count: int, seed: int, split: str) -> Problems:
    """`count` unsolved problems of one of the task's goal sets. A shorter list is a prefix of a longer."""
    goal_set = look_up(task.goal_sets(), name, f"{task.name} goals")
    kept, drawn = dict[int, np.ndarray](), 0
    with progress(f"drawing {name} goals", count) as update:
        while len(kept) < count:
            if not kept and drawn == _FRESH_EPISODES_BEFORE_GIVING_UP:
                raise HijpError(f"Every start that {task.name} draws is at its goal already. Leave out --goals.")
            pair = goal_set.draw(drawn, stream(seed, "goals", name, split, drawn))
            if not goal_set.success(pair[:1], pair[1:])[0]:
                kept[drawn] = pair
            drawn += 1
            update(len(kept))
    starts, goals = np.stack(list(kept.values()), 1)
    return Problems(
        tier=Tier(name, None, goal_set.budget_steps),
        episodes=np.array(list(kept)),
        start_steps=np.zeros(count, int),
        groups=np.array([group_of(pair) for pair in kept.values()], np.uint64),
        starts=starts,
        goals=goals,
        recorded_actions=np.empty((count, 0, task.action_size), np.float32),
        solved_at_start_share=1 - count / drawn,
        goal_set=goal_set,
    )
