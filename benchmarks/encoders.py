"""Time the encoding of one frame in onnxruntime on one thread, for several models in one run.

python benchmarks/encoders.py MODEL [MODEL ...]
"""

import sys
from functools import partial

import numpy as np
from timing import in_turns

import hijp
from hijp.core.hardware import describe_machine

if __name__ == "__main__":
    works = {}
    for name in sys.argv[1:]:
        model = hijp.load(name, "cpu")
        frames = np.random.default_rng(0).integers(256, size=(1, *model.spec.frame_shape), dtype=np.uint8)
        works[name, model.method.config.encoder] = partial(model.engine.look_graph(), 1, frames=frames)
    print(describe_machine())
    for (name, encoder), seconds in in_turns(works).items():
        print(f"{name}, {encoder}: {1e3 * seconds:.2f} ms")
