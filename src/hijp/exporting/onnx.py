"""`FILE.onnx` is one graph from pictures to actions, with those of the guard's checks that need no memory.

| Name | Type and shape | Meaning |
|---|---|---|
| `observation`, `goal` | uint8 RGB (B, H, W, 3) | Any size. Several cameras are `observation.NAME` and `goal.NAME` |
| `position`, `inputs.NAME` | float32 (B, width) | As the robot logged them, if the model reads them |
| `actions` | float32 (B, n, A) | The first output, in the log's units |
| `holds` | bool (B,) | The second output: whether the actions only keep the robot still |

The metadata has `rate_hz`, `action_names`, `position_names`, `verdict` and `execute_steps`, which is the number of
actions to execute before planning again. On a bad reading, the run fails with an index out of bounds.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hijp.core.errors import import_extra
from hijp.core.outputs import OutputFile
from hijp.core.progress import log
from hijp.core.seeding import stream
from hijp.exporting.runtime import action_difference, example_readings, exportable_planner, require_agreement
from hijp.model.model import Model
from hijp.model.tracing import to_onnx
from hijp.planning.base import Query
from hijp.planning.context import empty_past
from hijp.runtime.hijp_runtime import Graph, Streams, crop_spans


class _Graph:
    """Its inputs are each camera's observation, each camera's goal, and then each reading."""

    def __init__(self, model: Model, planner: str) -> None:
        self.method = model.method
        self._decide, self._streams = model.engine.decider(model.planners[planner]), model.engine.streams

    def __call__(self, **named: Tensor) -> dict[str, Tensor]:
        inputs = list(named.values())
        spec, streams, batch = self.method.spec, self._streams, inputs[0].shape[0]
        count, crops = spec.camera_count, [streams.facts["crops"].get(camera) for camera in spec.cameras or [""]]
        pictures = [
            _resize(own, crops[place % count], *spec.picture_shape) for place, own in enumerate(inputs[: 2 * count])
        ]
        frames = torch.cat([torch.cat(pictures[:count], 1), torch.cat(pictures[count:], 1)])
        latents, strangeness = self.method.encoder.look(frames)
        columns = inputs[2 * count :]
        if spec.actions.relative and spec.logged_position:
            columns[0] = columns[0][:, spec.logged_position.order]
        readings = reported = torch.cat(columns, 1) if columns else latents.new_zeros(batch, 0)
        joints = [] if streams.joints is None else streams.joints.tolist()
        for wrap in spec.wraps:
            readings = _turned(readings, [joints[own] for own in wrap.dimensions], torch.tensor(wrap.centre), wrap.turn)
        past = empty_past(latents[:batch], spec.actions.chunk_size, self.method.context_frames)
        no_past = latents.new_zeros(batch, spec.past_steps, spec.actions.size), latents.new_zeros(batch, 1)
        decision = self._decide(Query(latents[:batch], latents[batch:], (), past=past), readings, *no_past)[0]
        is_blind = strangeness[:batch] > 1
        holds = is_blind | (strangeness[batch:] > 1)
        stands = holds | decision["reached"] if "reached" in decision and streams.facts["rests_at_goal"] else holds
        faults = _reading_faults(streams, readings, latents[:batch], is_blind) + (~decision["actions"].isfinite()).sum()
        if not joints and not streams.speeds.all():  # No action is known to keep the robot still.
            faults = faults + holds.sum()
        actions = _limited(streams, decision["actions"], readings[:, joints] if joints else None, stands)
        for wrap in spec.wraps:
            near = reported[:, None, [joints[own] for own in wrap.dimensions]]
            actions = _turned(
                actions, wrap.dimensions, torch.tensor(wrap.logged_centre) if wrap.logged_centre else near, wrap.turn
            )
        rows = torch.arange(batch) + batch * faults
        return {"limited": actions, "holds": holds, "rows": rows, "planned": decision["actions"]}


def _reading_faults(streams: Streams, readings: Tensor, latents: Tensor, is_blind: Tensor) -> Tensor:
    """How many readings are out of range or contradict the picture. A graph knows no earlier pose to hold instead."""
    if not streams.ranges:
        return torch.tensor(0)
    limits = streams.limits
    low, high, mean, scale, weights = map(
        torch.tensor, (limits.low, limits.high, limits.mean, limits.scale, limits.gap_weights)
    )
    faults = (~((low <= readings) & (readings <= high))).sum()
    if not streams.facts["pictures_readings"]:
        return faults
    gaps = (latents[:, -len(mean) :] * scale + mean - readings) * weights
    return faults + ((gaps.square().sum(1) > 1) & ~is_blind).sum()


def _limited(streams: Streams, planned: Tensor, position: Tensor | None, stands: Tensor) -> Tensor:
    """`Guard.stand` and `Guard.limit` for a whole plan (B, n, A), which the robot is taken to follow."""
    limits = streams.limits
    step, lead, offset, speeds = map(torch.tensor, (limits.step, limits.lead, limits.rest_offset, streams.speeds))
    last = planned[:, 0] if position is None else position + offset
    planned = torch.where(stands[:, None, None], torch.where(speeds, 0, last)[:, None], planned)
    if streams.speeds.all():
        return planned
    actions = [planned[:, 0].clamp(last - step, last + step)]
    if position is not None:
        actions[0], step = actions[0].clamp(position - lead, position + lead), step.minimum(lead)
    back = -step
    for action in planned[:, 1:].unbind(1):
        actions.append(actions[-1] + (action - actions[-1]).clamp(back, step))
    return torch.stack(actions, 1)


def _turned(values: Tensor, columns: list[int], centre: Tensor, turn: float) -> Tensor:
    """The runtime's `nearest_turn`, for these columns."""
    own = values[..., columns]
    axes = torch.where((own != 0).any(-1, keepdim=True), own, centre)
    axes = axes / axes.square().sum(-1, keepdim=True).sqrt().clamp(min=1e-30)
    turns = (((centre - own) * axes).sum(-1, keepdim=True) / turn).round()
    return values + (turn * turns * axes) @ torch.eye(values.shape[-1])[columns]


