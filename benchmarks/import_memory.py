"""Print the peak memory of `hijp import` on made-up sources, which are deleted afterwards. Linux only.

Usage: python benchmarks/import_memory.py [--gigabytes 1 10] [--format hdf5|npz|lerobot]
                                          [--episode-rows 125] [--folder DIR]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import av
import h5py
import hdf5plugin
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CHUNK_ROWS = 100


def write_hdf5(path: Path, gigabytes: float, episode_rows: int) -> int:
    """As LeWM's files are: 224 px frames in Blosc chunks of 100. They are noise, so the file is as big as they are."""
    rng = np.random.default_rng(0)
    chunk = rng.integers(256, size=(CHUNK_ROWS, 224, 224, 3), dtype=np.uint8)
    rows = CHUNK_ROWS * int(np.ceil(gigabytes * 1e9 / chunk.nbytes))
    with h5py.File(path, "w") as file:
        starts = np.arange(0, rows, episode_rows)
        file["ep_offset"], file["ep_len"] = starts, np.diff(starts, append=rows)
        file["action"], file["state"] = rng.normal(size=(rows, 2)), rng.normal(size=(rows, 7))
        shape = (rows, *chunk.shape[1:])
        pixels = file.create_dataset("pixels", shape, np.uint8, chunks=chunk.shape, **hdf5plugin.Blosc())
        pixels[:CHUNK_ROWS] = chunk
        skipped_filters, compressed = pixels.id.read_direct_chunk((0, 0, 0, 0))
        for first in range(CHUNK_ROWS, rows, CHUNK_ROWS):
            pixels.id.write_direct_chunk((first, 0, 0, 0), compressed, skipped_filters)
    return rows


def write_npz(path: Path, gigabytes: float, episode_rows: int) -> int:
    """As OGBench's files are: 64 px frames in one deflated array, of this size once unpacked."""
    chunk = np.arange(CHUNK_ROWS, dtype=np.uint8).repeat(64 * 64 * 3)
    rows = CHUNK_ROWS * int(np.ceil(gigabytes * 1e9 / chunk.nbytes))
    terminals = np.arange(1, rows + 1) % episode_rows == 0
    terminals[-1] = True
    np.savez(path, actions=np.random.default_rng(0).normal(size=(rows, 5)), terminals=terminals)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("observations.npy", "w", force_zip64=True) as member,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (rows, 64, 64, 3)}
        np.lib.format.write_array_header_1_0(member, header)
        for _ in range(rows // CHUNK_ROWS):
            member.write(chunk)
    return rows


def write_lerobot(path: Path, gigabytes: float, episode_rows: int) -> int:
    """LeRobot v2 with 640 × 480 videos, of this size once decoded."""
    (path / "meta").mkdir(parents=True)
    rng, episodes = np.random.default_rng(0), int(np.ceil(gigabytes * 1e9 / (episode_rows * 480 * 640 * 3)))
    with av.open(str(path / "0.mp4"), "w") as file:
        stream = file.add_stream("libx264", 30, options={"preset": "ultrafast"}, width=640, height=480)
        for row in range(episode_rows):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((480, 640, 3), row % 256, np.uint8))))
        file.mux(stream.encode())
    for episode in range(episodes):
        pq.write_table(pa.table({"action": rng.normal(size=(episode_rows, 26)).tolist()}), path / f"{episode}.parquet")
        if episode:
            shutil.copy(path / "0.mp4", path / f"{episode}.mp4")
    features = {"action": {"dtype": "float32", "shape": [26]}, "camera": {"dtype": "video"}}
    info = {"codebase_version": "v2.1", "fps": 30, "features": features}
    info |= {"data_path": "{episode_index}.parquet", "video_path": "{episode_index}.mp4"}
    (path / "meta/info.json").write_text(json.dumps(info))
    listing = (json.dumps({"episode_index": episode, "length": episode_rows}) for episode in range(episodes))
    (path / "meta/episodes.jsonl").write_text("\n".join(listing))
    return episodes * episode_rows


def main() -> None:
    writers = {"hdf5": write_hdf5, "npz": write_npz, "lerobot": write_lerobot}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[1, 10], help="the frames' size, unpacked")
    parser.add_argument("--format", choices=writers, default="hdf5")
    parser.add_argument("--episode-rows", type=int, default=125)
    parser.add_argument("--folder", type=Path, help="where to put the files, on a disk and not in memory")
    options = parser.parse_args()
    for gigabytes in options.gigabytes:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            source = Path(folder, f"source.{options.format}")
            rows = writers[options.format](source, gigabytes, options.episode_rows)
            command = [sys.executable, "-m", "hijp", "import", str(source), "--out", f"{folder}/data"]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
            if status:
                sys.exit("The import failed.")
            print(
                f"{options.format}: {rows:,} frames, {gigabytes:g} GB unpacked: peak resident "
                f"memory {usage.ru_maxrss * 1024 / 1e6:,.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU time"
            )


if __name__ == "__main__":
    main()
