"""The Z/2 Betti numbers of a growing set of cells, kept up one cell at a time.

The Euler characteristic changes locally, and b2 is 1 only for a whole closed surface. A walk stays
connected, so b0 is 1 unless the agent can jump; then a union-find counts the components.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import after, once
from topojax.core.groups import Group, serve_without_waiting
from topojax.core.loops import over_all_lanes
from topojax.core.types import Flag
from topojax.env.cellset import CellSet
from topojax.grid.forest import find_roots, unite
from topojax.grid.geometry import RING, Geometry
from topojax.grid.homology import arcs

_GROUPS = 32  # on a CPU, lanes that have found a cell are served in this fraction of the batch


class LiveBetti(NamedTuple):
    euler: jax.Array  # () int32
    # XLA copies an array unless its next write waits for every read. The visits' writes do not
    # wait for the reads here, and a second set costs less than that copy.
    cells: CellSet  # its size is not kept up
    components: jax.Array | None = None  # () int32
    parents: jax.Array | None = None  # (cells,) int16 or int32: see `grid.forest`; stale outside

    @classmethod
    def empty(cls, cells: int, jumps: bool) -> "LiveBetti":
        betti = cls(jnp.int32(0), CellSet.empty(cells))
        if not jumps:
            return betti
        parents = jnp.zeros(cells, jnp.int16 if cells < 2**15 else jnp.int32)
        return betti._replace(components=betti.euler, parents=parents)

    def only(self, cell: jax.Array, when: Flag) -> "LiveBetti":
        """Where `when` holds, the numbers of `cell` alone."""
        begun = LiveBetti(jnp.where(when, 1, self.euler), self.cells.only(cell, when))
        if self.parents is None or self.components is None:
            return begun
        root = self.parents.at[jnp.where(when, cell, len(self.parents))]
        parents = root.set(-1, mode="drop", wrap_negative_indices=False)
        return begun._replace(components=jnp.where(when, 1, self.components), parents=parents)

    def numbers(self, visits: CellSet, geometry: Geometry) -> jax.Array:
        """(3,) int32."""
        b2 = (geometry.closed & (visits.size == geometry.width * geometry.height)).astype(jnp.int32)
        b0 = jnp.int32(1) if self.components is None else self.components
        return jnp.stack([b0, b0 + b2 - self.euler, b2])


def _ring(
    has: Callable[[jax.Array], jax.Array], x: jax.Array, y: jax.Array, geometry: Geometry
) -> tuple[jax.Array, jax.Array]:
    """A bit for each cell of the ring that is in the set; and the four cells at the sides, with
    the centre in place of those that are not. A corner of RP² lies in its own ring."""
    near = geometry.fold(x + RING[:, 0], y + RING[:, 1])
    centre, cells = geometry.cell(x, y), geometry.cell(near.x, near.y)
    there = near.inside & (has(cells) | (cells == centre))
    bits = there.astype(jnp.int32) << np.arange(len(RING), dtype=np.int32)
    return bits.sum(dtype=jnp.int32), jnp.where(there, cells, centre)[0::2]


@over_all_lanes
def with_cell(
    betti: LiveBetti, x: jax.Array, y: jax.Array, new: jax.Array, geometry: Geometry
) -> LiveBetti:
    """After a visit to `(x, y)`. On a CPU only the lanes to which it is `new` pay for it."""
    lanes, place = len(new), jax.tree.map(lambda leaf: leaf.astype(jnp.int32), (x, y, geometry))

    def serve(betti: LiveBetti, group: Group) -> LiveBetti:
        return _grow_group(betti, group, *group.take(place))

    return serve_without_waiting(serve, betti, new, max(lanes // _GROUPS, 64))


def _grow_group(
    betti: LiveBetti, group: Group, x: jax.Array, y: jax.Array, geometry: Geometry
) -> LiveBetti:
    """Add a cell in each lane of the group."""
    lane, target, _ = group

    def read(table: jax.Array, *index: jax.Array) -> jax.Array:
        return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def word_of(lane: jax.Array, row: jax.Array) -> CellSet:
        """A lane's set, right for the cells of one word: with one row, nothing is looked up."""
        words, *scalars = betti.cells
        return CellSet(read(words, lane, row)[None], *(read(leaf, lane) for leaf in scalars))

    def ring_in(
        lane: jax.Array, x: jax.Array, y: jax.Array, geometry: Geometry
    ) -> tuple[jax.Array, jax.Array]:
        has = jax.vmap(lambda cell: word_of(lane, cell >> 5).has(cell))
        return _ring(lambda cells: has(once(cells)), x, y, geometry)

    cell = geometry.cell(x, y)[:, None]
    ring, sides = jax.vmap(ring_in)(lane, x, y, geometry)
    euler = group.add(betti.euler, 1 - arcs(ring))
    row = after(group.take(euler), cell[:, 0] >> 5)
    words = jax.vmap(CellSet.row_with)(jax.vmap(word_of)(lane, row), cell[:, 0])
    cells = betti.cells._replace(words=betti.cells.words.at[target, row].set(words, mode="drop"))
    parents, components = betti.parents, betti.components
    if parents is None or components is None:
        return LiveBetti(euler, cells)

    def entries(cells: jax.Array) -> jax.Array:
        return jnp.where(cells == cell, -1, read(parents, lane[:, None], cells).astype(jnp.int32))

    roots, ranks = find_roots(entries, jnp.concatenate([sides, cell], axis=1), parents.shape[1])
    united, fewer = unite(roots, ranks)
    return LiveBetti(
        euler,
        cells,
        group.add(components, 1 - fewer),
        parents.at[target[:, None], roots].set(united.astype(parents.dtype), mode="drop"),
    )
