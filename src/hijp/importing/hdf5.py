"""Opening HDF5 files, for the formats that use them."""

import re
from abc import ABC
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import import_extra
from hijp.importing.arrays import Array, Rows, describe
from hijp.importing.source import EpisodeFault, OtherFormat, Source


def is_named_hdf5(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5") and path.is_file()


def open_hdf5(path: Path, resources: ExitStack) -> Any:
    import_extra("hdf5plugin", "import")  # Importing it registers Blosc and the other filters.
    return resources.enter_context(import_extra("h5py", "import").File(path, "r"))


def arrays_under(group: Any) -> dict[str, Array]:
    """Every dataset with rows in a group and its subgroups, by its path from there."""
    members: dict[str, Any] = {}
    group.visititems(members.__setitem__)
    return {key: member for key, member in members.items() if getattr(member, "shape", ())}


class GroupedSource(Source, ABC):
    """A format with an HDF5 group for each episode."""

    def _hold(self, parent: Any, prefix: str) -> None:
        """Take the groups named `prefix` and a number. The first of them names the columns."""
        matches = filter(None, (re.fullmatch(rf"{prefix}(\d+)", name) for name in parent))
        self._parent, self._names = parent, dict(sorted((int(match[1]), match[0]) for match in matches))
        if not self._names:
            raise OtherFormat
        first = parent[self._names[min(self._names)]]
        self.columns = {key: describe(array, key) for key, array in arrays_under(first).items()}

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        array = self._array(episode, key)
        return Rows(array, key).between(0, len(array))

    def count_rows(self, episode: int, key: str) -> int:
        return len(self._array(episode, key))

    def _group(self, episode: int) -> Any:
        return self._parent.get(self._names[episode], {})

    def _array(self, episode: int, key: str) -> Array:
        if (array := self._group(episode).get(key)) is None:
            raise EpisodeFault(f"it has no {key}")
        return array

    def _count_steps(self, episode: int, key: str = "actions") -> int:
        """The rows of an episode's actions, which may be a group of arrays, or 0 if it has none."""
        actions = self._group(episode).get(key, ())
        return len(next(iter(arrays_under(actions).values()), ()) if hasattr(actions, "keys") else actions)
