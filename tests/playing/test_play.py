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
from hijp.playing import examples
from hijp.playing.pilot import Pilot
from hijp.playing.play import stage_for

pytestmark = pytest.mark.slow

client = pytest.importorskip("websockets.sync.client")
server = pytest.importorskip("hijp.playing.server")
sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

ROOT = Path(__file__).parents[2]
OLD_MODEL = ROOT / "results" / "compact" / "tworoom" / "model"
MARKUP = "<img src=x>"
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
    names = {"cameras": ["top", MARKUP], "action_names": [MARKUP, "grip"]}
    with hijp.DatasetWriter(folder / "data", image_size=(16, 24), frame_stride_steps=5, **names) as writer:
        for _ in range(20):
            joints = np.column_stack([np.arange(61), rng.random(61)])
            frames = {name: rng.integers(0, 256, (13, 16, 24, 3), np.uint8) for name in names["cameras"]}
            writer.add_episode(frames, joints[1:], positions=joints, first_frame_step=0)
    hijp.train(folder / "data", folder / "model", preset="smoke", steps=6)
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
    page.get_by_label("agent in the goal").press("ArrowUp")
    page.wait_for_function(IS_RED, arg=["goal", 0.3, 0.67])
    assert fits_a_phone(page)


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
        expect(page.locator("#joints b")).to_have_text([MARKUP, "grip"])
        expect(page.locator("#moment .cameras figcaption")).to_have_text(["top", MARKUP])
        expect(page.locator("#joints .planned")).to_have_count(2)
        expect(page.locator("#reached")).to_have_text(re.compile("yes|no$"))
        page.locator("#moment input").fill("0")
        expect(page.locator("#target output")).to_have_text("25")
        expect(page.locator("#errors")).not_to_contain_text("Repeating")
        page.locator("#moment input").fill("12")
        expect(page.locator("#errors")).to_contain_text("The log ends here")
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


@pytest.mark.parametrize("planner", ["paced", "cem"])
def test_the_plan_shown_is_the_models_own_and_a_search_runs_once(planner, tworoom, monkeypatch):
    model, (now, goal) = tworoom.model, tworoom.task.render(np.array(tworoom.examples.problems[0]))
    expected, kind, queries = model.plan(now, goal, planner), type(model.planners[planner]), []
    propose = kind.__call__
    monkeypatch.setattr(kind, "__call__", lambda self, query: queries.append(query) or propose(self, query))
    action = (pilot := Pilot(model, planner, goal, 0))(now)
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
