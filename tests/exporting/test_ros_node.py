"""The example node, run as a program on a stored runtime, with stand-ins for the ROS packages."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from hijp.runtime import hijp_runtime

ROOT = Path(__file__).parents[2]
RUNTIME = ROOT / "tests/formats/v4/runtime"
SEEN, GOAL = np.full((2, 48, 64, 3), 30, np.uint8)
SEEN[10:16, 20:26] = GOAL[24:30, 30:36] = (200, 40, 90)


class Node:
    def __init__(self, name):
        self.time_s, self.callbacks, self.sent, self.log = 0.0, {}, [], Mock()

    def create_publisher(self, kind, topic, depth):
        return SimpleNamespace(publish=self.sent.append)

    def create_subscription(self, kind, topic, callback, profile):
        self.callbacks[topic] = callback

    def create_timer(self, period_s, callback):
        self.period_s, self.on_timer = period_s, callback

    def get_clock(self):
        return SimpleNamespace(now=lambda: Mock(nanoseconds=self.time_s * 1e9))

    def get_logger(self):
        return self.log


def joint_state(**fields):
    return SimpleNamespace(header=SimpleNamespace(), **fields)


def tick(node, picture=SEEN, turn=179.0):
    """Two publishers share the joints. Returns the targets that the node sends in one period, or None."""
    node.time_s, node.sent[:] = node.time_s + node.period_s, []
    if picture is not None:
        node.callbacks["image"](picture)
    node.callbacks["joint_states"](joint_state(name=["turn", "wheel", "lift"], position=[turn, 99, 10]))
    node.callbacks["joint_states"](joint_state(name=["load"], position=[7]))
    node.on_timer()
    return dict(zip(node.sent[0].name, node.sent[0].position, strict=True)) if node.sent else None


@pytest.fixture
def node(monkeypatch, tmp_path):
    pytest.importorskip("onnxruntime")
    ros = Mock(Node=Node, JointState=joint_state, CvBridge=lambda: Mock(imgmsg_to_cv2=lambda picture, _: picture))
    for name in ("rclpy", "rclpy.node", "rclpy.qos", "cv_bridge", "sensor_msgs", "sensor_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, ros)
    monkeypatch.setitem(sys.modules, "hijp_runtime", hijp_runtime)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "argv", ["ros_node.py", str(RUNTIME), str(tmp_path / "goal.png")])
    cv2.imwrite(sys.argv[2], GOAL[..., ::-1])
    runpy.run_path(str(ROOT / "examples/ros_node.py"), run_name="__main__")
    return ros.spin.call_args.args[0]


def test_it_sends_the_controllers_actions_by_name_at_the_models_rate(node):
    controller = hijp_runtime.load(RUNTIME).controller(GOAL)
    for _ in range(12):
        assert tick(node) == dict(zip(["turn", "lift"], controller(SEEN, [10, 7, 179]).tolist(), strict=True))
    assert node.period_s == 1 / 18.5


def test_it_sends_nothing_while_a_topic_is_silent_and_then_goes_on(node):
    assert tick(node, None) is None
    first = tick(node)
    assert [tick(node, None) is None for _ in range(6)] == [False] * 4 + [True] * 2
    assert node.log.warning.call_args.args == ("Waiting for: image",)
    assert tick(node) == first


def test_a_bad_reading_is_logged_and_moves_nothing(node):
    assert tick(node, turn=np.nan) is None
    assert "NaN" in node.log.error.call_args.args[0]
    last = tick(node)
    assert tick(node, turn=np.nan) == last
    assert "turn" in node.log.error.call_args.args[0]
