"""Statistics of runs: bootstrap intervals over worlds, and paired sign tests."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from topojax.suite.results import Results

_RESAMPLES = 10_000


@dataclasses.dataclass(frozen=True)
class Arm:
    """Runs of the same worlds that differ only in their seed."""

    label: str
    runs: tuple[Results, ...]

    @property
    def worlds(self) -> tuple[tuple[str, ...], ...]:
        return self.runs[0].worlds

    @property
    def slices(self) -> np.ndarray:
        return self.runs[0].slices

    @property
    def steps(self) -> int:
        return self.runs[0].settings["steps"]

    def column(self, name: str) -> np.ndarray:
        """(worlds,): the mean over seeds."""
        return np.mean([run.columns[name] for run in self.runs], axis=0)


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


class SignTest(NamedTuple):
    wins: int
    losses: int
    ties: int
    p: float  # two-sided


def arms_of(runs: Sequence[Results]) -> list[Arm]:
    """The runs by method. A label also shows the settings that tell two arms of a method apart."""
    alike: dict[str, dict[int, Results]] = {}
    for run in runs:
        shared = {k: v for k, v in run.settings.items() if k not in ("seed", "split")}
        # A seed given twice is the same run, and must not count as two.
        alike.setdefault(repr((shared, run.worlds)), {})[run.settings["seed"]] = run
    groups = [tuple(seeds.values()) for seeds in alike.values()]
    firsts = [group[0].settings for group in groups]
    labels: list[str] = []
    for settings in firsts:
        rivals = [other for other in firsts if _name(other) == _name(settings)]
        own, others = _flat(settings), [_flat(other) for other in rivals]
        differing = [f"{k}={v}" for k, v in own.items() if any(o.get(k) != v for o in others)]
        label = ", ".join([_name(settings), *differing])
        labels.append(f"{label} #{len(labels) + 1}" if label in labels else label)
    return [Arm(label, group) for label, group in zip(labels, groups, strict=True)]


def bootstrap(values: np.ndarray) -> Interval:
    """The mean of the worlds' values, with its 95% percentile interval."""
    if len(values) < 2 or np.isnan(values).any() or np.ptp(values) == 0:
        return Interval(*[float(values.mean())] * 3)
    draws = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    low, high = np.quantile(values[draws].mean(axis=1), [0.025, 0.975]).tolist()
    return Interval(float(values.mean()), low, high)


def sign_test(first: Arm, second: Arm, column: str) -> SignTest | None:
    """In how many of the worlds that both ran `first` has the higher `column`; None if no world."""
    theirs = dict(zip(second.worlds, second.column(column), strict=True))
    ours = dict(zip(first.worlds, first.column(column), strict=True))
    gaps = np.array([ours[world] - theirs[world] for world in ours if world in theirs])
    gaps = gaps[~np.isnan(gaps)]
    if not len(gaps):
        return None
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    p = float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    return SignTest(wins, losses, len(gaps) - wins - losses, p)


def _name(settings: dict) -> str:
    if settings["benchmark"] == "transfer":
        return f"{settings['method']}, transfer by {settings.get('group')}"
    return settings["method"]


def _flat(settings: dict) -> dict:
    hidden = "seed", "worlds", "fields", "format"
    return {k: v for k, v in settings.items() if k not in hidden} | settings.get("fields", {})
