"""The chance in one level. Hashed counters cost a fraction of what Threefry would."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.arrays import in_memory, once
from topojax.core.types import Int, Key
from topojax.core.varying import vary_as
from topojax.levels.boards import nth_cell

_CALLS = 32  # that a level may make
_FEW = 6  # values that are not worth a sort
_LAST = np.uint32(2**31)  # above every score


class Draws:
    """Each call gives new values. Changing their order changes the levels of every key."""

    def __init__(self, key: Key) -> None:
        words = jax.random.key_data(key)
        self._second, self._calls = words[-1], 0
        # For all the calls at once, and in halves: the first hash, and a single draw's second.
        calls = np.arange(1, _CALLS + 1)
        first = stream.bits(stream.key_bits(key), calls)
        hashes = first, stream.bits(first ^ self._second, calls)
        self._ahead = [[in_memory(each >> 16), in_memory(each & 0xFFFF)] for each in hashes]

    def bits(self, *shape: int) -> jax.Array:
        """uint32 of this shape."""
        self._calls += 1
        high, low = (
            jax.lax.index_in_dim(half, self._calls - 1, 0, False) for half in self._ahead[not shape]
        )
        if not shape:
            return high << 16 | low
        counters = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
        position = (high << 16 | low) + counters * stream.GOLDEN_STRIDE
        return stream.bits(position ^ self._second, self._calls)

    def below(self, count: Int, *shape: int) -> jax.Array:
        """int32 of this shape, each from 0 to `count - 1`."""
        return once(stream.below(self.bits(*shape), count))

    def scores(self, allowed: jax.Array) -> jax.Array:
        """(n,) uint32 that put the `allowed` of (n,) places first, in a random order."""
        return jnp.where(allowed, self.bits(len(allowed)) >> 1, _LAST)

    def some(self, allowed: jax.Array, count: jax.Array, most: int) -> jax.Array:
        """(n,) bool: `count` of the `allowed` places, or all of them. `count` is at most `most`."""
        scores = self.scores(allowed)
        if most > _FEW:
            return allowed & (jnp.argsort(jnp.argsort(scores)).astype(jnp.int32) < count)

        def take(_: jax.Array, left: jax.Array) -> jax.Array:
            places = jnp.arange(len(left), dtype=jnp.int32)
            lowest = jnp.where(left == left.min(), places, len(left)).min()
            return jnp.where(places == lowest, _LAST, left)

        return scores != jax.lax.fori_loop(jnp.int32(0), count, take, vary_as(scores, count))

    def cell(self, board: jax.Array) -> jax.Array:
        """(2,) int32: the `(x, y)` of one cell of a board, if it has any."""
        return nth_cell(board, self.below)


def order_of(values: jax.Array) -> jax.Array:
    """int32: `argsort` along the last axis. Comparing all pairs of a few is quicker than a sort."""
    if (count := values.shape[-1]) > _FEW:
        return jnp.argsort(values).astype(jnp.int32)
    each = list(jnp.moveaxis(values, -1, 0)[..., None])
    places = jnp.indices(values.shape, jnp.int32)[-1]
    order = jnp.zeros(values.shape, jnp.int32)
    for place in range(1, count):
        before = (
            each[k] <= each[place] if k < place else each[k] < each[place] for k in range(count)
        )
        order = jnp.where(sum(flag.astype(jnp.int32) for flag in before) == places, place, order)
    return once(order)
