"""A progress bar that appears only when the work turns out to be slow."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_PATIENCE = 2.0  # seconds


def track_when_slow(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield `items`, with a bar on standard error once they have taken a while."""
    began, remaining, done = time.monotonic(), iter(items), 0
    for item in remaining:
        yield item
        done += 1
        if done < total and time.monotonic() - began > _PATIENCE:
            break
    else:
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in remaining:
            yield item
            bar.advance(task)
