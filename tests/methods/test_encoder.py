import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from hijp.nets.encoder import Encoder
from hijp.nets.moments import ColourMoments


def features_gradient_and_flops(moments, pixels):
    with FlopCounterMode(display=False) as counter:
        features = moments(pixels)
    return features, *torch.autograd.grad(features.square().sum(), moments.mix), counter.get_total_flops()


@pytest.mark.parametrize("shares", [(0.0, 0.0), (0.0, 0.02, 0.08), (0.02, 1.0)])
def test_training_skips_a_wide_background_and_learns_the_same(shares):
    torch.manual_seed(0)
    moments = ColourMoments(32, 6)
    pixels = torch.stack([torch.randn(3, 32, 32) * (torch.rand(32, 32) < share) for share in shares])
    pixels[1:, :, 0, 0] = torch.tensor([0.0, 0.0, max(shares)])  # The first place, shown in one colour alone.
    *trained, trained_flops = features_gradient_and_flops(moments.train(), pixels)
    *plain, plain_flops = features_gradient_and_flops(moments.eval(), pixels)
    torch.testing.assert_close(trained, plain, atol=1e-4, rtol=1e-4)
    assert trained_flops == plain_flops if 1.0 in shares else trained_flops < plain_flops / 3


def test_gradients_reach_the_pixels_in_training():
    torch.manual_seed(0)
    pixels = (torch.randn(2, 3, 32, 32) * (torch.rand(32, 32) < 0.05)).requires_grad_()
    assert torch.autograd.grad(ColourMoments(32, 6)(pixels).sum(), pixels)[0].any()


@pytest.mark.parametrize("side", [16, 17])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_halving_takes_the_mean_of_each_block_and_leaves_the_frames_alone(side, dtype):
    torch.manual_seed(0)
    encoder, frames = Encoder(side, 2, 0.0, (), 8, 4), torch.randint(256, (3, side, side, 3)).to(dtype)
    before = frames.clone()
    torch.testing.assert_close(encoder.halved(frames), F.avg_pool2d(encoder.centred(before), 2))
    assert torch.equal(frames, before)
