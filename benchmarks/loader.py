"""Compare the ways to store 224 px frames: bytes on disk, and the speed of reading random windows, in one run.

python benchmarks/loader.py [SOURCE ...]

A source is a task's name, or logs that `hijp import` reads with no options. The files are in the page cache.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import median_seconds

import hijp
from hijp.core.hardware import describe_machine
from hijp.tasks.registry import TASKS

SIZE, BATCH_FRAMES = 224, 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=["pusht"])
    sources, rng = parser.parse_args().sources, np.random.default_rng(0)
    print(describe_machine())
    print("| Source | Compression | kB a frame | Frames/s | Mean error, in levels |\n|---|---|---|---|---|")
    for source in sources:
        with tempfile.TemporaryDirectory() as folder:
            make = partial(hijp.collect, episodes=40) if source in TASKS else hijp.import_dataset
            original = make(source, Path(folder, "original"), image_size=SIZE).frames[:2000]
            rows = rng.integers(len(original), size=BATCH_FRAMES)
            for compression in ("none", "png", "jpeg"):
                out = Path(folder, compression)
                with hijp.DatasetWriter(out, image_size=SIZE, compression=compression) as writer:
                    writer.add_episode(original, rng.normal(size=(len(original) - 1, 2)))
                read = partial(hijp.open_dataset(out).frames.take, rows, 0)
                kilobytes = sum(path.stat().st_size for path in out.glob("frame*")) / len(original) / 1e3
                error = np.abs(read().astype(np.int16) - original[rows]).mean()
                cells = f"{kilobytes:.1f} | {BATCH_FRAMES / median_seconds(read):,.0f} | {error:.2f}"
                print(f"| {Path(source).name} | {compression} | {cells} |")


if __name__ == "__main__":
    main()
