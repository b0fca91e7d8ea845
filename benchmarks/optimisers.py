"""Train the default recipe briefly with SOAP and with AdamW, and score both on validation problems, in one run.

python benchmarks/optimisers.py DATA [--steps 4000] [--longer 1.2]

DATA is a simulated task's. A step of AdamW is quicker, so it gets `--longer` times as many.
"""

import argparse
import tempfile

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.progress import quiet
from hijp.results.comparison import mean_success


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--longer", type=float, default=1.2)
    given = parser.parse_args()
    print(describe_machine())
    print("| Optimiser | Steps | Processor seconds | Success, % | Problems |\n|---|--:|--:|--:|--:|")
    for optimiser, steps in {"soap": given.steps, "adamw": round(given.longer * given.steps)}.items():
        with tempfile.TemporaryDirectory() as out, quiet():
            model = hijp.train(given.data, out, steps=steps, settings={"optimiser": optimiser})
            success = mean_success([hijp.evaluate(model, given.data, split="validation", episodes=100)])
        score = f"{success.value:.1f} ({success.low:.1f} to {success.high:.1f})"
        print(f"| {optimiser} | {steps} | {model.training['processor_seconds']:.0f} | {score} | {success.episodes} |")


if __name__ == "__main__":
    main()
