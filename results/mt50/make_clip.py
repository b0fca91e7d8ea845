"""Draw docs/media/metaworld.gif: one model on every third of the fifty tasks, from the first start that is scored.

.venv-lerobot/bin/python results/mt50/make_clip.py runs/metaworld/model

A green frame marks a success. An episode that has none is shown all the same, up to the clip's end.
"""

import sys

import numpy as np
from hijp_rigs.commands import tasks_named
from hijp_rigs.rig import FIRST_SCORING_SEED
from hijp_rigs.score import act, rig_for
from PIL import Image

import hijp

ROWS, COLUMNS, STEPS, EVERY_STEPS = 3, 5, 180, 4
BORDER_PX, GREEN = 3, (40, 170, 70)


def episode(model: hijp.Model, task: str) -> list[np.ndarray]:
    """The part of each picture that the model sees."""
    rig, (crop,) = rig_for(model, task), model.spec.crops.values()
    controller, (seen, _), pictures = model.controller(rig.task_description), rig.reset(FIRST_SCORING_SEED), []
    for step in range(STEPS):
        seen, *_, info = rig.step(act(model, controller, rig, seen))
        if info["is_success"] or step % EVERY_STEPS == 0:
            picture = rig.draw("corner2")[crop.top :, crop.left :][: crop.height, : crop.width]
            framed = np.full((crop.height + 2 * BORDER_PX, crop.width + 2 * BORDER_PX, 3), 255, np.uint8)
            if info["is_success"]:
                framed[:] = GREEN
            framed[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX] = picture
            pictures.append(framed)
        if info["is_success"]:
            break
    return pictures + pictures[-1:] * (STEPS // EVERY_STEPS + 1 - len(pictures))


if __name__ == "__main__":
    model = hijp.load(sys.argv[1])
    clips = np.array([episode(model, task) for task in tasks_named("mt50")[::3][: ROWS * COLUMNS]])
    grids = np.concatenate(np.concatenate(clips.reshape(ROWS, COLUMNS, *clips.shape[1:]), 2), 2)
    palette = Image.fromarray(np.concatenate(grids[[0, -1]])).quantize(128, Image.Quantize.FASTOCTREE)
    frames = [Image.fromarray(grid).quantize(palette=palette, dither=Image.Dither.NONE) for grid in grids]
    frames[0].save("docs/media/metaworld.gif", save_all=True, append_images=frames[1:], duration=100, loop=0)
