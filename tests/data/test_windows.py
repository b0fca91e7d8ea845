import numpy as np
import pytest
import torch
from support import write_counting

import hijp
from hijp.core.specs import ActionSpace
from hijp.data.statistics import action_space, data_spec
from hijp.data.windows import WindowSampler
from hijp.planning.actions import ActionDecoder

UNSCALED = ActionSpace([0, 0], [1, 1], [0, 0], [255, 255], chunk_steps=5)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("stride", [1, 5])
def test_chunk_i_leads_from_frame_i_to_the_next(tmp_path, stride, whole):
    lengths = [100, 12, 3, 81, 40]
    dataset = write_counting(tmp_path, lengths, stride)
    sampler = WindowSampler(dataset, np.arange(5), UNSCALED)
    rows = sampler.rows(np.random.default_rng(0), 600, 16, whole=whole)
    counts = dataset.frames[rows.frames][:, :, 0, 0, :2].astype(int)
    chunks = sampler.chunks(rows).reshape(600, 15, 5, 2)
    assert (dataset.states[rows.states] == counts).all()
    for count, chunk, length in zip(counts, chunks, rows.lengths, strict=True):
        number, first = count[0]
        assert count[:length].tolist() == [[number, first + 5 * i] for i in range(length)]
        assert chunk[: length - 1].reshape(-1, 2).tolist() == [[number, first + t] for t in range(5 * length - 5)]
        assert (count[length:] == count[length - 1]).all()
        assert length == 16 or count[length - 1, 1] + 5 > lengths[number]
    assert set(counts[:, 0, 0]) == {0, 1, 3, 4}, "episodes shorter than a window are used, if they hold a chunk"
    assert (rows.lengths[counts[:, 0, 0] == 0] == 16).all() == whole
    assert counts[counts[:, 0, 0] == 0, :, 1].max() == 100, "the last frame is reached"


def test_episodes_too_short_for_a_chunk_give_one_error(tmp_path):
    with pytest.raises(hijp.HijpError, match="two frames 5 steps apart"):
        WindowSampler(write_counting(tmp_path, [4, 3]), np.arange(2), UNSCALED)


def test_action_statistics_come_from_the_training_split(tmp_path):
    dataset = write_counting(tmp_path, range(10, 40))
    actions = np.concatenate([dataset.episode(i).actions for i in dataset.splits.train])
    space = action_space(dataset)
    assert len(actions) < len(dataset.actions)
    np.testing.assert_allclose([space.mean, space.scale], [actions.mean(0), actions.std(0)], rtol=1e-5)
    chunks = torch.from_numpy(space.to_chunks(actions[None, None, :5]))
    np.testing.assert_allclose(ActionDecoder(space)(chunks)[0], actions[:5], atol=1e-4)


def test_at_rest_a_speed_is_zero_and_a_position_is_held(tworoom_data, tmp_path):
    source = hijp.open_dataset(tworoom_data)
    with hijp.DatasetWriter(tmp_path, image_size=32, frame_stride_steps=5) as writer:
        for episode in map(source.episode, range(40)):
            actions = np.stack([episode.actions[:, 0], episode.states[1:, 1]], 1)
            writer.add_episode(episode.frames, actions, first_frame_step=episode.frame_steps[0])
    space = data_spec(hijp.open_dataset(tmp_path)).actions
    assert space.held_at_rest == [False, True] and space.levels == [[], []]
