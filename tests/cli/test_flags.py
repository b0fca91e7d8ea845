import inspect
import logging
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pytest

import hijp
from hijp.cli.commands import COMMANDS
from hijp.cli.flags import parse
from hijp.cli.main import main

RELEASED = {
    "demo": "task out demos method preset seed device overwrite",
    "collect": "out episodes seed demos scripted-episodes image-size quality compression workers overwrite",
    "import": "out task image-size episodes camera action-key state-key position-key group-key group-size chunk-steps "
    "frame-stride-steps rerender quality compression skip-faulty overwrite",
    "inspect": "sheet overwrite json",
    "train": "out method preset steps seed set init device precision tensorboard checkpoint-seconds max-minutes "
    "compile overwrite",
    "eval": "data planner protocol split tiers execute-chunks episodes full-budget seed video offline strip out device "
    "overwrite json",
    "plan": "observation goal planner position seed device json",
    "export": "out planner overwrite",
    "bench": "out demos task method seed executor workers device dry-run overwrite",
    "table": "format tables",
    "report": "out data figures overwrite",
}


@pytest.fixture(autouse=True)
def own_log_handlers(monkeypatch):
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log := logging.getLogger("hijp"), name, getattr(log, name))


def example(
    data: str | Path | Sequence[str | Path],
    goal: np.ndarray | str | Path | Mapping[str, np.ndarray | str | Path],
    *,
    image_size: int | str | tuple[int, int] = 64,
    seeds: Sequence[int] = (),
    tiers: Sequence[str | int] = ("easy", "hard"),
    settings: Mapping[str, object] | None = None,
    position: np.ndarray | None = None,
    inputs: Mapping[str, np.ndarray] | None = None,
    past_actions: np.ndarray | None = None,
    max_minutes: float | None = None,
    runtime: bool = False,
):
    pass


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("d --goal g", {"data": "d", "goal": "g", "image_size": 64, "tiers": ["easy", "hard"], "settings": None}),
        ("--goal g.png d", {"data": "d", "goal": "g.png", "runtime": False, "seeds": ()}),
        ("d e --goal a=1.png b=2.png --runtime", {"data": ["d", "e"], "goal": {"a": "1.png", "b": "2.png"}}),
        ("d --goal g --image-size 72x96 --seed 1,2", {"image_size": "72x96", "seeds": [1, 2]}),
        ("d --goal g --image_size=32 --max-minutes 2", {"image_size": 32, "max_minutes": 2.0}),
        ("d --goal g --set a=1 b=x=y --set c=", {"settings": {"a": "1", "b": "x=y", "c": ""}}),
        ("d --goal g --position -1e-3 2 --inputs f=-1,2", {"position": [-0.001, 2], "inputs": {"f": [-1, 2]}}),
        ("d --goal g --position -1,2 --past-actions -1,2 -3,4", {"past_actions": [[-1, 2], [-3, 4]]}),
    ],
)
def test_words_become_arguments(line, expected):
    options = parse(example, line.split(), "example", "", {})
    np.testing.assert_equal({name: options[name] for name in expected}, expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d", "--goal is missing"),
        ("d --goal a=1.png --goal 2.png", "CAMERA=FILE"),
        ("d --goal g --seed x", "--seed takes whole numbers"),
        ("d --goal g --inputs f=a", "--inputs takes numbers"),
        ("d --goal g --past-actions 1,2 3", "rows of one length"),
    ],
)
def test_malformed_words_are_refused(line, message):
    with pytest.raises(hijp.HijpError, match=message):
        parse(example, line.split(), "example", "", {})


def test_a_picture_may_have_an_equals_sign_in_its_name(tmp_path):
    (path := tmp_path / "t=0.png").touch()
    assert parse(example, ["d", "--goal", str(path)], "example", "", {})["goal"] == str(path)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_keeps_the_released_flags_and_explains_every_argument(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert {f"--{flag}" for flag in RELEASED.get(name, "").split()} <= set(capsys.readouterr().out.split())
    function = getattr(hijp, COMMANDS[name].function)
    assert [each for each in inspect.signature(function).parameters if f" {each}: " not in function.__doc__] == []


def test_commands_that_need_no_torch_do_not_import_it():
    script = """
import contextlib, sys
from hijp.cli.main import main
for command in [], ["collect"], ["import"], ["inspect"], ["export"], ["table"]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_running_out_of_memory_gives_one_message(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("hijp.results.tables.read_results", fail)
    with pytest.raises(SystemExit, match="Out of memory"):
        main(["table", "."])
