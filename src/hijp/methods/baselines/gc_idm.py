"""GC-IDM (arXiv 2605.08732): on a frozen LeWM's latents, an MLP maps a latent, a goal and the steps left to one action.

It differs from its paper in our LeWM, and in learning only goals that lie whole chunks ahead, because datasets keep a
frame every chunk. It looks again after every step, and takes the steps left from the budget.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from hijp.core.settings import between
from hijp.core.specs import DataSpec
from hijp.methods.base import Stage
from hijp.methods.baselines.lewm import Lewm, LewmConfig
from hijp.methods.batches import LatentPairs
from hijp.methods.config import Steps, Width
from hijp.nets.mlp import ResidualMlp, goal_features
from hijp.nets.ranks import spread
from hijp.planning.base import HORIZON_CHUNKS, Planner, Proposal, Query


@dataclass(frozen=True)
class GcIdmConfig(LewmConfig):
    latent_steps: Steps = 3000
    latent_batch: Annotated[int, between(1, 1_000_000)] = 1024
    latent_learning_rate: float = 5e-3
    head_width: Width = 128
    max_goal_chunks: Annotated[int, between(1, 255)] = 15

    def stage_steps(self) -> dict[str, int]:
        return super().stage_steps() | {"latent_steps": self.latent_steps}


class GcIdm(Lewm):
    """Its first stage is LeWM's, weight for weight."""

    name = "gc-idm"
    config_type = GcIdmConfig
    config: GcIdmConfig

    def __init__(self, spec: DataSpec, config: GcIdmConfig) -> None:
        super().__init__(spec, config)
        with torch.random.fork_rng(devices=[]):  # The encoder's calibration then draws what it does in LeWM.
            self.policy = ResidualMlp(4 * config.latent_size + 2, config.head_width, config.blocks, spec.actions.size)

    def act(self, latent: Tensor, goal: Tensor, chunks_left: Tensor) -> Tensor:
        """One normalised action (N, A). The time left (N,) is kept within what training saw."""
        chunks = chunks_left.clamp(1, self.config.max_goal_chunks)[:, None]
        return self.policy(
            torch.cat([goal_features(latent, goal), chunks / self.config.max_goal_chunks, 1 / chunks], -1)
        )

    def pair_losses(self, batch: LatentPairs, generator: torch.Generator) -> dict[str, Tensor]:
        guess = spread(self.act, batch.latent, batch.goal, batch.goal_offset_chunks)
        return {"policy": (guess - batch.chunk[:, : self.spec.actions.size]).square().mean()}

    def stages(self) -> list[Stage]:
        config = self.config
        latent = Stage(
            name="latent",
            batches=LatentPairs,
            batch_size=config.latent_batch,
            window_frames=config.max_goal_chunks + 1,
            steps=config.latent_steps,
            learning_rate=config.latent_learning_rate,
            trained=self.policy,
            losses=self.pair_losses,
            weights={"policy": 1.0},
            watched=("policy",),
        )
        return [self.joint_stage(self.encoder, self.predictor), latent]

    def planners(self) -> dict[str, Planner]:
        chunk_steps, bounds = self.spec.actions.chunk_steps, self.bounds

        def one_step(query: Query) -> Proposal:
            left = HORIZON_CHUNKS if query.steps_left is None else query.steps_left / chunk_steps
            action = self.act(query.latent, query.goal, torch.full_like(query.latent[:, 0], left))
            return Proposal(bounds.clip(action.repeat(1, chunk_steps))[:, None], 1, 0, steps=1)

        return {"one-step": one_step, **super().planners()}
