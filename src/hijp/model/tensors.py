"""Files of tensors, which are checked against the networks that they fill."""

import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from hijp.core.files import damaged, write_atomic

_SPARE_WEIGHTS = 1 << 25  # A subclass may make a network and then replace it.


def write_tensors(path: Path, tensors: Mapping[str, Tensor], text: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically."""
    write_atomic(path, save({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, text))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the text of a safetensors file. They are copies, since Windows cannot replace a mapped file."""
    with _opened(path) as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


def require_fit(stored: Mapping[str, Tensor], wanted: Mapping[str, Tensor], path: Path) -> None:
    """Refuse tensors of other names, shapes or kinds, and NaN or infinity where `wanted` has no such constant."""
    if odd := sorted(stored.keys() ^ wanted.keys()):
        raise damaged(path, f"its tensors do not fit the model's settings, first at {odd[0][:200]!r}")
    for name, own in wanted.items():
        tensor = stored[name]
        if (tensor.shape, tensor.is_floating_point(), tensor.is_complex()) != (
            own.shape,
            own.is_floating_point(),
            own.is_complex(),
        ):
            raise damaged(path, f"its tensors do not fit the model's settings, first at {name!r}")
        tensor = tensor.to(own.dtype)
        if not (tensor.isfinite().all() or (tensor.isfinite() | (tensor == own.cpu())).all()):
            raise damaged(path, f"{name!r} holds NaN or infinity")


@contextmanager
def no_larger_than(path: Path) -> Iterator[None]:
    """Stop making networks once they claim far more weights than this file holds, before their memory is touched."""
    with _opened(path) as file:
        left = _SPARE_WEIGHTS + 2 * sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    thread = threading.get_ident()

    def count(module: nn.Module, name: str, weight: nn.Parameter) -> None:
        nonlocal left
        if threading.get_ident() == thread and not torch.nn.parameter.is_lazy(weight):
            left -= weight.numel()
            if left < 0:
                raise damaged(path, "it holds far fewer weights than the model's settings claim")

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise damaged(path, "it is missing")
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise damaged(path, str(error)) from error
