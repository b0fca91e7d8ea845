"""The method `recipe`: HIJP's three networks and a temporal distance, trained on hindsight goals in stages.

1. `represent` trains the encoder, the policy and the temporal distance end to end, on augmented pictures.
2. `control` freezes the keypoints, adds the predictor, and goes on with larger batches at a small share of the cost.

Where the recipe plans far, `teach` first learns a short latent from clean pictures, and `objects` puts an object state
before it. `represent` only distils both into the encoder, and `propose` learns waypoints among the object states.

A *latent* (D,) is what the encoder makes of a frame. A *state* (D + R,) is a latent and then the robot's standardised
readings, which a goal picture cannot fix.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.errors import look_up
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.encoders.keypoints import KeypointEncoder
from hijp.encoders.objects import objects_of, settled
from hijp.encoders.teacher import Teacher
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Approach, EncodedTransitions, Moves, SummarisedTransitions, Transitions
from hijp.methods.config import Config
from hijp.nets.body import Body
from hijp.nets.mlp import Clock, Predictor
from hijp.nets.ranks import spread
from hijp.planning.base import Dynamics, Planner
from hijp.planning.cem import CemPlanner
from hijp.planning.deciding import Decider
from hijp.planning.inverse import InversePlanner
from hijp.planning.paced import PacedPlanner
from hijp.recipe.config import HORIZON_CHUNKS, PRESETS, RecipeConfig, sized
from hijp.recipe.planner import LookaheadPlanner
from hijp.recipe.policy import Policy
from hijp.recipe.teaching import LOSS_WEIGHTS as TEACHING_WEIGHTS
from hijp.recipe.teaching import teaching_losses
from hijp.recipe.waypoints import Waypoints

_LOSS_WEIGHTS = {"inverse": 1.0, "prediction": 0.3, "distance": 0.05, "readings": 1.0, "strangeness": 0.05}
_LOSS_WEIGHTS |= {"distillation": 10.0}
_TEACHING_SHARE, _MOST_TEACHING_STEPS = 0.1, 4000  # These shares are of `control_steps`.
_PROPOSING_SHARE, _MOST_PROPOSING_STEPS = 0.35, 6000
_LEAST_SQUARED_ERROR = 1e-4
_FAMILIAR_SHARE, _STRANGENESS_LIMITS = 0.998, (2.0, 5.0)
_SUBTLE_SHARE, _SPOILT_LIMIT_SHARE = 0.1, 0.35
_ARRIVING_SHARE, _REACHED_CHANCES = 0.95, (0.02, 0.5)
_LEAST_CHANCE_OF_ONE_EPISODE = 0.3
_REACHED_CHANCE_IN_PLAY = 0.01  # Play has no ends to calibrate on, and plenty of it makes the temporal distance sharp.


class Agent(Method):
    """The networks, their losses and the planners."""

    name = "recipe"
    config_type = RecipeConfig
    mends = True
    config: RecipeConfig
    encoder: KeypointEncoder
    moving_readings: Tensor
    reached_chance: Tensor

    def __init__(self, spec: DataSpec, config: RecipeConfig) -> None:
        super().__init__(spec, config)
        self.body = Body(spec)
        size, half_width = self.encoder.latent_size, (config.width or 0) // 2
        self.predictor = Predictor(size + spec.reading_size, spec.actions.chunk_size, half_width, config.blocks)
        self.policy = Policy(spec, config, self.encoder.scene_size)
        self.distance = Clock(size, half_width, HORIZON_CHUNKS + 1)
        self.waypoints = Waypoints(config.object_size) if config.object_size else None
        # A parked joint's jitter, once standardised, would look like motion.
        moves = [not parked for reading in spec.readings for parked in reading.parked]
        self.register_buffer("moving_readings", torch.tensor(moves, dtype=torch.float32), persistent=False)
        reached_chance = _REACHED_CHANCE_IN_PLAY if config.object_size else _REACHED_CHANCES[1]
        self.register_buffer("reached_chance", torch.tensor(reached_chance))

    def new_encoder(self) -> KeypointEncoder:
        config, spec = self.config, self.spec
        trunk = str(config.trunk), str(config.architecture)
        sizes = config.encoder_width or 0, config.keypoints or 0, config.colours or 0
        far = config.projected_size or 0, config.object_size or 0, spec.actions.chunk_size
        return KeypointEncoder(*trunk, spec.camera_count, *sizes, spec.reading_size, *far)

    @classmethod
    def configure(cls, preset: str, changes: Mapping[str, Any], steps: int | None = None) -> Config:
        """It takes nothing from the other methods' presets."""
        config = with_changes(RecipeConfig(), look_up(PRESETS, preset, "preset") | dict(changes))
        return config if steps is None else config.with_steps(steps)

    @classmethod
    def sized(cls, config: Config, dataset: Dataset) -> RecipeConfig:
        assert isinstance(config, RecipeConfig)
        return sized(config, dataset)

    # Learning

    def stages(self) -> list[Stage]:
        config, steps = self.config, self.config.stage_steps()
        end_to_end = [self.encoder, self.policy, self.distance]
        if config.prediction_weight:
            end_to_end.append(self.predictor)
        represent = Stage(
            name="represent",
            batches=Transitions,
            batch_size=config.batch or 0,
            window_frames=2,
            steps=steps["steps"],
            learning_rate=config.learning_rate,
            trained=nn.ModuleList(end_to_end),
            losses=self.represent_losses,
            weights=_LOSS_WEIGHTS | {"prediction": config.prediction_weight or 0.0},
            watched=("inverse",),
            calibrate=self.limit_strangeness,
        )
        control = Stage(
            name="control",
            batches=EncodedTransitions,
            batch_size=config.control_batch or 0,
            window_frames=2,
            steps=steps["control_steps"],
            learning_rate=config.learning_rate,
            trained=nn.ModuleList(
                filter(None, [self.encoder.proprioception, self.predictor, self.policy, self.distance])
            ),
            losses=self.control_losses,
            weights=_LOSS_WEIGHTS,
            watched=("inverse",),
            calibrate=self.limit_reached,
        )
        if self.encoder.teacher and self.waypoints:
            return self._planning_far(represent, control, self.encoder.teacher, self.waypoints)
        return [represent, control]

    def _planning_far(self, represent: Stage, control: Stage, teacher: Teacher, waypoints: Waypoints) -> list[Stage]:
        """The three further stages work on cached numbers as `control` does, and take their steps from it."""
        teach = replace(
            control,
            name="teach",
            batches=SummarisedTransitions,
            steps=min(int(_TEACHING_SHARE * control.steps), _MOST_TEACHING_STEPS),
            trained=teacher,
            losses=partial(teaching_losses, teacher, with_objects=False),
            weights=TEACHING_WEIGHTS,
            calibrate=None,
        )
        objects = replace(teach, name="objects", losses=partial(teaching_losses, teacher, with_objects=True))
        propose = replace(
            control,
            name="propose",
            batches=Moves,
            steps=min(int(_PROPOSING_SHARE * control.steps), _MOST_PROPOSING_STEPS),
            trained=waypoints,
            losses=waypoints.losses,
            weights={"waypoint": 1.0},
            watched=("waypoint",),
            calibrate=waypoints.survey,
        )
        represent = replace(represent, trained=self.encoder, watched=("distillation",))
        control = replace(control, steps=control.steps - teach.steps - objects.steps - propose.steps)
        return [teach, objects, represent, propose, control]

    def represent_losses(self, batch: Transitions, generator: torch.Generator) -> dict[str, Tensor]:
        """The losses on goals, or on the teacher's latents, and one that learns which pictures are strange."""
        keypoints, strangeness = self.read(batch.views)
        count = len(batch.shown)
        # A hypersphere classifier (Ruff et al., arXiv 2006.00339): usual pictures go to the centre, all others outside.
        usual, spoilt = strangeness[:count], strangeness[count:]
        loss = ((usual + 1).sqrt() - 1).mean() - 0.3 * (1e-6 - torch.expm1(-spoilt)).log().mean()
        states = self._states(self.encoder.latents(keypoints[:count], batch.shown), batch)
        if batch.targets is not None:
            errors = (states[:, : self.encoder.scene_size] - batch.targets).square().mean(1)
            return {
                "distillation": (errors + _LEAST_SQUARED_ERROR).sqrt().mean(),
                **self._readings_loss(states),
                "strangeness": loss,
            }
        losses = self._goal_losses(states, batch) | {"strangeness": loss}
        if self.config.prediction_weight:
            losses["prediction"] = self._prediction_loss(states, batch)
        return losses

    def control_losses(self, batch: Transitions, generator: torch.Generator) -> dict[str, Tensor]:
        """The losses on goals, and the predictor's."""
        states = self._states(spread(self.cached_latents, batch.views[0], batch.shown), batch)
        prediction = self._prediction_loss(states.detach(), batch)
        jitter = F.pad(batch.jitter, (0, states.shape[1] - batch.jitter.shape[1]))
        return self._goal_losses(states + jitter, batch) | {"prediction": prediction}

    def _prediction_loss(self, states: Tensor, batch: Transitions) -> Tensor:
        """The target has no gradient, or the loss would shrink the latents."""
        now, after, _ = states.chunk(3)
        reached = now.lerp(after, batch.goal_shares[: len(now)])  # Toward a goal part of the way, the chunk is shorter.
        return F.l1_loss(spread(self.predictor, now, batch.chunk), reached.detach())

    def cached_latents(self, view: Tensor, shown: Tensor | None = None) -> Tensor:
        """After the first stage a view is latents (N, D) if there is a projection, and else keypoints (N, V, K)."""
        return view if self.encoder.projection else self.encoder.latents(view, shown)

    def _states(self, latents: Tensor, batch: Transitions) -> Tensor:
        return torch.cat([latents, batch.readings * self.moving_readings], 1)

    def _goal_losses(self, states: Tensor, batch: Transitions) -> dict[str, Tensor]:
        """Each loss, unweighted, from the states (3n, D + R) of a batch's frames."""
        count, size = len(batch.chunk), self.encoder.latent_size
        latents, scene = states[:, :size], self.encoder.scene_size
        goals = latents[: 2 * count].lerp(latents[batch.goals], batch.goal_shares)
        # A goal's keypoints would tell the policy which episode it is in, so they may be another's that ends alike.
        shown_scenes = latents[: 2 * count, :scene].lerp(latents[batch.shown_goals, :scene], batch.goal_shares)
        shown_goals = torch.cat([shown_scenes, goals[:, scene:]], 1)
        shown_goals = self._as_asked(shown_goals, latents[: 2 * count], batch.objects_only)
        horizons = batch.chunks_to_go.clamp(min=1) * batch.is_timed
        anchors = states[: 2 * count] + F.pad(batch.strays, (size, 0))
        before = latents[:count].repeat(2, 1)  # Half of the anchors seem to stand still, as a robot does at first.
        mixture = self.policy.mixture(spread(self.policy, anchors, shown_goals, horizons, before), anchors)
        weights = batch.is_taught * self.policy.error_weights * (2 * count / batch.is_taught.sum().clamp(min=1))
        losses = {"inverse": mixture.loss(((mixture.values - batch.actions[:, None]).abs() * weights[:, None]).sum(2))}

        starts = torch.cat([latents[: 2 * count], latents[count : 2 * count]])
        ends = torch.cat([goals, latents[2 * count :].roll(1, 0)])
        ends = self._as_asked(ends, starts, torch.cat([batch.objects_only, batch.objects_only[count:]]))
        chunks_to_go = torch.cat([batch.chunks_to_go, batch.chunks_to_other_goal])
        losses["distance"] = F.cross_entropy(spread(self.distance, starts, ends), chunks_to_go)
        return losses | self._readings_loss(states)

    def _readings_loss(self, states: Tensor) -> dict[str, Tensor]:
        pictured, readings = states[:, self.encoder.scene_size :].tensor_split(2, 1)
        return {"readings": F.l1_loss(pictured, readings)} if self.pictured_readings else {}

    def _as_asked(self, goals: Tensor, latents: Tensor, objects_only: Tensor) -> Tensor:
        size = self.config.object_size
        if not size:
            return goals
        return objects_of(goals[:, :size], latents).where(objects_only[:, None], self._settled(goals, latents))

    def _settled(self, goal: Tensor, state: Tensor) -> Tensor:
        return settled(goal, state, size) if (size := self.config.object_size) else goal

    def read(self, views: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Keypoints and strangeness. A frozen trunk's views are its features in bfloat16, and else they are pixels."""

        def read_rows(*views: Tensor) -> Tensor:
            if not self.encoder.trunk.is_frozen:
                features = self.encoder.features(views[0].flatten(0, 1))
            elif torch.is_autocast_enabled(views[0].device.type):
                features = list(views)
            else:
                features = [maps.float() for maps in views]
            keypoints, strangeness = self.encoder.read(features)
            return torch.cat([keypoints, strangeness[..., None]], 2)

        found = spread(read_rows, *views)
        return found[..., :-1], found[..., -1]

    def limit_strangeness(self, batches: Iterable[Transitions]) -> None:
        """Let nearly all held-out pictures pass, and whatever is far less strange than even a subtly spoilt one.

        A few held-out episodes show only some of the sound pictures that a robot will meet. The usual spoilt picture is
        no guide, since a covered lens can be ten times as strange as BGR in a scene with little colour.
        """
        found = [(self.read(batch.views)[1], len(batch.shown)) for batch in batches]
        usual = torch.cat([strangeness[:count] for strangeness, count in found])
        spoilt = torch.cat([strangeness[count:] for strangeness, count in found])
        limit = usual.quantile(_FAMILIAR_SHARE).clamp(*_STRANGENESS_LIMITS)
        self.encoder.strangeness_limit.copy_(limit.maximum(_SPOILT_LIMIT_SHARE * spoilt.quantile(_SUBTLE_SHARE)))

    def limit_reached(self, approaches: Iterable[Approach]) -> None:
        """Set `reached_chance` as high as lets nearly all held-out episodes arrive at other episodes' ends."""
        peaks = []
        for approach in approaches:
            frames, goals = self.encoder.latents(approach.keypoints), self.encoder.latents(approach.goals)
            peaks.append(self.arrival(*torch.broadcast_tensors(frames[:, None], goals))[..., 0].amax(0))
        if peaks:
            # One odd episode must not lower it far, or the robot would stop short in all the others.
            chance = torch.cat(peaks).quantile(1 - _ARRIVING_SHARE).clamp(min=_LEAST_CHANCE_OF_ONE_EPISODE / len(peaks))
            self.reached_chance.copy_(chance.clamp(*_REACHED_CHANCES))

    # Acting

    @property
    def pictured_readings(self) -> int:
        return self.spec.reading_size

    @property
    def dynamics(self) -> Dynamics:
        return self.predictor

    def state(self, latent: Tensor, readings: Tensor, past_actions: Tensor, known: Tensor) -> Tensor:
        if not self.pictured_readings:
            return latent
        return torch.cat([latent, self.body.standardised(readings) * self.moving_readings], -1)

    def act(self, state: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None) -> Tensor:
        """The next chunk (..., C) on the way to the goal."""
        return self.policy.next_chunk(state, self._settled(goal, state), chunks_to_go).likeliest()

    def arrival(self, latent: Tensor, goal: Tensor) -> Tensor:
        """The chances (B, n) that the goal is 0, 1, … chunks away, and last that it is further."""
        return self.distance(latent, self._settled(goal, latent)).softmax(-1)

    def decider(self, planner: Planner) -> Decider:
        reached_chance = self.config.reached_chance or float(self.reached_chance)
        return Decider(planner, self.spec, self.state, self.arrival, reached_chance)

    def planners(self) -> dict[str, Planner]:
        networks = (self.act, self.predictor, self.bounds)
        planners, pace = dict[str, Planner](), self.config.pace or 0.0
        if self.waypoints:
            sizes = self.encoder.latent_size, self.config.object_size or 0
            planners["lookahead"] = LookaheadPlanner(
                self.policy, self.predictor, self.arrival, self.waypoints, self.bounds, pace, *sizes
            )
        return planners | {
            "paced": PacedPlanner(*networks, pace),
            "inverse": InversePlanner(*networks),
            "cem": CemPlanner(self.predictor, self.bounds),
        }
