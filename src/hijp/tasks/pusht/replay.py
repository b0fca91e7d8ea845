"""Episodes that replay human demonstrations: once as they were, then mirrored, moved and with noise."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from hijp.core.errors import check_range
from hijp.core.groups import group_of
from hijp.tasks.base import EpisodeSource, Trajectory
from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.demonstrations import Demonstration
from hijp.tasks.pusht.geometry import ARENA_CENTRE_PX, ARENA_PX, FLOOR_HALF_PX
from hijp.tasks.pusht.simulator import World

REPLAYS_PER_DEMONSTRATION = 100
SYMMETRIES = tuple(np.diag([x, y])[list(order)] for order in ((0, 1), (1, 0)) for x in (1.0, -1.0) for y in (1.0, -1.0))
"""The matrices (2, 2) that map the square arena onto itself, the identity first."""
_PLACEMENT_DRAWS = 16


@dataclass(frozen=True)
class ReplaySettings:
    """How the replays after a demonstration's first differ from it."""

    symmetry_share: float = 1.0
    """The share of replays that draw one of the arena's eight symmetries, the identity among them."""
    rotation_rad: float = 0.35
    """The demonstration is turned about the arena's centre by up to this, either way."""
    shift_px: float = 25.0
    """It is shifted by up to this along each axis."""
    noise_px: float = 6.0
    """Each replay draws the standard deviation of the noise on its targets from 0 up to this."""

    def __post_init__(self) -> None:
        check_range("The share of symmetric replays", self.symmetry_share, 0, 1)
        check_range("The replays' rotation in radians", self.rotation_rad, 0, math.pi)
        check_range("The replays' shift in pixels", self.shift_px, 0, ARENA_PX)
        check_range("The replays' noise in pixels", self.noise_px, 0, ARENA_PX)


class ReplaySource(EpisodeSource):
    """With N demonstrations, episode i is replay i // N of demonstration i % N. Replay 0 is faithful."""

    def __init__(self, demonstrations: Sequence[Demonstration], settings: ReplaySettings) -> None:
        self.demonstrations = demonstrations
        self.settings = settings
        self.default_episodes = REPLAYS_PER_DEMONSTRATION * len(demonstrations)
        content = hashlib.sha256()
        for demonstration in demonstrations:
            content.update(len(demonstration.states).to_bytes(8, "little"))
            content.update(np.hstack([demonstration.states, demonstration.targets]).astype("<f4").tobytes())
        self.origin = {
            "source": "demonstrations",
            "demonstrations": len(demonstrations),
            "sha256": content.hexdigest(),
            "replay": asdict(settings),
        }

    def episode(self, index: int, rng: np.random.Generator) -> Trajectory:
        variant, number = divmod(index, len(self.demonstrations))
        demonstration = self.demonstrations[number]
        recorded, targets = demonstration.states.astype(np.float64), demonstration.targets[:-1].astype(np.float64)
        start = recorded[0]
        if variant > 0:
            matrix, shift = self._draw_placement(recorded, rng)
            start = _move_state(start, matrix, shift)
            noise = rng.normal(0, rng.uniform(0, self.settings.noise_px), targets.shape)
            targets = np.clip(_move(targets, matrix, shift) + noise, 0, ARENA_PX)  # The pusher ignores the walls.

        world = World([*start, 0, 0])
        states, actions = [world.state], []
        for target in targets.tolist():
            actions.append(world.move_towards(*target))
            states.append(world.state)
        group = group_of(demonstration.targets)
        return Trajectory(np.array(states), np.array(actions, np.float32), group, augmented=variant > 0)

    def _draw_placement(self, recorded: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A matrix (2, 2) and shift (2,) that keep the start, and the block's recorded path, between the walls."""
        settings = self.settings
        symmetry = SYMMETRIES[rng.integers(len(SYMMETRIES)) if rng.random() < settings.symmetry_share else 0]
        corners = geometry.block_points(recorded[:, 2:], np.array(geometry.BAR + geometry.STEM))
        parts = np.vstack([recorded[:1, :2], corners[0]]), corners.reshape(-1, 2)
        # Where the person pressed the block into a wall, a replay may press it as far, and no further.
        limits = [max(FLOOR_HALF_PX, np.abs(points - ARENA_CENTRE_PX).max()) for points in parts]
        for _ in range(_PLACEMENT_DRAWS):
            angle = rng.uniform(-settings.rotation_rad, settings.rotation_rad)
            matrix = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) @ symmetry
            shift = rng.uniform(-settings.shift_px, settings.shift_px, 2)
            reaches = (np.abs(_move(points, matrix, shift) - ARENA_CENTRE_PX).max() for points in parts)
            if all(reach <= limit for reach, limit in zip(reaches, limits, strict=True)):
                return matrix, shift
        return symmetry, np.zeros(2)


def _move(points: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return (points - ARENA_CENTRE_PX) @ matrix.T + (ARENA_CENTRE_PX + shift)


def _move_state(state: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Move a state (5,). The T is its own mirror image, so the direction of its stem settles its angle."""
    stem_x, stem_y = matrix @ (-math.sin(state[4]), math.cos(state[4]))
    return np.append(_move(state[:4].reshape(2, 2), matrix, shift), math.atan2(-stem_x, stem_y) % math.tau)
