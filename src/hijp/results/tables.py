"""Every table that a folder of result records gives."""

from collections.abc import Sequence
from pathlib import Path

from hijp.core.errors import HijpError, look_up
from hijp.results import cost_tables, success_tables
from hijp.results.cells import Results, read_results
from hijp.results.table import WRITERS, Table

TABLES = {
    "summary": success_tables.summary_tables,
    "success": success_tables.success_tables,
    "differences": success_tables.difference_tables,
    "timing": cost_tables.timing_tables,
    "ablations": success_tables.ablation_tables,
    "seeds": success_tables.seed_tables,
    "traces": cost_tables.trace_tables,
    "budgets": cost_tables.budget_tables,
}


def table(folder: str | Path, *, format: str = "markdown", tables: Sequence[str] = ()) -> str:
    """The tables of a folder's result records, as text. A cell whose job has not finished reads `missing`.

    Args:
        folder: What `bench` or `demo` wrote, or any folder with result records in it.
        format: `markdown`, `csv` or `latex`.
        tables: Only these, of `summary`, `success`, `differences`, `timing`, `ablations`, `seeds`, `traces`, `budgets`.
    """
    write = look_up(WRITERS, format, "format")
    if not (found := build_tables(read_results(Path(folder)), tables)):
        raise HijpError(f"{folder} holds no result records for these tables. Run hijp bench, or hijp eval with --out.")
    return write(found)


def build_tables(results: Results, kinds: Sequence[str] = ()) -> list[Table]:
    builders = [look_up(TABLES, kind, "table") for kind in kinds or TABLES]
    return [table for build in builders for table in build(results) if table.figures]
