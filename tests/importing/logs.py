"""Tiny logs in each outside format, whose frames and actions tell their episode and step."""

import io
import json
import shutil
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import zarr
from PIL import Image

av, h5py, hdf5plugin, lance, pa, pq = map(
    pytest.importorskip, ("av", "h5py", "hdf5plugin", "lance", "pyarrow", "pyarrow.parquet")
)

SAMPLES = Path(__file__).parents[3] / "shared/data"
LENGTHS = (12, 7, 9)
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12345\n"
CAMERA = "observation.images.top"


def sample(name):
    if not (SAMPLES / name).exists():
        pytest.skip(f"The sample {name} is not part of this repository.")
    return SAMPLES / name


def episodes(lengths=LENGTHS):
    """Frames are 32 × 48, and redder by 18 at each step, which is more than video compression can blur."""
    rng, made = np.random.default_rng(0), []
    for number, rows in enumerate(lengths):
        pixels = np.empty((rows, 32, 48, 3), np.uint8)
        pixels[..., 0] = (20 + 18 * np.arange(rows)[:, None, None]) % 256
        pixels[..., 1], pixels[..., 2] = (40 + 30 * number) % 256, 90
        action, state = (rng.normal(size=(rows, width)).astype(np.float32) for width in (3, 4))
        made.append({"pixels": pixels, "action": action, "state": state})
    return made


def joined(made):
    return {key: np.concatenate([episode[key] for episode in made]) for key in made[0]}


def lengths_of(made):
    return np.array([len(episode["action"]) for episode in made])


def png(frame):
    content = io.BytesIO()
    Image.fromarray(frame).save(content, "PNG")
    return content.getvalue()


def swm_hdf5(folder, made):
    with h5py.File(path := folder / "logs.h5", "w") as file:
        file["ep_len"], file["ep_offset"] = lengths_of(made), np.cumsum(lengths_of(made)) - lengths_of(made)
        for key, values in joined(made).items():
            file.create_dataset(key, data=values, chunks=(min(5, len(values)), *values.shape[1:]), **hdf5plugin.Blosc())
    return path


def swm_lance(folder, made):
    columns, lengths = joined(made), lengths_of(made)
    table = {"episode_idx": np.repeat(np.arange(len(made)), lengths)}
    table["step_idx"] = np.concatenate([np.arange(rows) for rows in lengths])
    table["pixels"] = list(map(png, columns.pop("pixels")))
    table |= {key: pa.FixedSizeListArray.from_arrays(each.ravel(), each.shape[1]) for key, each in columns.items()}
    lance.write_dataset(pa.table(table), path := folder / "logs.lance")
    return path


def diffusion_policy(folder, made, version=2):
    root, columns = zarr.open_group(path := folder / "outer/replay.zarr", mode="w", zarr_format=version), joined(made)
    columns["img"] = columns.pop("pixels").astype(np.float32)
    for key, values in columns.items():
        root.create_array(f"data/{key}", data=values, chunks=(10, *values.shape[1:]))
    root.create_array("meta/episode_ends", data=np.cumsum(lengths_of(made)))
    return path


def zarr_3(folder, made):
    return diffusion_policy(folder, made, 3)


def real_robot(folder, made):
    """Rows at 10 Hz, and videos at 30 with a black frame on either side of each row's."""
    root = zarr.open_group(folder / "real/replay_buffer.zarr", mode="w", zarr_format=2)
    root.create_array("meta/episode_ends", data=np.cumsum(lengths_of(made)))
    root.create_array("data/action", data=joined(made)["action"])
    stamps = [1.7e9 + 60 * number + np.arange(rows) / 10 for number, rows in enumerate(lengths_of(made))]
    root.create_array("data/timestamp", data=np.concatenate(stamps))
    for number, episode in enumerate(made):
        frames = episode["pixels"].repeat(3, axis=0)
        frames[1::3] = frames[2::3] = 0
        video(folder / f"real/videos/{number}/0.mp4", frames, 30)
    return folder / "real"


def aloha(folder, made, compress=False):
    (folder / "aloha").mkdir()
    for number, episode in enumerate(made):
        with h5py.File(folder / f"aloha/episode_{number}.hdf5", "w") as file:
            file["action"], file["observations/qpos"], pixels = episode["action"], episode["state"], episode["pixels"]
            if compress:
                files = [cv2.imencode(".jpg", frame)[1] for frame in pixels]
                pixels = np.stack([np.pad(each, (0, 2000 - len(each))) for each in files])
                file["compress_len"] = [list(map(len, files))]
            file["observations/images/cam_high"], file.attrs["compress"] = pixels, compress
    return folder / "aloha"


def aloha_compressed(folder, made):
    return aloha(folder, made, compress=True)


def diffusion_policy_zip(folder, made):
    diffusion_policy(folder, made)
    return Path(shutil.make_archive(folder / "logs", "zip", folder, "outer"))


