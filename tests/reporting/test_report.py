"""What the report writes and refuses, apart from how a browser shows it."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import hijp
from hijp.reporting.charts import choose_styles
from hijp.reporting.media import abreast
from hijp.results.record import save_record

pytestmark = pytest.mark.slow


def test_the_figures_are_svg(shipped_page):
    figures = list((shipped_page.parent / "figures").glob("*.svg"))
    kinds = {path.name.split("-")[0] for path in figures}
    assert kinds == {"plane", "success", "disturbed", "goals", "lerobot", "timing", "progress", "jerk"}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)


def test_records_alone_take_their_rollouts_from_the_shipped_model(shipped_page):
    assert "TwoRoom: the shipped HIJP+ model" in shipped_page.read_text("utf-8")


def test_goals_of_tasks_without_weights_get_a_chart_with_each_tasks_budget(tmp_path):
    record = hijp.load_record(Path(__file__).parents[2] / "results" / "models" / "tworoom" / "any.json")
    for task, budget in {"first": 200, "second": 750}.items():
        own = record | {"task": task, "goals": "official"}
        own["tiers"] = {"official": record["tiers"]["any"] | {"budget_steps": budget}}
        save_record(own, tmp_path / task / "official.json")
        save_record(own | {"planner": "direct"}, tmp_path / task / "official-direct.json")
    page = hijp.report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert "official-goal protocol" in page and "The budget in steps is 200 on first, 750 on second." in page
    assert "HIJP+ default" in page and "HIJP+ direct" in page and "has no rollouts" not in page


def test_series_that_meet_in_any_legend_differ():
    styles = choose_styles([["a", "b"], ["c"], ["d"], ["c", "a"], ["d", "b", "c"], ["mean", "Cube"]], ["PushT", "Cube"])
    assert len({styles[each] for each in "abc"}) == len({styles[each] for each in "bcd"}) == 3
    assert [styles[each] for each in ("PushT", "Cube", "mean")] == [0, 1, 2]


def test_the_shorter_of_two_clips_holds_its_last_frame():
    steps = np.arange(4, dtype=np.uint8).reshape(-1, 1, 1, 1).repeat(3, 3)
    joined = abreast([steps[:2], steps])[..., 0]
    assert joined[joined < 255].reshape(4, 2).tolist() == [[0, 0], [1, 1], [1, 2], [1, 3]]


@pytest.mark.parametrize(("network", "cause"), [("final_head", "mostly the head"), ("final_predictor", "own error")])
def test_a_plan_that_stops_short_names_the_network_at_fault(network, cause, tworoom_data, tmp_path, monkeypatch):
    model = hijp.load("tworoom")
    with torch.no_grad():
        for weight in getattr(model.method, network).parameters():
            weight.zero_()
    monkeypatch.setattr("hijp.reporting.subjects.load_model", lambda *_: model)
    monkeypatch.setattr("hijp.reporting.report.tier_trials", lambda _: [])
    text = hijp.report(model.folder, tmp_path / "report.html", data=tworoom_data).read_text("utf-8")
    assert "this plan stops short" in text and cause in text


def test_mistakes_are_named(rig_folder, robot_data, tmp_path):
    (taken := tmp_path / "taken.html").write_text("page")
    for out, cause in (
        (taken, "already exists"),
        (tmp_path / "a.pdf", "must end in"),
        (tmp_path / "a.html", "no model"),
    ):
        with pytest.raises(hijp.HijpError, match=cause):
            hijp.report(tmp_path, out)
    with pytest.raises(hijp.HijpError, match="not a dataset of any model"):
        hijp.report(rig_folder, tmp_path / "a.html", data=robot_data)
    (tmp_path / "eval_info.json").write_text('{"per_task": [{}]}')
    with pytest.raises(hijp.HijpError, match=r"eval_info\.json.*metrics"):
        hijp.report(tmp_path, tmp_path / "a.html")


def test_a_cube_success_with_the_arm_elsewhere_is_flagged():
    pytest.importorskip("ogbench")
    task = hijp.make_task("cube")
    goal = task.rollout(np.random.default_rng(0))[0][0]
    state = goal + 0.5 * (np.arange(len(goal)) == 0)
    assert task.success(state[None], goal[None])[0] and "arm does not match" in task.caveat(state, goal)
    assert task.caveat(goal, goal) is None


def test_a_model_whose_code_is_not_trusted_leaves_a_note_in_place_of_rollouts(tmp_path):
    fixtures = Path(__file__).parents[1] / "formats" / "v1"
    path = shutil.copytree(fixtures / "hijp", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"method": "stranger:Method"}))
    with pytest.raises(hijp.HijpError, match="stranger:Method"):
        hijp.report(tmp_path, tmp_path / "report.html")
    record = json.loads((fixtures / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(record | {"task": "rover"}))
    page = hijp.report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert "has no rollouts here" in page and "stranger:Method" in page
