"""Score a TwoRoom or PushT model with our evaluator and with stable-worldmodel's, on the same problems.

python benchmarks/swm_agreement.py MODEL DATA [--episodes 100]

It needs stable-worldmodel 0.1.1 with pygame, shapely and imageio. That evaluator reads the problems from our HDF5
export of DATA, and steps, draws and judges in its own environment.
"""

import argparse
import tempfile
from pathlib import Path

import stable_worldmodel as swm
from stable_worldmodel.data.formats.hdf5 import HDF5Dataset

import hijp

ENVIRONMENTS = {"tworoom": "swm/TwoRoom-v1", "pusht": "swm/PushT-v1"}
SET_UP = [
    {"method": "_set_state", "args": {"state": {"value": "state"}}},
    {"method": "_set_goal_state", "args": {"goal_state": {"value": "goal_state"}}},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    model = hijp.load(arguments.model, "cpu")
    record = hijp.evaluate(model, arguments.data, episodes=arguments.episodes, split=arguments.split)
    print("| Tier | Problems | Ours solves | stable-worldmodel's solves |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        dataset = HDF5Dataset(path=hijp.export(arguments.data, Path(folder, "data.h5")))
        for name, tier in record["tiers"].items():
            budget, shape = tier["budget_steps"], (model.spec.image_size,) * 2
            world = swm.World(ENVIRONMENTS[model.spec.task], tier["episodes"], shape, max_episode_steps=2 * budget)
            world.set_policy(hijp.SwmPolicy(model, budget_steps=budget))
            result = world.evaluate(
                dataset=dataset,
                episodes_idx=tier["outcomes"]["episode"],
                start_steps=tier["outcomes"]["start_step"],
                goal_offset=tier["goal_offset_steps"],
                eval_budget=budget,
                callables=SET_UP,
            )
            world.close()
            print(f"| {name} | {tier['episodes']} | {tier['successes']} | {result['episode_successes'].sum()} |")


if __name__ == "__main__":
    main()
