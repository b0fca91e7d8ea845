"""A trained model: what a user plans with."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from hijp.core.errors import look_up
from hijp.core.images import as_frames, resize
from hijp.methods.base import Method
from hijp.planning.controller import Controller, Plan

_PIXELS_AT_ONCE = 256 * 64 * 64


class Model:
    """Plans from a picture to a goal picture. Pictures are uint8 RGB (H, W, 3) of any size, or batches of them."""

    def __init__(self, method: Method, training: dict[str, Any], folder: Path | None = None) -> None:
        self.folder = folder
        self.method = method.eval()
        self.spec = method.spec
        self.training = training
        """How the model was trained: its data, seed, steps, time and last validation."""
        self.planners = method.planners() | method.floors()
        self.default_planner = next(iter(self.planners))

    def plan(
        self,
        observation: np.ndarray,
        goal: np.ndarray,
        planner: str | None = None,
        *,
        position: np.ndarray | None = None,
        seed: int = 0,
    ) -> Plan:
        """Plan once. `planner` and `seed` are as for `controller`, and `position` as for a controller's call."""
        return self.controller(goal, planner, seed=seed).plan(observation, position)

    def controller(
        self,
        goal: np.ndarray,
        planner: str | None = None,
        *,
        budget_steps: int | None = None,
        execute_chunks: int | None = None,
        seed: int = 0,
    ) -> Controller:
        """A function to call with the observation at every step, which returns that step's action.

        Args:
            goal: The picture to reach. A batch of goals gives a batch controller.
            planner: One of `self.planners`.
            budget_steps: The steps that the episode may take, for planners that weigh short ways against long.
            execute_chunks: Replan after this many chunks, in place of the planner's own number.
            seed: For planners that sample.
        """
        chosen = look_up(self.planners, planner or self.default_planner, "planner")
        return Controller(
            self._latents,
            chosen,
            self.spec,
            goal,
            budget_steps=budget_steps,
            execute_chunks=execute_chunks,
            seed=seed,
            context_frames=self.method.context_frames,
        )

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """The latent (D,) of a picture, or the latents (B, D) of a batch."""
        latents = self._latents(resize(as_frames(pictures, "picture"), self.spec.image_size)).cpu().numpy()
        return latents if np.ndim(pictures) == 4 else latents[0]

    def _latents(self, frames: np.ndarray) -> torch.Tensor:
        return encode_frames(self.method, frames)


@torch.inference_mode()
def encode_frames(method: Method, frames: np.ndarray) -> torch.Tensor:
    """Encode any number of frames (N, H, W, 3) of the model's size, a cache-sized slice at a time."""
    device = method.device
    count = 256 if device.type != "cpu" else max(1, min(256, _PIXELS_AT_ONCE // method.spec.image_size**2))
    slices = (frames[start : start + count] for start in range(0, len(frames), count))
    return torch.cat([method.encoder(torch.from_numpy(each.copy()).to(device)) for each in slices])
