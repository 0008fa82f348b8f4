"""Putting off SIGTERM, with which a scheduler ends a job, until the job has been saved."""

import signal
import threading
from typing import Self

EXIT_STATUS = 128 + signal.SIGTERM  # what a shell reports for a process that the signal ends


class Termination:
    """A context in which SIGTERM only sets `requested`. The process then exits at its end.

    It does nothing if the caller handles or ignores the signal, or outside the main thread, where
    Python allows no handler.
    """

    def __init__(self) -> None:
        self.requested = False
        self._catches = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        )

    def __enter__(self) -> Self:
        if self._catches:
            signal.signal(signal.SIGTERM, self._request)
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        if self._catches:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self.requested and kind is None:
            signal.raise_signal(signal.SIGTERM)

    def _request(self, *_: object) -> None:
        self.requested = True


class ExitOnTermination(Termination):
    """A context in which SIGTERM raises `SystemExit`, for a job that saves as it unwinds."""

    def _request(self, *_: object) -> None:
        raise SystemExit(EXIT_STATUS)
