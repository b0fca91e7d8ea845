"""A figure: a table of results, and the chart of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hijp.reporting import charts
from hijp.reporting.charts import Measure, Points, Spec, Styles
from hijp.results.table import Table

SUCCESS = Measure("Success", "%", domain=(0, 100))
_NOT_RATES = ("mean", "problems a tier", "published")


@dataclass(frozen=True)
class Figure:
    table: Table
    points: Points
    measure: Measure
    draw: Callable[[Points, Measure, Styles], Spec] = charts.dots
    remarks: tuple[str, ...] = ()


def points_of(table: Table) -> list[dict[str, Any]]:
    """A point for each figure of a table but its paired differences. Its columns are the series."""
    figures = ((*place, each) for place, each in table.figures.items() if each and not place[1].startswith("less "))
    return [{"row": row, "series": column, **each._asdict()} for row, column, each in figures]


def success_figure(table: Table) -> Figure:
    return Figure(table, [each for each in points_of(table) if each["series"] not in _NOT_RATES], SUCCESS)
