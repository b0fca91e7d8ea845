"""HIJP+: a predictor, a head that is told its horizon, a temporal distance, and perhaps the networks of stitching."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from torch import Tensor, nn

from hijp.core.errors import HijpError
from hijp.core.settings import between
from hijp.core.specs import DataSpec
from hijp.methods.config import Blocks, Count, Share, Width
from hijp.methods.world_model import PredictorConfig
from hijp.model.legacy.body import BodyHead, BodyPredictor, Context, TimedHead
from hijp.model.legacy.horizon import HorizonPlanner
from hijp.model.legacy.retired import Retired, RetiredConfig
from hijp.model.legacy.stitched import StitchedPlanner
from hijp.model.legacy.stitching import Mover, Poser, Proposer, Retreat, Routes, Things
from hijp.nets.mlp import Clock
from hijp.planning.base import Dynamics, Planner
from hijp.planning.cem import CemPlanner
from hijp.planning.deciding import Decider
from hijp.planning.inverse import InversePlanner
from hijp.planning.paced import PacedPlanner

Chunks = Annotated[int, between(1, 50)]
Size = Annotated[int, between(0, 16_384)]  # At 0 the model lacks that network.


@dataclass(frozen=True)
class HijpPlusConfig(RetiredConfig, PredictorConfig):
    """The settings that shape the networks and the planners. One that a model did not store has the value here."""

    final_predictor_width: Width = 128
    final_head_width: Width = 192
    final_blocks: Blocks = 2
    use_readings: bool = False  # Whether the predictor and the head read the robot's readings and past actions.
    plan_with_past: bool = True
    clock_width: Size = 0  # Of the temporal distance.
    reached_chance: Share = 0.5
    planner: Literal["paced", "checked"] = "paced"
    pace: Share = 0.0
    horizons: tuple[Chunks, ...] = (1, 2, 3, 4, 6, 8, 11, 15)
    cost_per_chunk: float = 0.002
    choose_every: Chunks = 3
    thing_size: Size = 0  # Of the object state, which stitching needs.
    thing_tolerance: Annotated[float, between(1e-3, 10)] = 0.1
    mover_width: Width = 192
    mover_blocks: Blocks = 2
    mover_peaks: Count = 8
    mover_motion: bool = False
    mover_timed: bool = False
    haste: float = 0.25
    move_chunks: Count = 30
    subgoal_peaks: Size = 0
    landmarks: Annotated[int, between(0, 2048)] = 0
    poser_width: Size = 0
    second_look: bool = False
    retreats: bool = False
    patience_chunks: Annotated[int, between(1, 10_000)] = 20
    direct_chunks: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.horizons:
            raise HijpError("horizons takes one or more numbers of chunks.")

    @property
    def stitches(self) -> bool:
        return bool(self.thing_size and self.clock_width) and self.predictor == "mlp"

    @property
    def has_context(self) -> bool:
        """A transformer predictor has a memory of frames in its place."""
        return self.use_readings and self.predictor == "mlp"


class HijpPlus(Retired):
    name = "hijp-plus"
    config_type = HijpPlusConfig
    config: HijpPlusConfig

    def __init__(self, spec: DataSpec, config: HijpPlusConfig) -> None:
        super().__init__(spec, config)
        self.context_frames, self.body = config.context_frames, Context(spec)
        latent_size, chunk_size, frames = self.encoder.latent_size, spec.actions.chunk_size, max(config.horizons) + 1
        predictor = (chunk_size, config.final_predictor_width, config.final_blocks)
        head = (latent_size, chunk_size, config.final_head_width, config.final_blocks, frames)
        self._has_context = config.has_context and self.body.size > 0
        if self._has_context:
            self.final_predictor: nn.Module = BodyPredictor(self.body, latent_size, *predictor)
            self.final_head: TimedHead = BodyHead(self.body, *head)
        else:
            self.final_predictor, self.final_head = config.new_predictor(*predictor), TimedHead(*head)
        self.clock = Clock(latent_size, config.clock_width, frames) if config.clock_width else None
        if config.stitches:
            state_size, shape = config.thing_size, (config.mover_width, config.mover_blocks, config.mover_peaks)
            self.things = Things(config.latent_size, state_size)
            self.mover = Mover(latent_size, state_size, chunk_size, *shape, config.mover_motion, config.mover_timed)
            self.proposer = Proposer(state_size, config.subgoal_peaks) if config.subgoal_peaks else None
            self.routes = Routes(config.landmarks, state_size) if config.landmarks else None
            self.poser = Poser(latent_size, chunk_size, config.poser_width) if config.poser_width else None
            self.retreat = Retreat(chunk_size) if config.retreats else None

    @property
    def pictured_readings(self) -> int:
        return self.spec.reading_size if self.config.has_context and self.config.encoder == "robust" else 0

    @property
    def dynamics(self) -> Dynamics:
        return self.final_predictor

    def state(self, latent: Tensor, readings: Tensor, past_actions: Tensor, known: Tensor) -> Tensor:
        if not self._has_context or not (self.config.plan_with_past or self.body.readings):
            return latent
        return self.body(latent, readings, past_actions, known if self.config.plan_with_past else 0 * known)

    def arrival(self, latent: Tensor, goal: Tensor) -> Tensor | None:
        """The chances (B, n) that the goal is 0, 1, … chunks away, and last that it is further."""
        return None if self.clock is None else self.clock(latent, goal).softmax(-1)

    def decider(self, planner: Planner) -> Decider:
        return Decider(planner, self.spec, self.state, self.arrival, self.config.reached_chance)

    def planners(self) -> dict[str, Planner]:
        config, networks = self.config, (self.final_head, self.final_predictor, self.bounds)
        horizons = tuple(sorted(set(config.horizons), reverse=True))
        horizon = HorizonPlanner(*networks, horizons, config.cost_per_chunk, config.choose_every)
        planners: dict[str, Planner] = {}
        if self.clock:
            direct: dict[str, Planner] = {"paced": PacedPlanner(*networks, config.pace)}
            direct["checked"] = replace(horizon, reads_budget=False)
            planners |= self._stitched(direct[config.planner]) if config.stitches else {}
            planners |= {config.planner: direct[config.planner]} | direct
        cem = CemPlanner(self.final_predictor, self.bounds)
        return planners | {"horizon": horizon, "inverse": InversePlanner(*networks), "cem": cem}

    def _stitched(self, direct: Planner) -> dict[str, Planner]:
        """The whole planner, and where it has subgoals, its mover alone."""
        config = self.config
        whole = StitchedPlanner(
            direct,
            self.final_predictor,
            self.bounds,
            *(self.things, self.mover, self.proposer, self.routes, self.poser, self.retreat),
            sizes=(self.encoder.latent_size, config.thing_size),
            tolerance=config.thing_tolerance,
            direct_chunks=config.direct_chunks,
            move_chunks=config.move_chunks,
            haste=config.haste,
            revised_steps=self.spec.actions.chunk_steps // 2 if config.second_look else 0,
            patience_chunks=config.patience_chunks,
        )
        alone = {"mover": replace(whole, proposer=None, routes=None)} if self.proposer or self.routes else {}
        return {"stitched": whole, **alone}
