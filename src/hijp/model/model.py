"""A trained model: what a user plans with."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import look_up
from hijp.methods.base import Method
from hijp.model.engine import Engine
from hijp.planning.controller import Controller, Plan
from hijp.runtime.hijp_runtime import Goal, Pictures


class Model:
    """Plans from a picture to a goal picture.

    A picture is uint8 RGB (H, W, 3) of any size, or a batch of them, or {camera: picture} for several cameras.
    """

    def __init__(self, method: Method, training: dict[str, Any], folder: Path | None = None) -> None:
        self.folder = folder
        self.method = method.eval()
        self.spec = method.spec
        self.training = training
        """How the model was trained: its data, seed, steps, time and last validation."""
        self.planners = method.planners() | method.floors()
        self.default_planner = next(iter(self.planners))
        self.use_graphs(True)

    def use_graphs(self, fast: bool) -> None:
        """Choose between ONNX graphs, which are the default where onnxruntime is installed, and plain torch.

        A graph calls no hook, and keeps the weights that it was traced with. Call this again after changing them.
        """
        self.engine = Engine(self.method, fast)

    @property
    def typical_goal(self) -> Pictures | None:
        """A typical last frame of the training episodes. With several labels, it is the goal of just one of them."""
        frame = self.method.typical_goal
        return None if frame is None else self.engine.streams.by_camera(frame.numpy())

    @property
    def goals(self) -> dict[str, Pictures]:
        """For each label of the training episodes, a typical last frame."""
        return dict(self.engine.streams.goals)

    @cached_property
    def for_datasets(self) -> "Model":
        """This model for what a dataset stores: cropped pictures, and unwrapped joints in the actions' order."""
        spec = self.spec
        logged = None if spec.actions.relative else spec.logged_position
        is_in_order = not spec.logged_position or spec.logged_position.order == list(range(spec.logged_position.width))
        if not (spec.wraps or spec.crops) and (logged or is_in_order):
            return self
        method = copy(self.method)
        method.spec = replace(spec, logged_position=logged, wraps=[], crops={})
        return Model(method, self.training, self.folder)

    def plan(
        self,
        observation: Pictures,
        goal: Goal,
        planner: str | None = None,
        *,
        position: np.ndarray | None = None,
        inputs: Mapping[str, np.ndarray] | None = None,
        past_actions: np.ndarray | None = None,
        seed: int = 0,
        guarded: bool = True,
    ) -> Plan:
        """Plan once. `planner` and `seed` are as for `controller`, and the rest as for a controller's call.

        With `guarded=False` it is the planner's own proposal, which is for study and not for a robot.
        """
        controller = self._controller(goal, planner, seed=seed)
        return controller.plan(observation, position, inputs=inputs, past_actions=past_actions, guarded=guarded)

    def controller(
        self,
        goal: Goal,
        planner: str | None = None,
        *,
        budget_steps: int | None = None,
        execute_chunks: int | None = None,
        seed: int = 0,
    ) -> Controller:
        """A function to call with the observation at every step, which returns that step's action.

        Args:
            goal: The picture to reach, its file's `Path`, or one of the labels in `goals`. It may leave out cameras.
                A batch of pictures gives a batch controller. A list of labels or paths is a sequence of goals.
            planner: One of `self.planners`.
            budget_steps: The steps that the episode may take, for planners that read it. The default one does not.
            execute_chunks: Replan after this many chunks, in place of the planner's own number.
            seed: For planners that sample.
        """
        options = {"budget_steps": budget_steps, "execute_chunks": execute_chunks, "seed": seed}
        return self._controller(goal, planner, **options).prepare()

    def encode(self, pictures: Pictures) -> np.ndarray:
        """The latent (D,) of a picture, or the latents (B, D) of a batch."""
        engine = self.engine
        cameras, is_batch = engine.streams.pictures(pictures, "picture")
        latents = engine.look(engine.streams.frames(cameras))[0]
        return latents if is_batch else latents[0]

    def _controller(self, goal: Goal, planner: str | None, **options: Any) -> Controller:
        chosen = look_up(self.planners, planner or self.default_planner, "planner")
        return Controller(self.engine, chosen, self.spec, goal, context_frames=self.method.context_frames, **options)
