"""Image moments of learnt colour maps: where each colour is, and how it is stretched and skewed."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.images import shape_of

FEATURES_PER_MAP = 10
_EMPTY_MASS = 1e-4
_FIRST_THRESHOLD = 0.3  # Of a map's usual peak.


class ColourMoments(nn.Module):
    """Pixels (N, 3, H, W), zero on the background, to features (N, maps · tiles² · 10).

    Each map is a rectified mix of the colours. Its centroid follows an object to a fraction of a pixel, and its
    second and third central moments turn with the object, both from the first training step. With `thresholds`, every
    other map starts by ignoring faint colour, so that a shadow or a see-through arm cannot outweigh a small thing.
    With several `tiles` a side, each tile has moments of its own, which keeps things of one colour apart.
    """

    whitening: Tensor
    row_powers: Tensor
    column_powers: Tensor

    def __init__(self, side: int | tuple[int, int], maps: int, thresholds: bool = False, tiles: int = 1) -> None:
        super().__init__()
        self.thresholds = nn.Parameter(torch.zeros(maps)) if thresholds else None
        self.mix = nn.Parameter(F.normalize(torch.randn(maps, 3), dim=1))
        self.register_buffer("whitening", torch.eye(3))
        for name, count in zip(("row_powers", "column_powers"), shape_of(side), strict=True):
            parts = [len(each) for each in torch.arange(count).tensor_split(tiles)]
            powers = [torch.linalg.vander(torch.linspace(-1, 1, each), N=4) / each for each in parts]
            self.register_buffer(name, torch.block_diag(*powers), persistent=False)
        self._tiles, self._pixel_variance = tiles, (2 * tiles / max(shape_of(side))) ** 2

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
        if self.thresholds is not None:
            self.thresholds.zero_()
            self.thresholds[::2] = _FIRST_THRESHOLD * self.maps(pixels).amax(2).median(0).values[::2]

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):  # Central moments are small differences.
            sums = self._sums(pixels)
            if (tiles := self._tiles) > 1:
                sums = sums.reshape(-1, tiles, 4, tiles, 4).transpose(2, 3).reshape(-1, len(self.mix) * tiles**2, 16)
            mass = sums[..., :1] + _EMPTY_MASS
            return torch.cat([shape_features(sums / mass, self._pixel_variance), mass.sqrt()], -1).flatten(1)

    def maps(self, pixels: Tensor) -> Tensor:
        """The maps (N, maps, P) of pixels (N, 3, ...)."""
        maps = torch.bmm((self.mix @ self.whitening).expand(pixels.shape[0], -1, -1), pixels.flatten(2))
        return (maps if self.thresholds is None else maps.sub_(self.thresholds.abs()[:, None])).relu_()

    def _sums(self, pixels: Tensor) -> Tensor:
        """Entry 4j + i of (N, maps, 16) sums yʲ·xⁱ over a map. With tiles, j and i run through each tile's powers."""
        maps = self.maps(pixels).reshape(-1, len(self.mix), len(self.row_powers), len(self.column_powers))
        return (self.row_powers.T.expand(*maps.shape[:2], -1, -1) @ maps @ self.column_powers).flatten(2)


def shape_features(means: Tensor, pixel_variance: float) -> Tensor:
    """From a map's means (..., 16) of yʲ·xⁱ, at 4j + i: its centroid, stretch, skew and size (..., 9)."""
    _, x, xx, xxx, y, xy, xxy, _, yy, xyy, _, _, yyy, *_ = means.split(1, -1)
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    third = [
        xxx - x * (3 * xx + x * x),
        xxy - y * (xx + x * x) - 2 * x * xy,
        xyy - x * (yy + y * y) - 2 * y * xy,
        yyy - y * (3 * yy + y * y),
    ]
    variance = xx + yy + pixel_variance
    second = torch.cat([xx - yy, 2 * xy], -1) / variance
    return torch.cat([3 * x, 3 * y, second, 2 * torch.cat(third, -1) * variance**-1.5, variance.sqrt()], -1)
