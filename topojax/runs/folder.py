"""The folder of a run, which one kind of command, and one process at a time, may write to."""

import contextlib
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import filelock
import jax
import msgspec

from topojax.core.types import TreeT
from topojax.io.files import StrPath, remove_partial_files, require_writable
from topojax.io.schema import convert, read_json
from topojax.runs.checkpoint import read_checkpoint, write_checkpoint

RUNS = Path("runs")  # the parent of the folders that are given no name
SETTINGS, PARTS, MAX_SETTINGS_BYTES = "run.json", "progress", 2**24


class _Kind(msgspec.Struct):
    benchmark: str


@contextlib.contextmanager
def claimed(
    out: StrPath, kind: str | None, files: Collection[str] = (), just_made: bool = False
) -> Iterator[Path]:
    """`out`, made if need be, and locked until the block ends or this process dies.

    Args:
        out: the folder.
        kind: the command that is to write there, or None to write nothing that a run has. A folder
            that another command has used is refused.
        files: those that it may write. If a file of the user's has such a name, it is refused.
        just_made: the caller has made it, empty.
    """
    folder = Path(out)
    existed = folder.exists() and not just_made
    if existed and not folder.is_dir():
        raise ValueError(f"{out} is a file; a run needs a directory")
    require_writable(folder / ".lock")
    # The processes of one run may share a disk.
    process = jax.process_index() if jax.distributed.is_initialized() else 0
    lock = filelock.FileLock(folder / f".lock-{process}")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"another run is writing to {out} just now; wait for it to end, or choose another --out"
        ) from None
    try:
        if kind is not None:
            _require_kind(folder, kind, files)
        remove_partial_files(folder)
        yield folder
    finally:
        if not existed and all(path.name.startswith(".lock") for path in folder.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)  # the run was refused before it began
        lock.release()


def set_aside(folder: Path, names: Iterable[str]) -> Path | None:
    """Make room for new files of these names: move any that exist to `earlier/N`, and return it."""
    if not (files := [folder / name for name in names if (folder / name).exists()]):
        return None
    place = new_numbered(folder / "earlier", "")
    for file in files:
        file.rename(place / file.name)
    return place


def numbered(parent: Path, prefix: str) -> dict[int, Path]:
    """The folders `parent/<prefix><n>`, the last first."""
    ends = {path.name.removeprefix(prefix): path for path in parent.glob(f"{prefix}*")}
    return dict(sorted(((int(n), path) for n, path in ends.items() if n.isdecimal()), reverse=True))


def new_numbered(parent: Path, prefix: str) -> Path:
    """Make the folder `parent/<prefix><n>`, with a number above any that is there."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        folder = parent / f"{prefix}{max(numbered(parent, prefix), default=0) + 1}"
        with contextlib.suppress(FileExistsError):  # another run has just taken it
            folder.mkdir()
            return folder


def _require_kind(folder: Path, kind: str, files: Collection[str]) -> None:
    held = _kinds_in(folder)
    # The reader of a damaged `run.json` says what is wrong with it.
    if kind in held or (not held and SETTINGS in files and (folder / SETTINGS).exists()):
        return
    if held:
        raise ValueError(
            f"{folder} holds the files of topojax {held[0]}, so {kind} cannot write there; choose "
            "another --out"
        )
    for name in files:
        if (folder / name).exists():
            raise ValueError(
                f"{folder} has {name} but no run of topojax {kind}, which would replace it; choose "
                "another --out"
            )


def _kinds_in(folder: Path) -> list[str]:
    """The commands that have written to a folder, by the files that each writes first."""

    def has(*names: str) -> bool:
        return any((folder / name).exists() for name in names)

    found = []
    if has(SETTINGS):
        with contextlib.suppress(OSError, ValueError):  # it is not a run's
            content = read_json(folder / SETTINGS, "a run's settings", MAX_SETTINGS_BYTES)
            found.append(convert(content, _Kind).benchmark)
    if has("checkpoint.topojax") and (found != ["transfer"] or has("metrics.csv")):
        found.append("train")
    return found + ["bench"] * has("bench.json", "check.json") + ["report"] * has("report.md")


class Parts:
    """The saved parts of a run that consists of several, each in a checkpoint of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / PARTS

    def save(self, name: str, tree: object) -> None:
        write_checkpoint(self._own / name, tree)

    def load(self, name: str, like: TreeT) -> TreeT | None:
        """The saved pytree, which has the structure of `like`; None if there is none."""
        if not (self._own / name).exists():
            return None
        try:
            return read_checkpoint(self._own / name).tree(like)
        except ValueError as error:
            raise ValueError(f"{error}; delete that file to do its part again") from error

    def progress(self) -> str:
        return f"{len(list(self._own.glob('*.done')))} finished parts"

    def delete(self, name: str) -> None:
        (self._own / name).unlink(missing_ok=True)
