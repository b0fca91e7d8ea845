import csv
import io
from pathlib import Path

import numpy as np
import pytest

import hijp
from hijp.results.cells import Cell, write_manifest
from hijp.results.comparison import mean_progress, mean_success, paired_difference
from hijp.results.intervals import wilson_interval
from hijp.results.labels import row_label
from hijp.results.record import load_record, save_record

MACHINE = {"processor": "abacus", "device": "cpu", "threads": 1, "cores": 1, "system": "slate"}
MODEL = load_record(Path(__file__).parents[1] / "formats" / "v2" / "result.json")["model"]


def record(*tiers, groups=None, seconds=1.0, **facts):
    """A record with these successes in each tier."""

    def tier(success):
        numbers = list(range(len(success)))
        outcomes = dict.fromkeys(("episode", "start_step", "steps", "jerk"), numbers)
        outcomes |= {"success": list(map(bool, success)), "group": list(map(str, groups or numbers))}
        totals = {"successes": sum(success), "episodes": len(success), "replans": len(success)}
        totals |= dict.fromkeys(("goal_offset_steps", "budget_steps", "groups", "solved_at_start_share", "jerk"), 1)
        totals |= {"diagnostics": {}, "problems_hash": ""}
        times = {"planning_seconds": seconds, "simulation_seconds": 1.0}
        return totals | times | {"interval": wilson_interval(sum(success), len(success)), "outcomes": outcomes}

    body = {"task": "pusht", "method": "hijp", "planner": "inverse", "protocol": "held-out", "hardware": MACHINE}
    body |= {"split": "test", "problems": {"source": "dataset"}, "model": MODEL}
    return body | {"tiers": dict(zip(("easy", "hard"), map(tier, tiers), strict=False))} | facts


def figures(folder, table, rows, kinds=None):
    """Write a bench folder of (name, seed, record) rows, and read its CSV back."""
    cells = []
    for number, (name, seed, own) in enumerate(rows):
        cells.append(Cell(table, name, "pusht", seed, "held-out", ("easy",), 50.5, f"{number}.json"))
        if own:
            save_record(own, folder / f"{number}.json")
    write_manifest(folder, "suite", cells)
    lines = csv.DictReader(io.StringIO(hijp.table(folder, format="csv", tables=kinds or [table])))
    return {(line["row"], line["column"]): line["value"] for line in lines}


def test_tiers_and_tasks_weigh_the_same_whatever_their_size():
    assert mean_success([record([1, 1], [0] * 8), record([1] * 4)]).value == pytest.approx(75)


def test_a_perfect_score_still_has_an_interval_and_groups_widen_one():
    assert mean_success([record([1] * 50)]).low == pytest.approx(92.87, abs=0.01)
    alone, grouped = (
        mean_success([record([1] * 50 + [0] * 50, groups=each)]) for each in (None, sorted([*range(4)] * 25))
    )
    assert grouped.high - grouped.low > 3 * (alone.high - alone.low)


def test_differences_are_paired_on_shared_problems():
    base = np.random.default_rng(0).integers(2, size=200).tolist()
    assert paired_difference([(record(base[:50]), record(base))])[:4] == (0, 0, 0, 50)
    better = paired_difference([(record([1] * 20 + base[20:]), record(base))])
    assert better.value == pytest.approx((20 - sum(base[:20])) / 2) and better.low > 0
    assert paired_difference([(record([1], groups=["other"]), record(base))]) is None


def test_lists_that_share_a_problem_by_chance_are_not_paired(tmp_path):
    rows = [("a", 0, record([1, 0, 0])), ("b", 0, record([0, 1, 1], groups=[7, 1, 9])), ("c", 0, record([1, 1]))]
    found = figures(tmp_path, "success", rows)
    assert ("b", "less a") not in found and found["c", "less a"] == "50"
    for kind in ("summary", "success", "differences"):
        assert hijp.table(tmp_path, tables=[kind]).count("A row that ran other problems") == 1


def test_an_ended_episode_keeps_its_last_progress():
    tier = {"outcomes": {"latent_progress": [[1, 0.2], [1, 0.8, 0.6], None], "group": ["a", "b", "c"]}}
    assert [mean_progress(tier, chunk).value for chunk in (0, 1, 5)] == pytest.approx([1, 0.5, 0.4])


def test_a_missing_cell_is_shown_as_missing_beside_the_published_figure(tmp_path):
    found = figures(tmp_path, "ablations", [("a", 0, record([1, 0])), ("b", 0, None)])
    assert [found["b", column] for column in ("PushT", "mean", "less a", "published")] == ["missing"] * 3 + ["50.5"]
    assert found["a", "mean"] == "50"


def test_seeds_are_shown_apart(tmp_path):
    found = figures(tmp_path, "ablations", [("a", 1, record([1, 1])), ("a", 0, record([1, 0]))], ["ablations", "seeds"])
    assert [found["a", column] for column in ("PushT", "seed 0", "seed 1")] == ["50", "50", "100"]
    assert float(found["a", "standard deviation"]) == pytest.approx(35.355, abs=1e-3)


