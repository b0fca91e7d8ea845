"""ALOHA's and ACT's HDF5: a file `episode_<i>.hdf5` for each episode."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.importing.arrays import describe
from hijp.importing.hdf5 import GroupedSource, arrays_under, is_named_hdf5, open_hdf5
from hijp.importing.source import OtherFormat, reading


class Aloha(GroupedSource):
    """A folder of such files, or one of them."""

    name = "ALOHA HDF5"

    @staticmethod
    def resembles(path: Path) -> bool:
        return bool(_episode_files(path))

    def _open(self, resources: ExitStack) -> None:
        self._files, self._closer = _episode_files(self.path), resources.enter_context(ExitStack())
        self._opened: tuple[int, Any] | None = None
        self.lengths, self.columns, faults = {}, {}, []
        for episode in self._files:
            try:
                file = self._group(episode)
                self.lengths[episode] = self._count_steps(episode, "action")
            except HijpError as error:
                self.lengths[episode] = 2  # So that the survey meets the fault, and can skip it.
                faults.append(error)
                continue
            if not self.columns and "action" in file and "observations" in file:
                arrays = arrays_under(file).items()
                self.columns = {key: describe(array, key) for key, array in arrays if key != "compress_len"}
                self.encodes_bgr = bool(file.attrs.get("compress", False)) or "compress_len" in file
                is_encoded = any(column.kind == "pictures" and not column.shape for column in self.columns.values())
                if is_encoded and not self.encodes_bgr:
                    self.note(
                        "The pictures are compressed, but not by ALOHA's own tools, so their channels are taken as "
                        "they decode. Check with `hijp inspect --sheet` that red and blue are not exchanged."
                    )
        if not self.columns:
            raise faults[0] if faults else OtherFormat

    def _group(self, episode: int) -> Any:
        if self._opened is None or self._opened[0] != episode:
            self._closer.close()
            self._opened = None
            with reading(self._files[episode]):
                self._opened = episode, open_hdf5(self._files[episode], self._closer)
        return self._opened[1]


def _episode_files(path: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in filter(is_named_hdf5, sorted(path.glob("episode*")) if path.is_dir() else [path]):
        number = int(match[1]) if (match := re.fullmatch(r"episode_?(\d+)", file.stem)) else 0
        if (match or file == path) and files.setdefault(number, file) != file:
            raise HijpError(f"{files[number]} and {file.name} have the same episode number. Rename one.")
    return dict(sorted(files.items()))
