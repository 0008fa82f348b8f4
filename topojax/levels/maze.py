"""Depth-first mazes whose corridors run through the seams."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.grid.geometry import Geometry
from topojax.levels.draws import Draws
from topojax.worlds.codes import DOWN, LEFT, RIGHT, STRIDES, UP, Cell, Seen

_UNVISITED, _ROOT = -1, 4  # beside the four headings in which a node's parent can lie


def lattice(size: tuple[int, int]) -> tuple[int, int]:
    """The columns and rows of nodes, which lie on the odd coordinates."""
    return (size[0] - 1) // 2, (size[1] - 1) // 2


@dataclasses.dataclass(frozen=True)
class Maze:
    """A spanning tree of the nodes. Each further wall that is opened adds one loop."""

    most: int  # loops

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        """As `Chambers.codes`. Walls hide every edge that is not glued."""
        return {Seen.WALL, Seen.UNSEEN}

    def __call__(
        self, draws: Draws, geometry: Geometry, counts: Mapping[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """(H, W) cell types, and masks of the cells that the start and the goal may be on."""
        size = int(geometry.width), int(geometry.height)
        columns, rows = lattice(size)
        nodes = geometry._replace(width=columns, height=rows)
        y, x = np.divmod(np.arange(columns * rows, dtype=np.int32)[:, None], columns)
        dx, dy = np.array(STRIDES, np.int32).T[:, None]
        ahead = nodes.fold(jnp.asarray(x + dx), jnp.asarray(y + dy))
        links = jnp.where(ahead.inside, nodes.cell(ahead.x, ahead.y), -1)  # (nodes, 4)

        def from_both_ends(opened: jax.Array) -> jax.Array:
            back = jnp.roll(opened, 2, axis=1)[links, np.arange(4)[None]]
            return opened | (back & (links >= 0))

        opened = from_both_ends(
            _parents(draws, links)[:, None] == np.arange(4, dtype=np.int32)[None]
        )
        if self.most:
            shut = ~opened & (links >= 0) & np.isin(np.arange(4), (RIGHT, DOWN))[None]
            chosen = draws.ranks(shut.ravel()).reshape(shut.shape) < counts["n_loops"]
            opened |= from_both_ends(chosen)
        free = _carve(opened.reshape(rows, columns, 4), size)
        return jnp.where(free, Cell.EMPTY, Cell.WALL), free, free


def _parents(draws: Draws, links: jax.Array) -> jax.Array:
    """(nodes,): the heading of each node's parent. The walk takes every edge of its tree twice."""
    count, headings = len(links), np.arange(4, dtype=np.int32)
    noise = draws.bits()

    def advance(turn: jax.Array, walk: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        node, parents = walk
        around = links[node]
        fresh = (around >= 0) & (parents[around] == _UNVISITED)
        scores = stream.bits(noise + turn.astype(jnp.uint32), 0) >> 8 * headings.astype(np.uint32)
        best = jnp.where(fresh, (scores & 255).astype(jnp.int32) * 4 + headings, -1).max()
        heading = jnp.where(best >= 0, best, parents[node]) & 3
        node = around[heading]
        return node, parents.at[jnp.where(best >= 0, node, count)].set(heading ^ 2, mode="drop")

    root = draws.below(count)
    parents = jnp.where(np.arange(count, dtype=np.int32) == root, jnp.int32(_ROOT), _UNVISITED)
    return jax.lax.fori_loop(0, 2 * count - 2, advance, (root, parents))[1]


def _carve(opened: jax.Array, size: tuple[int, int]) -> jax.Array:
    """(H, W) bool, from (rows, columns, 4): the ways out of each node.

    On a side of even length the middle line is doubled, so that a flip takes nodes to nodes.
    """
    lines = (np.arange(n) - (n % 2 == 0) * (np.arange(n) >= n // 2) for n in size)
    x, y = np.meshgrid(*lines, sparse=True)
    ways = opened[np.maximum(y - 1, 0) // 2, np.maximum(x - 1, 0) // 2]
    sideways = jnp.where(x == 0, ways[..., LEFT], ways[..., RIGHT])
    upright = jnp.where(y == 0, ways[..., UP], ways[..., DOWN])
    return jnp.where(y % 2 == 1, (x % 2 == 1) | sideways, (x % 2 == 1) & upright)
