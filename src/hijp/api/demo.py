"""The whole product in one call: collect, train, evaluate and show."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hijp.collection.collect import collect
from hijp.core.errors import HijpError
from hijp.core.files import checked, is_document, read_document, write_document
from hijp.core.outputs import Layout, claim_output
from hijp.data.layout import DATASET
from hijp.evaluation.evaluate import evaluate
from hijp.model.folder import MODEL
from hijp.model.registry import DEFAULT_METHOD, method_named
from hijp.nets.device import choose_device
from hijp.reporting.report import report
from hijp.tasks.registry import make_task
from hijp.training.train import train

_MARKER, _VIDEO, _DISTURBED_VIDEO, _REPORT = "demo.json", "demo.gif", "disturbed.gif", "report.html"
_SMOKE_EPISODES = 100
_SHORT_RUN = {"steps": 400, "batch": 16, "control_steps": 1000, "control_batch": 128, "width": 128}
"""The recipe's budget in a demo, which should take minutes."""
_COMPARED = ("inverse", "cem", "random", "still")


@dataclass(frozen=True)
class Demo:
    """What a demo leaves: `folder` holds `data`, `model`, `results`, the video and the report."""

    folder: Path
    video: Path
    records: list[dict[str, Any]]
    report: Path
    disturbed: dict[str, Any] | None = None
    """The record of the model's own planner through a disturbed camera."""
    disturbed_video: Path | None = None


def demo(
    task: str = "tworoom",
    out: str | Path | None = None,
    *,
    demos: str | Path | None = None,
    method: str = DEFAULT_METHOD,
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
        method: `recipe`, or `hijp` for the paper's method.
        preset: `cpu`, or `smoke` for a quick check of the installation.
        seed: Decides the data, the training and the problems.
        device: `auto`, `cpu`, `cuda` or `mps`.
        overwrite: Replace an earlier demo in `out`, once this one has finished.
    """
    make_task(task).source(None if demos is None else Path(demos))  # Refuse bad input before making a folder.
    method_named(method).configure(preset, {})
    choose_device(device)
    folder, smoke = Path(f"runs/demo-{task}" if out is None else out), preset == "smoke"
    problems, search_problems = (10, 2) if smoke else (200, 20)
    job = {
        "task": task,
        "demos": demos and str(Path(demos).resolve()),
        "method": method,
        "preset": preset,
        "seed": seed,
    }
    with claim_output(folder, _DEMO, overwrite, lambda staged: _read_marker(staged).get("job") == job) as output:
        work, episodes = output.work, _SMOKE_EPISODES if smoke else None
        if not (work / _MARKER).exists():
            write_document(work / _MARKER, "demo", 1, {"job": job})
        overwrite &= work == folder
        data = collect(task, work / "data", episodes=episodes, seed=seed, demos=demos, overwrite=overwrite).folder
        settings = _SHORT_RUN if (method, preset) == (DEFAULT_METHOD, "cpu") else {}
        model = train(
            data,
            work / "model",
            method=method,
            preset=preset,
            settings=settings,
            seed=seed,
            device=device,
            overwrite=overwrite,
        )
        if model.training["steps_done"] < model.training["steps"]:
            raise HijpError(
                "The training was stopped early, so there is nothing to score. Repeat the command to resume."
            )
        planners = [each for each in dict.fromkeys([model.default_planner, *_COMPARED]) if each in model.planners]
        write_document(work / _MARKER, "demo", 1, {"job": job, "planners": [*planners, "replay", "disturbed"]})
        records = [
            evaluate(
                model,
                data,
                planner=planner,
                episodes=search_problems if planner == "cem" else problems,
                seed=seed,
                video=work / _VIDEO if planner == model.default_planner else None,
                out=(path := work / "results" / f"{planner}.json"),
                overwrite=not path.exists() or is_document(path, "result"),
            )
            for planner in [*planners, "replay"]
        ]
        disturbed = evaluate(
            model,
            data,
            tiers=["default"],
            episodes=problems,
            disturb="all",
            seed=seed,
            video=work / _DISTURBED_VIDEO,
            out=(path := work / "results" / "disturbed.json"),
            overwrite=not path.exists() or is_document(path, "result"),
        )
        report(work, work / _REPORT, overwrite=True)
        output.finish()
    return Demo(folder, folder / _VIDEO, records, folder / _REPORT, disturbed, folder / _DISTURBED_VIDEO)


def _read_marker(folder: Path) -> dict[str, Any]:
    return read_document(folder / _MARKER, "demo", 1)


def _written(folder: Path) -> list[str]:
    if not is_document(folder / _MARKER, "demo"):
        return []
    planners = ["horizon", *_COMPARED, "replay"]
    with suppress(HijpError):
        planners = checked(list[str], _read_marker(folder).get("planners", planners), folder / _MARKER)
    records = [path for path in folder.glob("results/*.json") if path.stem in planners and is_document(path, "result")]
    return [
        *(f"results/{path.name}" for path in records),
        *[_DISTURBED_VIDEO] * ("disturbed" in planners),
        _VIDEO,
        _REPORT,
        _MARKER,
    ]


_DEMO = Layout("demo", (_DISTURBED_VIDEO, _VIDEO, _REPORT, _MARKER), _written, {"data": DATASET, "model": MODEL})
