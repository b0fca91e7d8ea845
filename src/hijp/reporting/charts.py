"""The charts, as Vega-Lite. A series has a shape or a dash as well as a colour, which is from Okabe and Ito's set."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import altair as alt

Spec = dict[str, Any]
Points = Sequence[dict[str, Any]]
Styles = Mapping[str, int]
"""For each series, its place in the lists of colours, shapes and dashes."""
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#888888"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_DASHES = [[1, 0], [6, 2], [2, 2], [8, 2, 2, 2], [4, 4]]
_LEGEND = alt.Legend(title=None, orient="top", columns=2, labelLimit=150, symbolStrokeWidth=2, symbolOpacity=1)
_FONT = "Helvetica, Arial, sans-serif"


class Measure(NamedTuple):
    """What a chart's values are. Its axis and its tooltips both state the unit."""

    name: str
    unit: str
    log: bool = False
    domain: tuple[float, float] | None = None

    @property
    def title(self) -> str:
        return f"{self.name}, {self.unit}"

    @property
    def reading(self) -> str:
        """A Vega expression for a point's value, with its unit and any interval."""
        value, low, high = (f"format(datum.{key}, ',.3~r')" for key in ("value", "low", "high"))
        unit = self.unit if self.unit.startswith("%") else f" {self.unit}"
        return f'{value} + "{unit}" + (isValid(datum.low) ? " (" + {low} + " to " + {high} + ")" : "")'


DISTANCE_LEFT = Measure("Latent distance left", "% of the start’s")


def series_of(points: Points) -> list[str]:
    return list(dict.fromkeys(point["series"] for point in points))


def choose_styles(legends: Iterable[Sequence[str]], tasks: Sequence[str]) -> Styles:
    """One style for each series of a whole page, unlike those of every series that it shares a legend with.

    Tasks take the first styles, and a series that is seen beside one of them takes none of theirs.
    """
    neighbours = {name: set(tasks) for name in tasks}
    for legend in legends:
        for name in legend:
            neighbours.setdefault(name, set()).update(legend, tasks if set(tasks) & set(legend) else ())
    styles: dict[str, int] = {}
    for name, others in neighbours.items():
        styles[name] = next(style for style in count() if style not in map(styles.get, others))
    return styles


def dots(points: Points, measure: Measure, styles: Styles) -> Spec:
    """A `value`, with its `low` and `high`, for each `row` and `series`."""
    points = [point | {"label": textwrap.fill(point["row"], 22)} for point in points]
    rows, series = list(dict.fromkeys(point["label"] for point in points)), series_of(points)
    scale = alt.Scale(domain=measure.domain or alt.Undefined, padding=8, nice=False)
    axis = alt.Axis(title=None, labelExpr="split(datum.label, '\\n')", labelBaseline="middle", ticks=False, grid=True)
    axis.tickBand, axis.labelPadding, axis.labelLineHeight = "extent", 6, 12
    axis.labelOffset = alt.expr("-6 * (length(split(datum.label, '\\n')) - 1)")
    legend = _LEGEND if len(series) > 1 else None
    marks_a_row = max(Counter(point["row"] for point in points).values(), default=1)
    offset = alt.YOffset("series:N", sort=series, scale=alt.Scale(paddingOuter=0.5))
    base = alt.Chart().encode(
        y=alt.Y("label:N", sort=rows, axis=axis, scale=alt.Scale(type="band", paddingInner=0, paddingOuter=0)),
        yOffset=offset if marks_a_row > 1 else alt.Undefined,
        color=alt.Color("series:N", scale=_styled(series, styles, _COLOURS), legend=legend),
    )
    x_axis = alt.Axis(title=textwrap.wrap(measure.title, 30), tickCount=5)
    whiskers = base.transform_filter("isValid(datum.low)").mark_rule(strokeWidth=1.5)
    marks = _with_tooltip(base, "datum.row + ', ' + datum.series", measure).mark_point(filled=True, size=55, opacity=1)
    marks = marks.encode(
        x=alt.X("value:Q", scale=alt.Scale(type="log") if measure.log else scale, axis=x_axis),
        shape=alt.Shape("series:N", scale=_styled(series, styles, _SHAPES), legend=legend),
    )
    has_intervals = any(point.get("low") is not None for point in points)
    layers = [whiskers.encode(x=alt.X("low:Q", axis=x_axis), x2="high:Q"), marks] if has_intervals else [marks]
    row_px = max([24, 11 * len(series) + 10 if marks_a_row > 1 else 0, *(12 * row.count("\n") + 15 for row in rows)])
    return _finish(alt.layer(*layers), points, len(rows) * row_px)


