"""The recipe's settings, and the rules that size a run from its data. No rule reads a task's name."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from hijp.core.errors import HijpError, look_up
from hijp.core.progress import log
from hijp.core.settings import between, with_changes
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread
from hijp.encoders.trunks import ARCHITECTURES, SMALL, architecture_of
from hijp.methods.config import (
    BatchSize,
    Blocks,
    Config,
    Count,
    Share,
    Steps,
)
from hijp.recipe.endings import share_ending_alike

PRETRAINED = "timm/resnet18.a1_in1k"
HORIZON_CHUNKS = 15
"""The policy and the temporal distance count up to this many chunks. Any further goal is just "further"."""
_PLENTY_CHUNKS, _PLAY_CHUNKS, _SMALL_PICTURE_PX = 30_000, 10_000, 64
_STILL_SHARE, _STILL_LEVELS, _COMPARED_FRAMES = 0.7, 12, 32
_EPISODES_TO_READ_GOALS = 40  # With far fewer, a goal's keypoints mostly tell the policy which episode to repeat.
EPISODES_A_TASK = 8  # Labels with fewer are more likely other words for one task.
_MANY_TASKS = 5
_DEMONSTRATIONS_ALIKE = 0.5  # A quarter of unrelated episodes end alike by chance.

Pictures = Annotated[int, between(100, 10_000_000)]
Chunks = Annotated[int, between(1, HORIZON_CHUNKS)]
Size = Annotated[int, between(0, 1024)]
Width = Annotated[int, between(2, 16_384)]
Gain = Annotated[float, between(0, 10)]

_USUAL: dict[str, object] = {"projected_size": 0, "object_size": 0, "components": 1}
_USUAL |= {"batch": 16, "control_batch": 128, "optimiser": "adamw", "prediction_weight": 0.0}
_USUAL |= {"encoder_width": 32, "keypoints": 8, "colours": 8, "width": 256}
_FOR_MANY_TASKS: dict[str, object] = {"batch": 32, "control_batch": 256, "optimiser": "soap", "prediction_weight": 1.0}
_FOR_MANY_TASKS |= {"encoder_width": 64, "keypoints": 24, "colours": 12, "width": 384}
_FOR_PLANNING_FAR: dict[str, object] = {"projected_size": 24, "object_size": 12, "components": 8}
_FOR_PLANNING_FAR |= {"control_batch": 256, "optimiser": "soap", "pace": 0.25}

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {"trunk": SMALL, "steps": 150, "control_steps": 400, "batch": 8, "control_batch": 64}
    | {"encoder_width": 16, "keypoints": 4, "colours": 4, "width": 64, "cached_pictures": 3000},
    "cpu": {},
    "paper": {"steps": 30_000, "control_steps": 50_000, "batch": 256, "control_batch": 2048}
    | {"encoder_width": 128, "keypoints": 48, "colours": 16, "width": 512, "blocks": 3, "cached_pictures": 100_000},
}


@dataclass(frozen=True)
class RecipeConfig(Config):
    """A setting that is None follows from the data, by `sized`."""

    steps: Steps | None = None  # type: ignore[assignment]  # Steps of the first stage, on pictures.
    control_steps: Steps | None = None  # Steps of the second stage, which trains on the frozen encoder's keypoints.
    batch: BatchSize | None = None  # Transitions in each step of the first stage. Each has three frames.
    control_batch: BatchSize | None = None  # Transitions in each step of the second stage.
    optimiser: Literal["soap", "adamw"] | None = None  # type: ignore[assignment]  # SOAP is AdamW in an eigenbasis.
    learning_rate: float = 3e-3  # The peak of each stage's schedule.
    keep_best: bool = False  # Stop a stage that no longer improves on validation, and keep its best weights.
    trunk: str | None = None  # `small` trains from nothing. Else pretrained weights: a name on the Hub, or a folder.
    architecture: str | None = None  # The trunk's layers. It is read from the trunk's weights.
    cached_pictures: Pictures = 30_000  # How many augmented pictures a pretrained trunk encodes, once, before training.
    encoder_width: Count | None = None  # Channels of the layers that find keypoints.
    keypoints: Count | None = None  # Keypoints for each camera that may follow anything. Raise it for a busier scene.
    colours: Count | None = None  # Further keypoints for each camera. Each follows one of the scene's distinct colours.
    width: Width | None = None  # Of the policy. The predictor and the temporal distance are half as wide.
    blocks: Blocks = 2  # Residual blocks in each of those three networks.
    projected_size: Size | None = None  # Of a latent that is learnt from the keypoints. At 0 they are the latent.
    object_size: Size | None = None  # Of the object state, which lets a goal leave the robot out. At 0 there is none.
    components: Count | None = None  # Of the policy's mixture. `lookahead` imagines where each leads.
    predicted_chunks: Chunks = 3  # Chunks that the policy learns to give at once. It executes only the first.
    prediction_weight: Gain | None = None  # Of the predictor's loss in the first stage, where it shapes the encoder.
    end_share: Share | None = None  # The share of goals that are an episode's last frame.
    goal_weight: Gain | None = None  # Scales the goal's keypoints, though not its pose, at the policy's input.
    pace: Share | None = None  # The planner asks for this quantile of the time to the goal. At 0 it names no time.
    reached_chance: Share | None = None  # How sure `reached` must be. By default held-out episodes decide.

    planner_settings: ClassVar = ("reached_chance",)
    steps_between_bases: ClassVar = 160

    def __post_init__(self) -> None:
        super().__post_init__()
        look_up(ARCHITECTURES, self.architecture or SMALL, "architecture")
        if None not in (sizes := (self.object_size, self.projected_size)) and any(sizes) and not all(sizes):
            raise HijpError("Planning far needs both projected_size and object_size. Set both to 0, or neither.")

    def stage_steps(self) -> dict[str, int]:
        """Until the data has sized them, the two stages count as equally long."""
        return {name: 1 if (own := getattr(self, name)) is None else own for name in ("steps", "control_steps")}


def sized(config: RecipeConfig, dataset: Dataset) -> RecipeConfig:
    """Fill in what the user and the preset have left open, and say why."""

    def choose(why: str, **rules: object) -> None:
        if own := {
            name: value for name, value in rules.items() if getattr(config, name) is None and name not in chosen
        }:
            log.info(f"{why}: {' '.join(f'{name}={value}' for name, value in own.items())}.")
            chosen.update(own)

    chosen: dict[str, object] = {}
    train = dataset.splits.train
    chunks = int(dataset.index["steps"][train].sum()) // dataset.metadata.chunk_steps
    labels = np.unique(dataset.label_numbers[train[dataset.is_demonstration[train]]])
    tasks = max(1, min(len(labels), len(train) // EPISODES_A_TASK))
    is_plenty, has_many_tasks = chunks >= tasks * _PLENTY_CHUNKS, tasks >= _MANY_TASKS
    if None in (config.end_share, config.components):
        alike = share_ending_alike(dataset)
        if alike >= _DEMONSTRATIONS_ALIKE:
            end_share = 0.75 if has_many_tasks else 0.15 if is_plenty else 0.5
            choose(f"{alike:.0%} of the episodes end alike, as demonstrations do", end_share=end_share)
        else:
            choose(f"Only {alike:.0%} of the episodes end alike, as in play", end_share=0.0)
        is_enough = chunks >= _PLAY_CHUNKS if alike < _DEMONSTRATIONS_ALIKE else is_plenty and tasks == 1
        if is_enough and _cameras_stand_still(dataset):
            choose(
                f"{chunks:,} chunks from fixed cameras are enough to plan far",
                **_FOR_PLANNING_FAR,
                steps=round(int(np.clip(200 * chunks ** (1 / 3), 2000, 14_000)), -2),
                control_steps=round(int(np.clip(60 * chunks**0.5, 5000, 50_000)), -2),
            )
    if has_many_tasks:
        choose(f"{tasks:,} tasks need larger networks", **_FOR_MANY_TASKS)
    chosen = {name: value for name, value in _USUAL.items() if getattr(config, name) is None} | chosen
    choose(
        f"The training episodes have {chunks:,} chunks" + f" of {tasks:,} tasks" * (tasks > 1),
        steps=round(int(np.clip(340 * chunks ** (1 / 3), 2000, 8000 * tasks)), -2),
        control_steps=round(int(min(1000 + chunks / 15, 12_000) * tasks**0.25), -2),
        pace=0.25 if is_plenty else 0.0,
    )
    choose(f"They are {len(train):,}", goal_weight=round(min(len(train) / _EPISODES_TO_READ_GOALS, 1) ** 2, 2))
    if max(dataset.metadata.picture_shape) <= _SMALL_PICTURE_PX:
        choose("The pictures are too small for a pretrained trunk, whose cells are 8 px", trunk=SMALL)
    elif is_plenty:
        choose("That is plenty to train a trunk from nothing", trunk=SMALL)
    else:
        choose("That is too little to train a trunk from nothing", trunk=PRETRAINED)
    config = with_changes(config, chosen)
    return with_changes(config, {"architecture": config.architecture or architecture_of(str(config.trunk))})


def _cameras_stand_still(dataset: Dataset) -> bool:
    """Whether most of each camera's pixels usually look as in its median picture, as a projection's targets assume."""
    frames = dataset.frames.take(np.array(spread(len(dataset.frames), _COMPARED_FRAMES)), 0).astype(np.float32)
    is_still = np.abs(frames - np.median(frames, 0)).max(-1) < _STILL_LEVELS
    cameras = np.split(is_still, frames.shape[1] // dataset.metadata.picture_shape[0], 1)
    return all(camera.mean() >= _STILL_SHARE for camera in cameras)
