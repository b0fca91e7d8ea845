"""The page, as its reader uses it in a browser."""

import json
import re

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
    header, *rows = panel.locator(".choice:visible tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


@SCREENS
def test_the_first_screen_says_what_and_how_well_with_a_clip(visit, shipped_page, screen):
    page = visit(shipped_page, *screen)
    for part in ("h1", ".pitch p:last-child", ".opening video", ".opening img", "#headline table"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    wait_until(page, "video => video.currentTime > 0.2", page.locator(".opening video"))
    own = {path.stem: hijp.load_record(path) for path in shipped_page.parent.glob("models/*.json")}
    clean = mean_success([own["pusht-0"], own["tworoom-0"]]).value
    expect(page.locator("#headline")).to_contain_text(f"{clean:.1f}% of 12 new problems")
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
    assert select.locator("option").all_inner_texts() == ["PushT", "TwoRoom"]
    for task in ("TwoRoom", "PushT"):
        select.select_option(task)
        expect(player.locator("video")).to_have_count(1)
        labels = [f"HIJP+ {hijp.load(task.lower()).default_planner}", "HIJP+ under CEM", "Goal picture"]
        assert player.locator(".side strong").all_inner_texts() == labels
        expect(player.locator(".role-legend")).to_contain_text(labels[0])
        expect(player.locator(".count").last).to_contain_text("45,000 predictor calls")
        expect(player.locator(".layer_0_marks path")).to_have_count(200)
    video, slider, markers = player.locator("video"), player.locator("input"), player.locator(".layer_4_marks path")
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
    selects = page.locator("select:visible")
    for i in range(count := selects.count()):
        selects.nth(i).select_option(index=1)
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
    expect(page.locator("#panel-success .choice:visible .role-mark path").first).to_be_attached()


def test_every_method_is_timed_in_the_run_of_its_success(visit, suite_page):
    page = visit(suite_page)
    panel, folder = page.locator("#panel-timing"), next(suite_page.parent.glob("*/bench.json")).parent
    times = table_of(panel)
    assert times.keys() == table_of(page.locator("#panel-success")).keys() - {"Random", "Still"}
    cells = json.loads((folder / "bench.json").read_text())["suites"]["smoke"]
    own = next(each for each in cells if (each["row"], each["protocol"]) == ("HIJP+", "held-out"))
    tier = hijp.load_record(folder / own["record"])["tiers"]["extreme"]
    milliseconds = 1000 * tier["planning_seconds"] / sum(tier["outcomes"]["steps"])
    assert float(times["HIJP+"]["ms an action"]) == pytest.approx(milliseconds, rel=0.01)
    assert float(times["HIJP+"]["actions a plan, mean"]) <= 5 < float(times["HIJP"]["actions a plan, mean"])
    panel.locator("select").select_option(index=1)
    assert "HIJP, replanning every 25 steps, easy" in table_of(panel)


@SCREENS
def test_a_table_keeps_its_names_when_scrolled(visit, suite_page, screen):
    page = visit(suite_page, *screen)
    page.locator("#panel-timing select").select_option(index=1)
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
    kept = ["Success", "Planning time", "Ablations", "Latent progress", "Jerk", "Training"]
    assert panels.locator("h3").all_inner_texts() == kept
    for panel in panels.all():
        titles = panel.locator("h4").all_text_contents()
        assert len(set(titles)) == len(titles)
        for title in titles[:0:-4]:
            panel.locator("select").select_option(title)
            expect(panel.locator(".choice:visible .role-mark path").first).to_be_attached()
            expect(panel.locator("h4:visible")).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("b").count() == 0 and page.inner_text("#run-name") in ("<b>", "smoke")
    expect(page.locator("#panel-jerk svg")).to_contain_text(markup)
    expect(page.locator("#panel-jerk table")).to_contain_text(markup)
    expect(page.locator("#panel-ablations svg").first).to_contain_text("published")


def test_tooltips_have_units(visit, suite_page):
    page = visit(suite_page)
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
        return page.locator(f"#panel-{panel} .choice:visible path[aria-label*='series: {task}']").first.get_attribute(
            "fill"
        )

    page.locator("#panel-timing select").select_option("Shipped models, in models/: Time an action on TwoRoom")
    assert colour("success", "TwoRoom") == colour("timing", "TwoRoom") != colour("success", "PushT")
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


def test_records_with_one_label_keep_one_row_each_across_tasks(visit, shipped_page):
    rows = table_of(visit(shipped_page).locator("#panel-success"))
    usual, variant = rows
    assert variant == f"{usual} (variant)" and rows[variant]["PushT"][:3] == rows[variant]["TwoRoom"][:3] == "0.0"


def updated_networks(page):
    found = {}
    for stage in page.locator("#losses .panel").all():
        for button in stage.locator("button").all():
            button.click()
            networks = ", ".join(stage.locator(".updated:visible strong").all_inner_texts())
            found.setdefault(stage.get_attribute("data-stage"), {})[button.inner_text()] = networks
    return found


def test_losses_hindsight_and_a_plan(visit, suite_page):
    page = visit(suite_page)
    assert updated_networks(page)["joint"] == {
        "prediction": "encoder, predictor",
        "sigreg": "encoder",
        "inverse": "encoder, head",
        "consistency": "encoder, predictor, head",
    }
    frames = page.locator("#hindsight .film button").all()
    assert len(frames) == 16
    for anchor in (0, 3, 7):
        frames[anchor].click()
        frames[15 - anchor].press("Enter")
        expect(page.locator("#pair")).to_contain_text(f" {15 - 2 * anchor} frames on. The target is chunk {anchor}")
        expect(page.locator("#hindsight .target").nth(anchor)).to_be_visible()
    pairs = set()
    for _ in range(6):
        page.click("#sample")
        pairs.add(page.inner_text("#pair"))
    assert len(pairs) > 1 and not any(re.search(r" (0|-\d+) frames", pair) for pair in pairs)
    chunks = set()
    for button in page.locator("#steps button").all():
        button.click()
        chunks.add(page.locator("#steps .chunk:visible").inner_text())
    assert len(chunks) == 5
    left = re.search(r"\d+%", page.inner_text("#steps .now:visible"))[0]
    expect(page.locator("#plan-verdict")).to_contain_text(f"with {left} of the distance left")


def test_a_log_with_two_cameras_shows_every_stage_its_names_and_its_verdict(visit, rig_page):
    page, record = visit(rig_page), hijp.load_record(rig_page.parent / "log.json")
    stages = updated_networks(page)
    assert list(stages) == ["joint", "robust", "latent", "clock"] and stages["robust"]["readings"] == "encoder"
    assert stages["latent"] == {"prediction": "final predictor", "inverse": "final head"}
    assert page.locator("#steps th[scope=row]:visible").all_inner_texts() == ["x", "y", "grip"]
    frame = page.locator(".film img").first.bounding_box()
    assert frame["height"] / frame["width"] == pytest.approx(48 / 32, rel=0.05)
    assert page.locator("#panel-logs li").all_inner_texts() == record["verdict"]
    errors = table_of(page.locator("#panel-logs"))
    look_up = record["measures"]["errors"]["look_up"]["value"]
    assert errors["the look-up"]["error, standard deviations"].startswith(f"{look_up:.3f}")
    expect(page.locator("#headline")).to_contain_text("best simple rule")
    expect(page.locator("#rollouts .absent")).to_contain_text("hijp demo")
    expect(page.locator("#panel-timing .absent")).to_contain_text("hijp bench timing")
    expect(page.locator("#panel-training .choice:visible svg")).to_be_visible()
