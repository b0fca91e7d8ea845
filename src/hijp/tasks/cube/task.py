"""Cube: pick up a cube with a UR5e arm and bring it to its place in the goal picture."""

import numpy as np

from hijp.tasks.base import MarkovSimulator, Simulator, Task
from hijp.tasks.cube import handles
from hijp.tasks.cube.physics import shared_physics
from hijp.tasks.cube.policy import pick_and_place
from hijp.tasks.cube.render import draw_fast, draw_reference
from hijp.tasks.ogbench.layout import ARM_JOINTS, Layout

TOLERANCE_M = 0.04
CUBE_POSITION = slice(14, 17)


class Cube(Task):
    """OGBench's single-cube task. Actions are changes in the gripper's x, y, z and yaw, and in how closed it is."""

    name = "cube"
    state_names = tuple(name.replace("cube_0", "cube") for name in Layout("cube", "single", 200, cubes=1).state_names)
    angle_names = tuple(f"{joint}_rad" for joint in ARM_JOINTS)
    action_size = 5
    caption = "The arm picks up the cube and carries it. Only the cube's place counts as success."
    step_seconds = 0.05
    default_episodes = 2000
    stricter_test = "the gripper is also within 4 cm of its place in the goal"

    def simulator(self, count: int) -> Simulator:
        return MarkovSimulator(self, count, shared_physics().advance)

    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return pick_and_place(shared_physics(), rng)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        physics = shared_physics()
        with physics.lock:
            physics.env.reset(seed=int(rng.integers(2**32)))
            return np.concatenate([physics.env.data.qpos, physics.env.data.qvel])

    def diagnostics(self, states: np.ndarray, goal_states: np.ndarray) -> dict[str, np.ndarray]:
        """How far the gripper is from its place in the goal, since success looks at the cube alone."""
        here, there = (shared_physics().gripper_positions_m(rows) for rows in (states, goal_states))
        return {"gripper_distance_m": np.linalg.norm(here - there, axis=1)}

    def meets_stricter_test(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        return self.diagnostics(states, goal_states)["gripper_distance_m"] <= TOLERANCE_M

    def caveat(self, state: np.ndarray, goal_state: np.ndarray) -> str | None:
        distance_m = self.diagnostics(state[None], goal_state[None])["gripper_distance_m"][0]
        if distance_m <= TOLERANCE_M:
            return None
        return (
            f"The cube is in place, but the arm does not match the goal: the gripper is {100 * distance_m:.0f} cm off."
        )

    def describe_miss(self, state: np.ndarray, goal_state: np.ndarray) -> str:
        distance_m = np.linalg.norm(state[CUBE_POSITION] - goal_state[CUBE_POSITION])
        return f"The cube is {100 * distance_m:.1f} cm off, and the limit is {100 * TOLERANCE_M:.0f} cm."

    def handles(self, state: np.ndarray) -> dict[str, np.ndarray]:
        return handles.handles(state)

    def drag(self, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
        return handles.drag(state, handle, place)

    def _render(self, states: np.ndarray, size: int) -> np.ndarray:
        return draw_fast(states, size) if self.quality == "fast" else draw_reference(states, size)

    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        return np.linalg.norm(states[:, CUBE_POSITION] - goal_states[:, CUBE_POSITION], axis=1) <= TOLERANCE_M
