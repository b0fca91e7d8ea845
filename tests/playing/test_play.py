"""`hijp play`: its messages, its server, and its page in headless Chromium, where any console error fails a test."""

import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import command

import hijp
from hijp.evaluation.timed_controller import TimedController
from hijp.playing import examples
from hijp.playing.attempt import STUCK_STEPS, Attempt
from hijp.playing.play import stage_for

pytestmark = pytest.mark.slow

client = pytest.importorskip("websockets.sync.client")
server = pytest.importorskip("hijp.playing.server")
sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

ROOT = Path(__file__).parents[2]
OLD_MODEL = ROOT / "tests" / "formats" / "v1" / "hijp"
MARKUP, LONG_NAME = "<img src=x>", "observation.left_gripper_kFingerOpening"
PATIENCE_MS = 30_000


def staged(model, data=None, episodes=8):
    model = model if isinstance(model, hijp.Model) else hijp.load(model)
    model.use_graphs(False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "_EPISODES", episodes)
        patch.setattr(examples, "_SECONDS", 100)
        return stage_for(model, data, 0)


def asker(stage):
    answer, planner = stage.visit(), stage.about["planners"][0]
    return lambda **wish: answer(json.dumps({"planner": planner} | wish))


def drag(picture, handle, x, y, held=False):
    return [{"picture": picture, "handle": handle, "x": x, "y": y, "held": held}]


@contextmanager
def serving(stage):
    with server.listen(0) as listener, server.open_server(stage, listener) as running:
        threading.Thread(target=running.serve_forever).start()
        yield "{}:{}".format(*listener.getsockname())


@pytest.fixture(scope="module")
def tworoom():
    return staged("tworoom")


@pytest.fixture(scope="module")
def host(tworoom):
    with serving(tworoom) as address:
        yield address


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A model and the log of a robot with two cameras. Its first joint counts steps, and its names are markup."""
    folder, rng = tmp_path_factory.mktemp("log"), np.random.default_rng(0)
    names = {"cameras": ["top", MARKUP], "action_names": [MARKUP, LONG_NAME]}
    with hijp.DatasetWriter(folder / "data", image_size=(16, 24), frame_stride_steps=5, **names) as writer:
        for _ in range(30):
            joints = np.column_stack([np.arange(61), rng.random(61)])
            frames = {name: rng.integers(0, 256, (13, 16, 24, 3), np.uint8) for name in names["cameras"]}
            writer.add_episode(frames, joints[1:], positions=joints, first_frame_step=0)
    hijp.train(folder / "data", folder / "model", method="recipe", preset="smoke", steps=6)
    return folder / "model", folder / "data"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
    expect.set_options(timeout=None)


@pytest.fixture
def visit(browser):
    """Opens a page, which starts paused."""
    faults, page = [], browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    page.on("console", lambda message: faults.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: faults.append(error))

    def go(host):
        allowed = (f"http://{host}/", "data:")
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        page.goto(allowed[0])
        expect(page.locator("#film img")).to_have_count(6)
        return page

    yield go
    page.close()
    assert faults == []


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    parts = page.locator("section:visible, select:visible, input:visible, img:visible")
    return parts.evaluate_all("parts => parts.every(part => part.getBoundingClientRect().right <= 390)")


def point_at(page, picture, x, y):
    box = page.locator(f"#{picture} canvas").bounding_box()
    page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)


def pull(page, picture, x, y):
    """Drag TwoRoom's agent with the mouse, and wait until the picture shows it there."""
    page.get_by_label(f"agent in the {picture}").hover()
    page.mouse.down()
    point_at(page, picture, x, y)
    page.wait_for_function(IS_RED, arg=[picture, x, y])
    page.mouse.up()


IS_RED = """([picture, x, y]) => {
  const canvas = document.querySelector(`#${picture} canvas`), copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(canvas, -x * canvas.width, -y * canvas.height);
  const [red, green] = copy.getImageData(0, 0, 1, 1).data;
  return red > 200 && green < 60;
}"""


