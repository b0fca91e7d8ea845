"""Draw docs/media/aloha.gif: the first starts that lerobot-eval scores, from the front and as the policy sees them.

.venv-lerobot/bin/python results/aloha/make_clip.py runs/aloha/transfer-cube/policy
"""

import sys

import hijp_runtime
import numpy as np
from hijp_rigs.aloha.env import AlohaLite
from hijp_rigs.aloha.scene import shared_renderer
from PIL import Image

SEEDS, EVERY_STEPS, STEPS_AFTER_SUCCESS = (1000, 1001), 5, 40

env, model = AlohaLite("transfer-cube", EVERY_STEPS), hijp_runtime.load(sys.argv[1])
front = shared_renderer(env.scene, (192, 3 * env.picture_shape[1]), False)
frames = []
for seed in SEEDS:
    controller, (seen, _), last = model.controller(model.typical_goal), env.reset(seed), env.step_limit
    while controller.steps < last:
        if controller.steps % EVERY_STEPS == 0:
            picture = np.concatenate([front.draw(env.physics.data.qpos, "angle"), env.render()])
            frames.append(Image.fromarray(picture).quantize(32))
        seen, _, succeeded, *_ = env.step(controller(seen["pixels"], seen["agent_pos"]))
        last = min(last, controller.steps + STEPS_AFTER_SUCCESS) if succeeded else last
frames[0].save("docs/media/aloha.gif", save_all=True, append_images=frames[1:], duration=20 * EVERY_STEPS, loop=0)
