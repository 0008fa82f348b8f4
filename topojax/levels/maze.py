"""Depth-first mazes whose corridors run through the seams."""

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.arrays import in_memory, look_up, once
from topojax.core.types import Int
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.design import Layout, Size
from topojax.levels.draws import Draws
from topojax.levels.level import MAX_SIDE
from topojax.worlds.codes import DOWN, LEFT, RIGHT, STRIDES, UP, Seen

Count = TypeVar("Count", int, Int)
_UNVISITED, _ROOT = -1, 4  # beside the four headings in which a node's parent can lie


def lattice(size: tuple[Count, Count]) -> tuple[Count, Count]:
    """The columns and rows of nodes, which lie on the odd coordinates."""
    return (size[0] - 1) // 2, (size[1] - 1) // 2


@dataclasses.dataclass(frozen=True)
class Maze:
    """A spanning tree of the nodes. Each further wall that is opened adds one loop."""

    most: int  # loops
    widest: int = MAX_SIDE  # nodes in a line. A larger level has wider corridors instead.

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        return {Seen.WALL, Seen.UNSEEN}  # walls hide every edge that is not glued

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout:
        columns, rows = (min(count, self.widest) for count in lattice(extent))
        nodes = geometry._replace(width=columns, height=rows)
        if not isinstance(geometry.width, int):
            width, height = (jnp.minimum(count, self.widest) for count in lattice(geometry[:2]))
            nodes = geometry._replace(width=width, height=height)
        y, x = np.divmod(np.arange(columns * rows, dtype=np.int32)[:, None], columns)
        dx, dy = np.array(STRIDES, np.int32).T[:, None]
        ahead = nodes.fold(jnp.asarray(x + dx), jnp.asarray(y + dy))
        linked = ahead.inside & nodes.holds(jnp.asarray(x), jnp.asarray(y))
        links = jnp.where(linked, ahead.y * columns + ahead.x, -1)  # (nodes, 4)

        def from_both_ends(opened: jax.Array) -> jax.Array:
            back = jnp.roll(opened, 2, axis=1)[links, np.arange(4)[None]]
            return opened | (back & (links >= 0))

        parents = _parents(draws, links, nodes, columns)
        opened = from_both_ends(parents[:, None] == np.arange(4, dtype=np.int32)[None])
        if self.most:
            shut = ~opened & (links >= 0) & np.isin(np.arange(4), (RIGHT, DOWN))[None]
            chosen = draws.some(shut.ravel(), counts["n_loops"], self.most).reshape(shut.shape)
            opened |= from_both_ends(chosen)
        opened = in_memory(opened.astype(jnp.int32)) == 1
        free = _carve(opened.reshape(rows, columns, 4), nodes, geometry, extent)
        return Layout(~free, free, free)


def _parents(draws: Draws, links: jax.Array, nodes: Geometry, columns: int) -> jax.Array:
    """(nodes,): the heading of each node's parent. The walk takes every edge of its tree twice."""
    count, noise = len(links), draws.bits()
    links = once(links.ravel())

    # It reads and writes single numbers. For one level, XLA then makes one kernel of the loop.
    def advance(turn: jax.Array, walk: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        node, parents = walk
        scores, best = stream.bits(noise + turn.astype(jnp.uint32), 0), jnp.int32(-1)
        for way in range(4):
            ahead = look_up(links, 4 * node + way)
            fresh = (ahead >= 0) & (look_up(parents, jnp.maximum(ahead, 0)) == _UNVISITED)
            score = (scores >> 8 * way & 255).astype(jnp.int32) * 4 + way
            best = jnp.maximum(best, jnp.where(fresh, score, -1))
        heading = jnp.where(best >= 0, best, look_up(parents, node)) & 3
        node = look_up(links, 4 * node + heading)
        step = once(node << 3 | jnp.where(best >= 0, heading ^ 2, look_up(parents, node)))
        node, parent = step >> 3, step & 7
        return node, parents.at[node].set(
            parent, mode="promise_in_bounds", wrap_negative_indices=False
        )

    y, x = jnp.divmod(draws.below(nodes.width * nodes.height), nodes.width)
    root, edges = y * columns + x, nodes.width * nodes.height - 1
    parents = jnp.where(np.arange(count, dtype=np.int32) == root, jnp.int32(_ROOT), _UNVISITED)
    return jax.lax.fori_loop(0, 2 * edges, advance, (root, parents))[1]


def _carve(opened: jax.Array, nodes: Geometry, geometry: Geometry, extent: Size) -> jax.Array:
    """The board of the free cells, from (rows, columns, 4): the ways out of each node.

    Lines of nodes take turns with lines of walls. Where a side has more cells than lines, lines are
    repeated symmetrically, so that a flip takes nodes to nodes.
    """
    rows, columns = opened.shape[:2]
    lines = jnp.arange(2 * columns + 2, dtype=jnp.int32)[:, None]
    begins = once((2 * geometry.width * lines + 2 * nodes.width) // (4 * nodes.width + 2))
    spans = in_memory(boards.spans(begins[:-1], begins[1:], boards.shape_of(extent)[0]))

    def where_open(heading: int, spans: jax.Array) -> jax.Array:
        """(strips, rows)."""
        return boards.union(jnp.where(opened[:, : len(spans), heading].T[:, None], spans, 0))

    through = (
        boards.union(spans[1::2]) | where_open(RIGHT, spans[2::2]) | where_open(LEFT, spans[:1])
    )
    above, below = (where_open(heading, spans[1::2]) for heading in (UP, DOWN))
    by_line = jnp.stack([in_memory(through), in_memory(below)], axis=2).reshape(-1, 2 * rows)
    middles = 2 * jnp.arange(extent[1], dtype=jnp.int32) + 1
    line = in_memory(middles * (2 * nodes.height + 1) // (2 * geometry.height))
    others = boards.rows_of(in_memory(by_line), line - 1)
    return jnp.where(line[None] == 0, in_memory(above[:, :1]), others)
