"""The compiled calls of a companion environment. A lane carries its own key from call to call."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.interface import TimeStep, select

_KEY = "threefry2x32"  # whatever JAX's default is, so that a seed always means the same


class Carry(NamedTuple):
    key: Any  # (2,) uint32
    state: Any


def reset(env: Any, key: Any, params: Any, **options: Any) -> tuple[Carry, TimeStep]:
    key, now = _split(key)
    state, ts = env.reset(now, params, **options)
    return Carry(key, state), ts._replace(final_obs=None)


def _restart(env: Any, carry: Carry, params: Any) -> tuple[Carry, TimeStep]:
    key, now = _split(carry.key)
    state, ts = env.restart(now, carry.state, params)
    return Carry(key, state), ts._replace(final_obs=None)


def _step(env: Any, carry: Carry, action: Any, params: Any) -> tuple[Carry, TimeStep]:
    key, now = _split(carry.key)
    state, ts = env.step(now, carry.state, action, params)
    return Carry(key, state), ts._replace(final_obs=None)


def _split(key: Any) -> tuple[jax.Array, jax.Array]:
    later, now = jax.random.split(jax.random.wrap_key_data(jnp.asarray(key), impl=_KEY))
    return jax.random.key_data(later), now


def first_key(generator: np.random.Generator) -> np.ndarray:
    return generator.integers(2**32, size=2, dtype=np.uint32)


reset_one, restart_one, step_one = (
    jax.jit(call, static_argnums=0) for call in (reset, _restart, _step)
)


@functools.partial(jax.jit, static_argnums=0)
def reset_all(env: Any, keys: Any, params: Any) -> tuple[Carry, TimeStep]:
    return jax.vmap(lambda key: reset(env, key, params))(keys)


@functools.partial(jax.jit, static_argnums=0)
def restart_some(env: Any, last: Any, chosen: Any, params: Any) -> tuple[Carry, TimeStep]:
    return jax.vmap(lambda on, old: select(on, _restart(env, old[0], params), old))(chosen, last)


@functools.partial(jax.jit, static_argnums=0)
def step_all(env: Any, carry: Carry, actions: Any, begins: Any, params: Any) -> Any:
    def lane(carry: Carry, action: Any, begins: Any) -> Any:
        return select(begins, _restart(env, carry, params), _step(env, carry, action, params))

    return jax.vmap(lane)(carry, actions, begins)


choose = jax.jit(jax.vmap(select))
