"""What the methods with a latent predictor share: the predictor, its loss, SIGReg and CEM."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError
from hijp.core.settings import between
from hijp.core.specs import DataSpec
from hijp.methods.base import PixelMethod
from hijp.methods.batches import Windows
from hijp.methods.config import Blocks, Count, PixelConfig, Width
from hijp.nets.mlp import Predictor
from hijp.nets.ranks import spread
from hijp.nets.sigreg import DIRECTIONS, KNOTS, sigreg
from hijp.nets.transformer import ContextPredictor
from hijp.planning.base import Dynamics, Planner
from hijp.planning.cem import CemPlanner
from hijp.planning.context import window_pasts


@dataclass(frozen=True)
class PredictorConfig(PixelConfig):
    predictor: Literal["mlp", "transformer"] = "mlp"  # The kind of predictor.
    predictor_width: Width = 96  # The width of that MLP, or of the MLPs inside the transformer.
    blocks: Blocks = 2  # Residual blocks in the predictor and in the inverse head.
    prediction_weight: float = 1.0  # The weight of the predictor's error.
    context_frames: Annotated[int, between(1, 16)] = 1  # The frames that a transformer predictor reads.
    predictor_layers: Blocks = 6  # Its depth.
    predictor_heads: Blocks = 16  # Its attention heads.
    predictor_head_size: Count = 64  # The width of each head.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.context_frames > 1 and self.predictor == "mlp":
            raise HijpError("An MLP reads one frame. For a longer context, set predictor=transformer.")
        if self.context_frames >= self.window_frames:
            raise HijpError(f"window_frames must exceed context_frames, which is {self.context_frames}.")

    def new_predictor(self, chunk_size: int, mlp_width: int, mlp_blocks: int) -> nn.Module:
        if self.predictor == "mlp":
            return Predictor(self.latent_size, chunk_size, mlp_width, mlp_blocks)
        shape = (self.context_frames, self.predictor_layers, self.predictor_heads, self.predictor_head_size)
        return ContextPredictor(self.latent_size, chunk_size, *shape, self.predictor_width)


@dataclass(frozen=True)
class SigregConfig(PredictorConfig):
    sigreg_weight: float = 0.005  # The weight of the loss that keeps latents from collapsing.
    sigreg_directions: Annotated[int, between(1, 65_536)] = DIRECTIONS  # Its random projections in each step.
    sigreg_knots: Annotated[int, between(2, 256)] = KNOTS  # The points of its integral.

    def sigreg(self, latents: Tensor, generator: torch.Generator) -> Tensor:
        """SIGReg of latents (B, W, D), on newly drawn directions."""
        directions = torch.randn(self.latent_size, self.sigreg_directions, generator=generator)
        return sigreg(latents, directions, self.sigreg_knots)


class WorldModel(PixelMethod):
    """An encoder f and a predictor g. It plans by CEM, unless a subclass knows better."""

    config: PredictorConfig

    def __init__(self, spec: DataSpec, config: PredictorConfig) -> None:
        super().__init__(spec, config)
        self.context_frames = config.context_frames
        self.predictor = config.new_predictor(spec.actions.chunk_size, config.predictor_width, config.blocks)

    @property
    def dynamics(self) -> Dynamics:
        return self.predictor

    def pasts(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> Tensor | None:
        """What g reads besides each anchor of windows (B, W, D), where it has a context."""
        return window_pasts(latents[:, :-1], batch.chunks, self.context_frames, generator)

    def prediction_loss(self, latents: Tensor, batch: Windows, pasts: Tensor | None) -> Tensor:
        """MSE(g(zᵢ, aᵢ), zᵢ₊₁), with neither side detached."""
        return batch.mean((spread(self.predictor, latents[:, :-1], batch.chunks, pasts) - latents[:, 1:]).square())

    def planners(self) -> dict[str, Planner]:
        return {"cem": CemPlanner(self.dynamics, self.bounds)}
