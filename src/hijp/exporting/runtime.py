"""A runtime is a folder that runs a model's controller without hijp or torch.

| File | Contents |
|---|---|
| `hijp_runtime.py` | The controller. A later release's file also runs the folder |
| `runtime.json` | The streams, the guard's limits, the rate, the `labels`, the verdict and SHA-256 `checksums` |
| `look.onnx` | The encoder, from frames to latents and a score of how unfamiliar they are |
| `plan.onnx` | The planner, from latents, readings and past actions to actions, `reached` and `steps_to_go` |
| `follow.onnx` | For a planner that keeps a schedule, its replans between two choices of the horizon |
| `goal.png`, `goals.npy` | The `typical_goal`, and the uint8 frame of each label |
| `config.json`, `policy_*processor.json` | What LeRobot's `--policy.path` needs |

`plan.onnx` may also take a `memory`, which is zero at first, and give the `next_memory` and `revised_steps`, which is
the number of last actions to plan again.
"""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hijp.core.errors import HijpError, import_extra, look_up
from hijp.core.files import is_document, write_atomic
from hijp.core.outputs import Layout, claim_output
from hijp.core.progress import log, progress
from hijp.core.seeding import stream
from hijp.core.specs import DataSpec
from hijp.exporting.lerobot import LEROBOT_FILES
from hijp.model.model import Model
from hijp.planning.base import GraphPlanner
from hijp.runtime import hijp_runtime

_SOURCE = Path(hijp_runtime.__file__)
_OPTIONAL = {"follow.onnx": "keeps_schedule", hijp_runtime.GOAL: "has_goal", hijp_runtime.GOALS: "labels"}
"""The fact that says whether a folder has each of these files."""
_OPTIONAL |= dict.fromkeys(LEROBOT_FILES, "lerobot")
_NAMES = ("look.onnx", "plan.onnx", *_OPTIONAL, _SOURCE.name, hijp_runtime.FACTS)
_CHECKED_REPLANS = 6
_TOLERANCE = 1e-2  # On the check's random pictures, rounding alone moves a large model's actions by a fifth of this.


def _written(folder: Path) -> list[str]:
    if not is_document(folder / hijp_runtime.FACTS, "runtime"):
        return []
    facts = json.loads((folder / hijp_runtime.FACTS).read_bytes())
    return [name for name in _NAMES if name not in _OPTIONAL or facts.get(_OPTIONAL[name])]


_RUNTIME = Layout("runtime", _NAMES, _written)


class Unguarded(hijp_runtime.Guard):
    """Lets every action through, to compare or time a controller's planner alone."""

    def glance(self, *_: Any) -> bool:
        return False

    def judge(self, *_: Any) -> np.ndarray:
        return self.holds

    def stand(self, *_: Any) -> None:
        pass

    def limit(self, planned: np.ndarray) -> np.ndarray:
        return planned


def exportable_planner(model: Model, name: str | None) -> str:
    """That name, or the default planner's."""
    name = name or model.default_planner
    if not isinstance(look_up(model.planners, name, "planner"), GraphPlanner):
        choices = ", ".join(other for other, planner in model.planners.items() if isinstance(planner, GraphPlanner))
        raise HijpError(
            f"The planner {name} cannot be exported. An export holds one that needs only pictures and does not sample. "
            f"Choose from: {choices or 'none in this model'}."
        )
    return name


