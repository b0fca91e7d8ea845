"""Run lerobot-train on ACT for the processor time that a hijp model's training took.

python -m hijp_rigs.act MODEL [lerobot-train's options]

Start-up is not counted. What would waste ACT's time on a CPU is taken out, and none of that changes what it learns.
"""

import functools
import sys
import time
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from lerobot.scripts import lerobot_train
from safetensors.torch import load_file

import hijp
from hijp.nets.device import keep_freed_memory

# ACT's default, torchvision's ImageNet weights. Loaded from here, they need no second download when it is scored.
_BACKBONE = "timm/resnet18.tv_in1k"
_OPTIONS = (
    "--policy.type=act --policy.device=cpu --policy.pretrained_backbone_weights=null --policy.push_to_hub=false "
    "--num_workers=0 --log_freq=20"
)


def main(model: str, *options: str) -> None:
    allowed_s = hijp.load(model).training["processor_seconds"]
    make_policy, mark_last, start = lerobot_train.make_policy, lerobot_train.update_last_checkpoint, 0.0

    def make_pretrained(**arguments: Any) -> Any:
        nonlocal start
        policy, weights = make_policy(**arguments), load_file(hf_hub_download(_BACKBONE, "model.safetensors"))
        policy.model.backbone.load_state_dict({key: weights[key] for key in weights if not key.startswith("fc.")})
        start = time.process_time()
        return policy

    def finish(checkpoint: Any) -> None:
        mark_last(checkpoint)
        print(f"ACT: {int(checkpoint.name):,} steps in {time.process_time() - start:.0f} s, for hijp's {allowed_s:.0f}")
        sys.exit()

    lerobot_train.make_policy, lerobot_train.update_last_checkpoint = make_pretrained, finish
    lerobot_train.should_save_checkpoint = lambda step, _, steps: (
        step == steps or time.process_time() - start > allowed_s
    )
    torch.optim.AdamW.__init__ = functools.partialmethod(torch.optim.AdamW.__init__, fused=True)
    torch.set_flush_denormal(True)
    keep_freed_memory()
    sys.argv[1:] = [*_OPTIONS.split(), *options]
    lerobot_train.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
