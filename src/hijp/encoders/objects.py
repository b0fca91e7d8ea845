"""The object state: the part of a scene that stays where it is put, such as a block, but not the arm that moves it.

It has unit variance, seldom changes and yet tells scenes apart. A robot is nearly always moving, and what it handles
mostly rests, so no label is needed to separate them.
"""

import torch
from torch import Tensor

from hijp.nets.mlp import log_distance

IN_PLACE = 0.05
"""Object states with less than this `gap` between them are the same."""
MOVED = 4 * IN_PLACE
_LEAST_SQUARED_CHANGE, _LEAST_SQUARED_GAP = 3e-4, 1e-3
_NEAR_SHARE = 0.01  # With fewer neighbours the state follows the robot too, since that alone tells them apart.
_SMOOTH_WEIGHT, _SCALE_WEIGHT = 0.15, 0.05


def object_loss(states: Tensor, is_soon: Tensor) -> Tensor:
    """From the object states of 3n frames: n frames, n a chunk later, and n later ones, some of which are soon (n,).

    The logarithm of a change asks for no change at all where there is little, and forgives a real move. That of the
    distances to the nearest scenes keeps scenes apart, even those that differ in one switch.
    """
    mean, variance = states.mean(0), states.var(0).mean() + 1e-8
    states, off_scale = (states - mean) * variance.rsqrt(), variance.log().square() + mean.square().mean()
    first, second, later = states.chunk(3)
    changes = torch.stack([second - first, later - first]).square().mean(-1)
    weights = torch.stack([torch.ones_like(is_soon) / 2, is_soon]) / (len(is_soon) / 2 + is_soon.sum())
    unrest = (weights * (changes + _LEAST_SQUARED_CHANGE).log()).sum() / 2
    roughness = ((weights * changes).sum() + _LEAST_SQUARED_CHANGE).log()
    with torch.no_grad(), torch.autocast(states.device.type, enabled=False):
        is_own = torch.eye(len(first), dtype=torch.bool, device=states.device).repeat(1, 3)
        gaps = torch.cdist(first, states).masked_fill(is_own, torch.inf)
        near = gaps.topk(1 + int(_NEAR_SHARE * len(states)), largest=False).indices
    spread = log_distance(first[:, None] - states[near], _LEAST_SQUARED_GAP).mean()
    return unrest - spread + _SMOOTH_WEIGHT * roughness + _SCALE_WEIGHT * off_scale


def gap(first: Tensor, second: Tensor) -> Tensor:
    """The root mean square difference (..., 1) of rows (..., n)."""
    return (first - second).square().mean(-1, keepdim=True).sqrt()


def objects_of(objects: Tensor, latent: Tensor) -> Tensor:
    """A goal (..., D) that asks only for an object state (..., T). All else in it is as in the present `latent`."""
    return torch.cat([objects.expand(*latent.shape[:-1], -1), latent[..., objects.shape[-1] :]], -1)


def settled(goal: Tensor, state: Tensor, object_size: int, tolerance: Tensor | float = IN_PLACE) -> Tensor:
    """A goal (..., D) that takes the object state of `state` (..., S) if that is near its own.

    The policy then knows to leave the objects alone, and only to pose the robot.
    """
    wanted, present = goal[..., :object_size], state[..., :object_size]
    objects = present.where(gap(wanted, present) < tolerance, wanted)
    return torch.cat([objects, goal[..., object_size:].expand(*objects.shape[:-1], -1)], -1)
