"""Small datasets and helpers that several test files share."""

import os
import signal
import subprocess
import sys
import time

import numpy as np

import hijp

TINY = {"encoder_channels": (8,), "encoder_width": 16, "latent_size": 4, "batch_windows": 4, "window_frames": 4}


def write_counting(path, lengths, stride=1, chunk_steps=5):
    """Episodes whose frames, actions and states all spell out their episode and step."""
    with hijp.DatasetWriter(path, image_size=16, chunk_steps=chunk_steps, frame_stride_steps=stride) as writer:
        for number, steps in enumerate(lengths):
            counts = np.stack([np.full(steps + 1, number), np.arange(steps + 1)], 1)
            phase = number % stride
            frames = np.zeros((steps + 1, 16, 16, 3), np.uint8)
            frames[..., :2] = counts[:, None, None]
            writer.add_episode(frames[phase::stride], counts[:-1], counts, first_frame_step=phase)
    return hijp.open_dataset(path)


def command(*arguments):
    return [sys.executable, "-m", "hijp", *map(str, arguments)]


def kill_when(arguments, condition, setup="pass"):
    """Start a command, after the code in `setup`, and send it SIGKILL as soon as `condition()` holds."""
    program = f"{setup}; import runpy; runpy.run_module('hijp', run_name='__main__')"
    process = subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stderr=subprocess.DEVNULL)
    while not condition():
        assert process.poll() is None, "the command ended before it could be killed"
        time.sleep(0.005)
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL


def same_files(first, second, pattern):
    names = sorted(path.name for path in first.glob(pattern))
    return bool(names) and all((first / name).read_bytes() == (second / name).read_bytes() for name in names)
