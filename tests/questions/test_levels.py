"""The levels of the questions: their truth, their variety, and what they do not give away."""

import hashlib

import jax
import numpy as np
import pytest
from scipy import ndimage, stats

import topojax
from tests.levels.batches import each
from tests.questions.asked import HOLES, SURFACE, begun, both, lane
from topojax import levels
from topojax.worlds.codes import Cell, Seen

DIGESTS = {SURFACE: "bd57007a13cf5319", HOLES: "23da3a30ab97cc7a"}
OTHER_OPTIONS = [
    {"size": 9, "view_radius": 1, "max_holes": 3},
    {"size": 25, "view_radius": 2, "max_holes": 35},
    {"size": 25, "view_radius": 5, "max_holes": 20},
]


def walls_of(level):
    return level.cells[: level.size[1], : level.size[0]] == Cell.WALL


def count_obstacles(walls):
    """Their number, which must not depend on whether corners touch. None is at an edge."""
    assert walls[1:-1, 1:-1].sum() == walls.sum()
    count = ndimage.label(walls)[1]
    assert ndimage.label(walls, np.ones((3, 3)))[1] == count
    return count


@pytest.mark.parametrize(
    "options", [{}, *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_OPTIONS)]
)
def test_the_number_of_obstacles_is_gudhis_betti_number_and_none_is_in_the_first_view(options):
    env, _, states, ts = begun(HOLES, **options)
    assert not ts.obs.any()
    truths = env.truth(states)
    np.testing.assert_array_equal(states.level_tables.free_cells, states.level.free.sum((1, 2)))
    assert set(truths) == set(range(len(env.answers)))
    for index, level in enumerate(each(lane(states.level, slice(1000)))):
        assert count_obstacles(walls_of(level)) == truths[index]
        if index < 60:
            facts = levels.to_world(level).require_certificate()
            assert facts["betti_z2_free"] == [1, truths[index], 0]


def test_the_free_cells_are_the_named_surface_less_its_obstacles():
    env, _, states, _ = begun(SURFACE)
    euler = {"square": 1, "cylinder": 0, "mobius": 0, "torus": 0, "klein": 0, "rp2": 1}
    for level, truth in zip(each(lane(states.level, slice(60))), env.truth(states), strict=False):
        world = levels.to_world(level)
        b0, b1, b2 = world.require_certificate()["betti_z2_free"]
        assert world.surface.name == env.answers[truth]
        assert (b0, b0 - b1 + b2) == (1, euler[level.base] - count_obstacles(walls_of(level)))


def test_the_first_view_is_the_same_on_all_six_surfaces():
    env, _, states, ts = begun(SURFACE)
    grid, params = topojax.make(env.sampler, goal=False)
    some, key = lane(states, slice(200)), jax.random.key(0)

    @jax.jit
    def views(surface):
        def view(given):
            level, heading = given[0]._replace(surface=surface), given[1]
            return grid.reset(key, params, level=level, heading=heading)[1].obs

        return jax.lax.map(view, (some.level, some.heading))

    for surface in range(6):
        np.testing.assert_array_equal(views(np.int32(surface)), ts.obs[:200])
    assert (
        not (ts.obs == Seen.OUTSIDE).any() and (ts.obs == Seen.WALL).any(axis=(1, 2)).mean() > 0.5
    )


@both
def test_answers_are_equally_likely_and_independent_of_sizes_starts_and_headings(env_id):
    env, _, states, _ = begun(env_id)
    truths, level = env.truth(states), states.level
    assert stats.chisquare(np.bincount(truths)).pvalue > 1e-3
    drawn = [*level.size.T, *level.start.T, states.heading]
    if env_id == SURFACE:
        drawn.append(np.array([walls_of(one).sum() // 8 for one in each(level)]).clip(0, 3))
    for values in drawn:
        table = stats.contingency.crosstab(truths, values).count
        assert table.shape[1] >= 4 and stats.chi2_contingency(table).pvalue > 1e-3


@both
def test_obstacles_come_in_many_shapes_and_levels_seldom_repeat(env_id):
    found, some = set(), each(lane(begun(env_id)[2].level, slice(500)))
    for level in some:
        labels, _ = ndimage.label(walls_of(level))
        found |= {str((labels[box] > 0).tolist()) for box in ndimage.find_objects(labels)}
    assert len(found) > 100
    assert len({(level.cells.tobytes(), *level.start) for level in some}) > 475


@both
@pytest.mark.portable
def test_an_id_and_a_key_always_give_the_same_level(env_id):
    env, params = topojax.make(env_id)
    reset, digest = jax.jit(env.reset), hashlib.sha256()
    for seed in range(8):
        state, _ = reset(jax.random.key(seed), params)
        for leaf in jax.tree.leaves((state.level, state.heading)):
            digest.update(np.asarray(leaf, "<i4").tobytes())
    assert digest.hexdigest()[:16] == DIGESTS[env_id]


@pytest.mark.parametrize("env_id", [SURFACE, pytest.param(HOLES, marks=pytest.mark.slow)])
def test_a_classifier_is_at_chance_on_first_views_but_not_on_others(env_id, benchmark_script):
    env, params = topojax.make(env_id)
    first, anywhere = (
        benchmark_script.classified(
            *benchmark_script.first_views(env, params, 20_000, flag), 6, 300
        )
        for flag in (False, True)
    )
    assert abs(first - 1 / 6) < 0.03 and anywhere > 1 / 6 + 0.05
