"""Record scripted demonstrations as a LeRobot dataset: python -m hijp_rigs.record TASK --out DIR."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import datasets
import numpy as np
import tyro
from datasets.table import embed_table_storage
from lerobot.datasets import compute_stats, dataset_writer
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from hijp.core.errors import HijpError, check_range
from hijp.core.progress import progress
from hijp_rigs.rig import FIRST_SCORING_SEED, Rig, make_rig

_DRAW_EVERY = 2
_PICTURES_FOR_STATISTICS = 5


def record(
    task: str, /, out: Path, episodes: int = 50, cameras: tuple[str, ...] = (), recoloured: bool = False
) -> None:
    """Record the demonstrations that succeed, from the seeds 0, 1, 2 and so on. Every second step has new pictures.

    Args:
        task: ALOHA's transfer-cube or insertion, or a task of Meta-World such as pick-place.
        out: A new folder. It appears only once the dataset is whole.
        episodes: How many. Their seeds stay below those of scoring.
        cameras: By default, the scene camera and the wrist cameras.
        recoloured: ALOHA's changed scene.
    """
    check_range("episodes", episodes, 1, FIRST_SCORING_SEED)
    if out.exists():
        raise HijpError(f"{out} exists already. Give an --out that does not.")
    _write_cheaply()
    rig = make_rig(task, draw_every=_DRAW_EVERY, cameras=cameras, recoloured=recoloured)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as work:
        root, no_videos = Path(work) / "new", {"use_videos": False, "video_backend": "pyav"}
        dataset = LeRobotDataset.create(f"local/{task}", rig.fps, _features(rig), root, rig.robot_type, **no_videos)
        with progress("recording", episodes) as update:
            for seed in range(FIRST_SCORING_SEED):
                if frames := _episode(rig, seed):
                    for frame in frames:
                        dataset.add_frame(frame | {"task": rig.task_description})
                    dataset.save_episode()
                    update(dataset.num_episodes)
                if dataset.num_episodes == episodes:
                    break
        dataset.finalize()
        root.rename(out)
    print(f"{out} holds {dataset.num_episodes} demonstrations, of {seed + 1} tried.")


def _write_cheaply() -> None:
    """LeRobot's writer would spend several times as long on each picture as the simulator does."""

    def save_image(_writer: object, picture: np.ndarray, path: Path, _compress_level: int) -> None:
        path.write_bytes(cv2.imencode(".png", picture[..., ::-1])[1].tobytes())

    dataset_writer.DatasetWriter._save_image = save_image
    dataset_writer.embed_images = lambda rows: datasets.Dataset(embed_table_storage(rows.data.table))
    compute_stats.estimate_num_samples = lambda frames: min(frames, _PICTURES_FOR_STATISTICS)
    datasets.disable_progress_bars()


def _features(rig: Rig) -> dict[str, dict[str, Any]]:
    picture = {"dtype": "image", "shape": (*rig.picture_shape, 3), "names": ["height", "width", "channels"]}
    features = {f"observation.images.{camera}": picture for camera in rig.cameras.names}
    for key, names in (("action", rig.action_names), ("observation.state", rig.state_names)):
        features[key] = {"dtype": "float32", "shape": (len(names),), "names": list(names)}
    return features


def _episode(rig: Rig, seed: int) -> list[dict[str, Any]]:
    """The frames of one demonstration, or none if it failed."""
    (seen, _), frames, succeeded = rig.reset(seed), [], False
    for action in rig.demonstrate(np.random.default_rng(seed)):
        pictures = {f"observation.images.{camera}": picture for camera, picture in seen["pixels"].items()}
        frames.append({"action": action, "observation.state": seen["agent_pos"].astype(np.float32), **pictures})
        seen, *_, info = rig.step(action)
        succeeded |= info["is_success"]
    return frames if succeeded else []


if __name__ == "__main__":
    try:
        tyro.cli(record)
    except HijpError as error:
        sys.exit(str(error))
