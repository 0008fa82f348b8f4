"""The folder of a training run, and the run that its checkpoint holds."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import msgspec
import numpy as np

from topojax.agents.config import PPOConfig
from topojax.agents.storage import FILE_NAME
from topojax.io.container import FormatError
from topojax.io.files import StrPath
from topojax.runs.checkpoint import Checkpoint, read_checkpoint
from topojax.runs.folder import RUNS, claimed, new_numbered, numbered
from topojax.runs.guard import Record
from topojax.runs.logs import HELDOUT, METRICS
from topojax.runs.migration import reprs_agree

SUMMARY, CURVE, LEVELS, GIF = "summary.json", "learning_curve.png", "curriculum.png", "policy.gif"
SPARE_SUMMARY = "topojax-summary.json"  # where the user has a `summary.json` of their own
_FILES = FILE_NAME, METRICS, HELDOUT, SUMMARY, CURVE, LEVELS, GIF
_HISTORY = "history/"  # in a checkpoint, each metric is `(iterations, runs)` under this


class Saved(NamedTuple):
    checkpoint: Checkpoint
    record: Record

    def rows(self) -> list[dict[str, np.ndarray]]:
        """The metrics of each iteration, each `(runs,)`."""
        leaves = self.checkpoint.leaves
        names = [name for name in leaves if name.startswith(_HISTORY)]
        done = range(len(leaves.get(_HISTORY + "episodes", ())))
        return [{name.removeprefix(_HISTORY): leaves[name][k] for name in names} for k in done]

    def continued_by(self, record: Record, accept_code_change: bool) -> Record:
        """`record`, with this run's past. It raises unless the two are of the same run."""
        now, then, folder = record.settings, self.record.settings, Path(self.checkpoint.path).parent
        if "ids" in then and "ids" not in now:
            raise ValueError(f"{folder} was begun by topojax train; go on with its --resume")
        free = ["bank", "episodes"]  # a bank is known by its worlds, wherever the file lies
        shown_as_reprs = () if "ids" in now else ("env", "module", "curriculum")
        for name in shown_as_reprs:  # an identity says all that a repr does
            if self.record.identity.values or reprs_agree(now.get(name), then.get(name)):
                free.append(name)
        steps = [msgspec.convert(settings["ppo"], PPOConfig).steps for settings in (now, then)]
        return record.continuing(
            self.record,
            folder,
            progress=f"{len(self.rows())} iterations",
            accept_code_change=accept_code_change,
            free=free + ["ppo.steps"] * (steps[0] >= steps[1]),
        )


def read_saved(folder: Path) -> Saved | None:
    if not (file := folder / FILE_NAME).exists():
        return None
    checkpoint = read_checkpoint(file)
    try:
        return Saved(checkpoint, msgspec.convert(checkpoint.meta, Record))
    except msgspec.ValidationError as error:
        raise FormatError(f"{file} holds no training run to go on with ({error})") from error


def summary_file(folder: Path) -> Path:
    """Where a run's summary is, if it has one."""
    return folder / (SPARE_SUMMARY if (folder / SPARE_SUMMARY).exists() else SUMMARY)


def place_for_summary(folder: Path) -> Path:
    """`summary_file`, unless no run wrote the file that is there."""
    file = summary_file(folder)
    with contextlib.suppress(OSError, ValueError, TypeError):
        if not file.exists() or {"version", "train_worlds"} <= {*json.loads(file.read_bytes())}:
            return file
    return folder / SPARE_SUMMARY


@contextlib.contextmanager
def opened(out: StrPath | None, source: StrPath, resume: bool) -> Iterator[Path]:
    """The run's folder, locked. By default it is `runs/NAME-N`, where `source` gives the name."""
    prefix = re.sub(r"[^\w-]+", "-", Path(source).stem.removesuffix("-v0")).lower() + "-"
    if out is None and resume:
        out = next((f for f in numbered(RUNS, prefix).values() if (f / FILE_NAME).exists()), None)
    leads = jax.process_index() == 0
    place = out or (new_numbered(RUNS, prefix) if leads else RUNS)
    with claimed(place, "train" if leads else None, _FILES, leads and not out) as folder:
        if leads and not resume and (folder / FILE_NAME).exists():
            raise ValueError(
                f"{folder} already holds a run's {FILE_NAME}; pass --resume (in Python, "
                "resume=True) to continue it, or choose another --out"
            )
        yield folder
