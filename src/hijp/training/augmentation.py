"""What a real camera may do to a picture, drawn at random for training. Evaluation has its own, written apart."""

import cmath

import cv2
import numpy as np

from hijp.nets.robust import POSE_UNIT

_REFERENCE_PX = 64
_POSE_LIMITS = np.array([0.11, 0.11, 0.075, 0.06])  # As POSE_UNIT describes, before the division.
_BORDERS = (cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101, cv2.BORDER_CONSTANT)
_MOST_SHAPES, _SUBPIXELS = 4, 4
_OUTLINES = [[cmath.rect(1, cmath.tau * (i + 0.5) / sides) for i in range(sides)] for sides in (3, 4, 4, 5, 10, 10)]
_UNTOUCHED_SHARE = 0.12


class Augmenter:
    """Changes pictures of one camera. Its usual `background` (H, W, 3) lets stray objects lie under moving things."""

    def __init__(self, background: np.ndarray) -> None:
        self._background = background
        self._height, self._width = background.shape[:2]
        self._noise = np.random.default_rng(0).standard_normal(16 * background.size, np.float32)
        self._shade_knots = np.stack(np.meshgrid(np.linspace(-1, 1, 8), np.linspace(-1, 1, 8)), -1)

    def __call__(self, pictures: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Changed copies of pictures (N, H, W, 3), and the camera's pose (N, 4) in each."""
        count = len(pictures)
        touched = rng.random(count) > _UNTOUCHED_SHARE
        cluttered, moved, lit, blurred, noisy, compressed = (
            touched & (rng.random(count) < share) for share in (0.75, 0.8, 0.85, 0.25, 0.6, 0.15)
        )
        poses = rng.uniform(-1, 1, (count, 4)) * _POSE_LIMITS * moved[:, None]
        warps, curves, shades = self._warps(poses), _tone_curves(count, rng), self._shades(count, rng)
        draws, size = rng.random((count, 6)), (self._width, self._height)
        changed = np.empty_like(pictures)
        for row, picture in enumerate(pictures):
            border, grey, blur, noise, place, quality = draws[row].tolist()
            if cluttered[row]:
                picture = self._clutter(picture, rng)
            if moved[row]:
                flags, mode = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, _BORDERS[int(border * 3.5)]
                picture = cv2.warpAffine(picture, warps[row], size, None, flags, mode, [255 * grey**3] * 3)
            if blurred[row]:
                picture = cv2.GaussianBlur(picture, (5, 5), 0.3 + 0.7 * blur**2)
            if lit[row]:
                shade = cv2.cvtColor(cv2.resize(shades[row], size), cv2.COLOR_GRAY2RGB)
                picture = cv2.multiply(cv2.LUT(picture, curves[row]), shade, dtype=cv2.CV_8U)
            if noisy[row]:
                grain = self._noise[int(place * 15 * picture.size) :][: picture.size].reshape(picture.shape)
                picture = cv2.addWeighted(picture, 1, grain, 7 * noise, 0, dtype=cv2.CV_8U)
            if compressed[row]:
                options = [cv2.IMWRITE_JPEG_QUALITY, 75 + int(24 * quality)]
                picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture[..., ::-1], options)[1], 1))[..., ::-1]
            changed[row] = picture
        return changed, (poses / POSE_UNIT).astype(np.float32)

    def strange(self, pictures: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pictures that no controller should act on: swapped colours, a covered lens, another view or another scene."""
        size, strange = (self._width, self._height), np.empty_like(pictures)
        for row, picture in enumerate(pictures):
            kind, swapped = rng.random(), picture[..., np.roll([2, 1, 0], rng.choice([0, 0, 1, 2]))]
            if kind < 0.5 and (cv2.absdiff(swapped, picture) > 48).mean() > 0.001:
                strange[row] = swapped
            elif kind < 0.62:
                strange[row] = rng.integers(256, size=3) * rng.choice([0, 0.1, 1])
            elif kind < 0.7:
                strange[row] = 255 - picture
            elif kind < 0.8:
                top, left = (rng.integers(side // 2) for side in picture.shape[:2])
                strange[row] = cv2.resize(picture[top:, left:][: self._height // 2, : self._width // 2], size)
            else:
                tones = rng.integers(256, size=(*rng.integers(1, 12, 2), 3))
                scene = np.clip(self._background.mean((0, 1)) + rng.random() * (tones - 128), 0, 255).astype(np.uint8)
                strange[row] = self._clutter(cv2.resize(scene, size, interpolation=int(rng.integers(2))), rng, 0.0)
        return strange

    def _warps(self, poses: np.ndarray) -> np.ndarray:
        """(N, 2, 3): where each new pixel lay in the old picture."""
        x, y, turn, zoom = poses.T
        cos, sin = (1 + zoom) * np.cos(turn), (1 + zoom) * np.sin(turn)
        linear = np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)
        centre = (np.array([self._width, self._height]) - 1) / 2
        shift = centre - linear @ centre + np.stack([x, y], 1) * max(self._width, self._height) / 2
        return np.concatenate([linear, shift[..., None]], 2)

    def _shades(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(N, 8, 8) gains: light that falls off to one side, gently or at a shadow's edge, and in patches."""
        angle, depth, edge, patchy = rng.random((4, count, 1, 1))
        along = self._shade_knots[..., 0] * np.cos(7 * angle) + self._shade_knots[..., 1] * np.sin(7 * angle)
        falling = np.clip(0.5 + along * (0.4 + 2 * edge**6), 0, 1)
        patches = np.stack([cv2.resize(each, (8, 8)) for each in rng.random((count, 3, 3))])
        return ((1 - 0.35 * depth * falling) * (1 - 0.3 * patchy**2 * patches)).astype(np.float32)

    def _clutter(self, picture: np.ndarray, rng: np.random.Generator, under_share: float = 0.85) -> np.ndarray:
        cluttered, scale = picture.copy(), max(self._height, self._width) / _REFERENCE_PX
        shapes = rng.random((rng.integers(1, _MOST_SHAPES + 1), 10)).tolist()
        for x, y, size, stretch, angle, kind, smooth, *colour in shapes:
            outline, turn = _OUTLINES[int(kind * len(_OUTLINES))], cmath.rect(scale * (1.2 + 4.5 * size), 7 * angle)
            centre, squash = complex(x * self._width, y * self._height), 1 - 0.7 * stretch**2
            corners = [(centre + turn * complex(each.real, squash * each.imag)) * 2**_SUBPIXELS for each in outline]
            points = np.array([(each.real, each.imag) for each in corners], np.int32)
            line = cv2.LINE_AA if smooth < 0.7 else cv2.LINE_8
            colour = [255 * each for each in colour]
            cv2.fillConvexPoly(cluttered, points, colour, line, _SUBPIXELS)
        if rng.random() < under_share:
            moving = cv2.bitwise_not(cv2.inRange(cv2.absdiff(picture, self._background), (0, 0, 0), (32, 32, 32)))
            cv2.copyTo(picture, moving, cluttered)
        return cluttered


def _tone_curves(count: int, rng: np.random.Generator) -> np.ndarray:
    """(N, 1, 256, 3) levels: another exposure, white balance, gamma and haze."""
    gains = rng.uniform(0.55, 1.25, (count, 1, 1)) * rng.uniform(0.84, 1.16, (count, 1, 3))
    gammas, haze = np.exp(rng.uniform(-0.27, 0.27, (count, 1, 1))), 0.15 * rng.random((count, 1, 1)) ** 4
    levels = haze + (1 - haze) * np.linspace(0, 1, 256)[:, None] ** gammas
    return ((255 * gains).astype(np.float32) * levels.astype(np.float32))[:, None]
