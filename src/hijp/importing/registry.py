"""The formats, and which of them a path holds."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePath

from hijp.core.errors import HijpError
from hijp.data.layout import METADATA
from hijp.importing.formats.aloha import Aloha
from hijp.importing.formats.diffusion_policy import DiffusionPolicy
from hijp.importing.formats.lerobot import LeRobot
from hijp.importing.formats.minari import Minari
from hijp.importing.formats.ogbench import OGBench
from hijp.importing.formats.robomimic import Robomimic
from hijp.importing.formats.rosbag import Rosbag
from hijp.importing.formats.swm_hdf5 import SwmHdf5
from hijp.importing.formats.swm_lance import SwmLance
from hijp.importing.source import OtherFormat, Source, reading

FORMATS: tuple[type[Source], ...] = (
    SwmHdf5,
    SwmLance,
    LeRobot,
    DiffusionPolicy,
    Minari,
    OGBench,
    Robomimic,
    Aloha,
    Rosbag,
)
_HUB_ID = re.compile(r"hf:(?:/+datasets/)?(\w[\w.-]*/\w[\w.-]*)/?")


def hub_id(source: str | PurePath) -> str | None:
    """The `owner/name` in `hf:owner/name`. Anything else may be a mistyped path, and is never sent to the Hub."""
    match = _HUB_ID.fullmatch(source if isinstance(source, str) else source.as_posix())
    return match[1] if match else None


def recognises(source: str | Path) -> bool:
    """Whether `source` looks like something to import. It goes by names alone: no file is read and no host is asked."""
    path = Path(source)
    if not path.exists():
        return hub_id(source) is not None
    return not (path / METADATA).exists() and any(kind.resembles(path) for kind in FORMATS)


@contextmanager
def open_source(source: str | Path) -> Iterator[Source]:
    """Open a file, a folder or a Hub id with the reader of its format."""
    with ExitStack() as resources:
        yield _open(Path(source), resources)


def _open(path: Path, resources: ExitStack) -> Source:
    if not path.exists():
        if (repository := hub_id(path)) is None:
            raise HijpError(f"{path} does not exist. Check the path. For a dataset on the Hub, write hf:OWNER/NAME.")
        from hijp.importing.hub import HubLeRobot  # The Hub's client is slow to import.

        with reading(folder := HubLeRobot.download_metadata(repository)):
            snapshot = HubLeRobot(folder, resources)
        snapshot.repository = repository
        return snapshot
    if (path / METADATA).exists():
        raise HijpError(f"{path} is already a hijp dataset. Use it as it is.")
    for kind in FORMATS:
        if kind.resembles(path):
            with suppress(OtherFormat), reading(path):
                return kind(path, resources)
    raise HijpError(f"{path} is in no format that hijp imports. {_remedy(path)}")


def _remedy(path: Path) -> str:
    if path.suffix in (".xz", ".zst", ".gz", ".bz2", ".tar", ".tgz"):
        return "Unpack it first."
    nearby = (entry for depth in ("*", "*/*") for entry in islice(path.glob(depth), 1000))
    if inside := [str(entry) for entry in islice(filter(recognises, nearby), 5)]:
        return f"Pass one of the datasets inside it, such as: {', '.join(sorted(inside))}."
    names = ", ".join(kind.name for kind in FORMATS)
    return f"The formats are: {names}. For any other, pass its arrays to hijp.DatasetWriter."
