"""The one test of the interface, which every environment and every stack of wrappers must pass."""

import chex
import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.distributions import draw_uniformly
from topojax.core.validation import check_environment
from topojax.wrappers import AutoReset

LANES, STEPS = 3, 8


def assert_conforms(env, params):
    """`env` must end its episodes within a few steps. Returns time steps of (LANES, 1 + STEPS)."""
    assert env == env.with_options() and hash(env) == hash(env.with_options())
    assert all(isinstance(leaf, jax.Array | np.ndarray) for leaf in jax.tree.leaves(params))
    check_environment(env, params)
    env = env if env.autoreset else AutoReset(env)
    keys = jax.random.split(jax.random.key(0), (LANES, 1 + STEPS))
    actions = draw_uniformly(keys[0, 0], LANES * STEPS, env.action_spec)
    actions = np.reshape(actions, (LANES, STEPS, *env.action_spec.shape))

    def lane(keys, actions, params):
        def step(state, given):
            return env.step(given[0], state, given[1], params)

        state, first = env.reset(keys[0], params)
        state, rest = jax.lax.scan(step, state, (keys[1:], actions))
        return state, jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), first, rest)

    run = jax.jit(jax.vmap(lane, (0, 0, None)))
    states, ts = run(keys, actions, params)
    ts = jax.device_get(ts)
    assert (ts.reward.dtype, ts.terminated.dtype, ts.truncated.dtype) == (np.float32, bool, bool)
    assert ts.done.any(axis=1).all() and not (ts.terminated & ts.truncated).any()
    assert not ts.done[:, 0].any() and not ts.reward[:, 0].any()
    parts = (jax.tree.leaves(tree) for tree in (env.observation_spec, ts.obs, ts.final_obs))
    for spec, now, last in zip(*parts, strict=True):
        assert all(spec.contains(one) for lane in (*now, *last) for one in lane)
        np.testing.assert_array_equal(now[~ts.done], last[~ts.done])

    # One lane by itself and without auto-reset, in one trace, plays the same first episode.
    bare = env.with_options(autoreset=False)
    chex.clear_trace_counter()
    step = jax.jit(chex.assert_max_traces(lambda *given: bare.step(*given), 1))
    state, _ = jax.jit(bare.reset)(keys[1, 0], params)
    for index in range(1, 1 + ts.done[1].argmax()):
        state, alone = step(keys[1, index], state, actions[1, index - 1], params)
        wanted = jax.tree.map(lambda leaf, index=index: leaf[1, index], ts)
        chex.assert_trees_all_close(alone[:5], wanted._replace(obs=wanted.final_obs)[:5], atol=1e-5)
    assert alone.done
    again, _ = jax.eval_shape(bare.restart, keys[0, 0], state, params)
    chex.assert_trees_all_equal_shapes_and_dtypes(again, state)

    frame = env.render_rgb(jax.tree.map(lambda leaf: leaf[0], states), params)
    assert frame.dtype == np.uint8 and frame.shape[2] == 3 and frame.min() < frame.max()
    return states, ts
