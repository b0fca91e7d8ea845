"""Reacher's frames: as MuJoCo draws them, or with the arm painted over a stored picture of the arena."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from hijp.tasks.camera import Camera
from hijp.tasks.reacher.physics import load_model

_PUBLISHED_SIZE = 224
_BLUR_PX = 6**-0.5  # The spread of the bilinear filter that shrinks the published frames.
_SAMPLES_PER_PX = 128
_BATCH_PIXELS = 2**20

# A part's colour is its material's, times ambient + diffuse * (how far its surface faces up), plus a highlight.
_AMBIENT, _DIFFUSE, _HIGHLIGHT, _SHININESS = 0.4, 1.5, 0.2, 64


def draw_reference(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 4) as uint8 (B, size, size, 3), the way that the published frames were made."""
    return _photograph(states[:, :2], size, arm=True)


def draw_fast(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 4) as uint8 (B, size, size, 3), with OpenGL used once for each size."""
    arena, parts = _prepare(size)
    frames = np.repeat(arena[None], len(states), axis=0)
    batch = max(_BATCH_PIXELS // size**2, 1)
    for first in range(0, len(states), batch):
        angles = np.cumsum(states[first : first + batch, :2], axis=1)
        upper, lower = np.stack([np.cos(angles), -np.sin(angles)], axis=-1).swapaxes(0, 1)  # Rows count downward.
        for part in parts:
            centres = (size - 1) / 2 + part.upper_px * upper + part.lower_px * lower
            part.paint(frames[first : first + batch], centres, lower if part.lower_px else upper)
    return frames


@dataclass(frozen=True)
class _Part:
    """A capsule seen from above. Its centre lies `upper_px` along the upper link and `lower_px` along the lower."""

    upper_px: float
    lower_px: float
    half_length_px: float
    profile: np.ndarray
    """Premultiplied RGB (0..255) and opacity (0..1) by distance from the axis, float32 (N, 4)."""

    def paint(self, frames: np.ndarray, centres: np.ndarray, directions: np.ndarray) -> None:
        """Blend into frames (B, size, size, 3), given centres (B, 2) and unit axes (B, 2) as (column, row)."""
        size = frames.shape[1]
        width = min(int(2 * (self.half_length_px + len(self.profile) / _SAMPLES_PER_PX)) + 2, size)
        corners = np.ceil(centres - width / 2).clip(0, size - width).astype(int)
        offsets = ((corners - centres)[..., None] + np.arange(width)).astype(np.float32)
        x, y = offsets[:, 0, None, :], offsets[:, 1, :, None]
        cos, sin = directions.astype(np.float32).T[..., None, None]
        along = np.maximum(np.abs(x * cos + y * sin) - np.float32(self.half_length_px), 0)
        samples = np.sqrt(along**2 + (y * cos - x * sin) ** 2) * _SAMPLES_PER_PX
        near = samples < len(self.profile)
        frame, row, column = np.nonzero(near)
        where = frame, row + corners[frame, 1], column + corners[frame, 0]
        paint = self.profile[samples[near].astype(int)]
        frames[where] = frames[where] * (1 - paint[:, 3:]) + paint[:, :3] + 0.5


@functools.cache
def _camera() -> Camera:
    return Camera(load_model(), "fixed")


def _photograph(angles: np.ndarray, size: int, arm: bool) -> np.ndarray:
    camera = _camera()
    frames = np.empty((len(angles), size, size, 3), np.uint8)
    with camera.open(max(size, _PUBLISHED_SIZE)):
        for name in ("root", "arm", "hand", "finger"):
            camera.model.geom(name).group = 0 if arm else 5
        for frame, qpos in zip(frames, angles, strict=True):
            frame[:] = np.asarray(Image.fromarray(camera.draw(qpos)).resize((size, size), Image.Resampling.BILINEAR))
    return frames


@functools.lru_cache(maxsize=8)
def _prepare(size: int) -> tuple[np.ndarray, list[_Part]]:
    """The empty arena (size, size, 3), and the arm's parts from the lowest to the topmost."""
    arena = _photograph(np.zeros((1, 2)), size, arm=False)[0]
    camera = _camera()
    model = camera.model
    height_m = model.body("arm").pos[2]
    px_per_m = camera.project(np.array([1, 0, height_m]), size)[0] - (size - 1) / 2
    elbow_m = model.body("hand").pos[0]

    def part(name: str, upper_m: float, lower_m: float, shape: str) -> _Part:
        geom = model.geom(name)
        profile = _profile(geom.size[0] * px_per_m, model.mat_rgba[geom.matid[0], :3], shape)
        half_length_m = geom.size[1] if shape == "tube" else 0.0
        return _Part(upper_m * px_per_m, lower_m * px_per_m, half_length_m * px_per_m, profile)

    return arena, [
        part("arm", model.geom("arm").pos[0], 0, "tube"),
        part("hand", elbow_m, model.geom("hand").pos[0], "tube"),
        part("finger", elbow_m, model.body("finger").pos[0], "ball"),
        part("root", 0, 0, "disc"),
    ]


def _profile(radius_px: float, colour: np.ndarray, shape: str) -> np.ndarray:
    """Shade a tube, ball or disc on a fine grid, blur it as a pixel does, and cut it from the middle outward."""
    reach_px = radius_px + 3 * _BLUR_PX
    cells = 96
    grid = np.linspace(-reach_px, reach_px, 2 * cells + 1)
    squared = (grid[None] ** 2 + (shape != "tube") * grid[:, None] ** 2) / radius_px**2
    upward = np.sqrt(1 - (shape != "disc") * squared.clip(max=1))[..., None]
    rgb = 255 * (colour * (_AMBIENT + _DIFFUSE * upward) + _HIGHLIGHT * upward**_SHININESS).clip(max=1)
    sharp = np.dstack([rgb, np.ones_like(upward)]) * (squared < 1)[..., None]
    cut = cv2.GaussianBlur(sharp.astype(np.float32), (0, 0), _BLUR_PX * cells / reach_px)[cells, cells:]
    distances_px = np.arange(0.5, reach_px * _SAMPLES_PER_PX) / _SAMPLES_PER_PX
    return np.stack([np.interp(distances_px, grid[cells:], channel) for channel in cut.T], axis=1).astype(np.float32)
