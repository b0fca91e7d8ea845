"""The page in headless Chromium. Any console error, warning or network request fails a test."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hijp

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
MARKUP = "</script><b>"


@pytest.fixture(scope="module")
def report(smoke_bench, tmp_path_factory):
    """Of the smoke suite, with one row renamed to markup and standing in as an ablation too."""
    folder = shutil.copytree(smoke_bench, tmp_path_factory.mktemp("report") / smoke_bench.name)
    manifest = json.loads((folder / "bench.json").read_text().replace('"LeWM"', json.dumps(MARKUP)))
    cells = manifest["suites"]["smoke"]
    cells += [cell | {"table": "ablations", "published": 50} for cell in cells if cell["table"] == "traces"]
    (folder / "bench.json").write_text(json.dumps(manifest))
    return hijp.report(folder, folder.parent / "report.html", figures=folder.parent / "figures")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    faults, page = [], browser.new_page(viewport={"width": 1000, "height": 900})
    page.on("console", lambda message: faults.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", faults.append)

    def go(path):
        allowed = (Path(path).as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        page.goto(allowed[0])
        return page

    yield go
    page.close()
    assert faults == []


def seconds(video):
    return video.evaluate("video => video.currentTime")


def wait_until(page, condition, element):
    page.wait_for_function(condition, arg=element.element_handle(), timeout=20_000)


def test_two_planners_play_and_follow_the_slider(visit, report):
    page = visit(report)
    videos, counts = page.locator("#planners video"), page.locator("#planners .count")
    expect(counts.first).to_contain_text("5 transitions")
    expect(counts.last).to_contain_text("45,000 transitions")
    expect(page.locator("#planners .layer_0_marks path")).to_have_count(200, timeout=20_000)
    before = page.locator("#planners .chart").inner_html()
    page.locator("#replan").press("ArrowRight")
    expect(counts.first).to_contain_text("10 transitions")
    assert seconds(videos.first) == pytest.approx(2.55) and page.locator("#planners .chart").inner_html() != before
    page.locator("#replan").press("Home")
    page.click("#play-both")
    for video in videos.all():
        wait_until(page, "video => video.currentTime > 0.2 && video.videoWidth == 224", video)


def test_losses_hindsight_and_steps(visit, report):
    page = visit(report)
    updated = {}
    for button in page.locator("#losses button").all():
        button.click()
        updated[button.inner_text()] = " ".join(page.locator("#losses .updated:visible strong").all_inner_texts())
    assert updated == {
        "prediction": "encoder predictor",
        "sigreg": "encoder",
        "inverse": "encoder head",
        "consistency": "encoder predictor head",
    }
    frames = page.locator("#hindsight .film button").all()
    assert len(frames) == 16
    for anchor in range(8):
        frames[anchor].click()
        frames[15 - anchor].press("Enter")
        expect(page.locator("#pair")).to_contain_text(f"κ = {15 - 2 * anchor}. The target is chunk {anchor}")
        expect(page.locator("#hindsight .target").nth(anchor)).to_be_visible()
    pairs = set()
    for _ in range(6):
        page.click("#sample")
        pairs.add(page.inner_text("#pair"))
    assert len(pairs) > 1 and not any("κ = 0" in pair or "κ = -" in pair for pair in pairs)
    chunks = set()
    for button in page.locator("#steps button").all():
        button.click()
        chunks.add(page.locator("#steps .chunk:visible").inner_text())
    assert len(chunks) == 5


def test_every_clip_plays_and_its_curve_seeks(visit, report):
    page = visit(report)
    _, tiers, kinds = page.locator("#rollouts select").all()
    clip, shown = page.locator("#rollouts .clip:visible"), 0
    for tier in ("easy", "default", "hard", "extreme"):
        tiers.select_option(tier)
        for kind in kinds.locator("option").all_inner_texts():
            kinds.select_option(kind)
            shown += 1
            video, last = clip.locator("video"), int(clip.locator("input").get_attribute("max"))
            expect(clip.locator(".verdict")).to_contain_text("Missed" if kind == "failure" else "Reached")
            clip.locator(".play").click()
            wait_until(page, "clip => clip.querySelector('output').value >= 2", clip)
            video.evaluate("video => video.pause()")
            expect(clip.locator(".play")).to_have_text("Play")
            box = clip.locator(".mark-line path").bounding_box()
            page.mouse.click(box["x"] + box["width"] * (last // 2) / last, box["y"] + box["height"] / 2)
            assert int(10 * seconds(video)) == pytest.approx(last // 2, abs=last // 50)
            clip.locator("input").press("End")
            wait_until(page, "video => !video.seeking && video.duration - video.currentTime < 0.1", video)
    assert shown == page.locator("#rollouts .clip").count()


def test_every_chart_draws_with_its_table_at_phone_width_and_names_stay_text(visit, report, smoke_bench):
    page = visit(report)
    page.set_viewport_size({"width": 360, "height": 740})
    for link in page.locator("nav a").all():
        link.click()
        expect(page.locator(link.get_attribute("href") + " h2")).to_be_in_viewport()
    assert page.locator("#results select").count() == 6
    for panel in page.locator(".panel").all():
        for index in range(panel.locator("option").count()):
            panel.locator("select").select_option(index=index)
            expect(panel.locator(".figure:visible .role-mark path").first).to_be_attached()
            panel.locator("summary:visible").press("Enter")
            expect(panel.locator("table:visible")).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("b").count() == 0 and page.inner_text("#run-name") == smoke_bench.name
    expect(page.locator("#panel-jerk svg")).to_contain_text(MARKUP)
    expect(page.locator("#panel-jerk table")).to_contain_text(MARKUP)
    expect(page.locator("#panel-ablations svg").first).to_contain_text("published")


def test_the_figures_are_svg(report):
    figures = list((report.parent / "figures").glob("*.svg"))
    kinds = {path.name.split("-")[0] for path in figures}
    assert kinds == {"plane", "success", "timing", "ablations", "progress", "jerk", "training"}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)


def test_a_run_with_no_simulator_says_what_would_fill_the_rest(visit, robot_folder, robot_data, tmp_path):
    page = visit(hijp.report(robot_folder, tmp_path / "report.html", data=robot_data))
    expect(page.locator("#rollouts .absent")).to_contain_text("hijp demo")
    expect(page.locator("#panel-timing .absent")).to_contain_text("hijp bench timing")
    expect(page.locator("#steps .chunk:visible")).to_have_count(1)
    expect(page.locator("#panel-training .figure:visible svg")).to_be_visible()


def test_records_alone_take_their_rollouts_from_the_shipped_model(tmp_path):
    records = Path(__file__).parents[2] / "results" / "models" / "tworoom"
    text = hijp.report(records, tmp_path / "report.html").read_text("utf-8")
    assert "TwoRoom: the shipped hijp-plus model" in text and text.count("data:video/webm") >= 6


def test_mistakes_are_named(report, tmp_path):
    for out, cause in (
        (report, "already exists"),
        (tmp_path / "a.pdf", "must end in"),
        (tmp_path / "a.html", "no model"),
    ):
        with pytest.raises(hijp.HijpError, match=cause):
            hijp.report(tmp_path, out)


def test_a_cube_success_with_the_arm_elsewhere_is_flagged():
    pytest.importorskip("ogbench")
    task = hijp.make_task("cube")
    goal = task.rollout(np.random.default_rng(0))[0][0]
    state = goal + 0.5 * (np.arange(len(goal)) == 0)
    assert task.success(state[None], goal[None])[0] and "arm does not match" in task.caveat(state, goal)
    assert task.caveat(goal, goal) is None


def test_a_model_whose_code_is_not_trusted_leaves_a_note_in_place_of_rollouts(tmp_path):
    fixtures = Path(__file__).parents[1] / "formats" / "v1"
    path = shutil.copytree(fixtures / "hijp", tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"method": "stranger:Method"}))
    with pytest.raises(hijp.HijpError, match="stranger:Method"):
        hijp.report(tmp_path, tmp_path / "report.html")
    record = json.loads((fixtures / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(record | {"task": "rover"}))
    page = hijp.report(tmp_path, tmp_path / "report.html").read_text("utf-8")
    assert "has no rollouts here" in page and "stranger:Method" in page
