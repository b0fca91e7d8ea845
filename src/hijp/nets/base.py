"""What every encoder provides."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

_CPU_SLICE_TOKENS, _DEVICE_SLICE_TOKENS = 1 << 15, 1 << 17


class FrameEncoder(nn.Module):
    """f: frames (N, H, W, 3) in 0..255 to float32 latents (N, `latent_size`)."""

    latent_size: int
    side = 0
    """The side in pixels that it resizes frames to, or 0 if it reads them as they are."""
    traceable = False
    """Whether tracing `look` once gives a graph that serves any batch."""
    judges_frames = False
    """Whether `look` has learnt what is strange."""
    takes_fewer_cameras = False
    """Whether a black picture may stand for a camera that a goal leaves out."""

    def calibrate(self, frames: Tensor) -> None:
        """Prepare for training, from a sample of the training frames. A stored model is never calibrated again."""

    def look(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The latents, and how strange each frame is (N,): above 1, it is unlike those of training."""
        latents = self(frames)
        return latents, torch.zeros_like(latents[:, 0])

    def pretrained_weights(self) -> list[nn.Parameter]:
        """Those that training should change only slowly."""
        return []


@torch.no_grad()
def spread_out(latents: Tensor, last: nn.Linear) -> None:
    """Rescale the `last` layer, which gave `latents`, to centre them with a deviation of 0.5.

    SIGReg has almost no gradient while the latents lie in one spot, so they must not start there.
    """
    gain = 0.5 / latents.std(0).mean().clamp(min=1e-3)
    last.bias.sub_(latents.mean(0)).mul_(gain)
    last.weight.mul_(gain)


def in_slices(network: Callable[[Tensor], Tensor], frames: Tensor, patches: int) -> Tensor:
    """`network(frames)` in bounded memory. A large batch goes a slice at a time, and again in the backward pass."""
    count = max(1, (_CPU_SLICE_TOKENS if frames.is_cpu else _DEVICE_SLICE_TOKENS) // patches)
    if isinstance(frames.shape[0], torch.SymInt) or len(frames) <= count:
        return network(frames)
    run = partial(checkpoint, network, use_reentrant=False) if torch.is_grad_enabled() else network
    return torch.cat([run(each) for each in frames.split(count)])


def resized(pixels: Tensor, side: int) -> Tensor:
    """Pixels (N, 3, H, W) as a square: averaged over areas when smaller, and interpolated when larger."""
    if pixels.shape[-2:] == (side, side):
        return pixels
    return averaged(pixels, side) if side < pixels.shape[-1] else F.interpolate(pixels, side, mode="bilinear")


def averaged(pixels: Tensor, side: int) -> Tensor:
    """Adaptive average pooling of (..., H, W) as two products, since Apple's MPS pools only sizes that divide."""
    rows, columns = (F.adaptive_avg_pool1d(torch.eye(count), side).to(pixels.device) for count in pixels.shape[-2:])
    return ((pixels @ columns).mT @ rows).mT
