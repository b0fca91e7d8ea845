"""The default recipe's stages for goals that no episode demonstrated. They run on the frozen latents, in this order:

5. guide: a first code for the things, whose distances come from the actions.
6. things: a code for what stays where it is put, which leaves the robot out.
7. mover: a many-peaked head that takes the things to a given code. Its end also surveys the routes between scenes.
8. subgoals: where the things may next come to rest, on the way to a goal.
9. poser: a head that takes the robot to the goal's pose, and leaves the things alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError
from hijp.core.specs import ActionSpace
from hijp.methods.base import Stage
from hijp.methods.batches import Goals, LatentWindows, Moves, Poses
from hijp.methods.config import MAX_BLOCKS, MAX_STEPS, MAX_WIDTH
from hijp.methods.hijp import HijpConfig
from hijp.nets.guide import FORESEEN_CHUNKS, FURTHEST_GOAL, SPAN, Guide
from hijp.nets.mover import Mover, Poser, Proposer, Retreat
from hijp.nets.routes import Routes
from hijp.nets.things import Things, apart
from hijp.planning.base import Dynamics

WIDTH = 128
"""Of the networks of things and of subgoals."""
_WINDOWS, _WINDOW_FRAMES = 128, 4
_MOVE_BATCH, _SURVEYED_MOVES = 512, 32_768
_POSE_FRAMES = 9
_DRIFTED_SHARE = 0.7
_IDLE_PEAK_WEIGHT = 0.02


@dataclass(frozen=True)
class StitchingConfig(HijpConfig):
    """The settings of those stages, and of the planner `stitched`."""

    thing_size: int = 0  # Of the code for the things in a scene. Stitching needs it, a clock and an MLP g.
    things_weight: float = 0.0  # Of that code's loss in the first stage. It helps the encoder to find small things.
    guided_things: bool = False  # Take the code's distances from the actions, for scenes with things of several kinds.
    guide_steps: int = 3000  # Of the stage that learns those distances.
    things_steps: int = 1500  # Of the code's own stage.
    thing_tolerance: float = 0.1  # Codes nearer than this, in deviations, show the same scene.
    mover_steps: int = 6000  # Of the stage that trains the mover, the head whose goal is a code.
    mover_width: int = 192  # Of the mover.
    mover_blocks: int = 2  # Its residual blocks.
    mover_peaks: int = 8  # Its answers.
    mover_motion: bool = False  # Let it see the last picture too. It then dithers less, but may copy its own motion.
    mover_timed: bool = False  # Let each answer say how long its way takes, so that the quicker can be taken.
    haste: float = 0.25  # What each chunk of that time costs, beside the log of the answer's chance.
    mover_drift: float = 1.0  # Deviations of imagined error in the last chunk, which it learns to undo.
    move_share: float = 1.0  # Of its goals that are the end of the next move. The others are any later frame.
    move_chunks: int = 30  # The longest move, and the furthest of those goals.
    subgoal_peaks: int = 0  # Next moves to choose from, where several things must be moved in turn.
    subgoal_steps: int = 1500  # Of the stage that learns them.
    landmarks: int = 0  # Scenes in the graph of routes, for goals that need a detour. Allow one for each.
    poser_width: int = 0  # Of the poser, which takes the robot to the goal's pose after the mover. At 0, h does that.
    poser_steps: int = 3000  # Of its stage.
    second_look: bool = False  # Let the mover look again within each chunk, and revise the rest of it.
    retreats: bool = False  # Let go and try again where the mover lingers, as with a gripper closed on nothing.
    patience_chunks: int = 20  # After so long near the goal, the mover settles for one more tolerance.
    direct_chunks: int = 20  # `stitched` leaves the things to h for at most this long. At 0 the mover starts at once.

    limits: ClassVar = {
        "thing_size": (0, 256),
        "guide_steps": (0, MAX_STEPS),
        "things_steps": (0, MAX_STEPS),
        "thing_tolerance": (1e-3, 10),
        "mover_steps": (0, MAX_STEPS),
        "mover_width": (1, MAX_WIDTH),
        "mover_blocks": (1, MAX_BLOCKS),
        "mover_peaks": (1, 64),
        "move_share": (0, 1),
        "move_chunks": (1, 200),
        "subgoal_peaks": (0, 64),
        "subgoal_steps": (0, MAX_STEPS),
        "landmarks": (0, 2048),
        "poser_width": (0, MAX_WIDTH),
        "poser_steps": (0, MAX_STEPS),
        "patience_chunks": (1, 10_000),
        "direct_chunks": (0, 50),
    }

    def stitching_steps(self) -> dict[str, int]:
        used = {"guide_steps": self.guided_things, "things_steps": True, "mover_steps": True}
        used |= {"subgoal_steps": self.subgoal_peaks > 0, "poser_steps": self.poser_width > 0}
        return {name: getattr(self, name) for name, is_used in used.items() if is_used}


@dataclass(frozen=True)
class Stitching:
    """A method's networks for stitching, with their losses and stages."""

    config: StitchingConfig
    actions: ActionSpace
    predictor: Dynamics
    things: Things
    mover: Mover
    proposer: Proposer | None
    routes: Routes | None
    poser: Poser | None = None
    guide: Guide | None = None
    retreat: Retreat | None = None

    def __post_init__(self) -> None:
        if self.retreat and not self._adds_up.all():
            raise HijpError("retreats needs actions that are speeds, or positions to take offsets from. Set it false.")

    def guide_losses(self, batch: LatentWindows, generator: torch.Generator) -> dict[str, Tensor]:
        assert self.guide and batch.chunks is not None
        actions = batch.chunks[:, :FORESEEN_CHUNKS].unflatten(2, (-1, self.actions.size)).mean(2)
        return {"guide": self.guide.loss(batch.latents, actions, generator)}

    def things_losses(self, batch: LatentWindows, generator: torch.Generator) -> dict[str, Tensor]:
        if self.guide is None:
            return {"things": self.things.loss(batch.latents)}
        with torch.no_grad():
            guide = self.guide(batch.latents)
        return {"things": self.things.guided_loss(batch.latents, guide)}

    def mover_losses(self, batch: Moves, generator: torch.Generator) -> dict[str, Tensor]:
        with torch.no_grad():
            latent, chunk = self._drifted(batch, generator) if self.config.mover_drift else (batch.latent, batch.chunk)
            things = self.things(latent)
        answers = self.mover(latent, batch.motion, things, batch.goal)
        return {"mover": answers.loss(self.mover.errors(answers, chunk, batch.chunks_to_go))}

    def subgoal_losses(self, batch: Moves, generator: torch.Generator) -> dict[str, Tensor]:
        assert self.proposer
        answers = self.proposer(batch.things, batch.far_goal)
        errors = apart(answers.values, batch.next_rest[:, None])
        return {"subgoals": answers.loss(errors) + _IDLE_PEAK_WEIGHT * errors.mean()}

    def poser_losses(self, batch: Poses, generator: torch.Generator) -> dict[str, Tensor]:
        assert self.poser
        answers = self.poser(batch.latent, batch.goal)
        return {"poser": answers.loss((answers.values - batch.chunk[:, None]).abs().mean(-1))}

    def survey(self, batches: Iterable[Moves]) -> None:
        (batch,) = batches
        self.mover.usual_change.copy_(batch.motion.square().mean(1).sqrt().median())
        if self.retreat:
            assert batch.change is not None
            rest, known = torch.from_numpy(self.actions.held([0.0] * self.actions.size)), batch.has_earlier[:, 0] > 0
            self.retreat.survey(batch.earlier_chunk[known], batch.change[known], rest.to(batch.chunk))
        if self.routes:
            self.routes.survey(batch.next_rest, batch.rest_after, batch.chunks_between)

    def _drifted(self, batch: Moves, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """A clean log shows no way back to its path. Imagine last chunks that strayed, and ask for their undoing."""
        latent, chunk = batch.latent.clone(), batch.chunk.clone()
        count, taken = int(_DRIFTED_SHARE * len(chunk)), batch.earlier_chunk
        sizes = torch.rand(count, 1, generator=generator)
        error = (sizes * torch.randn(count, self.actions.size, generator=generator)).to(chunk)
        error = self.config.mover_drift * error.repeat(1, self.actions.chunk_steps) * batch.has_earlier[:count]
        both = torch.cat([taken[:count] + error, taken[:count]])
        strayed, logged = self.predictor(batch.earlier[:count].repeat(2, 1), both).chunk(2)
        latent[:count] += (strayed - logged)[:, : latent.shape[1]]
        chunk[:count] -= error * self._adds_up.to(chunk)
        return latent, chunk

    @property
    def _adds_up(self) -> Tensor:
        """(C,), 0 for an action that names a place: the same one leads there from wherever the robot has strayed."""
        held = self.actions.held_at_rest or [False] * self.actions.size
        return torch.tensor([bool(self.actions.relative) or not each for each in held]).repeat(self.actions.chunk_steps)

    def stages(self) -> list[Stage]:
        config = self.config
        things = Stage(
            name="things",
            batches=LatentWindows,
            batch_size=_WINDOWS,
            window_frames=_WINDOW_FRAMES,
            steps=config.things_steps,
            learning_rate=config.learning_rate,
            trained=self.things,
            losses=self.things_losses,
            weights={"things": 1.0},
        )
        mover = replace(
            things,
            name="mover",
            batches=Moves,
            batch_size=_MOVE_BATCH,
            window_frames=config.move_chunks + 1,
            steps=config.mover_steps,
            trained=self.mover,
            losses=self.mover_losses,
            weights={"mover": 1.0},
            goals=Goals(move_share=config.move_share, thing_tolerance=config.thing_tolerance),
            calibrate=self.survey,
            calibration_size=_SURVEYED_MOVES,
            surveyed=tuple(each for network in (self.routes, self.retreat) if network for each in network.buffers()),
        )

        def like(stage: Stage, name: str, network: nn.Module, steps: int, losses: Any) -> Stage:
            stage = replace(stage, calibrate=None, surveyed=())
            return replace(stage, name=name, steps=steps, trained=network, losses=losses, weights={name: 1.0})

        stages = [things, mover]
        if self.guide:
            guide = like(things, "guide", self.guide, config.guide_steps, self.guide_losses)
            stages.insert(0, replace(guide, batch_size=2 * _WINDOWS, window_frames=FURTHEST_GOAL + SPAN + 1))
        if self.proposer:
            stages.append(like(mover, "subgoals", self.proposer, config.subgoal_steps, self.subgoal_losses))
        if self.poser:
            poser = like(mover, "poser", self.poser, config.poser_steps, self.poser_losses)
            stages.append(replace(poser, batches=Poses, window_frames=_POSE_FRAMES))
        return stages
