"""What lies on the table in each of OGBench's tasks, and where a state keeps it."""

from dataclasses import dataclass

import numpy as np

ARM_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_FINGER_JOINTS = ("driver", "coupler", "spring_link", "follower")
JOINTS = (*ARM_JOINTS, *(f"{side}_{joint}" for side in ("right", "left") for joint in _FINGER_JOINTS))


@dataclass(frozen=True)
class Layout:
    """A state is MuJoCo's `qpos`, its `qvel`, and then each button's light, 0 or 1."""

    environment: str
    variant: str
    budget_steps: int
    cubes: int = 0
    buttons: int = 0
    slides: tuple[str, ...] = ()
    """Button i locks slide i while its light is 0."""
    stack_chances: tuple[float, float] = (0.0, 0.0)
    """Each episode of play draws from this range how often a cube is put on another."""

    @property
    def state_names(self) -> tuple[str, ...]:
        cubes = [f"cube_{number}" for number in range(self.cubes)]
        buttons = [f"button_{number}" for number in range(self.buttons)]
        pose = (*(f"{axis}_m" for axis in "xyz"), *(f"quaternion_{part}" for part in "wxyz"))
        motion = (*(f"{axis}_m_per_s" for axis in "xyz"), *(f"spin_{axis}_rad_per_s" for axis in "xyz"))
        names = []
        for rate, parts in (("", pose), ("_per_s", motion)):
            names += [f"{joint}_rad{rate}" for joint in JOINTS]
            names += [f"{cube}_{part}" for cube in cubes for part in parts]
            names += [f"{joint}_m{rate}" for joint in (*buttons, *self.slides)]
        return (*names, *(f"{button}_light" for button in buttons))

    @property
    def cube_columns(self) -> np.ndarray:
        """(cubes, 3), of their positions."""
        return len(JOINTS) + 7 * np.arange(self.cubes)[:, None] + np.arange(3)

    @property
    def button_columns(self) -> np.ndarray:
        return len(JOINTS) + 7 * self.cubes + np.arange(self.buttons)

    @property
    def slide_columns(self) -> np.ndarray:
        return len(JOINTS) + 7 * self.cubes + self.buttons + np.arange(len(self.slides))

    @property
    def light_columns(self) -> np.ndarray:
        return np.arange(-self.buttons, 0)

    @property
    def toggles(self) -> np.ndarray:
        """(buttons, buttons): the lights that each button switches. In a puzzle, those beside it too."""
        if self.environment != "puzzle":
            return np.eye(self.buttons)
        places = np.array(list(np.ndindex(*map(int, self.variant.split("x")))))
        return (np.abs(places[:, None] - places).sum(-1) <= 1).astype(float)
