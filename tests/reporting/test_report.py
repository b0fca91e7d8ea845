"""What the report writes and refuses, apart from how a browser shows it."""

import base64
import io
import json
import re
import shutil
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest

import hijp
from hijp.evaluation.log_floors import WITHOUT_PAST
from hijp.reporting.charts import choose_styles
from hijp.reporting.comparison import comparison
from hijp.reporting.conditions import log_figure
from hijp.reporting.headline import headline
from hijp.reporting.media import abreast, video
from hijp.reporting.scores import lerobot_figures, rig_figures
from hijp.reporting.subjects import Subject
from hijp.results.cells import Cell
from hijp.results.comparison import mean_success
from hijp.results.record import save_record

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "formats" / "v1"


def test_goals_of_tasks_without_weights_get_a_chart_with_each_tasks_budget(tmp_path):
    record = hijp.load_record(Path(__file__).parents[2] / "results" / "models" / "reacher" / "any.json")
    for task, budget in {"first": 200, "second": 750}.items():
        own = record | {"task": task, "goals": "official"}
        own["tiers"] = {"official": record["tiers"]["any"] | {"budget_steps": budget}}
        save_record(own, tmp_path / task / "official.json")
        save_record(own | {"planner": "direct"}, tmp_path / task / "official-direct.json")
    page = hijp.report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert "official-goal protocol" in page and "The budget in steps is 200 on first, 750 on second." in page
    assert ">HIJP+</th>" in page and ">HIJP+, direct planner</th>" in page and "has no rollouts" not in page


def test_the_opening_chart_puts_the_default_method_first_and_a_shipped_model_above_the_suite(monkeypatch):
    monkeypatch.setattr("hijp.reporting.comparison._KINDS", {"recipe": "default", "hijp": "paper"})
    stored, model = hijp.load_record(FIXTURES / "result.json"), hijp.load("tworoom")
    model.use_graphs(False)
    rows = {
        "Still": ("hijp", "still"),
        "LeWM": ("lewm", "cem"),
        "HIJP": ("hijp", "inverse"),
        "Recipe": ("recipe", "paced"),
    }
    cell = partial(Cell, "success", task="tworoom", seed=0, protocol="held-out", tiers=tuple(stored["tiers"]))
    suite = {cell(row): stored | {"method": method, "planner": planner} for row, (method, planner) in rows.items()}
    own = json.loads(json.dumps(hijp.evaluate(model, planner="still", episodes=2, tiers=list(stored["tiers"]))))
    shipped = {cell("any name"): own | {"method": "recipe", "planner": model.default_planner}}
    (figure,) = comparison({"models/": shipped, "Suite": suite}, [Subject(model, None, None)])
    assert figure.points[0]["row"].endswith(", shipped models") and "budget is not the same" in figure.remarks[0]
    kinds = [(point["row"], point["series"]) for point in figure.points[1:]]
    assert kinds == [("Recipe", "default"), ("HIJP", "paper"), ("LeWM", "baselines"), ("Still", "no model")]
    assert [point["value"] for point in figure.points] == [0, *[mean_success([stored]).value] * 4]


def test_the_opening_chart_takes_the_default_recipe_from_any_folder_but_only_under_the_usual_protocol():
    stored = hijp.load_record(FIXTURES / "result.json") | {"protocol": "held-out", "split": "test"}
    cell = partial(Cell, "success", task="tworoom", seed=0, protocol="held-out", tiers=tuple(stored["tiers"]))
    recipe = stored | {"method": "recipe", "planner": "paced", "default_planner": "paced"}

    def with_outcome(success):
        outcomes = {name: {"success": [success] * tier["episodes"]} for name, tier in stored["tiers"].items()}
        tiers = {name: tier | {"outcomes": tier["outcomes"] | outcomes[name]} for name, tier in stored["tiers"].items()}
        return recipe | {"tiers": tiers}

    others = {"cem": {"planner": "cem"}, "all": {"disturb": "all"}, "any": {"goals": "any"}, "a-variant": {}}
    folder = {cell(name, record=f"{name}.json"): with_outcome(False) | facts for name, facts in others.items()}
    folder[cell("usual", record="tworoom/default.json")] = with_outcome(True)
    (figure,) = comparison({"Suite": {cell("HIJP"): stored}, "recipe/": folder}, [])
    marks = [(point["row"], point["series"]) for point in figure.points]
    assert marks == [("Default recipe", "the default recipe"), ("HIJP", "the paper’s method")]
    assert figure.points[0]["value"] == 100 and "budget is not the same: Default recipe" in figure.remarks[0]


