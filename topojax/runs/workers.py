"""Jobs shared out between threads, each with a device."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import jax

from topojax.io.progress import Progress
from topojax.runs.devices import usable_cores

Job = TypeVar("Job")


def devices_for(branches: bool) -> list[jax.Device]:
    """The local devices; or the host's CPU, for code that `branches` on one lane's data.

    An accelerator would make the host wait at every branch.
    """
    if branches:
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS leaves the CPU out
            return jax.local_devices(backend="cpu")
    return jax.local_devices()


def work_through(
    jobs: Sequence[Job],
    work: Callable[[Job], Iterator[int]],
    progress: Progress,
    alone: bool = False,
    branches: bool = False,
) -> None:
    """Do every job. `work` yields the count of things that it has just finished, perhaps 0.

    An error or an interrupt stops every thread at its next yield. Jobs that each use all the
    devices run `alone`, one after another. For `branches`, see `devices_for`.
    """
    devices = devices_for(branches)
    threads = 1 if alone else usable_cores() if devices[0].platform == "cpu" else len(devices)
    queue, stop = collections.deque(jobs), threading.Event()

    def serve(number: int) -> None:
        # Like jobs are adjacent. Working from both ends, threads seldom compile the same program.
        take = queue.pop if number % 2 else queue.popleft
        with jax.default_device(devices[number % len(devices)]):
            while not stop.is_set():
                try:
                    job = take()
                except IndexError:
                    return
                for finished in work(job):
                    progress.advance(finished)
                    if stop.is_set():
                        return

    with progress, ThreadPoolExecutor(threads) as pool:
        try:
            for future in as_completed([pool.submit(serve, number) for number in range(threads)]):
                future.result()
        finally:
            stop.set()
