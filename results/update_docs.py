"""Rewrite the tables of README.md and docs/ from the records in this folder. A test fails when one is out of date.

python results/update_docs.py

A page asks for a table with the lines `<!-- generated: NAME ARGUMENT ... -->` and `<!-- end -->`. To add one, write a
function of that name with `@block`, which takes those arguments and returns Markdown.
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import hijp
from hijp.results.cells import Record, Results, read_results
from hijp.results.comparison import Estimate, mean_success
from hijp.results.intervals import wilson_interval
from hijp.results.labels import PREDICTORS
from hijp.results.success_tables import TASK_NAMES, tier_success
from hijp.results.table import Table, markdown
from hijp.results.tables import build_tables

RESULTS = Path(__file__).parent
PAGES = (RESULTS.parent / "README.md", RESULTS.parent / "docs" / "results.md")
BLOCKS: dict[str, Callable[..., str]] = {}
MARKERS = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.S)

METAWORLD_TASKS = ("pick-place", "assembly", "shelf-place", "peg-insert-side", "stick-pull", "bin-picking")
METAWORLD_RUNS = {"50": "50 demonstrations", "50-all": "50 demonstrations, disturbed camera", "10": "10 demonstrations"}
CONDITIONS = {"all": "--disturb all", "lens": "--disturb lens", "any": "--goals any", "classic": "--goals classic"}


def block(function: Callable[..., str]) -> Callable[..., str]:
    BLOCKS[function.__name__] = function
    return function


@block
def headline() -> str:
    rows = {}
    for name, run in METAWORLD_RUNS.items():
        scores = metaworld_scores(name).values()
        totals = (sum(score[key] for score in scores) for key in ("successes", "episodes"))
        rows[f"Meta-World, mean of {len(scores)} tasks, {run}"] = share(*totals)
    rows["ALOHA, handing over a cube, 50 demonstrations"] = lerobot_success("aloha/transfer-cube")
    if records := task_records("recipe", "default"):
        rows[f"{', '.join(records)}: mean over held-out goals"] = mean_success(list(records.values()))
    table = Table("headline", "")
    for row, success in rows.items():
        table.put(row, "success", success, ".0f")
        table.put(row, "episodes", Estimate(success.episodes), ",.0f")
    return text(table)


@block
def metaworld() -> str:
    table, scores = Table("metaworld", ""), []
    for name, run in METAWORLD_RUNS.items():
        for task, score in metaworld_scores(name).items():
            table.put(task, run, share(score["successes"], score["episodes"]), ".0f")
            scores.append(score)
    episodes = listed(score["episodes"] for score in scores)
    return text(table, f"Each figure is of {episodes} fresh starts.", training_time(own["training"] for own in scores))


@block
def aloha() -> str:
    table = Table("aloha", "")
    for row, run in (
        ("transfer-cube", "transfer-cube"),
        ("insertion", "insertion"),
        ("transfer-cube, by ACT", "transfer-cube-act"),
    ):
        table.put(row, "success", success := lerobot_success(f"aloha/{run}"), ".0f")
        table.put(row, "episodes", Estimate(success.episodes), ".0f")
    return text(table)


@block
def logs() -> str:
    table, records = Table("logs", ""), {log: record(f"logs/{log}/clean") for log in ("humanoid", "car")}
    for log, own in records.items():
        for change in own["measures"]["weighted"]["changes"]:
            if change["from"] != "model":
                figure = Estimate(change["value"], *change["interval"]).scaled(100)
                table.put(PREDICTORS[change["from"]], f"{log}, {own['measures']['episodes']} episodes", figure, ".0f")
    return text(table, training_time(own["model"]["training"] for own in records.values()))


@block
def tiers(folder: str) -> str:
    """Held-out success on the four tasks, from FOLDER/TASK/default.json."""
    table, records = Table("tiers", ""), task_records(folder, "default")
    for task, own in records.items():
        for tier in own["tiers"].values():
            table.put(task, f"K = {tier['goal_offset_steps']}", tier_success(tier))
        table.put(task, "mean", mean_success([own]))
    machines = processors(own["hardware"] for own in records.values())
    scoring = f"Each tier has {problems(records.values())} held-out problems, scored on {machines}."
    return text(table, scoring, training_time(own["model"]["training"] for own in records.values()))


@block
def conditions(folder: str) -> str:
    """The mean success in each FOLDER/TASK/NAME.json that `CONDITIONS` names."""
    table = Table("conditions", "")
    for name, row in CONDITIONS.items():
        for task, own in task_records(folder, name).items():
            table.put(row, task, mean_success([own]))
    for name, row in CONDITIONS.items():
        if records := task_records(folder, name):
            table.put(row, "problems a tier", Estimate(problems(records.values())), ".0f")
    return text(table)


@block
def comparison() -> str:
    return text(suite_table("summary"))


@block
def ablations() -> str:
    table = suite_table("ablations")
    del table.formats["published"]
    (seeds,) = build_tables(suite_results(), ["seeds"])
    deviation = max(figure.value for (_, column), figure in seeds.figures.items() if column == "standard deviation")
    return text(table, f"On PushT, three training seeds have a standard deviation of up to {deviation:.1f} points.")


@block
def published() -> str:
    table = suite_table("ablations")
    figures = {place: figure for place, figure in table.figures.items() if place[1] == "published"}
    return text(Table("published", "", figures=figures, formats={"published": ".1f"}))


@block
def timing() -> str:
    table = Table("timing", "")
    for own in build_tables(suite_results(), ["timing"]):
        for (row, column), figure in own.figures.items():
            if row.endswith(", extreme") and column == "× LeWM" and figure and not row.startswith("LeWM"):
                table.put(row.removesuffix(", extreme"), TASK_NAMES[own.task], figure, ",.0f")
    return text(table)


@cache
def record(name: str) -> Record:
    return hijp.load_record(RESULTS / f"{name}.json")


def task_records(folder: str, name: str) -> dict[str, Record]:
    places = {label: f"{folder}/{task}/{name}" for task, label in TASK_NAMES.items()}
    return {label: record(place) for label, place in places.items() if (RESULTS / f"{place}.json").exists()}


def metaworld_scores(name: str) -> dict[str, Record]:
    paths = {task: RESULTS / "metaworld" / f"{task}-{name}.json" for task in METAWORLD_TASKS}
    return {task: json.loads(path.read_bytes()) for task, path in paths.items() if path.exists()}


def lerobot_success(folder: str) -> Estimate:
    """Over all the episodes of the `eval_info.json` that lerobot-eval left in this folder."""
    tasks = json.loads((RESULTS / folder / "eval_info.json").read_bytes())["per_task"]
    successes = [success for task in tasks for success in task["metrics"]["successes"]]
    return share(sum(successes), len(successes))


@cache
def suite_results() -> Results:
    return read_results(RESULTS)


def suite_table(kind: str) -> Table:
    """The held-out table of this kind, without the rows that have no record."""
    table = next(own for own in build_tables(suite_results(), [kind]) if own.protocol == "held-out")
    table.figures = {place: figure for place, figure in table.figures.items() if figure}
    return table


def share(successes: int, episodes: int) -> Estimate:
    return Estimate(successes / episodes, *wilson_interval(successes, episodes), episodes).scaled(100)


def training_time(trainings: Iterable[Record]) -> str:
    """A sentence on these models' processor time, which includes that of any model that they started from."""

    def minutes(training: Record) -> float:
        earlier = minutes(training["init"]["training"]) if "init" in training else 0
        return earlier + (training.get("processor_seconds") or training["seconds"]) / 60

    trainings = list(trainings)
    spent, machines = list(map(minutes, trainings)), processors(training["hardware"] for training in trainings)
    return f"Training took {min(spent):.0f} to {max(spent):.0f} minutes of one core of {machines}."


def problems(records: Iterable[Record]) -> int:
    """In the smallest tier."""
    return min(tier["episodes"] for own in records for tier in own["tiers"].values())


def processors(machines: Iterable[Record]) -> str:
    return listed("an " + re.sub(r"\(R\)| Processor.*", "", machine["processor"]) for machine in machines)


def listed(values: Iterable[object]) -> str:
    return " or ".join(map(str, dict.fromkeys(values)))


def text(table: Table, *notes: str) -> str:
    """The table without its title and note, and then these sentences."""
    grid = markdown([table]).split("\n\n")[1].strip()
    return "\n\n".join(filter(None, [grid, "\n".join(notes)])) + "\n"


def updated(page: Path) -> str:
    def filled(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return match[1] + BLOCKS[name](*arguments) + match[3]

    return MARKERS.sub(filled, page.read_text("utf-8"))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(updated(path), "utf-8")
