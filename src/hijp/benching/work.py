"""Carrying out one job, in a process of its own."""

import logging
import os
import traceback
from pathlib import Path
from typing import Any

import torch

from hijp.benching.jobs import Job, Setting
from hijp.collection.collect import collect
from hijp.core.errors import HijpError
from hijp.core.progress import log
from hijp.evaluation.evaluate import evaluate
from hijp.model.store import SHIPPED, load_model
from hijp.results.record import save_record
from hijp.tasks.registry import make_task
from hijp.training.journal import loss_curves
from hijp.training.train import train


def run_job(job: Job, setting: Setting, threads: int) -> None:
    """Messages go to the job's log, whose last line is the cause of a failure."""
    torch.set_num_threads(threads)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They would break into the suite's own lines.
    job.log(setting.folder).parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(job.log(setting.folder), encoding="utf-8")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        {"collect": _collect, "train": _train}.get(job.kind, _evaluate)(job, setting, setting.folder / job.output)
    except Exception as error:
        log.error(str(error) if isinstance(error, HijpError) else traceback.format_exc().rstrip())
        raise
    finally:
        handler.close()


def _collect(job: Job, setting: Setting, out: Path) -> None:
    options = {name: job.identity[name] for name in ("episodes", "image_size", "quality")}
    collect(job.task, out, demos=setting.demos if "demonstrations" in job.identity["origin"] else None, **options)


def _train(job: Job, setting: Setting, out: Path) -> None:
    options = {"method": job.identity["method"], "seed": job.identity["seed"], "settings": job.identity["config"]}
    # SIGTERM makes a run save and return. A pre-empted job must not end then, or Slurm would not requeue it.
    while not job.is_done(setting.folder):
        train(setting.folder / job.needs[0].output, out, preset=setting.preset, device=setting.device, **options)


def _evaluate(job: Job, setting: Setting, out: Path) -> None:
    data, *trained = (setting.folder / each.output for each in job.needs)
    method, options = job.identity["model"].get("method"), job.identity["options"]
    model = load_model(trained[0] if trained else SHIPPED / job.task, setting.device, method)
    if ":" in job.task:
        make_task(job.task)  # The suite names it, so it may be imported.
    if job.kind == "timing":  # First calls pay for set-up.
        evaluate(model, data, **options | {"tiers": options["tiers"][:1], "episodes": 2})
    record: dict[str, Any] = evaluate(model, data, **options)
    for tier in list(record["tiers"].values())[: None if job.kind == "timing" else -1]:
        del tier["outcomes"]["latent_progress"]  # Most of a record's size. The tables use the last tier's alone.
    save_record(record | {"job": job.identity, "curves": loss_curves(trained[0]) if trained else {}}, out)
