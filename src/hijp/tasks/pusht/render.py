"""Pictures of PushT."""

import math
from functools import lru_cache

import numpy as np

from hijp.tasks.drawing import Colour, Layers, Sprite, band, disc, draw, edge, paint, pixel_centres
from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.geometry import ARENA_PX, BAR_END_PX, BAR_HALF_PX, GRAVITY_Y_PX, STEM_END_PX, STEM_HALF_PX

WALL, DECORATION = (211, 211, 211), (144, 238, 144)
BLOCK, BLOCK_OUTLINE = (143, 163, 184), (119, 136, 153)
PUSHER, PUSHER_OUTLINE = (78, 126, 255), (65, 105, 225)
DECORATION_POSE = (256.0, 256.0, math.pi / 4)

# Fitted to the published frames, whose outlines straddle the true edges and whose polygons lie a little off centre.
_WALL_HALF_PX = 2.75
_DECORATION_GROWTH_PX = 0.35
_OUTLINE_OUT_PX, _OUTLINE_IN_PX = 2.35, 2.2
_PUSHER_OUT_PX, _PUSHER_IN_PX = 14.75, 11.0
_SHIFT_PX = 0.5


def render(states: np.ndarray, size: int) -> np.ndarray:
    """Draw states (B, 7) as uint8 RGB (B, size, size, 3)."""
    pixel = ARENA_PX / size
    states = np.hstack([np.clip(states[:, :4], -ARENA_PX, 2 * ARENA_PX), states[:, 4:5]])  # Far enough to be unseen.
    pushers = states[:, :2, None, None].astype(np.float32)
    angles = states[:, 4, None, None]
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    def pusher(x: np.ndarray, y: np.ndarray, rows: slice) -> Layers:
        distance = np.sqrt(x * x + y * y)
        shown = 1 - _walls(x + pushers[rows, 0], y + pushers[rows, 1], pixel)  # The pusher passes under the walls.
        whole, inner = (shown * disc(distance, radius, pixel) for radius in (_PUSHER_OUT_PX, _PUSHER_IN_PX))
        return _outlined(whole, inner, PUSHER_OUTLINE, PUSHER)

    def block(x: np.ndarray, y: np.ndarray, rows: slice) -> Layers:
        across = cos[rows] * x + sin[rows] * y
        along = (cos[rows] * y + GRAVITY_Y_PX) - sin[rows] * x
        whole = _tee(across, along, _OUTLINE_OUT_PX, 0, pixel)
        return _outlined(whole, _tee(across, along, -_OUTLINE_IN_PX, _OUTLINE_IN_PX, pixel), BLOCK_OUTLINE, BLOCK)

    centres = geometry.block_points(states[:, 2:5], np.array([[0, GRAVITY_Y_PX]]))[:, 0]
    # The tent is square and turns with the block, so at a corner it reaches further than the one pixel allowed for.
    block_radius = geometry.BLOCK_RADIUS_PX + math.sqrt(2) * _OUTLINE_OUT_PX + (math.sqrt(2) - 1) * pixel
    sprites = Sprite(states[:, :2], _PUSHER_OUT_PX, pusher), Sprite(centres + _SHIFT_PX, block_radius, block)
    return draw(_background(size), ARENA_PX, sprites)


def _tee(across: np.ndarray, along: np.ndarray, growth: float, seam: float, pixel: float) -> np.ndarray:
    """Coverage by the T, with every edge moved out by `growth` and a gap of twice `seam` between bar and stem."""
    across = np.abs(across)
    bar = edge(BAR_HALF_PX + growth - across, pixel) * band(along, -growth, BAR_END_PX + growth, pixel)
    stem = band(across, -STEM_HALF_PX - growth, STEM_HALF_PX + growth, pixel)
    return bar + stem * band(along, BAR_END_PX + growth + 2 * seam, STEM_END_PX + growth, pixel)


def _outlined(whole: np.ndarray, inner: np.ndarray, outline: Colour, fill: Colour) -> Layers:
    """The two coats that leave `inner` of each pixel filled, and the rest of `whole` in the outline's colour."""
    return ((whole - inner) / np.maximum(1 - inner, 1e-4), outline), (inner, fill)


def _walls(x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Coverage by the four walls."""

    def between(position: np.ndarray, growth: float) -> np.ndarray:
        inside = band(position - _SHIFT_PX, geometry.WALL_LOW_PX - growth, geometry.WALL_HIGH_PX + growth, pixel)
        return inside / band(position, 0, ARENA_PX, pixel)  # At the rim, part of the tent hangs off the picture.

    outer, inner = (between(x, growth) * between(y, growth) for growth in (_WALL_HALF_PX, -_WALL_HALF_PX))
    return outer - inner


@lru_cache(maxsize=8)
def _background(size: int) -> np.ndarray:
    pixel = ARENA_PX / size
    position = pixel_centres(size, ARENA_PX)
    centre_x, centre_y, angle = DECORATION_POSE
    x, y = position - (centre_x + _SHIFT_PX), position[:, None] - (centre_y + _SHIFT_PX)
    cos, sin = math.cos(angle), math.sin(angle)
    decoration = _tee(cos * x + sin * y, cos * y - sin * x, _DECORATION_GROWTH_PX, 0, pixel)
    walls = _walls(position, position[:, None], pixel)
    return paint(np.full((size, size, 3), 255, np.uint8), [(decoration, DECORATION), (walls, WALL)])
