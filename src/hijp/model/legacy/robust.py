"""The robust encoder, which learnt where objects are through changes of light, camera pose and clutter."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.nets.base import FrameEncoder
from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, shape_features

_POSE_UNIT = 0.05
"""A camera's pose is its shift (x, y) in half the longer side, its turn in radians and its zoom, all over this."""
_FINE, _COARSE, _LAYOUT_CHANNELS, _LAYOUT_FEATURES, _ODDITIES = 16, 32, 16, 64, 8
_DARK_LEVELS = 4.0
_FAINTEST_LOGIT = -40.0  # Fainter ones give denormal numbers, on which processors crawl.


class _Camera(nn.Module):
    """One camera's convolutions. Softmax maps find things, and their moments are turned back by the camera's pose."""

    powers: Tensor
    unwarp: Tensor

    def __init__(self, height: int, width: int, maps: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(3, _FINE, 4, 2, 1)
        self.coarse = nn.Conv2d(_FINE, _COARSE, 3, 2, 1)
        self.wide = nn.Conv2d(_COARSE, _COARSE, 3, 1, 1)
        self.maps = nn.Conv2d(_COARSE, 4 * maps, 1)  # Each cell of 4 px answers for its four quarters.
        self.grid = nn.Conv2d(_COARSE, _LAYOUT_CHANNELS, 2, 2)
        rows, columns = (-(-(side // 2) // 2) for side in (height, width))
        self.layout = nn.Linear(_LAYOUT_CHANNELS * (rows // 2) * (columns // 2), _LAYOUT_FEATURES)
        self.pose = nn.Linear(_LAYOUT_FEATURES, 4)
        self.features = maps * FEATURES_PER_MAP + _LAYOUT_FEATURES
        self.oddities = ResidualMlp(self.features, _LAYOUT_FEATURES, 1, _ODDITIES)
        y, x = ((4 * torch.arange(side // 2) + 2 - side) / max(height, width) for side in (height, width))
        powers = torch.kron(*(torch.linalg.vander(places, N=4) for places in (y, x))).T.reshape(1, 16, len(y), len(x))
        self.register_buffer("powers", _by_cell(powers)[0].T.contiguous(), persistent=False)
        self.register_buffer("unwarp", _pose_effects(), persistent=False)
        self._pixel_variance = (4 / max(height, width)) ** 2

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Pixels (N, 3, H, W) to features (N, F) and strangeness (N,), which is near 0 in training's pictures."""
        coarse = self.coarse(self.fine(pixels).relu_()).relu_()
        cells = coarse + self.wide(coarse).relu_()
        logits = self.maps(cells).reshape(-1, self.maps.out_channels // 4, len(self.powers))
        layout = self.layout(self.grid(cells).relu_().permute(0, 2, 3, 1).flatten(1))
        peaks = logits.amax(-1, keepdim=True)
        sums = (logits - peaks).clamp(min=_FAINTEST_LOGIT).exp() @ self.powers
        log_totals = peaks + sums[..., :1].log()
        seen = shape_features(sums / sums[..., :1], self._pixel_variance)
        effects = (self.pose(layout) @ self.unwarp).reshape(-1, FEATURES_PER_MAP, FEATURES_PER_MAP - 1)
        shapes = seen + seen @ effects[:, 1:] + effects[:, :1]
        features = torch.cat([torch.cat([shapes, 0.1 * log_totals], -1).flatten(1), layout], -1)
        return features, self.oddities(features).square().sum(-1)


def _by_cell(maps: Tensor) -> Tensor:
    """Maps (N, M, H/2, W/2) as (N, M, P): the first quarter of every cell, then the second, and so on."""
    return F.pixel_unshuffle(F.pad(maps, (0, maps.shape[3] % 2, 0, maps.shape[2] % 2)), 2).reshape(*maps.shape[:2], -1)


class RobustEncoder(FrameEncoder):
    """It stores no background, so the camera may move."""

    contrast: Tensor
    strangeness_limit: Tensor
    traceable = judges_frames = takes_fewer_cameras = True

    def __init__(self, picture_shape: tuple[int, int], cameras: int, maps: int, width: int, latent_size: int) -> None:
        super().__init__()
        self.latent_size, self._height = latent_size, picture_shape[0]
        self.cameras = nn.ModuleList(_Camera(*picture_shape, maps) for _ in range(cameras))
        self.project = ResidualMlp(cameras * (maps * FEATURES_PER_MAP + _LAYOUT_FEATURES), width, 2, latent_size)
        self.register_buffer("contrast", torch.ones(cameras))
        self.register_buffer("strangeness_limit", torch.tensor(1.0))

    def forward(self, frames: Tensor) -> Tensor:
        return self.look(frames)[0]

    def look(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features, strangeness = [], []
        for number, camera in enumerate(self.cameras):
            pictures = frames if len(self.cameras) == 1 else frames[:, number * self._height :][:, : self._height]
            pixels, means = _relative(pictures, self.contrast[number])
            own, own_strangeness = camera(pixels)
            features.append(own if len(self.cameras) == 1 else own * (means.sum(1, keepdim=True) > 0))
            strangeness.append(own_strangeness)
        return self.project(torch.cat(features, -1)), torch.stack(strangeness, 1).amax(1) / self.strangeness_limit


def _relative(pictures: Tensor, contrast: Tensor) -> tuple[Tensor, Tensor]:
    """Pictures (N, H, W, 3) as pixels (N, 3, H, W) relative to each channel's mean, and those means."""
    rows, width = pictures.float().flatten(2), pictures.shape[2]  # Whole rows vectorise, where three channels do not.
    means = rows.mean(1).reshape(-1, width, 3).mean(1)
    gains = 1 / ((means + _DARK_LEVELS) * contrast)
    pixels = torch.addcmul((-means * gains).repeat(1, width)[:, None], rows, gains.repeat(1, width)[:, None])
    return pixels.reshape(-1, pictures.shape[1], width, 3).permute(0, 3, 1, 2), means


def _pose_effects() -> Tensor:
    """(4, 10 · 9): what each part of a pose adds to `shape_features`, to first order: a constant row, then a matrix."""
    x, y, stretch, shear, xxx, xxy, xyy, yyy, size = range(FEATURES_PER_MAP - 1)
    effects = torch.zeros(4, FEATURES_PER_MAP, FEATURES_PER_MAP - 1)
    effects[0, 0, x] = effects[1, 0, y] = 3
    turning = [(y, x, -1), (x, y, 1), (shear, stretch, -2), (stretch, shear, 2), (xxy, xxx, -3), (xxx, xxy, 1)]
    for source, target, rate in [*turning, (xyy, xxy, -2), (xxy, xyy, 2), (yyy, xyy, -1), (xyy, yyy, 3)]:
        effects[2, 1 + source, target] = rate
    for feature in (x, y, size):
        effects[3, 1 + feature, feature] = 1
    return _POSE_UNIT * effects.flatten(1)
