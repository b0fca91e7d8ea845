"""The TwoRoom task."""

import math

import numpy as np

from hijp.tasks.base import MarkovSimulator, Simulator, Task
from hijp.tasks.tworoom.geometry import ARENA_PX, CONTACT_PX, DOOR_HALF_PX, DOOR_Y_PX, HIGH_PX, LOW_PX, WALL_X_PX, move
from hijp.tasks.tworoom.render import render, render_reference

SUCCESS_DISTANCE_PX = 16.0
EPISODE_STEPS = 100
ACTION_NOISE = 2.0


class TwoRoom(Task):
    """Walk to where the goal picture shows the agent, through the door if need be."""

    name = "tworoom"
    state_names = ("x", "y")
    action_size = 2
    caption = "The red dot walks, and the door is the only way between the rooms."
    step_seconds = 0.1
    default_episodes = 3000

    def simulator(self, count: int) -> Simulator:
        return MarkovSimulator(self, count, lambda state, action: np.array(move(*state, *action)))

    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A noisy walk to the door and on to a target in the other room, which ends there or after 100 steps."""
        side = 1 if rng.random() < 0.5 else -1
        (x, y), target = _random_position(side, rng), _random_position(-side, rng)
        states, actions = [(x, y)], []
        for noise_x, noise_y in rng.normal(0, ACTION_NOISE, (EPISODE_STEPS, 2)).tolist():
            aim_x, aim_y = target if side * (x - WALL_X_PX) < 0 else (WALL_X_PX, DOOR_Y_PX)
            distance = max(math.hypot(aim_x - x, aim_y - y), 1e-9)
            wanted = (aim_x - x) / distance + noise_x, (aim_y - y) / distance + noise_y
            actions.append([float(np.float32(min(max(value, -1), 1))) for value in wanted])
            x, y = move(x, y, *actions[-1])
            states.append((x, y))
            if math.dist((x, y), target) < SUCCESS_DISTANCE_PX:
                break
        return np.array(states), np.array(actions, np.float32)

    def describe_miss(self, state: np.ndarray, goal_state: np.ndarray) -> str:
        return f"The dot is {math.dist(state, goal_state):.1f} px off, and the limit is {SUCCESS_DISTANCE_PX:.0f} px."

    def handles(self, state: np.ndarray) -> dict[str, np.ndarray]:
        return {"agent": (state + 0.5) / ARENA_PX}

    def drag(self, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
        x, y = np.clip(place * ARENA_PX - 0.5, LOW_PX, HIGH_PX)
        if abs(x - WALL_X_PX) < CONTACT_PX and abs(y - DOOR_Y_PX) > DOOR_HALF_PX:
            x = WALL_X_PX + np.copysign(CONTACT_PX, x - WALL_X_PX)
        return np.array([x, y])

    def _render(self, states: np.ndarray, size: int) -> np.ndarray:
        return (render_reference if self.quality == "reference" else render)(states, size)

    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        return np.linalg.norm(states - goal_states, axis=1) < SUCCESS_DISTANCE_PX


def _random_position(side: int, rng: np.random.Generator) -> tuple[float, float]:
    """Anywhere clear of the wall in the left room (-1) or the right (1)."""
    return WALL_X_PX + side * rng.uniform(CONTACT_PX, HIGH_PX - WALL_X_PX), rng.uniform(LOW_PX, HIGH_PX)