def test_scores_of_lerobot_s_groups_and_of_the_rigs_get_charts(tmp_path):
    tasks = [("easy", [True, True]), ("easy", [True, False]), ("hard", [False, False])]
    per_task = [{"task_group": group, "metrics": {"successes": successes}} for group, successes in tasks]
    (tmp_path / "eval_info.json").write_text(json.dumps({"per_task": per_task}))
    whole, by_group = lerobot_figures(tmp_path)
    assert [point["value"] for figure in (whole, by_group) for point in figure.points] == [50, 75, 0]
    assert "The mean of the groups is 37.5." in by_group.table.note
    score = {"task": "door", "first_seed": 1000, "disturb": None, "successes": 3, "episodes": 4}
    for name, facts in {"door-10": {}, "door-50-all": {"disturb": "all"}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(score | facts))
    (figure,) = rig_figures(tmp_path)
    columns = {point["series"]: point["value"] for point in figure.points}
    assert columns == {"10 demonstrations": 75, "50 demonstrations, disturbed (all)": 75}
    (tmp_path / "door-10.json").write_text(json.dumps(score | {"successes": 5}))
    with pytest.raises(hijp.HijpError, match="more successes than episodes"):
        rig_figures(tmp_path)


def test_series_that_meet_in_any_legend_differ():
    styles = choose_styles([["a", "b"], ["c"], ["d"], ["c", "a"], ["d", "b", "c"], ["mean", "Cube"]], ["PushT", "Cube"])
    assert len({styles[each] for each in "abc"}) == len({styles[each] for each in "bcd"}) == 3
    assert [styles[each] for each in ("PushT", "Cube", "mean")] == [0, 1, 2]


def test_the_shorter_of_two_clips_holds_its_last_frame():
    steps = np.arange(4, dtype=np.uint8).reshape(-1, 1, 1, 1).repeat(3, 3)
    joined = abreast([steps[:2], steps])[..., 0]
    assert joined[joined < 255].reshape(4, 2).tolist() == [[0, 0], [1, 1], [1, 2], [1, 3]]


def test_a_clip_is_baseline_h264_in_mp4_with_a_frame_for_each_step():
    kind, content = video(np.arange(0, 240, 8, np.uint8).repeat(32 * 48 * 3).reshape(30, 32, 48, 3)).split(",")
    with av.open(io.BytesIO(base64.b64decode(content))) as container:
        codec, frames = container.streams.video[0].codec_context, list(container.decode(video=0))
        assert (codec.name, codec.profile, codec.pix_fmt) == ("h264", "Constrained Baseline", "yuv420p")
        assert kind == "data:video/mp4;base64" and "mp4" in container.format.name
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 10)
    assert [frame.to_ndarray(format="rgb24").mean() for frame in frames] == pytest.approx(range(0, 240, 8), abs=3)


def test_a_model_of_the_recipe_gets_both_planners_and_each_failure_its_distance(tworoom_data, tmp_path):
    hijp.train(tworoom_data, tmp_path, method="recipe", preset="smoke", steps=6)
    page = hijp.report(tmp_path, tmp_path / "report.html", data=tworoom_data).read_text("utf-8")
    assert re.findall('<strong class="series-.">(.*?)<', page) == ["Default recipe", "Default recipe under CEM"]
    assert '"kind": "imagined"' in page and "Default recipe on TwoRoom, represent stage" in page
    misses_px = [float(miss) for miss in re.findall(r"The dot is ([\d.]+) px off", page)]
    assert len(misses_px) == page.count("✗ Missed") > 0 and min(misses_px) >= 16


def test_mistakes_are_named(tmp_path):
    (taken := tmp_path / "taken.html").write_text("page")
    for out, cause in (
        (taken, "already exists"),
        (tmp_path / "a.pdf", "must end in"),
        (tmp_path / "a.html", "no model"),
    ):
        with pytest.raises(hijp.HijpError, match=cause):
            hijp.report(tmp_path, out)
    with pytest.raises(hijp.HijpError, match="not a dataset of any model"):
        hijp.report(hijp.load("pusht").folder, tmp_path / "a.html", data=FIXTURES / "dataset")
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
    path = shutil.copytree(FIXTURES / "hijp", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"method": "stranger:Method"}))
    with pytest.raises(hijp.HijpError, match="stranger:Method"):
        hijp.report(tmp_path, tmp_path / "report.html")
    record = json.loads((FIXTURES / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(record | {"task": "rover"}))
    page = hijp.report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert "has no rollouts here" in page and "stranger:Method" in page


def test_a_log_s_headline_and_chart_agree_with_its_verdict():
    record = hijp.load_record(Path(__file__).parents[2] / "results" / "logs" / "car" / "clean.json")
    weighted = record["measures"]["weighted"]
    worst = max(change["value"] for change in weighted["changes"] if change["from"] in WITHOUT_PAST)
    assert headline([], {}, {"car": record})["logs"][0]["change"] == pytest.approx(worst)
    charted = [point["value"] for point in log_figure("car", record).points]
    assert charted == [error["value"] for error in weighted["errors"].values()]