LINES_OF_WORDS = """name => [...name.childNodes].filter(node => node.length).map(word => {
  const range = new Range();
  range.selectNode(word);
  return range.getClientRects().length;
})"""


def test_a_user_poses_a_goal_and_pushes_the_agent_off_it(visit, host):
    page = visit(host)
    pull(page, "scene", 0.2, 0.4)
    pull(page, "goal", 0.3, 0.7)
    page.select_option("#speed", "3")
    page.click("#run")
    expect(page.locator("#verdict")).to_contain_text("Goal reached in")
    point_at(page, "scene", 0.3, 0.7)
    page.mouse.down()
    point_at(page, "scene", 0.2, 0.2)
    expect(page.locator("#verdict")).to_have_text("On its way: 0 steps")
    page.mouse.up()
    expect(page.locator("#verdict")).to_contain_text(re.compile(r"eached in \d\d steps"))
    expect(page.locator("#action_ms")).to_contain_text(re.compile(r"\d ms"))
    expect(page.locator("#trail circle")).to_have_count(5)

    page.click("#run")
    clean = page.get_attribute("#goal_seen", "src")
    page.select_option("#disturbance", "all")
    expect(page.locator("#goal_seen")).not_to_have_attribute("src", clean)
    page.select_option("#planner", "still")
    expect(page.locator("#no-film")).to_be_visible()
    assert fits_a_phone(page)


def test_a_click_moves_nothing_and_every_quick_press_of_an_arrow_counts(visit, host, monkeypatch):
    places, own = [], examples.Examples.drag
    monkeypatch.setattr(examples.Examples, "drag", lambda *given: places.append(given[-1]) or own(*given))
    page = visit(host)
    expect(page.locator("#invitation")).to_contain_text("arrow keys")
    page.get_by_label("agent in the goal").click()
    page.select_option("#planner", "still")
    expect(page.locator("#no-film")).to_be_visible()
    assert places == []
    pull(page, "goal", 0.3, 0.8)
    for _ in range(15):
        page.keyboard.press("ArrowUp")
    page.wait_for_function(IS_RED, arg=["goal", 0.3, 0.35])
    page.select_option("#planner", "inverse")
    expect(page.locator("#no-film")).to_be_hidden()
    assert places[-1] == pytest.approx([0.3, 0.35], abs=0.01)


def test_the_page_says_when_the_controller_is_stuck_and_why_it_holds_still(visit, tworoom, host, monkeypatch):
    monkeypatch.setattr("hijp.playing.attempt.STUCK_STEPS", 5)
    page = visit(host)
    expect(page.locator("#hold_reason")).to_have_text("none")
    monkeypatch.setattr("hijp.playing.simulation._Run._seen_by", lambda *_: np.zeros((64, 64, 3), np.uint8))
    page.click("#restart")
    page.click("#run")
    expect(page.locator("#hold_reason")).to_contain_text(re.compile("holds the robot still. The goal is unlike"))
    expect(page.locator("#verdict")).to_contain_text("Stuck: no nearer")
    expect(page.locator("#caveat")).to_have_text(tworoom.task.describe_miss(*tworoom.examples.problems[0]))


def test_an_old_model_of_a_users_task_gets_sliders_and_says_what_it_lacks(visit, monkeypatch):
    pytest.importorskip("gymnasium")
    monkeypatch.chdir(ROOT / "examples")
    model = hijp.load(OLD_MODEL)
    model.spec = replace(model.spec, task=hijp.make_task("rover:RoverTask").name)
    with serving(staged(model, episodes=2)) as host:
        page = visit(host)
        expect(page.locator("#reached")).to_have_text("not learnt")
        expect(page.locator("#unlearnt")).to_contain_text("steps_to_go, reached, unfamiliar")
        before = page.get_attribute("#goal_seen", "src")
        page.get_by_label("heading in the goal").fill("0.5")
        expect(page.locator("#goal_seen")).not_to_have_attribute("src", before)
        page.click("#run")
        expect(page.locator("#verdict")).not_to_have_text("On its way: 0 steps")
        assert fits_a_phone(page)
    expect(page.get_by_role("alert")).to_contain_text("connection to hijp play is lost")


