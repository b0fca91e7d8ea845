"""Where a picture shows each of a camera's distinct colours, so that keypoints follow objects from the start."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SAMPLES_A_CELL = 4
_DARK, _SHADE_DAMPING = 0.02, 1.5
_WHITE_BALANCE_LIMITS = (0.8, 1.25)
_SOFTNESS, _REACH = 0.06, 0.13  # Distances between hues. A white and a mid-grey hue are about 0.1 apart.
_RAREST_SHARE, _FITTED_PIXELS, _REFINEMENTS = 0.0005, 100_000, 3


class Palette(nn.Module):
    """A few colours that lie far apart among a camera's pixels. They are fitted once, before training.

    The first is the background's. It has no map, and only claims its pixels from the others.
    """

    hues: Tensor
    usual_balance: Tensor

    def __init__(self, colours: int) -> None:
        super().__init__()
        self.register_buffer("hues", torch.zeros(1 + colours, 3))
        self.register_buffer("usual_balance", torch.ones(3, 1))

    @torch.no_grad()
    def calibrate(self, pixels: Tensor, cells: tuple[int, int]) -> None:
        """Take, again and again, the hue farthest from those taken, and then move each to the middle of its pixels."""
        samples = _sampled(pixels, cells).flatten(2)
        means = samples.mean((0, 2)) + _DARK
        self.usual_balance.copy_((means / means.mean())[:, None])
        found = self._hues_of(samples).transpose(1, 2).flatten(0, 1)
        found = found[torch.randperm(len(found))[:_FITTED_PIXELS]]
        self.hues[:] = found.median(0).values
        for hue in self.hues[1:]:
            gaps = torch.cdist(found, self.hues).amin(1)
            hue.copy_(found[gaps.topk(1 + int(_RAREST_SHARE * len(found))).indices[-1]])
        for _ in range(_REFINEMENTS):
            nearest = torch.cdist(found, self.hues).argmin(1)
            for number in nearest.unique():
                self.hues[number] = found[nearest == number].median(0).values

    def forward(self, pixels: Tensor, cells: tuple[int, int]) -> Tensor:
        """Pixels (N, 3, H, W) to the share of each cell that has each colour (N, h, w, colours)."""
        with torch.autocast(pixels.device.type, enabled=False):
            samples = _sampled(pixels, cells)
            down, across = (
                _spline(int(side), count, samples.device) for side, count in zip(samples.shape[2:], cells, strict=True)
            )
            rows = (self._matches(samples) @ across.T)[:, 1:]
            return (down / _SOFTNESS**2 @ rows).permute(0, 2, 3, 1)

    def _matches(self, samples: Tensor) -> Tensor:
        """Samples (N, 3, H, W) to maps (N, 1 + colours, H, W), which are `_SOFTNESS`² where a colour is the nearest."""
        hues = self._hues_of(samples.flatten(2))
        # Both are the squared length of the pixel's own hue, less a squared distance.
        closeness = torch.baddbmm(
            -self.hues.square().sum(1, keepdim=True), (2 * self.hues).expand(hues.shape[0], -1, -1), hues
        )
        best = closeness.amax(1, keepdim=True).maximum((hues * hues).sum(1, keepdim=True) - _REACH**2)
        return closeness.sub_(best - _SOFTNESS**2).relu_().reshape(-1, len(self.hues), *samples.shape[2:])

    def _hues_of(self, samples: Tensor) -> Tensor:
        """Colours (N, 3, P) with exposure and white balance taken out, and about half of the shading."""
        means = samples.mean(2, keepdim=True) + _DARK
        brightness = means.mean(1, keepdim=True)
        relative = samples / (brightness * (means / brightness / self.usual_balance).clamp(*_WHITE_BALANCE_LIMITS))
        return relative / (relative.sum(1, keepdim=True) + _SHADE_DAMPING)


def _sampled(pixels: Tensor, cells: tuple[int, int]) -> Tensor:
    stride = max(1, round(int(pixels.shape[2]) / cells[0] / _SAMPLES_A_CELL))
    return (F.avg_pool2d(pixels, stride) if stride > 1 else pixels).contiguous()


def _spline(samples: int, cells: int, device: torch.device) -> Tensor:
    """Weights (cells, samples) of a quadratic B-spline. Unlike block means, they keep a small object's exact centre."""
    places = (torch.arange(samples, device=device) + 0.5) * cells / samples - 0.5
    gaps = (places - torch.arange(cells, device=device)[:, None]).abs()
    weights = (1.5 - gaps).relu().square() - 3 * (0.5 - gaps).relu().square()
    return weights / weights.sum(0) * (cells / samples)
