"""A value put into params or into a level takes effect, raises or is flagged."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topojax
from topojax import Params, World, levels
from topojax.levels import Level
from topojax.levels.level import SURFACES

KEY, STEPS = jax.random.key(0), 12
ROOM = "@....\n.#O#.\n...#.\n.#/#.\n....G"
MAZES = levels.sampler("maze", size=7)
ROOMS = levels.sampler("scatter", size=5, n_obstacles=0, max_obstacles=1)
INT32S = st.integers(-2, STEPS) | st.sampled_from([-(2**31), 257, 2**31 - 1])


@dataclasses.dataclass(frozen=True)
class Toll(topojax.Mechanic):
    def step(self, lane, move):
        return topojax.Effect(reward=lane.table)

    def prepare(self, world):
        return 0.0


@functools.cache
def made(kind):
    options = {"p_slip": 1.0, "max_steps": STEPS, "view_radius": 0}
    if kind == "levels":
        return topojax.make(ROOMS, **options)
    bank = topojax.build_bank([World.from_text(ROOM, base) for base in ("square", "mobius")])
    return topojax.make(bank, world_weights=[1, 1], mechanics=[Toll()], **options)


@functools.partial(jax.jit, static_argnums=0)
def play(env, params):
    """What 64 lanes show that only turn left."""

    def lane(key):
        def step(state, _):
            state, ts = env.step(key, state, 0, params)
            return state, (ts, state.heading)

        state, first = env.reset(key, params)
        ts, headings = jax.lax.scan(step, state, length=STEPS)[1]
        turned = headings[0] == (state.heading - 1) % 4
        return {"first": first, "state": state, "ts": ts, "turned": turned}

    return jax.vmap(lane)(jax.random.split(KEY, 64))


@functools.partial(jax.jit, static_argnums=0)
def traced_replace(field, value, params):
    return params.replace(**{field: value})


def lasts(limit, seen):
    stayed = np.asarray(~seen["ts"].terminated.any(axis=1))
    return (seen["ts"].truncated[stayed] == (np.arange(1, STEPS + 1) % limit == 0)).all()


def slips(chance, seen):  # a third of all slips turn left as well
    return abs(seen["turned"].mean() - (1 - 2 * chance / 3)) <= (0.25 if chance else 0)


def weighs(weights, seen):
    return set(seen["state"].world.tolist()) == set(np.flatnonzero(weights))


def has_blocks(count, seen):
    walled = (seen["state"].level.cells == 1).any(axis=(1, 2))
    return (walled == bool(count)).all()


@jax.jit
def with_count(count):
    return ROOMS.replace(n_obstacles=count)


@dataclasses.dataclass
class Case:
    values: st.SearchStrategy
    allowed: callable
    holds: callable
    kinds: tuple = ("bank", "levels")
    build: callable = lambda drawn: drawn


CASES = {
    "max_steps": Case(
        INT32S.filter(lambda n: n <= STEPS).map(np.int32), lambda limit: limit >= 1, lasts
    ),
    "p_slip": Case(
        st.sampled_from([0, 0.5, 1, -0.1, 1.5, np.nan, np.inf]).map(np.float32),
        lambda chance: 0 <= chance <= 1,
        slips,
    ),
    "world_weights": Case(
        st.tuples(*[st.sampled_from([0, 1, 2, -1, np.nan])] * 2).map(np.float32),
        lambda weights: (weights >= 0).all() and weights.any(),
        weighs,
        ("bank",),
    ),
    "sampler": Case(
        INT32S.map(np.int32), lambda count: 0 <= count <= 1, has_blocks, ("levels",), with_count
    ),
    "mechanics": Case(
        st.integers(2, 9).map(lambda toll: {"toll": np.full(2, -toll, np.float32)}),
        lambda tables: True,
        lambda tables, seen: seen["ts"].reward.min() == tables["toll"][0],
        ("bank",),
    ),
} | dict.fromkeys(["tables", "atlas", "extent", "uniform", "compiled_for"])  # `make` settles these


@pytest.mark.parametrize("kind", ["bank", "levels"])
@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(Params)])
@given(data=st.data())
def test_each_field_of_params_takes_effect_raises_or_is_flagged(kind, field, data):
    case, (env, params) = CASES[field], made(kind)
    if case is None or kind not in case.kinds:
        value = case.build(data.draw(case.values)) if case else getattr(other_params(), field)
        with pytest.raises(ValueError):
            params.replace(**{field: value})
        return
    value = case.build(drawn := data.draw(case.values))
    seen = jax.device_get(play(env, traced_replace(field, value, params)))
    assert (seen["first"].info["invalid_input"] != case.allowed(drawn)).all()
    if case.allowed(drawn):
        assert case.holds(drawn, seen) and not seen["ts"].info["invalid_input"].any()
        concrete = getattr(params.replace(**{field: value}), field)
        assert all(map(np.array_equal, jax.tree.leaves(concrete), jax.tree.leaves(value)))
    else:
        assert seen["ts"].info["invalid_input"].any() and np.isfinite(seen["ts"].reward).all()
        if field != "sampler":  # only a traced count makes one that is not allowed
            with pytest.raises(ValueError, match=field):
                params.replace(**{field: value})


@functools.cache
def other_params():
    return topojax.make(World.from_text("@..\n...\n..G"), obs_mode="rgb", tile=1)[1]


PLACES = st.tuples(*[st.integers(-1, 5) | INT32S] * 2).map(np.int32)
LEVEL_VALUES = {
    "cells": st.builds(
        lambda x, y, code: np.where(((y, x) == np.indices((5, 5)).T).all(2), code, CELLS),
        *[st.sampled_from([0, 1, 4])] * 2,
        INT32S.filter(lambda code: code != 5).map(np.int32),  # a hazard suits other environments
    ),
    "start": PLACES,
    "goal": PLACES | st.just(np.int32([4, 4])),
    "surface": INT32S.map(np.int32),
    "size": PLACES | st.just(np.int32([5, 5])),
}
CELLS = World.from_text(ROOM).cells.astype(np.int32)


def is_valid(level):
    places = {(x, y): code for (y, x), code in np.ndenumerate(level.cells)}
    return (
        set(places.values()) <= set(range(5))
        and places.get(tuple(level.start)) == 0
        and [place for place, code in places.items() if code == 4] == [tuple(level.goal)]
        and level.surface in range(len(SURFACES))
        and (level.size is None or level.size.tolist() == [5, 5])  # less would lose the goal
    )


@functools.cache
def entries():
    """Everything that takes a level; and the traceable ones, compiled together."""
    env, params = made("levels")
    calls = (
        lambda level: env.reset(KEY, params, level=level),
        levels.certify,
        functools.partial(levels.mutate, KEY),
    )
    return (*calls, levels.to_world), jax.jit(lambda level: [call(level) for call in calls])


@pytest.mark.parametrize("field", LEVEL_VALUES)
@given(data=st.data())
def test_each_field_of_a_level_takes_effect_raises_or_is_flagged(field, data):
    level = Level(CELLS, np.int32([0, 0]), np.int32([4, 4]), np.int32(0))
    level = level._replace(**{field: data.draw(LEVEL_VALUES[field])})
    calls, traced = entries()
    (state, ts), proof, edited = jax.device_get(traced(level))
    assert ts.info["invalid_input"] != is_valid(level)
    assert is_valid(state.level) and is_valid(edited) == is_valid(level)
    if is_valid(level):
        assert all(map(np.array_equal, state.level[:4], level))
        assert state.position.tolist() == level.start.tolist()
        facts = levels.to_world(level).certificate
        assert proof.betti_z2_free.tolist() == facts["betti_z2_free"]
        assert proof.optimal_actions == (facts["shortest_actions"] or -1)
    else:
        assert proof.invalid_input and not proof.solvable and proof.optimal_actions == -1
        for call in calls:
            with pytest.raises(ValueError, match="level's"):
                call(level)


def test_a_level_of_floats_is_refused_and_not_rounded():
    level = levels.from_world(World.from_text(ROOM))
    with pytest.raises(ValueError, match="start must be of an integer type"):
        jax.jit(levels.certify)(level._replace(start=jnp.array([0.5, 0])))


def test_max_steps_none_gives_a_bank_its_own_horizons_again():
    world = World.from_text(ROOM)
    env, params = topojax.make(world, max_steps=2)
    assert env.step_limit(params) == 2
    assert env.step_limit(params.replace(max_steps=None)) == world.certificate["horizon"]


def test_a_slip_is_refused_where_the_environment_has_no_code_for_it():
    with pytest.raises(ValueError, match="make it with a p_slip"):
        topojax.make(ROOMS)[1].replace(p_slip=0.5)


def test_with_a_larger_sampler_coverage_pays_once_for_each_cell():
    options = {"actions": "fourway", "obs_mode": "local", "view_radius": 0, "autoreset": False}
    env, small = topojax.make(ROOMS, reward_mode="coverage", goal=False, max_steps=999, **options)
    sampler = levels.sampler("scatter", size=13, n_obstacles=0)
    larger = small.replace(sampler=sampler)

    def step(state, action):
        state, ts = env.step(KEY, state, action, larger)
        return state, (state.position, ts.reward)

    actions = np.random.default_rng(0).integers(4, size=600)
    state, _ = jax.jit(env.reset)(KEY, larger)
    start, (places, rewards) = state.position, jax.lax.scan(step, state, actions)[1]
    assert rewards.sum() == len(np.unique([start, *np.asarray(places)], axis=0)) - 1 > 25
    with pytest.raises(ValueError, match="another size"):
        jax.eval_shape(env.step, KEY, jax.eval_shape(env.reset, KEY, small)[0], 0, larger)


def test_a_sampler_of_another_size_is_refused_where_observations_have_the_size():
    env, params = topojax.make(ROOMS, obs_mode="global")
    with pytest.raises(ValueError, match="largest size"):
        jax.eval_shape(env.reset, KEY, params.replace(sampler=MAZES))


@pytest.mark.parametrize("count", [np.uint32(2**32 - 1), np.int32([1, 0]), np.int32([0, 2])])
def test_a_traced_count_out_of_range_is_flagged(count):
    env, params = made("levels")
    params = traced_replace("sampler", with_count(count), params)
    assert play(env, params)["first"].info["invalid_input"].all()


def test_a_level_made_with_a_traced_count_out_of_range_is_flagged():
    sample = levels.sampler("maze", size=7, max_loops=2)
    env, params = topojax.make(sample)

    @jax.jit
    def flagged(loops):
        return env.reset(KEY, params, level=sample(KEY, n_loops=loops))[1].info["invalid_input"]

    assert [bool(flagged(loops)) for loops in (2, 3)] == [False, True]


def test_weights_whose_sum_overflows_keep_their_shares():
    env, params = topojax.make(topojax.Bank([topojax.World.from_text("@.G\n...\n...")] * 4))
    params = params.replace(world_weights=[3e38, 3e38, 0, 0])
    state, _ = jax.jit(jax.vmap(env.reset, (0, None)))(jax.random.split(KEY, 64), params)
    assert set(state.world.tolist()) == {0, 1}
