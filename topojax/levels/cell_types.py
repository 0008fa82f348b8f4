"""A level's cell types as three boards, one for each bit."""

import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

import jax

from topojax.core.arrays import in_memory
from topojax.levels import boards


class TypeBoards(NamedTuple):
    """What they hold of the padding means nothing, and nor do the boards that follow from them."""

    low: jax.Array
    middle: jax.Array
    high: jax.Array

    @classmethod
    def of(cls, by_type: Mapping[int, jax.Array | None]) -> "TypeBoards":
        """From a board for each type but floor. No two overlap, and None is empty."""
        given = {kind: board for kind, board in by_type.items() if board is not None}
        nothing = next(iter(given.values())) & 0
        bits = ([board for kind, board in given.items() if kind >> p & 1] for p in range(3))
        return cls(*(in_memory(functools.reduce(operator.or_, each, nothing)) for each in bits))

    @classmethod
    def packed(cls, cells: jax.Array) -> "TypeBoards":
        return cls(*boards.pack(cells, 3))

    @property
    def free(self) -> jax.Array:
        """Neither wall (1) nor hole (2)."""
        return self.high | ~(self.low ^ self.middle)

    @property
    def walkable(self) -> jax.Array:
        """Floor (0), doors (3) and the goal (4): the cells that a route leads over."""
        return ~(self.low ^ self.middle)

    @property
    def codes(self) -> list[jax.Array]:
        """The four bits of the codes that the cells show, with every door open."""
        special = self.high & (self.low ^ self.middle)  # hazards (5) show as 8, wormholes (6) as 9
        low = self.low & ~special | self.middle & special
        return [low, self.middle & ~special, self.high & ~special, special]