def _resize(frames: Tensor, crop: Mapping[str, int] | None, rows_px: int, columns_px: int) -> Tensor:
    """`core.images.resize` for the crop of frames (B, H, W, 3) whose size is known only when the graph runs."""

    def shares(pixels: int, first: int, kept: int, size: int) -> Tensor:
        """(size, pixels): how much of each new pixel each old one covers."""
        old, new = (torch.arange(pixels)[None] - first) * size, torch.arange(size)[:, None] * kept
        return (torch.minimum(old + size, new + kept) - torch.maximum(old, new)).clamp(min=0).float()

    count, height, width, _ = frames.shape
    down, across = crop_spans(crop, height, width) if crop else ((0, height), (0, width))
    rows = (shares(height, *down, rows_px) @ frames.float().flatten(2)).reshape(count, rows_px, width, 3)
    sums = (rows.transpose(2, 3) @ shares(width, *across, columns_px).T).transpose(2, 3)
    return (sums / (down[1] * across[1]) + 0.5).floor()


@torch.no_grad()
def _check(content: bytes, function: _Graph, examples: Mapping[str, Tensor]) -> None:
    """Tracing may fix a size unasked, so compare the graph with torch on another batch, of pictures of another size."""
    tiles = stream(0, "export check").integers(256, size=(3, 6, 8, 3), dtype=np.uint8)
    pictures = torch.from_numpy(tiles.repeat(9, 1).repeat(9, 2))
    inputs = {
        name: pictures.roll(9 * place, 1) if example.ndim == 4 else example[[0, 0, 0]]
        for place, (name, example) in enumerate(examples.items())
    }
    found = Graph(content)(len(pictures), **{name: own.numpy() for name, own in inputs.items()})
    require_agreement(action_difference(function.method.spec, found["planned"], function(**inputs)["planned"].numpy()))


def export_onnx(
    model: Model,
    out: str | Path,
    *,
    planner: str | None = None,
    verdict: Sequence[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a planner of a model on the CPU."""
    planner, spec = exportable_planner(model, planner), model.spec
    target = OutputFile(out, overwrite)
    onnx, _ = import_extra("onnx", "onnx"), import_extra("onnxruntime", "onnx")
    if has_transformer := not (model.method.encoder.traceable and model.method.context_frames == 1):
        import_extra("onnxscript", "onnx")
    suffixes = [f".{camera}" for camera in spec.cameras] if spec.camera_count > 1 else [""]
    names = [side + suffix for side in ("observation", "goal") for suffix in suffixes]
    examples = {name: torch.zeros(2, 70 + i, 90 + i, 3, dtype=torch.uint8) for i, name in enumerate(names)}
    axes = {name: {1: f"{name}.height", 2: f"{name}.width"} for name in examples}
    position, inputs = example_readings(spec, stream(0, "export check"))
    readings = {} if position is None else {"position": position}
    for name, values in (readings | {f"inputs.{name}": own for name, own in inputs.items()}).items():
        examples[name] = torch.tensor(values).float().repeat(2, 1)
    log.info(f"Exporting the planner {planner}.")
    function = _Graph(model, planner)
    content = to_onnx(model.method, function, examples, axes, symbolic=has_transformer)
    _check(content, function, examples)
    graph = onnx.load_from_string(content)
    # A graph cannot raise an error, so after a fault it gathers rows that are out of range.
    graph.graph.node.append(onnx.helper.make_node("Gather", ["limited", "rows"], ["actions"]))
    del graph.graph.output[2:]
    graph.graph.output[0].name = "actions"
    blank, plain = np.zeros((*spec.picture_shape, 3), np.uint8), Model(model.method, model.training)
    plain.use_graphs(False)
    pictures, logged = dict.fromkeys(spec.cameras or ["camera"], blank), spec.logged_position
    plan = plain.plan(pictures, pictures, planner, position=position, inputs=inputs, guarded=False)
    facts = {"execute_steps": plan.execute_steps, "planner": planner, "image_size": spec.image_size}
    stated = {"action_names": spec.actions.names, "position_names": (logged or spec.actions).names}
    facts |= {
        name: json.dumps(value) for name, value in (stated | {"rate_hz": spec.rate_hz, "verdict": verdict}).items()
    }
    onnx.helper.set_model_props(graph, {name: str(value) for name, value in facts.items()})
    target.write(graph.SerializeToString())
