"""The names of the files in a model's folder, and which of them hijp wrote."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hijp.core.errors import HijpError
from hijp.core.files import checked, is_document, read_document
from hijp.core.outputs import Layout
from hijp.data.layout import DATASET

METADATA, WEIGHTS, JUDGEMENT = "model.json", "weights.safetensors", "judgement.json"
RUN, RUN_VERSION, CHECKPOINT, LOG = "run.json", 2, "checkpoint.safetensors", "log.jsonl"
BOARD, BOARD_SUFFIX = "tensorboard", ".hijp"
IMPORTED_DATA = "data"
"""The subfolder for a dataset that training imported on first use."""


def _written(folder: Path) -> list[str]:
    model = [WEIGHTS, METADATA] if is_document(folder / METADATA, "model") else []
    judged = [JUDGEMENT] if is_document(folder / JUDGEMENT, "judgement") else []
    if not is_document(folder / RUN, "run"):
        return [*judged, *model] if model else []
    stages = ["latent"]  # Version 1 does not list them.
    with suppress(HijpError):
        stages = checked(list[str], read_document(folder / RUN, "run", RUN_VERSION).get("stages", stages), folder / RUN)
    caches = [path.name for path in folder.glob("latents-*.bin") if path.stem.removeprefix("latents-") in stages]
    boards = [f"{BOARD}/{path.name}" for path in folder.glob(f"{BOARD}/events.out.*{BOARD_SUFFIX}")]
    return [*judged, *boards, *caches, CHECKPOINT, LOG, *(model or [WEIGHTS]), RUN]


MODEL = Layout("model", (WEIGHTS, METADATA), _written, {IMPORTED_DATA: DATASET})
RUN_FOLDER = replace(MODEL, names=("latents-latent.bin", CHECKPOINT, LOG, RUN, *MODEL.names))
"""A model alone and a training run each replace the other whole."""
