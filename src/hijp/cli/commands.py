"""The commands. Their signatures are the flags, and their docstrings the help."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import UseAppendAction, arg

import hijp
from hijp.cli import bench_commands, data_commands, printing
from hijp.core.errors import HijpError


def demo(
    *,
    task: str = "tworoom",
    out: Path | None = None,
    demos: Path | None = None,
    method: str = "hijp-plus",
    preset: str = "cpu",
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> None:
    """Collect, train, evaluate and show, from nothing.

    Args:
        task: tworoom, pusht, reacher, cube, or your own as module:Class.
        out: The folder for everything, by default runs/demo-TASK.
        demos: Human demonstrations to replay (PushT).
        method: hijp-plus, or hijp for the paper's objective and planner.
        preset: cpu, or smoke for a quick check of the installation.
        seed: Decides the data, the training and the problems.
        device: auto, cpu, cuda or mps.
        overwrite: Discard an earlier demo in the folder.
    """
    result = hijp.demo(**locals())
    printing.print_comparison(result.records)
    print(f"Report: {result.report}\nClips:  {result.video}")
    print(f"Model:  {result.folder / 'model'}\nData:   {result.folder / 'data'}")


def collect(
    task: str,
    /,
    *,
    out: Path,
    episodes: int | None = None,
    seed: int = 0,
    demos: Path | None = None,
    scripted_episodes: int = 0,
    image_size: int = 64,
    quality: str = "fast",
    compression: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> None:
    """Simulate and render a dataset.

    Args:
        task: tworoom, pusht, reacher, cube, or your own as module:Class.
        out: The folder for the dataset.
        episodes: How many. The default depends on the task.
        seed: Decides every episode.
        demos: Human demonstrations to replay with noise (PushT: the Diffusion Policy zip or folder).
        scripted_episodes: Episodes of the task's own policy to add to the replays, for training only.
        image_size: Pixels a side.
        quality: fast, or reference to match the published frames.
        compression: none, png, the lossy jpeg, or auto for PNG above 128 px.
        workers: Processes to use, by default one a core. The data is the same for any number.
        overwrite: Discard an earlier dataset in the folder.
    """
    dataset = hijp.collect(**locals())
    print(f"{out}: {len(dataset):,} episodes, {len(dataset.actions):,} steps, {len(dataset.frames):,} frames")


def inspect(path: Path, /, *, sheet: Path | None = None, overwrite: bool = False, json: bool = False) -> None:
    """Describe a dataset, a model or a result record.

    Args:
        path: Its folder or file.
        sheet: A PNG file for a contact sheet of a dataset's frames.
        overwrite: Replace the sheet if it exists.
        json: Print one JSON object.
    """
    summary = hijp.inspect(path, sheet=sheet, overwrite=overwrite)
    if json:
        printing.print_json(summary)
    elif summary["kind"] == "result":
        printing.print_record(summary)
    else:
        printing.print_summary(summary)


def train(
    data: str,
    /,
    *,
    out: Path,
    method: str = "hijp-plus",
    preset: str = "cpu",
    steps: int | None = None,
    seed: int = 0,
    settings: Annotated[tuple[list[str], ...], UseAppendAction, arg(name="set", metavar="NAME=VALUE")] = (),
    init: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    tensorboard: bool = False,
    checkpoint_seconds: float = 20.0,
    max_minutes: float | None = None,
    compile: bool = False,
    overwrite: bool = False,
) -> None:
    """Train a model on a dataset. Repeat the command to resume.

    Args:
        data: The dataset's folder, or logs that hijp import reads with no options.
        out: The folder for the model, its log and its checkpoint.
        method: hijp-plus; hijp, the paper's; lewm, pldm, dino-wm, gcbc, gciql, gcivl, gc-idm or intact; or your own
            as module:Class.
        preset: The sizes and the schedule: smoke, cpu or paper.
        steps: Training steps, in place of the preset's.
        seed: Decides the first weights and every batch.
        settings: Changes to the method's config, such as consistency_weight=0.
        init: A model to start from, in place of random weights: a shipped name or a folder.
        device: auto, cpu, cuda or mps.
        precision: float32, bfloat16, or auto for bfloat16 where the hardware is fast at it.
        tensorboard: Also log for TensorBoard.
        checkpoint_seconds: The time between checkpoints.
        max_minutes: Save and exit after this long, as SIGTERM does.
        compile: Run the losses through torch.compile.
        overwrite: Discard an earlier run in the folder.
    """
    options: dict[str, Any] = locals() | {"settings": _named_values(settings)}
    training = hijp.train(**options).training
    if os.environ.get("RANK", "0") == "0":
        print(f"{out}: {training['steps_done']:,} of {training['steps']:,} steps in {training['seconds']:.0f} s")


def evaluate(
    model: str,
    /,
    *,
    data: Path | None = None,
    planner: str | None = None,
    protocol: str = "held-out",
    split: str = "test",
    tiers: str = "easy,default,hard,extreme",
    execute_chunks: int | None = None,
    episodes: int = 200,
    full_budget: bool = False,
    disturb: str | None = None,
    seed: int = 0,
    video: Path | None = None,
    offline: bool = False,
    strip: Path | None = None,
    out: Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Score a model in its task's simulator, or against recordings if it has none.

    Args:
        model: A model's folder, or a shipped model: tworoom, pusht, reacher or cube.
        data: The dataset to draw problems from. Without one they come from fresh episodes of the task's policy.
        planner: One that hijp inspect lists, such as horizon, guided, inverse, cem, random or still; or replay.
            By default the model's own.
        protocol: held-out, or paper for unfiltered problems from the training episodes.
        split: test or validation.
        tiers: Tier names or goal offsets in steps, separated by commas.
        execute_chunks: Replan after this many chunks.
        episodes: Problems per tier.
        full_budget: Carry on after a success, so that planners can be timed on the same work.
        seed: Decides the problems, and the noise of planners that sample.
        video: A GIF file for clips beside their goal pictures.
        offline: Compare with held-out recordings in place of simulating, as a model with no task always does.
        strip: Offline, a PNG file for the recorded frames nearest to imagined latents.
        out: A JSON file for the result record.
        device: auto, cpu, cuda or mps.
        overwrite: Replace the video, the strip and the record if they exist.
        json: Print the result record in place of a table.
    """
    options = {name: value for name, value in locals().items() if name != "json"}
    options["tiers"] = tiers.replace(",", " ").split()
    record = hijp.evaluate(**options)
    (printing.print_json if json else printing.print_record)(record)


