"""The four tasks. Success looks at the objects alone, and a goal picture shows the arm anywhere."""

from typing import ClassVar

import numpy as np

from hijp.tasks.base import MarkovSimulator, Simulator, Task
from hijp.tasks.cube.task import TOLERANCE_M, Cube
from hijp.tasks.goals import GoalSet
from hijp.tasks.ogbench.layout import Layout
from hijp.tasks.ogbench.physics import shared_table
from hijp.tasks.ogbench.play import play
from hijp.tasks.ogbench.render import draw_fast, draw_reference


class _Manipulation(Task):
    layout: ClassVar[Layout]
    angle_names = Cube.angle_names
    action_size = Cube.action_size
    default_episodes = 300

    def __init_subclass__(cls) -> None:
        cls.state_names = cls.layout.state_names

    def simulator(self, count: int) -> Simulator:
        return MarkovSimulator(self, count, shared_table(self.layout).advance)

    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return play(shared_table(self.layout), rng)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        table = shared_table(self.layout)
        with table.lock:
            return table.reset("data_collection", rng)[0]

    def goal_sets(self) -> dict[str, GoalSet]:
        """`official` is the benchmark's five goals in turn. Both sets have its step limit."""
        draws, limit = (self.draw_start, self.draw_start, self.success), self.layout.budget_steps
        official = GoalSet(*draws, budget_steps=limit, draw_pair=shared_table(self.layout).official_problem)
        return {"any": GoalSet(*draws, budget_steps=limit), "official": official}

    def describe_miss(self, state: np.ndarray, goal_state: np.ndarray) -> str:
        (distances_m,), (wrong_lights,) = self._errors(state[None], goal_state[None])
        distance = f"The furthest object is {100 * distances_m.max(initial=0):.1f} cm off"
        objects = [f"{distance}, and the limit is {100 * TOLERANCE_M:.0f} cm."] if distances_m.size else []
        lights = [f"Of the {self.layout.buttons} lights, it has {wrong_lights} wrong."] if self.layout.buttons else []
        return " ".join(objects + lights)

    def _render(self, states: np.ndarray, size: int) -> np.ndarray:
        return (draw_fast if self.quality == "fast" else draw_reference)(self.layout, states, size)

    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        distances_m, wrong_lights = self._errors(states, goal_states)
        return (distances_m <= TOLERANCE_M).all(1) & (wrong_lights == 0)

    def _errors(self, states: np.ndarray, goal_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each cube and slide is from its goal (B, n), and how many lights are wrong (B,)."""
        errors, layout = np.abs(states - goal_states), self.layout
        cubes_m = np.linalg.norm(errors[:, layout.cube_columns], axis=2)
        wrong_lights = np.count_nonzero(errors[:, layout.light_columns], axis=1)
        return np.hstack([cubes_m, errors[:, layout.slide_columns]]), wrong_lights


class CubeSingle(_Manipulation):
    """Put one cube in its place."""

    name = "cube-single"
    layout = Layout("cube", "single", 200, cubes=1)


class CubeDouble(_Manipulation):
    """Move, swap or stack two cubes."""

    name = "cube-double"
    layout = Layout("cube", "double", 500, cubes=2, stack_chances=(0.0, 0.25))


class Scene(_Manipulation):
    """Arrange a cube, a drawer, a window, and the two buttons that lock those."""

    name = "scene"
    layout = Layout("scene", "scene", 750, cubes=1, buttons=2, slides=("drawer", "window"))


class Puzzle3x3(_Manipulation):
    """Lights Out: each button switches its own light and those beside it."""

    name = "puzzle-3x3"
    layout = Layout("puzzle", "3x3", 500, buttons=9)
