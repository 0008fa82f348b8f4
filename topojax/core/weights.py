"""Draws by relative weights, in integers, so that a weight of 0 is never drawn."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.inputs import check_floats, is_traced
from topojax.core.types import Array


def read_weights(name: str, weights: object, count: int) -> Array:
    """`weights` as (count,) float32. Concrete ones that are no distribution raise."""
    array = check_floats(name, weights, (count,))
    if is_traced(array):
        return jnp.asarray(array, jnp.float32)
    found = np.asarray(array, np.float32)
    if found.min() < 0 or found.max() == 0:
        raise ValueError(
            f"{name} must be at least 0 and not all 0, got values from "
            f"{found.min()} to {found.max()}"
        )
    return found


def tickets_of(weights: Array) -> tuple[jax.Array, jax.Array]:
    """Weights as running totals of integers, and whether they are valid. If not, all are equal."""
    valid = (jnp.isfinite(weights) & (weights >= 0)).all() & (weights.max() > 0)
    # XLA multiplies by a reciprocal, which for the largest numbers would round to 0.
    weights = weights * jnp.where(weights.max() > 2.0**64, jnp.float32(2.0**-64), jnp.float32(1))
    weights = jnp.where(valid, weights / weights.max(), 1)
    return jnp.cumsum(jnp.ceil(weights * (2**30 / weights.sum())).astype(jnp.int32)), valid


def holder_of(ticket: jax.Array, tickets: jax.Array) -> jax.Array:
    return jnp.searchsorted(tickets, ticket, "right", method="scan_unrolled").astype(jnp.int32)


def draw_weighted(noise: jax.Array, tickets: jax.Array) -> jax.Array:
    """() int32: the holder of one of the `tickets`, by the uint32 `noise`."""
    return holder_of(stream.below(noise, tickets[-1]), tickets)
