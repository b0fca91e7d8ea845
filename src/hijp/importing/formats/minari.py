"""Minari's HDF5 storage: a group for each episode, with T + 1 observations and T actions."""

from contextlib import ExitStack
from pathlib import Path

from hijp.core.errors import HijpError
from hijp.importing.hdf5 import GroupedSource, is_named_hdf5, open_hdf5

_FILE = "main_data.hdf5"


class Minari(GroupedSource):
    name = "Minari"
    has_last_action = False

    @staticmethod
    def resembles(path: Path) -> bool:
        return is_named_hdf5(path) or (path / _FILE).exists() or (path / "data" / "metadata.json").exists()

    def _open(self, resources: ExitStack) -> None:
        places = self.path, self.path / _FILE, self.path / "data" / _FILE
        if (file := next(filter(Path.is_file, places), None)) is None:
            raise HijpError(
                f"{self.path} has no data/{_FILE}. Download the rest of it or, if it uses Minari's Arrow storage, "
                'save it with data_format="hdf5".'
            )
        self._hold(open_hdf5(file, resources), "episode_")
        self.lengths = {episode: self._count_steps(episode) + 1 for episode in self._names}
