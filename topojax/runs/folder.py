"""The folder of a run, which one process at a time may write to."""

import contextlib
import json
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import filelock
import jax

from topojax.core.types import PyTree
from topojax.io.files import StrPath, remove_partial_files, require_writable
from topojax.runs.checkpoint import read_checkpoint, write_checkpoint


@contextlib.contextmanager
def claimed(out: StrPath, just_made: bool = False) -> Iterator[Path]:
    """`out`, made if need be, and locked until the block ends or this process dies."""
    folder = Path(out)
    existed = folder.exists() and not just_made
    if existed and not folder.is_dir():
        raise ValueError(f"{out} is a file; a run needs a directory")
    require_writable(folder / ".lock")
    # The processes of one run may share a disk.
    lock = filelock.FileLock(folder / f".lock-{jax.process_index()}")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"another run is writing to {out} just now; wait for it to end, or choose another --out"
        ) from None
    try:
        remove_partial_files(folder)
        yield folder
    finally:
        if not existed and all(path.name.startswith(".lock") for path in folder.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)  # the run was refused before it began
        lock.release()


def plain(settings: object) -> dict[str, PyTree]:
    """Settings as they will be read back from JSON."""
    return json.loads(json.dumps(settings, default=repr))


def differences(
    now: Mapping[str, object], earlier: Mapping[str, object], free: Collection[str] = ()
) -> list[str]:
    """The settings that keep a run from being resumed. Null is like left out."""
    names = dict.fromkeys([*now, *earlier])
    return [name for name in names if name not in free and now.get(name) != earlier.get(name)]


class Parts:
    """The saved parts of a run that consists of several, each in a checkpoint of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / "progress"

    def save(self, name: str, tree: PyTree) -> None:
        write_checkpoint(self._own / name, tree)

    def load(self, name: str, like: PyTree) -> PyTree:
        """The saved pytree, which has the structure of `like`; None if there is none."""
        if not (self._own / name).exists():
            return None
        try:
            return read_checkpoint(self._own / name).tree(like)
        except ValueError as error:
            raise ValueError(f"{error}; delete that file to do its part again") from error

    def delete(self, name: str) -> None:
        (self._own / name).unlink(missing_ok=True)


class Timer:
    """Says when the next checkpoint is due."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._since = seconds, time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._since >= self._seconds

    def restart(self) -> None:
        self._since = time.monotonic()
