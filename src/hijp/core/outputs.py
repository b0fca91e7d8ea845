"""Output files and folders. Old work is replaced only by finished work, and only what hijp wrote is deleted."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from hijp.core.errors import HijpError
from hijp.core.files import PARTIAL, partial_file, sync, write_error

LOCK = ".lock"


class OutputFile:
    """A file that the user asked for. Make this before the work starts, and write to it afterwards.

    `overwrite` allows replacing only the file that is there now, and none that another command writes meanwhile.
    """

    def __init__(self, path: str | Path, overwrite: bool = False) -> None:
        self.path = Path(path)
        if self.path.is_dir():
            raise HijpError(f"{path} is a folder. Give a file name for the output.")
        _require_writable(self.path.parent)
        self._seen = self._stamp()
        if self._seen and not overwrite:
            raise HijpError(f"{path} already exists. Choose another name, or pass --overwrite.")

    def write(self, content: bytes) -> None:
        with self.writing() as partial:
            partial.write_bytes(content)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a temporary path, whose file becomes the output if the block ends well."""
        with partial_file(self.path) as partial:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            sync(partial)
            if not self._reserve():
                spare = self.path.with_stem(self.path.stem + partial.suffixes[-2])
                partial.replace(spare)
                raise HijpError(f"Another command wrote {self.path} meanwhile, so this one's output is in {spare}.")
            partial.replace(self.path)
            self._seen = self._stamp()

    def _reserve(self) -> bool:
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError:
            return self._stamp() == self._seen
        return True

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = self.path.lstat()
            return status.st_ino, status.st_mtime_ns
        return None


@dataclass(frozen=True)
class Layout:
    """One kind of output folder."""

    kind: str
    names: Sequence[str]
    """Every file that the job may write. The one that describes the others comes last."""
    written: Callable[[Path], Sequence[str]]
    """The files that hijp wrote in a folder, judged by content and not by name alone. The description comes last."""
    parts: Mapping[str, "Layout"] = field(default_factory=dict)
    """Subfolders with work of another kind. Each is replaced only if the new work has one too."""

    def replaced(self, folder: Path, staged: Path) -> list[str]:
        """The files in `folder` that give way to the work in `staged`."""
        parts = {name: part for name, part in self.parts.items() if (staged / name).exists()}
        inner = [
            f"{name}/{file}" for name, part in parts.items() for file in part.replaced(folder / name, staged / name)
        ]
        return [*inner, *self.written(folder)]

    def require_free(self, folder: Path, staged: Path | None = None) -> None:
        """Refuse a folder in which someone else's file has a name that this job, or its staged work, needs."""
        present = [name for name in (_files_in(staged) if staged else self.names) if os.path.lexists(folder / name)]
        ours = self.replaced(folder, staged) if staged else self.written(folder)
        if taken := [name for name in present if name not in ours and os.path.lexists(folder / name)]:
            raise HijpError(
                f"{folder / taken[0]} is in the way, and is not part of a hijp {self.kind}. "
                "Move it, or choose another --out."
            )


@dataclass
class Output:
    """A locked folder. The job reads and writes in `work`, which is `folder` itself unless it replaces other work."""

    folder: Path
    layout: Layout
    work: Path

    @property
    def staging(self) -> Path:
        return self._phase("new")

    def stage(self, resumes: Callable[[Path], bool] = lambda _: False) -> None:
        """Leave the folder's work as it is until `finish`. Staged work is kept if `resumes` says it is this job's."""
        self.work = self.staging
        if self.work.exists() and not _holds(resumes, self.work):
            shutil.rmtree(self.work)
        self.work.mkdir(exist_ok=True)

    def finish(self) -> None:
        """Put staged work, now complete and with its files closed, in the place of the old."""
        if self.work != self.folder:
            self.layout.require_free(self.folder, self.work)
            self.work.rename(self._phase("finished"))
            self.work = self.folder
            self._swap()

    def _phase(self, name: str) -> Path:
        return self.folder / f".{self.layout.kind}-{name}"

    def _swap(self) -> None:
        """The staging folder's name says how far this has come, so that the next claim completes it after a crash."""
        finished, moving = self._phase("finished"), self._phase("moving")
        if finished.is_dir() and not finished.is_symlink():
            for name in self.layout.replaced(self.folder, finished):
                (self.folder / name).unlink(missing_ok=True)
            finished.rename(moving)
        if moving.is_dir() and not moving.is_symlink():
            for name in sorted(_files_in(moving), key=lambda name: name == self.layout.names[-1]):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (moving / name).replace(self.folder / name)
            shutil.rmtree(moving)


@contextmanager
def claim_output(
    folder: Path, layout: Layout, overwrite: bool, resumes: Callable[[Path], bool] = lambda _: False
) -> Iterator[Output]:
    """Lock an output folder, which must be empty or hold earlier work of the same kind. Call `finish` on success.

    With `overwrite`, it may hold other files too, and earlier work stays until `finish`. `resumes(path)` tells whether
    an interrupted replacement is this very job, which then carries on with or without `overwrite`.
    """
    _require_writable(folder)
    output = Output(folder, layout, folder)
    if not any(output._phase(name).exists() for name in ("finished", "moving")):
        _require_usable(folder, layout, overwrite)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            output._swap()
            for name in layout.names:
                for left in folder.glob(f".{name}.{'?' * 8}{PARTIAL}"):
                    left.unlink()
            staged = output.staging
            if staged.exists() and _holds(resumes, staged):
                output.work = staged
            elif overwrite and layout.written(folder):
                output.stage()
            try:
                yield output
            finally:
                with suppress(OSError):
                    staged.rmdir()
    except (PermissionError, IsADirectoryError) as error:
        raise write_error(folder, error) from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise HijpError(f"Another process is writing to {folder}. Wait for it, or choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


def _holds(resumes: Callable[[Path], bool], staged: Path) -> bool:
    try:
        return resumes(staged)
    except HijpError:
        return False


def _files_in(folder: Path) -> list[str]:
    """Without the hidden ones, which are locks and leftovers."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts)]


def _require_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise HijpError(f"{nearest} is a file. Give a folder for the output.")
    if not os.access(nearest, os.W_OK):
        raise HijpError(f"You may not write to {nearest}. Choose another place for the output.")


def _require_usable(folder: Path, layout: Layout, overwrite: bool) -> None:
    names = {path.name for path in folder.glob("[!.]*") if path.suffix != PARTIAL} - set(layout.parts)
    layout.require_free(folder)
    if names and not overwrite and not layout.written(folder):
        raise HijpError(
            f"{folder} already holds other files. Choose another --out, or pass --overwrite to write beside them."
        )
