"""Where a run's metrics go: `metrics.csv`, and TensorBoard or Weights & Biases if asked.

The checkpoint holds every row, so a service that has missed some gets them when the run resumes.
"""

import contextlib
import importlib
import importlib.util
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from topojax import checks
from topojax.io.files import write_text
from topojax.io.tabular import write_csv

METRICS = "metrics.csv"
WANDB_ID = "wandb-id.txt"
Row = Mapping[str, float | None]  # `step`, `seed`, and the metrics; None where there is no figure
_BySeed = dict[int, dict[str, float]]  # the metrics of one step
_Send = Callable[[int, _BySeed], None]


class Logged(NamedTuple):
    """What the services are told of a run."""

    settings: Mapping[str, object]
    seeds: Sequence[int]
    resumed: bool
    next_step: int  # of the first row that is yet to be trained


def _merged(metrics: _BySeed) -> dict[str, float]:
    return {
        f"{name}/seed-{seed}" if len(metrics) > 1 else name: value
        for seed, own in metrics.items()
        for name, value in own.items()
    }


@contextlib.contextmanager
def _tensorboard(folder: Path, logged: Logged) -> Iterator[_Send]:
    """A new file with all the rows, which hides the earlier files and at last replaces them."""
    earlier = list(folder.glob("tensorboard/events.*.topojax"))
    with importlib.import_module("tensorboardX").SummaryWriter(
        str(folder / "tensorboard"),
        purge_step=0,
        flush_secs=1,
        filename_suffix=f".{time.time_ns()}.topojax",
    ) as writer:

        def send(step: int, metrics: _BySeed) -> None:
            for name, value in _merged(metrics).items():
                writer.add_scalar(name, value, step)

        yield send
    for file in earlier:
        file.unlink(missing_ok=True)


@contextlib.contextmanager
def _wandb(folder: Path, logged: Logged) -> Iterator[_Send]:
    """A run for each seed; or one for them all, if it is the caller's own or a sweep's trial."""
    wandb = importlib.import_module("wandb")
    callers = wandb.run
    with contextlib.ExitStack() as stack:
        # A run takes no step below its last, so one that is further on has no room for the rows.
        if callers is not None and callers.step <= logged.next_step:
            runs = [callers]
        else:
            beside = {"project": callers.project, "entity": callers.entity} if callers else {}
            runs = []
            for arguments in _wandb_arguments(folder, logged, callers and callers.id):
                runs.append(run := wandb.init(**arguments, **beside, reinit="create_new"))
                stack.push(lambda kind, *_, run=run: run.finish(exit_code=1 if kind else 0))
        first_missing = [run.step for run in runs]

        def send(step: int, metrics: _BySeed) -> None:
            shares = metrics.values() if len(runs) > 1 else [_merged(metrics)]
            for run, first, share in zip(runs, first_missing, shares, strict=True):
                if step >= first:
                    run.log(share, step=step, commit=True)

        yield send


def _wandb_arguments(folder: Path, logged: Logged, taken: str | None) -> list[dict[str, object]]:
    """For each `wandb.init`. Its arguments overrule the environment, so they follow it here."""
    given, file = os.environ.get, folder / WANDB_ID
    kept = file.read_text().strip() if logged.resumed and file.exists() else None
    ids = given("WANDB_RUN_ID"), kept, uuid.uuid4().hex[:16]
    run_id = next(each for each in ids if each and each != taken)
    write_text(file, run_id + "\n")
    name = given("WANDB_NAME") or folder.resolve().name
    shared = {
        "dir": given("WANDB_DIR") or folder,
        "resume": given("WANDB_RESUME") or ("allow" if logged.resumed else None),
    }
    if len(logged.seeds) == 1 or given("WANDB_SWEEP_ID"):
        return [{**shared, "id": run_id, "name": name, "config": dict(logged.settings)}]
    return [
        {
            **shared,
            "id": f"{run_id}-seed-{seed}",
            "name": f"{name}-seed-{seed}",
            "group": given("WANDB_RUN_GROUP") or f"{name}-{run_id}",
            "config": {**logged.settings, "seed": seed},
        }
        for seed in logged.seeds
    ]


_PACKAGES = {"tensorboard": "tensorboardX", "wandb": "wandb"}
_SERVICES = {"tensorboard": _tensorboard, "wandb": _wandb}


def checked_services(names: str | Iterable[str]) -> list[str]:
    """The names of services, if each is known and installed."""
    listed = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in listed:
        if not importlib.util.find_spec(_PACKAGES[checks.choice("log", name, _PACKAGES)]):
            raise ImportError(f"logging to {name} needs the extra 'topojax[{name}]'; install it")
    return listed


class Log(contextlib.ExitStack):
    """Writes `metrics.csv`. As a context, it also passes the rows on to the services."""

    def __init__(self, folder: Path, services: Sequence[str], logged: Logged) -> None:
        super().__init__()
        self.folder, self._services, self._logged = folder, services, logged
        self._senders: list[_Send] = []
        self._sent = 0  # rows

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:  # if a service cannot start, the others are closed
            for name in self._services:
                service = _SERVICES[name](self.folder, self._logged)
                self._senders.append(stack.enter_context(service))
            self.push(stack.pop_all())
        return self

    def write(self, rows: Sequence[Row]) -> None:
        """Replace `metrics.csv` with all the run's rows so far, and send those that are new."""
        if rows:
            write_csv(self.folder / METRICS, rows)
        steps: dict[int, _BySeed] = {}
        for row in rows[self._sent :] if self._senders else ():
            metrics = {name: value for name, value in row.items() if value is not None}
            step, seed = int(metrics.pop("step")), int(metrics.pop("seed"))
            steps.setdefault(step, {})[seed] = metrics
        for step, by_seed in steps.items():
            for send in self._senders:
                send(step, by_seed)
        self._sent = len(rows)