def export_runtime(
    model: Model,
    out: str | Path,
    *,
    planner: str | None = None,
    verdict: Sequence[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a planner of a model on the CPU, and check the folder's controller against the model in torch."""
    planner = exportable_planner(model, planner)
    import_extra("onnx", "onnx"), import_extra("onnxruntime", "onnx")
    if not (model.engine.is_fast and model.method.encoder.traceable):
        raise HijpError("The runtime holds no transformer. For this model, export FILE.onnx in place of --runtime.")
    with claim_output(Path(out), _RUNTIME, overwrite) as output, progress("exporting", 3) as update:
        if _written(output.work):
            raise HijpError(f"{out} already holds a runtime. Choose another --out, or pass --overwrite.")
        output.stage()
        log.info(f"Tracing the encoder and the planner {planner}.")
        look, traced = model.engine.look_graph(), model.engine.traced(model.planners[planner], 1)
        assert look and traced
        update(1, "writing")
        files = {f"{name}.onnx": graph.content for name, graph in {"look": look, **traced.graphs}.items()}
        if (goal := model.method.typical_goal) is not None:
            files[hijp_runtime.GOAL] = cv2.imencode(".png", goal.flip(-1).numpy())[1].tobytes()
        if goals := model.method.goals:
            np.save(frames := io.BytesIO(), np.stack([frame.numpy() for frame in goals.values()]))
            files[hijp_runtime.GOALS] = frames.getvalue()
        facts = {"format": "hijp-runtime", "version": hijp_runtime.VERSION, "planner": planner, **model.engine.facts}
        facts["execute_steps"] = traced.execute_chunks * model.spec.actions.chunk_steps
        facts["keeps_schedule"], facts["verdict"] = "follow" in traced.graphs, verdict
        facts["has_goal"], facts["labels"], facts["lerobot"] = goal is not None, list(goals), True
        facts["checksums"] = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        for name, content in (files | {_SOURCE.name: _SOURCE.read_bytes()}).items():
            write_atomic(output.work / name, content)
        for name, document in LEROBOT_FILES.items():
            write_atomic(output.work / name, json.dumps(document, indent=1).encode())
        write_atomic(output.work / hijp_runtime.FACTS, json.dumps(facts, indent=1).encode())
        update(2, "checking")
        difference = _largest_difference(model, planner, hijp_runtime.load(output.work))
        require_agreement(difference)
        output.finish()
        update(3)
    log.info(f"Checked against the model in torch: actions agree to {difference:.1g} of their range.")


def _largest_difference(model: Model, planner: str, exported: hijp_runtime.Model) -> float:
    """Over some replans, on random pictures of another size and readings within training's range, with no guard."""
    spec, rng, plain = model.spec, stream(0, "export check"), Model(model.method, model.training)
    plain.use_graphs(False)

    def pictures() -> dict[str, np.ndarray]:
        tiles = (rng.integers(256, size=(6, 8, 3), dtype=np.uint8) for _ in range(spec.camera_count))
        return dict(zip(spec.cameras or ["camera"], (each.repeat(20, 0).repeat(20, 1) for each in tiles), strict=True))

    goal, largest = pictures(), 0.0
    controllers = plain.controller(goal, planner), exported.controller(goal)
    for controller in controllers:
        controller.guard = Unguarded(model.engine.streams, 1)
    while controllers[0].replans < _CHECKED_REPLANS:
        observation, (position, inputs) = pictures(), example_readings(spec, rng)
        first, second = (each(observation, position, inputs=inputs) for each in controllers)
        largest = max(largest, action_difference(spec, first, second))
    return largest


def action_difference(spec: DataSpec, first: np.ndarray, second: np.ndarray) -> float:
    """The largest, as a share of each dimension's range. A joint that never moved takes a part of the widest range."""
    limits = spec.actions.relative or spec.actions
    spans = np.subtract(limits.high, limits.low)
    return (np.abs(first - second) / np.maximum(spans, 0.01 * spans.max() + 1e-6)).max()


def require_agreement(difference: float) -> None:
    if not difference <= _TOLERANCE:
        raise HijpError(f"The export's actions differ by {difference:.2g} of their range, so it was not kept.")


def example_readings(spec: DataSpec, rng: np.random.Generator) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """A position, as the robot reports it, and inputs within training's range."""
    values = [rng.uniform(reading.low, reading.high) for reading in spec.readings]
    position = values.pop(0) if spec.actions.relative else None
    if position is not None and (logged := spec.logged_position):
        position, joints = np.zeros(logged.width), position
        position[logged.order] = joints
    return position, {reading.name: own for reading, own in zip(spec.inputs, values, strict=True)}
