"""Pictures of TwoRoom."""

from functools import lru_cache

import numpy as np
from PIL import Image

from hijp.tasks.drawing import Layers, Sprite, draw
from hijp.tasks.tworoom import geometry
from hijp.tasks.tworoom.geometry import AGENT_RADIUS_PX, ARENA_PX, BORDER_PX

AGENT = (255, 0, 0)
_LINE_PX = 4
_VISIBLE_SIGMAS = 3.6  # Further out, the dot changes a pixel by less than half a level.


def render(states: np.ndarray, size: int) -> np.ndarray:
    """Draw states (B, 2) as uint8 RGB (B, size, size, 3), straight at that size."""
    # Shrinking with a tent filter widens the dot by the tent's variance, and dims it to match.
    variance = AGENT_RADIUS_PX**2 + max((ARENA_PX / size) ** 2 - 1, 0) / 6
    peak = AGENT_RADIUS_PX**2 / variance

    def dot(x: np.ndarray, y: np.ndarray, rows: slice) -> Layers:
        return [(peak * np.exp(x * x * (-0.5 / variance)) * np.exp(y * y * (-0.5 / variance)), AGENT)]

    centres = _bounded(states) + 0.5  # A state counts pixels, so 0 is the middle of the first.
    return draw(_background(size), ARENA_PX, [Sprite(centres, _VISIBLE_SIGMAS * variance**0.5, dot)])


def render_reference(states: np.ndarray, size: int) -> np.ndarray:
    """The same as the published frames were made: drawn at 224 px, rounded down, then resized."""
    frames = np.empty((len(states), size, size, 3), np.uint8)
    room = _background(ARENA_PX).astype(np.float32)
    colour = np.array(AGENT, np.float32)
    for frame, position in zip(frames, _bounded(states).astype(np.float32), strict=True):
        squares = (np.arange(ARENA_PX, dtype=np.float32) - position[:, None]) ** 2
        dot = np.exp((squares[0] + squares[1, :, None]) / (-2 * AGENT_RADIUS_PX**2))[..., None]
        frame[:] = _resize((room * (1 - dot) + colour * dot).astype(np.uint8), size)
    return frames


def _bounded(states: np.ndarray) -> np.ndarray:
    """States too far out to be seen, brought within what float32 can square."""
    return np.clip(states, -ARENA_PX, 2 * ARENA_PX)


def _resize(picture: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(Image.fromarray(picture).resize((size, size), Image.Resampling.BILINEAR))


@lru_cache(maxsize=8)
def _background(size: int) -> np.ndarray:
    index = np.arange(ARENA_PX)
    inset = np.minimum(index, index[::-1])
    line = (inset >= BORDER_PX - _LINE_PX) & (inset < BORDER_PX)
    wall = np.abs(index - geometry.WALL_X_PX) <= geometry.WALL_HALF_PX
    door = np.abs(index - geometry.DOOR_Y_PX) <= geometry.DOOR_HALF_PX
    room = np.full((ARENA_PX, ARENA_PX, 3), 255, np.uint8)
    room[line | line[:, None] | (wall & ~door[:, None])] = 0
    return _resize(room, size)
