"""Refusing work that cannot fit in memory, before it starts."""

import contextlib
import sys
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_NEVER_REFUSED = 2**26  # too little to be worth asking the system


class TooLargeError(MemoryError, ValueError):
    """What was asked for would not fit in this machine's memory."""


def require_memory(
    what: str, estimate: int, fix: str = "use fewer or smaller worlds", available: int | None = None
) -> None:
    """Raise `TooLargeError`, which names `what` and the `fix`, unless `estimate` bytes are free.

    Give the bytes that are `available` if they are not the host's.
    """
    if estimate <= _NEVER_REFUSED:
        return
    available = available_memory() if available is None else available
    if estimate > available:
        raise TooLargeError(
            f"{what} would need about {estimate / 2**30:,.1f} GiB of memory, but only "
            f"{available / 2**30:,.1f} GiB is available; {fix}"
        )


def available_memory() -> int:
    """The free bytes, within the limits of the container and of `ulimit -v`."""
    available = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            available = min(available, int(Path(limit).read_text()))
    if sys.platform != "win32":
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            available = min(available, max(cap - psutil.Process().memory_info().vms, 0))
    return available
