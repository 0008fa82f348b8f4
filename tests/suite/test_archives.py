import itertools

import jax
import numpy as np
import pytest

from topojax.agents.explorers import Gluing, GoExplore, Percept, TopoExplore, Trajectory
from topojax.agents.explorers.topo_explore import persistence
from topojax.worlds.surface import GLUINGS, Surface

KEY = 0
YES = np.array([True])


def gluing_of(base, width=9, height=7):
    return Gluing(*np.array(GLUINGS[base], np.int32), width, height)


def archive_of(method, gluing, **planes):
    blank = jax.jit(method.init)(jax.random.key(KEY), gluing)
    return blank._replace(**{name: np.int32(v) for name, v in planes.items()})


def score(method, archive):
    return np.asarray(jax.jit(method.score)(archive))


def walked(method, archive, cells):
    position = np.array(cells, np.int32)[:, None]
    steps = np.arange(len(cells), dtype=np.int32)[:, None]
    live = np.ones((len(cells) - 1, 1), bool)
    trajectory = Trajectory(Percept(None, position, None, steps), None, None, None, live)
    return jax.jit(method.learn)(archive, jax.random.key(KEY), trajectory)


@pytest.mark.parametrize("base", GLUINGS)
def test_padding_shows_what_lies_across_each_seam(base):
    padded = jax.jit(Gluing.pad)(gluing_of(base), np.arange(63, dtype=np.int32).reshape(7, 9), -1)
    np.testing.assert_array_equal(padded, Surface(base, 9, 7).unfolded(1))


@pytest.mark.parametrize(("base", "power"), [("square", 0.5), ("mobius", 1.0)])
def test_the_score_is_the_published_formula(base, power):
    chosen, visits, fruitless = np.random.default_rng(0).integers(0, 3, (3, 7, 9))
    method = GoExplore(count_power=power)
    archive = archive_of(method, gluing_of(base), chosen=chosen, visits=visits, fruitless=fruitless)
    expected = [
        1
        + sum(0.3 * (v.flat[cell] + 0.001) ** -power + 1e-5 for v in (chosen, visits, fruitless))
        + 3 * sum(other >= 0 and visits.flat[other] == 0 for other in beside)
        for cell, beside in enumerate(Surface(base, 9, 7).neighbours)
    ]
    np.testing.assert_allclose(score(method, archive).ravel(), expected, rtol=1e-5)


def test_the_counters_follow_episodes_not_steps():
    method, key = GoExplore(), jax.random.key(KEY)
    choose = jax.jit(method.choose)
    archive, start = choose(archive_of(method, gluing_of("square")), key, YES)
    assert start.tolist() == [[-1, -1]]

    def counters():
        return [
            np.array(plane)[3, 2] for plane in (archive.chosen, archive.visits, archive.fruitless)
        ]

    archive, start = choose(walked(method, archive, [(2, 3)] * 3), key, YES)
    assert (start.tolist(), counters()) == ([[2, 3]], [1, 1, 1])
    archive, _ = choose(walked(method, archive, [(2, 3)] * 3), key, YES)
    assert counters() == [2, 2, 2]
    archive, start = choose(walked(method, archive, [(2, 3), (3, 3), (3, 3)]), key, YES)
    again = int(start.tolist() == [[2, 3]])
    assert counters() == [2 + again, 3, again]
    assert (np.array(archive.visits)[3, 3], np.sum(np.array(archive.visits))) == (1, 4)


def test_starts_are_drawn_in_proportion_to_the_score():
    chosen, visits = np.random.default_rng(1).integers(0, 2, (2, 7, 9))
    method = GoExplore(lanes=16_000)
    archive = archive_of(method, gluing_of("torus"), chosen=chosen, visits=visits)
    _, starts = jax.jit(method.choose)(archive, jax.random.key(KEY), np.ones(16_000, bool))
    counts = np.bincount(np.array(starts) @ [1, 9], minlength=63).reshape(7, 9)
    weights = np.where(visits > 0, score(method, archive), 0)
    expected = 16_000 * weights / weights.sum()
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected))


@pytest.mark.parametrize("base", ["square", "cylinder", "klein"])
def test_persistence_is_the_radius_of_the_largest_absent_square_round_a_cell(base):
    surface = Surface(base, 14, 11)
    absent = np.random.default_rng(2).random(surface.shape) > 0.06
    expected = np.zeros(absent.size, int)
    for radius, y, x in itertools.product((1, 2), range(11), range(14)):
        span = np.arange(-radius, radius + 1)
        square = surface.locate(x + span[None], y + span[:, None]).ravel()
        if (square >= 0).all() and absent.flat[square].all():
            expected[square] = radius
    assert set(expected[absent.ravel()]) == {0, 1, 2}
    found = jax.jit(persistence, static_argnums=2)(absent, gluing_of(base, 14, 11), 2)
    np.testing.assert_array_equal(found.ravel(), expected)


def test_the_topological_term_prefers_the_untried_rim_of_a_lasting_hole():
    visits = np.ones((11, 14), int)
    visits[2:7, 2:7] = visits[9, 11] = 0
    dwell = np.ones_like(visits)
    dwell[3, 1] = 300
    archive = archive_of(GoExplore(), gluing_of("square", 14, 11), visits=visits, dwell=dwell)
    term = score(TopoExplore(), archive) - score(GoExplore(), archive)
    chamber, speck, wall, inland = term[4, 1], term[9, 10], term[3, 1], term[0, 13]
    assert chamber > 2 * speck > 20 * wall
    assert inland == 0
