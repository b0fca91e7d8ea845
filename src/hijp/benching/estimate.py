"""A rough cost for each job, in seconds on one core with no bfloat16. Newer processors are about twice as fast."""

from collections.abc import Mapping, Sequence
from typing import Any

from hijp.benching.jobs import Job
from hijp.evaluation.tiers import tier_named

_FLOPS = 5e10
_DINO_WEIGHTS = 22e6
_EPISODE_SECONDS = {"tworoom": 0.005, "pusht": 0.025, "reacher": 0.03, "cube": 0.4}
_STEP_SECONDS = {"tworoom": 1e-4, "pusht": 2e-4, "reacher": 3e-4, "cube": 2e-3}
_COMPACT_FRAME_SECONDS, _LATENT_STEP_SECONDS, _TRANSITION_SECONDS = 2.2e-4, 0.04, 2.5e-6


def estimate_seconds(job: Job) -> float:
    if job.kind == "collect":
        return job.identity["episodes"] * _EPISODE_SECONDS.get(job.task, 0.05)
    if job.kind == "train":
        return _training_seconds(job.config)
    options, config = job.identity["options"], job.config
    budgets = sum(tier_named(name).budget_steps for name in options["tiers"])
    steps = options["episodes"] * budgets * (1 if job.kind == "timing" else 0.7)
    step_seconds = _STEP_SECONDS.get(job.task, 1e-3) + _frame_seconds(config) / 2.5
    if options["planner"] == "cem":
        transitions = 5 * config.get("cem_samples", 300) * config.get("cem_iterations", 30)
        step_seconds += transitions * _transition_seconds(config) / 25
    return 2 + steps * step_seconds


def describe_cost(jobs: Sequence[Job], at_once: int | None) -> str:
    """What is left to do, for the user to read before it starts."""
    seconds = {job: estimate_seconds(job) for job in jobs}
    kinds = {kind: [job for job in jobs if job.kind == kind] for kind in dict.fromkeys(job.kind for job in jobs)}
    parts = [f"{len(own)} {kind} ({_duration(sum(map(seconds.__getitem__, own)))})" for kind, own in kinds.items()]
    total, alone = sum(seconds.values()), sum(seconds[job] for job in kinds.get("timing", ()))
    wall = "" if at_once is None else f", or {_duration((total - alone) / at_once + alone)} with {at_once} at a time"
    return f"Jobs to run: {', '.join(parts)}. A rough estimate is {_duration(total)} of one CPU core{wall}."


def _training_seconds(config: Mapping[str, Any]) -> float:
    if "cached_frames" in config:
        pairs = config["steps"] * config["batch_pairs"]
        return config["cached_frames"] * _frame_seconds(config) + 3 * pairs * _transition_seconds(config)
    frames = config["steps"] * config.get("batch_windows", 16) * config.get("window_frames", 16)
    latent = config.get("latent_steps", 0) * config.get("latent_batch", 0) / 1024
    return 3 + 3 * frames * _frame_seconds(config) + latent * _LATENT_STEP_SECONDS


def _frame_seconds(config: Mapping[str, Any]) -> float:
    """To encode one frame. Training on it takes three times as long."""
    encoder = "dinov2" if "cached_frames" in config else config.get("encoder", "compact")
    if encoder == "compact":
        return _COMPACT_FRAME_SECONDS / 3
    weights = _DINO_WEIGHTS if encoder == "dinov2" else 12 * config["vit_layers"] * config["vit_width"] ** 2
    return 2 * weights * (1 + (config["encoder_px"] // config.get("vit_patch_px", 14)) ** 2) / _FLOPS


def _transition_seconds(config: Mapping[str, Any]) -> float:
    if "token_width" in config:
        weights = config["token_width"] * (768 + 8 * config["layers"] * config["token_width"])
        return 4 * weights * (config["encoder_px"] // 14) ** 2 / _FLOPS
    if config.get("predictor") == "transformer":
        inner = 4 * config["predictor_heads"] * config["predictor_head_size"] + 2 * config["predictor_width"]
        return 2 * config["context_frames"] * config["predictor_layers"] * config["latent_size"] * inner / _FLOPS
    return _TRANSITION_SECONDS


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 5400 else f"{max(1, round(seconds / 60))} min"