def plan(
    model: str,
    /,
    *,
    observation: Path,
    goal: Path,
    planner: str | None = None,
    position: tuple[float, ...] | None = None,
    seed: int = 0,
    device: str = "auto",
    json: bool = False,
) -> None:
    """Plan once, from one picture to another.

    Args:
        model: A model's folder, or a shipped model: tworoom, pusht, reacher or cube.
        observation: A picture of the present.
        goal: A picture of the goal.
        planner: By default the model's own.
        position: The robot's position, for a model whose actions are relative to it.
        seed: For planners that sample.
        device: auto, cpu, cuda or mps.
        json: Print one JSON object.
    """
    result = hijp.plan(**{name: value for name, value in locals().items() if name != "json"})
    if json:
        printing.print_json({"actions": result.actions.tolist(), "execute_steps": result.execute_steps})
    else:
        printing.print_plan(result.actions, result.execute_steps)


def export(source: str, /, *, out: Path, planner: str | None = None, overwrite: bool = False) -> None:
    """Write a model as ONNX or as a compact copy, or a dataset as HDF5.

    Args:
        source: A model's name or folder, or a dataset's folder.
        out: FILE.onnx or a folder for a model, or FILE.h5 for a dataset.
        planner: For ONNX: horizon or inverse. By default the model's own.
        overwrite: Replace the output if it exists.
    """
    print(hijp.export(**locals()))


def _named_values(groups: tuple[list[str], ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in itertools.chain(*groups)]
    if bare := [name for name, equals, _ in pairs if not equals]:
        raise HijpError(f"--set takes NAME=VALUE, not {bare[0]!r}.")
    return {name: value for name, _, value in pairs}


COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "collect": collect,
    "import": data_commands.import_dataset,
    "inspect": inspect,
    "train": train,
    "eval": evaluate,
    "plan": plan,
    "export": export,
    "bench": bench_commands.bench,
    "table": bench_commands.table,
    "report": bench_commands.report,
}
