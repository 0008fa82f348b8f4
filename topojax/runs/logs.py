"""Where a run's metrics go: two CSV files, and TensorBoard or Weights & Biases if asked.

The checkpoint holds every row, so a service that has missed some gets them when the run resumes.
"""

import contextlib
import importlib.util
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from topojax import checks
from topojax.io.files import write_text
from topojax.io.tabular import write_csv

METRICS, HELDOUT, WANDB_ID = "metrics.csv", "heldout.csv", "wandb-id.txt"
SCORES = {f"heldout/{name}": name for name in ("success", "return", "length")}  # among the metrics
Label = Mapping[str, float]  # what tells a run from the others: its `seed`, and its swept fields
Step = tuple[int, Sequence[Mapping[str, float | None]]]  # and each run's metrics; None is no figure
Log = Callable[[Sequence[Step]], None]
_Send = Callable[[int, list[dict[str, float]]], None]


class Logged(NamedTuple):
    """What the services are told of the runs in a folder."""

    folder: Path
    settings: Mapping[str, object]
    labels: Sequence[Label]
    resumed: bool
    next_step: int  # of the first row that is yet to be trained

    @property
    def names(self) -> list[str]:
        return ["-".join(f"{name}-{x}" for name, x in label.items()) for label in self.labels]

    def merged(self, metrics: list[dict[str, float]]) -> dict[str, float]:
        """The metrics of all the runs, under names such as `return/seed-1`."""
        each = zip(self.names, metrics, strict=True)
        named = {f"{name}/{run}": value for run, own in each for name, value in own.items()}
        return named if len(metrics) > 1 else metrics[0]


@contextlib.contextmanager
def _tensorboard(logged: Logged) -> Iterator[_Send]:
    """A new file with all the rows, which hides the earlier files and at last replaces them."""
    earlier = list(logged.folder.glob("tensorboard/events.*.topojax"))
    with importlib.import_module("tensorboardX").SummaryWriter(
        str(logged.folder / "tensorboard"),
        purge_step=0,
        flush_secs=1,
        filename_suffix=f".{time.time_ns()}.topojax",
    ) as writer:

        def send(step: int, metrics: list[dict[str, float]]) -> None:
            for name, value in logged.merged(metrics).items():
                writer.add_scalar(name, value, step)

        yield send
    for file in earlier:
        file.unlink(missing_ok=True)


@contextlib.contextmanager
def _wandb(logged: Logged) -> Iterator[_Send]:
    """A run for each label; or one for them all, if it is the caller's own or a sweep's trial."""
    wandb = importlib.import_module("wandb")
    callers = wandb.run
    with contextlib.ExitStack() as stack:
        # A run takes no step below its last, so one that is further on has no room for the rows.
        if callers is not None and callers.step <= logged.next_step:
            runs = [callers]
        else:
            beside = {"project": callers.project, "entity": callers.entity} if callers else {}
            runs = []
            for arguments in _wandb_arguments(logged, callers and callers.id):
                runs.append(run := wandb.init(**arguments, **beside, reinit="create_new"))
                stack.push(lambda kind, *_, run=run: run.finish(exit_code=1 if kind else 0))
        first_missing = [run.step for run in runs]

        def send(step: int, metrics: list[dict[str, float]]) -> None:
            shares = metrics if len(runs) > 1 else [logged.merged(metrics)]
            for run, first, share in zip(runs, first_missing, shares, strict=True):
                if step >= first:
                    run.log(share, step=step, commit=True)

        yield send


def _wandb_arguments(logged: Logged, taken: str | None) -> list[dict[str, object]]:
    """For each `wandb.init`. Its arguments overrule the environment, so they follow it here."""
    given, file = os.environ.get, logged.folder / WANDB_ID
    kept = file.read_text().strip() if logged.resumed and file.exists() else None
    ids = given("WANDB_RUN_ID"), kept, uuid.uuid4().hex[:16]
    run_id = next(each for each in ids if each and each != taken)
    write_text(file, run_id + "\n")
    name = given("WANDB_NAME") or logged.folder.resolve().name
    shared = {
        "dir": given("WANDB_DIR") or logged.folder,
        "resume": given("WANDB_RESUME") or ("allow" if logged.resumed else None),
    }
    if len(logged.labels) == 1 or given("WANDB_SWEEP_ID"):
        return [{**shared, "id": run_id, "name": name, "config": dict(logged.settings)}]
    return [
        {
            **shared,
            "id": f"{run_id}-{own}",
            "name": f"{name}-{own}",
            "group": given("WANDB_RUN_GROUP") or f"{name}-{run_id}",
            "config": {**logged.settings, **label},
        }
        for own, label in zip(logged.names, logged.labels, strict=True)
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


@contextlib.contextmanager
def open_log(logged: Logged, services: Sequence[str]) -> Iterator[Log]:
    """A function of all the steps so far. It replaces the files, and sends the new steps on."""
    with contextlib.ExitStack() as stack:
        senders, sent = [stack.enter_context(_SERVICES[name](logged)) for name in services], 0

        def write(steps: Sequence[Step]) -> None:
            nonlocal sent
            _write_files(logged, steps)
            for send in senders:
                for step, metrics in steps[sent:]:
                    send(step, [{n: x for n, x in own.items() if x is not None} for own in metrics])
            sent = len(steps)

        yield write


def _write_files(logged: Logged, steps: Sequence[Step]) -> None:
    trained, scored = [], []
    for step, metrics in steps:
        for label, own in zip(logged.labels, metrics, strict=True):
            row = {"step": step, **label}
            trained.append(row | {name: x for name, x in own.items() if name not in SCORES})
            if own.get("heldout/length"):
                scored.append(row | {column: own.get(name) for name, column in SCORES.items()})
    for file, rows in (METRICS, trained), (HELDOUT, scored):
        if rows:
            write_csv(logged.folder / file, rows)
