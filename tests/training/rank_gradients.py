"""Under torchrun or alone: save every method's losses and gradients on one batch, as the first rank sees them."""

import sys

import numpy as np
import torch

import hijp
from hijp.methods.batches import Windows
from hijp.model.registry import METHODS
from hijp.training.batches import Batches
from hijp.training.stepper import Stepper
from hijp.training.team import join_team
from hijp.training.train import new_method
from hijp.training.transitions import TransitionBatches, TransitionSource

SETTINGS = {"encoder_channels": (8,), "encoder_width": 16, "batch_windows": 5, "window_frames": 4}


def main(data, out):
    dataset, found = hijp.open_dataset(data), {}
    with join_team(torch.device("cpu")) as team:
        for name, kind in METHODS.items():
            if name == "dino-wm":  # Its predictor needs no real features here, and so no download.
                config = kind.configure("smoke", {})
                kind = type("Offline", (kind,), {"new_encoder": _wide_encoder})
            elif name == "recipe":
                config = kind.sized(kind.configure("smoke", {"cached_pictures": 100}), dataset)
            else:
                config = kind.configure("smoke", SETTINGS)
            method = new_method(kind, config, dataset, 0).on(team.device)
            for stage in method.stages():
                shape = (len(dataset.frames), method.encoder.latent_size)
                cached = None if stage.batches is Windows else np.random.default_rng(0).random(shape, np.float32)
                if name == "recipe":
                    batches = TransitionBatches(stage, TransitionSource(method, dataset, 0))
                else:
                    batches = Batches(stage, method, dataset, cached)
                batch = next(batches.for_steps(0, range(1)))
                losses = Stepper(method, stage, 0, False).gradients(0, batch)
                gradients = {key: each.grad for key, each in stage.trained.named_parameters() if each.grad is not None}
                found |= {f"{name} {stage.name} {key}": each.clone() for key, each in (losses | gradients).items()}
        if team.writes:
            torch.save(found, out)


def _wide_encoder(method):
    return METHODS["hijp"](method.spec, METHODS["hijp"].configure("smoke", {"latent_size": 2 * 384})).encoder


if __name__ == "__main__":
    main(*sys.argv[1:])
