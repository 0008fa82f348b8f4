"""The folder of a training run: choosing one, and never overwriting another run's."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import jax

from topojax.agents.storage import FILE_NAME
from topojax.io.files import StrPath
from topojax.runs.folder import claimed, new_numbered
from topojax.training.run import Saved, read_saved

SUMMARY, CURVE, FILM, LEVELS = "summary.json", "learning_curve.png", "policy.gif", "curriculum.png"
_RUNS = Path("runs")


@contextlib.contextmanager
def opened(
    out: StrPath | None, source: StrPath, resume: bool
) -> Iterator[tuple[Path, Saved | None]]:
    """The run's folder, locked, and what is saved there. By default `source` names it."""
    name = re.sub(r"[^\w-]+", "-", Path(source).stem.removesuffix("-v0")).lower()
    if out is None and resume:
        out = latest_folder(name)
    leads = jax.process_index() == 0
    place = out or (new_folder(name) if leads else _RUNS)
    with claimed(place, "train" if leads else None, leads and not out) as folder:
        if leads and not resume and (folder / FILE_NAME).exists():
            raise ValueError(
                f"{folder} already holds a run's {FILE_NAME}; pass --resume to continue it, or "
                "choose another --out"
            )
        yield folder, read_saved(folder / FILE_NAME) if resume else None


def latest_folder(name: str) -> Path | None:
    """The last runs/<name>-<n> that has a checkpoint."""
    pattern = re.compile(rf"{re.escape(name)}-([0-9]+)")
    found = {
        int(match[1]): path.parent
        for path in _RUNS.glob(f"*/{FILE_NAME}")
        if (match := pattern.fullmatch(path.parent.name))
    }
    return found[max(found)] if found else None


def new_folder(name: str) -> Path:
    """runs/<name>-<n>, with a number above any that is there."""
    return new_numbered(_RUNS, f"{name}-")