def minari(folder, made):
    (folder / "minari/data").mkdir(parents=True)
    (folder / "minari/data/metadata.json").write_text("{}")
    with h5py.File(folder / "minari/data/main_data.hdf5", "w") as file:
        for number, episode in enumerate(made):
            group = file.create_group(f"episode_{number}")
            group["actions"], group["observations/state"] = episode["action"][:-1], episode["state"]
            pictures = group.create_dataset("observations/pixels", len(episode["pixels"]), h5py.vlen_dtype(np.uint8))
            for step, frame in enumerate(episode["pixels"]):
                pictures[step] = np.frombuffer(png(frame), np.uint8)
    return folder / "minari"


def ogbench(folder, made, **more):
    columns, terminals = joined(made), np.zeros(lengths_of(made).sum(), bool)
    terminals[np.cumsum(lengths_of(made)) - 1] = True
    arrays = {"observations": columns["pixels"], "actions": columns["action"], "terminals": terminals} | more
    np.savez_compressed(path := folder / "logs.npz", **arrays)
    return path


def robomimic(folder, made, next_obs=False):
    with h5py.File(path := folder / "image.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 20}})
        for number, episode in enumerate(made):
            group, rows = file.create_group(f"data/demo_{number}"), slice(-1 if next_obs else None)
            group["actions"], group["dones"] = episode["action"][rows], np.ones(len(episode["action"][rows]), int)
            group["obs/agentview_image"] = episode["pixels"][rows]
            if next_obs:
                group["next_obs/agentview_image"] = episode["pixels"][1:]
    return path


def robomimic_next(folder, made):
    return robomimic(folder, made, next_obs=True)


def video(path, frames, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", Fraction(fps), options={"crf": "4", "g": "5", "threads": "1"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def lerobot_v2(folder, made, dtype="video"):
    root = folder / "robot"
    name = "chunk-{episode_chunk:03d}/episode_{episode_index:06d}"
    info = _lerobot_info(root, "v2.1", name, dtype)
    for number, episode in enumerate(made):
        place = {"episode_chunk": number // 2, "episode_index": number, "video_key": CAMERA}
        _parquet(root / info["data_path"].format(**place), _lerobot_rows(number, episode, dtype))
        if dtype == "video":
            video(root / info["video_path"].format(**place), episode["pixels"])
    lines = (json.dumps({"episode_index": n, "length": int(rows)}) for n, rows in enumerate(lengths_of(made)))
    (root / "meta/episodes.jsonl").write_text("\n".join(lines) + "\n")
    return root


def lerobot_v3(folder, made, dtype="video"):
    """Every episode is in one video, while a table holds two."""
    root, ends = folder / "robot", np.cumsum(lengths_of(made))
    info = _lerobot_info(root, "v3.0", "chunk-{chunk_index:03d}/file-{file_index:03d}", dtype)
    tables = [_lerobot_rows(number, episode, dtype) for number, episode in enumerate(made)]
    for first in range(0, len(made), 2):
        path = root / info["data_path"].format(chunk_index=0, file_index=first // 2)
        _parquet(path, pa.concat_tables(tables[first : first + 2]))
    numbers = np.arange(len(made))
    listing = {"episode_index": numbers, "length": lengths_of(made)}
    listing |= {"data/chunk_index": 0 * numbers, "data/file_index": numbers // 2}
    if dtype == "video":
        video(root / info["video_path"].format(video_key=CAMERA, chunk_index=0, file_index=0), joined(made)["pixels"])
        place = {"chunk_index": 0 * numbers, "file_index": 0 * numbers}
        place |= {"from_timestamp": (ends - lengths_of(made)) / 10, "to_timestamp": ends / 10}
        listing |= {f"videos/{CAMERA}/{key}": values for key, values in place.items()}
    _parquet(root / "meta/episodes/chunk-000/file-000.parquet", pa.table(listing))
    return root


def lerobot_v3_images(folder, made):
    return lerobot_v3(folder, made, "image")


def _lerobot_info(root, version, name, dtype):
    features = {"action": {"dtype": "float32", "shape": [3]}, "observation.state": {"dtype": "float32", "shape": [4]}}
    info = {"codebase_version": version, "fps": 10, "chunks_size": 2}
    info |= {"data_path": f"data/{name}.parquet", "video_path": f"videos/{{video_key}}/{name}.mp4"}
    info["features"] = features | {CAMERA: {"dtype": dtype, "shape": [3, 32, 48]}}
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    return info


def _lerobot_rows(number, episode, dtype):
    steps = np.arange(len(episode["action"]))
    columns = {"action": episode["action"].tolist(), "observation.state": episode["state"].tolist()}
    columns |= {"episode_index": 0 * steps + number, "frame_index": steps, "timestamp": np.float32(steps / 10)}
    if dtype == "image":
        columns[CAMERA] = [{"bytes": png(frame), "path": "frame.png"} for frame in episode["pixels"]]
    return pa.table(columns)


def _parquet(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
