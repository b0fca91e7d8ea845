"""A fixed-rate loop that follows a sequence of goal pictures, and says why whenever the robot is held still.

hijp export tworoom --out runs/deployed --runtime
python examples/control_loop.py runs/deployed

`follow` needs only the exported folder. The simulated robot, which needs hijp, stands in for yours.
"""

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

RATE_HZ, MOST_STEPS_A_GOAL = 50, 300


def follow(model: Any, robot: Any, goals: Sequence[np.ndarray]) -> str:
    controller, due = model.controller(goals[0]), time.monotonic()
    for number, goal in enumerate(goals, 1):
        controller.set_goal(goal)
        for _ in range(MOST_STEPS_A_GOAL):
            action = controller(robot.picture())  # A real arm also passes position=robot.joints().
            robot.send(action)  # On input that it cannot trust, this keeps the robot still, and the reason is logged.
            due += 1 / (model.rate_hz or RATE_HZ)
            time.sleep(max(0, due - time.monotonic()))
            if controller.reached:
                break
        else:
            why = controller.hold_reason or f"It is about {controller.steps_to_go} steps away."
            return f"Gave up on goal {number}. {why}"
    return f"Reached all {len(goals)} goals in {controller.steps} steps."


class SimulatedRobot:
    def __init__(self) -> None:
        import hijp

        self.task = hijp.make_task("tworoom")
        self.simulator = self.task.simulator(1)
        self.simulator.restore(np.array([[40.0, 180]]))

    def picture(self) -> np.ndarray:
        return self.task.render(self.simulator.states)[0]

    def send(self, action: np.ndarray) -> None:
        self.simulator.step(action[None])


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import hijp_runtime

    robot = SimulatedRobot()
    goals = robot.task.render(np.array([[170.0, 150], [150, 60], [60, 90]]))
    print(follow(hijp_runtime.load(sys.argv[1]), robot, goals))
