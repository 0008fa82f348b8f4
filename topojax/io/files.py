"""Atomic file writing, and the place of the user's cache."""

import contextlib
import functools
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

StrPath = str | os.PathLike[str]
_PARTIAL = f".*.{'[0-9a-f]' * 12}.partial"  # matches the names that `_partial_file` gives


@contextlib.contextmanager
def atomic_write(path: StrPath, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a file for writing so that a reader sees the old file or the whole new one.

    Args:
        path: the file. Its folders are made if they are missing.
        durable: it is on the disk before it gets its name, and so survives a power cut too.

    Yields:
        The stream to write to.
    """
    with _partial_file(Path(path)) as partial, _open_locked(partial) as stream:
        yield stream
        stream.flush()
        if durable:
            os.fsync(stream.fileno())
        if sys.platform == "win32":  # it renames no open file
            stream.close()
        partial.replace(path)


def write_bytes(path: StrPath, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    write_bytes(path, text.encode())


def require_writable(path: StrPath) -> None:
    """Raise now, and not after long work, if `atomic_write` could not begin this file."""
    with _partial_file(Path(path)) as partial:
        partial.touch()


def remove_partial_files(folder: StrPath, subfolders: bool = True) -> None:
    """Delete what killed writers have left of their files. A live writer's file stays."""
    find = Path(folder).rglob if subfolders else Path(folder).glob
    with contextlib.suppress(OSError):  # another process may delete a subfolder meanwhile
        for partial in find(_PARTIAL):
            with contextlib.suppress(OSError):
                _remove_unless_locked(partial)


def cache_dir() -> Path:
    """The user's cache directory, which `TOPOJAX_CACHE` moves. It may not exist yet."""
    if chosen := os.environ.get("TOPOJAX_CACHE"):
        return Path(chosen)
    import platformdirs

    return Path(platformdirs.user_cache_dir("topojax"))


@functools.cache
def _clear_once(folder: Path) -> None:
    """Listing a folder of the cache at every write would take quadratic time."""
    remove_partial_files(folder, subfolders=False)


def _remove_unless_locked(partial: Path) -> None:
    if sys.platform == "win32":  # it deletes no open file
        partial.unlink()
    else:
        with partial.open("r+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()


def _open_locked(partial: Path) -> BinaryIO:
    """A new file, locked until it is closed or this process dies."""
    while True:
        stream = partial.open("wb")
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # on a disk without locks, nothing is removed
                fcntl.flock(stream, fcntl.LOCK_EX)
        if partial.exists():
            return stream
        stream.close()  # it was removed in the moment before it was locked


@contextlib.contextmanager
def _partial_file(target: Path) -> Iterator[Path]:
    """A name beside `target` that is free again afterwards. An OSError names `target`."""
    if os.path.isdir(target):
        raise IsADirectoryError(f"cannot write {target}: it is a directory")
    partial = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:12]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_once(target.absolute().parent)
        yield partial
    except OSError as error:
        files = [f"{up} is a file, not a folder" for up in target.parents if os.path.isfile(up)]
        cause = files[0] if files else f"{error.strerror or error} in {target.absolute().parent}"
        named = type(error)(f"cannot write {target}: {cause}")
        named.errno = error.errno
        raise named from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
