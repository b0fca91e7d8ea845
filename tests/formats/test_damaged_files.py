"""Whatever is in one of our files, reading it gives a sound result or one HijpError."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import hijp
from hijp.cli.printing import print_record
from hijp.core import files
from hijp.training.identity import Request

pytestmark = pytest.mark.slow

V1 = Path(__file__).parent / "v1"
GONE = object()
ODD = [GONE, None, True, 0, -1, 1, 0.5, 10**5, 10**30, 10**400, 1e300, 1e-300, np.nan, np.inf, "", "7", "a:b", "\udc80"]
ODD += [[], [[]], [0], ["a"], {}, {"a": 1}]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def places(value):
    """Each (container, key) in nested JSON. A list gives its first item alone."""
    for key in value if isinstance(value, dict) else range(min(1, len(value))) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damage(original, path, draw):
    document = json.loads(original)
    every = list(places(document))
    container, key = every[draw(st.integers(0, len(every) - 1))]
    container[key] = draw(st.sampled_from(ODD))
    if container[key] is GONE:
        del container[key]
    path.write_text(json.dumps(document))


def plan(folder):
    picture = np.full((16, 16, 3), 30, np.uint8)
    assert np.isfinite(hijp.load(folder).plan(picture, picture, position=[1.0, -2.0]).actions).all()


def show(folder):
    print_record(hijp.load_record(next(folder.glob("*.json"))))
    hijp.table(folder)


def resume(folder):
    model = hijp.load(V1 / "run")
    Request(type(model.method), model.method.config, 0, None).require_same(folder, hijp.open_dataset(V1 / "dataset"))


@pytest.mark.parametrize(
    ("source", "file", "read"),
    [
        ("hijp-plus", "model.json", plan),
        ("result.json", "result.json", show),
        ("offline-result.json", "offline-result.json", show),
        ("../v2/result.json", "../v2/result.json", show),
        ("../v2/offline-result.json", "../v2/offline-result.json", show),
        ("../v3/offline-result.json", "../v3/offline-result.json", show),
        ("bench", "bench.json", hijp.table),
        ("bench", "records/*.json", hijp.table),
        ("run", "run.json", resume),
        ("../v2/run", "run.json", resume),
    ],
)
def test_any_one_wrong_value(tmp_path, source, file, read):
    folder = (
        Path(shutil.copy(V1 / file, tmp_path)).parent
        if source == file
        else shutil.copytree(V1 / source, tmp_path / "a")
    )
    (path,) = folder.glob(file.removeprefix("../v2/").removeprefix("../v3/"))
    original = path.read_bytes()

    @settings(max_examples=80)
    @given(st.data())
    def check(data):
        damage(original, path, data.draw)
        with suppress(hijp.HijpError):
            read(folder)

    check()


@settings(max_examples=25)
@given(st.dictionaries(st.text().map("_".__add__), JSON, max_size=4), st.data())
def test_a_document_comes_back_whole_or_not_at_all(tmp_path_factory, body, data):
    path = tmp_path_factory.getbasetemp() / "toy.json"
    files.write_document(path, "toy", 1, body)
    assert files.read_document(path, "toy", 1) == body
    whole = path.read_bytes().rstrip()
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(hijp.HijpError, match="truncated or damaged"):
        files.read_document(path, "toy", 1)


@pytest.mark.parametrize("depth", [files.MAX_JSON_DEPTH + 2, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    (tmp_path / "deep.json").write_text("[" * depth + "]" * depth)
    with pytest.raises(hijp.HijpError, match="nested"):
        hijp.load_record(tmp_path / "deep.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(files.MAX_JSON_BYTES + 1)
    with pytest.raises(hijp.HijpError, match="larger than 64 MB"):
        hijp.load_record(tmp_path / "huge.json")


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_a_weight_that_is_not_finite_is_refused(tmp_path, value):
    path = shutil.copytree(V1 / "hijp", tmp_path / "model") / "weights.safetensors"
    weights = {name: each.astype(float) if each.dtype.kind == "f" else each for name, each in load_file(path).items()}
    weights["head.last.weight" if "head.last.weight" in weights else max(weights)].flat[0] = value
    save_file(weights, path)
    with pytest.raises(hijp.HijpError, match="NaN or infinity"):
        hijp.load(path.parent)


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        ("config", {"predictor_width": 16_384, "blocks": 64}, "far fewer weights"),
        ("config", {"predictor_width": 3}, "do not fit"),
        ("data", {"image_size": 100_000}, "image_size"),
    ],
)
def test_a_model_that_claims_other_sizes_is_refused(tmp_path, section, changes, message):
    path = shutil.copytree(V1 / "hijp", tmp_path / "model") / "model.json"
    document = json.loads(path.read_text())
    document[section] |= changes
    path.write_text(json.dumps(document))
    with pytest.raises(hijp.HijpError, match=message):
        hijp.load(path.parent)
