"""The Z/2 Betti numbers of a growing set of cells, kept up one cell at a time.

The Euler characteristic changes locally, and b2 is 1 only for a whole closed surface. A walk stays
connected, so b0 is 1 unless the agent can jump; then a union-find counts the components.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.cellset import CellSet
from topojax.env.fusion import once
from topojax.env.params import Terrain, look_up
from topojax.env.queue import Queue
from topojax.worlds.surface import WALL

# Clockwise from above: sides at even places, and the corners between them at odd ones.
_RING = np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)], np.int32)
_SIDES = 0b01010101
_GROUPS = 32  # lanes that have found a cell are served in groups of this fraction of the batch


class LiveBetti(NamedTuple):
    euler: jax.Array  # () int32
    # XLA copies an array unless its next write waits for every read. The visits' writes do not
    # wait for the reads here, and a second set costs less than that copy.
    cells: CellSet  # its size is not kept up
    components: Any = None  # () int32
    parents: Any = None  # (cells,) int16 or int32: -1 minus its rank at a root; stale outside

    @classmethod
    def empty(cls, cells: int, jumps: bool) -> "LiveBetti":
        betti = cls(jnp.int32(0), CellSet.empty(cells))
        if not jumps:
            return betti
        parents = jnp.zeros(cells, jnp.int16 if cells < 2**15 else jnp.int32)
        return betti._replace(components=betti.euler, parents=parents)

    def only(self, cell: jax.Array, when: Any) -> "LiveBetti":
        """Where `when` holds, the numbers of `cell` alone."""
        begun = LiveBetti(jnp.where(when, 1, self.euler), self.cells.only(cell, when))
        if self.parents is None:
            return begun
        root = self.parents.at[jnp.where(when, cell, len(self.parents))]
        parents = root.set(-1, mode="drop", wrap_negative_indices=False)
        return begun._replace(components=jnp.where(when, 1, self.components), parents=parents)

    def added(self, x: jax.Array, y: jax.Array, new: jax.Array, terrain: Terrain) -> "LiveBetti":
        """After `(x, y)` has been visited; nothing changes unless it is `new`."""
        if self.parents is None:
            arcs = _arcs(_ring(self.cells.has, x, y, terrain)[0])
            euler = self.euler + jnp.where(new, 1 - arcs, 0)
            return LiveBetti(euler, self.cells.added(_after(euler, terrain.cell(x, y)))[0])
        return _grow(self, x, y, new, terrain)

    def numbers(self, visits: CellSet, terrain: Terrain) -> jax.Array:
        """(3,) int32."""
        closed = (terrain.x_rule != WALL) & (terrain.y_rule != WALL)
        b2 = (closed & (visits.size == terrain.width * terrain.height)).astype(jnp.int32)
        b0 = jnp.int32(1) if self.parents is None else self.components
        return jnp.stack([b0, b0 + b2 - self.euler, b2])


def _after(count: jax.Array, index: jax.Array) -> jax.Array:
    """`index`, made to wait for `count`, which is never the largest int32."""
    return jnp.where(count == 2**31 - 1, 0, index)


def _ring(
    has: Callable[[jax.Array], jax.Array], x: jax.Array, y: jax.Array, terrain: Terrain
) -> tuple[jax.Array, jax.Array]:
    """A bit for each cell of the ring that is in the set; and the four cells at the sides, with
    the centre in place of those that are not. A corner of RP² lies in its own ring."""
    near = terrain.fold(x + _RING[:, 0], y + _RING[:, 1])
    centre, cells = terrain.cell(x, y), terrain.cell(near.x, near.y)
    there = near.inside & (has(cells) | (cells == centre))
    bits = there.astype(jnp.int32) << np.arange(len(_RING), dtype=np.int32)
    return bits.sum(dtype=jnp.int32), jnp.where(there, cells, centre)[0::2]


def _arcs(ring: jax.Array) -> jax.Array:
    """The sides that a new cell shares, less the 2×2 blocks that it completes."""
    blocks = ring & ring >> 1 & (ring >> 2 | ring << 6) & _SIDES
    return jax.lax.population_count(ring & _SIDES) - jax.lax.population_count(blocks)


@jax.custom_batching.custom_vmap
def _grow(*operands: Any) -> LiveBetti:
    """`added` with a union-find. Under vmap only the lanes with a new cell pay for it."""
    grown = _grow_lanes(*jax.tree.map(lambda leaf: leaf[None], operands))
    return jax.tree.map(lambda leaf: leaf[0], grown)


@_grow.def_vmap
def _grow_batch(lanes: int, batched: list[Any], *operands: Any) -> tuple[LiveBetti, Any]:
    def spread(leaf: jax.Array, has_lanes: bool) -> jax.Array:
        return leaf if has_lanes else jnp.broadcast_to(leaf, (lanes, *leaf.shape))

    *own, terrain = operands  # a terrain that all lanes share stays as scalars
    betti, x, y, new = jax.tree.map(spread, own, list(batched[:-1]))
    grown = _grow_lanes(betti, x, y, new, terrain)
    return grown, jax.tree.map(lambda _: True, grown)


def _grow_lanes(
    betti: LiveBetti, x: jax.Array, y: jax.Array, new: jax.Array, terrain: Terrain
) -> LiveBetti:
    lanes = len(new)
    group = min(lanes, max(lanes // _GROUPS, 64))
    queue = Queue.of(new)
    count = queue.length

    def serve(carry: tuple[LiveBetti, jax.Array]) -> tuple[LiveBetti, jax.Array]:
        betti, served = carry
        places = served + jnp.arange(group, dtype=jnp.int32)
        chosen, real = queue.at(jnp.minimum(places, count - 1)), places < count

        def of_chosen(leaf: jax.Array) -> jax.Array:
            return jnp.broadcast_to(look_up(leaf, chosen) if leaf.ndim else leaf, (group,))

        place = jax.tree.map(of_chosen, (x, y, terrain))
        return _grow_group(betti, chosen, jnp.where(real, chosen, lanes), *place), served + group

    # These change no value. Under shard_map a loop's state must vary by device from the start.
    zero = count * 0
    betti = betti._replace(
        euler=betti.euler + zero,
        cells=betti.cells._replace(words=betti.cells.words.at[lanes + zero, 0].set(0, mode="drop")),
        components=betti.components + zero,
        parents=betti.parents.at[lanes + zero, 0].set(0, mode="drop"),
    )
    return jax.lax.while_loop(lambda carry: carry[1] < count, serve, (betti, zero))[0]


def _grow_group(
    betti: LiveBetti, lane: jax.Array, target: jax.Array, x: Any, y: Any, terrain: Terrain
) -> LiveBetti:
    """Add a cell in each `lane`. `target` is the same, but out of range in a group's padding."""

    def read(table: jax.Array, *index: jax.Array) -> jax.Array:
        return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def word_of(lane: jax.Array, row: jax.Array) -> CellSet:
        """A lane's set, right for the cells of one word: with one row, nothing is looked up."""
        words, *scalars = betti.cells
        return CellSet(read(words, lane, row)[None], *(read(leaf, lane) for leaf in scalars))

    def ring_in(lane: jax.Array, *place: Any) -> tuple[jax.Array, jax.Array]:
        has = jax.vmap(lambda cell: word_of(lane, cell >> 5).has(cell))
        return _ring(lambda cells: has(once(cells)), *place)

    def climb(cells: jax.Array) -> tuple[jax.Array, jax.Array]:
        above = read(betti.parents, lane[:, None], cells).astype(jnp.int32)
        return cells, jnp.where(cells == cell, -1, above)

    cell = terrain.cell(x, y)[:, None]
    ring, sides = jax.vmap(ring_in)(lane, x, y, terrain)
    # Union by rank of the new cell and its sides.
    roots, ranks = jax.lax.while_loop(
        lambda pair: (pair[1] >= 0).any(),
        lambda pair: climb(jnp.where(pair[1] >= 0, pair[1], pair[0])),
        climb(jnp.concatenate([sides, cell], axis=1)),
    )
    tallest = ranks.min(axis=1, keepdims=True)
    top = jnp.where(ranks == tallest, roots, -1).max(axis=1, keepdims=True)
    tied = ((ranks == tallest) & (roots != top)).any(axis=1, keepdims=True)
    parents = jnp.where(roots == top, tallest - tied.astype(jnp.int32), top)
    joined = sum(
        (roots[:, k, None] != roots[:, k + 1 :]).all(axis=1).astype(jnp.int32) for k in range(4)
    )
    euler = betti.euler.at[target].add(1 - _arcs(ring), mode="drop")
    row = _after(read(euler, lane), cell[:, 0] >> 5)
    words = jax.vmap(CellSet.added)(jax.vmap(word_of)(lane, row), cell[:, 0] & 31)[0].words[:, 0]
    return betti._replace(
        euler=euler,
        cells=betti.cells._replace(words=betti.cells.words.at[target, row].set(words, mode="drop")),
        components=betti.components.at[target].add(1 - joined, mode="drop"),
        parents=betti.parents.at[target[:, None], roots].set(
            parents.astype(betti.parents.dtype), mode="drop"
        ),
    )
