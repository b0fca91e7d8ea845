"""A ROS 2 node that drives an arm to a goal picture, with a model of joint targets from one camera.

hijp export runs/arm --out deployed --runtime
python examples/ros_node.py deployed goal.png --ros-args -r image:=/camera/image_raw

It reads `image` and `joint_states`, and publishes `joint_commands`. It needs the exported folder, and not hijp.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, JointState

STALE_S = 0.25


class GoalReacher(Node):
    def __init__(self, model: Any, goal: Path) -> None:
        super().__init__("hijp")
        if not (model.rate_hz and model.action_names and model.position_names) or any(model.facts["actions"]["speeds"]):
            raise SystemExit("This node needs a rate and named joints' position targets. Import with --position-key.")
        self.model, self.controller, self.bridge = model, model.controller(goal), CvBridge()
        self.picture: Image | None = None
        self.joints: dict[str, float] = {}
        self.heard_s = dict.fromkeys(["image", *model.position_names], -np.inf)
        self.commands = self.create_publisher(JointState, "joint_commands", 1)
        self.create_subscription(Image, "image", self.on_picture, qos_profile_sensor_data)
        self.create_subscription(JointState, "joint_states", self.on_joints, qos_profile_sensor_data)
        self.create_timer(1 / model.rate_hz, self.step)

    def now_s(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def on_picture(self, message: Image) -> None:
        self.picture, self.heard_s["image"] = message, self.now_s()

    def on_joints(self, message: JointState) -> None:
        """Several publishers may each send some of the joints, in any order."""
        for name, position in zip(message.name, message.position, strict=False):
            if name in self.heard_s:
                self.joints[name], self.heard_s[name] = position, self.now_s()

    def step(self) -> None:
        if silent := [name for name, heard_s in self.heard_s.items() if self.now_s() - heard_s > STALE_S]:
            self.get_logger().warning(f"Waiting for: {', '.join(silent)}", throttle_duration_sec=1)
            self.controller.reset()  # Nothing is sent, so the arm keeps its last target, and the old plan is dropped.
            return
        position = np.array([self.joints[name] for name in self.model.position_names])
        try:
            action = self.controller(self.bridge.imgmsg_to_cv2(self.picture, "rgb8"), position=position)
        except ValueError as error:  # As for NaN before the first action, when there is no pose to hold.
            self.get_logger().error(str(error), throttle_duration_sec=1)
            return
        if self.controller.hold_reason:  # The action then holds the arm still, so it is sent like any other.
            self.get_logger().error(self.controller.hold_reason, throttle_duration_sec=1)
        command = JointState(name=self.model.action_names, position=action.tolist())
        command.header.stamp = self.get_clock().now().to_msg()
        self.commands.publish(command)


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import hijp_runtime

    rclpy.init()
    rclpy.spin(GoalReacher(hijp_runtime.load(sys.argv[1]), Path(sys.argv[2])))
