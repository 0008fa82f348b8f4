"""Statistics of runs: bootstrap intervals over worlds, and paired sign tests."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from topojax.runs.guard import differences
from topojax.suite.reading import Results, WorldKey, miscounted
from topojax.suite.results import DESCRIPTIVE

_RESAMPLES = 10_000


@dataclasses.dataclass(frozen=True)
class Arm:
    """Runs of the same worlds that differ only in their seed."""

    label: str
    runs: tuple[Results, ...]

    @property
    def worlds(self) -> tuple[WorldKey, ...]:
        return self.runs[0].worlds

    @property
    def slices(self) -> np.ndarray:
        return self.runs[0].slices

    @property
    def steps(self) -> int:
        return self.runs[0].summary.steps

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
    _require_whole(runs)
    alike: list[dict[int, Results]] = []
    for run in runs:
        seeds = next(
            (each for each in alike if all(_are_alike(run, r) for r in each.values())), None
        )
        if seeds is None:
            alike.append(seeds := {})
        seeds[run.summary.seed] = run  # a seed given twice is the same run, and counts once
    groups = [tuple(seeds.values()) for seeds in alike]
    firsts = [group[0] for group in groups]
    labels: list[str] = []
    for first in firsts:
        own, others = _shown(first), [_shown(run) for run in firsts if _name(run) == _name(first)]
        differing = [f"{k}={v}" for k, v in own.items() if any(o.get(k) != v for o in others)]
        label = ", ".join([_name(first), *differing])
        labels.append(f"{label} #{len(labels) + 1}" if label in labels else label)
    return [Arm(label, group) for label, group in zip(labels, groups, strict=True)]


def bootstrap(values: np.ndarray) -> Interval:
    """The mean of the worlds' values, with its 95% percentile interval."""
    if len(values) < 2 or np.isnan(values).any() or np.ptp(values) == 0:
        return Interval(*[float(values.mean())] * 3)
    low, high = stats.bootstrap(
        (values,), np.mean, n_resamples=_RESAMPLES, batch=1000, method="percentile", rng=0
    ).confidence_interval
    return Interval(float(values.mean()), float(low), float(high))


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


def _require_whole(runs: Sequence[Results]) -> None:
    """A run that records no count of its worlds is measured by others of the same worlds."""
    for run, other in itertools.permutations(runs, 2):
        same = run.summary.worlds is not None and run.summary.worlds == other.summary.worlds
        if same and len(run.worlds) < len(other.worlds):
            expectation = f"{other.path}, of the same split, has {len(other.worlds)}"
            raise miscounted(run.path, len(run.worlds), expectation)


def _name(run: Results) -> str:
    summary = run.summary
    parts = [summary.method]
    if summary.group:
        parts.append(f"transfer by {summary.group}")
    if summary.protocol == "consecutive":
        parts.append(summary.protocol)
    return ", ".join(parts)


def _are_alike(first: Results, second: Results) -> bool:
    """Whether two runs differ in their seed at most."""
    one, other = first.summary.identity, second.summary.identity
    return first.worlds == second.worlds and not (
        differences(first.settings, second.settings, ("seed", *DESCRIPTIVE))
        or one.other_values(other)
        or one.other_code(other)
    )


def _shown(run: Results) -> dict[str, object]:
    hidden = "seed", "worlds", "world_count", "fields", "format", "identity", "test_worlds_seen"
    attributes = {
        name.removeprefix("method."): value
        for name, value in run.summary.identity.values.items()
        if name.startswith("method.") and name.split(".")[1] not in run.summary.fields
    }
    return (
        {k: v for k, v in run.settings.items() if k not in hidden} | run.summary.fields | attributes
    )
