"""The two questions, and the programs that several tests share."""

import functools

import jax
import jax.numpy as jnp
import pytest

import topojax
from tests.levels.batches import keys

SURFACE, HOLES = "TopoJAX/WhichSurface-v0", "TopoJAX/HowManyHoles-v0"
both = pytest.mark.parametrize("env_id", [SURFACE, HOLES])


@functools.cache
def begun(env_id, count=6000, **options):
    """The environment and its params, and the first states and time steps of many lanes."""
    env, params = topojax.make(env_id, **options)
    first = jax.jit(lambda keys: jax.lax.map(lambda key: env.reset(key, params), keys))
    return env, params, *jax.device_get(first(keys(count)))


def lane(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


@functools.partial(jax.jit, static_argnums=0)
def played(env, state, actions, params):
    """One lane's states and time steps after each of the actions."""

    def step(state, action):
        state, ts = env.step(jax.random.key(0), state, action, params)
        return state, (state, ts)

    return jax.lax.scan(step, state, actions)[1]


def play(env, state, actions, params, length=128):
    """`played`, on the host. The actions are padded, so that one program serves them all."""
    padded = jnp.array([*actions, *[0] * (length - len(actions))], jnp.int32)
    return lane(jax.device_get(played(env, state, padded, params)), slice(len(actions)))
