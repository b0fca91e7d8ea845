"""robomimic's HDF5: a group `data/demo_<i>` for each episode."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hijp.importing.hdf5 import GroupedSource, is_named_hdf5, open_hdf5
from hijp.importing.source import OtherFormat


class Robomimic(GroupedSource):
    """Where `next_obs` is present, its last row is the observation after the last action."""

    name = "robomimic HDF5"

    @staticmethod
    def resembles(path: Path) -> bool:
        return is_named_hdf5(path)

    def _open(self, resources: ExitStack) -> None:
        data = open_hdf5(self.path, resources).get("data")
        if not hasattr(data, "keys"):
            raise OtherFormat
        self._hold(data, "demo_")
        observed = [key for key in self.columns if key.startswith("obs/")]
        self.has_last_action = not (observed and all(f"next_{key}" in self.columns for key in observed))
        self.columns = {key: column for key, column in self.columns.items() if not key.startswith("next_obs/")}
        self.lengths = {episode: self._count_steps(episode) + (not self.has_last_action) for episode in self._names}
        self.fps = json.loads(data.attrs.get("env_args", "{}")).get("env_kwargs", {}).get("control_freq")

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        yield from super().blocks(episode, key)
        if self._continues(key):
            yield self._array(episode, f"next_{key}")[-1:]

    def count_rows(self, episode: int, key: str) -> int:
        after = min(len(self._array(episode, f"next_{key}")), 1) if self._continues(key) else 0
        return super().count_rows(episode, key) + after

    def _continues(self, key: str) -> bool:
        return key.startswith("obs/") and not self.has_last_action
