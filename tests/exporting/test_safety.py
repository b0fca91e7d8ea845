"""What an export refuses, what it states, and what it checks when it loads."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import hijp
from hijp.exporting.runtime import action_difference, require_agreement
from hijp.model.judgement import Judgement, keep_judgement
from hijp.runtime import hijp_runtime

FORMATS = Path(__file__).parents[1] / "formats"
SEEN, GOAL = np.full((2, 48, 64, 3), 30, np.uint8)
SEEN[10:16, 20:26] = GOAL[24:30, 30:36] = (200, 40, 90)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FORMATS / "v3" / "model", tmp_path / "run")


@pytest.mark.parametrize("form", [{"out": "runtime", "runtime": True}, {"out": "a.onnx"}, {"out": "copy"}])
def test_an_unfinished_run_is_refused(run, tmp_path, form):
    stored = json.loads((run / "model.json").read_text())
    stored["training"]["steps_done"] = 1
    (run / "model.json").write_text(json.dumps(stored))
    with pytest.raises(hijp.HijpError, match=r"unfinished, at 1 of 30.*--force"):
        hijp.export(run, **form | {"out": tmp_path / form["out"]})
    assert list(tmp_path.iterdir()) == [run]


def test_a_model_that_is_unfit_for_a_robot_needs_force_and_its_export_says_so(run, tmp_path):
    keep_judgement(hijp.load(run), Judgement(["Do not put it on a robot."], fit_for_robot=False), run)
    for out, runtime in (("runtime", True), ("a.onnx", False)):
        with pytest.raises(hijp.HijpError, match=r"Do not put it on a robot.*--force"):
            hijp.export(run, tmp_path / out, runtime=runtime)
    model = hijp_runtime.load(hijp.export(run, tmp_path / "runtime", runtime=True, force=True))
    assert (model.verdict, model.rate_hz) == (["Do not put it on a robot."], 18.5)
    assert (model.action_names, model.position_names) == (["turn", "lift"], ["lift", "load", "turn"])


@pytest.mark.parametrize(
    ("source", "damage"),
    [
        ("v4", lambda content: content[:500]),
        ("v4", lambda content: content[:-300] + bytes(8) + content[-292:]),
        ("v4", lambda content: (FORMATS / "v3" / "runtime" / "plan.onnx").read_bytes()),
        ("v3", lambda content: content[:500]),
    ],
)
def test_a_damaged_or_foreign_graph_is_refused(tmp_path, source, damage):
    graph = shutil.copytree(FORMATS / source / "runtime", tmp_path / "runtime") / "plan.onnx"
    graph.write_bytes(damage(graph.read_bytes()))
    with pytest.raises(ValueError, match="Copy the whole folder"):
        hijp_runtime.load(graph.parent)


def test_telemetry_is_off_before_onnxruntime_starts():
    program = "import hijp_runtime, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    folder, environment = Path(hijp_runtime.__file__).parent, os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=environment).split() == [
        b"1",
        b"False",
    ]


def test_threads_may_make_the_first_controllers(run):
    model = hijp.load(run)
    with ThreadPoolExecutor(3) as pool:
        actions = list(pool.map(lambda _: model.controller(GOAL)(SEEN, [10, 7, 179]), range(3)))
    np.testing.assert_equal(actions, [actions[0]] * 3)


@pytest.mark.slow
def test_one_onnx_file_crops_reorders_wraps_and_limits_as_a_plan_does(run, tmp_path):
    session = pytest.importorskip("onnxruntime").InferenceSession(hijp.export(run, tmp_path / "model.onnx"))
    for position in np.float32([[10, 7, 179.9], [12, 7, -179.9]]):
        actions, holds = session.run(None, {"observation": SEEN[None], "goal": GOAL[None], "position": position[None]})
        np.testing.assert_allclose(actions[0], hijp.load(run).plan(SEEN, GOAL, position=position).actions, atol=1e-2)
        assert actions.dtype == np.float32 and not holds.any()
    assert json.loads(session.get_modelmeta().custom_metadata_map["rate_hz"]) == 18.5


def test_rounding_in_a_joint_that_never_moved_does_not_refuse_an_export():
    spec = SimpleNamespace(actions=SimpleNamespace(relative=None, low=[0.3, -1], high=[0.3, 1]))
    planned = np.array([0.3, 0.5])
    require_agreement(action_difference(spec, planned, planned + 1e-7))
    with pytest.raises(hijp.HijpError, match="actions differ"):
        require_agreement(action_difference(spec, planned, np.add(planned, [1e-3, 0])))
