"""The charts, as Vega-Lite. A series has a shape or a dash as well as a colour, which is from Okabe and Ito's set."""

import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt

Spec = dict[str, Any]
Points = Sequence[dict[str, Any]]
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#888888"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_LEGEND = alt.Legend(title=None, orient="top", columns=2, labelLimit=150, symbolStrokeWidth=2, symbolOpacity=1)
_FONT = "Helvetica, Arial, sans-serif"


def dots(points: Points, title: str, *, log: bool = False, domain: tuple[float, float] | None = None) -> Spec:
    """A `value`, with its `low` and `high`, for each `row` and `series`."""
    points = [each | {"label": textwrap.fill(each["row"], 19)} for each in points]
    rows, series = (list(dict.fromkeys(each[key] for each in points)) for key in ("label", "series"))
    scale = alt.Scale(type="log") if log else alt.Scale(domain=domain or alt.Undefined, padding=8, nice=False)
    axis = alt.Axis(title=None, labelExpr="split(datum.label, '\\n')", labelBaseline="middle", ticks=False, grid=True)
    axis.tickBand, axis.labelPadding, axis.labelLineHeight = "extent", 6, 12
    axis.labelOffset = alt.expr("-6 * (length(split(datum.label, '\\n')) - 1)")
    legend = _LEGEND if len(series) > 1 else None
    base = alt.Chart().encode(
        y=alt.Y("label:N", sort=rows, axis=axis, scale=alt.Scale(type="band", paddingInner=0, paddingOuter=0)),
        yOffset=alt.YOffset("series:N", sort=series, scale=alt.Scale(paddingOuter=0.5)),
        color=alt.Color("series:N", scale=alt.Scale(domain=series, range=_COLOURS), legend=legend),
    )
    x_axis = alt.Axis(title=title, tickCount=5)
    whiskers = base.transform_filter("isValid(datum.low)").mark_rule(strokeWidth=1.5)
    marks = base.mark_point(filled=True, size=55, opacity=1).encode(
        x=alt.X("value:Q", scale=scale, axis=x_axis),
        shape=alt.Shape("series:N", scale=alt.Scale(domain=series, range=_SHAPES), legend=legend),
        tooltip=["row:N", "series:N", alt.Tooltip("value:Q", format=".3~f")],
    )
    has_intervals = any(each.get("low") is not None for each in points)
    layers = [whiskers.encode(x=alt.X("low:Q", axis=x_axis), x2="high:Q"), marks] if has_intervals else [marks]
    return _finish(alt.layer(*layers), points, len(rows) * max(38, 11 * len(series) + 10))


def curves(points: Points, x_title: str, y_title: str, *, log: bool = False) -> Spec:
    """A line of `value` against `x` for each `series`, in a band from `low` to `high`."""
    series = list(dict.fromkeys(each["series"] for each in points))
    base = alt.Chart().encode(
        x=alt.X("x:Q", title=x_title, axis=alt.Axis(tickCount=5)),
        color=alt.Color("series:N", scale=alt.Scale(domain=series, range=_COLOURS), legend=_LEGEND),
    )
    line = base.mark_line().encode(
        y=alt.Y("value:Q", title=y_title, scale=alt.Scale(type="log" if log else "linear"), axis=alt.Axis(tickCount=5)),
        strokeDash=alt.StrokeDash("series:N", scale=alt.Scale(domain=series), legend=_LEGEND),
    )
    colours = alt.Color("series:N", scale=alt.Scale(domain=series, range=_COLOURS), legend=None)
    band = base.mark_area(opacity=0.13).encode(y="low:Q", y2="high:Q", color=colours)
    layers = alt.layer(band, line) if "low" in points[0] else alt.layer(line)
    return _finish(layers.resolve_scale(color="independent", strokeDash="independent"), points, 280)


def distance_trace(distances: Sequence[float]) -> Spec:
    """The page moves the marker through the signal `step`."""
    base = alt.Chart().encode(
        x=alt.X(
            "x:Q", title="Step", scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1, tickCount=6, format="d")
        ),
        y=alt.Y("value:Q", title="Latent distance left", axis=alt.Axis(tickCount=4)),
    )
    now = base.transform_filter("datum.x == step")
    layers = base.mark_line(color=_COLOURS[0]), now.mark_rule(color="#555"), now.mark_circle(size=110, opacity=1)
    points = [{"x": step, "value": value} for step, value in enumerate(distances)]
    return _finish(alt.layer(*layers).add_params(alt.param(name="step", value=0)), points, 190)


def latent_plane(lines: Points) -> Spec:
    """Paths up to the signal `replan`, with what each planner imagined at it."""

    def axis(channel: Any, field: str, title: str) -> Any:
        values = [value for line in lines if line["kind"] != "fan" for value in line[field]]
        margin = 0.2 * (max(values) - min(values)) + 0.05
        scale = alt.Scale(domain=[min(values) - margin, max(values) + margin], nice=False, zero=False)
        return channel(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(grid=False, tickCount=5))

    def only(kind: str, when: str = "true") -> alt.Chart:
        chart = alt.Chart().transform_filter(f"datum.kind == '{kind}' && {when}").transform_flatten(["x", "y", "order"])
        return chart.encode(x=axis(alt.X, "x", "First principal axis"), y=axis(alt.Y, "y", "Second principal axis"))

    planners, path = ["HIJP", "CEM"], {"detail": "line:N", "order": "order:Q"}
    colour = alt.Color("planner:N", scale=alt.Scale(domain=planners, range=_COLOURS), legend=_LEGEND)
    shape = alt.Shape("planner:N", scale=alt.Scale(domain=planners, range=_SHAPES), legend=_LEGEND)
    now, so_far = "datum.replan == replan", "datum.replan <= replan"
    layers = [
        only("fan", now)
        .mark_line(color=_COLOURS[1], opacity=0.1, strokeWidth=0.8, clip=True, aria=False)
        .encode(**path),
        only("executed", "datum.replan > replan").mark_line(strokeWidth=3, opacity=0.25).encode(color=colour, **path),
        only("imagined", now).mark_line(strokeDash=[5, 4], strokeWidth=1.8).encode(color=colour, **path),
        only("executed", so_far).mark_line(strokeWidth=3).encode(color=colour, **path),
        only("executed", so_far)
        .transform_filter("datum.order % 5 == 0")
        .mark_point(filled=True, size=70, opacity=1)
        .encode(color=colour, shape=shape),
    ]
    for kind, mark in (("start", "triangle-right"), ("goal", "diamond")):
        layers.append(only(kind).mark_point(shape=mark, size=220, color="#111", strokeWidth=2, opacity=1))
        layers.append(only(kind).mark_text(dy=-18, fontSize=13, fontWeight="bold").encode(text="kind:N"))
    return _finish(alt.layer(*layers).add_params(alt.param(name="replan", value=0)), lines, 360)


def _finish(chart: Any, points: Points, height: int) -> Spec:
    """The data goes in last, since checking every point against the schema is slow."""
    chart = chart.properties(data=alt.NamedData("points"), width="container", height=height)
    chart = chart.configure(font=_FONT, background="white").configure_view(stroke=None)
    chart = chart.configure_axis(labelFontSize=11, titleFontSize=12, gridColor="#e8e8e8", domainColor="#999")
    return chart.to_dict(validate=False) | {"datasets": {"points": list(points)}}
