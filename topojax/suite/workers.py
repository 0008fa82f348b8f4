"""Jobs shared out between threads, each with a device, under one progress bar."""

import collections
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax
import joblib
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Job = TypeVar("Job")
_LOG_SECONDS = 20.0  # between lines of progress, where no terminal can show a bar


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def work_through(
    jobs: Sequence[Job],
    work: Callable[[Job], Iterator[int]],
    label: str | None,
    done: int,
    total: int,
) -> None:
    """Do every job. `work` yields the count of things that it has just finished, perhaps 0.

    An error or an interrupt stops every thread at its next yield. With no `label`, be quiet.
    """
    devices = jax.local_devices()
    threads = max(len(devices), joblib.cpu_count() if on_cpu() else 0)
    queue, stop, lock = collections.deque(jobs), threading.Event(), threading.Lock()
    console, logged = Console(stderr=True), time.monotonic()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, disable=not (label and console.is_terminal))
    task = bar.add_task(label or "", total=total, completed=done)

    def count(finished: int) -> None:
        nonlocal done, logged
        with lock:
            done += finished
            bar.update(task, completed=done)
            due = time.monotonic() - logged > _LOG_SECONDS or (finished and done == total)
            if label and due and not console.is_terminal:
                logged = time.monotonic()
                print(f"{label}: {done}/{total}", file=sys.stderr, flush=True)

    def serve(number: int) -> None:
        # Like jobs are adjacent. Working from both ends, threads seldom compile the same program.
        take = queue.pop if number % 2 else queue.popleft
        try:
            with jax.default_device(devices[number % len(devices)]):
                while not stop.is_set():
                    with lock:
                        if not queue:
                            return
                        job = take()
                    for finished in work(job):
                        count(finished)
                        if stop.is_set():
                            return
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(threads) as pool:
        if not bar.disable:
            bar.start()
        try:
            for future in [pool.submit(serve, number) for number in range(threads)]:
                future.result()
        finally:
            stop.set()
            if not bar.disable:
                bar.stop()
