"""The page, as its reader uses it in a browser."""

import json
import re
from xml.etree import ElementTree

import pytest

import hijp
from hijp.results.comparison import mean_success

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect
SCREENS = pytest.mark.parametrize("screen", [(390, 844), (1280, 800)])


def step_of(video):
    return int(10 * video.evaluate("video => video.currentTime"))


def wait_until(page, condition, element):
    page.wait_for_function(condition, arg=element.element_handle())


def table_of(panel):
    """The open chart's table, by row and column."""
    header, *rows = panel.locator(".choice .choice:visible tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def choose(panel, name, **option):
    panel.locator("label:visible", has_text=re.compile(rf"^\s*{name}")).locator("select").select_option(**option)


def test_the_figures_are_svg(shipped_page):
    figures = list((shipped_page.parent / "figures").glob("*.svg"))
    kinds = {path.name.split("-")[0] for path in figures}
    assert kinds == {"plane", "comparison", "success", "disturbed", "goals", "lerobot", "timing", "progress", "jerk"}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)


def test_records_alone_take_their_rollouts_from_the_shipped_model(shipped_page):
    assert "Reacher: the shipped HIJP+ model" in shipped_page.read_text("utf-8")


@SCREENS
def test_the_first_screen_says_what_and_how_well_with_a_clip(visit, shipped_page, screen):
    page = visit(shipped_page, *screen)
    for part in ("h1", ".pitch p:last-child", ".opening video", ".opening img", "#headline table"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    wait_until(page, "video => video.currentTime > 0.2", page.locator(".opening video"))
    own = {path.stem: hijp.load_record(path) for path in shipped_page.parent.glob("models/*.json")}
    clean = mean_success([own["pusht-0"], own["reacher-0"]]).value
    expect(page.locator("#headline")).to_contain_text(f"{clean:.1f}% of 12 new problems")
    expect(page.locator("#headline")).to_contain_text("On PushT and Reacher, training was tuned for the task.")
    rates = [f"{mean_success([own[name]]).value:.1f}%" for name in sorted(own)]
    assert page.locator("#headline td").all_inner_texts() == [*rates[:4], "not run", rates[4]]


def test_no_term_comes_before_its_explanation(visit, shipped_page):
    page = visit(shipped_page)
    page.locator("dfn").evaluate_all("terms => terms.forEach(term => term.prepend('§'))")
    text = page.inner_text("header") + page.inner_text("main")
    for term in ("[Tt]ier", "[Cc]hunk", "[Ll]atent", r"HIJP\+", "HIJP", "CEM", "held-out", "encoder", "predictor"):
        assert re.search(f"(.){term}", text)[1] == "§", term


def test_each_task_has_two_planners_in_one_clip_that_seeks(visit, shipped_page):
    page = visit(shipped_page)
    select, player = page.locator("#planners select"), page.locator("#planners .player:visible")
    assert select.locator("option").all_inner_texts() == ["PushT", "Reacher"]
    for task in ("Reacher", "PushT"):
        select.select_option(task)
        expect(player.locator("video")).to_have_count(1)
        labels = ["HIJP+", "HIJP+ under CEM", "Goal picture"]
        assert player.locator(".side strong").all_inner_texts() == labels
        expect(player.locator(".role-legend")).to_contain_text(labels[0])
        expect(player.locator(".count").last).to_contain_text("45,000 predictor calls")
        expect(player.locator(".layer_1_marks path")).to_have_count(2)
    page.click("nav a[href='#planners']")
    for part in ("video", ".side >> nth=0", ".play", ".chart"):
        expect(player.locator(part)).to_be_in_viewport(ratio=0.99)
    video, slider, markers = player.locator("video"), player.locator("input"), player.locator(".layer_3_marks path")
    at_start = markers.first.get_attribute("transform")
    slider.fill("27")
    expect(player.locator(".count").first).to_contain_text("6 plans")
    expect(markers.first).not_to_have_attribute("transform", at_start)
    assert step_of(video) == 27
    slider.press("Home")
    player.locator(".play").click()
    wait_until(page, "player => player.querySelector('output').value >= 2", player)


def test_every_clip_plays_and_its_curve_seeks(visit, suite_page):
    page = visit(suite_page)
    select, clip = page.locator("#rollouts select:visible"), page.locator("#rollouts .player:visible")
    titles = select.locator("option").all_inner_texts()
    tiers = [f"{each} tier" for each in ("easy", "default", "hard", "extreme")]
    assert {each.partition(":")[0] for each in titles} == {*tiers, "extreme tier, disturbed camera", "any goal"}
    for title in titles:
        select.select_option(title)
        video, last = clip.locator("video"), int(clip.locator("input").get_attribute("max"))
        expect(clip.locator(".verdict")).to_contain_text("Missed" if "failure" in title else "Reached")
        clip.locator(".play").click()
        wait_until(page, "clip => clip.querySelector('output').value >= 1", clip)
        video.evaluate("video => video.pause()")
        expect(clip.locator(".play")).to_have_text("Play")
        box = clip.locator(".mark-line path").bounding_box()
        page.mouse.click(box["x"] + box["width"] * (last // 2) / last, box["y"] + box["height"] / 2)
        assert step_of(video) == pytest.approx(last // 2, abs=last // 50)
        clip.locator("input").press("End")
        wait_until(page, "video => !video.seeking && video.duration - video.currentTime < 0.1", video)


def test_after_back_the_page_shows_what_its_controls_say(visit, shipped_page):
    page = visit(shipped_page)
    selects, count = page.locator("select:visible"), 0
    while count < selects.count():  # A choice decides which lists follow it.
        selects.nth(count).select_option(index=1)
        count += 1
    page.locator("#rollouts input:visible").fill("2")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".chooser:has(> label:visible) > .choice:nth-of-type(2):visible")).to_have_count(count)
    assert count > 4 and selects.evaluate_all("all => all.map(each => each.selectedIndex)") == [1] * count
    expect(page.locator("#rollouts output:visible")).to_have_text("2")
    wait_until(
        page, "video => video.readyState > 1 && !video.seeking", video := page.locator("#rollouts video:visible")
    )
    assert step_of(video) == 2
    expect(page.locator("#panel-success .chart:visible .role-mark path").first).to_be_attached()


def test_every_method_is_timed_in_the_run_of_its_success(visit, suite_page):
    page = visit(suite_page)
    panel, folder = page.locator("#panel-timing"), next(suite_page.parent.glob("*/bench.json")).parent
    times = table_of(panel)
    assert times.keys() == table_of(page.locator("#panel-success")).keys() - {"Random", "Still"}
    cells = json.loads((folder / "bench.json").read_text())["suites"]["smoke"]
    own = next(each for each in cells if (each["row"], each["protocol"]) == ("Default recipe", "held-out"))
    tier = hijp.load_record(folder / own["record"])["tiers"]["extreme"]
    milliseconds = 1000 * tier["planning_seconds"] / sum(tier["outcomes"]["steps"])
    assert float(times["Default recipe"]["ms an action"]) == pytest.approx(milliseconds, rel=0.01)
    assert float(times["Default recipe"]["actions a plan, mean"]) <= 5 < float(times["HIJP"]["actions a plan, mean"])
    choose(panel, "Chart", index=1)
    assert "HIJP, replanning every 5 chunks, easy" in table_of(panel)


@SCREENS
def test_a_table_keeps_its_names_when_scrolled(visit, suite_page, screen):
    page = visit(suite_page, *screen)
    choose(page.locator("#panel-timing"), "Chart", index=1)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    scrolled = 0
    for box in page.locator(".scroll:visible").all():
        scrolled += box.evaluate("box => (box.scrollLeft = 9999, box.scrollLeft > 0)")
        frame, name = box.bounding_box(), box.locator("th[scope=row]").first.bounding_box()
        assert frame["x"] - 1 <= name["x"] and name["width"] < frame["width"] / 2
    assert scrolled and page.evaluate("document.documentElement.scrollWidth") <= screen[0]


def test_every_panel_draws_at_phone_width_with_titles_of_its_own_and_names_stay_text(visit, suite_page, markup):
    page = visit(suite_page, 360, 740)
    for link in page.locator("nav a").all():
        link.click()
        expect(page.locator(link.get_attribute("href") + " h2")).to_be_in_viewport()
    panels = page.locator("#results .panel")
    kept = [
        "Methods compared",
        "Success by task and tier",
        "Planning time",
        "Ablations",
        "Latent progress",
        "Jerk",
        "Training",
    ]
    assert panels.locator("h3").all_inner_texts() == kept
    for panel in panels.all():
        titles = panel.locator("h4").all_text_contents()
        assert len(set(titles)) == len(titles)
        for title in titles[:0:-4]:
            choose(panel, "Chart", label=title)
            expect(panel.locator(".chart:visible .role-mark path").first).to_be_attached()
            expect(panel.locator("h4:visible")).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("b").count() == 0 and page.inner_text("#run-name") in ("<b>", "smoke")
    expect(page.locator("#panel-jerk svg")).to_contain_text(markup)
    expect(page.locator("#panel-jerk table")).to_contain_text(markup)
    expect(page.locator("#panel-ablations svg").first).to_contain_text("published")


def test_the_results_open_on_one_chart_of_every_method_and_tooltips_have_units(visit, suite_page):
    page = visit(suite_page)
    page.click("nav a[href='#results']")
    panel = page.locator("#results .panel").first
    marks = panel.locator(".role-mark.mark-symbol path")
    expect(marks).to_have_count(13)
    expect(panel.locator(".chart")).to_be_in_viewport(ratio=0.99)
    expect(panel.locator(".role-legend-label")).to_have_text(
        ["the default recipe", "the paper’s method", "baselines", "no model"]
    )
    assert not re.search(r"-[0-9a-f]{12}|\.json|teacher|paced|stitched", page.text_content("main"))
    units = {
        "#rollouts": "% of the start’s",
        "#panel-success": r"% \([\d.]+ to [\d.]+\)",
        "#panel-timing": " ms an action",
        "#panel-progress": "% of the start’s",
        "#panel-jerk": " action units",
        "#panel-training": " before weighting",
    }
    for place, unit in units.items():
        page.locator(f"{place} .chart:visible .role-mark.mark-symbol path").last.hover(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text(re.compile(rf"\d{unit}"))


def test_a_task_keeps_its_colour(visit, shipped_page):
    page = visit(shipped_page)

    def colour(panel, task):
        return page.locator(f"#panel-{panel} .chart:visible path[aria-label*='series: {task}']").first.get_attribute(
            "fill"
        )

    choose(page.locator("#panel-timing"), "Chart", label="Time an action on Reacher")
    assert colour("success", "Reacher") == colour("timing", "Reacher") != colour("success", "PushT")
    assert colour("success", "PushT") == colour("disturbed", "PushT") == colour("goals", "PushT")


def test_disturbed_cameras_drawn_goals_and_lerobot_have_panels_of_their_own(visit, shipped_page):
    page = visit(shipped_page)

    def rate(name, tier, key=None):
        own = hijp.load_record(shipped_page.parent / "models" / f"{name}.json")["tiers"][tier]
        return f"{100 * (own[key] if key else own)['successes'] / own['episodes']:.1f} ("

    disturbed, goals = (table_of(page.locator(f"#panel-{each}")) for each in ("disturbed", "goals"))
    assert disturbed["clean"]["PushT"].startswith(rate("pusht-0", "default"))
    assert disturbed["all"]["PushT"].startswith(rate("pusht-1", "default"))
    usual, stricter = goals.values()
    assert usual["PushT"].startswith(rate("pusht-2", "any"))
    assert stricter["PushT"].startswith(rate("pusht-2", "any", "strict"))
    assert table_of(page.locator("#panel-lerobot")) == {
        "aloha/insertion": {"success": "75.0 (30.1 to 95.4)", "episodes": "4"}
    }
    assert not re.search("disturbed|any-goal", page.text_content("#panel-success"))
    expect(page.locator("#panel-logs")).to_have_count(0)


def test_records_with_one_label_keep_one_row_each_across_tasks_and_say_how_they_differ(visit, shipped_page):
    rows = table_of(panel := visit(shipped_page).locator("#panel-success"))
    usual, variant = rows
    assert variant == f"{usual} (variant)"
    for task in ("PushT", "Reacher"):
        record = hijp.load_record(shipped_page.parent / "models" / task.lower() / "variant.json")
        assert rows[variant][task].startswith(f"{mean_success([record]).value:.1f}")
    expect(panel.locator("li:visible")).to_have_text(
        [re.compile(r"\(variant\) is not that of .* setting choose_every = \d")]
    )
    choose(panel, "Models", label="earlier/")
    expect(panel.locator("li:visible")).to_have_count(2)
    expect(panel.locator("ul:visible")).to_contain_text(
        re.compile(r"“Shipped models.*trained for [\d.]+ minutes against")
    )


def test_a_log_with_two_cameras_shows_its_plans_its_stages_and_its_verdict(visit, rig_page):
    page, record = visit(rig_page), hijp.load_record(rig_page.parent / "log.json")
    plans_px = page.locator("#rollouts img").evaluate("strip => strip.naturalHeight") - 4
    assert plans_px > 0 and plans_px % (96 * 48 // 32 + 16) == 0  # Each row shows both cameras, under its captions.
    assert [title.split()[-2] for title in page.locator("#panel-training h4").all_text_contents()] == [
        "represent",
        "control",
    ]
    assert page.locator("#panel-logs li").all_inner_texts() == record["verdict"]
    errors = table_of(page.locator("#panel-logs"))
    look_up = record["measures"]["errors"]["look_up"]["value"]
    assert errors["the look-up"]["error, standard deviations"].startswith(f"{look_up:.3f}")
    expect(page.locator("#headline")).to_contain_text("best simple rule")
    expect(page.locator("#planners .absent")).to_contain_text("hijp demo")
    expect(page.locator("#panel-timing .absent")).to_contain_text("hijp bench timing")
    expect(page.locator("#panel-training .chart:visible svg")).to_be_visible()
