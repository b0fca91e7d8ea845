"""Record a model's attempts with a script's corrections: python -m hijp_rigs.metaworld.correct MODEL TASK --out DIR."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import hijp
from hijp.core.errors import HijpError, check_range
from hijp.core.progress import progress
from hijp_rigs.commands import require_new, run_command
from hijp_rigs.metaworld.env import MetaworldLite
from hijp_rigs.rig import FIRST_CORRECTION_SEED
from hijp_rigs.score import act, rig_for
from hijp_rigs.writing import INTERVENTION, Row, drawn, step_row, write_dataset

_TRIES_AN_EPISODE, _DRAW_EVERY = 20, 2
_STRAYING_STEPS, _STRAYING_SPEED, _STRAYING_GRIP = 8, 0.45, 0.8  # Actions lie between -1 and 1.
_STALLING_STEPS, _STALLING_TRAVEL = 32, np.array([0.01, 0.01, 0.01, 0.1])  # Metres, and the share of the opening.
_PATIENCE_STEPS = 190  # The script's 300 steps must still fit into the simulator's 500.


def correct(
    model: Path, task: str, /, out: Path, episodes: int = 10, goal_cache: Path | None = None, supersampling: int = 1
) -> None:
    """Run the model from fresh starts, and let the scripted policy finish the task where the model stalls or strays.

    The dataset has the `intervention` column of LeRobot's recorder. An attempt that needs no help is left out, and so
    is one that the script cannot rescue.

    Args:
        model: The folder that hijp train wrote.
        task: One of Meta-World's, such as pick-place.
        out: A new folder. It appears only once the dataset is whole.
        episodes: How many corrected attempts.
        goal_cache: A folder in which to keep the goals, which are demonstrations' ends, for later runs.
        supersampling: As the demonstrations were recorded with.
    """
    check_range("episodes", episodes, 1, 1000)
    require_new(out)
    loaded, kept, unaided = hijp.load(model), [], 0
    rig = rig_for(loaded, task, goals=True, goal_cache=goal_cache, supersampling=supersampling)
    assert isinstance(rig, MetaworldLite)
    with progress("correcting", episodes) as update:
        for tries in range(1, _TRIES_AN_EPISODE * episodes + 1):
            rows, succeeded = attempt(loaded, rig, FIRST_CORRECTION_SEED + tries - 1)
            if succeeded and rows[-1][INTERVENTION]:
                kept.append(drawn(rig, rows, _DRAW_EVERY))
                update(len(kept))
            unaided += not rows[-1][INTERVENTION]
            if len(kept) == episodes:
                break
        else:
            raise HijpError(
                f"Only {len(kept)} of {tries} attempts were corrected: {unaided} needed no help. Ask for fewer."
            )
    write_dataset(out, rig, [kept], has_interventions=True)
    is_corrected = np.concatenate([episode[INTERVENTION] for episode in kept])
    print(
        f"{out} holds {episodes} attempts of {len(is_corrected):,} steps, {is_corrected.sum():,} of them corrections. "
        f"Of {tries} attempts, {unaided} needed no help, and {tries - unaided - episodes} could not be rescued."
    )


def attempt(model: hijp.Model, rig: MetaworldLite, seed: int) -> tuple[list[Row], bool]:
    """One episode's steps, and whether it succeeded."""
    (seen, _), rows, scripted, succeeded = rig.reset(seed), [], [], False
    controller = model.controller(rig.goal)
    while len(rows) % _DRAW_EVERY or not needs_help(rows, scripted):
        try:
            action = act(model, controller, rig, seen)
        except HijpError:
            if controller.hold_reason is None:
                raise
            break  # It must hold from the start, and knows no pose to hold.
        rows.append(step_row(rig, seen, action) | {INTERVENTION: False})
        scripted.append(rig.scripted_action().clip(-1, 1))
        seen, *_, info = rig.step(action)
        if info["is_success"]:
            return rows, True
    for action in rig.demonstrate(np.random.default_rng(seed)):
        rows.append(step_row(rig, seen, action) | {INTERVENTION: True})
        seen, *_, info = rig.step(action)
        succeeded |= info["is_success"]
    return rows, succeeded


def needs_help(rows: Sequence[Row], scripted: Sequence[np.ndarray]) -> bool:
    """As a person who watches would judge: it keeps doing something other than they would, or it gets nowhere."""
    if len(rows) >= _STRAYING_STEPS:
        actions = [row["action"] for row in rows[-_STRAYING_STEPS:]]
        drift = np.mean(np.subtract(actions, scripted[-_STRAYING_STEPS:]), 0)
        if np.linalg.norm(drift[:3]) > _STRAYING_SPEED or abs(drift[3]) > _STRAYING_GRIP:
            return True
    if len(rows) >= _STALLING_STEPS:
        travel = np.ptp([row["observation.state"] for row in rows[-_STALLING_STEPS:]], axis=0)
        if (travel < _STALLING_TRAVEL).all():
            return True
    return len(rows) >= _PATIENCE_STEPS


if __name__ == "__main__":
    run_command(correct)