def test_a_logs_page_compares_joints_by_name(visit, log):
    with serving(staged(*log)) as host:
        page = visit(host)
        expect(page.locator("#joints b")).to_have_text([MARKUP, LONG_NAME])
        assert page.locator("#joints b").last.evaluate(LINES_OF_WORDS) == [1] * 6
        expect(page.locator("#moment .cameras figcaption")).to_have_text(["top", MARKUP])
        expect(page.locator("#joints .planned")).to_have_count(2)
        expect(page.locator("#reached")).to_have_text(re.compile("yes|no$"))
        page.locator("#moment input").fill("0")
        expect(page.locator("#target output")).to_have_text("25")
        expect(page.locator("#errors")).not_to_contain_text("Repeating")
        page.locator("#moment input").fill("12")
        expect(page.locator("#errors")).to_contain_text("The log ends here")
        page.locator("#target input").fill("3")
        page.locator("#moment select").select_option(index=1)
        page.locator("#moment input").fill("1")
        expect(page.locator("#errors")).to_contain_text("not heading for this goal")
        assert page.locator("#target select").evaluate("select => select.selectedIndex") == 0
        assert page.inner_text("#target output") == "15"
        assert fits_a_phone(page)


def test_a_logs_answer_is_the_models_plan_beside_the_logged_actions(log):
    model, dataset = hijp.load(log[0]), hijp.open_dataset(log[1])
    stage = staged(model, log[1])
    number = stage.about["episodes"][0]["number"]
    assert stage.about["held_out"] and number not in dataset.splits.train
    answer, episode = asker(stage)(frame=2, goal_frame=7), dataset.episode(number)
    now, goal = ({name: each[frame] for name, each in episode.pictures.items()} for frame in (2, 7))
    plan = model.plan(now, goal, position=episode.positions[10], past_actions=episode.actions[:10])
    np.testing.assert_allclose(answer["planned"], plan.actions.T, atol=1e-5)
    assert answer["before"][0] + answer["logged"][0] == list(range(6, 36))
    with pytest.raises(hijp.HijpError, match="The frame must be between 0 and 12"):
        asker(stage)(frame=13)
    with pytest.raises(hijp.HijpError, match="--data"):
        hijp.play(log[0], port=0, no_browser=True)


@pytest.mark.parametrize(("name", "needs"), [("pusht", "pymunk"), ("reacher", "dm_control"), ("cube", "ogbench")])
def test_every_task_runs_at_its_own_pace_and_follows_drags(name, needs):
    pytest.importorskip(needs)
    ask = asker(stage := staged(name, episodes=1))
    first = ask()
    frames = [ask(seconds=stage.step_seconds * 0.49) for _ in range(6)]
    assert frames[-1]["progress"]["steps"] == 3 and len({each["scene"]["picture"] for each in frames}) == 6
    assert len(first["film"]) == len(first["trail"]) == 6
    for handle, place in first["goal"]["handles"].items():
        assert ask(drags=drag("goal", handle, 0.4, 0.6))["goal"]["handles"][handle] != place


def test_the_run_is_that_of_the_models_own_controller(tworoom):
    ask, task, (start, goal) = asker(tworoom), tworoom.task, tworoom.examples.problems[0]
    controller, simulator = tworoom.model.controller(task.render(goal[None])), task.simulator(1)
    simulator.restore(start[None])
    for _ in range(12):
        place = task.handles(simulator.step(controller(task.render(simulator.states)))[0])["agent"]
        answer = ask(seconds=0.1)
        np.testing.assert_allclose(answer["scene"]["handles"]["agent"], place, atol=1e-3)
    assert answer["signals"]["steps_to_go"] == (None if controller.steps_to_go is None else controller.steps_to_go[0])
    assert ask(seconds=0.1, drags=drag("scene", "agent", 0.2, 0.2, held=True))["progress"]["steps"] == 12


