"""The physics of PushT, in pymunk."""

import math
from collections.abc import Sequence

import numpy as np
import pymunk

from hijp.tasks.base import Simulator
from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.geometry import ACTION_SCALE_PX, PUSHER_RADIUS_PX

State = tuple[float, ...]
"""Pusher x and y; block x, y and angle; pusher vx and vy."""

SUBSTEPS = 10
SUBSTEP_S = 0.01
STIFFNESS, DAMPING = 100.0, 20.0
BLOCK_MASS, BLOCK_MOMENT = 1.0, 3000.0


class World:
    """One arena, built afresh from a state, so that no contact from an earlier one can carry over.

    With `skip_idle`, steps in which the pusher cannot reach a resting block do not enter pymunk.
    """

    def __init__(self, state: Sequence[float], skip_idle: bool = True) -> None:
        self.state: State = tuple(map(float, state))
        self._skip_idle = skip_idle
        self._resting = False

        self._space = pymunk.Space()
        self._space.damping = 0
        low, high = geometry.WALL_LOW_PX, geometry.WALL_HIGH_PX
        walls = (
            ((low, high), (low, low)),
            ((low, low), (high, low)),
            ((high, low), (high, high)),
            ((low, high), (high, high)),
        )
        self._space.add(*(pymunk.Segment(self._space.static_body, *ends, geometry.WALL_RADIUS_PX) for ends in walls))

        pusher_x, pusher_y, block_x, block_y, angle = self.state[:5]
        self._pusher = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        self._pusher.position = pusher_x, pusher_y
        self._space.add(self._pusher, pymunk.Circle(self._pusher, PUSHER_RADIUS_PX))

        self._block = pymunk.Body(BLOCK_MASS, BLOCK_MOMENT)
        self._block.center_of_gravity = 0, geometry.GRAVITY_Y_PX
        self._block.angle = angle  # Before the position: a body turns about its centre of gravity, not its origin.
        self._block.position = block_x, block_y
        self._space.add(self._block, pymunk.Poly(self._block, geometry.BAR), pymunk.Poly(self._block, geometry.STEM))
        self._pose = (*self._block.position, self._block.angle)

    def step(self, action_x: float, action_y: float) -> State:
        """Drive the pusher for 0.1 s towards its position plus 100 px times the action."""
        x, y, _, _, _, vx, vy = self.state
        start = x, y
        target_x, target_y = x + ACTION_SCALE_PX * action_x, y + ACTION_SCALE_PX * action_y
        velocities, path = [], []
        for _ in range(SUBSTEPS):  # The pusher is kinematic: nothing that it hits changes its path.
            vx += (STIFFNESS * (target_x - x) - DAMPING * vx) * SUBSTEP_S
            vy += (STIFFNESS * (target_y - y) - DAMPING * vy) * SUBSTEP_S
            x += vx * SUBSTEP_S
            y += vy * SUBSTEP_S
            velocities.append((vx, vy))
            path.append((x, y))

        if not (self._resting and self._stays_clear(path)):
            pusher, advance = self._pusher, self._space.step
            if self._resting:
                pusher.position = start
            for velocity in velocities:
                pusher.velocity = velocity
                advance(SUBSTEP_S)
            before, self._pose = self._pose, (*self._block.position, self._block.angle)
            # A whole step without a touch also outlasts pymunk's memory of contacts, which is three substeps.
            self._resting = self._skip_idle and self._pose == before and self._stays_clear(path)

        block_x, block_y, angle = self._pose
        self.state = x, y, block_x, block_y, angle % math.tau, vx, vy
        return self.state

    def move_towards(self, target_x: float, target_y: float) -> tuple[float, float]:
        """Step towards a point of the arena. Returns the action applied, which float32 holds exactly."""
        action_x = float(np.float32((target_x - self.state[0]) / ACTION_SCALE_PX))
        action_y = float(np.float32((target_y - self.state[1]) / ACTION_SCALE_PX))
        self.step(action_x, action_y)
        return action_x, action_y

    def _stays_clear(self, path: list[tuple[float, float]]) -> bool:
        """Whether the pusher misses the block, where it now lies, at every point of a path."""
        block_x, block_y, angle = self._pose
        cos, sin = math.cos(angle), math.sin(angle)
        safe_x = safe_y = safe_radius = 0.0
        for x, y in path:
            if math.hypot(x - safe_x, y - safe_y) >= safe_radius:
                dx, dy = x - block_x, y - block_y
                gap = geometry.block_distance(cos * dx + sin * dy, cos * dy - sin * dx) - PUSHER_RADIUS_PX
                safe_x, safe_y, safe_radius = x, y, gap - 1e-6
                if safe_radius <= 0:
                    return False
        return True


class PushTSimulator(Simulator):
    """A world for each copy."""

    def _restore(self, states: np.ndarray) -> None:
        self._worlds = [World(state) for state in states.tolist()]

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> None:
        for row, action in zip(rows.tolist(), actions[rows].tolist(), strict=True):
            self._worlds[row].step(*action)

    def _read(self) -> np.ndarray:
        return np.array([world.state for world in self._worlds])
