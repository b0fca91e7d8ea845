"""Fetching LeRobot datasets from the Hugging Face Hub into its cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import huggingface_hub as hub
import numpy as np
from huggingface_hub import errors

from hijp.core.errors import HijpError
from hijp.core.progress import log, progress
from hijp.importing.formats.lerobot import LeRobot

_VERSION_TAGS = ("v3.0", "v2.1", "v2.0")


class HubLeRobot(LeRobot):
    """A snapshot that holds the metadata, and gets the files of the chosen episodes and camera when they are known."""

    repository: str
    _failure: HijpError | None = None

    @staticmethod
    def download_metadata(repository: str) -> Path:
        """The snapshot's folder, which is named after its commit. As in LeRobot, a version tag comes before `main`."""
        fetch = partial(hub.snapshot_download, repository, repo_type="dataset", allow_patterns="meta/*")
        with _fetching(repository):
            for tag in _VERSION_TAGS:
                try:
                    folder = Path(fetch(revision=tag))
                    break
                except errors.RevisionNotFoundError:
                    continue
                except errors.LocalEntryNotFoundError as error:  # Only the Hub can say that a tag does not exist.
                    if not isinstance(error.__cause__, errors.OfflineModeIsEnabled):
                        raise
            else:
                folder = Path(fetch(revision="main"))
        if not LeRobot.resembles(folder):
            raise HijpError(
                f"{repository} on the Hub has no meta/info.json, so it is not a LeRobot dataset. "
                "Download its files and import those."
            )
        return folder

    def values(self, episode: int, key: str) -> np.ndarray:
        for name in self.files(episode, ()):  # A few tables are read before the episodes are obtained.
            self._download(name)
        return super().values(episode, key)

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        files = dict.fromkeys(name for episode in episodes for name in self.files(episode, cameras))
        if wanted := [name for name in files if not (self.path / name).exists()]:
            log.info(f"Downloading {len(wanted):,} files of {self.repository} to {self.path}.")
        with progress("downloading", len(wanted)) as update:
            for done, name in enumerate(wanted, 1):
                self._download(name)
                update(done)
        return super().obtain(episodes, cameras)

    def _download(self, name: str) -> None:
        """The episodes of a file that the Hub lacks are reported as missing."""
        if self._failure:  # Whoever passed over it must not ask again for every episode.
            raise self._failure
        try:
            with _fetching(self.repository), suppress(errors.RemoteEntryNotFoundError):
                if not (self.path / name).exists():
                    hub.hf_hub_download(self.repository, name, repo_type="dataset", revision=self.path.name)
        except HijpError as error:
            self._failure = error
            raise


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError as error:
        raise HijpError(
            f"{repository} is a gated dataset. Ask for access at https://huggingface.co/datasets/{repository}, and "
            f"run `hf auth login`. The Hub says: {' '.join(str(error).split())}"
        ) from error
    except Exception as error:
        cause = error.__cause__ or error
        raise HijpError(
            f"Fetching {repository} from the Hugging Face Hub failed ({type(cause).__name__}: "
            f"{' '.join(str(cause).split())[:300]}). Check the name and the connection, and run `hf auth login` if it "
            "is private. To use what is already downloaded, set HF_HUB_OFFLINE=1."
        ) from error
