"""Turning a function of a method's networks into an ONNX graph."""

import io
import logging
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

_OPSET = 18
TRACING = threading.RLock()  # torch's exporters keep their state in globals.
Function = Callable[..., Mapping[str, Tensor]]


class _Traceable(nn.Module):
    def __init__(self, networks: nn.Module, function: Function, names: list[str]) -> None:
        super().__init__()
        self.networks, self._function, self._names = networks, function, names

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(self._function(**dict(zip(self._names, inputs, strict=True))).values())


def to_onnx(
    networks: nn.Module,
    function: Function,
    examples: Mapping[str, Tensor],
    free_axes: Mapping[str, Mapping[int, str]] | None = None,
    *,
    symbolic: bool = False,
) -> bytes:
    """A graph whose inputs and outputs have the function's names. The batch axis is free, as are `free_axes`.

    torch has deprecated its tracer, but the `symbolic` exporter that replaces it takes several times as long.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists operators of packages that hijp does not use.
    with TRACING, warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        examples = {name: example.clone() for name, example in examples.items()}
        outputs, content = list(function(**examples)), io.BytesIO()
        axes = {name: {0: "batch", **(free_axes or {}).get(name, {})} for name in (*examples, *outputs)}
        arguments = _Traceable(networks, function, list(examples)).eval(), (tuple(examples.values()),)
        options: dict[str, Any] = {"input_names": list(examples), "output_names": outputs, "opset_version": _OPSET}
        if not symbolic:
            torch.onnx.export(*arguments, content, dynamo=False, dynamic_axes=axes, **options)  # type: ignore[arg-type]
            return content.getvalue()
        shapes = tuple(dict.fromkeys(axes[name], torch.export.Dim.DYNAMIC) for name in examples)
        program = torch.onnx.export(*arguments, dynamo=True, dynamic_shapes=(shapes,), verbose=False, **options)
    assert program is not None
    graph = program.model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        del part.metadata_props[:]  # Stack traces, with paths of the exporting machine.
    return graph.SerializeToString()
