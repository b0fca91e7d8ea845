"""The whole product in one call: collect, train, evaluate and show."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hijp.collection.collect import collect
from hijp.core.files import claim_folder, write_document
from hijp.evaluation.evaluate import evaluate
from hijp.methods.registry import method_named
from hijp.reporting.report import report
from hijp.tasks.registry import make_task
from hijp.training.train import train

_MARKER, _VIDEO, _REPORT = "demo.json", "demo.gif", "report.html"
_SMOKE_EPISODES = 100


@dataclass(frozen=True)
class Demo:
    """What a demo leaves: `folder` holds `data`, `model`, `results`, the video and the report."""

    folder: Path
    video: Path
    records: list[dict[str, Any]]
    report: Path


def demo(
    task: str = "tworoom",
    out: str | Path | None = None,
    *,
    demos: str | Path | None = None,
    method: str = "hijp-plus",
    preset: str = "cpu",
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Demo:
    """Collect a task's data, train on it, and compare the model's planner with CEM, the floors and the replay.

    Args:
        task: The task's name.
        out: The folder for everything, by default `runs/demo-TASK`. Repeating the call resumes.
        demos: Human demonstrations to replay (PushT).
        method: `hijp-plus`, or `hijp` for the paper's objective and planner.
        preset: `cpu`, or `smoke` for a quick check of the installation.
        seed: Decides the data, the training and the problems.
        device: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Discard an earlier demo in `out`.
    """
    make_task(task).source(None if demos is None else Path(demos))  # Refuse bad input before making a folder.
    method_named(method).configure(preset, task, {})
    folder, smoke = Path(f"runs/demo-{task}" if out is None else out), preset == "smoke"
    problems, search_problems = (10, 2) if smoke else (200, 20)
    with claim_folder(folder, _MARKER, (_VIDEO, _REPORT), overwrite):
        write_document(folder / _MARKER, "demo", 1, {})
        data, episodes = folder / "data", _SMOKE_EPISODES if smoke else None
        collect(task, data, episodes=episodes, seed=seed, demos=demos, overwrite=overwrite)
        model = train(
            data, folder / "model", method=method, preset=preset, seed=seed, device=device, overwrite=overwrite
        )
        wanted = dict.fromkeys([model.default_planner, "inverse", "cem", "random", "still"])
        records = [
            evaluate(
                model,
                data,
                planner=planner,
                episodes=search_problems if planner == "cem" else problems,
                seed=seed,
                video=folder / _VIDEO if planner == model.default_planner else None,
                out=folder / "results" / f"{planner}.json",
                overwrite=True,
            )
            for planner in [*filter(model.planners.__contains__, wanted), "replay"]
        ]
        page = report(folder, folder / _REPORT, overwrite=True)
    return Demo(folder, folder / _VIDEO, records, page)
