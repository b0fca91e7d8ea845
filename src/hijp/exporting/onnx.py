"""One ONNX graph from pictures to actions."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError, import_extra, look_up
from hijp.core.files import require_unused, write_atomic
from hijp.model.model import Model
from hijp.planning.actions import ActionDecoder
from hijp.planning.base import Query
from hijp.planning.context import empty_past

_OPSET = 18
_EXPORTABLE = ("horizon", "inverse", "policy")


class _Graph(nn.Module):
    def __init__(self, model: Model, planner: str) -> None:
        super().__init__()
        self.method = model.method
        self._planner = model.planners[planner]
        self._decode = ActionDecoder(model.spec.actions)

    def forward(self, observation: Tensor, goal: Tensor, position: Tensor | None = None) -> Tensor:
        size, batch = self.method.spec.image_size, observation.shape[0]
        latents = self.method.encoder(torch.cat([_resize(observation, size), _resize(goal, size)]))
        past = empty_past(latents[:batch], self.method.spec.actions.chunk_size, self.method.context_frames)
        return self._decode(self._planner(Query(latents[:batch], latents[batch:], (), past=past)).chunks, position)


def _resize(frames: Tensor, size: int) -> Tensor:
    """`core.images.resize` for frames (B, H, W, 3) whose size is known only when the graph runs."""

    def shares(pixels: int) -> Tensor:
        """(size, pixels): how much of each new pixel each old one covers."""
        old, new = torch.arange(pixels)[None] * size, torch.arange(size)[:, None] * pixels
        return (torch.minimum(old + size, new + pixels) - torch.maximum(old, new)).clamp(min=0).float()

    _, height, width, _ = frames.shape
    rows = (shares(height) @ frames.float().flatten(2)).unflatten(2, (width, 3))
    sums = (rows.transpose(2, 3) @ shares(width).T).transpose(2, 3)
    return (sums / (height * width) + 0.5).floor()


def export_onnx(model: Model, out: str | Path, *, planner: str | None = None, overwrite: bool = False) -> None:
    """Write a planner of a model on the CPU. The file's metadata gives `execute_steps`, `planner` and `image_size`."""
    path, planner = Path(out), planner or model.default_planner
    look_up(model.planners, planner, "planner")
    if planner not in _EXPORTABLE:
        choices = ", ".join(name for name in model.planners if name in _EXPORTABLE) or "none in this model"
        raise HijpError(
            f"The planner {planner} cannot be exported. "
            f"Choose one that needs only pictures and does not sample: {choices}."
        )
    require_unused(path, overwrite)
    onnx = import_extra("onnx", "onnx")
    import_extra("onnxscript", "onnx")

    batch, free = torch.export.Dim("batch"), torch.export.Dim.DYNAMIC
    examples = {
        name: torch.zeros(2, 70 + i, 90 + i, 3, dtype=torch.uint8) for i, name in enumerate(("observation", "goal"))
    }
    axes: dict[str, dict] = {name: {0: batch, 1: free, 2: free} for name in examples}
    if model.spec.actions.relative:
        examples["position"], axes["position"] = torch.zeros(2, model.spec.actions.size), {0: batch}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists operators of packages that hijp does not use.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Graph(model, planner).eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=["actions"],
            dynamic_shapes=tuple(axes.values()),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        del part.metadata_props[:]  # Stack traces, with paths of the exporting machine.
    latent = torch.zeros(1, model.method.encoder.latent_size)
    with torch.inference_mode():
        execute_steps = (
            model.planners[planner](Query(latent, latent, ())).execute_chunks * model.spec.actions.chunk_steps
        )
    facts = {"execute_steps": execute_steps, "planner": planner, "image_size": model.spec.image_size}
    onnx.helper.set_model_props(graph, {name: str(value) for name, value in facts.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, graph.SerializeToString())
