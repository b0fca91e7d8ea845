"""DINO-WM (arXiv 2411.04983): a transformer predicts the next patch features of a frozen DINOv2, and CEM plans.

To fit a CPU it differs from its paper: 25 patches in place of 196, features of the dataset's first `cached_frames`
alone, a small predictor on one frame, and a CEM of 64 × 6. The chunk steers it through AdaLN, and it gets no
proprioception, which no planner here may see. The preset `paper` restores the patches, the width and the search.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError
from hijp.core.settings import between
from hijp.core.specs import DataSpec
from hijp.methods.base import Method, Stage
from hijp.methods.batches import LatentPairs
from hijp.methods.config import (
    BatchSize,
    Blocks,
    Config,
    Count,
    Pixels,
    Steps,
    require_whole_patches,
)
from hijp.methods.presets import Presets
from hijp.nets.dinov2 import PATCH_PX, PRETRAINED, WIDTH, PatchFeatures
from hijp.nets.ranks import spread
from hijp.nets.transformer import Block, action_embedding, learnt_positions
from hijp.planning.base import Dynamics, Planner
from hijp.planning.cem import CemPlanner

_HEAD_SIZE = 32


@dataclass(frozen=True)
class DinoWmConfig(Config):
    steps: Steps = 4000
    pretrained: str = PRETRAINED
    encoder_px: Pixels = 70
    cached_frames: Annotated[int, between(2, 1_000_000_000)] = 40_000
    batch_pairs: Annotated[int, between(1, 1_000_000)] = 64
    token_width: Annotated[int, between(_HEAD_SIZE, 16_384)] = 96
    layers: Blocks = 2
    cem_samples: BatchSize = 64
    cem_iterations: Count = 6
    cem_elites: BatchSize = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole_patches(self.encoder_px, PATCH_PX)
        if self.cem_elites > self.cem_samples:
            raise HijpError(f"cem_elites cannot exceed cem_samples, which is {self.cem_samples}.")


class PatchPredictor(nn.Module):
    """Patch features end to end (N, P·384) and a chunk (N, C) to the next features. It learns the change."""

    def __init__(self, patches: int, chunk_size: int, width: int, layers: int) -> None:
        super().__init__()
        self.first = nn.Linear(WIDTH, width)
        self.positions = learnt_positions(patches, width)
        self.actions = action_embedding(chunk_size, width)
        heads = width // _HEAD_SIZE
        self.blocks = nn.ModuleList(Block(width, heads, _HEAD_SIZE, 2 * width, conditioned=True) for _ in range(layers))
        self.last = nn.Linear(width, WIDTH)

    def forward(self, latent: Tensor, chunk: Tensor) -> Tensor:
        tokens, condition = self.first(latent.unflatten(1, (-1, WIDTH))) + self.positions, self.actions(chunk)[:, None]
        for block in self.blocks:
            tokens = block(tokens, condition)
        return latent + self.last(tokens).flatten(1)


class DinoWm(Method):
    name = "dino-wm"
    config_type = DinoWmConfig
    config: DinoWmConfig
    presets: ClassVar[Presets] = {
        "smoke": {"encoder_px": 28, "cached_frames": 600, "token_width": 32, "layers": 1, "steps": 100},
        "paper": {"encoder_px": 196, "cached_frames": 200_000, "token_width": 384, "layers": 6}
        | {"cem_samples": 300, "cem_iterations": 30, "cem_elites": 30},
    }

    def __init__(self, spec: DataSpec, config: DinoWmConfig) -> None:
        super().__init__(spec, config)
        patches = self.encoder.latent_size // WIDTH
        self.predictor = PatchPredictor(patches, spec.actions.chunk_size, config.token_width, config.layers)

    def new_encoder(self) -> PatchFeatures:
        return PatchFeatures(self.config.pretrained, self.config.encoder_px)

    @property
    def dynamics(self) -> Dynamics:
        return self.predictor

    def pair_losses(self, batch: LatentPairs, generator: torch.Generator) -> dict[str, Tensor]:
        return {
            "prediction": nn.functional.mse_loss(spread(self.predictor, batch.latent, batch.chunk), batch.next_latent)
        }

    def stages(self) -> list[Stage]:
        config = self.config
        stage = Stage(
            name="latent",
            batches=LatentPairs,
            batch_size=config.batch_pairs,
            window_frames=2,
            steps=config.steps,
            learning_rate=config.learning_rate,
            trained=self.predictor,
            losses=self.pair_losses,
            weights={"prediction": 1.0},
            cached_frames=config.cached_frames,
        )
        return [stage]

    def planners(self) -> dict[str, Planner]:
        config = self.config
        search = (config.cem_samples, config.cem_iterations, config.cem_elites)
        return {"cem": CemPlanner(self.predictor, self.bounds, *search, cpu_rows=config.cem_samples)}
