"""A scripted pusher that takes the block from one random pose to the next.

It works in the block's own frame, measured from the centre of gravity, with points as complex numbers. Without
friction, a push along the normal n at the point r moves the block along n and turns it by cross(r, n) · mass / moment
for each pixel. The pusher takes the push that most reduces the pose error for the walk that it costs.
"""

import cmath
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.geometry import ARENA_CENTRE_PX, GRAVITY_Y_PX, PUSHER_RADIUS_PX
from hijp.tasks.pusht.simulator import BLOCK_MASS, BLOCK_MOMENT, State, World

EPISODE_STEPS = 200
REACHED_PX, REACHED_RAD = 10.0, 0.15
PATIENCE_STEPS = 150

_TURN_PX = math.sqrt(BLOCK_MOMENT / BLOCK_MASS)  # A radian of error counts as this many pixels.
_STAND_OFF_PX = PUSHER_RADIUS_PX + 13
_CLEAR_PX = PUSHER_RADIUS_PX + 6
_WALK_LEAD_PX, _PUSH_LEAD_PX = 48.0, 24.0
_ALIGNED_PX = 10.0
_WALK_COST_PX = 500.0  # A walk this long halves a push's worth.
_KEEP_SHARE = 0.55  # A push goes on while it gains this share of what the best one would.
_COAST_S = 0.1  # Walks are planned from where the pusher's velocity carries it in this time.
_RESPONSE = 0.6  # The share of a change of course made in one step: a hand does not turn at once.
_NOISE_PX = 2.0

# Points on the right half of the outline, with their inward normals.
_HALF_CONTACTS = (
    (0, 1j), (25, 1j), (50, 1j), (60 + 15j, -1), (50 + 30j, -1j),
    (15 + 52j, -1), (15 + 80j, -1), (15 + 108j, -1), (120j, -1j),
)  # fmt: skip
_HALF_CORNERS = (80 - 20j, 80 + 50j, 35 + 140j)


@dataclass(frozen=True)
class _Map:
    """Waypoints round the block. The first of them each stand off one contact."""

    touches: np.ndarray
    """(C,) the pusher's centre at each contact."""
    normals: np.ndarray
    turns: np.ndarray
    """(C,) radians turned per pixel pushed."""
    lengths: np.ndarray
    """(C,) the pose's motion per pixel pushed, with the turn counted in pixels."""
    waypoints: np.ndarray
    walks_px: np.ndarray
    """(W, W) the lengths of the shortest clear walks."""


@cache
def _map() -> _Map:
    mirrored = [(-point.conjugate(), -normal.conjugate()) for point, normal in _HALF_CONTACTS if point.real]
    points, normals = np.array([*_HALF_CONTACTS, *mirrored]).T
    points = points - 1j * GRAVITY_Y_PX
    corners = np.array(_HALF_CORNERS) - 1j * GRAVITY_Y_PX
    waypoints = np.concatenate([points - _STAND_OFF_PX * normals, corners, -corners.conj()])
    walks = np.array([[abs(a - b) if _is_clear(a, b) else np.inf for b in waypoints] for a in waypoints])
    for via in range(len(waypoints)):
        walks = np.minimum(walks, walks[:, via, None] + walks[via])
    turns = (points.conj() * normals).imag / _TURN_PX**2
    return _Map(points - PUSHER_RADIUS_PX * normals, normals, turns, np.hypot(1, _TURN_PX * turns), waypoints, walks)


def _distance(point: complex) -> float:
    return geometry.block_distance(point.real, point.imag + GRAVITY_Y_PX)


def _is_clear(start: complex, end: complex) -> bool:
    """Whether a straight walk keeps its distance from the block, or at least gets no closer than it starts."""
    length, walked = abs(end - start), 0.0
    distance = _distance(start)
    least = min(_CLEAR_PX, distance - 0.5)
    while (walked := walked + max(distance - least, 6.0)) < length:
        distance = _distance(start + (end - start) * (walked / length))
        if distance < least:
            return False
    return True


