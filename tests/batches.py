"""Tiny untrained methods, and a batch for them."""

import torch
from support import TINY

from hijp.core.specs import ActionSpace, DataSpec
from hijp.methods.batches import Windows
from hijp.methods.hijp import Hijp

SPEC = DataSpec(16, ActionSpace([0, 0], [1, 1], [-1, -1], [1, 1], 5))


def build(kind=Hijp, **settings):
    torch.manual_seed(0)
    return kind(SPEC, kind.configure("smoke", TINY | settings))


def windows(lengths=(4, 4, 2, 3)):
    generator = torch.Generator().manual_seed(1)
    frames = torch.randint(256, (4, 4, 16, 16, 3), dtype=torch.uint8, generator=generator)
    return Windows(frames, torch.randn(4, 3, 10, generator=generator), torch.tensor(lengths))


def reached(method, loss):
    loss.backward()
    weights = method.named_parameters()
    return {name.split(".")[0] for name, weight in weights if weight.grad is not None and weight.grad.any()}
