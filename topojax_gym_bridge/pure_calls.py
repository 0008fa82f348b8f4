"""The compiled calls of any environment. A lane carries its own key from call to call."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import select
from topojax.core.environment import Environment
from topojax.core.stream import wrap_key
from topojax.core.timestep import TimeStep
from topojax.core.types import Array, Key


class Carry(NamedTuple):
    key: jax.Array  # (2,) uint32
    state: object
    ts: TimeStep  # the last, without `final_obs`


def reset(env: Environment, key: Array, params: object, options: Mapping[str, object]) -> Carry:
    key, now = _split(key)
    return _carry(key, *env.reset_with(now, params, **options))


def _next_episode(env: Environment, carry: Carry, params: object) -> Carry:
    key, now = _split(carry.key)
    return _carry(key, *env.next_episode(now, carry.state, params, True))


def _step(env: Environment, carry: Carry, action: Array, params: object) -> Carry:
    key, now = _split(carry.key)
    state, ts = env.step(now, carry.state, action, params)
    # An environment may begin its next episode whatever it is asked.
    return _carry(key, state, ts._replace(obs=select(ts.done, ts.final_obs, ts.obs)))


def _carry(key: jax.Array, state: object, ts: TimeStep) -> Carry:
    ended, late = jnp.asarray(ts.terminated, bool), jnp.asarray(ts.truncated, bool)
    return Carry(key, state, TimeStep(ts.obs, jnp.float32(ts.reward), ended, late, None, ts.info))


def _split(key: Array) -> tuple[jax.Array, Key]:
    later, now = jax.random.split(wrap_key(jnp.asarray(key)))
    return jax.random.key_data(later), now


def first_key(generator: np.random.Generator) -> np.ndarray:
    return generator.integers(2**32, size=2, dtype=np.uint32)


reset_one, next_episode_one, step_one = (
    jax.jit(call, static_argnums=0) for call in (reset, _next_episode, _step)
)


@functools.partial(jax.jit, static_argnums=0)
def reset_all(env: Environment, keys: Array, params: object) -> Carry:
    return jax.vmap(lambda key: reset(env, key, params, {}))(keys)


@functools.partial(jax.jit, static_argnums=0)
def next_episode_some(env: Environment, carry: Carry, chosen: Array, params: object) -> Carry:
    return jax.vmap(lambda on, old: _either(on, _next_episode(env, old, params), old))(
        chosen, carry
    )


@functools.partial(jax.jit, static_argnums=0)
def step_all(env: Environment, carry: Carry, actions: Array, params: object) -> Carry:
    return jax.vmap(lambda old, action: _step(env, old, action, params))(carry, actions)


@functools.partial(jax.jit, static_argnums=(0, 1))
def ask(env: Environment, method: str, carry: Carry, params: object) -> jax.Array:
    """`env.method(state, params)`, of one lane or of each of many."""
    answer = getattr(env, method)
    return (answer if carry.key.ndim == 1 else jax.vmap(answer, (0, None)))(carry.state, params)


def _either(chosen: jax.Array, new: Carry, old: Carry) -> Carry:
    """`select`, with zeros for any entry of `info` that only one of the two has."""
    blank = jax.tree.map(jnp.zeros_like, old.ts.info | new.ts.info)
    new, old = (
        each._replace(ts=each.ts._replace(info=blank | each.ts.info)) for each in (new, old)
    )
    return select(chosen, new, old)


either = jax.jit(jax.vmap(_either))
