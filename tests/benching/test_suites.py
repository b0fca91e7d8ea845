"""Reading suites, and which jobs they stand for. Nothing here runs one."""

import logging
from dataclasses import replace
from pathlib import Path

import pytest

import hijp
from hijp.benching.expand import cell_job, cells_of, data_job
from hijp.benching.suite import read_suite
from hijp.model.registry import METHODS

ROW = '[[row]]\nname = "é"\nmethod = "hijp"\ntasks = ["tworoom"]\n'


def suite_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "own.toml").write_bytes(text.encode(encoding))
    return read_suite(tmp_path / "own.toml")


def jobs_of(suite, task):
    data = data_job(suite, task, None)
    return {cell: cell_job(suite, cell, row, data) for cell, row in cells_of(suite) if cell.task == task and row.method}


def test_every_row_has_the_same_data_and_budget_of_frames():
    jobs = jobs_of(read_suite("all"), "pusht")
    models = [job.identity["model"] for job in jobs.values()]
    configs = [model["config"] for model in models if model["method"] not in ("dino-wm", "recipe")]
    assert len({model["method"] for model in models}) == 10
    assert all(model["data"] == models[0]["data"] for model in models)
    assert {config["steps"] * config["batch_windows"] * config["window_frames"] for config in configs} == {5_120_000}


def test_rows_and_suites_share_a_model():
    jobs = jobs_of(read_suite("all"), "pusht")
    shared = {
        job.needs[1].name for cell, job in jobs.items() if cell.row in ("HIJP", "HIJP under CEM") and not cell.seed
    }
    assert len(shared) == 1
    assert {cell.protocol for cell in jobs if cell.row == "LeWM"} == {"held-out"}
    repeated = {"HIJP", "No consistency loss", "Endpoint goal", "Consistency weight 1"}
    assert {cell.row for cell in jobs if cell.seed == 2} == repeated


def test_on_pusht_lewm_and_gc_idm_share_a_stronger_sigreg():
    jobs = jobs_of(read_suite("success"), "pusht")
    weights = {cell.row: job.identity["model"].get("config", {}).get("sigreg_weight") for cell, job in jobs.items()}
    assert (weights["HIJP"], weights["LeWM"], weights["GC-IDM"]) == (0.005, 0.05, 0.05)


@pytest.mark.parametrize(
    "change",
    ["settings = { head_width = 9 }", "seeds = [1]", "episodes = 7", "planner = 'cem'", "split = 'validation'"]
    + [f"[task.tworoom]\n{line}" for line in ("episodes = 9", "frames = 9000", "image_size = 32")],
)
def test_a_job_s_identity_covers(tmp_path, change):
    names = [next(iter(jobs_of(suite_of(tmp_path, ROW + extra), "tworoom").values())).name for extra in ("", change)]
    assert names[0] != names[1]


def test_a_job_s_identity_covers_the_code_of_an_outside_method(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    suite, names = suite_of(tmp_path, ROW.replace('"hijp"', '"edited:Hijp2"')), set()
    for comment in ("one", "two"):
        (tmp_path / "edited.py").write_text(f"from hijp.methods.hijp import Hijp\nclass Hijp2(Hijp): '{comment}'")
        names |= {job.name for job in jobs_of(suite, "tworoom").values()}
    assert len(names) == 2


def test_a_task_s_settings_hold_for_their_preset_and_the_methods_with_the_shared_encoder(tmp_path):
    def configs(top):
        jobs = jobs_of(suite_of(tmp_path, f'include = "success"\n{top}'), "tworoom")
        return {cell.row: job.identity["model"]["config"] for cell, job in jobs.items()}

    usual, paper = configs(""), configs('preset = "paper"')
    assert (usual["GCBC"]["still_levels"], usual["GCBC"]["steps"], paper["GCBC"]["still_levels"]) == (40, 1200, 8)
    assert usual["Default recipe"] == METHODS["recipe"].config_type().as_json()


def test_a_row_of_the_recipe_may_name_a_planner(tmp_path):
    suite_of(tmp_path, ROW.replace("hijp", "recipe") + "planner = 'cem'")
    (record,) = hijp.bench(tmp_path / "own.toml", tmp_path / "out", dry_run=True)
    assert record.name.startswith("tworoom-recipe-cem")


def test_the_committed_records_count_as_done():
    results = Path(__file__).parents[2] / "results"
    records = hijp.bench("all", results, tasks=["tworoom"], methods=METHODS.keys() - {"recipe"}, dry_run=True)
    assert len(records) > 3 and all(path.exists() for path in records)


def test_a_file_narrows_the_suites_it_includes(tmp_path):
    suite = suite_of(
        tmp_path, 'include = "all"\ntasks = ["cube"]\nepisodes = 7\n[slurm]\ngpus = 1\n[slurm.collect]\ngpus = 0'
    )
    assert {cell.task for cell, _ in cells_of(suite)} == {"cube"}
    assert {row.episodes for row in suite.rows} == {7}
    assert suite.resources["train"] == replace(suite.resources["collect"], gpus=1)


def test_a_file_as_windows_saves_it(tmp_path):
    assert suite_of(tmp_path, ROW.replace("\n", "\r\n"), "utf-8-sig") == suite_of(tmp_path, ROW)
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(hijp.HijpError, match="not UTF-8"):
            suite_of(tmp_path, ROW, encoding)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row"),
        ("[[row]\n", "not valid TOML"),
        ("include = ['own.toml']", "include itself"),
        pytest.param(f"include = {['budgets'] * 201}", "included files", id="too many includes"),
        ("include = ['none']", "no suite 'none'"),
        ("rows = 1", "Unknown key 'rows'"),
        ("row = [1]", "takes a TOML table"),
        ("[[row]]\nname = 'x'", "needs either a method"),
        (ROW + "planer = 'cem'", "'planer'"),
        (ROW + "planner = 'invrese'", "Unknown planner of hijp: 'invrese'"),
        (ROW + '[slurm]\npartition = "a\\nb"', "line breaks"),
        (ROW + "seeds = [-1]", "seeds"),
        (ROW + "seeds = []", "empty list"),
        (ROW + "tiers = ['trivial']", "Unknown tier"),
        (ROW + "settings = { depth = 1 }", "In the row 'é': Unknown setting 'depth'"),
        (ROW + "[task.tworoom.settings.cpu]\ndepth = 1", "Unknown setting 'depth'"),
        (ROW.replace("hijp", "hijp-plus"), "no longer train"),
        (ROW + "[task.twroom]\nepisodes = 1", "Unknown task 'twroom'"),
        (ROW + ROW + "planner = 'cem'", "Two rows"),
        (ROW.replace("hijp", "nope"), "Unknown method 'nope'"),
        pytest.param("#" * 1_000_001, "size of own.toml", id="too large"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text, "utf-8")
    with pytest.raises(hijp.HijpError, match=cause):
        hijp.bench(tmp_path / "own.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_filters_choose_cells_and_a_dry_run_only_counts(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hijp"), "propagate", True)
    caplog.set_level(logging.INFO, "hijp")
    records = hijp.bench("ablations", tmp_path / "out", tasks=["pusht"], methods=["hijp"], seeds=[2], dry_run=True)
    assert len(records) == 4 and not (tmp_path / "out").exists()
    assert "1 collect" in caplog.text and "4 train" in caplog.text
    with pytest.raises(hijp.HijpError, match="Unknown method"):
        hijp.bench("ablations", tmp_path / "out", methods=["lewm"])