def test_the_count_of_steps_belongs_to_one_scene_goal_and_planner(tworoom):
    ask, near = asker(tworoom), drag("scene", "agent", 0.2, 0.3) + drag("goal", "agent", 0.2, 0.6)

    def reached_after(steps, **wish):
        return [ask(seconds=0.1, **wish)["progress"]["reached_after"] for _ in range(steps)][-1]

    ask(drags=near)
    assert (first := reached_after(20)) > 5 and reached_after(2, disturbance="light") == first
    assert reached_after(2, planner="inverse") == 0
    ask(drags=near)
    assert reached_after(20) > 5
    ask(drags=drag("goal", "agent", *ask()["scene"]["handles"]["agent"]))
    assert reached_after(2) == 0


@pytest.mark.parametrize(
    ("distances", "stuck_steps"),
    [([0.3] * 61, 60), ([0.3, 0.5] * 30, 59), (np.linspace(0.5, 0.3, 99), None), ([0.3] * 60 + [0.2], None)],
)
def test_standing_or_circling_is_stuck_and_slow_progress_is_not(distances, stuck_steps):
    attempt = Attempt(is_at_goal=False)
    for distance in distances:
        attempt.note_step(False, {"block": 0.4, "pusher": distance})
    assert attempt.stuck_steps == stuck_steps
    for _ in range(STUCK_STEPS + 1):
        attempt.note_step(True, {"block": 0, "pusher": 0})
    assert attempt.stuck_steps is None


def test_a_controller_that_stalls_short_of_the_goal_is_stuck_though_it_says_reached(tworoom, monkeypatch):
    monkeypatch.setattr("hijp.planning.controller.Controller.reached", True)
    ask = asker(tworoom)
    *_, before, stuck = (ask(planner="still", seconds=0.1)["progress"] for _ in range(STUCK_STEPS + 1))
    assert before["stuck_steps"] is before["caveat"] is None and stuck["stuck_steps"] == STUCK_STEPS
    assert re.fullmatch(r"The dot is [\d.]+ px off.* wrongly believes that it has arrived\.", stuck["caveat"])


def test_the_seed_alone_decides_the_problems(tworoom, monkeypatch):
    monkeypatch.setattr(examples, "_EPISODES", 8)
    monkeypatch.setattr(examples, "_SECONDS", 0)
    slow_machine, other_seed = (examples.Examples(tworoom.task, tworoom.model, seed).problems for seed in (0, 1))
    assert np.array_equal(slow_machine, tworoom.examples.problems) and not np.array_equal(slow_machine, other_seed)


def test_a_model_of_the_recipe_runs_in_its_simulator(tworoom_data, tmp_path):
    hijp.train(tworoom_data, tmp_path, method="recipe", preset="smoke", steps=6)
    answer = asker(stage := staged(tmp_path, episodes=2))(seconds=0.1)
    assert stage.about["method"] == "Default recipe" and answer["progress"]["steps"] == 1 and len(answer["film"]) == 6


