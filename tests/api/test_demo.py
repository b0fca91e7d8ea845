import importlib
from functools import partial

import pytest

import hijp

pytestmark = pytest.mark.slow


def test_a_demo_is_replaced_only_by_a_finished_one(tmp_path, monkeypatch):
    module = importlib.import_module("hijp.api.demo")

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    def seeds():
        record = hijp.load_record(tmp_path / "results" / "still.json")
        data, model = hijp.open_dataset(tmp_path / "data"), hijp.load(tmp_path / "model")
        return {data.metadata.origin["seed"], model.training["seed"], record["seed"]}

    monkeypatch.setattr(module, "_SMOKE_EPISODES", 40)
    monkeypatch.setattr(module, "_COMPARED", ("still",))
    monkeypatch.setattr(module, "collect", partial(module.collect, image_size=16, workers=1))
    monkeypatch.setattr(module, "train", partial(module.train, steps=2))
    monkeypatch.setattr(module, "evaluate", partial(module.evaluate, tiers=["easy"]))
    monkeypatch.setattr(module, "report", lambda folder, page, overwrite: page.write_text("page"))
    demo = partial(hijp.demo, "tworoom", tmp_path, method="hijp", preset="smoke")
    demo()
    (tmp_path / "results" / "mine.json").write_text("{}")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, "report", interrupt)
        demo(seed=1, overwrite=True)
    assert seeds() == {0}
    assert demo(seed=1, overwrite=True).video.exists()
    assert seeds() == {1} and (tmp_path / "results" / "mine.json").exists()
