"""What makes two training runs the same, as `run.json` stores it."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from hijp.core.errors import HijpError
from hijp.core.files import checked, is_document, read_document, require_same_settings, write_document
from hijp.data.dataset import Dataset
from hijp.data.layout import ARRAYS, array_path
from hijp.methods.base import Method
from hijp.methods.config import Config
from hijp.model.folder import METADATA, RUN, RUN_VERSION
from hijp.model.legacy.hijp_plus import HijpPlus
from hijp.model.legacy.migration import current_settings
from hijp.model.registry import METHODS
from hijp.model.store import read_description

_DATA_SETTINGS = ("image_size", "chunk_steps", "frame_stride_steps", "task", "action_limit", "cameras", "inputs")
_DATA_NAMES = ("action_names", "input_names")
_BLOCKS, _BLOCK_BYTES = 1024, 1 << 15


class _Stored(TypedDict):
    method: str
    config: dict[str, Any]
    seed: int
    dataset: NotRequired[str]
    init: NotRequired[str | None]
    data: NotRequired[dict[str, Any]]
    continues: NotRequired[str | None]


def read_run(folder: Path) -> dict[str, Any]:
    return checked(_Stored, read_document(folder / RUN, "run", RUN_VERSION), folder / RUN)


def started_method(folder: Path) -> str | None:
    """The method of the run in this folder, if there is one. A file never chooses code to import."""
    name = read_run(folder)["method"] if is_document(folder / RUN, "run") else None
    return name if name in (*METHODS, HijpPlus.name) else None


@dataclass(frozen=True)
class Request:
    """All that decides a run's weights, but for its data. `init` is a hash of the weights that it starts from."""

    kind: type[Method]
    config: Config
    seed: int
    init: str | None

    @property
    def step_settings(self) -> list[str]:
        """Those that share out a run's steps."""
        few, many = (asdict(self.config.with_steps(steps)) for steps in (1000, 1_000_000))
        return [name for name in few if few[name] != many[name]]

    def steps_of(self, config: dict[str, Any]) -> int:
        """The steps that a stored config asks for."""
        own, config = self.stored_config, current_settings(self.kind, config)
        return sum(config[name] if type(config[name]) is int else own[name] or 0 for name in self.step_settings)

    @property
    def stored_config(self) -> dict[str, Any]:
        return self.config.as_json()

    def save(self, folder: Path, dataset: Dataset | None, continues: str | None, stages: list[str]) -> None:
        body = self._identity(dataset) | {"continues": continues, "stages": stages}
        write_document(folder / RUN, "run", RUN_VERSION, body)

    def require_same(self, folder: Path, dataset: Dataset | None, *, any_steps: bool = False) -> None:
        """Refuse a folder whose run or model is another's. With no dataset, only the settings are compared."""
        stored = read_run(folder)
        if "dataset" in stored and "data" not in stored:
            raise HijpError(
                f"The run in {folder} is of version 1, which cannot be continued, though its model still opens. "
                f"Start from it with --init {folder} and another --out, or pass --overwrite."
            )
        wanted, sources = self._identity(dataset if "dataset" in stored else None), [stored]
        if (folder / METADATA).exists() and not stored.get("continues"):
            model = read_description(folder)
            training = model["training"]
            sources += [model | {"seed": training["seed"], "dataset": training["dataset"]["fingerprint"]}]
        if dataset is not None and "data" in wanted:
            counts = (
                len(parts) if isinstance(parts := stored.get("data", {}).get("parts"), dict) else 1,
                len(dataset.parts),
            )
            require_same_settings(folder, *({"the number of datasets": each} for each in counts))
            wanted["data"] = {name: wanted["data"].get(name) for name in stored.get("data", {})}
        ignored = {*self.config.planner_settings, *(self.step_settings if any_steps else ())}
        for source in sources:
            found = {name: (source if name != "data" and name in source else stored).get(name, {}) for name in wanted}
            if found["method"] == wanted["method"]:
                found["config"] = current_settings(self.kind, found["config"])
                if source is not stored:  # A model holds what the data chose for the settings that were left open.
                    found["config"] |= {name: None for name, value in wanted["config"].items() if value is None}
            require_same_settings(folder, *(_without(each, ignored) for each in (found, wanted)))

    def is_same(self, folder: Path, dataset: Dataset | None) -> bool:
        try:
            self.require_same(folder, dataset)
        except HijpError:
            return False
        return True

    def _identity(self, dataset: Dataset | None) -> dict[str, Any]:
        own = {"method": self.kind.name, "config": self.stored_config, "seed": self.seed, "init": self.init}
        return own if dataset is None else own | {"dataset": dataset.fingerprint, "data": _describe(dataset)}


def _without(identity: dict[str, Any], settings: set[str]) -> dict[str, Any]:
    return identity | {"config": {name: value for name, value in identity["config"].items() if name not in settings}}


def _describe(dataset: Dataset) -> dict[str, Any]:
    """What the fingerprint leaves out. States never reach the weights."""
    if len(dataset.parts) > 1:
        return {"parts": {str(number): _describe(each) for number, each in enumerate(dataset.parts, 1)}}
    (dataset,) = dataset.parts  # As stored, however a starting model rearranges it.
    paths = {name: array_path(dataset.folder, name) for name in ARRAYS if name != "states"}
    arrays = {name: file_digest(path) for name, path in paths.items() if path.is_file() and path.stat().st_size}
    settings = {name: getattr(dataset.metadata, name) for name in (*_DATA_SETTINGS, *_DATA_NAMES)}
    return settings | {"has_positions": dataset.positions is not None, "arrays": arrays}


def file_digest(path: Path) -> str:
    """A hash of a file of up to 32 MB, or of 32 MB spread through a larger one."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in np.linspace(
            0, max(0, size - _BLOCK_BYTES), min(_BLOCKS, -(-size // _BLOCK_BYTES)), dtype=np.int64
        ):
            file.seek(start)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]
