"""Drawing a MuJoCo model off screen."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hijp.tasks.gl import import_simulator, open_context

mujoco = import_simulator("mujoco")


class Camera:
    """A named camera of a model. Call `draw` within `open`.

    Its OpenGL context lasts as long as the process, so make one for each model and keep it.
    """

    def __init__(self, model: Any, name: str) -> None:
        self.model = model
        self.data = mujoco.MjData(model)
        self.scene = mujoco.MjvScene(model, maxgeom=2 * model.ngeom + model.nsite)
        self.options = mujoco.MjvOption()
        self._view = mujoco.MjvCamera()
        self._view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._view.fixedcamid = model.camera(name).id
        self._lock = threading.RLock()
        self._gl, self._buffers = open_context(model)
        atexit.register(_free, self._gl, self._buffers)  # Before the libraries close the display.

    @contextmanager
    def open(self, size: int) -> Iterator[None]:
        """Hold the camera for drawing `size` px frames. Afterwards any thread may take it."""
        with self._lock, self._gl.as_current():
            if (self._buffers.offWidth, self._buffers.offHeight) != (size, size):
                mujoco.mjr_resizeOffscreen(size, size, self._buffers)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._buffers)
            yield

    def draw(self, qpos: np.ndarray) -> np.ndarray:
        """The model at these joint positions, as uint8 RGB (size, size, 3)."""
        self.data.qpos, size = qpos, self._buffers.offWidth
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        mujoco.mjv_updateScene(
            self.model, self.data, self.options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, self.scene
        )
        viewport = mujoco.MjrRect(0, 0, size, size)
        mujoco.mjr_render(viewport, self.scene, self._buffers)
        frame = np.empty((size, size, 3), np.uint8)
        mujoco.mjr_readPixels(frame, None, viewport, self._buffers)
        return frame[::-1].copy()

    def depths(self) -> np.ndarray:
        """The depth buffer (size, size) of the last drawing. It is 1 where nothing opaque was drawn."""
        size = self._buffers.offWidth
        depths = np.empty((size, size), np.float32)
        mujoco.mjr_readPixels(None, depths, mujoco.MjrRect(0, 0, size, size), self._buffers)
        return depths[::-1]

    def project(self, points_m: np.ndarray, size: int) -> np.ndarray:
        """Where world points (..., 3) fall in a frame, as (column, row) (..., 2). Pixel centres are whole numbers.

        Valid once the camera has drawn.
        """
        index = self._view.fixedcamid
        local = (points_m - self.data.cam_xpos[index]) @ self.data.cam_xmat[index].reshape(3, 3)
        focal_px = size / 2 / np.tan(np.radians(self.model.cam_fovy[index]) / 2)
        return (size - 1) / 2 + local[..., :2] * (focal_px, -focal_px) / np.maximum(-local[..., 2:], 1e-3)


def _free(gl: Any, buffers: Any) -> None:
    """Left to the garbage collector, the buffers would be deleted from whichever context was current."""
    with gl.as_current():
        buffers.free()
    gl.free()
