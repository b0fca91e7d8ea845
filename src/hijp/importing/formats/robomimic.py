"""robomimic's and LIBERO's HDF5: a group `data/demo_<i>` for each episode."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hijp.importing.arrays import Rows, read_whole
from hijp.importing.hdf5 import GroupedSource, arrays_under, is_named_hdf5, open_hdf5
from hijp.importing.source import OtherFormat, Parts


class Robomimic(GroupedSource):
    """Where `next_obs` is present, its last row is the observation after the last action.

    LIBERO stores each observation in the row of the action that led to it, so every other column is read a row later.
    """

    name = "robomimic HDF5"

    @staticmethod
    def resembles(path: Path) -> bool:
        return is_named_hdf5(path)

    def _open(self, resources: ExitStack) -> None:
        file = open_hdf5(self.path, resources)
        if not hasattr(data := file.get("data"), "keys"):
            raise OtherFormat
        self._hold(data, "demo_")
        observed = [key for key in self.columns if key.startswith("obs/")]
        self._has_next = bool(observed) and all(f"next_{key}" in self.columns for key in observed)
        self.columns = {key: column for key, column in self.columns.items() if not key.startswith("next_obs/")}
        arguments = json.loads(data.attrs.get("env_args", "{}"))
        self.fps = arguments.get("env_kwargs", {}).get("control_freq")
        self._is_libero = not self._has_next and ("bddl_file_name" in data.attrs or "bddl_file" in arguments)
        if self._is_libero:
            self.note("LIBERO stores the frame after each action, so each is paired with the next step's action.")
        numbers = {name: episode for episode, name in self._names.items()}
        for key, array in arrays_under(file["mask"]).items() if hasattr(file.get("mask"), "keys") else ():
            names = read_whole(array, self.path).astype(str).ravel().tolist()
            self.subsets[f"mask/{key}"] = [numbers[name] for name in names if name in numbers]
        self.use(observed, (), ())

    def use(self, cameras: Sequence[str], actions: Parts, readings: Parts) -> None:
        """A column such as `states` has no row after the last action, which then has to go."""
        keys = [*cameras, *(key for key, _ in readings)]
        self.has_last_action = not ((self._has_next or self._is_libero) and all(map(self._is_observed, keys)))
        added = (not self.has_last_action) - self._is_libero
        self.lengths = {episode: self._count_steps(episode) + added for episode in self._names}

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        yield from Rows(self._array(episode, key), key).between(*self._span(episode, key))
        if self._continues(key):
            yield self._array(episode, f"next_{key}")[-1:]

    def count_rows(self, episode: int, key: str) -> int:
        after = min(len(self._array(episode, f"next_{key}")), 1) if self._continues(key) else 0
        return len(range(*self._span(episode, key))) + after

    def _span(self, episode: int, key: str) -> tuple[int, int]:
        rows = len(self._array(episode, key))
        if not self._is_libero:
            return 0, rows
        return (0, rows - self.has_last_action) if self._is_observed(key) else (1, rows)

    def _is_observed(self, key: str) -> bool:
        return key.startswith("obs/") or (self._is_libero and key == "robot_states")

    def _continues(self, key: str) -> bool:
        return self._has_next and self._is_observed(key) and not self.has_last_action
