"""What `inspect` shows of imported data."""

import numpy as np
import pytest
from importing import logs

import hijp
from hijp import HijpError
from hijp.core.images import read_image
from hijp.core.sheets import CAPTION_PX, GAP_PX
from hijp.data.contact_sheet import TILE_PX


def test_lengths_statistics_and_sheet(tmp_path):
    made, sheet = logs.episodes(), tmp_path / "sheet.png"
    source = logs.swm_hdf5(tmp_path, made)
    with pytest.raises(HijpError, match="Run `hijp import"):
        hijp.inspect(source)
    folder = hijp.import_dataset(source, tmp_path / "out", image_size=32).folder
    summary = hijp.inspect(folder, sheet=sheet)
    assert summary["episode_steps"] == {"minimum": 6, "median": 8, "mean": 25 / 3, "maximum": 11}
    actions = np.concatenate([episode["action"][:-1] for episode in made])
    np.testing.assert_allclose(summary["actions"]["deviation"], actions.std(axis=0), rtol=1e-5)
    tiles = read_image(sheet)[CAPTION_PX + 9 :: TILE_PX + CAPTION_PX, GAP_PX + 9 :: TILE_PX + GAP_PX]
    assert tiles.shape == (3, 8, 3)
    np.testing.assert_array_equal(tiles[1, :7], made[1]["pixels"][:, 0, 0])
    np.testing.assert_array_equal(tiles[0, [0, 7]], made[0]["pixels"][[0, -1], 0, 0])
    with pytest.raises(HijpError, match="already exists"):
        hijp.inspect(folder, sheet=sheet)


def test_warnings(tmp_path):
    def warnings(spoilt):
        rng = np.random.default_rng(0)
        with hijp.DatasetWriter(tmp_path, image_size=16, action_limit=1, overwrite=True) as writer:
            for group in range(9 if spoilt else 20):
                frames, actions = rng.integers(256, size=(201, 16, 16, 3), dtype=np.uint8), rng.uniform(-1, 1, (200, 2))
                if spoilt and group == 3:
                    frames[:], actions[7, 1] = frames[0], 500
                writer.add_episode(frames, actions, group=group)
        return hijp.inspect(tmp_path)["warnings"]

    assert warnings(spoilt=False) == []
    expected = [
        "test split",
        "[1] have values over 30 standard",
        "reach ±500",
        "1 of 9 episodes sampled, such as episode 3",
    ]
    assert all(text in warning for text, warning in zip(expected, warnings(spoilt=True), strict=True))
