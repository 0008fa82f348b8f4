"""Rolling lanes out, for tests."""

import functools

import jax
import numpy as np


@functools.partial(jax.jit, static_argnums=0)
def _roll(env, params, state, actions):
    def step(state, pair):
        state, ts = env.step(pair[0], state, pair[1], params)
        return state, (state._replace(visits=None), ts)

    keys = jax.random.split(jax.random.key(1), len(actions))
    return jax.lax.scan(step, state, (keys, actions))


@functools.partial(jax.jit, static_argnums=0)
def reset(env, params, seed=0, world=None, heading=0):
    return env.reset(jax.random.key(seed), params, world=world, heading=heading)


def roll(env, params, actions, state=None, **options):
    """The last state, then the states and time steps of one lane, stacked over time."""
    state = reset(env, params, **options)[0] if state is None else state
    last, (states, steps) = _roll(env, params, state, np.array(actions, np.int32))
    return last, states, jax.device_get(steps)
