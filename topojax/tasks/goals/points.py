"""Starts and goals within a box: checking given ones, and drawing random ones."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.inputs import Shape, is_traced, read_floats
from topojax.core.types import Array
from topojax.core.varying import vary_as

Bounds = tuple[float, float] | tuple[np.ndarray, np.ndarray]  # least and greatest, or one an axis

_MAX_TRIES = 10_000


def inside(points: Array, bounds: Bounds) -> Array:
    """(n,) bool: which of the float32 points, in any shape, lie within the bounds."""
    rows = points.reshape(-1, points.shape[-1])
    low, high = np.array(bounds, np.float32).reshape(2, 1, -1)
    return ((rows >= low) & (rows <= high)).all(axis=1)  # type: ignore[return-value]


def read_points(name: str, value: object, shape: Shape, bounds: Bounds) -> jax.Array:
    """Points as float32. Concrete ones must lie within the bounds."""
    points = read_floats(name, value, shape)
    if not is_traced(value):
        rows = np.asarray(value, np.float32).reshape(-1, points.shape[-1])
        if len(outside := rows[~inside(rows, bounds)]):
            raise ValueError(
                f"{name} must lie between {bounds[0]} and {bounds[1]}, got {outside[0]}"
            )
    return points


def chosen_start(
    name: str, value: object, drawn: jax.Array, bounds: Bounds
) -> tuple[jax.Array, jax.Array]:
    """The point that `reset` was given, or else `drawn`; and whether the given one is invalid."""
    if value is None:
        return drawn, jnp.bool_(False)
    point = read_points(name, value, (2,), bounds)
    invalid = ~inside(point, bounds)[0]
    return jnp.where(invalid, drawn, point), invalid


def anywhere(bounds: Bounds, noise: jax.Array, salt: int = 0) -> jax.Array:
    """(2,): a uniform (x, y) within the bounds. It uses the draws `salt` and `salt + 1`."""
    low, high = bounds
    draws = jnp.stack([stream.bits(noise, salt), stream.bits(noise, salt + 1)])
    return jnp.minimum(low + (high - low) * stream.unit(draws), high)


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
