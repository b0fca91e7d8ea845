"""Record scripted demonstrations as a LeRobot dataset: python -m lerobot_env_aloha_lite.record TASK --out DIR."""

import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import datasets
import numpy as np
import tyro
from gym_aloha.constants import FPS, JOINTS
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from hijp.core.progress import progress
from lerobot_env_aloha_lite.config import CAMERAS, PICTURE_SHAPE, AlohaLiteConfig
from lerobot_env_aloha_lite.demonstrators import demonstrate
from lerobot_env_aloha_lite.env import AlohaLite

_MOST_EPISODES = 400


def record(
    task: Literal["transfer-cube", "insertion"], /, out: Path, episodes: int = 50, recoloured: bool = False
) -> None:
    """Record the demonstrations that succeed, from the seeds 0, 1, 2 and so on.

    Args:
        task: The task of gym-aloha.
        out: A new folder. It appears only once the dataset is whole.
        episodes: How many, up to 400, so that their seeds stay below those of lerobot-eval.
        recoloured: The changed scene.
    """
    if out.exists() or not 1 <= episodes <= _MOST_EPISODES:
        sys.exit(f"Give an --out that does not exist yet, and from 1 to {_MOST_EPISODES} --episodes.")
    datasets.disable_progress_bars()
    env = AlohaLite(task, AlohaLiteConfig.draw_every, recoloured=recoloured)
    picture = {"dtype": "image", "shape": (*PICTURE_SHAPE, 3), "names": ["height", "width", "channels"]}
    joints = {"dtype": "float32", "shape": (len(JOINTS),), "names": JOINTS}
    features = {"action": joints, "observation.state": joints}
    features |= {f"observation.images.{camera}": picture for camera in CAMERAS}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as work:
        dataset = LeRobotDataset.create(f"local/{task}", FPS, features, Path(work) / "new", "aloha", use_videos=False)
        with progress("recording", episodes) as update:
            for seed in itertools.count():
                if frames := _episode(env, seed):
                    for frame in frames:
                        dataset.add_frame(frame | {"task": task})
                    dataset.save_episode()
                    update(dataset.num_episodes)
                if dataset.num_episodes == episodes:
                    break
        dataset.finalize()
        dataset.root.rename(out)
    print(f"{out} holds {episodes} demonstrations, of {seed + 1} tried.")


def _episode(env: AlohaLite, seed: int) -> list[dict[str, Any]]:
    """The frames of one demonstration, or none if it failed."""
    (seen, _), frames, succeeded = env.reset(seed), [], False
    for action in demonstrate(env.task_description, env.physics, seen["agent_pos"], np.random.default_rng(seed)):
        pictures = {f"observation.images.{camera}": each for camera, each in seen["pixels"].items()}
        frames.append({"action": action, "observation.state": seen["agent_pos"].astype(np.float32), **pictures})
        seen, *_, info = env.step(action)
        succeeded |= info["is_success"]
    return frames if succeeded else []


if __name__ == "__main__":
    tyro.cli(record)
