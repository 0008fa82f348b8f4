"""The folder in which JAX keeps the programs that the commands compile."""

import contextlib
import os
from pathlib import Path

from topojax.io.files import cache_dir

MAX_BYTES = 2**30


def prepare_folder(limited: bool = True) -> Path | None:
    """Make the folder, and clear it of damaged entries, which JAX would never replace.

    Args:
        limited: whether JAX is to hold the folder to a size.

    Returns:
        The folder, or None if there is none that can be written.
    """
    try:
        folder = cache_dir() / "compiled"
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ImportError):
        return None
    for entry in folder.glob("*-cache"):
        with contextlib.suppress(OSError):
            if not (_is_whole(entry) if limited else entry.stat().st_size):
                entry.unlink()
    return folder if os.access(folder, os.W_OK) else None


def _is_whole(entry: Path) -> bool:
    """Under a size limit, JAX notes each use of an entry in a file that it writes afterwards."""
    used, written = entry.with_name(entry.name.removesuffix("cache") + "atime"), entry.stat()
    return written.st_size > 0 and used.exists() and used.stat().st_mtime >= written.st_mtime
