"""Reading training runs back as learning curves, for a report."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from topojax.io.plots import Curve
from topojax.io.sheets import read_sheet
from topojax.runs.guard import differences
from topojax.runs.logs import HELDOUT, METRICS
from topojax.suite.reading import reals
from topojax.suite.settings import read_run_file
from topojax.suite.statistics import student
from topojax.training.saving import summary_file

_FILES = {"Training": METRICS, "Held-out": HELDOUT}
_SCORES = ("success", "return", "length")
SCORES = [f"{source} {score}" for source in _FILES for score in _SCORES]


class _TrainingSummary(msgspec.Struct):
    """What a report reads of `summary.json`, which an unfinished run lacks."""

    sweep: list[str] = []
    settings: dict[str, object] = {}
    steps: int = 0
    runs: list[dict[str, float | None]] = []
    accepted_code_changes: list[object] = []


@dataclasses.dataclass
class Training:
    """The seeds of one arm of a sweep, or of runs that differ only in their seeds."""

    label: str
    swept: list[str]
    settings: dict[str, object]
    seeds: dict[int, dict[str, dict[int, float]]]  # seed, one of SCORES, step: the figure
    steps: int = 0

    def curve(self, score: str) -> Curve:
        """The mean and its interval, at the steps where every seed has the score."""
        curves = [scores.get(score, {}) for scores in self.seeds.values()]
        steps = sorted(set.intersection(*map(set, curves)))
        table = np.array([[curve[step] for step in steps] for curve in curves])
        low = -np.inf if (table < 0).any() else 0
        high = 1 if score.endswith("success") else np.inf
        return Curve(self.label, np.array(steps), student(table).clip(low, high))


def read_trainings(folders: Sequence[Path]) -> list[Training]:
    """The arms of these runs. One that takes in the seeds of later folders keeps its own label."""
    arms: list[Training] = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        for new in _arms_in(folder):
            for arm in arms:
                alike = not differences(arm.settings, new.settings, ("seed", "runs"))
                if alike and arm.seeds.keys().isdisjoint(new.seeds):
                    arm.seeds |= new.seeds
                    break
            else:
                new.label += f" #{len(arms) + 1}" * any(arm.label == new.label for arm in arms)
                arms.append(new)
    return arms


def _arms_in(folder: Path) -> list[Training]:
    path = summary_file(folder)
    summary = read_run_file(path, _TrainingSummary) if path.is_file() else _TrainingSummary()
    # The settings of a run that was made from Python do not say which worlds it had.
    settings = summary.settings if "ids" in summary.settings else dict[str, object](folder=folder)
    title = folder.name + " (nothing held out)" * any("train_return" in r for r in summary.runs)
    if summary.accepted_code_changes:  # its seeds are pooled with no others
        title, settings = f"{title} (its code was changed)", dict[str, object](folder=folder)
    arms: dict[str, Training] = {}
    for source, name in _FILES.items():
        file, seen = folder / name, set()
        for line in read_sheet(file, ("step", "seed", *summary.sweep)) if file.is_file() else ():
            swept = {field: reals(line, field)[0] for field in summary.sweep}
            if any(map(math.isnan, swept.values())):
                raise line.error(f"a swept field must be finite, got {swept}")
            label = ", ".join([title, *(f"{k}={v}" for k, v in swept.items())])
            step, seed = line.whole("step"), line.whole("seed")
            if (label, step, seed) in seen:
                raise line.error(f"seed {seed} has step {step} twice; a sweep must be finished")
            seen.add((label, step, seed))
            arm = arms.setdefault(label, Training(label, summary.sweep, settings | swept, {}))
            scores, arm.steps = arm.seeds.setdefault(seed, {}), max(arm.steps, step)
            for score in filter(line.cells.__contains__, _SCORES):
                scores.setdefault(f"{source} {score}", {})[step] = reals(line, score)[0]
    if not (file.is_file() or summary.sweep):  # it has only the score at its end
        for run, score in itertools.product(summary.runs, _SCORES):
            if (last := run.get(f"heldout_{score}")) is not None:
                scores = arms[title].seeds.setdefault(int(run.get("seed") or 0), {})
                scores[f"Held-out {score}"] = {summary.steps: last}
    return list(arms.values())
