"""Time `hijp import` of a LeRobot folder against ffmpeg, which only decodes and shrinks the same videos.

Both run as commands, in turns, on the same cores. The import's time includes starting Python.
Usage: python benchmarks/import_speed.py FOLDER [--image-size 64] [--rounds 5]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hijp.core.hardware import describe_machine
from hijp.core.images import parse_size, shape_of


def timed(commands: list[list[str]]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    before, started = os.times(), time.perf_counter()
    for command in commands:
        if (ran := subprocess.run(command, capture_output=True, text=True)).returncode:
            sys.exit(ran.stderr)
    seconds, after = time.perf_counter() - started, os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--image-size", default="64")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    height, width = shape_of(parse_size(options.image_size))
    videos = sorted(options.folder.glob("videos/**/*.mp4"))
    cameras = {part for each in videos for part in each.relative_to(options.folder).parts[1:-1] if "chunk-" not in part}
    shrink = ["-vf", f"scale={width}:{height}:flags=area", "-pix_fmt", "rgb24", "-f", "rawvideo"]
    ours = [sys.executable, "-m", "hijp", "import", str(options.folder), "--image-size", options.image_size]
    rounds = []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as out:
            theirs = [["ffmpeg", "-nostdin", "-y", "-i", str(each), *shrink, f"{out}/raw"] for each in videos]
            rounds.append([timed(theirs), timed([[*ours, "--camera", ",".join(cameras), "--out", f"{out}/data"]])])
    print(f"{len(videos)} videos to {height} × {width}, medians of {options.rounds} rounds, on {describe_machine()}")
    for name, (ffmpeg, hijp) in zip(("wall", "processor"), np.transpose(rounds), strict=True):
        ratios = hijp / ffmpeg
        print(
            f"{name} time: ffmpeg {np.median(ffmpeg):.2f} s, hijp {np.median(hijp):.2f} s, "
            f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        )


if __name__ == "__main__":
    main()
