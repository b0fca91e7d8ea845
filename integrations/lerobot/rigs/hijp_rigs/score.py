"""Score a model on fresh starts, with no export, video or lerobot-eval: python -m hijp_rigs.score MODEL TASK."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import tyro

import hijp
from hijp.core.errors import HijpError, check_range
from hijp.core.progress import progress
from hijp.results.intervals import wilson_interval
from hijp_rigs.rig import FIRST_SCORING_SEED, Rig, make_rig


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
    goal_cache: Path | None = None,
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
        goal_cache: A folder in which to keep those ends for later runs.
        recoloured: ALOHA's changed scene.
    """
    check_range("episodes", episodes, 1, 100_000)
    loaded = hijp.load(model)
    cameras = [name.removeprefix("observation.images.") for name in loaded.spec.cameras]
    options = {"disturb": disturb, "recoloured": recoloured, "goals": not typical_goal, "goal_cache": goal_cache}
    rig = make_rig(task, draw_every=0, cameras=cameras, **options)
    step_limit = rig.step_limit if step_limit is None else step_limit
    check_range("step_limit", step_limit, 1, rig.step_limit)
    outcomes: dict[int, Outcome] = {}
    with progress("scoring", episodes) as update:
        for seed in range(first_seed, first_seed + episodes):
            outcomes[seed] = run_episode(loaded, rig, seed, step_limit)
            update(len(outcomes))
    successes, steps, held_steps = map(sum, zip(*outcomes.values(), strict=True))
    settings = {"task": task, "first_seed": first_seed, "step_limit": step_limit, "disturb": disturb}
    results = {
        "successes": successes,
        "episodes": episodes,
        "interval": [round(bound, 3) for bound in wilson_interval(successes, episodes)],
        "held_share": round(held_steps / steps, 4),
        "failed_seeds": [seed for seed, outcome in outcomes.items() if not outcome.succeeded],
    }
    print(json.dumps(settings | results))


def run_episode(model: hijp.Model, rig: Rig, seed: int, step_limit: int) -> Outcome:
    """One episode, which ends at its first success."""
    seen, _ = rig.reset(seed)
    controller, held_steps = model.controller(rig.goal or model.typical_goal), 0
    for step in range(1, step_limit + 1):
        pictures = rig.cameras.look() if controller.will_replan else rig.cameras.pictures
        position = seen["agent_pos"] if model.spec.actions.relative else None
        inputs = {reading.name: seen["agent_pos"] for reading in model.spec.inputs}
        try:
            action = controller(pictures, position, inputs=inputs)
        except HijpError:
            if controller.hold_reason is None:
                raise
            return Outcome(False, step_limit, step_limit)  # It must hold from the start, and knows no pose to hold.
        seen, *_, info = rig.step(action)
        held_steps += controller.hold_reason is not None
        if info["is_success"]:
            return Outcome(True, step, held_steps)
    return Outcome(False, step_limit, held_steps)


if __name__ == "__main__":
    try:
        tyro.cli(score)
    except HijpError as error:
        sys.exit(str(error))
