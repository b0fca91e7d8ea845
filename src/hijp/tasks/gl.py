"""Importing MuJoCo and opening an OpenGL context, with or without a display."""

import ctypes
import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from hijp.core.errors import HijpError, import_extra

_OFF = ("off", "disable", "disabled", "false", "0")
_LIBRARIES: dict[str, list[tuple[str, ...]]] = {
    "egl": [("libEGL.so.1",), ("libOpenGL.so.0", "libGL.so.1")],
    "osmesa": [("libOSMesa.so.8", "libOSMesa.so.6", "libOSMesa.so")],
}
"""What each headless backend loads, with the names that each library may have."""
_INSTALL = (
    "On Debian or Ubuntu, run: sudo apt-get install libegl1 libgl1-mesa-dri libopengl0 (or install libosmesa6, and set "
    "MUJOCO_GL=osmesa). On Fedora: sudo dnf install mesa-libEGL mesa-dri-drivers libglvnd-opengl."
)


def import_simulator(module: str) -> ModuleType:
    """Import MuJoCo or a package built on it. This succeeds where there is no OpenGL, since physics needs none.

    These packages read MUJOCO_GL once, as they are imported, and fail if its library is missing.
    """
    _import_triton_before_mesa()
    backend = _backend()
    chosen = {"MUJOCO_GL": backend if _installed(backend) else "off"} if backend else {}
    with _starting_gl(chosen):
        try:
            return import_extra(module, "mujoco")
        except (RuntimeError, ImportError) as error:
            if "EGL" in str(error):  # dm_control opens its display as it is imported.
                raise _no_gl(f"it did not start ({error})") from error
            if "MUJOCO_GL" not in str(error):
                raise
            raise HijpError(f"MUJOCO_GL is {backend!r}, which the simulator does not accept. Unset it.") from error


def open_context(model: Any) -> tuple[Any, Any]:
    """A new `mujoco.GLContext` for drawing off screen, and an `MjrContext` that holds `model` within it."""
    backend = _backend()
    if backend in _OFF or not _installed(backend):
        raise _no_gl("it is turned off" if _requested() in _OFF else "no library for it was found")
    mujoco = import_simulator("mujoco")
    with _starting_gl({}):
        try:
            context = _new_context(mujoco, backend)
            with context.as_current():
                return context, mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except Exception as error:  # Each backend and each version of PyOpenGL raises a different kind.
            raise _no_gl(f"it did not start ({error})") from error


def _import_triton_before_mesa() -> None:
    """torch's CUDA builds import it late, and it crashes the process if Mesa has loaded another LLVM by then."""
    if sys.platform == "linux" and not hasattr(ctypes.CDLL(None), "LLVMContextCreate") and find_spec("triton"):
        importlib.import_module("triton")


def _new_context(mujoco: ModuleType, backend: str) -> Any:
    # mujoco.GLContext is of no use for a headless backend if the caller imported mujoco first.
    module = importlib.import_module(f"mujoco.{backend}") if backend in _LIBRARIES else mujoco
    if backend != "egl":
        return module.GLContext(1, 1)
    # Making an EGL context releases the thread's current one, and dm_control would go on drawing without it.
    egl = module.EGL
    display, current = egl.eglGetCurrentDisplay(), egl.eglGetCurrentContext()
    surfaces = egl.eglGetCurrentSurface(egl.EGL_DRAW), egl.eglGetCurrentSurface(egl.EGL_READ)
    context = module.GLContext(1, 1)
    if current:
        egl.eglMakeCurrent(display, *surfaces, current)
    return context


def _no_gl(cause: str) -> HijpError:
    setting = f" MUJOCO_GL is {_requested()!r}: unset it to let hijp choose." if _requested() else ""
    remedy = _INSTALL if sys.platform == "linux" else "Install or update the graphics driver."
    return HijpError(f"Drawing this task needs OpenGL, but {cause}.{setting} {remedy}")


def _requested() -> str:
    return os.environ.get("MUJOCO_GL", "").strip().lower()


def _backend() -> str:
    """The user's MUJOCO_GL, or else the first that is installed. Empty where MuJoCo's own default will do."""
    if _requested() or sys.platform != "linux":
        return _requested()
    platform = os.environ.get("PYOPENGL_PLATFORM", "").lower()  # PyOpenGL serves one platform in a process.
    for backend in _LIBRARIES:
        if platform in ("", backend) and _installed(backend):
            return backend
    return "glfw" if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") else "off"


def _installed(backend: str) -> bool:
    """Whether a headless backend has its libraries. Any other backend is left for MuJoCo to judge."""
    return all(any(map(_loads, names)) for names in _LIBRARIES.get(backend, ()))


def _loads(library: str) -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL(library))
    return False


@contextmanager
def _starting_gl(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables while a library starts, and afterwards put them back."""
    # llvmpipe starts a thread for each core. On small frames these gain little, and they crowd out other workers.
    variables = {"LP_NUM_THREADS": os.environ.get("LP_NUM_THREADS", "0"), **variables}
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="glfw")  # It complains of a missing display even when unused.
            yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
