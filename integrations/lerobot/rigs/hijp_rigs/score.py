"""Score a model on fresh starts, with no export, video or lerobot-eval: python -m hijp_rigs.score MODEL TASK."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hijp
from hijp.core.errors import HijpError, check_range
from hijp.core.progress import progress
from hijp.results.intervals import wilson_interval
from hijp_rigs.commands import run_command
from hijp_rigs.rig import ALOHA_TASKS, FIRST_SCORING_SEED, Rig, make_rig

_LONGEST_HOLD_STEPS = 40  # By then nothing moves any more, so the hold would last to the end.


class Outcome(NamedTuple):
    succeeded: bool
    steps: int
    held_steps: int


def score(
    model: Path,
    task: str,
    /,
    episodes: int = 50,
    first_seed: int = FIRST_SCORING_SEED,
    disturb: str | None = None,
    step_limit: int | None = None,
    typical_goal: bool = False,
    label: str | None = None,
    goal_cache: Path | None = None,
    supersampling: int | None = None,
    recoloured: bool = False,
) -> None:
    """Print the successes as JSON. The cameras draw only when the controller is about to plan.

    Args:
        model: The folder that hijp train wrote.
        task: ALOHA's transfer-cube or insertion, or a task of Meta-World such as pick-place.
        episodes: How many fresh starts.
        first_seed: The seed of the first start. Demonstrations are recorded from seeds below 1,000.
        disturb: One of hijp's disturbances, such as light or all. The goal stays clean.
        step_limit: End episodes sooner than the simulator does, for a quick trial.
        typical_goal: Head for the model's typical goal, in place of a demonstration's end. ALOHA always does.
        label: Head for the model's goal of this label, which may be another task's.
        goal_cache: A folder in which to keep demonstrations' ends for later runs.
        supersampling: As Meta-World's demonstrations were recorded with.
        recoloured: ALOHA's changed scene.
    """
    check_range("episodes", episodes, 1, 100_000)
    loaded = hijp.load(model)
    options = {"disturb": disturb, "recoloured": recoloured, "goal_cache": goal_cache, "supersampling": supersampling}
    rig = rig_for(loaded, task, goals=not (typical_goal or label), **options)
    step_limit = rig.step_limit if step_limit is None else step_limit
    check_range("step_limit", step_limit, 1, rig.step_limit)
    outcomes: dict[int, Outcome] = {}
    with progress("scoring", episodes) as update:
        for seed in range(first_seed, first_seed + episodes):
            outcomes[seed] = run_episode(loaded, rig, seed, step_limit, label)
            update(len(outcomes))
    successes, steps, held_steps = map(sum, zip(*outcomes.values(), strict=True))
    settings = {"task": task, "first_seed": first_seed, "step_limit": step_limit, "disturb": disturb, "label": label}
    results = {
        "successes": successes,
        "episodes": episodes,
        "interval": [round(bound, 3) for bound in wilson_interval(successes, episodes)],
        "held_share": round(held_steps / steps, 4),
        "failed_seeds": [seed for seed, outcome in outcomes.items() if not outcome.succeeded],
    }
    training = {name: loaded.training.get(name) for name in ("steps", "processor_seconds", "hardware")}
    print(json.dumps(settings | results | {"training": training}))


def rig_for(model: hijp.Model, task: str, **options: Any) -> Rig:
    """A rig with the model's cameras, which draw only when asked."""
    cameras = [name.removeprefix("observation.images.") for name in model.spec.cameras]
    sides = [crop.whole_height for crop in model.spec.crops.values()] or model.spec.picture_shape
    image_size = None if task in ALOHA_TASKS else max(sides)
    return make_rig(task, draw_every=0, cameras=cameras, image_size=image_size, **options)


def act(model: hijp.Model, controller: hijp.Controller, rig: Rig, observation: dict[str, Any]) -> np.ndarray:
    """The controller's action. The cameras draw only if it is about to plan."""
    pictures = rig.cameras.look() if controller.will_replan else rig.cameras.pictures
    position = observation["agent_pos"] if model.spec.actions.relative else None
    inputs = {reading.name: observation["agent_pos"] for reading in model.spec.inputs}
    return controller(pictures, position, inputs=inputs)


def run_episode(model: hijp.Model, rig: Rig, seed: int, step_limit: int, label: str | None = None) -> Outcome:
    """One episode, which ends at its first success, or as a failure once the controller has held for long."""
    seen, _ = rig.reset(seed)
    controller, held_steps, moved_at = model.controller(label or rig.goal or model.typical_goal), 0, 0
    for step in range(1, step_limit + 1):
        try:
            action = act(model, controller, rig, seen)
        except HijpError:
            if controller.hold_reason is None:
                raise
            return Outcome(False, step_limit, step_limit)  # It must hold from the start, and knows no pose to hold.
        seen, *_, info = rig.step(action)
        held_steps += controller.hold_reason is not None
        if info["is_success"]:
            return Outcome(True, step, held_steps)
        moved_at = moved_at if controller.hold_reason else step
        if step - moved_at == _LONGEST_HOLD_STEPS:
            return Outcome(False, step_limit, held_steps + step_limit - step)
    return Outcome(False, step_limit, held_steps)


if __name__ == "__main__":
    run_command(score)
