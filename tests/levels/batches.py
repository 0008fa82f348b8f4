"""Batches of levels, and their comparison with the host's worlds."""

import functools

import chex
import jax
import numpy as np

import topojax
from topojax import levels

certify_all = jax.jit(jax.vmap(levels.certify))


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def draw(sample, count):
    return jax.jit(jax.vmap(sample))(keys(count))


def each(batch):
    batch = jax.device_get(batch)
    return [jax.tree.map(lambda leaf, k=k: leaf[k], batch) for k in range(len(batch[1]))]


def mutated(batch, **how):
    mutate = functools.partial(levels.mutate, **how)
    return jax.jit(jax.vmap(mutate))(keys(len(batch.surface), 1), batch)


def assert_certified_as_on_the_host(batch):
    assert set(batch.surface.tolist()) == set(range(6))
    for level, proof in zip(each(batch), each(certify_all(batch)), strict=True):
        facts = levels.to_world(level).require_certificate()
        assert proof.betti_z2_free.tolist() == facts["betti_z2_free"]
        assert bool(proof.solvable) == facts["solvable"]
        assert int(proof.optimal_actions) == (facts["optimal_actions"] or -1)


def assert_episodes_as_in_a_bank(batch, worlds=None, moves=None, steps=300, **options):
    """Returns the time steps, positions and distances. With `privileged`, most actions are best."""
    bank = topojax.Bank(worlds or map(levels.to_world, each(batch)))
    if moves is None:
        moves = np.random.default_rng(0).choice(3, (len(bank), steps), p=[0.2, 0.2, 0.6])

    def episodes(source, actions, guided, **chosen):
        env, params = topojax.make(source, next_world="same", **options)

        def lane(key, chosen, actions):
            def step(state, given):
                if guided:
                    best = env.optimal_action(state, params)
                    given = jax.numpy.where(state.steps % 4 > 0, best, given)
                after, ts = env.step(key, state, given, params)
                route = env.privileged and env.distance_to_goal(after, params)
                ts.info.pop("broken_level", None)
                return after, (ts, after.position, route, given)

            return jax.lax.scan(step, env.reset(key, params, **chosen)[0], actions)[1]

        return jax.device_get(jax.jit(jax.vmap(lane))(keys(len(bank)), chosen, actions))

    first = each(batch)[0]
    guided = options.get("privileged", False)
    found = episodes(levels.sampler(lambda key: first), moves, guided, level=batch)
    numbers = np.arange(len(bank), dtype=np.int32)
    chex.assert_trees_all_equal(found, episodes(bank, found[3], False, world=numbers))
    return found[:3]