def test_speed_ups_compare_equal_work_on_one_machine(tmp_path):
    search = {"planner": "cem", "seconds": 39.0}
    elsewhere = record([1], hardware=MACHINE | {"processor": "loom"}, **search)
    rows = [("a", 0, record([1], seconds=3.0)), ("b", 0, record([1], method="lewm", **search)), ("c", 0, elsewhere)]
    found = figures(tmp_path, "timing", rows)
    columns = ("× LeWM", "× LeWM, with simulation", "× HIJP's CEM")
    assert [found["a, easy", column] for column in columns] == ["13", "10", "missing"]


def test_a_row_s_name_stays_text(tmp_path):
    name = "=1|<b>\n50% \\x_y"
    assert ("'=1|<b> 50% \\x_y", "easy") in figures(tmp_path, "success", [(name, 0, record([1]))])
    assert r"| =1\|\<b\> 50% \\x\_y |" in hijp.table(tmp_path, tables=["success"])
    assert r"=1\textbar{}\textless{}b\textgreater{} 50\% \textbackslash{}x\_y &" in hijp.table(
        tmp_path, format="latex", tables=["success"]
    )


def test_any_folder_of_records_has_tables(model, tworoom_data, tmp_path):
    with pytest.raises(hijp.HijpError, match="no result records"):
        hijp.table(tmp_path)
    for name, planner in (("a", "still"), ("b", None), ("c/d", None)):
        hijp.evaluate(model, tworoom_data, planner=planner, episodes=3, tiers=["easy"], out=tmp_path / f"{name}.json")
    rows = [line.split(" | ")[0] for line in hijp.table(tmp_path, tables=["success"]).splitlines() if line[:2] == "| "]
    assert rows[1:] == ["| HIJP", "| Still"]


def loose_figures(folder, records, kind):
    for name, own in records.items():
        save_record(own, folder / f"{name}.json")
    lines = csv.DictReader(io.StringIO(hijp.table(folder, format="csv", tables=[kind])))
    return {(line["row"], line["column"]): line["value"] for line in lines}


def test_records_of_one_model_share_a_row_wherever_they_lie(tmp_path):
    records = {"a": record([1, 0], [1, 1]), "b/c": record([1, 0, 0, 0]), "d": record([1], seed=7), "e": record([0])}
    found = loose_figures(tmp_path, records, "success")
    assert {row for row, _ in found} == {"HIJP", "HIJP (d)", "HIJP (e)"}
    assert (found["HIJP", "easy"], found["HIJP", "hard"]) == ("25", "100")


@pytest.mark.parametrize("layout", ["{task}/{name}", "{name}/{task}", "{name}-{task}"])
def test_rows_that_only_their_paths_tell_apart_span_the_tasks(layout, tmp_path):
    outcomes = {("pusht", "a"): [1, 1], ("pusht", "b"): [0], ("cube", "a"): [1], ("cube", "b"): [0, 0], ("x", "b"): [0]}
    models = {name: MODEL | {"config": {"name": name}} for name in "ab"}
    records = {
        layout.format(task=task, name=name): record(own, task=task, model=models[name])
        for (task, name), own in outcomes.items()
    }
    found = loose_figures(tmp_path, records, "summary")
    assert {row for row, _ in found} == {"HIJP (a)", "HIJP (b)"}
    assert [found["HIJP (a)", each] for each in ("PushT", "Cube")] == ["100"] * 2
    assert [found["HIJP (b)", each] for each in ("PushT", "Cube", "x")] == ["0"] * 3


def test_no_row_is_named_after_a_hash_or_a_file(tmp_path):
    names = [
        "pusht-hijp-held-out-470ec9c8362b",
        "pusht-hijp-held-out-5eb0e5bac61e",
        "pusht/official-no-drift",
        "lr-1e-3",
    ]
    records = {name: record([1], seed=seed, goals="official") for seed, name in enumerate(names)}
    rows = {row for row, _ in loose_figures(tmp_path, records, "success")}
    assert rows == {"HIJP", "HIJP (2)", "HIJP (no drift)", "HIJP (lr-1e-3)"}


@pytest.mark.parametrize(
    ("facts", "label"),
    [
        ({"method": "recipe", "planner": "paced", "default_planner": "paced"}, "Default recipe"),
        ({"method": "recipe", "planner": "inverse", "default_planner": "paced"}, "Default recipe, inverse planner"),
        ({"method": "lewm", "planner": "cem", "default_planner": "cem"}, "LeWM"),
        ({"planner": "cem"}, "HIJP under CEM"),
        ({"execute_chunks": 1}, "HIJP, replanning each chunk"),
        ({"planner": "random"}, "Random"),
        ({"method": "hijp-plus", "planner": "stitched", "model": {"config": {"thing_size": 4}}}, "HIJP+"),
    ],
)
def test_a_row_has_the_name_that_the_suites_give_it(facts, label):
    assert row_label(record([1], **facts)) == label


def test_a_stricter_test_counts_only_successes_in_a_stored_record_too(tmp_path):
    stored = record([1, 0, 0, 1], goals="any")
    stored["tiers"]["easy"]["strict"] = {"test": "it is exact", "successes": 3, "interval": [0.3, 0.95]}
    stored["tiers"]["easy"]["outcomes"]["strict_success"] = [True, True, True, False]
    assert loose_figures(tmp_path, {"stored": stored}, "success")["HIJP", "stricter"] == "25"
