"""The commands. Each takes the flags of an API function, calls it, and prints what it returns."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import hijp
from hijp.cli import printing


class Command(NamedTuple):
    function: str
    """Its name in `hijp`, which imports it only when this command is chosen."""
    run: Callable[..., None]
    switches: dict[str, str]
    """Flags of the command alone, with their help."""


COMMANDS: dict[str, Command] = {}


def _command(name: str, **switches: str) -> Callable[[Callable[..., None]], None]:
    """Register a function that is named after the API's, and whose docstring is the command's line in the help."""
    return lambda run: COMMANDS.update({name: Command(run.__name__, run, switches)})


@_command("demo")
def demo(**options: Any) -> None:
    """Collect, train, evaluate and show, from nothing."""
    result = hijp.demo(**options)
    printing.print_comparison(result.records)
    print()
    printing.print_record(result.disturbed or {})
    print(f"Report: {result.report}\nClips:  {result.video}, {result.disturbed_video}")
    print(f"Model:  {result.folder / 'model'}\nData:   {result.folder / 'data'}")


@_command("collect")
def collect(**options: Any) -> None:
    """Simulate and render a dataset."""
    _print_dataset(options["out"], hijp.collect(**options))


@_command("import")
def import_dataset(**options: Any) -> None:
    """Make a dataset from logs in another format. Repeat the command to resume."""
    _print_dataset(options["out"], hijp.import_dataset(**options))


@_command("inspect", json="Print one JSON object.")
def inspect(json: bool, **options: Any) -> None:
    """Describe a dataset, a model or a result record."""
    summary = hijp.inspect(**options)
    if json:
        printing.print_json(summary)
    elif summary["kind"] == "result":
        printing.print_record(summary)
    else:
        printing.print_summary(summary)


@_command("train")
def train(**options: Any) -> None:
    """Train a model on one or more datasets. Repeat the command to resume."""
    done = hijp.train(**options).training
    if os.environ.get("RANK", "0") == "0":
        print(f"{options['out']}: {done['steps_done']:,} of {done['steps']:,} steps in {done['seconds']:.0f} s")


@_command("eval", json="Print the result record in place of a table.")
def evaluate(json: bool, **options: Any) -> None:
    """Score a model in its task's simulator, or against recordings if it has none."""
    (printing.print_json if json else printing.print_record)(hijp.evaluate(**options))


@_command("plan", json="Print one JSON object.")
def plan(json: bool, model: str, **options: Any) -> None:
    """Plan once, from one picture to another."""
    loaded = hijp.load(model, options["device"])
    loaded.use_graphs(False)  # Tracing would cost more than one plan saves.
    result = hijp.plan(loaded, **options)
    if json:
        printing.print_json({"actions": result.actions.tolist(), "execute_steps": result.execute_steps})
    else:
        printing.print_plan(result.actions, result.execute_steps, loaded.spec.actions.names)


@_command("play")
def play(**options: Any) -> None:
    """Try a model by hand on a local page: pose goals, nudge objects, disturb its camera."""
    hijp.play(**options)


@_command("export")
def export(**options: Any) -> None:
    """Write a model for other programs or as a compact copy, or a dataset as HDF5."""
    print(hijp.export(**options))


@_command("bench")
def bench(**options: Any) -> None:
    """Collect, train and evaluate a suite of methods. Repeat the command to resume."""
    records = hijp.bench(**options)
    if not options["dry_run"]:
        print(f"{options['out']}: {len(records):,} result records. See them with hijp table or hijp report.")


@_command("table")
def table(**options: Any) -> None:
    """Print the tables of a folder's result records."""
    print(hijp.table(**options), end="")


@_command("report")
def report(**options: Any) -> None:
    """Write one interactive page that opens from disk."""
    print(hijp.report(**options))


def _print_dataset(out: str, dataset: "hijp.Dataset") -> None:
    print(f"{out}: {len(dataset):,} episodes, {len(dataset.actions):,} steps, {len(dataset.frames):,} frames")
