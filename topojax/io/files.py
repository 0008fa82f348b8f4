"""Atomic writing of files and folders, and the place of the user's cache."""

import contextlib
import functools
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

StrPath = str | os.PathLike[str]
_PARTIAL = f".*.{'[0-9a-f]' * 12}.partial"  # matches the names that `_partial_path` gives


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


@contextlib.contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Fill a folder so that a reader sees all of its files or none. It replaces nothing.

    Args:
        path: the folder, which must be new or empty. Its parents are made if they are missing.

    Yields:
        A hidden folder to fill, which then takes that name.
    """
    target = Path(path).resolve()
    require_new_folder(target)
    with _partial_path(target) as partial, _locked_folder(partial):
        yield partial
        for file in filter(Path.is_file, partial.rglob("*")):
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        with contextlib.suppress(FileNotFoundError):
            target.rmdir()  # like the renaming, it fails if anything has been put there meanwhile
        partial.rename(target)


def require_new_folder(path: StrPath) -> None:
    """Raise now, and not after long work, if `atomic_folder` could not begin this folder."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        found = "is not empty" if target.is_dir() else "is a file"
        raise FileExistsError(f"cannot write {path}: it exists and {found}; choose a new folder")
    if target == Path.cwd():
        raise FileExistsError(f"cannot replace the working directory {target}; name a folder in it")
    with _partial_path(target) as partial:
        partial.touch()


def is_partial(path: StrPath) -> bool:
    """Whether this is what a writer is still filling, or has left behind when it was killed."""
    return Path(path).resolve().match(_PARTIAL)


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
    elif partial.is_dir():
        with _descriptor(partial) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(partial)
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
def _descriptor(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _locked_folder(partial: Path) -> Iterator[None]:
    """A new folder, locked until the block ends or this process dies, and then deleted."""
    with contextlib.ExitStack() as stack:
        while not partial.exists():  # it may be removed in the moment before it is locked
            partial.mkdir()
            if sys.platform != "win32":
                with contextlib.suppress(OSError):  # on a disk without locks, nothing is removed
                    fcntl.flock(stack.enter_context(_descriptor(partial)), fcntl.LOCK_EX)
        stack.callback(shutil.rmtree, partial, ignore_errors=True)
        yield


def _partial_file(target: Path) -> contextlib.AbstractContextManager[Path]:
    if os.path.isdir(target):
        raise IsADirectoryError(f"cannot write {target}: it is a directory")
    return _partial_path(target)


@contextlib.contextmanager
def _partial_path(target: Path) -> Iterator[Path]:
    """A name beside `target` that is free again afterwards. An OSError names `target`."""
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
