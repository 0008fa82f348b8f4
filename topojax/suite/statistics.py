"""Intervals and tests for tables of figures, with a row for each seed and a column for each world.

The worlds of one unit are nearly the same world, so a unit is the independent observation. Where
there is only one unit, its worlds are.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 10_000
_BATCH = 2**20  # figures that are weighted at once


class Interval(NamedTuple):
    """An estimate and its 95% interval, whose ends are NaN if one observation is all there is."""

    value: float
    low: float
    high: float


class SignTest(NamedTuple):
    wins: int
    losses: int
    ties: int
    p: float  # two-sided


def bootstrap(
    table: np.ndarray, units: np.ndarray, *, trim: float = 0, minus: np.ndarray | None = None
) -> Interval:
    """The mean of a table, with a percentile interval from resampling seeds and whole units.

    Args:
        table: `(seeds, worlds)`.
        units: `(worlds,)`: the name of each world's unit.
        trim: the share of the figures to leave out at each end; 0.25 gives the interquartile mean.
        minus: another method's table of the same worlds, whose mean is subtracted. It shares each
            resample of the units, and has its own of the seeds.
    """
    tables = [table] if minus is None else [table, -minus]
    clusters, rng = _clusters(units), np.random.default_rng(0)
    value = sum(_mean(t, np.ones((1, len(t))), np.ones((1, len(units))), trim)[0] for t in tables)
    if all(each.size == 1 for each in tables):
        return Interval(value, np.nan, np.nan)
    if not any(np.ptp(each) > 0 for each in tables):
        return Interval(value, value, value)

    def draws(count: int, size: int) -> np.ndarray:
        drawn = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(size, count).astype(float)

    means, size = [], min(_RESAMPLES, max(1, _BATCH // table.size))
    for _ in range(0, _RESAMPLES, size):
        worlds = draws(clusters.max() + 1, size)[:, clusters]
        means.append(sum(_mean(each, draws(len(each), size), worlds, trim) for each in tables))
    return Interval(value, *np.percentile(np.array(means).ravel()[:_RESAMPLES], [2.5, 97.5]))


def sign_test(first: np.ndarray, second: np.ndarray, units: np.ndarray) -> SignTest:
    """In how many units `first` has the higher mean over its seeds and the unit's worlds."""
    gaps = np.bincount(_clusters(units), first.mean(axis=0) - second.mean(axis=0)).round(9)
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    p = float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    return SignTest(wins, losses, len(gaps) - wins - losses, p)


def student(table: np.ndarray) -> np.ndarray:
    """`(points, 3)`: the mean of each column over the seeds, and the ends of its 95% t interval."""
    mean, seeds = table.mean(axis=0), len(table)
    half = stats.t.ppf(0.975, seeds - 1) * stats.sem(table) if seeds > 1 else np.nan
    return np.stack([mean, mean - half, mean + half], axis=-1)


def _clusters(units: np.ndarray) -> np.ndarray:
    names, clusters = np.unique(units, return_inverse=True)
    return clusters if len(names) > 1 else np.arange(len(units))


def _mean(table: np.ndarray, seeds: np.ndarray, worlds: np.ndarray, trim: float) -> np.ndarray:
    """For each resample, given as how often it has each seed and each world."""
    if not trim:
        return (worlds @ table.T * seeds).mean(axis=1) / worlds.sum(axis=1)
    order = table.argsort(axis=None)
    seed, world = np.unravel_index(order, table.shape)
    below = (seeds[:, seed] * worlds[:, world]).cumsum(axis=1)
    kept = np.diff((below / below[:, -1:]).clip(trim, 1 - trim), prepend=trim)
    return kept @ table.ravel()[order] / (1 - 2 * trim)


def proportion(successes: int, trials: int) -> Interval:
    """The share of independent trials that succeeded, with Wilson's interval."""
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    return Interval(successes / trials, low, high)