@pytest.mark.parametrize("planner", ["paced", "cem"])
def test_the_plan_shown_is_the_models_own_and_a_search_runs_once(planner, tworoom, monkeypatch):
    model, (now, goal) = tworoom.model, tworoom.task.render(np.array(tworoom.examples.problems[0]))
    expected, kind, queries = model.plan(now, goal, planner), type(model.planners[planner]), []
    propose = kind.__call__
    monkeypatch.setattr(kind, "__call__", lambda self, query: queries.append(query) or propose(self, query))
    action = (pilot := TimedController(model, planner, goal, 0))(now)
    np.testing.assert_allclose(pilot.plan.actions, expected.actions, atol=1e-5)
    np.testing.assert_allclose(pilot.plan.latents, expected.latents, atol=1e-5)
    np.testing.assert_allclose(action, expected.actions[0], atol=1e-5)
    assert (pilot.plan.execute_steps, pilot.plan.transitions) == (expected.execute_steps, expected.transitions)
    assert planner != "cem" or len(queries) == 1


def test_the_readout_finds_states_that_it_was_not_fitted_to(tworoom):
    states = tworoom.task.rollout(np.random.default_rng(0))[0]
    read = tworoom.examples.states_of(tworoom.model.encode(tworoom.task.render(states)))
    assert np.median(np.linalg.norm(read - states, axis=1)) < 3


def test_malformed_messages_get_an_error_and_the_run_goes_on(host):
    good = {"planner": "inverse", "seconds": 0.1}
    faults = [{"planner": "none"}, {"disturbance": "fog"}, {"seconds": 1e9}, {"seconds": float("nan")}, {"problem": -1}]
    faults += [{"other": 1}, {"drags": drag("scene", "tail", 0, 0)}, {"drags": drag("goal", "agent", 2, "0")}]
    with client.connect(f"ws://{host}/socket", proxy=None) as page:
        page.recv()
        for message in ["", "{", "[]", "[" * 5000, b"\xff", *(json.dumps(good | each) for each in faults)]:
            page.send(message)
            assert re.match("A message was malformed|Unknown", json.loads(page.recv())["error"])
        page.send(json.dumps(good))
        assert json.loads(page.recv())["progress"]["steps"] == 1
        page.send("x" * (server.MAX_MESSAGE_BYTES + 1))
        with pytest.raises(server.ConnectionClosed, match="too big"):
            page.recv()
    assert status(host, "/") == 200


def status(host, path, **headers):
    connection = http.client.HTTPConnection(host, timeout=30)
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    return connection.getresponse().status


def test_only_its_own_page_is_served(host):
    assert host.startswith("127.0.0.1:")
    opening = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec_WebSocket_Version": "13"}
    opening["Sec_WebSocket_Key"] = "A" * 22 + "=="
    for path, own, welcome in (("/", {}, 200), ("/socket", opening, 101)):
        assert status(host, path, **own, Origin=f"http://{host}") == welcome
        assert status(host, path, **own, Host="localhost:1", Origin="http://localhost:1") == welcome
        for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
            assert status(host, path, **own, Origin=origin) == 403
        for name in ("other.test", "localhost.other.test"):
            assert status(host, path, **own, Host=name, Origin=f"http://{name}") == 403
    assert status(host, "/main.js", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="no-cors") == 403
    assert status(host, "/../server.py") == 404


def test_a_busy_port_and_a_missing_extra_name_their_remedies(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(hijp.HijpError, match=r"in use.*--port"):
        hijp.play("tworoom", port=taken.getsockname()[1], no_browser=True)
    monkeypatch.setitem(sys.modules, "websockets", None)
    with pytest.raises(hijp.HijpError, match=r"pip install '.\[play\]'"):
        hijp.play("tworoom", port=0, no_browser=True)


def test_the_command_prints_its_address_and_ends_cleanly_on_ctrl_c():
    arguments = command("play", OLD_MODEL, "--port", 0, "--no-browser")
    with ExitStack() as stack:
        # A shell's background job ignores Ctrl-C, and its children inherit that.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        stack.callback(process.kill)
        host = re.fullmatch(r"http://(127\.0\.0\.1:\d+)/\n", process.stdout.readline())[1]
        page = stack.enter_context(client.connect(f"ws://{host}/socket", proxy=None))
        assert json.loads(page.recv())["task"] == "tworoom"
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in errors and "Interrupted" not in errors
