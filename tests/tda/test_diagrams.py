import math

import numpy as np
import pytest
import topogym.tda as oracle

from topojax.tda import betti_at_scale, bottleneck_distance, rips_diagram


@pytest.mark.parametrize("max_dim", [0, 1, 2])
@pytest.mark.parametrize("reach", [0.01, 0.7, 1.2, 3.0])
def test_rips_diagrams_agree_with_topogym(reach, max_dim):
    points = np.random.default_rng(0).normal(size=(35, 3))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).tolist()
    points += points[:2]
    ours, theirs = rips_diagram(points, reach, max_dim), oracle.rips_diagram(points, reach, max_dim)
    assert ours.keys() == theirs.keys()
    for dim, bars in ours.items():
        np.testing.assert_allclose(bars, sorted(theirs[dim]))
    assert betti_at_scale(points, reach, max_dim) == oracle.betti_at_scale(points, reach, max_dim)


def test_a_unit_square_has_a_loop_until_its_diagonals_join():
    square = [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert rips_diagram(square, math.inf)[1] == [(1, math.sqrt(2))]
    assert betti_at_scale(square, 1) == (1, 1, 0)
    assert (rips_diagram([], 1), betti_at_scale([], 1)) == ({}, (0, 0, 0))
    assert rips_diagram([(3, 4)], 1) == {0: [(0, math.inf)]}


def test_bottleneck_distance_matches_bars_or_sends_them_to_the_diagonal():
    assert bottleneck_distance([(0, 10), (1, 2)], [(0, 12)]) == 2
    assert bottleneck_distance([(0, 3)], []) == 1.5
    assert bottleneck_distance([(0, math.inf)], [(4, math.inf)]) == 4
    assert bottleneck_distance([(0, math.inf)], []) == math.inf
    assert bottleneck_distance([], []) == 0


@pytest.mark.parametrize("bars", [[(1, 0)], [(0, math.nan)], {1: [(0, 1)]}, [(0, 1, 2)], None])
def test_bad_bars_are_refused(bars):
    with pytest.raises(ValueError, match="birth"):
        bottleneck_distance(bars, [])


def test_bad_clouds_are_refused():
    with pytest.raises(ValueError, match="finite"):
        rips_diagram([(0, math.nan)], 1)
    with pytest.raises(ValueError, match="exhaust memory"):
        betti_at_scale(np.argwhere(np.ones((200, 200))), 500)
