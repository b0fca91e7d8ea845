import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import command, kill_when

import hijp
from hijp.results.cells import read_results

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = """
preset = "smoke"
tasks = ["tworoom"]
tiers = ["default"]
episodes = 10
[task.tworoom]
episodes = 40
image_size = 32
frames = 6400
"""
HIJP = '[[row]]\nmethod = "hijp"\n'


def suite(folder, text):
    (folder / "suite.toml").write_text(text)
    return folder / "suite.toml"


def outcomes(folder):
    results = read_results(folder)
    return {cell.row: record and record["tiers"]["default"]["outcomes"] for cell, record in results.items()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    hijp.bench(suite(folder, SMALL + HIJP), folder / "out", workers=1)
    return folder / "out"


def test_the_smoke_suite_fills_every_cell_and_every_learner_beats_the_floors(smoke_bench):
    assert "missing" not in hijp.table(smoke_bench, tables=["summary", "success", "traces", "budgets"])
    rates = {
        cell.row: sum(tier["successes"] for tier in record["tiers"].values())
        / sum(tier["episodes"] for tier in record["tiers"].values())
        for cell, record in read_results(smoke_bench).items()
        if (cell.table, cell.protocol) == ("success", "held-out")
    }
    floor = max(rates.pop("Random"), rates.pop("Still"))
    assert len(rates) == 11 and min(rates.values()) > floor


def test_timed_planners_replan_equally_often(smoke_bench):
    timed = [record for cell, record in read_results(smoke_bench).items() if cell.table == "timing"]
    assert [[tier["replans"] for tier in record["tiers"].values()] for record in timed] == [[2, 4, 8, 8]] * 2


def test_a_record_alone_is_a_finished_job_unless_it_is_stale(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out", ignore=shutil.ignore_patterns("work"))
    (path,) = (out / "records").iterdir()
    assert hijp.bench(suite(tmp_path, SMALL + HIJP), out) == [path]
    record = json.loads(path.read_text())
    del record["job"]["model"]["config"]["detach_goal"]  # As if the setting had come in a later release.
    path.unlink()
    (out / "records" / "earlier.json").write_text(json.dumps(record))
    assert hijp.bench(suite(tmp_path, SMALL + HIJP), out) == [out / "records" / "earlier.json"]
    assert not (out / "work").exists()
    changed = suite(tmp_path, SMALL + HIJP + "settings = { detach_goal = true }")
    assert not hijp.bench(changed, out, dry_run=True)[0].exists()


def test_a_suite_with_the_same_file_name_keeps_the_other_s_rows(finished, tmp_path):
    out, own = shutil.copytree(finished, tmp_path / "out"), suite(tmp_path, SMALL + HIJP + 'name = "Second"')
    hijp.bench(own, out)
    assert list(outcomes(out)) == ["hijp", "Second"]
    hijp.bench(suite(tmp_path, SMALL + HIJP + 'name = "Edited"'), out)
    assert list(outcomes(out)) == ["hijp", "Edited"]
    hijp.bench(own, out, overwrite=True)
    assert list(outcomes(out)) == ["Edited"]


def test_failing_jobs_stop_only_what_needs_them(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crash.py").write_text(
        "import os\nfrom hijp.methods.hijp import Hijp\nclass Crash(Hijp):\n    def losses(self, *_): os._exit(1)"
    )
    rows = '[[row]]\nmethod = "crash:Crash"\n'
    with pytest.raises(hijp.HijpError, match="2 of 5 jobs did not finish"):
        hijp.bench(suite(tmp_path, SMALL + rows + HIJP), "out")
    assert outcomes(tmp_path / "out") == {"crash:Crash": None} | outcomes(finished)
    assert "| crash:Crash | missing |" in hijp.table("out")


def test_it_resumes_after_kill_9(finished, tmp_path):
    arguments = ["bench", suite(tmp_path, SMALL + HIJP), "--out", tmp_path / "out", "--workers", 1]
    kill_when(arguments, lambda: any(tmp_path.glob("out/work/models/*/run.json")))
    time.sleep(1)  # The worker follows its parent.
    assert outcomes(tmp_path / "out") == {"hijp": None}
    hijp.bench(arguments[1], tmp_path / "out", workers=1)
    assert outcomes(tmp_path / "out") == outcomes(finished)


def test_submitit_gives_the_same_results(finished, tmp_path):
    pytest.importorskip("submitit")
    hijp.bench(suite(tmp_path, SMALL + HIJP), tmp_path / "out", executor="submitit-local")
    assert outcomes(tmp_path / "out") == outcomes(finished)


def test_the_example_method_joins_a_comparison_from_outside_the_package(tmp_path):
    own = suite(tmp_path, f"include = ['{EXAMPLES / 'two_step.toml'}']\n{SMALL}")
    subprocess.run(command("bench", own, "--out", tmp_path / "out", "--workers", 1), cwd=EXAMPLES, check=True)
    records = {cell.row: record for cell, record in read_results(tmp_path / "out").items()}
    assert "two_step" in records["Two steps ahead"]["curves"]["joint"]
    assert "less HIJP" in hijp.table(tmp_path / "out")
