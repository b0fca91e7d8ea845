"""Running a batch of problems in the simulator."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hijp.evaluation.views import View
from hijp.model.model import Model
from hijp.tasks.base import Task
from hijp.tasks.goals import Test


class Actor(Protocol):
    """What the evaluator drives: a `Controller`, or the replay of recorded actions."""

    replans: int
    transitions: int

    @property
    def will_replan(self) -> bool: ...

    def __call__(self, observation: np.ndarray) -> np.ndarray: ...

    def keep(self, rows: np.ndarray) -> None: ...


class Replay:
    """Plays recorded actions (N, K, A), then zeros. It is no planner: it shows the ceiling that the simulator sets."""

    replans = transitions = 0
    will_replan = False

    def __init__(self, actions: np.ndarray) -> None:
        self._actions = actions

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        action = self._actions[:, :1].sum(1)
        self._actions = self._actions[:, 1:]
        return action

    def keep(self, rows: np.ndarray) -> None:
        self._actions = self._actions[rows]


@dataclass(frozen=True)
class Rollouts:
    """N episodes. One that succeeds stops there, and its later states repeat its last."""

    success: np.ndarray  # (N,)
    steps: np.ndarray  # (N,)
    states: np.ndarray  # (N, budget + 1, S)
    actions: np.ndarray  # (N, budget, A)
    latent_distances: np.ndarray  # (N, chunks + 1), to the goal at each chunk boundary up to the episode's end
    replans: int
    transitions: int
    planning_seconds: float
    simulation_seconds: float


def roll_out(
    task: Task,
    model: Model,
    make_actor: Callable[[np.ndarray], Actor],
    starts: np.ndarray,
    goals: np.ndarray,
    budget_steps: int,
    *,
    stop_at_success: bool = True,
    views: Sequence[View] | None = None,
    tests: Sequence[Test] = (),
) -> Rollouts:
    """Drive an actor, made from the goal pictures alone, from `starts` (N, S) until it succeeds or the budget ends.

    Only the steps at chunk boundaries, and any others at which the actor replans, are rendered. With `views`, one for
    each episode, every picture passes through its cameras. With `tests`, the first replaces the task's success test,
    and an episode goes on until it has passed each of them at some step.
    """
    count, chunk_steps = len(starts), model.spec.actions.chunk_steps
    seconds = {"planning": 0.0, "simulation": 0.0}

    def timed(kind: str, function: Callable, *arguments: object) -> np.ndarray:
        started = time.perf_counter()
        result = function(*arguments)
        seconds[kind] += time.perf_counter() - started
        return result

    simulator = task.simulator(count)
    simulator.restore(starts)
    goal_frames = timed("simulation", task.render, goals)
    if views:
        goal_frames = np.stack([view.goal(frame) for view, frame in zip(views, goal_frames, strict=True)])
    goal_latents = model.encode(goal_frames)
    actor: Actor = timed("planning", make_actor, goal_frames)  # type: ignore[assignment]

    states = np.repeat(starts[:, None], budget_steps + 1, 1)
    actions = np.zeros((count, budget_steps, task.action_size), np.float32)
    distances = np.full((count, -(-budget_steps // chunk_steps) + 1), np.nan)
    steps = np.zeros(count, int)
    tests = tests or [task.success]
    passed = np.array([test(starts, goals) for test in tests])
    running = ~np.asarray(passed.all(0) & stop_at_success)
    actor.keep(running)

    def render(rows: np.ndarray, step: int) -> np.ndarray:
        frames = task.render(states[rows, step])
        if not views:
            return frames
        return np.stack([views[row].episode(frames[place], step) for place, row in enumerate(np.arange(count)[rows])])

    def observe(rows: np.ndarray, step: int, boundary: np.ndarray | int) -> np.ndarray:
        frames = timed("simulation", render, rows, step)
        distances[rows, boundary] = np.linalg.norm(model.encode(frames) - goal_latents[rows], axis=1)
        return frames

    for step in range(budget_steps):
        if not running.any():
            break
        if step % chunk_steps == 0:
            frames = observe(running, step, step // chunk_steps)
        elif actor.will_replan:
            frames = timed("simulation", render, running, step)
        actions[running, step] = timed("planning", actor, frames)
        states[:, step + 1 :] = timed("simulation", simulator.step, actions[:, step], running)[:, None]
        steps += running
        passed[:, running] |= [test(states[running, step + 1], goals[running]) for test in tests]
        unsolved = ~np.asarray(passed[:, running].all(0))
        if stop_at_success and not unsolved.all():
            actor.keep(unsolved)
            frames = frames[unsolved]
            running[running] = unsolved
    observe(np.arange(count), budget_steps, -(-steps // chunk_steps))
    return Rollouts(passed[0], steps, states, actions, distances, actor.replans, actor.transitions, *seconds.values())
