import pytest
import torch
from torch.nn import functional as F

from hijp.nets.encoder import Encoder
from hijp.nets.moments import ColourMoments


@pytest.mark.parametrize("side", [16, 17])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_halving_takes_the_mean_of_each_block_and_leaves_the_frames_alone(side, dtype):
    torch.manual_seed(0)
    encoder, frames = Encoder(side, 2, 0.0, (), 8, 4), torch.randint(256, (3, side, side, 3)).to(dtype)
    before = frames.clone()
    torch.testing.assert_close(encoder.halved(frames), F.avg_pool2d(encoder.centred(before), 2))
    assert torch.equal(frames, before)


def test_a_tiles_moments_are_those_of_its_own_pixels():
    torch.manual_seed(0)
    tiled, plain, pixels = ColourMoments(12, 2, tiles=3), ColourMoments(4, 2), torch.rand(5, 3, 12, 12)
    plain.mix = tiled.mix
    own = tiled(pixels).reshape(5, 2, 3, 3, -1)[:, :, 1, 2]
    torch.testing.assert_close(own.flatten(1), plain(pixels[:, :, 4:8, 8:]))


def test_a_threshold_lets_a_small_bright_thing_outweigh_a_wide_faint_one():
    torch.manual_seed(0)
    pixels = torch.zeros(8, 3, 16, 16)
    pixels[:, 0, :, :8], pixels[:, 0, 0, 15] = 0.1, 1
    centroids = []
    for thresholds in (False, True):
        moments = ColourMoments(16, 1, thresholds)
        moments.calibrate(pixels)
        centroids.append(moments(pixels)[0, 0].item() / 3)
    assert centroids[0] < 0 < 0.9 < centroids[1]
