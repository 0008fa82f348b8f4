"""A map drawn from an agent's own views, and shortest routes on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.gluing import Gluing
from topojax.core.loops import repeat_while
from topojax.core.types import Int
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import STRIDES, UP, Seen

NOWHERE = -1
_EDGES = 256  # that an accelerator tries before its host looks
_UNREACHED, _SOURCE = -1, 4  # beside the four headings by which a search enters a cell


class Chart(NamedTuple):
    """Arrays over the C cells of a surface and one more, which is all that lies outside."""

    codes: jax.Array  # (C + 1,) uint8: as last seen
    tried: jax.Array  # (C + 1,) bool: stood on, or walked into
    links: jax.Array  # (C + 1, 4) int32: the cell in each heading
    ends: jax.Array | None = None  # (C + 1,) bool: a route may end on the cell, but not cross it

    @classmethod
    def blank(cls, gluing: Gluing) -> "Chart":
        cells = gluing.width * gluing.height
        codes = jnp.full(cells + 1, Seen.UNSEEN, jnp.uint8).at[cells].set(Seen.OUTSIDE)
        return cls(codes, jnp.zeros(cells + 1, bool), links_of(gluing._geometry, cells))

    def is_open(self, cell: jax.Array) -> jax.Array:
        """Whether a route may enter the cell. A wormhole is worth one try."""
        code = self.codes[cell]
        return is_floor(code) | ((code == Seen.WORMHOLE) & ~self.tried[cell])

    def is_target(self, cell: jax.Array) -> jax.Array:
        """Whether the cell is the goal, an untried wormhole, or next to one never seen."""
        code, beside = self.codes[cell], self.links[cell]
        frontier = [self.codes[beside[heading]] == Seen.UNSEEN for heading in range(4)]
        untried = (code == Seen.WORMHOLE) & ~self.tried[cell]
        return (code == Seen.GOAL) | untried | jnp.stack(frontier).any()


class Route(NamedTuple):
    source: jax.Array  # () int32; NOWHERE if no target can be reached
    target: jax.Array  # () int32; likewise
    headings: jax.Array  # (C + 1,) int8: the way on from each cell of the route, else NOWHERE

    @classmethod
    def blank(cls, size: int) -> "Route":
        return cls(jnp.int32(NOWHERE), jnp.int32(NOWHERE), jnp.full(size, NOWHERE, jnp.int8))


def is_floor(code: jax.Array) -> jax.Array:
    return (code == Seen.EMPTY) | (code == Seen.DOOR) | (code == Seen.GOAL)


def links_of(geometry: Geometry, cells: int) -> jax.Array:
    """The `links` of a chart that has room for so many `cells`."""
    y, x = jnp.divmod(jnp.arange(cells + 1, dtype=jnp.int32)[:, None], geometry.width)
    dx, dy = np.array(STRIDES, np.int32).T[:, None]
    return geometry.cell_or(geometry.fold(x + dx, y + dy), cells)


def plan_from_any(chart: Chart, sources: jax.Array, goal_seen: jax.Array) -> Route:
    """`plan`, from whichever of the `(C + 1,)` bool `sources` is nearest."""
    (cells,) = jnp.nonzero(sources, size=len(sources))
    return plan(chart, cells.astype(jnp.int32), sources.sum(dtype=jnp.int32), UP, goal_seen)


def plan(chart: Chart, queue: jax.Array, tail: Int, heading: Int, goal_seen: jax.Array) -> Route:
    """A shortest route to the goal, or failing that to a nearest target.

    It begins at any of the first `tail` cells of the `(C + 1,)` array `queue`.
    The search is breadth first, and breaks ties towards `heading`.
    """
    size = len(chart.codes)

    def unfinished(search: tuple[jax.Array, ...]) -> jax.Array:
        head, tail, target, *_ = search
        satisfied = (target != NOWHERE) & (~goal_seen | (chart.codes[target] == Seen.GOAL))
        return (head < 4 * tail) & ~satisfied

    def try_one_edge(search: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        # An edge is read in one pass and recorded in the next. XLA would copy an array that one
        # pass both read and then wrote.
        head, tail, target, queue, entered, pending, mark = search
        going = unfinished(search)  # an accelerator goes on for some passes after the end
        queue = _put(queue, tail - 1, pending)
        entered = _put(entered, pending, mark)
        cell, side = queue[head >> 2], (head + heading) & 3
        better = chart.is_target(cell) & ((target == NOWHERE) | (chart.codes[cell] == Seen.GOAL))
        beyond = chart.links[cell, side]
        joins = going & chart.is_open(beyond) & (entered[beyond] == _UNREACHED)
        joins = joins if chart.ends is None else joins & ~chart.ends[cell]
        return (
            head + going.astype(jnp.int32),
            tail + joins.astype(jnp.int32),
            jnp.where(going & better, cell, target),
            queue,
            entered,
            jnp.where(joins, beyond, pending),
            jnp.where(joins, side.astype(jnp.int8), mark),
        )

    several, tail = not isinstance(tail, int) or tail > 1, jnp.asarray(tail, jnp.int32)
    entered = jnp.full(size, _UNREACHED, jnp.int8)
    sources = jnp.where(jnp.arange(size) < tail, queue, size)[: None if several else 1]
    entered = entered.at[sources].set(_SOURCE, mode="drop")
    start: tuple[jax.Array, ...] = (
        jnp.int32(0),
        tail,
        jnp.int32(NOWHERE),
        queue,
        entered,
        queue[tail - 1],
        jnp.int8(_SOURCE),
    )
    _, _, target, _, entered, *_ = repeat_while(unfinished, try_one_edge, start, _EDGES)

    def on_the_way(walk: tuple[jax.Array, jax.Array]) -> jax.Array:
        return (walk[0] != NOWHERE) & (entered[walk[0]] != _SOURCE)

    def step_back(walk: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (cell, headings), going = walk, on_the_way(walk)
        before = chart.links[cell, (entered[cell].astype(jnp.int32) + 2) & 3]
        way = jnp.where(going, entered[cell], NOWHERE)
        return jnp.where(going, before, cell), _put(
            headings, jnp.where(going, before, size - 1), way
        )

    unknown = jnp.full(size, NOWHERE, jnp.int8)
    source, headings = repeat_while(on_the_way, step_back, (target, unknown))
    return Route(source, target, headings)


def _put(array: jax.Array, index: jax.Array, value: Int) -> jax.Array:
    return jax.lax.dynamic_update_index_in_dim(array, jnp.asarray(value, array.dtype), index, 0)
