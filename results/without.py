"""Evaluate the planner `stitched` with one part left out, on 250 problems.

python results/without.py PART MODEL GOALS OUT
"""

import argparse
from dataclasses import replace

import hijp

PARTS = {"poser": {"poser": None}, "second-look": {"revised_steps": 0}, "retreat": {"retreat": None}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    for name in ("model", "goals", "out"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    model, planner = hijp.load(arguments.model), f"no-{arguments.part}"
    model.planners[planner] = replace(model.planners["stitched"], **PARTS[arguments.part])
    hijp.evaluate(model, planner=planner, goals=arguments.goals, episodes=250, out=arguments.out)


if __name__ == "__main__":
    main()
