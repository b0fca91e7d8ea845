"""Image moments of learnt colour maps: where each colour is, and how it is stretched and skewed."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEATURES_PER_MAP = 10
_EMPTY_MASS = 1e-4
_FEW_PIXELS_SHARE = 0.125


class ColourMoments(nn.Module):
    """Pixels (N, 3, side, side), zero on the background, to features (N, maps · 10).

    Each map is a rectified mix of the colours. Its centroid follows an object to a fraction of a pixel, and its
    second and third central moments turn with the object, both from the first training step.
    """

    whitening: Tensor
    powers: Tensor

    def __init__(self, side: int, maps: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(F.normalize(torch.randn(maps, 3), dim=1))
        self.register_buffer("whitening", torch.eye(3))
        self.register_buffer("powers", torch.linalg.vander(torch.linspace(-1, 1, side), N=4) / side, persistent=False)
        self._pixel_variance = (2 / side) ** 2

    @torch.no_grad()
    def calibrate(self, pixels: Tensor) -> None:
        """Whiten the colours, and start each map at one of a set of well separated colours of the foreground."""
        colours = pixels.movedim(1, -1).reshape(-1, 3)
        variances, axes = torch.linalg.eigh(colours.T @ colours / len(colours))
        self.whitening.copy_((axes / (variances + 1e-3 * variances.max() + 1e-6).sqrt()).T)
        whitened = colours @ self.whitening.T
        strongest = whitened[whitened.norm(dim=1).topk(len(colours) // 100 + 1).indices]
        candidates = F.normalize(strongest, dim=1)
        closeness = torch.zeros(len(candidates))
        for row in self.mix:
            nearby = candidates[torch.multinomial((1.001 - closeness).square(), 1)[0]]
            row.copy_(nearby + 0.05 * row)
            closeness = torch.maximum(closeness, candidates @ nearby)

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):  # Central moments are small differences.
            sums = self._sums(pixels)
            mass = sums[..., :1] + _EMPTY_MASS
            _, x, xx, xxx, y, xy, xxy, _, yy, xyy, _, _, yyy, *_ = (sums / mass).unbind(-1)
            xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
            third = [
                xxx - x * (3 * xx + x * x),
                xxy - y * (xx + x * x) - 2 * x * xy,
                xyy - x * (yy + y * y) - 2 * y * xy,
                yyy - y * (3 * yy + y * y),
            ]
            variance = (xx + yy + self._pixel_variance)[..., None]
            return torch.cat(
                [
                    3 * torch.stack([x, y], -1),
                    torch.stack([xx - yy, 2 * xy], -1) / variance,
                    2 * torch.stack(third, -1) * variance**-1.5,
                    variance.sqrt(),
                    mass.sqrt(),
                ],
                -1,
            ).flatten(1)

    def _sums(self, pixels: Tensor) -> Tensor:
        """Entry 4j + i of (N, maps, 16) sums yʲ·xⁱ over a map.

        The background adds nothing, so training on a CPU skips it. Compiled, exported and GPU graphs need fixed shapes.
        """
        mix, colours = (self.mix @ self.whitening).expand(pixels.shape[0], -1, -1), pixels.flatten(2)
        may_skip = self.training and pixels.is_cpu and not pixels.requires_grad and not torch.compiler.is_compiling()
        if may_skip and (places := _foreground(colours)) is not None:
            maps = torch.bmm(mix, colours.gather(2, places[:, None].expand(-1, 3, -1))).relu_()
            return maps @ F.embedding(places, torch.kron(self.powers, self.powers))
        maps = torch.bmm(mix, colours).relu_().unflatten(2, pixels.shape[2:])
        return (self.powers.T.expand(*maps.shape[:2], -1, -1) @ maps @ self.powers).flatten(2)


def _foreground(colours: Tensor) -> Tensor | None:
    """The places (N, most) of the pixels (N, 3, P) that are not zero, padded with one that is. None if too many."""
    shown = (colours.numpy() != 0).any(1)
    counts = shown.sum(1, keepdims=True)
    most = counts.max(initial=0)
    if most > _FEW_PIXELS_SHARE * shown.shape[1]:
        return None
    places = shown.argmin(1, keepdims=True).repeat(most, 1)
    places[np.arange(most) < counts] = np.flatnonzero(shown) % shown.shape[1]
    return torch.from_numpy(places)
