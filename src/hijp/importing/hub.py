"""Fetching LeRobot datasets from the Hugging Face Hub into its cache."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath

from hijp.core.errors import HijpError, import_extra
from hijp.core.progress import log, progress
from hijp.importing.formats.lerobot import LeRobot

_ID = re.compile(r"(hf:)?(\w[\w.-]*)/(\w[\w.-]*)")
_VERSION_TAGS = ("v3.0", "v2.1", "v2.0")
_FILE_SUFFIXES = (".h5", ".hdf5", ".npz", ".zip", ".zarr", ".lance")


def hub_id(source: str | PurePath) -> str | None:
    """The `owner/name` that `source` spells, unless it reads as a local path. The prefix `hf:` settles that."""
    if not (match := _ID.fullmatch(source if isinstance(source, str) else source.as_posix())):
        return None
    prefix, owner, name = match.groups()
    return f"{owner}/{name}" if prefix or not (Path(owner).exists() or name.endswith(_FILE_SUFFIXES)) else None


class HubLeRobot(LeRobot):
    """A snapshot that holds the metadata, and gets the files of the chosen episodes and camera when they are known."""

    repository: str

    @staticmethod
    def download_metadata(repository: str) -> Path:
        """The snapshot's folder, which is named after its commit. As in LeRobot, a version tag comes before `main`."""
        hub, errors = (import_extra(name, "import") for name in ("huggingface_hub", "huggingface_hub.errors"))
        fetch = partial(hub.snapshot_download, repository, repo_type="dataset", allow_patterns="meta/*")
        with _fetching(repository):
            for tag in _VERSION_TAGS:
                with suppress(errors.RevisionNotFoundError, errors.LocalEntryNotFoundError):  # The second is offline.
                    folder = Path(fetch(revision=tag))
                    break
            else:
                folder = Path(fetch(revision="main"))
        if not LeRobot.resembles(folder):
            raise HijpError(
                f"{repository} on the Hub has no meta/info.json, so it is not a LeRobot dataset. "
                "Download its files and import those."
            )
        return folder

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        hub, errors = (import_extra(name, "import") for name in ("huggingface_hub", "huggingface_hub.errors"))
        files = dict.fromkeys(name for episode in episodes for name in self.files(episode, cameras))
        if wanted := [name for name in files if not (self.path / name).exists()]:
            log.info(f"Downloading {len(wanted):,} files of {self.repository} to {self.path}.")
        with _fetching(self.repository), progress("downloading", len(wanted)) as update:
            for done, name in enumerate(wanted, 1):
                with suppress(errors.RemoteEntryNotFoundError):  # Its episodes are reported as missing.
                    hub.hf_hub_download(self.repository, name, repo_type="dataset", revision=self.path.name)
                update(done)
        return super().obtain(episodes, cameras)


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    try:
        yield
    except import_extra("huggingface_hub.errors", "import").GatedRepoError as error:
        raise HijpError(
            f"{repository} is a gated dataset. Ask for access at https://huggingface.co/datasets/{repository}, and "
            f"run `hf auth login`. The Hub says: {' '.join(str(error).split())}"
        ) from error
    except Exception as error:
        raise HijpError(
            f"{repository} is not a local path, and fetching it from the Hugging Face Hub failed "
            f"({type(error).__name__}: {' '.join(str(error).split())[:300]}). Check the name and the connection, "
            "and run `hf auth login` if it is private."
        ) from error
