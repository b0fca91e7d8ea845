"""The commands that compare methods. Their signatures are the flags, and their docstrings the help."""

from pathlib import Path

import hijp
from hijp.core.errors import HijpError


def bench(
    suite: str,
    /,
    *,
    out: Path,
    demos: Path | None = None,
    task: str = "",
    method: str = "",
    seed: str = "",
    executor: str = "local",
    workers: int | None = None,
    device: str = "auto",
    dry_run: bool = False,
    overwrite: bool = False,
) -> None:
    """Collect, train and evaluate a suite of methods. Repeat the command to resume.

    Args:
        suite: smoke, success, timing, ablations, all, or a TOML file.
        out: The folder for the records, and for the data and models behind them.
        demos: PushT's human demonstrations.
        task: Run only these tasks, separated by commas.
        method: Run only these methods, separated by commas. The shipped models count as shipped.
        seed: Run only these training seeds, separated by commas.
        executor: local, slurm, or submitit-local to try Slurm's path on this machine.
        workers: Jobs at a time on this machine, by default one a core.
        device: auto, cpu, cuda or mps.
        dry_run: Only print the estimated cost.
        overwrite: Use a folder that holds other files, and forget the suites run in it. No record is deleted.
    """
    if not all(each.isdecimal() for each in _names(seed)):
        raise HijpError(f"--seed takes whole numbers separated by commas, not {seed!r}.")
    records = hijp.bench(
        suite,
        out,
        demos=demos,
        tasks=_names(task),
        methods=_names(method),
        seeds=list(map(int, _names(seed))),
        executor=executor,
        workers=workers,
        device=device,
        dry_run=dry_run,
        overwrite=overwrite,
    )
    if not dry_run:
        print(f"{out}: {len(records):,} result records. See them with hijp table or hijp report.")


def table(folder: Path, /, *, format: str = "markdown", tables: str = "") -> None:
    """Print the tables of a folder's result records.

    Args:
        folder: What hijp bench or hijp demo wrote, or any folder with result records in it.
        format: markdown, csv or latex.
        tables: Only these, separated by commas: summary, success, differences, timing, ablations, seeds, traces,
            budgets.
    """
    print(hijp.table(folder, format=format, tables=_names(tables)), end="")


def report(
    folder: Path, /, *, out: Path, data: Path | None = None, figures: Path | None = None, overwrite: bool = False
) -> None:
    """Write one interactive page that opens from disk.

    Args:
        folder: What hijp bench, hijp demo or hijp train wrote.
        out: The HTML file.
        data: The dataset of a model that hijp train wrote. Without it, problems come from fresh episodes.
        figures: A folder for the charts as SVG.
        overwrite: Replace the page and the figures if they exist.
    """
    print(hijp.report(folder, out, data=data, figures=figures, overwrite=overwrite))


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()
