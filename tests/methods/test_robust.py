"""The robust encoder's geometry, the context of a state, and what the sampler teaches, each against a direct way."""

import cv2
import numpy as np
import pytest
import torch

import hijp
from hijp.core.seeding import stream
from hijp.data.statistics import data_spec
from hijp.methods.hijp_plus import HijpPlus
from hijp.methods.teaching import _warped
from hijp.nets.body import Body
from hijp.nets.moments import shape_features
from hijp.nets.robust import RobustEncoder, by_cell
from hijp.training.augmentation import Augmenter
from hijp.training.batches import Batches
from hijp.training.networks import new_method


def blob(height, width):
    """A lopsided shape, so that every moment matters."""
    picture = np.zeros((height, width, 3), np.uint8)
    cv2.fillConvexPoly(picture, np.array([[20, 14], [44, 18], [26, 30]]), (255, 255, 255), cv2.LINE_AA)
    return cv2.GaussianBlur(picture, (0, 0), 1.5)


def halved(picture):
    return torch.nn.functional.avg_pool2d(torch.from_numpy(picture).permute(2, 0, 1)[None].float(), 2)


@pytest.mark.parametrize("shape", [(64, 64), (46, 70)])
def test_a_pose_means_the_same_to_the_augmenter_the_loss_and_the_encoder(shape):
    picture, pose = blob(*shape), np.array([[1.0, -1.5, 1.2, -0.8]], np.float32)
    warp = Augmenter(picture)._warps(0.05 * pose)[0]
    moved = cv2.warpAffine(picture, warp, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert (halved(moved) - _warped(halved(picture), torch.from_numpy(pose))).abs().max() < 20

    camera = RobustEncoder(shape, 1, 1, 8, 2).cameras[0]
    sums = (by_cell(halved(each))[:, :1] @ camera.powers for each in (picture, moved))
    original, seen = (shape_features(each / each[..., :1], 0.0) for each in sums)
    effects = (torch.from_numpy(pose) @ camera.unwarp).reshape(1, 10, 9)
    turned_back = seen + seen @ effects[:, 1:] + effects[:, :1]
    assert (turned_back - original).abs().max() < 0.03 and (seen - original).abs().max() > 0.15


def test_the_light_of_each_channel_hardly_matters_even_untrained():
    frames = torch.from_numpy(blob(64, 64) // 2 + 100)[None].float()
    encoder = RobustEncoder((64, 64), 1, 4, 32, 8)
    same, darker, other = encoder(torch.cat([frames, frames * torch.tensor([0.6, 0.8, 0.7]), frames.flip(1)]))
    assert (darker - same).norm() < 0.1 * (other - same).norm()


def test_an_imagined_past_is_the_past_that_the_robot_will_have(robot_data):
    dataset = hijp.open_dataset(robot_data)
    spec, episode = data_spec(dataset, 6), dataset.episode(0)
    body, latent = Body(spec), torch.zeros(1, 4)

    def state(step):
        own = episode.positions[None, step], episode.actions[None, step - 6 : step], [[1.0]]
        return body(latent, *(torch.tensor(each) for each in own))

    chunk = torch.from_numpy(spec.actions.to_chunks(episode.actions[None, 10:15] - episode.positions[10]))
    imagined = body.after(state(10), chunk, (state(15) - state(10))[:, :6])
    torch.testing.assert_close(imagined, state(15), atol=0.01, rtol=0)


def test_at_rest_a_speed_is_zero_and_a_position_is_held(tworoom_data, tmp_path):
    source = hijp.open_dataset(tworoom_data)
    with hijp.DatasetWriter(tmp_path, image_size=32, frame_stride_steps=5) as writer:
        for episode in map(source.episode, range(40)):
            actions = np.stack([episode.actions[:, 0], episode.states[1:, 1]], 1)
            writer.add_episode(episode.frames, actions, first_frame_step=episode.frame_steps[0])
    space = data_spec(hijp.open_dataset(tmp_path)).actions
    assert space.held_at_rest == [False, True] and space.levels == [[], []]


def test_the_sampler_teaches_rest_and_hides_the_past_half_the_time(robot_data):
    dataset = hijp.open_dataset(robot_data)
    method = new_method(HijpPlus, HijpPlus.configure("smoke", None, {"latent_batch": 2000}), dataset, 0)
    cached = np.arange(len(dataset.frames), dtype=np.float32)[:, None].repeat(method.encoder.latent_size, 1)
    batches = Batches(method.stages()[2], method, dataset, cached)
    batch = batches.draw(stream(0), held_out=True)
    rests, knows_past = batch.goal_offset_chunks == 0, batch.latent[:, -1] > 0
    assert (batch.goal[:, 0] - batch.latent[:, 0]).tolist() == batch.goal_offset_chunks.tolist()
    assert 0.07 < rests.float().mean() < 0.13 and 0.4 < knows_past.float().mean() < 0.55
    assert torch.equal(batch.target[~rests], batch.chunk[~rests])
    still = torch.from_numpy(method.spec.actions.held([0.0, 0.0]))  # This robot is always where it was last sent.
    torch.testing.assert_close(batch.target[rests], still.expand(int(rests.sum()), -1))
    assert not method.body.split(batch.latent)[2][~knows_past].any()


def numbered_pairs(folder, **settings):
    """A sampler on latents that hold their frame's number."""
    dataset = hijp.open_dataset(folder)
    method = new_method(HijpPlus, HijpPlus.configure("smoke", None, {"latent_noise": 0} | settings), dataset, 0)
    cached = np.arange(len(dataset.frames), dtype=np.float32)[:, None].repeat(method.encoder.latent_size, 1)
    return method, Batches(method.stages()[2], method, dataset, cached)


def test_a_goal_part_of_the_way_asks_for_that_part_of_the_motion(robot_data):
    method, batches = numbered_pairs(robot_data, partial_share=0.5)
    batch = batches.draw(stream(0), held_out=True)
    parts = (batch.goal - batch.latent[:, : batch.goal.shape[1]])[:, :1]
    short, still = ((parts > 0) & (parts < 1))[:, 0], torch.from_numpy(method.spec.actions.held([0.0, 0.0]))
    assert 0.45 < short.float().mean() <= 0.5
    torch.testing.assert_close((batch.target - still)[short], (parts * (batch.chunk - still))[short], atol=0.01, rtol=0)
    assert torch.equal(batch.goal_offset_chunks[short], (parts[short, 0] > 0.5).long())


def test_a_shift_moves_anchor_and_goal_alike_and_only_in_training(robot_data):
    _, batches = numbered_pairs(robot_data, latent_shift=3.0)
    shifted, plain = (batches.draw(stream(0), held_out=held_out) for held_out in (False, True))
    assert (shifted.latent[:, 0] - shifted.latent[:, 1]).std() > 1 and (plain.latent[:, 0] == plain.latent[:, 1]).all()
    offsets = shifted.goal[:, 0] - shifted.latent[:, 0]
    torch.testing.assert_close(offsets, shifted.goal_offset_chunks.float(), atol=0.01, rtol=0)


def test_a_bare_latent_is_a_state_with_no_past(plus_folder):
    method, (latent, goal) = hijp.load(plus_folder).method, torch.randn(2, 3, 16, generator=torch.Generator())
    state = method.state(latent, torch.empty(3, 0), torch.ones(3, 6, 2), torch.zeros(3, 1))
    torch.testing.assert_close(chunk := method.final_head(latent, goal), method.final_head(state, goal))
    torch.testing.assert_close(method.final_predictor(latent, chunk), method.final_predictor(state, chunk)[:, :16])
