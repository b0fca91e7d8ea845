"""The verdict that `hijp eval` last gave a model of a log, kept in the model's folder."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from hijp.core.files import checked, is_document, read_document, write_document
from hijp.core.outputs import OutputFile
from hijp.model.folder import JUDGEMENT
from hijp.model.model import Model

VERSION = 1


@dataclass(frozen=True)
class Judgement:
    verdict: list[str]
    fit_for_robot: bool
    """False where the verdict says not to put the model on a robot."""


def read_judgement(model: Model) -> Judgement | None:
    """None if the model has not been judged with the weights and settings that it has now."""
    if model.folder is None or not is_document(path := model.folder / JUDGEMENT, "judgement"):
        return None
    body = read_document(path, "judgement", VERSION)
    return checked(Judgement, body, path) if body.get("model") == _digest(model) else None


def keep_judgement(model: Model, judgement: Judgement, folder: Path) -> None:
    """Replace the folder's earlier judgement, but no other file of that name."""
    path = OutputFile(folder / JUDGEMENT, overwrite=is_document(folder / JUDGEMENT, "judgement")).path
    write_document(path, "judgement", VERSION, {"model": _digest(model), **asdict(judgement)})


def _digest(model: Model) -> str:
    """A hash of the settings and the weights. These are rounded to float16, so that a compact copy has the same."""
    digest = hashlib.sha256(json.dumps(asdict(model.method.config), sort_keys=True).encode())
    for tensor in model.method.state_dict().values():
        digest.update(tensor.half().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
