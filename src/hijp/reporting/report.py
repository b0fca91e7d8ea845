"""Assembling the page."""

import re
import tempfile
from pathlib import Path
from typing import Any

import altair
import jinja2
import vl_convert

from hijp.core.errors import HijpError
from hijp.core.hardware import describe_machine
from hijp.core.outputs import OutputFile
from hijp.core.progress import log, quiet
from hijp.core.version import __version__
from hijp.reporting import charts
from hijp.reporting.episodes import PLANNERS, tier_clips, tier_problems, two_planners
from hijp.reporting.media import STEPS_PER_SECOND
from hijp.reporting.panels import result_panels
from hijp.reporting.probes import Probes
from hijp.reporting.subjects import Subject, find_subjects
from hijp.results.cells import MANIFEST, loose_results, read_results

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
    groups = {"": read_results(folder)}
    if (folder / MANIFEST).exists():
        groups["Other records: "] = loose_results(folder)
    with quiet():
        subjects, obstacles = find_subjects(folder, list(groups.values()), None if data is None else Path(data))
    if not subjects and not any(groups.values()):
        raise HijpError(f"{folder} holds no model and no result record. Give the --out of hijp bench, demo or train.")
    content = _model_sections(subjects) | {"panels": result_panels(groups, subjects)}
    specs = _specs(content)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html").render(
        name=folder.resolve().name,
        provenance=[*(each.provenance for each in subjects), *obstacles],
        version=__version__,
        machine=describe_machine(),
        specs=specs,
        steps_per_second=STEPS_PER_SECOND,
        library=re.sub("<(?=/script|!--)", r"\\x3c", vl_convert.javascript_bundle(vl_version=_VEGA_LITE), flags=re.I),  # type: ignore[call-arg]
        **content,
    )
    page_file.write(page.encode(errors="replace"))
    if figures is not None:
        _write_figures(Path(figures), content, specs, overwrite)
    return out


def _model_sections(subjects: list[Subject]) -> dict[str, Any]:
    """Every subject gives clips. The first that can gives each of the other sections."""
    content: dict[str, Any] = dict.fromkeys(("duel", "gradients", "window", "plan", "probed")) | {"clips": []}
    for subject in subjects:
        log.info(f"Making the report's rollouts for {subject.label}.")
        with quiet(), tempfile.TemporaryDirectory() as scratch:
            tiers = tier_problems(subject)
            content["clips"] += [clip for problems in tiers for clip in tier_clips(subject, problems)]
            if not content["duel"] and tiers and subject.model.planners.keys() >= set(PLANNERS.values()):
                content["duel"] = two_planners(subject, tiers[-1])
            if not content["probed"] and (dataset := subject.recordings(Path(scratch))):
                probes = Probes(subject.model, dataset)
                content |= {"gradients": probes.gradients(), "window": probes.window(), "plan": probes.plan()}
                content["probed"] = subject.label
                del probes, dataset  # Windows cannot delete a file that is mapped.
    return content


def _specs(content: dict[str, Any]) -> dict[str, charts.Spec]:
    """Each chart by the name that the page calls it."""
    specs = {"plane": charts.latent_plane(content["duel"]["lines"])} if content["duel"] else {}
    specs |= {f"trace-{i}": charts.distance_trace(clip["distances"]) for i, clip in enumerate(content["clips"])}
    return specs | {
        f"{panel.name}-{i}": each.spec for panel in content["panels"] for i, each in enumerate(panel.figures)
    }


def _write_figures(folder: Path, content: dict[str, Any], specs: dict[str, charts.Spec], overwrite: bool) -> None:
    titles = {"plane": "latent paths"} if "plane" in specs else {}
    titles |= {f"{panel.name}-{i}": each.title for panel in content["panels"] for i, each in enumerate(panel.figures)}
    for name, title in titles.items():
        svg = vl_convert.vegalite_to_svg(specs[name] | {"width": _FIGURE_PX}, vl_version=_VEGA_LITE)
        words = "-".join(re.findall("[a-z0-9]+", title.lower()))[:80]
        OutputFile(folder / f"{name}-{words}.svg", overwrite).write(svg.encode())
