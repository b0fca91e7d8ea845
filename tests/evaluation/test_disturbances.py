import numpy as np
import pytest
from PIL import Image

import hijp
from hijp.evaluation import evaluate as evaluation
from hijp.evaluation.disturbances import KINDS, Camera

GREY = np.full((48, 96, 3), 128, np.uint8)
TEXTURE = np.random.default_rng(0).integers(0, 256, GREY.shape, np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_draw_depends_on_its_names_and_only_noise_on_the_step(kind):
    def seen(name, step):
        return Camera(kind, TEXTURE, 0, name)(TEXTURE, step)

    assert seen("a", 0).shape == TEXTURE.shape and seen("a", 0).dtype == np.uint8
    assert np.array_equal(seen("a", 0), seen("a", 0))
    assert not np.array_equal(seen("a", 0), seen("b", 0))
    assert np.array_equal(seen("a", 0), seen("a", 1)) == (kind not in ("sensor", "all"))


def test_all_is_its_four_parts_in_order():
    picture = TEXTURE
    for kind in ("clutter", "bump", "light", "sensor"):
        picture = Camera(kind, TEXTURE, 3)(picture)
    assert np.array_equal(Camera("all", TEXTURE, 3)(TEXTURE), picture)


def test_light_and_bump_span_their_ranges_at_any_size():
    levels = np.array([Camera("light", GREY, seed)(GREY) for seed in range(300)])
    assert 255 * 0.5**1.2 * 0.65 * 0.88 * 0.75 <= levels.min() < 60 and 160 < levels.max() <= 176
    dot = np.zeros_like(GREY)
    dot[22:26, 46:50] = 255
    moved = np.array([Camera("bump", dot, seed)(dot)[..., 0] for seed in range(200)], float)
    centres = [(moved * axis).sum((1, 2)) / moved.sum((1, 2)) for axis in np.indices(dot.shape[:2])]
    for centre, side in zip(centres, dot.shape, strict=False):
        assert np.abs(centre - (side - 1) / 2).max() == pytest.approx(2.5 * side / 64, abs=0.15)


def test_clutter_lies_under_what_moves():
    scene = GREY.copy()
    scene[:, :48] = 255
    littered = np.array([Camera("clutter", GREY, seed)(scene) for seed in range(30)])
    assert (littered[:, :, :48] == 255).all()
    areas = (littered != scene).any(3).sum((1, 2))
    assert (areas > 0).sum() > 15 and areas.max() < 3 * 9 * 9


def test_the_planner_sees_the_same_disturbances_in_any_batches(model, tworoom_data, monkeypatch, tmp_path):
    def run(**options):
        record = hijp.evaluate(model, tworoom_data, planner="still", tiers=["easy"], episodes=4, **options)
        return record, record["tiers"]["easy"]["outcomes"]["latent_progress"]

    record, whole = run(disturb="all", video=tmp_path / "all.gif")
    clean_record, clean = run(video=tmp_path / "clean.gif")
    monkeypatch.setattr(evaluation, "_BATCH_EPISODES", 3)
    np.testing.assert_allclose(run(disturb="all")[1], whole, atol=2e-3)
    assert (record["disturb"], clean_record["disturb"]) == ("all", None)
    assert np.ptp(clean) == 0 < np.ptp(whole)
    assert Image.open(tmp_path / "all.gif").convert("RGB") != Image.open(tmp_path / "clean.gif").convert("RGB")
    with pytest.raises(hijp.HijpError, match="Choose from: light"):
        run(disturb="fog")
