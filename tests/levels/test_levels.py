"""Levels against GUDHI, the host's planner, and the environment of their converted worlds."""

import dataclasses
import functools
import hashlib

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.levels.batches import (
    assert_certified_as_on_the_host,
    certify_all,
    draw,
    keys,
    mutated,
)
from topojax import levels
from topojax.levels.level import SURFACES
from topojax.worlds.surface import Surface
from topojax.wrappers import to_jaxued

SAMPLERS = {
    "chambers": {"size": (17, 14), "n_chambers": (0, 2), "n_decoys": (0, 2), "chamber_side": 4},
    "maze": {"size": (9, 12), "n_loops": (0, 4)},
    "scatter": {"size": (37, 8), "n_obstacles": (0, 9)},
}


@functools.cache
def sampled(name, count=48):
    return draw(levels.sampler(name, base="all", **SAMPLERS[name]), count)


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampled_levels_are_solvable_and_certified_as_on_the_host(name):
    assert certify_all(sampled(name)).solvable.all()
    assert_certified_as_on_the_host(sampled(name))


def test_heavily_mutated_levels_are_certified_as_on_the_host_solvable_or_not():
    batch = mutated(sampled("maze"), edits=25)
    assert 0 < certify_all(batch).solvable.mean() < 1
    assert_certified_as_on_the_host(batch)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLERS)
def test_ten_thousand_levels_and_their_mutants_are_certified_as_on_the_host(name):
    assert_certified_as_on_the_host(batch := sampled(name, 3334))
    assert_certified_as_on_the_host(mutated(batch, edits=20))


@pytest.mark.parametrize(("name", "count"), [("chambers", "n_decoys"), ("maze", "n_loops")])
def test_a_traced_count_gives_the_topology_that_was_asked_for_in_one_compilation(name, count):
    sample = levels.sampler(name, size=19, base="all", **{f"max_{count[2:]}": 4})
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(1)
    def loops(number):
        batch = jax.vmap(lambda key: sample(key, **{count: number}))(keys(24))
        return batch.surface, certify_all(batch).betti_z2_free

    for number in 0, 3, 4:
        surfaces, betti = loops(number)
        # A maze is a tree with some more edges. Each box lowers the Euler characteristic by one.
        euler = np.array([Surface(SURFACES[k], 19, 19).euler for k in surfaces])
        expected = number + (0 * euler if name == "maze" else 2 - euler)
        assert betti.tolist() == [[1, b1, 0] for b1 in expected.tolist()]


def test_chambers_hold_the_goal_lie_across_seams_and_are_nearly_all_distinct():
    batch = jax.jit(jax.vmap(levels.sampler("chambers", size=25, base="klein")))(keys(1000))
    cells = np.asarray(batch.cells)
    assert len(np.unique(cells.reshape(1000, -1), axis=0)) >= 990
    assert (cells[:, :, [0, -1]] == 1).any(axis=1).all(axis=1).mean() > 0.1
    sealed = batch._replace(cells=jnp.where(cells == 3, 1, cells).astype(jnp.uint8))
    assert not certify_all(sealed).solvable.any()


@pytest.mark.parametrize("name", SAMPLERS)
def test_edits_that_keep_the_topology_change_the_level_and_not_its_proof(name):
    before = sampled(name)
    after = mutated(before, edits=4, keep_topology=True)
    for _ in range(2):
        old, new = certify_all(before), certify_all(after)
        np.testing.assert_array_equal(old.betti_z2_free, new.betti_z2_free)
        np.testing.assert_array_equal(old.solvable, new.solvable)
        assert (before.cells != after.cells).any(axis=(1, 2)).mean() >= 0.9
        before = mutated(before, edits=40)  # and again, with holes and parts that are cut off
        after = mutated(before, edits=40, keep_topology=True)


@pytest.mark.parametrize("name", SAMPLERS)
def test_levels_keep_their_dtypes_under_x64_and_strict_promotion(name):
    def lane(key, count):
        sample = levels.sampler(name, base="all", **SAMPLERS[name])
        level = sample(key, **dict.fromkeys(sample.counts, count))
        if name != "maze":
            return level
        env, params = topojax.make(sample, start="random", reward_mode="deceptive", privileged=True)
        edited = levels.mutate(key, level, count, keep_topology=True)
        state, _ = env.reset(key, params, level=edited)
        return levels.certify(edited), env.step(key, state, 0, params.replace(max_steps=count))

    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        strict = jax.eval_shape(lane, keys(1)[0], np.int64(1))
    plain = jax.eval_shape(lambda *given: lane(*given), keys(1)[0], np.uint8(1))
    chex.assert_trees_all_equal_shapes_and_dtypes(plain, strict)


