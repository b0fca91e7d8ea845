"""Rewrite the tables of README.md and docs/ from the records in this folder. A test fails when one is out of date.

python results/update_docs.py

A page asks for a table with the lines `<!-- generated: NAME ARGUMENT ... -->` and `<!-- end -->`. To add one, write a
function of that name with `@block`, which takes those arguments and returns Markdown.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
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
MENDED_TASKS = ("pick-place", "shelf-place", "peg-insert-side")
MENDINGS = {"before": "before", "corrections": "with corrections", "new-demonstrations": "with new demonstrations"}
VARIANTS = {"seed-1": "seed 1", "seed-2": "seed 2", "8000-episodes": "8,000 episodes"}
CONDITIONS = {"all": "--disturb all", "lens": "--disturb lens", "any": "--goals any", "classic": "--goals classic"}


def block(function: Callable[..., str]) -> Callable[..., str]:
    BLOCKS[function.__name__] = function
    return function


@block
def headline() -> str:
    rows = {"Meta-World, one model for all 50 tasks": lerobot_success("mt50/all")}
    for name, run in METAWORLD_RUNS.items():
        rows[f"Meta-World, a model for each of {len(METAWORLD_TASKS)} tasks, {run}"] = pooled(
            metaworld_scores(name).values()
        )
    rows["ALOHA, handing over a cube, 50 demonstrations"] = lerobot_success("aloha/transfer-cube")
    if records := task_records("recipe", "default"):
        rows[f"{', '.join(records)}: mean over held-out goals"] = mean_success(list(records.values()))
    return successes(rows)


@block
def metaworld() -> str:
    table, scores = Table("metaworld", ""), []
    for name, run in METAWORLD_RUNS.items():
        for task, score in metaworld_scores(name).items():
            table.put(task, run, pooled([score]), ".0f")
            scores.append(score)
    episodes = listed(score["episodes"] for score in scores)
    return text(table, f"Each figure is of {episodes} fresh starts.", training_time(own["training"] for own in scores))


@block
def mt50() -> str:
    table, results = Table("mt50", ""), plain_record("mt50/all/eval_info")
    for group, own in results["per_group"].items():
        table.put("hijp", group.replace("_", " "), share(own["n_success"], own["n_episodes"]), ".0f")
    table.put("hijp", "mean of groups", Estimate(results["overall"]["pc_success_mean_of_groups"]))
    table.put("hijp", "mean of tasks", lerobot_success("mt50/all"))
    starts = listed(task["n_episodes"] for task in results["per_task"])
    trained = training_time([plain_record("mt50/other-goal/window-open")["training"]])
    return text(table, f"Each task has {starts} fresh starts.", trained)


@block
def other_goal() -> str:
    scores = [json.loads(path.read_bytes()) for path in sorted(RESULTS.glob("mt50/other-goal/*.json"))]
    own = lerobot_success("mt50/all", [score["task"] for score in scores])
    return successes({"the task's own goal": own, "the opposite task's goal": pooled(scores)})


@block
def prediction() -> str:
    return successes({f"prediction_weight={weight}": lerobot_success(f"mt50/prediction-{weight}") for weight in (1, 0)})


@block
def mending() -> str:
    table, mended = Table("mending", ""), []
    for name, column in MENDINGS.items():
        scores = {task: plain_record(f"mending/{task}-{name}") for task in MENDED_TASKS}
        for task, score in scores.items():
            table.put(task, column, pooled([score]), ".0f")
        table.put("mean", column, pooled(scores.values()), ".0f")
        mended += scores.values() if name != "before" else []
    starts = listed(score["episodes"] for score in mended)
    return text(table, f"Each task has {starts} fresh starts.", training_time(own["training"] for own in mended))


@block
def aloha() -> str:
    runs = {"transfer-cube": "transfer-cube", "insertion": "insertion", "transfer-cube, by ACT": "transfer-cube-act"}
    return successes({row: lerobot_success(f"aloha/{run}") for row, run in runs.items()})


@block
def recoloured() -> str:
    runs = {
        "the old model": "unchanged",
        "ten demonstrations alone": "from-nothing",
        "fine-tuned on them": "init",
        "fine-tuned, back in the old scene": "old-scene",
    }
    return successes({row: lerobot_success(f"aloha/recoloured/{run}") for row, run in runs.items()})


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
    """Held-out success, from FOLDER/TASK/default.json and from the records that `VARIANTS` names."""
    table, records = Table("tiers", ""), task_records(folder, "default")
    for name, variant in VARIANTS.items():
        records |= {f"{task}, {variant}": own for task, own in task_records(folder, name).items()}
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
def arrival(folder: str) -> str:
    """What `benchmarks/arrival.py` wrote to FOLDER/TASK/arrival.json, but for its alarms."""
    table = Table("arrival", "")
    for task, label in TASK_NAMES.items():
        if (RESULTS / folder / task / "arrival.json").exists():
            for row, own in plain_record(f"{folder}/{task}/arrival")["shares"].items():
                if not row.startswith("unfamiliar"):
                    table.put(row, label, Estimate(own["count"] / own["of"], *own["interval"]).scaled(100), ".0f")
    return text(table)


@block
def ogbench() -> str:
    names = sorted(path.parent.name for path in RESULTS.glob("recipe/*/official.json"))
    records = {name: record(f"recipe/{name}/official") for name in names}
    scores = successes({name: pooled([own["tiers"]["official"]]) for name, own in records.items()})
    return f"{scores}\n{training_time(own['model']['training'] for own in records.values())}\n"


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
    return {task: plain_record(f"metaworld/{task}-{name}") for task in METAWORLD_TASKS}


def plain_record(name: str) -> Record:
    """One that lerobot-eval or `hijp_rigs.score` wrote."""
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def lerobot_success(folder: str, names: Collection[str] = ()) -> Estimate:
    """Over the episodes of the `eval_info.json` in this folder, or over those of some tasks."""
    tasks = [task for task in plain_record(f"{folder}/eval_info")["per_task"] if not names or task["task"] in names]
    outcomes = [success for task in tasks for success in task["metrics"]["successes"]]
    return share(sum(outcomes), len(outcomes))


def pooled(scores: Collection[Record]) -> Estimate:
    return share(*(sum(score[key] for score in scores) for key in ("successes", "episodes")))


def successes(rows: Mapping[str, Estimate]) -> str:
    table = Table("successes", "")
    for row, success in rows.items():
        table.put(row, "success", success, ".0f")
        table.put(row, "episodes", Estimate(success.episodes), ",.0f")
    return text(table)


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
    span = " to ".join(dict.fromkeys(f"{end:.0f}" for end in (min(spent), max(spent))))
    return f"Training took {span} minutes of one core of {machines}."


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
