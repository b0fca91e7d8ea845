"""One ONNX graph from pictures to actions."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError, import_extra, look_up
from hijp.core.outputs import OutputFile
from hijp.core.progress import log
from hijp.model.engine import OPSET
from hijp.model.model import Model
from hijp.planning.base import Query
from hijp.planning.context import empty_past
from hijp.runtime.hijp_runtime import WRONG_RANGES, Range


class _Graph(nn.Module):
    """Its inputs are each camera's observation, each camera's goal, and then each reading."""

    def __init__(self, model: Model, planner: str) -> None:
        super().__init__()
        self.method = model.method
        self._decide, self._position = model.engine.decider(model.planners[planner]), model.engine.streams.position

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        spec, batch = self.method.spec, inputs[0].shape[0]
        cameras = spec.camera_count
        sides = [[_resize(each, *spec.picture_shape) for each in inputs[at : at + cameras]] for at in (0, cameras)]
        latents = self.method.encoder(torch.cat([torch.cat(each, 1) for each in sides]))
        past = empty_past(latents[:batch], spec.actions.chunk_size, self.method.context_frames)
        query = Query(latents[:batch], latents[batch:], (), past=past)
        readings = torch.cat(inputs[2 * cameras :], 1) if spec.readings else latents.new_zeros(batch, 0)
        no_past = latents.new_zeros(batch, spec.past_steps, spec.actions.size), latents.new_zeros(batch, 1)
        return _refusing(self._decide(query, readings, *no_past)[0]["actions"], readings, self._position)


def _refusing(actions: Tensor, readings: Tensor, position: Range | None) -> Tensor:
    """A graph cannot raise an error, so on NaN or a position in other units it takes an index that is out of range."""
    faults = (~torch.cat([actions.flatten(1), readings], 1).isfinite()).sum()
    if position:
        low, high, spans = map(torch.from_numpy, (position.low, position.high, position.spans))
        given = readings[:, : position.size]
        faults = faults + (torch.maximum(low - given, given - high) > WRONG_RANGES * spans).sum()
    return actions[None].index_select(0, faults[None])[0]


def _resize(frames: Tensor, rows_px: int, columns_px: int) -> Tensor:
    """`core.images.resize` for frames (B, H, W, 3) whose size is known only when the graph runs."""

    def shares(pixels: int, size: int) -> Tensor:
        """(size, pixels): how much of each new pixel each old one covers."""
        old, new = torch.arange(pixels)[None] * size, torch.arange(size)[:, None] * pixels
        return (torch.minimum(old + size, new + pixels) - torch.maximum(old, new)).clamp(min=0).float()

    _, height, width, _ = frames.shape
    rows = (shares(height, rows_px) @ frames.float().flatten(2)).unflatten(2, (width, 3))
    sums = (rows.transpose(2, 3) @ shares(width, columns_px).T).transpose(2, 3)
    return (sums / (height * width) + 0.5).floor()


def export_onnx(model: Model, out: str | Path, *, planner: str | None = None, overwrite: bool = False) -> None:
    """Write a planner of a model on the CPU. Its metadata: `execute_steps`, `planner`, `image_size`, `action_names`."""
    planner, spec = planner or model.default_planner, model.spec
    if not getattr(look_up(model.planners, planner, "planner"), "traceable", False):
        choices = ", ".join(name for name, each in model.planners.items() if getattr(each, "traceable", False))
        raise HijpError(
            f"The planner {planner} cannot be exported. "
            f"Choose one that needs only pictures and does not sample: {choices or 'none in this model'}."
        )
    target = OutputFile(out, overwrite)
    onnx = import_extra("onnx", "onnx")
    import_extra("onnxscript", "onnx")

    batch = free = torch.export.Dim.DYNAMIC
    suffixes = [f".{camera}" for camera in spec.cameras] if spec.camera_count > 1 else [""]
    names = [side + suffix for side in ("observation", "goal") for suffix in suffixes]
    examples = {name: torch.zeros(2, 70 + i, 90 + i, 3, dtype=torch.uint8) for i, name in enumerate(names)}
    axes: dict[str, dict] = {name: {0: batch, 1: free, 2: free} for name in examples}
    for number, reading in enumerate(spec.readings):
        name = "position" if spec.actions.relative and not number else f"inputs.{reading.name}"
        examples[name], axes[name] = torch.zeros(2, len(reading.mean)), {0: batch}
    log.info(f"Exporting the planner {planner}, which takes up to a minute.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists operators of packages that hijp does not use.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Graph(model, planner).eval(),
            (tuple(examples.values()),),
            input_names=list(examples),
            output_names=["actions"],
            dynamic_shapes=(tuple(axes.values()),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        del part.metadata_props[:]  # Stack traces, with paths of the exporting machine.
    blank, plain = np.zeros((*spec.picture_shape, 3), np.uint8), Model(model.method, model.training)
    plain.use_graphs(False)
    pictures, own = dict.fromkeys(spec.cameras or ["camera"], blank), {each.name: each.low for each in spec.readings}
    position = own.pop("position") if spec.actions.relative else None
    execute_steps = plain.plan(pictures, pictures, planner, position=position, inputs=own).execute_steps  # type: ignore[arg-type]
    facts = {"execute_steps": execute_steps, "planner": planner, "image_size": spec.image_size}
    facts["action_names"] = json.dumps(spec.actions.names)
    onnx.helper.set_model_props(graph, {name: str(value) for name, value in facts.items()})
    target.write(graph.SerializeToString())
