"""Rooms carved out of wall, and joined in a tree by passages one cell wide."""

import dataclasses
import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.types import Int
from topojax.core.varying import vary_as
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.design import Layout, Size, Slide
from topojax.levels.draws import Draws
from topojax.worlds.codes import STRIDES, Seen


@dataclasses.dataclass(frozen=True)
class Corridor:
    """The rooms stand on a lattice. The start and the goal are in two of them."""

    side: int  # of a room's floor
    length: int  # of a passage
    most: int  # rooms

    def lattice(self, size: tuple[Int, ...]) -> list[Int]:
        """Its columns and rows."""
        return [(each - 2 + self.length) // (self.side + self.length) for each in size]

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        return {Seen.WALL, Seen.UNSEEN}

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout:
        pitch, shape = self.side + self.length, boards.shape_of(extent)
        lattice = self.lattice(geometry[:2])
        count = jnp.minimum(counts["rooms"], math.prod(lattice))
        sites = _grow_tree(draws, lattice, count, self.most)
        origin = [
            1 + draws.below(length - 1 + self.length - pitch * fitting)
            for length, fitting in zip(geometry[:2], lattice, strict=True)
        ]
        room, parent = ([origin[k] + pitch * sites[which, k] for k in (0, 1)] for which in (0, 1))
        aside, number = draws.below(self.side, self.most), np.arange(self.most, dtype=np.int32)
        ends = list(zip(room, parent, strict=True))
        corner = [jnp.where(a == b, a + aside, jnp.minimum(a, b) + self.side) for a, b in ends]
        size = [jnp.where(a == b, 1, self.length) for a, b in ends]
        rooms = boards.rectangles(room, (self.side, self.side), shape)
        passages, floors, last = Slide.draw(draws, geometry).boards(
            boards.union(boards.rectangles(corner, size, shape), number < count),
            boards.union(rooms, number < count),
            boards.union(rooms, number == count - 1),
        )
        return Layout(~(floors | passages), jnp.where(count > 1, floors & ~last, floors), last)


def _grow_tree(draws: Draws, lattice: list[Int], count: jax.Array, most: int) -> jax.Array:
    """(2, 2, most): the column and the row of each room, and those of the room that it joins.

    Each joins by a random one of the edges that lead from a room to an empty site.
    """
    number, noise = np.arange(most, dtype=np.int32), draws.bits()
    steps = np.array(STRIDES, np.int32).T[:, :, None]

    def grow(turn: jax.Array, sites: jax.Array) -> jax.Array:
        x, y = beside = sites[0][:, None] + steps  # (4, most) each
        taken = (x[..., None] == sites[0, 0][None, None]) & (
            y[..., None] == sites[0, 1][None, None]
        )
        empty = (x >= 0) & (y >= 0) & (x < lattice[0]) & (y < lattice[1]) & ~taken.any(axis=2)
        edges = jnp.arange(4 * most, dtype=jnp.uint32).reshape(4, most)
        scores = stream.bits(noise + turn.astype(jnp.uint32) * np.uint32(4 * most) + edges, 0)
        chosen = jnp.where(empty & (number < turn)[None], scores >> 1 | 1, 0).argmax()
        new = jnp.stack([beside.reshape(2, -1)[:, chosen], sites[0][:, chosen % most]])
        return jnp.where(number[None, None] == turn, new[..., None], sites)

    root = jnp.stack([draws.below(length) for length in lattice])
    first = vary_as(jnp.broadcast_to(root[None, :, None], (2, 2, most)), count)
    return jax.lax.fori_loop(jnp.int32(1), count, grow, first)
