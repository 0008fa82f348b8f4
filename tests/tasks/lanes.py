"""Compiled rollouts for the tests."""

import functools

import jax
import numpy as np


def key(seed=0):
    return jax.random.key(seed)


# These rollouts are short, so compiling is their whole cost.
@functools.partial(
    jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0}
)
def _play(env, params, keys, actions):
    def lane(key, actions):
        state, first = env.reset(key, params)

        def advance(state, action):
            # One key throughout: the lane's own stream must keep the draws apart.
            state, ts = env.step(key, state, action, params)
            return state, (state, ts)

        return first, *jax.lax.scan(advance, state, actions)[1]

    return jax.vmap(lane)(keys, actions)


def play_lanes(env, params, actions, seed=0):
    """The reset, states and time steps for actions of shape (lanes, steps, ...), in NumPy."""
    actions = np.asarray(actions, env.action_spec.dtype)
    return jax.device_get(_play(env, params, jax.random.split(key(seed), len(actions)), actions))


def play(env, params, actions, seed=0):
    """The same for one lane."""
    return jax.tree.map(lambda x: x[0], play_lanes(env, params, [actions], seed))


def random_actions(env, shape, seed=0):
    spec, rng = env.action_spec, np.random.default_rng(seed)
    if spec.shape:
        return rng.uniform(spec.low, spec.high, (*shape, *spec.shape)).astype(np.float32)
    return rng.integers(env.num_actions, size=shape, dtype=np.int32)


def assert_same(a, b):
    jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), a, b)
