"""Time the import of made-up ROS 2 bags against `rosbags` alone, and print its peak memory. Linux only.

Each bag has a camera at 30 Hz, and the states and commands of its joints at 100 Hz. `rosbags` reads and deserialises
those three topics, and OpenCV decodes the JPEGs. Times are processor time, in turns, once the libraries are loaded.
Usage: python benchmarks/import_bags.py [--only speed|memory] [--kinds ...] [--joints 26] [--rounds 3] [--folder DIR]
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.progress import quiet

STORE = get_typestore(Stores.ROS2_HUMBLE)
KEYS = {"action_key": "/joint_commands", "position_key": "/joint_states"}
KINDS = ("mcap-raw", "sqlite3-raw", "mcap-jpeg", "sqlite3-jpeg", "mcap-raw-zstd")
JOINTS: list[str] = []
PEAK_MEMORY = f"""
import sys, hijp
hijp.import_dataset(*sys.argv[1:], **{KEYS})
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def write_bag(path: Path, kind: str, seconds: int, width: int, seed: int) -> None:
    rng, types, height = np.random.default_rng(seed), STORE.types, width * 3 // 4
    scene = cv2.resize(np.random.default_rng(0).integers(240, size=(12, 16, 3), dtype=np.uint8), (width, height))
    noisy = [scene + rng.integers(8, size=scene.shape, dtype=np.uint8) for _ in range(7)]
    pictures = [cv2.imencode(".jpg", picture)[1].ravel() if "jpeg" in kind else picture.ravel() for picture in noisy]
    phases, picture_type = rng.uniform(0, 6, len(JOINTS)), "CompressedImage" if "jpeg" in kind else "Image"
    layout = ("jpeg",) if "jpeg" in kind else (height, width, "bgr8", 0, 3 * width)
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[kind.split("-")[0].upper()])
    writer.set_compression(CompressionMode.STORAGE if "zstd" in kind else CompressionMode.NONE, CompressionFormat.ZSTD)
    with writer:
        camera = writer.add_connection("/camera", f"sensor_msgs/msg/{picture_type}", typestore=STORE)
        joints = [writer.add_connection(key, "sensor_msgs/msg/JointState", typestore=STORE) for key in KEYS.values()]
        for tick in range(300 * seconds):
            time_ns = 1_700_000_000 * 10**9 + tick * 10**9 // 300
            header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9)), "")
            fields = [(camera, (*layout, pictures[tick % 7]))] if tick % 10 == 0 else []
            for link, lead_s in zip(joints, (0.1, 0), strict=True) if tick % 3 == 0 else ():
                fields.append((link, (JOINTS, np.sin(phases + tick / 300 + lead_s), np.zeros(0), np.zeros(0))))
            for link, values in fields:
                writer.write(link, time_ns, STORE.serialize_cdr(types[link.msgtype](header, *values), link.msgtype))


def write_bags(folder: Path, kind: str, count: int, seconds: int, width: int) -> list[Path]:
    paths = [folder / f"take_{number}" for number in range(count)]
    for number, path in enumerate(paths):
        write_bag(path, kind, seconds, width, number)
    return paths


def read_with_rosbags(paths: list[Path]) -> None:
    for path in paths:
        with Reader(path) as reader:
            for link, _, content in reader.messages():
                message = STORE.deserialize_cdr(content, link.msgtype)
                if link.msgtype.endswith("CompressedImage"):
                    cv2.imdecode(message.data, cv2.IMREAD_COLOR)


def print_speed(folder: Path, kind: str, rounds: int) -> None:
    paths, times_s = write_bags(folder / "bags", kind, 8, 3, 640), []
    for number in range(rounds + 1):
        started = time.process_time()
        read_with_rosbags(paths)
        read = time.process_time()
        with quiet():
            frames = len(hijp.import_dataset(folder / "bags", folder / str(number), **KEYS).frames)
        times_s.append((read - started, time.process_time() - read))
    theirs, ours = np.transpose(times_s[1:])  # The first round loads the libraries.
    ratios = ours / theirs
    print(
        f"{kind}: {frames:,} frames of 640 × 480: rosbags {np.median(theirs):.2f} s, hijp {np.median(ours):.2f} s, "
        f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    )


def print_memory(folder: Path, count: int, seconds: int) -> None:
    paths = write_bags(folder / "bags", KINDS[0], count, seconds, 160)
    megabytes = sum(file.stat().st_size for path in paths for file in path.iterdir()) / 1e6
    command = [sys.executable, "-c", PEAK_MEMORY, folder / "bags", folder / "data"]
    peak_kib = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{count} bags of {seconds} s, {megabytes:,.0f} MB: peak resident memory {peak_kib * 1024 / 1e6:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("speed", "memory"))
    parser.add_argument("--kinds", choices=KINDS, nargs="+", default=KINDS)
    parser.add_argument("--joints", type=int, default=26)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to put the files, on a disk and not in memory")
    options = parser.parse_args()
    JOINTS.extend(f"arm_joint_{number}" for number in range(options.joints))
    cv2.setNumThreads(1)
    for threshold in (-1, -3):  # Unless glibc keeps freed pictures, page faults can triple either time, by chance.
        ctypes.CDLL(None).mallopt(threshold, 2**25)
    print(describe_machine())
    for kind in options.kinds if options.only != "memory" else ():
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            print_speed(Path(folder), kind, options.rounds)
    for count, seconds in ((2, 15), (20, 15), (2, 150)) if options.only != "speed" else ():
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            print_memory(Path(folder), count, seconds)


if __name__ == "__main__":
    main()
