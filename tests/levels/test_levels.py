"""Levels against GUDHI, the host's planner, and the environment of their converted worlds."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from topojax import levels
from topojax.levels.level import SURFACES
from topojax.worlds.surface import Surface
from topojax.wrappers import to_jaxued

SAMPLERS = {
    "chambers": {"size": (17, 14), "n_chambers": (0, 2), "n_decoys": (0, 2), "chamber_side": 4},
    "maze": {"size": (9, 12), "n_loops": (0, 4)},
    "scatter": {"size": (37, 8), "n_obstacles": (0, 9)},
}


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def each(batch):
    batch = jax.device_get(batch)
    return [jax.tree.map(lambda leaf, k=k: leaf[k], batch) for k in range(len(batch[1]))]


@functools.cache
def sampled(name, count=48):
    return jax.jit(jax.vmap(levels.sampler(name, base="all", **SAMPLERS[name])))(keys(count))


def mutated(batch, **how):
    mutate = functools.partial(levels.mutate, **how)
    return jax.jit(jax.vmap(mutate))(keys(len(batch.surface), 1), batch)


certify_all = jax.jit(jax.vmap(levels.certify))


def assert_certified_as_on_the_host(batch):
    assert set(batch.surface.tolist()) == set(range(6))
    for level, proof in zip(each(batch), each(certify_all(batch)), strict=True):
        facts = levels.to_world(level).require_certificate()
        assert proof.betti_z2_free.tolist() == facts["betti_z2_free"]
        assert bool(proof.solvable) == facts["solvable"]
        assert int(proof.optimal_actions) == (facts["shortest_actions"] or -1)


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


@pytest.mark.parametrize(
    "options",
    [
        {"obs_mode": "dict", "reward_mode": "deceptive", "track_betti": True, "privileged": True},
        {"obs_mode": "global", "actions": "fourway", "p_slip": 0.2, "start": "random"},
    ],
)
def test_a_level_and_its_converted_world_give_identical_episodes(options):
    batch = jax.tree.map(lambda leaf: leaf[:12], sampled("chambers"))
    bank = topojax.Bank(map(levels.to_world, each(batch)))
    actions = np.random.default_rng(0).integers(3, size=(12, 300))

    def episodes(source, **chosen):
        env, params = topojax.make(source, next_world="same", **options)

        def lane(key, chosen, actions):
            def step(state, action):
                state, ts = env.step(key, state, action, params)
                route = env.privileged and env.distance_to_goal(state, params)
                return state, (ts, state.position, route)

            return jax.lax.scan(step, env.reset(key, params, **chosen)[0], actions)[1]

        return jax.jit(jax.vmap(lane))(keys(12), chosen, actions)

    found = episodes(levels.sampler("chambers", base="all", **SAMPLERS["chambers"]), level=batch)
    chex.assert_trees_all_equal(found, episodes(bank, world=np.arange(12, dtype=np.int32)))
    assert found[0].done.any(axis=1).all()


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
    with pytest.raises(ValueError, match="bump doors, hazards"):
        levels.from_world(topojax.World.from_text("@.2\n.!.\n..G"))


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("chambers", {"size": 9, "n_chambers": 10}, "11 chambers and decoys of side 3 do not fit"),
        ("maze", {"size": 5, "n_loops": 9}, "room for 1 loops"),
        ("scatter", {"n_obstacle": 2}, "did you mean 'n_obstacles'"),
        ("chambers", {"n_decoys": 3, "max_decoys": 2}, "raise max_decoys"),
        ("chambers", {"base": "sphere"}, "unknown base"),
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
