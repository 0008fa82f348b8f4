"""Levels of mixed sizes, with bump doors, hazards and wormholes, against their worlds in a bank."""

import functools

import jax
import numpy as np
import pytest

import topojax
from tests.levels.batches import (
    assert_certified_as_on_the_host,
    assert_episodes_as_in_a_bank,
    certify_all,
    each,
    keys,
    mutated,
)
from topojax import levels
from topojax.levels.level import SURFACES
from topojax.stats import LaneRecorder
from topojax.worlds.registry import IDS

SNAKE = """
G##...#
.#.###.
.#.##.#
.##@#.#
.####.#
.#..##.
#.##..#
"""


@functools.cache
def crowded(count=60, extent=(29, 7), doors=3):
    """Levels of random cells, from 3×3 up, with every mechanic. Many have no route."""
    rng, batch = np.random.default_rng(0), []
    for number in range(count):
        width, height = rng.integers(3, extent, endpoint=True) if number % 5 else (3, 3)
        width, height = extent if number % 7 == 1 else (width, height)
        cells = rng.integers(256, size=extent[::-1]).astype(np.uint8)  # the padding is ignored
        cells[:height, :width] = rng.choice(
            [0, 1, 2, 3, 5], (height, width), p=[0.7, 0.15, 0.05, 0.05, 0.05]
        )
        places = [(n % width, n // width) for n in rng.permutation(width * height)]
        places += [(-1, -1)] * doors
        start, goal, *ends = places[:6]
        pairs = np.reshape(ends, (2, 2, 2))
        pairs[rng.integers(3) :] = -1
        bump = [(x, y, rng.integers(5) * (x >= 0)) for x, y in places[6 : 6 + doors]]
        kinds = {start: 0, goal: 4} | {tuple(end): 6 for end in pairs.reshape(-1, 2)}
        for (x, y), kind in (kinds | {(x, y): 3 for x, y, _ in bump}).items():
            if x >= 0:
                cells[y, x] = kind
        parts = start, goal, number % 6, (width, height), bump, pairs
        batch.append(levels.Level(cells, *(np.array(part, np.int32) for part in parts)))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batch)


def solvable(batch):
    return jax.tree.map(lambda leaf: leaf[np.asarray(certify_all(batch).solvable)], batch)


def test_crowded_levels_and_their_mutants_are_certified_as_on_the_host():
    assert 0.5 < certify_all(crowded()).solvable.mean() < 1
    assert_certified_as_on_the_host(crowded())
    assert_certified_as_on_the_host(edited := mutated(crowded(), edits=15))
    for name in "size", "bump_doors", "wormholes":
        np.testing.assert_array_equal(getattr(edited, name), getattr(crowded(), name))


def test_edits_that_keep_the_topology_keep_a_route_past_hazards_and_wormholes():
    old, new = map(certify_all, (crowded(), mutated(crowded(), edits=150, keep_topology=True)))
    np.testing.assert_array_equal(old.betti_z2_free, new.betti_z2_free)
    np.testing.assert_array_equal(old.solvable, new.solvable)
    assert (old.optimal_actions != new.optimal_actions).mean() > 0.3


@pytest.mark.parametrize(
    "options",
    [
        {"obs_mode": "dict", "reward_mode": "deceptive", "track_betti": True, "privileged": True},
        {"obs_mode": "global", "actions": "fourway", "p_slip": 0.2, "start": "random"},
        pytest.param(
            {"view_radius": 5, "start": "random", "privileged": True}, marks=pytest.mark.slow
        ),
        pytest.param(
            {"view_radius": 2, "goal": False, "obs_mode": "rgb", "tile": 2}, marks=pytest.mark.slow
        ),
        pytest.param({"view_radius": 1, "reward_mode": "goal"}, marks=pytest.mark.slow),
        pytest.param({"view_radius": 0, "reward_mode": "coverage"}, marks=pytest.mark.slow),
        pytest.param(
            {"actions": "fourway", "obs_mode": "local", "privileged": True}, marks=pytest.mark.slow
        ),
    ],
)
def test_a_level_and_its_world_give_identical_episodes(options):
    batch = solvable(crowded())
    ts, _, _ = assert_episodes_as_in_a_bank(batch, steps=150, **options)
    assert (ts.terminated & ~ts.info["goal_reached"]).any()
    assert ts.truncated.any() or options["privileged"]


@pytest.mark.slow
def test_a_level_with_many_bump_doors_and_its_world_give_identical_episodes():
    assert_episodes_as_in_a_bank(solvable(crowded(doors=9)), privileged=True)


@pytest.mark.parametrize("actions", ["egocentric", pytest.param("fourway", marks=pytest.mark.slow)])
def test_optimal_actions_reach_the_goal_as_soon_as_the_distance_says(actions):
    batch = solvable(crowded())
    first = each(batch)[0]
    options = {"privileged": True, "autoreset": False, "max_steps": 99, "obs_mode": "vector"}
    env, params = topojax.make(levels.sampler(lambda key: first), actions=actions, **options)

    def lane(key, level):
        def step(state, _):
            return env.step(key, state, env.optimal_action(state, params), params)[0], None

        # A bump from a wormhole's exit sends the agent back, which routes do not foresee.
        state = env.reset(key, params, level=level._replace(bump_doors=None))[0]
        return env.distance_to_goal(state, params), jax.lax.scan(step, state, length=99)[0]

    distance, state = jax.jit(jax.vmap(lane))(keys(len(batch.surface)), batch)
    np.testing.assert_array_equal(state.steps, distance)
    assert state.ending[:, 2].all()


def test_light_follows_the_longest_passage_that_a_view_can_hold():
    world = topojax.World.from_text(SNAKE)
    level, key = levels.from_world(world), keys(1)[0]
    made = topojax.make(world), topojax.make(levels.sampler(lambda key: level))
    wanted, found = (jax.jit(env.reset)(key, params)[1].obs for env, params in made)
    np.testing.assert_array_equal(found, wanted)
    assert 4 in np.asarray(found)


def test_the_recorder_and_the_pictures_give_for_a_level_what_they_give_for_its_world():
    batch = jax.tree.map(lambda leaf: leaf[:8], solvable(crowded()))
    bank, first = topojax.Bank(map(levels.to_world, each(batch))), each(batch)[0]
    actions = np.random.default_rng(0).choice(3, (80, 8), p=[0.2, 0.2, 0.6])

    def recorded(source, bank, **chosen):
        env, params = topojax.make(source, next_world="same")
        recorder = LaneRecorder(env)

        def lane(key, chosen, actions):
            def step(state, action):
                state, ts = recorder.step(key, state, action, params)
                return state, ts.info["trace"]

            return jax.lax.scan(step, recorder.reset(key, params, **chosen)[0], actions)

        states, trace = jax.jit(jax.vmap(lane, (0, 0, 1), (0, 1)))(keys(8), chosen, actions)
        rows = [row | {"world": None} for row in recorder.rows(trace, params, bank)]
        return rows, [
            env.render_rgb(state, params, reveal_hidden=True, tile=4).tobytes()
            for state in each(states)
        ]

    rows, pictures = recorded(levels.sampler(lambda key: first), None, level=batch)
    assert (rows, pictures) == recorded(bank, bank, world=np.arange(8, dtype=np.int32))
    assert len(rows) > 8 and any(row["doors_opened"] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in IDS if name.startswith("TopoJAX/")])
