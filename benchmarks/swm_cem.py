"""Time our CEM against stable-worldmodel's solver, both 300 × 30 on the same predictor and latents, in one run.

python benchmarks/swm_cem.py MODEL

It needs stable-worldmodel 0.1.1 and imageio. That solver is timed at several batch sizes, and its fastest is reported.
"""

import argparse
import contextlib
import io
from collections.abc import Callable
from functools import partial

import numpy as np
import stable_worldmodel as swm
import torch
from gymnasium.spaces import Box
from timing import in_turns
from torch import Tensor

import hijp
from hijp.core.hardware import describe_machine
from hijp.planning.base import Query
from hijp.planning.cem import CemPlanner


class Cost:
    """The squared distance from the goal at the end of a rollout, as that solver asks for it."""

    def __init__(self, planner: CemPlanner) -> None:
        self.predictor = planner.predictor

    def get_cost(self, info: dict[str, Tensor], candidates: Tensor) -> Tensor:
        latent = info["latent"].flatten(0, 1)
        for chunk in candidates.flatten(0, 1).unbind(1):
            latent = self.predictor(latent, chunk)
        return (latent.view_as(info["goal"]) - info["goal"]).square().sum(-1)


def their_search(ours: CemPlanner, query: Query, batch_size: int) -> Callable[[], object]:
    solver = swm.solver.CEMSolver(Cost(ours), batch_size, ours.samples, n_steps=ours.iterations, topk=ours.elites)
    episodes, config = len(query.latent), swm.PlanConfig(ours.horizon_chunks, ours.horizon_chunks)
    solver.configure(action_space=Box(-1, 1, (episodes, len(ours.bounds.low))), n_envs=episodes, config=config)
    return partial(solver.solve, {"latent": query.latent, "goal": query.goal})


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    model = hijp.load(parser.parse_args().model, "cpu")
    ours, size = model.method.planners()["cem"], model.spec.image_size
    pictures = np.random.default_rng(0).integers(256, size=(100, size, size, 3), dtype=np.uint8)
    latents, goals = model.method.encoder(torch.from_numpy(pictures)).chunk(2)
    print(describe_machine(), f"{torch.get_num_threads()} threads")
    print("| Episodes | Ours, ms | stable-worldmodel's, ms | Theirs over ours |\n|---|---|---|---|")
    for episodes, batch_sizes in ((1, [1]), (50, [1, 4, 50])):
        query = Query(latents[:episodes], goals[:episodes], range(episodes))
        works = {0: partial(ours, query)} | {each: their_search(ours, query, each) for each in batch_sizes}
        with contextlib.redirect_stdout(io.StringIO()):
            own, *others = in_turns(works, 15 if episodes == 1 else 3).values()
        theirs = min(others)
        print(f"| {episodes} | {1e3 * own:,.1f} | {1e3 * theirs:,.1f} | {theirs / own:.2f}× |")


if __name__ == "__main__":
    main()
