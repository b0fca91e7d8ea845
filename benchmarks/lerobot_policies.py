"""The time of a replan in hijp's runtime against that of LeRobot's ACT, in one run on one thread.

.venv-lerobot/bin/python benchmarks/lerobot_policies.py EXPORT [EXPORT ...]

An EXPORT is a folder that `hijp export --runtime` wrote. Its controller gets a 640 × 480 picture for each camera, so
its time includes the resizing and the guard. ACT has LeRobot's defaults, random weights and as many cameras. It gets
tensors that are already at the model's picture size, and none of LeRobot's processors is counted.
"""

import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy

from hijp.runtime import hijp_runtime

CAMERA_SHAPE = (480, 640)
ROUNDS, PLANS = 9, 7


def observations(model: hijp_runtime.Model, count: int = 4) -> list[dict[str, np.ndarray]]:
    """The typical goal as its cameras would give it, with a little noise so that no camera seems frozen."""
    cameras, goal = model.facts["cameras"] or ["camera"], model.typical_goal
    rng, wholes = np.random.default_rng(0), {}
    for camera in cameras:
        wholes[camera] = whole = np.full((*CAMERA_SHAPE, 3), 128, np.uint8)
        crop = model.facts["crops"].get(camera)
        (top, height), (left, width) = (
            hijp_runtime.crop_spans(crop, *CAMERA_SHAPE) if crop else zip((0, 0), CAMERA_SHAPE, strict=True)
        )
        if goal is not None:
            small = goal[camera] if len(cameras) > 1 else goal
            whole[top : top + height, left : left + width] = cv2.resize(
                small, (width, height), interpolation=cv2.INTER_NEAREST_EXACT
            )
    return [
        {camera: cv2.add(whole, rng.integers(3, size=whole.shape, dtype=np.uint8)) for camera, whole in wholes.items()}
        for _ in range(count)
    ]


def readings(folder: Path, facts: dict[str, Any], observation: dict[str, np.ndarray]) -> tuple[Any, dict[str, Any]]:
    """The position and the inputs that the encoder sees in this observation, so that the guard has no cause to hold."""
    streams, look = hijp_runtime.Streams(facts), hijp_runtime.Graph((folder / "look.onnx").read_bytes())
    values = streams.limits.mean
    if facts["pictures_readings"]:
        latents = look(1, frames=streams.frames(streams.pictures(observation, "observation")[0]))["latents"]
        values = values + streams.limits.scale * latents[0, -len(values) :]
    columns, position = np.split(values, np.cumsum([known.size for known in streams.ranges], dtype=int)), None
    if facts["position"]:
        logged = facts["logged_position"] or {"width": len(columns[0]), "order": slice(None)}
        position = np.zeros(logged["width"])
        position[logged["order"]] = columns.pop(0)
    return position, {reading["name"]: column for reading, column in zip(facts["inputs"], columns, strict=False)}


def hijp_timer(folder: Path, model: hijp_runtime.Model) -> Callable[[], float]:
    """A function that runs the controller up to its next replan, and returns that call's seconds."""
    facts, pictures = model.facts, itertools.cycle(observations(model))
    controller, (position, inputs) = model.controller(next(pictures)), readings(folder, facts, next(pictures))
    controller(
        next(pictures), position, inputs=inputs, past_actions=[facts["actions"]["low"]] if model.needs_start else None
    )

    def seconds() -> float:
        replans = controller.replans
        while controller.replans == replans:
            observation, start = next(pictures), time.process_time()
            controller(observation, position, inputs=inputs)
        return time.process_time() - start

    return seconds


def act_timer(facts: dict[str, Any]) -> Callable[[], float]:
    """A function that has ACT plan one chunk, and returns its seconds."""
    picture, joints = (3, *facts["picture_shape"]), (len(facts["actions"]["low"]),)
    cameras = [f"observation.images.{index}" for index in range(len(facts["cameras"]) or 1)]
    features = dict.fromkeys(cameras, PolicyFeature(FeatureType.VISUAL, picture))
    features["observation.state"] = PolicyFeature(FeatureType.STATE, joints)
    actions = {"action": PolicyFeature(FeatureType.ACTION, joints)}
    policy = ACTPolicy(
        ACTConfig(input_features=features, output_features=actions, device="cpu", pretrained_backbone_weights=None)
    )
    batch = {name: torch.randn(1, *feature.shape) for name, feature in features.items()}

    @torch.inference_mode()
    def seconds() -> float:
        start = time.process_time()
        policy.predict_action_chunk(batch)
        return time.process_time() - start

    return seconds


def main(folders: list[str]) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    for folder in folders:
        model = hijp_runtime.load(folder)
        timers = hijp_timer(Path(folder), model), act_timer(model.facts)
        rounds_ms = 1000 * np.median([[[timer() for _ in range(PLANS)] for timer in timers] for _ in range(ROUNDS)], 2)
        (hijp_ms, act_ms), ratios = np.median(rounds_ms, 0), rounds_ms[:, 1] / rounds_ms[:, 0]
        height, width = model.facts["picture_shape"]
        print(
            f"{folder}: a replan on {len(model.facts['cameras']) or 1} × 640 × 480 pictures takes {hijp_ms:.2f} ms, "
            f"and ACT's at {width} × {height} takes {act_ms:.1f} ms. That is {np.median(ratios):.1f} times less "
            f"({ratios.min():.1f} to {ratios.max():.1f} over {ROUNDS} rounds)."
        )


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
