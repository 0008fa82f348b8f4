"""The Z/2 Betti numbers of a growing set of cells, kept up one cell at a time.

The Euler characteristic changes locally, and b2 is 1 only for a whole closed surface. A walk stays
connected, so b0 is 1 unless the agent can jump; then a union-find counts the components.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.cellset import CellSet
from topojax.env.params import Terrain, look_up
from topojax.worlds.surface import WALL

# Clockwise from above: sides at even places, and the corners between them at odd ones.
_RING = np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)], np.int32)


class LiveBetti(NamedTuple):
    euler: jax.Array  # () int32
    components: Any = None  # () int32
    parents: Any = None  # (cells,) int32: minus its size at a root; stale outside the set

    @classmethod
    def empty(cls, cells: int, jumps: bool) -> "LiveBetti":
        zero = jnp.int32(0)
        return cls(zero, zero, jnp.zeros(cells, jnp.int32)) if jumps else cls(zero)

    def cleared(self, when: Any) -> "LiveBetti":
        components = None if self.parents is None else jnp.where(when, 0, self.components)
        return self._replace(euler=jnp.where(when, 0, self.euler), components=components)

    def added(
        self, cells: CellSet, x: jax.Array, y: jax.Array, new: jax.Array, terrain: Terrain
    ) -> "LiveBetti":
        """After `(x, y)` has joined `cells`; nothing changes unless it is `new`."""
        ring = terrain.fold(x + _RING[:, 0], y + _RING[:, 1])
        around = terrain.cell(ring.x, ring.y)
        there = ring.inside & cells.has(around)
        sides, corners = there[0::2], there[1::2]
        discs = sides & corners & jnp.roll(sides, -1)
        change = 1 - sides.sum(dtype=jnp.int32) + discs.sum(dtype=jnp.int32)
        grown = self._replace(euler=self.euler + jnp.where(new, change, 0))
        if self.parents is None:
            return grown
        return grown._joined(terrain.cell(x, y), around[0::2], sides & new, new)

    def numbers(self, cells: CellSet, terrain: Terrain) -> jax.Array:
        """(3,) int32."""
        closed = (terrain.x_rule != WALL) & (terrain.y_rule != WALL)
        b2 = (closed & (cells.size == terrain.width * terrain.height)).astype(jnp.int32)
        b0 = jnp.int32(1) if self.parents is None else self.components
        return jnp.stack([b0, b0 + b2 - self.euler, b2])

    def _joined(
        self, cell: jax.Array, sides: jax.Array, there: jax.Array, new: jax.Array
    ) -> "LiveBetti":
        def climb(nodes: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            higher = jnp.where(there & (nodes[1] >= 0), nodes[1], nodes[0])
            return higher, look_up(self.parents, higher)

        roots, weights = jax.lax.while_loop(
            lambda nodes: (there & (nodes[1] >= 0)).any(),
            climb,
            (sides, look_up(self.parents, sides)),
        )
        same = (roots[:, None] == roots[None, :]) & there[None, :] & np.tri(4, k=-1, dtype=bool)
        distinct = there & ~same.any(axis=1)
        sizes = jnp.where(distinct, -weights, 0)
        largest = jnp.where(there.any(), roots[jnp.argmax(sizes)], cell)
        nodes, written = jnp.append(roots, cell), jnp.append(distinct, new)
        values = jnp.where(nodes == largest, -1 - sizes.sum(dtype=jnp.int32), largest)
        parents = self.parents.at[jnp.where(written, nodes, len(self.parents))].set(
            values, mode="drop"
        )
        change = new.astype(jnp.int32) - distinct.sum(dtype=jnp.int32)
        return self._replace(components=self.components + change, parents=parents)
