"""dm_control's reacher model, stepped as a function of the state and the action."""

import threading
from typing import Any

import numpy as np

from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")
_domain = import_simulator("dm_control.suite.reacher")

ACTION_REPEAT = 2


def load_model() -> Any:
    """A new `MjModel` of the arm and its arena, with the target ball hidden."""
    model = mujoco.MjModel.from_xml_string(*_domain.get_model_and_assets())
    model.material("target").rgba[3] = 0
    return model


class Physics:
    """One engine, which keeps nothing from one step to the next."""

    def __init__(self) -> None:
        self.model = load_model()
        self._data = mujoco.MjData(self.model)
        self._lock = threading.Lock()

    def advance(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The state (4,) that follows `state` (4,) under the torques `action` (2,), which are clipped to ±1."""
        data = self._data
        with self._lock:
            data.qpos, data.qvel, data.ctrl = state[:2], state[2:], action.clip(-1, 1)
            data.qacc_warmstart.fill(0)
            mujoco.mj_step(self.model, data, ACTION_REPEAT)
            return np.concatenate([data.qpos, data.qvel])
