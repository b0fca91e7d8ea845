"""The time that LeRobot policies take for an action, in one run on one thread, with their processors.

.venv-lerobot/bin/python benchmarks/lerobot_policies.py POLICY [POLICY ...]
"""

import sys
import time

import numpy as np
import torch
from hijp_rigs.aloha.env import AlohaLite
from lerobot.configs import PreTrainedConfig
from lerobot.envs import preprocess_observation
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.utils.import_utils import register_third_party_plugins

ROUNDS, STEPS = 7, 100


def main(folders: list[str]) -> None:
    register_third_party_plugins()
    torch.set_num_threads(1)
    seen, loaded = preprocess_observation(AlohaLite("transfer-cube").reset(0)[0]), []
    for folder in folders:
        config = PreTrainedConfig.from_pretrained(folder)
        policy = get_policy_class(config.type).from_pretrained(folder, config=config)
        loaded.append((policy, *make_pre_post_processors(config, folder)))
    times_ms = np.empty((len(folders), ROUNDS, STEPS))
    for turn, which, step in np.ndindex(ROUNDS, len(folders), STEPS):
        policy, before, after = loaded[which]
        if not step:
            policy.reset()
        start = time.process_time()
        with torch.inference_mode():
            after(policy.select_action(before(dict(seen))))
        times_ms[which, turn, step] = 1000 * (time.process_time() - start)
    for folder, own in zip(folders, times_ms, strict=True):
        print(f"{folder}: {np.median(own.mean(1)):.2f} ms an action, {np.median(own[:, 0]):.1f} ms when it plans")


if __name__ == "__main__":
    main(sys.argv[1:])
