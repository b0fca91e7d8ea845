import importlib

import pytest

from hijp.core.moved import MOVED


@pytest.mark.parametrize("old", MOVED)
def test_an_old_import_path_gives_the_same_module(old):
    assert importlib.import_module(old) is importlib.import_module(MOVED[old])


def test_an_old_module_can_be_taken_from_its_package():
    from hijp.methods import store

    assert store.load_model("tworoom").spec.task == "tworoom"
