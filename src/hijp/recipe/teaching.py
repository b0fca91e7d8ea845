"""The losses of a `Teacher`, which learns its latent first and its object state afterwards."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hijp.encoders.objects import object_loss
from hijp.encoders.teacher import Teacher
from hijp.methods.batches import Transitions
from hijp.nets.ranks import spread
from hijp.nets.sigreg import KNOTS, sigreg

LOSS_WEIGHTS = {"inverse": 1.0, "prediction": 1.0, "sigreg": 0.16, "decoding": 2.0, "objects": 0.01}
_SOON_CHUNKS = 6


def teaching_losses(
    teacher: Teacher, batch: Transitions, generator: torch.Generator, *, with_objects: bool
) -> dict[str, Tensor]:
    """The paper's losses less that of consistency, and a decoder's, which keeps what the actions do not depend on.

    An object state that grew with the latent would settle before the latent tells two like objects apart.
    """
    summaries, (count, chunk_size) = batch.views[0].float(), batch.chunk.shape
    latents = spread(teacher.mlp, summaries)
    now, after, later = latents.chunk(3)
    chunks = spread(teacher.head, latents[: 2 * count], latents[batch.goals])
    losses = {
        "inverse": ((chunks - batch.actions[:, :chunk_size]).abs() * batch.is_taught[:, :chunk_size]).mean(),
        "prediction": F.mse_loss(spread(teacher.predictor, now, batch.chunk), after),
        "sigreg": sigreg(later[:, None], batch.directions, KNOTS) / count,
        "decoding": F.smooth_l1_loss(spread(teacher.decoder, now), summaries[:count], beta=0.3),
    }
    if with_objects:
        losses["objects"] = object_loss(spread(teacher.objects, latents), batch.chunks_to_go[count:] < _SOON_CHUNKS)
    return losses
