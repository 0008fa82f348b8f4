"""Go-Explore's second phase: the route, the retreat along it, and the policy that results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.suite.drawn import drawn, split_of
from topojax.agents.explorers import Method, Percept, Trajectory, TwoPhaseGoExplore
from topojax.agents.explorers.backward import Backward, Retreat
from topojax.agents.explorers.bearing import UNKNOWN, Bearing
from topojax.agents.explorers.known_routes import NO_CELL, KnownRoutes, back_from_goal, with_round
from topojax.agents.explorers.oriented import bearings_in
from topojax.evaluation.protocols import compile_worlds
from topojax.evaluation.runner import Runner
from topojax.suite import explore, score

KEY = jax.random.key(0)
CORRIDOR = "@........ ########. ......... .######## ........G"


def walked(routes, *paths, from_start=True, reward=None):
    """After a lane has walked each path of cells, 4 to a row. A `reward` ends the episodes."""
    cells = np.int32(paths).T
    position = np.stack([cells % 4, cells // 4], axis=-1)
    steps = np.indices(cells.shape, np.int32)[0]
    ends = (steps[1:] == len(cells) - 1) & (reward is not None)
    percepts = Percept(None, position, np.full_like(position, 4), steps)
    taken = Trajectory(percepts, None, np.float32(ends * (reward or 0)), ends, steps[1:] > 0)
    return jax.jit(with_round)(routes, taken, np.full(len(paths), from_start))


def route_of(routes):
    route, length = back_from_goal(routes)
    return route[:length].tolist()


def test_a_route_loses_its_loops_and_takes_a_shortcut_that_another_episode_found():
    routes = walked(KnownRoutes.blank(16), [0, 4, 5, 4, 8, 9, 10, 6, 2])
    assert routes.goal == NO_CELL
    routes = walked(routes, [2, 2, 3], from_start=False, reward=1)
    assert route_of(routes) == [2, 6, 10, 9, 8, 4, 0]
    assert route_of(walked(routes, [0, 1, 2])) == [2, 1, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_lanes_that_enter_a_cell_together_the_shorter_route_is_kept(order):
    paths = [[0, 4, 5, 6, 2, 3], [0, 0, 0, 1, 2, 3]][::order]
    assert route_of(walked(KnownRoutes.blank(16), *paths, reward=1)) == [2, 1, 0]


def test_no_route_leads_through_a_fatal_cell():
    routes = walked(KnownRoutes.blank(16), [0, 1, 2], reward=0)
    assert walked(routes, [2, 2, 3], from_start=False, reward=1).goal == NO_CELL


def retreat_at(marker, lanes):
    """On a route of 50 cells, each of which is numbered by its place."""
    blank = Retreat.blank(64, lanes)
    return blank._replace(route=jnp.arange(64), length=jnp.int32(50), marker=jnp.int32(marker))


CHOOSE = jax.jit(Backward(window=24, cohort=100, threshold=0.6, mastery=0.95).choose)


@pytest.mark.parametrize(("marker", "cells"), [(0, range(25)), (40, range(40, 50)), (50, [-1])])
def test_episodes_begin_on_the_marker_or_the_24_cells_before_it(marker, cells):
    _, starts = CHOOSE(retreat_at(marker, 1000), KEY, np.ones(1000, bool))
    assert set(starts.tolist()) == set(cells)


@pytest.mark.parametrize(
    ("marker", "wins", "after", "mastered"),
    [
        *((0, 59, 0, False), (0, 60, 8, False), (0, 75, 10, False), (0, 100, 12, False)),
        *((50, 94, 50, False), (50, 95, 50, True)),
    ],
)
def test_the_marker_retreats_by_the_success_of_100_episodes(marker, wins, after, mastered):
    every = np.ones(100, bool)
    retreat, _ = CHOOSE(retreat_at(marker, 100), KEY, every)
    retreat, _ = CHOOSE(retreat.with_wins(np.arange(100) < wins), KEY, every)
    assert (retreat.marker, retreat.mastered) == (after, mastered)


def test_quick_wins_do_not_outvote_the_failures_that_are_still_under_way():
    quick = np.arange(100) < 50
    retreat, _ = CHOOSE(retreat_at(0, 100), KEY, np.ones(100, bool))
    for _ in range(5):  # 250 episodes end, and all are wins
        retreat, _ = CHOOSE(retreat.with_wins(quick), KEY, quick)
    assert (retreat.marker, retreat.won) == (0, 50)
    retreat, _ = CHOOSE(retreat, KEY, ~quick)
    assert (retreat.marker, retreat.won, retreat.begun) == (0, 0, 50)


def test_the_heading_among_the_inputs_is_the_way_that_the_next_move_goes():
    world = drawn(" ".join(["@......", *["......."] * 6]), "torus", horizon=99)
    env, params = compile_worlds(split_of([world]).bank)
    runner, params = Runner(Method(lanes=4, rollout=40), env), jax.device_put(params)

    @jax.jit
    def play():
        taken = runner.play(None, runner.reset(KEY, 0, params), KEY, 999, params)[2]
        return taken, bearings_in(taken, jax.vmap(Bearing.blank, axis_size=4)()).heading[:-1]

    taken, heading = jax.device_get(play())
    moves = (np.diff(taken.percepts.position, axis=0) + 1) % 7 - 1
    moved = moves.any(axis=-1)
    np.testing.assert_array_equal(heading != UNKNOWN, moved.cumsum(axis=0) - moved > 0)
    told = moved & (heading != UNKNOWN)
    assert told.sum() > 30
    up_right_down_left = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
    np.testing.assert_array_equal(moves[told], up_right_down_left[heading[told]])


def test_the_frozen_policy_wins_from_the_start_where_random_actions_cannot(tmp_path):
    """The corridor takes at least 32 of an episode's 60 steps. The second goal is walled off."""
    worlds = [drawn(text, horizon=60) for text in (CORRIDOR, CORRIDOR.replace(" .#", " ##"))]
    method = TwoPhaseGoExplore(window=4, cohort=40, discount=0.95, learning_rate=3e-4)
    runs = [
        explore(method, split_of(worlds), steps=200_000, out=tmp_path / str(seed), seed=seed)
        for seed in range(3)
    ]
    # PPO now and then unlearns the corridor, and rounding decides in which seed.
    won, walled = sorted(runs, key=lambda rows: rows[0]["steps"])[1]
    assert won["frozen_success"] > 0.7 and won["refused_restarts"] == 0
    assert won["steps_to_goal"] < won["steps"] < 200_000  # it stops once it has mastered the start
    assert won["episodes"] > won["steps"] / 60
    assert (walled["solved"], walled["frozen_solved"], walled["steps"]) == (0, 0, 200_000)


@pytest.mark.slow
def test_short_episodes_are_bounded_by_the_steps_and_not_by_whole_horizons(tmp_path):
    split = split_of([drawn("@G. ... ...", horizon=500)])
    (row,) = explore("go-explore-phase1and2", split, steps=2000, out=tmp_path, eval_episodes=0)
    assert row["steps"] == 2000 and row["episodes"] > 2000 // 500


@pytest.mark.slow
def test_both_phases_run_within_consecutive_episodes():
    world = drawn("@.... ####. G....", horizon=30)
    method = TwoPhaseGoExplore(window=2, cohort=10)
    (row,) = score(method, [world], protocol="consecutive", episodes=1000)
    assert np.mean(row["frozen_success_curve"][-20:]) > 0.7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"threshold": 0}, "threshold must be above 0"),
        ({"mastery": 2}, "mastery must"),
        ({"cohort": 0}, "cohort must"),
        ({"window": -1}, "window must"),
        ({"minibatches": 5}, "rollout must be a multiple of minibatches"),
    ],
)
def test_a_bad_setting_is_refused_at_once(given, message):
    with pytest.raises(ValueError, match=message):
        TwoPhaseGoExplore(**given)
