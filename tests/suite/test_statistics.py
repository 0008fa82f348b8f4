import numpy as np
import pytest
from scipy import stats

from topojax.suite import statistics
from topojax.suite.statistics import bootstrap, sign_test, student


def test_the_interval_of_a_share_is_the_binomial_one():
    interval = bootstrap((np.arange(189)[None] < 152) * 1.0, np.arange(189))
    expected = stats.binom(189, 152 / 189).ppf([0.025, 0.975])
    np.testing.assert_allclose(189 * np.array(interval), [152, *expected], atol=1)


def test_copies_of_a_world_in_its_unit_do_not_narrow_the_interval():
    table, units = np.random.default_rng(0).random((1, 10)), np.arange(10)
    copied = bootstrap(table.repeat(3, axis=1), units.repeat(3))
    np.testing.assert_allclose(copied, bootstrap(table, units))


def test_a_lone_unit_resamples_its_worlds_a_lone_world_its_seeds_and_a_lone_figure_nothing():
    figures = np.array([[0.0, 0, 1, 1, 1, 1]])
    expected = [2 / 3, *stats.binom(6, 2 / 3).ppf([0.025, 0.975]) / 6]
    np.testing.assert_allclose(bootstrap(figures, np.zeros(6)), expected)
    np.testing.assert_allclose(bootstrap(figures.T, np.zeros(1)), expected)
    np.testing.assert_equal(tuple(bootstrap(figures[:, -1:], np.zeros(1))), (1, np.nan, np.nan))


def test_the_interquartile_mean_and_its_interval_are_scipys():
    table = np.random.default_rng(0).random((1, 24)) ** 2
    expected = stats.bootstrap(
        tuple(table), lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=1
    ).confidence_interval
    np.testing.assert_allclose(bootstrap(table, np.arange(24), trim=0.25)[1:], expected, atol=0.015)
    # Four copies of each figure make the quarters whole.
    odd = table[:, :15].reshape(3, 5)
    assert bootstrap(odd, np.arange(5), trim=0.25).value == pytest.approx(
        stats.trim_mean(odd.repeat(4), 0.25)
    )


@pytest.mark.parametrize("paired", [False, True])
def test_nineteen_intervals_in_twenty_hold_the_truth_when_seeds_and_units_both_vary(
    monkeypatch, paired
):
    monkeypatch.setattr(statistics, "_RESAMPLES", 200)
    rng, units, held = np.random.default_rng(0), np.arange(20).repeat(2), []
    for _ in range(200):
        shared = rng.normal(size=20)[units] * 5 * paired  # it cancels in a difference
        first, second = (
            shared + rng.normal(size=20)[units] + 0.7 * rng.normal(size=(10, 1)) for _ in range(2)
        )
        _, low, high = bootstrap(first, units, minus=second if paired else None)
        held.append(low <= 0 <= high)
    # Leaving out the seeds or the units would give about 80%, and leaving out the pairing 100%.
    assert 0.89 <= np.mean(held) <= 0.98


def test_the_sign_test_counts_units_and_rounding_breaks_no_tie():
    first = np.array([[1, 1, 0, 1, 1, 0, 0.1, 0.2], [1, 1, 0, 1, 1, 0, 0.1, 0.2]])
    second = np.array([[0, 0, 1, 0, 0, 1, 0.3, 0.0]])
    # Three wins and a loss: p = 2 (1 + 4) / 2**4.
    assert sign_test(first, second, np.array(list("aaabcdee"))) == (3, 1, 1, pytest.approx(0.625))


def test_the_interval_over_seeds_is_that_of_the_t_test():
    table = np.random.default_rng(0).random((4, 3))
    expected = table.mean(axis=0), *stats.ttest_1samp(table, 0).confidence_interval()
    np.testing.assert_allclose(student(table).T, expected)