def curves(points: Points, measure: Measure, styles: Styles) -> Spec:
    """A line of `value` against `step` for each `series`, in a band from `low` to `high`."""
    series, scale = series_of(points), alt.Scale(type="log" if measure.log else "linear")
    colours = _styled(series, styles, _COLOURS)
    base = alt.Chart().encode(
        x=alt.X("step:Q", title="Step", axis=alt.Axis(tickCount=5)),
        y=alt.Y("value:Q", title=measure.title, scale=scale, axis=alt.Axis(tickCount=5)),
        color=alt.Color("series:N", scale=colours, legend=None),
    )
    line = base.mark_line().encode(
        color=alt.Color("series:N", scale=colours, legend=_LEGEND),
        strokeDash=alt.StrokeDash("series:N", scale=_styled(series, styles, _DASHES), legend=_LEGEND),
    )
    bands = [base.mark_area(opacity=0.13).encode(y="low:Q", y2="high:Q")] if "low" in points[0] else []
    tips = _with_tooltip(base, "datum.series + ' at step ' + format(datum.step, ',d')", measure)
    layers = alt.layer(*bands, line, tips.mark_circle(size=150, opacity=0))
    return _finish(layers.resolve_scale(color="independent", strokeDash="independent"), points, 280)


def distance_trace(distances: Sequence[float]) -> Spec:
    """The page moves the marker through the signal `step`."""
    axis = alt.Axis(tickMinStep=1, tickCount=6, format="d")
    base = alt.Chart().encode(
        x=alt.X("step:Q", title="Step", scale=alt.Scale(nice=False), axis=axis),
        y=alt.Y("value:Q", title=textwrap.wrap(DISTANCE_LEFT.title, 21), axis=alt.Axis(tickCount=4)),
    )
    now = base.transform_filter("datum.step == step")
    tips = _with_tooltip(base, "'Step ' + datum.step", DISTANCE_LEFT).mark_circle(size=150, opacity=0)
    layers = base.mark_line(color=_COLOURS[0]), now.mark_rule(color="#555"), now.mark_circle(size=110, opacity=1), tips
    points = [{"step": step, "value": value} for step, value in enumerate(distances)]
    return _finish(alt.layer(*layers).add_params(alt.param(name="step", value=0)), points, 190)


def latent_plane(lines: Points, planners: Sequence[str]) -> Spec:
    """Two planners' paths up to the signal `step`, with the lines of the plans that are in force at it."""

    def axis(channel: Any, field: str, title: str) -> Any:
        values = [value for line in lines for value in line[field]]
        margin = 0.1 * (max(values) - min(values)) + 0.01
        scale = alt.Scale(domain=[min(values) - margin, max(values) + margin], nice=False, zero=False)
        return channel(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(grid=False, tickCount=5))

    def only(kind: str, when: str = "true") -> alt.Chart:
        chart = alt.Chart().transform_filter(f"datum.kind == '{kind}' && {when}").transform_flatten(["x", "y", "order"])
        return chart.encode(x=axis(alt.X, "x", "First principal axis"), y=axis(alt.Y, "y", "Second principal axis"))

    path, in_force = {"detail": "line:N", "order": "order:Q"}, "datum.first <= step && step < datum.end"
    colour = alt.Color("planner:N", scale=alt.Scale(domain=planners, range=_COLOURS), legend=_LEGEND)
    shape = alt.Shape("planner:N", scale=alt.Scale(domain=planners, range=_SHAPES), legend=_LEGEND)
    executed = only("executed")
    so_far, now = (executed.transform_filter(f"datum.order {test} min(step, datum.end)") for test in ("<=", "=="))
    layers = [
        executed.mark_line(strokeWidth=3, opacity=0.25).encode(color=colour, **path),
        only("imagined", in_force).mark_line(strokeDash=[5, 4], strokeWidth=1.8).encode(color=colour, **path),
        so_far.mark_line(strokeWidth=3).encode(color=colour, **path),
        now.mark_point(filled=True, size=110, opacity=1).encode(color=colour, shape=shape),
    ]
    for kind, mark in (("start", "triangle-right"), ("goal", "diamond")):
        layers.append(only(kind).mark_point(shape=mark, size=220, color="#111", strokeWidth=2, opacity=1))
        layers.append(only(kind).mark_text(dy=-18, fontSize=13, fontWeight="bold").encode(text="kind:N"))
    return _finish(alt.layer(*layers).add_params(alt.param(name="step", value=0)), lines, 340)


def _styled(series: list[str], styles: Styles, choices: list) -> alt.Scale:
    return alt.Scale(domain=series, range=[choices[styles[name] % len(choices)] for name in series])


def _with_tooltip(chart: alt.Chart, subject: str, measure: Measure) -> alt.Chart:
    """`subject` is a Vega expression for what a point stands for."""
    text = f'{subject} + ". {measure.name}: " + {measure.reading}'
    return chart.transform_calculate(tip=text).encode(tooltip="tip:N")


def _finish(chart: Any, points: Points, height: int) -> Spec:
    """The data goes in last, since checking every point against the schema is slow."""
    chart = chart.properties(data=alt.NamedData("points"), width="container", height=height)
    chart = chart.configure(font=_FONT, background="white").configure_view(stroke=None)
    chart = chart.configure_axis(labelFontSize=11, titleFontSize=12, gridColor="#e8e8e8", domainColor="#999")
    return chart.to_dict(validate=False) | {"datasets": {"points": list(points)}}
