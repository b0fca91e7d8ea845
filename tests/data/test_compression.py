import os

import numpy as np
import pytest
from support import TINY, same_files

import hijp


def collect(folder, **options):
    return hijp.collect("tworoom", folder, **{"episodes": 20, "image_size": 32, "workers": 1} | options)


def test_png_frames_train_to_the_same_weights_as_raw_ones(tmp_path):
    for compression in ("none", "png"):
        data = collect(tmp_path / compression, compression=compression).folder
        hijp.train(data, tmp_path / f"{compression}-model", method="gc-idm", preset="smoke", steps=6, settings=TINY)
    assert same_files(tmp_path / "none-model", tmp_path / "png-model", "weights.safetensors")


def test_large_frames_are_compressed_by_default(tmp_path):
    dataset = collect(tmp_path, episodes=2, image_size=224)
    assert (tmp_path / "frames.bin").stat().st_size < 10_000 * len(dataset.frames)
    episode = dataset.episode(1)
    np.testing.assert_array_equal(
        episode.frames, hijp.make_task("tworoom", 224).render(episode.states[episode.frame_steps])
    )


def test_jpeg_frames_are_close(tmp_path):
    raw, lossy = (collect(tmp_path / name, episodes=2, compression=name).frames[:] for name in ("none", "jpeg"))
    assert 0 < np.abs(raw.astype(int) - lossy).mean() < 2


def test_an_interrupted_compressed_dataset_resumes_to_the_same_bytes(tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(3, 4, 16, 16, 3), dtype=np.uint8)

    def write(folder, stop):
        with hijp.DatasetWriter(folder, image_size=16, compression="png", resume=True) as writer:
            for number in range(len(writer), 3):
                if number == stop:
                    raise KeyboardInterrupt
                writer.add_episode(frames[number], np.full((3, 1), number))

    write(tmp_path / "whole", None)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "broken", 2)
    for name in ("frames.bin", "frame_ends.bin"):
        with (tmp_path / "broken" / name).open("ab") as file:
            file.write(b"torn")
    write(tmp_path / "broken", None)
    assert same_files(tmp_path / "whole", tmp_path / "broken", "*.bin")


def test_a_damaged_frame_is_named(tmp_path):
    collect(tmp_path, episodes=1, compression="png")
    with (tmp_path / "frames.bin").open("r+b") as file:
        file.write(bytes(40))
    with pytest.raises(hijp.HijpError, match="frame 0 does not decode"):
        hijp.open_dataset(tmp_path).frames[:1]


def test_an_import_can_compress(tmp_path):
    pytest.importorskip("h5py")
    source = hijp.export(collect(tmp_path / "data", episodes=2).folder, tmp_path / "data.h5")
    raw, png = (hijp.import_dataset(source, tmp_path / name, compression=name) for name in ("none", "png"))
    np.testing.assert_array_equal(png.frames[:], raw.frames)


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="needs posix_fadvise")
@pytest.mark.parametrize("compression", ["none", "png"])
def test_reading_ahead_asks_for_each_run_of_frames_once(tmp_path, monkeypatch, compression):
    dataset, asked = collect(tmp_path, episodes=2, compression=compression), []
    last, size = len(dataset.frames) - 1, (tmp_path / "frames.bin").stat().st_size
    ends = np.fromfile(tmp_path / "frame_ends.bin", "<i8") if compression == "png" else 3072 * np.arange(1, last + 2)
    monkeypatch.setattr(os, "posix_fadvise", lambda _, start, count, __: asked.append((start, start + count)))
    dataset.read_ahead(np.array([[4, 5, 6], [0, 0, last], [5, 6, 7]]))
    assert asked == [(0, ends[0]), (ends[3], ends[7]), (ends[last - 1], size)]
