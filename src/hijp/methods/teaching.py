"""How a robust encoder learns from a compact one: it sees disturbed frames, and must say what the logged ones show."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from hijp.methods.batches import Views
from hijp.nets.body import Body
from hijp.nets.robust import POSE_UNIT, by_cell

LESSON_WEIGHTS = {"latent": 1.0, "readings": 2.0, "maps": 0.1, "pose": 0.5, "strangeness": 0.03}
_FAINT_MAP = 0.5
_FAMILIAR_SHARE, _STRANGENESS_LIMITS, _MOST_MARGIN = 0.995, (0.7, 4.0), 1.3


def lesson_losses(student: Any, teacher: Any, body: Body, batch: Views) -> dict[str, Tensor]:
    """The student's errors in the teacher's latent and colour maps, the readings, the camera's pose and strangeness."""
    count = len(batch.logged)
    with torch.no_grad():
        target, foreground = teacher.with_pixels(batch.logged)
    sight, shown = student.see(batch.frames), batch.shown.float()
    latents, size = sight.latents[:count], target.shape[1]
    usual, strange = sight.strangeness[:count], sight.strangeness[count:]
    losses = {
        "latent": (latents[:, :size] - target).norm(dim=1).mean() / size**0.5,
        "pose": ((sight.poses[:count] - batch.poses).abs().mean(-1) * shown).mean(),
        # A hypersphere classifier (Ruff et al., arXiv 2006.00339): what is usual goes to the centre, all else outside.
        "strangeness": ((usual + 1).sqrt() * shown - shown).mean() - (1e-6 - torch.expm1(-strange)).log().mean(),
    }
    if latents.shape[1] > size:
        losses["readings"] = (latents[:, size:] - body.standardised(batch.readings)).abs().mean()
    errors = []
    for camera, (moments, pixels) in enumerate(teacher.by_camera(foreground)):
        with torch.no_grad():
            maps = by_cell(moments.maps(_warped(pixels.float(), batch.poses[:, camera])).unflatten(2, pixels.shape[2:]))
            shares = maps * (shown[:, camera, None, None] / (maps.sum(-1, keepdim=True) + _FAINT_MAP))
        logits, log_totals = (each[:count, camera, : maps.shape[1]] for each in (sight.logits, sight.log_totals))
        errors.append((shares.sum(-1) * log_totals - (shares * logits).sum(-1)).mean())  # Their cross-entropy.
    return losses | ({"maps": torch.stack(errors).mean()} if errors else {})


@torch.no_grad()
def limit_strangeness(student: Any, batches: Iterable[Views]) -> None:
    """Set the limit so that nearly all held-out frames pass, disturbed as they are.

    A few episodes show only some of the sound pictures, so it gets a margin where strange ones lie far beyond it.
    """
    found = [(student.see(batch.frames).strangeness, batch.shown) for batch in batches]
    usual = torch.cat([strangeness[: len(shown)][shown] for strangeness, shown in found])
    strange = torch.cat([strangeness[len(shown) :] for strangeness, shown in found])
    limit = usual.quantile(_FAMILIAR_SHARE).clamp(*_STRANGENESS_LIMITS)
    student.strangeness_limit.copy_((strange.median() / 3).clamp(limit, _MOST_MARGIN * limit))


def _warped(pixels: Tensor, poses: Tensor) -> Tensor:
    """Pixels (N, 3, H, W) as cameras in these poses (N, 4) see them."""
    x, y, turn, zoom = (POSE_UNIT * poses).unbind(1)
    cos, sin = (1 + zoom) * turn.cos(), (1 + zoom) * turn.sin()
    height, width = (side / max(pixels.shape[2:]) for side in pixels.shape[2:])
    matrices = torch.stack([cos, -sin * height / width, x / width, sin * width / height, cos, y / height], 1)
    grid = F.affine_grid(matrices.reshape(-1, 2, 3), list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels, grid, align_corners=False)
