"""Generalised advantage estimation in which a time-out is not the end of the world."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from topojax.core.types import TreeT

_STEPS_TO_A_KERNEL = 8  # on an accelerator


def timeout_values(
    value_of: Callable[[TreeT], jax.Array], finals: TreeT, truncated: jax.Array
) -> jax.Array:
    """(steps, lanes): `value_of` the `finals` where `truncated`, and zero elsewhere.

    `finals` is a pytree of `(steps, lanes, ...)` arrays, such as `ts.final_obs`, and `value_of`
    takes one of `(lanes, ...)`. Each pass values every lane's next time-out, so a rollout shorter
    than the horizon costs one pass, not one for each step.
    """
    lanes = jnp.arange(truncated.shape[1])
    clock = jnp.arange(truncated.shape[0])[:, None]

    def value_next(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        pending, values = carry
        step = pending.argmax(axis=0)
        value = value_of(jax.tree.map(lambda leaf: leaf[step, lanes], finals))
        served = pending & (clock == step[None])
        return pending & ~served, jnp.where(served, value[None], values)

    start = truncated, jnp.zeros_like(truncated, jnp.float32)
    return jax.lax.while_loop(lambda carry: carry[0].any(), value_next, start)[1]


def estimate_advantages(
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    done: jax.Array,
    discount: float,
    gae_lambda: float,
) -> jax.Array:
    """(steps, lanes) advantages. `next_value` is of what a step led to, before any auto-reset."""
    errors = reward + discount * next_value - value

    def look_back(
        later: jax.Array, step: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        error, ended = step
        advantage = error + discount * gae_lambda * jnp.where(ended, 0, later)
        return advantage, advantage

    def scan(unroll: int, steps: tuple[jax.Array, jax.Array]) -> jax.Array:
        last = jnp.zeros_like(errors[0])
        return jax.lax.scan(look_back, last, steps, reverse=True, unroll=unroll)[1]

    rolled, unrolled = (functools.partial(scan, unroll) for unroll in (1, _STEPS_TO_A_KERNEL))
    return jax.lax.platform_dependent((errors, done), cpu=rolled, default=unrolled)