def test_a_registered_world_gives_its_banks_episodes_as_a_level(name):
    world = topojax.build_bank(name).world(0)
    if world.seasonal or world.boat or world.clowns:
        with pytest.raises(ValueError, match="what levels lack"):
            levels.from_world(world)
        return
    level = levels.from_world(world)
    assert level.base == world.surface.name in SURFACES
    if max(world.size) > 256:
        assert levels.certify(level).optimal_actions == world.certificate["shortest_actions"]
        return
    # One lane keeps to the shortest route, one strays from it, and one walks at random.
    env, params = topojax.make(world, max_steps=2000, privileged=True)

    def actions_of(key, strays):
        def step(state, noise):
            action = jax.numpy.where(
                noise[0] < strays, noise[1] % 3, env.optimal_action(state, params)
            )
            return env.step(key, state, action, params)[0], action

        noise = jax.random.randint(key, (2500, 2), 0, 12)
        return jax.lax.scan(step, env.reset(key, params)[0], noise)[1]

    actions = jax.jit(jax.vmap(actions_of))(keys(3), np.array([0, 2, 12]))
    batch = jax.tree.map(lambda leaf: np.stack([leaf] * 3), level)
    ts, _, _ = assert_episodes_as_in_a_bank(batch, [world] * 3, actions, max_steps=2000)
    assert ts.info["goal_reached"][0].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"size": (2, 3)}, "size is from 3"),
        ({"bump_doors": [(0, 1, 2)]}, "cells of type 3"),
        ({"bump_doors": [(2, 0, 2), (2, 0, 1)]}, "distinct cells"),
        ({"bump_doors": [(2, 0, 256)]}, "up to 255 tries"),
        ({"bump_doors": [2, 0, 1]}, r"shape \(doors, 3\)"),
        ({"wormholes": None}, "must pair up"),
        ({"wormholes": [[(0, 2), (0, 2)]]}, "must pair up"),
        ({"extras": np.int64(2**40)}, "does not fit int32"),
        ({"extras": {"name": "mine"}}, "extras must be arrays"),
    ],
)
def test_a_level_whose_parts_disagree_is_refused_with_the_cause(change, cause):
    level = levels.from_world(topojax.World.from_text("@.2\n.!*\n*.G"))
    with pytest.raises(ValueError, match=cause):
        levels.certify(level._replace(**change))


@pytest.mark.parametrize(
    ("row", "cause"), [(".!...", "has hazards"), (".2...", "bump_doors"), ("*...*", "wormholes")]
)
def test_a_level_with_a_mechanic_that_the_environment_lacks_is_refused(row, cause):
    env, params = topojax.make(levels.sampler("scatter", size=5))
    level = levels.from_world(topojax.World.from_text("\n".join(["@...G", *[row] * 4])))
    with pytest.raises(ValueError, match=cause):
        env.reset(keys(1)[0], params, level=level)
    with pytest.raises(ValueError, match="call make again"):
        params.replace(sampler=levels.sampler(lambda key: level))