class ScriptedPusher:
    """Chooses the pusher's target at each step, and a new pose for the block once it is reached or given up."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.reached = 0
        self.abandoned = 0
        self.pushing = False
        self._rng = rng
        self._pace = rng.uniform(0.6, 1.3)
        self._lead = 0j
        self._contact: int | None = None
        self._steps = 0
        self._draw_goal()

    def target(self, state: State) -> complex:
        """The point of the arena to send the pusher to."""
        heading = cmath.rect(1, state[4])
        centre = complex(*state[2:4]) + 1j * GRAVITY_Y_PX * heading
        shift, turn = self._error(centre, state[4])
        done = abs(shift) < REACHED_PX and abs(turn) < REACHED_RAD
        if done or self._steps == PATIENCE_STEPS:
            self.reached += done
            self.abandoned += not done
            self._draw_goal()
            shift, turn = self._error(centre, state[4])
        self._steps += 1

        chart = _map()
        pusher = (complex(*state[:2]) - centre) / heading
        # How many pixels of error each push removes before it starts to add some.
        gains = ((shift * chart.normals.conj()).real + _TURN_PX**2 * turn * chart.turns) / chart.lengths
        if self._contact is None or gains[self._contact] < _KEEP_SHARE * gains.max():
            self._contact = self._choose(gains, pusher, centre, heading)

        touch, normal = complex(chart.touches[self._contact]), complex(chart.normals[self._contact])
        offset = (pusher - touch) / normal
        self.pushing = abs(offset.imag) < _ALIGNED_PX and -2 * PUSHER_RADIUS_PX < offset.real < _ALIGNED_PX / 2
        if self.pushing:
            local = touch + normal * min(_PUSH_LEAD_PX * self._pace, 3 + 0.7 * gains[self._contact])
        else:
            coasted = pusher + _COAST_S * complex(*state[5:]) / heading
            way = self._next_waypoint(coasted if _distance(coasted) > PUSHER_RADIUS_PX else pusher) - pusher
            local = pusher + way * min(1, _WALK_LEAD_PX * self._pace / max(abs(way), 1))
        self._lead += _RESPONSE * ((local - pusher) * heading - self._lead)
        return complex(*state[:2]) + self._lead

    def _draw_goal(self) -> None:
        self.goal_centre = complex(*self._rng.uniform(140, 371, 2))
        self.goal_angle = self._rng.uniform(0, math.tau)
        self._contact, self._steps = None, 0

    def _error(self, centre: complex, angle: float) -> tuple[complex, float]:
        """The shift, in the block's frame, and the turn that lead to the goal."""
        return (self.goal_centre - centre) * cmath.rect(1, -angle), math.remainder(self.goal_angle - angle, math.tau)

    def _choose(self, gains: np.ndarray, pusher: complex, centre: complex, heading: complex) -> int:
        chart = _map()
        walks = chart.walks_px[np.abs(chart.waypoints - pusher).argmin(), : len(gains)]
        places = centre + chart.touches * heading - ARENA_CENTRE_PX * (1 + 1j)
        inside = np.maximum(np.abs(places.real), np.abs(places.imag)) < geometry.FLOOR_HALF_PX
        return int(np.where(inside, gains / (_WALK_COST_PX + walks), -np.inf).argmax())

    def _next_waypoint(self, pusher: complex) -> complex:
        """The waypoint in plain sight that gives the shortest walk to the chosen contact."""
        chart = _map()
        legs = np.abs(chart.waypoints - pusher)
        remaining = chart.walks_px[self._contact]
        # The legs count for a little less, so that of two waypoints on one route the farther wins.
        for waypoint in chart.waypoints[np.argsort(0.9 * legs + remaining)].tolist():
            if _is_clear(pusher, waypoint):
                return waypoint
        return chart.waypoints[legs.argmin()]


def random_start(rng: np.random.Generator) -> list[float]:
    """A state at rest, with the block clear of the walls and the pusher clear of the block."""
    centre, angle = complex(*rng.uniform(100, 411, 2)), rng.uniform(0, math.tau)
    heading = cmath.rect(1, angle)
    block = centre - 1j * GRAVITY_Y_PX * heading
    while True:
        pusher = complex(*rng.uniform(50, 461, 2))
        if _distance((pusher - centre) / heading) > _CLEAR_PX:
            return [pusher.real, pusher.imag, block.real, block.imag, angle, 0.0, 0.0]


def scripted_episode(rng: np.random.Generator, pusher: ScriptedPusher | None = None) -> tuple[np.ndarray, np.ndarray]:
    """States (T + 1, 7) and actions (T, 2) of one episode. Pass a `pusher` to read its tally afterwards."""
    pusher = pusher or ScriptedPusher(rng)
    world = World(random_start(rng))
    states, actions = [world.state], []
    for noise_x, noise_y in rng.normal(0, rng.uniform(0, _NOISE_PX), (EPISODE_STEPS, 2)).tolist():
        target = pusher.target(world.state)
        x, y = (min(max(value, 0), geometry.ARENA_PX) for value in (target.real + noise_x, target.imag + noise_y))
        actions.append(world.move_towards(x, y))
        states.append(world.state)
    return np.array(states), np.array(actions, np.float32)
