"""The families beyond the plain three, mixtures, twins, and a user's function as a sampler."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.levels.batches import (
    assert_certified_as_on_the_host,
    assert_episodes_as_in_a_bank,
    certify_all,
    draw,
    each,
    keys,
    mutated,
)
from topojax import levels
from topojax.agents import PPOConfig, evaluate
from topojax.core.arrays import tree_bytes
from topojax.levels.level import SURFACES
from topojax.training import train
from topojax.worlds.surface import Surface

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
NOISE = np.random.default_rng(0)
EVERYTHING = {"chamber_shape": "mixed", "door_corridor_len": (0, 2), "door_kind": "bump"}
EVERYTHING |= {"n_chambers": 2, "n_decoys": 1, "n_hazards": 4, "n_wormholes": 2}


@functools.cache
def mixed(count=120):
    return draw(levels.sampler("mixed"), count)


def test_mixed_levels_have_every_size_and_mechanic_and_are_certified_as_on_the_host():
    batch = mixed()
    assert certify_all(batch).solvable.all()
    assert_certified_as_on_the_host(batch)
    assert (batch.size.min(), batch.size.max()) == (15, 50)
    assert set(np.unique(batch.cells)) == {0, 1, 3, 4, 5, 6} and batch.bump_doors[..., 2].any()
    for places in batch.start, batch.goal:  # in each ninth of a level
        assert len(np.unique(3 * places // batch.size, axis=0)) == 9


@pytest.mark.slow
def test_ten_thousand_mixed_levels_and_their_mutants_are_certified_as_on_the_host():
    batch = mixed(10_000)
    for first in range(0, 10_000, 1000):
        part = jax.tree.map(lambda leaf, first=first: leaf[first : first + 1000], batch)
        assert certify_all(part).solvable.all()
        assert_certified_as_on_the_host(part)
        assert_certified_as_on_the_host(mutated(part, edits=40))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"privileged": True}, {"start": "random", "obs_mode": "global"}]
)
def test_mixed_levels_and_their_worlds_give_identical_episodes(options):
    assert_episodes_as_in_a_bank(mixed(), **options)


@pytest.mark.slow
def test_the_tables_made_at_an_auto_reset_are_those_of_the_level_when_it_is_given():
    env, params = topojax.make(levels.sampler("mixed"), max_steps=1)

    def lane(key):
        state = env.step(key, env.reset(key, params)[0], 0, params)[0]
        return state.level_tables, env.reset(key, params, level=state.level)[0].level_tables

    chex.assert_trees_all_equal(*jax.jit(jax.vmap(lane))(keys(500)))


@pytest.mark.slow
def test_a_mixture_of_everything_is_traced_under_strict_promotion_and_for_an_accelerator():
    def lane(key):
        sample = levels.mixture([levels.sampler("mixed", size=27), room])
        env, params = topojax.make(sample, start="random", privileged=True)
        edited = levels.mutate(key, sample(key), keep_topology=True)
        return env.step(key, env.reset(key, params, level=edited)[0], 0, params)

    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        strict = jax.eval_shape(lambda keys: jax.vmap(lane)(keys), keys(16))
    traced = jax.jit(jax.vmap(lane)).trace(keys(16))
    lowered = traced.lower(lowering_platforms=("cuda",))
    assert [a.dtype for a in jax.tree.leaves(strict)] == [
        a.dtype for a in jax.tree.leaves(lowered.out_info)
    ]


def test_a_lane_of_mixed_levels_takes_at_most_8_kib():
    env, params = topojax.make(levels.sampler("mixed"))
    assert tree_bytes(jax.eval_shape(env.reset, keys(1)[0], params)[0]) <= 8 * 1024


@pytest.mark.parametrize(
    ("name", "fields", "obstacles", "doors"),
    [
        ("nested", {"size": (27, 19), "nested_depth": 2}, 3, 3),
        ("corridor", {"size": (27, 19), "rooms": 6}, None, 0),
        ("chambers", {"size": (27, 29), **EVERYTHING}, 3, 2),
        slow("nested", {"size": 9, "nested_depth": 1, "shell_spacing": 1}, 2, 2),
        slow("corridor", {"size": 10, "rooms": 9, "chamber_side": 2, "corridor_len": 1}, None, 0),
        slow("chambers", {"size": 70, "chamber_side": 17, **EVERYTHING}, 3, 2),
        slow("chambers", {"size": 9, "n_decoys": 0, "n_hazards": 3, "chamber_side": 3}, 1, 1),
        *(
            slow("chambers", {"size": 60, "chamber_shape": shape, "chamber_side": side}, 2, 1)
            for shape in ("circle", "triangle", "star")
            for side in (4, 7)
        ),
    ],
)
def test_a_family_has_the_topology_and_the_parts_that_were_asked_for(
    name, fields, obstacles, doors
):
    batch = draw(levels.sampler(name, base="all", **fields), 60)
    for level in each(batch):
        facts = levels.to_world(level).require_certificate()
        euler = Surface(level.base, 9, 9).euler
        loops = 0 if obstacles is None else 1 - (euler - obstacles)  # rooms in a tree have none
        assert facts["betti_z2_free"] == [1, loops, 0]
        assert facts["betti_z2_sealed"][0] == 1 + doors
        assert facts["shortest_actions"] + 2 <= facts["horizon"]
        counts = [np.count_nonzero(level.cells == kind) for kind in (3, 5, 6)]
        assert counts == [doors, fields.get("n_hazards", 0), 2 * fields.get("n_wormholes", 0)]
        if name == "corridor":
            side = fields.get("chamber_side", 5)
            passages = (fields["rooms"] - 1) * fields.get("corridor_len", 3)
            assert facts["n_free_cells"] == fields["rooms"] * side**2 + passages
    across = (batch.cells[:, :, [0, -1]] == int(name != "corridor")).all(axis=2).any(axis=1)
    assert across.any()


def room(key, walled=0.5):
    """A 4×3 room. In some a wall bars the way, and in a tenth the start is on the goal."""
    chance = jax.random.uniform(key)
    cells = (
        jnp.zeros((3, 4), jnp.uint8)
        .at[0, 3]
        .set(4)
        .at[:, 2]
        .set((chance < walled).astype(jnp.uint8))
    )
    return levels.Level(cells, jnp.array([3, 0]) * (chance > 0.9).astype(int), jnp.array([3, 0]), 0)


def test_a_mixture_draws_by_its_weights_and_pads_to_the_largest_size():
    mine = functools.partial(room, walled=0)
    sample = levels.mixture([mine, levels.sampler("scatter", size=(5, 6))], weights=[1, 3])
    many = jax.jit(lambda weights: jax.vmap(sample.replace(weights=weights))(keys(2000)))
    batch = many(sample.weights)
    assert batch.cells.shape == (2000, 6, 5)
    assert np.unique(batch.size, axis=0).tolist() == [[4, 3], [5, 6]]
    assert (batch.size[:, 0] == 4).mean() == pytest.approx(0.25, abs=0.03)
    assert (batch.surface < 0).mean() == pytest.approx(0.025, abs=0.012)
    assert (many(np.float32([0, 1])).size[:, 0] == 5).all()
    assert (many(np.float32([-1, 1])).surface == -1).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: levels.mixture([]), "one sampler or more"),
        (lambda: levels.mixture([room, "maze"]), "a function from a key"),
        (lambda: levels.mixture([room], [0]), "not all 0"),
        (
            lambda: levels.mixture([room, lambda key: room(key)._replace(extras=1)]),
            "kind of extras",
        ),
        (lambda: levels.sampler(room, size=9), "functools.partial"),
        (lambda: levels.sampler(lambda key: room(key).cells), "expected a Level"),
        (lambda: levels.sampler(functools.partial(room, walled=1))(keys(1)[0]), "no route"),
        (
            lambda: levels.sampler(lambda key: room(key)._replace(extras=NOISE.random(9))),
            "same key",
        ),
    ],
)
def test_a_sampler_that_cannot_work_is_refused_with_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_sampler_that_is_made_again_sees_a_changed_global():
    def mine(key):
        return room(key, 0)._replace(extras=setting)

    for setting in 1, 2:
        env, params = topojax.make(levels.sampler(mine), obs_mode="vector")
        assert jax.jit(env.reset)(keys(1)[0], params)[0].level.extras == setting


def test_twins_differ_only_in_their_surface_and_are_all_solvable():
    sample = levels.sampler("chambers", size=9, base="klein", n_decoys=0)
    six = draw(lambda key: levels.twins(key, sample), 40)
    assert (six.surface == np.arange(len(SURFACES))[None]).all()
    for part in six[:3]:
        assert (part == part[:, :1]).all()
    worlds = [levels.to_world(level).certificate for own in each(six) for level in each(own)]
    assert all(facts["solvable"] for facts in worlds)
    assert [facts["betti_z2_free"][1] for facts in worlds] == [1, 2, 2, 2, 2, 1] * 40


def test_an_episode_in_a_broken_level_is_one_flagged_step_that_pays_nothing():
    env, params = topojax.make(levels.sampler(room), reward_mode="coverage", max_steps=3)

    def lane(key):
        state, first = env.reset(key, params)
        return first, jax.lax.scan(lambda s, _: env.step(key, s, 2, params), state, length=30)[1]

    first, ts = jax.device_get(jax.jit(jax.vmap(lane))(keys(100)))
    broken = ts.info["broken_level"]
    np.testing.assert_array_equal(ts.info["invalid_input"], broken)
    np.testing.assert_array_equal(first.info["invalid_input"], broken[:, 0])
    np.testing.assert_array_equal(ts.done & (ts.info["steps"] == 1), broken)
    assert broken[ts.done].mean() == pytest.approx(0.6, abs=0.05) and not ts.reward[broken].any()


def test_training_and_evaluation_count_no_episode_in_a_broken_level(tmp_path):
    options = {"max_steps": 2, "view_radius": 1}  # too few to win, so every episode is this long
    env, params = topojax.make(levels.sampler(room), **options)
    config = PPOConfig(steps=2048, lanes=32, rollout=16, width=4, depth=1)
    with pytest.warns(UserWarning, match="count only as broken_steps"):
        run = train(env, params, config, out=tmp_path, progress=False, devices=1)
    last = {name: float(column[-1, 0]) for name, column in run.history.items()}
    assert last["length"] == pytest.approx(2 * last["episodes"]) and last["episodes"] > 0
    assert 2 * last["episodes"] + last["broken_steps"] == pytest.approx(32 * 16, abs=32)
    with pytest.warns(UserWarning, match="Others are scored in their place"):
        assert evaluate(run.policy, env, params, keys(1)[0], 50)["length"] == 2
