"""A set of cells as a bitset that is emptied in constant time, whatever the world's size."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import look_up, select
from topojax.core.types import Flag
from topojax.grid.geometry import Geometry


class CellSet(NamedTuple):
    words: jax.Array  # (words, 2) uint32: 32 cells, and the epoch in which they were written
    epoch: jax.Array  # () uint32: words of any other epoch read as empty
    size: jax.Array  # () int32
    first: jax.Array  # () int32: a member that needs no bit, or -1. It saves a scatter each step.

    @classmethod
    def empty(cls, cells: int) -> "CellSet":
        words = jnp.zeros((max(2, -(-cells // 32)), 2), jnp.uint32)
        return cls(words, jnp.uint32(0), jnp.int32(0), jnp.int32(-1))

    def only(self, cell: jax.Array, when: Flag) -> "CellSet":
        """Where `when` holds, the set of `cell` alone."""
        epoch = self.epoch + jnp.asarray(when).astype(jnp.uint32)
        return CellSet(
            self.words, epoch, jnp.where(when, 1, self.size), select(when, cell, self.first)
        )

    def has(self, cells: jax.Array) -> jax.Array:
        """Whether each of `cells`, flat indices of any shape, is in the set."""
        return (self._bits(cells) & _bit(cells) != 0) | (cells == self.first)

    def mask(self, geometry: Geometry, extent: tuple[int, int]) -> jax.Array:
        """(H, W) bool over `extent`, anchored top left."""
        cells = geometry.plane(extent)
        return (cells >= 0) & self.has(jnp.maximum(cells, 0))

    def packed(self) -> jax.Array:
        """(words,) uint32: a bit for each cell, 32 to a word."""
        cells = 32 * jnp.arange(len(self.words), dtype=jnp.int32)
        first = jnp.where(cells == self.first & ~31, _bit(self.first), 0)
        return jnp.where(self.words[:, 1] == self.epoch, self.words[:, 0], 0) | first

    def added(self, cell: jax.Array) -> tuple["CellSet", jax.Array]:
        """The set with `cell`, and whether that is new."""
        new = ~self.has(cell)
        words = self.words.at[cell >> 5].set(
            self.row_with(cell), mode="promise_in_bounds", wrap_negative_indices=False
        )
        return self._replace(words=words, size=self.size + new.astype(jnp.int32)), new

    def row_with(self, cell: jax.Array) -> jax.Array:
        """(2,) uint32: the row of `words` that holds `cell`, once it has been added."""
        return jnp.where(np.array([True, False]), self._bits(cell) | _bit(cell), self.epoch)

    def _bits(self, cells: jax.Array) -> jax.Array:
        pairs = look_up(self.words, cells >> 5)
        return jnp.where(pairs[..., 1] == self.epoch, pairs[..., 0], 0)


def _bit(cells: jax.Array) -> jax.Array:
    return jnp.uint32(1) << (cells & 31).astype(jnp.uint32)
