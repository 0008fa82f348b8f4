"""The cells that an agent has seen to be free: how many, in how many parts, and how often two met.

The counts depend on the order of the cells, so the work is one cell after another. For many lanes
it is compiled as plain loops, at a few dozen nanoseconds a cell.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.views import FRAMES, frame_offsets
from topojax.core.arrays import look_up, once
from topojax.core.scalar import for_each, get, only_if, put
from topojax.core.types import Array
from topojax.env.observations import view, whole_world
from topojax.env.params import Params
from topojax.env.rules import Rules, terrain_of
from topojax.env.state import State
from topojax.grid.forest import find_roots, unite
from topojax.tda import cubical
from topojax.worlds.codes import Seen


class Sightings(NamedTuple):
    observed: jax.Array
    components: jax.Array
    merges: jax.Array


class SeenLanes(NamedTuple):
    """The seen cells of many lanes, end to end.

    In a lane's union-find `forest`, every cell begins under one more node. So while the seen cells
    are in one part, only the `bits` are touched, and those are few enough to stay in the cache.
    """

    bits: Array  # uint32: whether each cell is seen
    forest: Array

    @classmethod
    def empty(cls, cells: int, lanes: int) -> "SeenLanes":
        """Lanes that are still to be `cleared`."""
        forest = np.zeros(lanes * (cells + 1), np.int16 if cells < 2**15 else np.int32)
        return cls(np.zeros(lanes * _words(cells), np.uint32), forest)

    def cleared(self, lane: jax.Array, cells: int) -> "SeenLanes":
        blank = jnp.where(jnp.arange(cells + 1) < cells, cells, -1)
        return SeenLanes(
            put(self.bits, lane * _words(cells), jnp.zeros(_words(cells))),
            put(self.forest, lane * (cells + 1), blank),
        )

    def cells(self, lane: int, lanes: int) -> list[int]:
        """Those that one of `lanes` has seen, on the host."""
        words = np.asarray(self.bits).reshape(lanes, -1)[lane]
        return np.flatnonzero(words[:, None] >> np.arange(32, dtype=np.uint32) & 1).tolist()


Seeing = tuple[SeenLanes, Sightings]


class Sight(NamedTuple):
    """An observation in TopoGym's order: the row farthest behind first, each row from the left."""

    cells: jax.Array  # under each entry; -1 outside the world
    codes: jax.Array

    @classmethod
    def of(cls, state: State, params: Params, rules: Rules) -> "Sight":
        geometry = terrain_of(state, params, rules).geometry
        if rules.obs_mode == "global":
            return cls(
                geometry.plane(params.extent).ravel(), whole_world(state, params, rules).ravel()
            )
        offsets = frame_offsets(rules.view_radius)[:, ::-1].reshape(FRAMES, -1, 2)
        cells = geometry.around(*state.xy, state.frame, offsets)  # flat, so that it is vectorised
        return cls(once(cells), view(state, params, rules)[::-1].ravel())

    @property
    def lit(self) -> jax.Array:
        return (self.cells >= 0) & (self.codes != Seen.UNSEEN)

    @property
    def free(self) -> jax.Array:
        """Whether an entry shows a cell that looks free."""
        return self.lit & (self.codes != Seen.WALL) & (self.codes != Seen.HOLE)


def free_in_sight(state: State, params: Params, rules: Rules) -> jax.Array:
    """The cells of the agent's `Sight`, with -1 for those that it does not see to be free."""
    sight = Sight.of(state, params, rules)
    return jnp.where(sight.free, sight.cells, -1)


def note_cells(
    seeing: Seeing,
    lane: jax.Array,
    cells: int,
    sight: Sight,
    neighbours: Callable[[jax.Array], jax.Array],
) -> Seeing:
    """Add the free cells in `sight` to those of `lane`, which has room for `cells`.

    `neighbours` gives a cell's row of those of the world's `Surface`.
    """
    first = lane * _words(cells)

    def known(bits: Array, nodes: jax.Array) -> jax.Array:
        words = look_up(bits, first + (jnp.maximum(nodes, 0) >> 5))
        return (nodes >= 0) & (words >> (nodes & 31).astype(jnp.uint32) & 1 == 1)

    def add(place: jax.Array, carry: Seeing) -> Seeing:
        ((bits, forest), counts), cell = carry, get(sight.cells, place)
        sides, word = neighbours(cell), first + (cell >> 5)
        found = known(bits, jnp.append(sides, cell))
        new, touches = ~found[-1], found[:-1].any()  # a small world may show a cell twice
        beside = jnp.where(found[:-1], sides, -1)
        forest, met = only_if(
            new & (counts.components > touches),
            lambda carry: _link(carry[0], lane * (cells + 1), cell, beside),
            (forest, jnp.int32(0)),
        )
        components = counts.components + (new & ~touches).astype(jnp.int32) - met
        bit = new.astype(jnp.uint32) << (cell & 31).astype(jnp.uint32)
        seen = SeenLanes(put(bits, word, get(bits, word) | bit), forest)
        return seen, Sightings(counts.observed + new, components, counts.merges + met)

    return for_each(sight.free & ~known(seeing[0].bits, sight.cells), add, seeing)


def _words(cells: int) -> int:
    return -(-cells // 32)


def _link(
    forest: Array, first: jax.Array, cell: jax.Array, sides: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The forest with `cell` joined to its `sides`, or -1s; and how many of their parts met."""

    def entries(forest: Array, nodes: jax.Array) -> jax.Array:
        return look_up(forest, first + jnp.maximum(nodes, 0)).astype(jnp.int32)

    above = entries(forest, sides)
    above = jnp.where((sides < 0) | (above < 0), sides, above)
    parent = above.max()  # with no side it is -1, the entry of a new root
    above = jnp.where(above < 0, parent, above)

    def join(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        roots, ranks = find_roots(functools.partial(entries, carry[0]), above, len(carry[0]))
        united, fewer = unite(roots, ranks)

        def write(k: jax.Array, forest: jax.Array) -> jax.Array:
            return put(forest, first + get(roots, k), get(united, k))

        return jax.lax.fori_loop(0, len(sides), write, carry[0]), fewer

    return only_if((above != parent).any(), join, (put(forest, first + cell, parent), jnp.int32(0)))


@dataclasses.dataclass
class SeenCells:
    """`note_cells` for one agent on the host, where a compiled call would cost too much."""

    cells: set[int] = dataclasses.field(default_factory=set)
    merged: dict[int, int] = dataclasses.field(default_factory=dict)  # their union-find forest
    components: int = 0
    merges: int = 0

    def __copy__(self) -> "SeenCells":
        return SeenCells(self.cells.copy(), self.merged.copy(), self.components, self.merges)

    def note(self, cells: Iterable[int], neighbours: np.ndarray) -> None:
        """Add `cells`, in their order. `neighbours` are those of the world's `Surface`."""
        known, merged = self.cells, self.merged
        for cell in itertools.filterfalse(known.__contains__, cells):
            sides = known.intersection(neighbours[cell].tolist())
            known.add(cell)
            if sides and self.components == 1:
                merged[cell] = sides.pop()
                continue
            met = sum(cubical.unite(merged, cell, side) is not None for side in sides)
            self.components += 1 - met
            self.merges += met - 1 if met else 0
