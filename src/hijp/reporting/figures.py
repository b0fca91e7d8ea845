"""A figure: a table of results, and the chart of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hijp.reporting import charts
from hijp.reporting.charts import Measure, Points, Spec, Styles
from hijp.results.table import Table

SUCCESS = Measure("Success", "%", domain=(0, 100))
_NOT_RATES = ("mean", "problems a tier", "episodes", "published")


@dataclass(frozen=True)
class Figure:
    table: Table
    points: Points
    measure: Measure
    draw: Callable[[Points, Measure, Styles], Spec] = charts.dots
    remarks: tuple[str, ...] = ()


def points_of(table: Table) -> list[dict[str, Any]]:
    """A point for each figure of a table but its paired differences. Its columns are the series."""
    points = [{"row": row, "series": column, **cell._asdict()} for (row, column), cell in table.figures.items() if cell]
    return [point for point in points if not point["series"].startswith("less ")]


def success_figure(table: Table) -> Figure:
    return Figure(table, [point for point in points_of(table) if point["series"] not in _NOT_RATES], SUCCESS)
