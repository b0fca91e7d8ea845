"""Assembling the page."""

import re
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

import altair
import jinja2
import vl_convert
from altair.utils.schemapi import debug_mode

from hijp.core.errors import HijpError
from hijp.core.hardware import describe_machine
from hijp.core.outputs import OutputFile
from hijp.core.progress import log, quiet
from hijp.core.version import __version__
from hijp.reporting import charts
from hijp.reporting.duel import two_planners
from hijp.reporting.episodes import clips, further_trials, imagined_plans, tier_trials
from hijp.reporting.figures import Figure
from hijp.reporting.headline import headline
from hijp.reporting.media import STEPS_PER_SECOND
from hijp.reporting.panels import result_panels
from hijp.reporting.scores import lerobot_figures, rig_figures
from hijp.reporting.sources import log_records, simulated_results
from hijp.reporting.subjects import Subject, find_subjects
from hijp.results.success_tables import TASK_NAMES

_PAGE = Path(__file__).parent / "page"
_VEGA_LITE = altair.SCHEMA_VERSION.rpartition(".")[0]
_FIGURE_PX = 480


def report(
    folder: str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one interactive page that opens from disk with no network, and return its path.

    Rollouts come from the folder's own models, or where it holds only records, from the shipped ones.

    Args:
        folder: What `bench`, `demo` or `train` wrote.
        out: The HTML file.
        data: The dataset of a model that `train` wrote. Without it, problems come from fresh episodes.
        figures: A folder for the charts as SVG.
        overwrite: Replace the page and the figures if they exist.
    """
    folder, out = Path(folder), Path(out)
    page_file = OutputFile(out, overwrite)
    if out.suffix.lower() not in (".html", ".htm"):
        raise HijpError(f"{out} must end in .html.")
    if figures is not None and Path(figures).is_file():
        raise HijpError(f"{figures} is a file. Give a folder for the figures.")
    if figures is not None and not overwrite and any(Path(figures).glob("*.svg")):
        raise HijpError(f"{figures} already holds figures. Choose another folder, or pass --overwrite.")
    groups, logs = simulated_results(folder), log_records(folder)
    scores = {"lerobot": list(lerobot_figures(folder)), "rigs": list(rig_figures(folder))}
    with quiet():
        subjects, obstacles = find_subjects(folder, list(groups.values()), None if data is None else Path(data))
        strips = list(filter(None, map(imagined_plans, subjects)))
    if not (subjects or groups or logs or any(scores.values())):
        raise HijpError(f"{folder} holds no model and no result record. Give the --out of hijp bench, demo or train.")
    tasks = [task for task in map(_episodes, subjects) if task]
    panels = result_panels(groups, logs, scores, subjects)
    drawn = {
        f"{name}-{i}-{j}": (group, figure)
        for name, panel in panels.items()
        for i, (group, listed) in enumerate(panel.items())
        for j, figure in enumerate(listed)
    }
    specs = _specs(tasks, {name: figure for name, (_, figure) in drawn.items()})
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html").render(
        name=folder.resolve().name,
        provenance=[*(subject.provenance for subject in subjects), *obstacles],
        version=__version__,
        machine=describe_machine(),
        specs=specs,
        steps_per_second=STEPS_PER_SECOND,
        library=_library(),
        headline=headline(subjects, groups, logs),
        tasks=tasks,
        panels=panels,
        strips=strips,
    )
    page_file.write(page.encode(errors="replace"))
    if figures is not None:
        titles = {f"plane-{i}": f"Latent paths on {task['label']}" for i, task in enumerate(tasks) if task["duel"]}
        titles |= {
            name: ": ".join(filter(None, [group, figure.table.title])) for name, (group, figure) in drawn.items()
        }
        _write_figures(Path(figures), titles, specs, overwrite)
    return out


@cache
def _library() -> str:
    """Vega-Lite, as text that cannot end the script element that holds it."""
    return re.sub("<(?=/script|!--)", r"\\x3c", vl_convert.javascript_bundle(vl_version=_VEGA_LITE), flags=re.I)  # type: ignore[call-arg]


def _episodes(subject: Subject) -> dict[str, Any] | None:
    """A subject's clips and its duel, if it has a simulator."""
    log.info(f"Making the report's rollouts for {subject.label}.")
    with quiet():
        if not (tiers := tier_trials(subject)):
            return None
        by_trial = [[*clips(subject, trial)] for trial in (*tiers, *further_trials(subject, tiers[-1]))]
        return {
            "label": subject.label,
            "provenance": subject.provenance,
            "solved": sum(int(trial.rollouts.success.sum()) for trial in tiers),
            "problems": sum(len(trial.problems) for trial in tiers),
            "opening": by_trial[len(tiers) - 1][0],
            "clips": [clip for trial_clips in by_trial for clip in trial_clips],
            "duel": two_planners(subject, tiers[-1]),
        }


@debug_mode(False)  # Otherwise Altair checks each part of each chart against the schema, which is slow.
def _specs(tasks: list[dict[str, Any]], figures: dict[str, Figure]) -> dict[str, charts.Spec]:
    """Each chart by the name that the page calls it."""
    legends = [charts.series_of(figure.points) for figure in figures.values()]
    styles = charts.choose_styles(legends, list(TASK_NAMES.values()))
    specs = {name: figure.draw(figure.points, figure.measure, styles) for name, figure in figures.items()}
    for i, task in enumerate(tasks):
        specs |= {f"trace-{i}-{j}": charts.distance_trace(clip["distances"]) for j, clip in enumerate(task["clips"])}
        if duel := task["duel"]:
            specs[f"plane-{i}"] = charts.latent_plane(duel["lines"], [side["label"] for side in duel["sides"]])
    return specs


def _write_figures(folder: Path, titles: dict[str, str], specs: dict[str, charts.Spec], overwrite: bool) -> None:
    for name, title in titles.items():
        spec = specs[name] | {"width": _FIGURE_PX, "title": textwrap.wrap(title, 70)}
        words = "-".join(re.findall("[a-z0-9]+", title.lower()))[:80]
        svg = vl_convert.vegalite_to_svg(spec, vl_version=_VEGA_LITE)
        OutputFile(folder / f"{name}-{words}.svg", overwrite).write(svg.encode())
