"""Goals at a given distance, by rejection sampling."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.inputs import is_traced, read_floats
from topojax.core.varying import vary_as

_MAX_TRIES = 10_000


def read_span(distance: tuple[float, float]) -> jax.Array:
    """(2,) float32: the nearest and the farthest distance, checked unless they are traced."""
    span = read_floats("distance", distance, (2,))
    if not is_traced(distance) and not 0 <= distance[0] <= distance[1]:
        raise ValueError(f"distance must be (near, far) with 0 <= near <= far, got {distance!r}")
    return span


def first_accepted(
    propose: Callable[[jax.Array], tuple[jax.Array, jax.Array]], length: int
) -> jax.Array:
    """(length,): the first point that `propose(attempt)` accepts, or NaN after 10,000 attempts."""

    def redraw(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        point, accepted = propose(carry[0])
        return carry[0] + 1, jnp.where(accepted, point, jnp.nan)

    def searching(carry: tuple[jax.Array, jax.Array]) -> jax.Array:
        return jnp.isnan(carry[1][0]) & (carry[0] < _MAX_TRIES)

    nothing = jnp.full(length, jnp.nan, jnp.float32)
    start = vary_as((jnp.int32(0), nothing), propose(jnp.int32(0)))
    return jax.lax.while_loop(searching, redraw, start)[1]


def check_found(goals: jax.Array, starts: jax.Array, distance: object, region: object) -> jax.Array:
    """`goals`, unless they are concrete and the search has failed for one of them."""
    if not is_traced(goals) and (failed := np.isnan(np.asarray(goals)).any(axis=1)).any():
        raise ValueError(
            f"found no goal at distance {distance!r} from {np.asarray(starts)[failed][0]} "
            f"within {region}; ask for a shorter distance"
        )
    return goals
