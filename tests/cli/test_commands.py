import json
import logging
import subprocess

import numpy as np
import pytest
from PIL import Image
from support import command

import hijp
from hijp.cli.main import main

pytestmark = pytest.mark.slow


@pytest.fixture
def run(capsys):
    """Run a command in this process and return its standard output."""
    log = logging.getLogger("hijp")

    def run(*arguments):
        main([str(each) for each in arguments])
        return capsys.readouterr().out

    yield run
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


def test_the_demo_leaves_a_model_data_a_table_and_clips(tmp_path):
    done = subprocess.run(
        command("demo", "--preset", "smoke", "--out", tmp_path), capture_output=True, text=True, check=True
    )
    assert all(word in done.stdout for word in ("cem", "random", "still", "replay", "extreme", "ms/replan"))
    assert "left" in done.stderr and "left" not in done.stdout
    assert len(hijp.open_dataset(tmp_path / "data")) == 100
    assert hijp.load(tmp_path / "model").spec.task == "tworoom"
    assert (tmp_path / "demo.gif").stat().st_size > 1000


def test_eval_prints_one_json_object_or_a_table(run, model_folder, tworoom_data):
    arguments = ["eval", model_folder, "--data", tworoom_data, "--episodes", 4]
    tiers = json.loads(run(*arguments, "--json"))["tiers"]
    assert {name: tier["episodes"] for name, tier in tiers.items()} == {
        "easy": 4,
        "default": 4,
        "hard": 4,
        "extreme": 4,
    }
    assert f"{tiers['easy']['successes']}/4" in run(*arguments)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_plan_reads_pictures_however_they_were_saved(run, model, model_folder, tmp_path, mode):
    frames = hijp.make_task("tworoom", 32).render(np.array([[40.0, 60], [80, 120]]))
    for name, frame in zip(("a.png", "b.png"), frames, strict=True):
        Image.fromarray(frame).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    plan = json.loads(
        run("plan", model_folder, "--observation", tmp_path / "a.png", "--goal", tmp_path / "b.png", "--json")
    )
    assert plan["execute_steps"] == 25
    # The command runs in torch and the model in onnxruntime, and five imagined chunks add up their rounding.
    np.testing.assert_allclose(plan["actions"], model.plan(*frames).actions, atol=1e-3)


def test_inspect_tells_datasets_from_models(run, model_folder, tworoom_data):
    assert json.loads(run("inspect", tworoom_data, "--json"))["episodes"] == 200
    assert "method: hijp" in run("inspect", model_folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("collect maze --out {tmp}/x", "Unknown task 'maze'"),
        ("collect tworoom --out {tmp}/x --episodes 0", "between 1 and"),
        ("collect pusht --out {tmp}/x --demos {tmp}/none.zip", "does not exist"),
        ("train {tmp} --out {tmp}/x", "dataset"),
        ("train {data} --out {tmp}/x --preset huge", "Unknown preset 'huge'"),
        ("train {data} --out {tmp}/x --set steps", "NAME=VALUE"),
        ("train {data} --out {data}", "already holds other files"),
        ("eval {data}", "no hijp model"),
        ("eval {model} --planner mppi", "Unknown planner 'mppi'"),
        ("eval {model} --protocol paper", "--data"),
        ("eval {model} --data {data} --execute-chunks 6", "cannot execute 6"),
        ("plan {model} --observation {model}/model.json --goal {tmp}/b.png", "as a picture"),
        ("inspect {tmp}/none", "does not exist"),
    ],
)
def test_a_mistake_gives_one_message(run, tmp_path, model_folder, tworoom_data, arguments, message):
    with pytest.raises(SystemExit) as raised:
        run(*(word.format(tmp=tmp_path, model=model_folder, data=tworoom_data) for word in arguments.split()))
    assert message in raised.value.code and "\n" not in raised.value.code
    assert not (tmp_path / "x").exists()


def test_a_rig_is_planned_for_by_camera_and_judged_by_joint(run, rig_folder, rig_data, tmp_path):
    pictures = hijp.open_dataset(rig_data).pictures(0)
    pairs = [f"{name}={tmp_path / name}.png" for name in pictures]
    for name, picture in pictures.items():
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    arguments = ["plan", rig_folder, "--observation", *pairs, "--goal", *pairs, "--position", "50,150,0"]
    arguments += ["--inputs", "force=1.5", "--past-actions", "46,150,0", "48,150,0"]
    own = {"position": [50, 150, 0], "inputs": {"force": [1.5]}, "past_actions": [[46, 150, 0], [48, 150, 0]]}
    expected = hijp.load(rig_folder).plan(pictures, pictures, **own).actions
    np.testing.assert_allclose(json.loads(run(*arguments, "--json"))["actions"], expected, atol=0.01)
    assert run(*arguments).splitlines()[1].split() == ["step", "x", "y", "grip"]
    printed = run(
        "eval", rig_folder, "--data", rig_data, "--episodes", 10, "--disturb", "all", "--strip", tmp_path / "s.png"
    )
    assert "\ngrip " in printed and "the model, clean" in printed
    assert printed.splitlines()[-1].startswith("- ") and "\nVerdict\n- " in printed
