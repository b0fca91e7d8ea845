"""The output folder of an import, which a failure never leaves in the way of the corrected command."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.core.progress import log
from hijp.data.layout import ARRAYS, METADATA, array_path
from hijp.data.writer import DatasetWriter

_FAILED = ".failed"


@contextmanager
def open_output(folder: Path, settings: dict[str, Any], overwrite: bool) -> Iterator[DatasetWriter]:
    """A resuming writer. What a failed import wrote is resumed by the same settings, and replaced by any others."""
    failed = folder / _FAILED
    try:
        writer = DatasetWriter(folder, **settings, resume=True, overwrite=overwrite)
    except HijpError:
        if not _has_failed(folder):
            raise
        writer = DatasetWriter(folder, **settings, overwrite=True)
        log.info(f"Replacing the failed import in {folder}.")
    failed.unlink(missing_ok=True)
    try:
        with writer:
            yield writer
    except (HijpError, OSError):
        with suppress(OSError):
            if len(writer):
                failed.write_bytes((folder / METADATA).read_bytes())
            else:
                for path in (folder / METADATA, *(array_path(folder, name) for name in ARRAYS)):
                    path.unlink(missing_ok=True)
        raise


def _has_failed(folder: Path) -> bool:
    """The mark is a copy of the metadata, so that it lapses if anything else is written to the folder."""
    paths = folder / _FAILED, folder / METADATA
    return all(path.is_file() for path in paths) and paths[0].read_bytes() == paths[1].read_bytes()
