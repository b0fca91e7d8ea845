"""Choosing the device, the precision and the number of threads."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hijp.core.errors import HijpError
from hijp.core.hardware import usable_cores


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for `auto` the first of CUDA, Apple's MPS and the CPU that is present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    choices = [kind for kind, available in present.items() if available]
    if name != "auto" and name not in choices:
        raise HijpError(f"The device {name!r} is not available here. Choose from: auto, {', '.join(choices)}.")
    return torch.device(choices[0] if name == "auto" else name)


def is_fast_at_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """Leave a core to other programs, unless `OMP_NUM_THREADS` says how many to take.

    A convolution's backward pass spins until all its threads arrive, so one that must share a core stalls the others.
    """
    threads = torch.get_num_threads()
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, min(threads, usable_cores() - 1)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def keep_freed_memory() -> None:
    """Stop glibc from handing activations back to the kernel, which would fault them in again at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)
