"""OGBench's environments, stepped as a function of the state and the action."""

import functools
from typing import Any

import numpy as np

from hijp.tasks.cube.physics import Physics
from hijp.tasks.gl import import_simulator
from hijp.tasks.ogbench.layout import Layout

_PRESSED_M = -0.02
_LOCKED_DAMPING, _FREE_DAMPING = 1e6, 2.0


def new_environment(layout: Layout) -> Any:
    """The package's environment. It observes our states, and seeds the random steps that pose its goals' arm."""
    module = import_simulator(f"ogbench.manipspace.envs.{layout.environment}_env")

    class Environment(getattr(module, f"{layout.environment.title()}Env")):  # type: ignore[misc]
        @property
        def action_space(self) -> Any:
            return import_simulator("gymnasium.spaces").Box(-1, 1, (5,), seed=self.np_random)

        def compute_observation(self) -> np.ndarray:
            return np.concatenate([self.data.qpos, self.data.qvel, self._cur_button_states if layout.buttons else []])

    return Environment(layout.variant, ob_type="states", visualize_info=False, terminate_at_goal=False)


class Table(Physics):
    """The arm with a layout's objects. Hold `lock` while using `env`."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(new_environment(layout))
        self.layout = layout
        self._buttons, self._toggles = layout.button_columns, layout.toggles
        self._slides = [self.model.joint(f"{name}_slide") for name in layout.slides]

    def advance(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The state (S,) that follows `state` under `action` (5,), as the environment's own step gives it."""
        motion, lights = np.split(state, [self.model.nq + self.model.nv])
        with self.lock:
            for slide, light in zip(self._slides, lights, strict=False):
                slide.damping[0] = _FREE_DAMPING if light else _LOCKED_DAMPING
            after = super().advance(motion, action)
        pressed = (motion[self._buttons] > _PRESSED_M) & (after[self._buttons] <= _PRESSED_M)
        return np.concatenate([after, (lights + pressed @ self._toggles) % 2])

    def observed_qpos(self, state: np.ndarray) -> np.ndarray:
        """Where there are buttons, the environment brings its poses up to date after every step."""
        return state[: self.model.nq] if self.layout.buttons else super().observed_qpos(state)

    def reset(self, mode: str, rng: np.random.Generator, **options: int) -> tuple[np.ndarray, dict[str, Any]]:
        """The first state and `info` of an episode in the environment's mode `task` or `data_collection`."""
        self.env._mode = mode
        return self.env.reset(seed=int(rng.integers(2**32)), options=options)

    def official_problem(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """A start and goal (2, S). Problems take the environment's five goals in turn.

        The goal's objects stand exactly where the environment's success test wants them.
        """
        env, layout = self.env, self.layout
        with self.lock:
            start, info = self.reset("task", rng, task_id=1 + number % env.num_tasks)
            goal = info["goal"].copy()
            goal[layout.cube_columns] = env.data.mocap_pos[: layout.cubes]
            goal[layout.slide_columns] = [getattr(env, f"_target_{name}_pos") for name in layout.slides]
            goal[layout.light_columns] = env._target_button_states if layout.buttons else []
        return np.array([start, goal])


@functools.cache
def shared_table(layout: Layout) -> Table:
    """The process's one environment of a layout. Compiling its meshes takes seconds."""
    return Table(layout)
