"""Three pages, and headless Chromium. Any console error, warning or network request fails a test."""

import json
import shutil
from pathlib import Path

import pytest

import hijp

PATIENCE_MS = 120_000  # For a machine that is busy with other tests.


@pytest.fixture(scope="module", autouse=True)
def few_problems():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hijp.reporting.episodes._PROBLEMS", 3)
        patch.setattr("hijp.reporting.episodes._EXTREME_PROBLEMS", 3)
        yield


@pytest.fixture(scope="module")
def markup():
    return "</script><b>"


@pytest.fixture(scope="module")
def suite_page(smoke_bench, markup, tmp_path_factory):
    """Of the smoke suite, with one row renamed to markup and standing in as an ablation too."""
    folder = shutil.copytree(smoke_bench, tmp_path_factory.mktemp("report") / smoke_bench.name)
    manifest = json.loads((folder / "bench.json").read_text().replace('"LeWM"', json.dumps(markup)))
    cells = manifest["suites"]["smoke"]
    cells += [cell | {"table": "ablations", "published": 50} for cell in cells if cell["table"] == "traces"]
    timed = next(cell for cell in cells if (cell["table"], cell["row"]) == ("timing", "HIJP"))
    record = hijp.load_record(folder / timed["record"]) | {"execute_chunks": 5}
    record["curves"]["joint"]["inverse"][0] += 1  # As if it had been trained again.
    (folder / timed["record"]).write_text(json.dumps(record))
    (folder / "bench.json").write_text(json.dumps(manifest))
    return hijp.report(folder, folder.parent / "report.html")


@pytest.fixture(scope="module")
def shipped_page(tmp_path_factory):
    """Of records alone: two shipped models beside an empty suite, other models' records, and LeRobot's scores."""
    pytest.importorskip("dm_control")
    folder = tmp_path_factory.mktemp("records")
    (folder / "bench.json").write_text(json.dumps({"format": "hijp-bench", "version": 1, "suites": {}}))
    models, clean, disturbed = {}, {"tiers": ["easy", "default"]}, {"tiers": ["default"], "disturb": "all"}
    for task, runs in {"reacher": [clean, {"goals": "any"}], "pusht": [clean, disturbed, {"goals": "any"}]}.items():
        model = models[task] = hijp.load(task)
        model.use_graphs(False)
        for i, options in enumerate(runs):
            hijp.evaluate(model, episodes=3, out=folder / "models" / f"{task}-{i}.json", **options)
        twin = hijp.evaluate(model, episodes=2, planner="still", **clean) | {"planner": model.default_planner}
        twin["model"]["config"]["choose_every"] += 1
        (folder / "models" / task).mkdir()
        (folder / "models" / task / "variant.json").write_text(json.dumps(twin))
    other = hijp.evaluate(models["reacher"], episodes=5, planner="still", **clean) | {"planner": model.default_planner}
    (folder / "earlier").mkdir()
    for part, key in (("training", "seconds"), ("config", "choose_every")):
        changed = other["model"] | {part: other["model"][part] | {key: other["model"][part][key] + 1}}
        (folder / "earlier" / f"{part}.json").write_text(json.dumps(other | {"model": changed}))
    (scores := folder / "aloha" / "insertion").mkdir(parents=True)
    info = {"per_task": [{"metrics": {"successes": [True, False, True, True]}}], "overall": {"eval_s": float("nan")}}
    (scores / "eval_info.json").write_text(json.dumps(info))
    return hijp.report(folder, folder / "report.html", figures=folder / "figures")


@pytest.fixture(scope="module")
def rig_page(rig_data, tmp_path_factory):
    """Of a run of the recipe on a log with two cameras and an input, and of its offline record."""
    folder = tmp_path_factory.mktemp("rig_report")
    hijp.train(rig_data, folder, method="recipe", preset="smoke", steps=6)
    hijp.evaluate(folder, rig_data, episodes=4, out=folder / "log.json")
    return hijp.report(folder, folder / "report.html", data=rig_data)


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    sync_api.expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    faults, page = [], browser.new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: faults.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: faults.append(error))

    def go(path, width=1280, height=800):
        allowed = (Path(path).as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(allowed[0])
        return page

    yield go
    page.close()
    assert faults == []
