"""OpenGL set-up, each case in a new process, because the libraries choose a backend once."""

import ctypes.util
import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hijp.tasks import gl
from hijp.tasks.registry import make_task

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("ogbench"), reason="needs the mujoco extra"),
]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lacks a default backend")
needs_osmesa = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")

CHOICES = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM", "LP_NUM_THREADS")

DRAW = """
import os
import numpy as np
from hijp.core.errors import HijpError
from hijp.tasks.registry import make_task

def draw(name):
    try:
        task = make_task(name)
        states, _ = task.rollout(np.random.default_rng(0))
        print("stepped")
        print("drew" if task.render(states[:1]).std() > 10 else "blank", os.environ.get("PYOPENGL_PLATFORM"))
    except HijpError as error:
        print(error)
"""

HIDE_GL = """
import ctypes, re

class Loader(ctypes.CDLL):
    def __init__(self, name, *args, **kwargs):
        if re.search("lib(EGL|GL|OpenGL|OSMesa)", str(name)):
            raise OSError(f"{name}: cannot open shared object file")
        super().__init__(name, *args, **kwargs)

ctypes.CDLL = ctypes.cdll._dlltype = Loader
"""


@pytest.fixture
def run(tmp_path):
    """Run a script with no display, insist on a silent and clean exit, and return what it printed."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text(source)
        environment = {name: value for name, value in os.environ.items() if name not in CHOICES} | variables
        done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@on_linux
def test_a_spawned_worker_draws_with_no_display_and_no_extra_threads(run):
    printed = run(f"""{DRAW}
def work():
    draw("reacher")
    draw("cube")
    print([open(f"/proc/self/task/{{thread}}/comm").read() for thread in os.listdir("/proc/self/task")])
    print("MUJOCO_GL" in os.environ)

if __name__ == "__main__":
    import multiprocessing
    worker = multiprocessing.get_context("spawn").Process(target=work)
    worker.start()
    worker.join()
    raise SystemExit(worker.exitcode)
""")
    assert printed.count("drew") == 2
    assert "llvmpipe" not in printed
    assert printed.endswith("False\n")


@on_linux
def test_triton_loads_before_the_llvm_of_mesa_would_crash_it(run, tmp_path):
    (tmp_path / "triton.py").write_text("is_too_late = 'libLLVM' in open('/proc/self/maps').read()")
    printed = run(f"{DRAW}\ndraw('cube')\nimport triton\nprint(triton.is_too_late)")
    assert "drew" in printed
    assert printed.endswith("False\n")


@on_linux
def test_it_draws_when_the_caller_imported_mujoco_first(run):
    assert "drew" in run(f"import mujoco\n{DRAW}\ndraw('reacher')")


@on_linux
@needs_osmesa
def test_osmesa_draws_when_asked_for(run):
    assert "drew osmesa" in run(f"{DRAW}\ndraw('reacher')", MUJOCO_GL="osmesa")


@on_linux
def test_egl_without_a_driver_names_the_remedies(run):
    printed = run(f"{DRAW}\ndraw('reacher')", __EGL_VENDOR_LIBRARY_FILENAMES="absent.json")
    assert "libgl1-mesa-dri" in printed and "MUJOCO_GL=osmesa" in printed


@on_linux
@pytest.mark.parametrize(("name", "variables"), [("cube", {}), ("reacher", {"MUJOCO_GL": "egl"})])
def test_without_gl_physics_runs_and_drawing_names_the_packages(run, name, variables):
    printed = run(f"{HIDE_GL}\n{DRAW}\ndraw({name!r})", **variables)
    assert printed.startswith("stepped\n")
    assert "apt-get install libegl1 libgl1-mesa-dri libopengl0" in printed


@on_linux
@pytest.mark.parametrize("backend", ["glfw", "vulkan"])
def test_an_unusable_choice_is_named(run, backend):
    assert f"MUJOCO_GL is '{backend}'" in run(f"{DRAW}\ndraw('reacher')", MUJOCO_GL=backend)


def test_a_missing_extra_is_named(run):
    assert "pip install '.[mujoco]'" in run(f"import sys; sys.modules['mujoco'] = None\n{DRAW}\ndraw('cube')")


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_keep_the_default_of_mujoco(monkeypatch, platform):
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    monkeypatch.setattr(sys, "platform", platform)
    assert gl._backend() == ""


@on_linux
def test_threads_take_turns_on_a_camera():
    task = make_task("reacher", quality="reference")
    states = np.random.default_rng(0).uniform(-2, 2, (4, 1, 4))
    expected = [task.render(rows) for rows in states]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(task.render, states)), expected)


@on_linux
def test_the_callers_own_renderer_keeps_working(run, tmp_path):
    (tmp_path / "triton.py").write_text("raise SystemExit('Loaded after Mesa, the real one crashes.')")
    printed = run(
        f"""{DRAW}
from dm_control import suite
physics = suite.load("reacher", "easy").physics
before = physics.render(32, 32)
draw("reacher")
print(np.array_equal(physics.render(32, 32), before))
physics.free()
""",
        MUJOCO_GL="egl",
    )
    assert printed.endswith("drew egl\nTrue\n")
