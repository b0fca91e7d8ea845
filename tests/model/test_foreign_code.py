"""A file's word never imports a module."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import hijp
from hijp.evaluation.evaluate import task_of

CODE = """
from hijp.methods.hijp import Hijp
from hijp.tasks.tworoom.task import TwoRoom
class Own(Hijp): pass
class Room(TwoRoom): pass
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model whose method is in a module that is at hand, but not imported."""
    (tmp_path / "planted.py").write_text(CODE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = shutil.copytree(Path(__file__).parents[1] / "formats" / "v1" / "hijp", tmp_path / "model")
    yield rename(folder, "planted:Own")
    sys.modules.pop("planted", None)


def rename(folder, method):
    document = json.loads((folder / "model.json").read_text())
    document["method"], document["data"]["task"] = method, "planted:Room"
    (folder / "model.json").write_text(json.dumps(document))
    return folder


def test_a_method_loads_only_once_the_user_has_named_or_imported_it(model, monkeypatch):
    with pytest.raises(hijp.HijpError, match="HIJP_TRUST"):
        hijp.load(model)
    assert "planted" not in sys.modules
    assert hijp.load(model, method="planted:Own").method.name == "planted:Own"
    assert hijp.load(model).method.name == "planted:Own"
    del sys.modules["planted"]
    monkeypatch.setenv("HIJP_TRUST", "other:Class, planted:Own")
    assert hijp.load(model).method.name == "planted:Own"


@pytest.mark.parametrize("name", ["own", "planted:Own"])
def test_an_installed_method_loads(model, tmp_path, name):
    (about := tmp_path / "planted-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: planted\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[hijp.methods]\nown = planted:Own\n")
    assert hijp.load(rename(model, name)).method.name == name


def test_a_task_is_imported_only_if_the_user_has_named_that_very_module(model, tmp_path, monkeypatch):
    loaded = hijp.load(rename(model, "hijp"))

    def is_refused():
        sys.modules.pop("planted", None)
        try:
            return task_of(loaded).name != "planted:Room"
        except hijp.HijpError:
            return "planted" not in sys.modules

    assert is_refused()
    hijp.make_task("planted:Room")
    assert not is_refused()
    shutil.copy(tmp_path / "planted.py", model)
    monkeypatch.syspath_prepend(model)
    assert is_refused()