def test_every_auto_reset_begins_in_a_new_level():
    env, params = topojax.make(levels.sampler("chambers", size=15, base="all"), max_steps=3)

    def lane(key):
        def step(state, _):
            state, ts = env.step(key, state, 0, params)
            return state, (ts.done, state.level.cells)

        return jax.lax.scan(step, env.reset(key, params)[0], length=30)[1]

    done, cells = jax.device_get(jax.jit(jax.vmap(lane))(keys(50)))
    assert len(np.unique(cells[done].reshape(500, -1), axis=0)) >= 495
    assert ((cells[:, 1:] != cells[:, :-1]).any(axis=(2, 3)) == done[:, 1:]).all()


def test_a_world_goes_to_the_device_and_back_and_into_a_saved_bank(tmp_path):
    world = topojax.build_bank("TopoJAX/TopKlein-50-v0").world(0)
    topojax.Bank([levels.to_world(levels.from_world(world))]).save(tmp_path / "a.bank")
    back = topojax.load_bank(tmp_path / "a.bank").world(0)
    assert (back.surface, back.start, back.goal) == (world.surface, world.start, world.goal)
    np.testing.assert_array_equal(back.cells, world.cells)


def test_a_mechanic_that_levels_lack_is_refused_by_name():
    with pytest.raises(ValueError, match="the boat"):
        levels.from_world(dataclasses.replace(topojax.World.from_text("@..\n...\n..G"), boat=True))


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("chambers", "a04fd0d1ac45e03e"),
        ("maze", "3712e922fd61fdfd"),
        ("scatter", "b2a85d7fce92a3c6"),
    ],
)
def test_the_first_three_samplers_give_the_levels_that_they_were_released_with(name, digest):
    arrays = b"".join(np.asarray(part).tobytes() for part in sampled(name)[:4])
    assert hashlib.sha256(arrays).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("chambers", {"size": 9, "n_chambers": 10}, "11 chambers and decoys of side 3 do not fit"),
        ("maze", {"size": 5, "n_loops": 9}, "room for 1 loops"),
        ("scatter", {"n_obstacle": 2}, "did you mean 'n_obstacles'"),
        ("chambers", {"n_decoys": 3, "max_decoys": 2}, "raise max_decoys"),
        ("chambers", {"base": "sphere"}, "unknown base"),
        ("chambers", {"size": 12, "door_corridor_len": 4}, "of side 7 do not fit"),
        ("chambers", {"size": 15, "n_hazards": 9}, "sure of room for 8"),
        ("chambers", {"size": 9, "door_tries": 6}, "sure of time for 5"),
        ("chambers", {"door_kind": "open", "door_tries": 2}, "those of bump doors"),
        ("chambers", {"chamber_shape": "circle", "chamber_side": 3}, "chamber_side must be"),
        ("nested", {"size": 15, "nested_depth": 2}, "need a size of 17"),
        ("corridor", {"size": 12, "rooms": 5}, "which holds 4"),
        ("corridor", {"rooms": (0, 3)}, "rooms must be an integer of at least 1"),
        ("mixed", {"size": 12}, "at least 13"),
        ("mixed", {"n_decoys": 1}, "unknown field of 'mixed'"),
    ],
)
def test_impossible_fields_are_refused_when_the_sampler_is_made(name, fields, cause):
    with pytest.raises(ValueError, match=cause):
        levels.sampler(name, **fields)


def test_jaxueds_wrapper_and_level_store_work_through_the_adapter(monkeypatch):
    from jaxued.level_sampler import LevelSampler
    from jaxued.wrappers import AutoReplayWrapper

    monkeypatch.setattr(jax, "tree_map", jax.tree.map, raising=False)  # JaxUED still calls it
    sample = levels.sampler("scatter", size=7)
    env, params = topojax.make(sample, max_steps=3)
    level, store = jax.jit(sample)(keys(1)[0]), LevelSampler(capacity=2)
    stored, _ = store.insert(store.initialize(level), level, 1.0)
    level = store.get_levels(stored, 0)

    def play(ued):
        def step(state, key):
            obs, state, _, done, _ = ued.step(key, state, 2, params)
            return state, (obs, done)

        return jax.lax.scan(step, ued.reset_to_level(keys(1)[0], level, params)[1], keys(6))

    for ued in AutoReplayWrapper(to_jaxued(env, params)), to_jaxued(env, params, replay=True):
        state, (obs, done) = jax.jit(play, static_argnums=0)(ued)
        assert obs.shape == (6, 7, 7) and done.sum() >= 2 and ued.action_space(params).n == 3
    chex.assert_trees_all_equal(state.level, level)
