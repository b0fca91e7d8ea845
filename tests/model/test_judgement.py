import shutil
from pathlib import Path

import pytest
import torch

import hijp
from hijp.evaluation.offline import imported_data
from hijp.model.folder import MODEL
from hijp.model.judgement import Judgement, keep_judgement, read_judgement
from hijp.model.store import save_compact_copy

FORMATS = Path(__file__).parents[1] / "formats"
POOR = Judgement(["Do not put it on a robot."], fit_for_robot=False)


@pytest.fixture
def model(tmp_path):
    return hijp.load(shutil.copytree(FORMATS / "v2" / "hijp-plus", tmp_path / "run"))


def test_a_verdict_stays_with_the_weights_that_earned_it(model, tmp_path):
    assert read_judgement(model) is None
    keep_judgement(model, POOR, model.folder)
    assert hijp.inspect(model.folder)["verdict"] == POOR.verdict and "judgement.json" in MODEL.written(model.folder)
    save_compact_copy(model, tmp_path / "copy", overwrite=False)
    assert read_judgement(hijp.load(tmp_path / "copy")) == POOR
    with torch.no_grad():
        next(model.method.parameters()).add_(0.1)
    assert read_judgement(model) is None


def test_another_file_of_that_name_is_left_alone(model):
    (model.folder / "judgement.json").write_text("mine")
    with pytest.raises(hijp.HijpError, match="already exists"):
        keep_judgement(model, POOR, model.folder)
    assert read_judgement(model) is None and "judgement.json" not in MODEL.written(model.folder)


def test_the_data_that_a_replaced_run_left_behind_is_not_judged(model):
    data = shutil.copytree(FORMATS / "v2" / "dataset", model.folder / "data")
    model.training["dataset"]["fingerprint"] = hijp.open_dataset(data).fingerprint
    assert imported_data(model) == data
    model.training["dataset"]["fingerprint"] = "of the dataset that --overwrite trained on"
    with pytest.raises(hijp.HijpError, match="Pass their dataset with --data"):
        hijp.evaluate(model)
