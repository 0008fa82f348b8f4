"""Levels of separate boxes: chambers with decoys, and scattered blocks.

Boxes are laid out in a chart, a cell or more from each other and from its edges, so each is one
obstacle. The chart is then slid along the surface, which carries boxes across the seams.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import Int
from topojax.grid.geometry import Geometry
from topojax.levels.draws import Draws
from topojax.worlds.codes import Cell, Seen
from topojax.worlds.surface import FLIP, WALL, WRAP

_INTERIOR = 255  # marks a chamber's floor until the goal's cells are known


def capacity(size: tuple[int, int], side: int) -> int:
    """How many boxes of this side fit."""
    return math.prod((length - 1) // (side + 1) for length in size)


@dataclasses.dataclass(frozen=True)
class Chambers:
    """Rings with one open door each, and solid decoys of the same size."""

    side: int
    most: int  # boxes of both kinds

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        """What a wide view can show with such counts, on a square, besides floor and the goal."""
        boxes = {Seen.WALL, Seen.UNSEEN} if any(counts.values()) else set()
        return {Seen.OUTSIDE} | boxes | ({Seen.DOOR} if counts["n_chambers"] else set())

    def __call__(
        self, draws: Draws, geometry: Geometry, counts: Mapping[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """(H, W) cell types, and masks of the cells that the start and the goal may be on."""
        chambers, last = counts["n_chambers"], self.side - 1
        boxes = _lay_out(draws, geometry, self.side, self.most)
        x, y, hollow = boxes.x, boxes.y, boxes.number < chambers
        interior = hollow & (x > 0) & (x < last) & (y > 0) & (y < last)
        wall, along = (boxes.own(draws.below(n, self.most)) for n in (4, last - 1))
        across, lengthways = jnp.where(wall < 2, x, y), jnp.where(wall < 2, y, x)
        door = hollow & (across == (wall & 1) * last) & (lengthways == along + 1)
        types = jnp.where(door, Cell.DOOR, jnp.where(interior, _INTERIOR, Cell.WALL))
        cells = boxes.paint(types, boxes.number < chambers + counts["n_decoys"], geometry)
        floor, inside = cells == Cell.EMPTY, cells == _INTERIOR
        return jnp.where(inside, Cell.EMPTY, cells), floor, jnp.where(chambers > 0, inside, floor)


@dataclasses.dataclass(frozen=True)
class Scatter:
    """Solid blocks, each of a width and a height from 1 to `side`."""

    side: int
    most: int

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        blocks = {Seen.WALL, Seen.UNSEEN} if self.side > 1 else {Seen.WALL}  # light passes a pillar
        return {Seen.OUTSIDE} | (blocks if counts["n_obstacles"] else set())

    def __call__(
        self, draws: Draws, geometry: Geometry, counts: Mapping[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        boxes = _lay_out(draws, geometry, self.side, self.most)
        right, bottom = (boxes.own(draws.below(self.side, self.most)) for _ in range(2))
        solid = (boxes.number < counts["n_obstacles"]) & (boxes.x <= right) & (boxes.y <= bottom)
        cells = boxes.paint(Cell.WALL, solid, geometry)
        return cells, cells == Cell.EMPTY, cells == Cell.EMPTY


class _Boxes(NamedTuple):
    """The cells of a box in every slot. The arrays broadcast to (slots, side, side)."""

    number: jax.Array  # of the box, in an order of chance
    x: jax.Array  # within the box
    y: jax.Array
    cell: jax.Array  # of the level

    def own(self, values: jax.Array) -> jax.Array:
        """Each box's entry of `values`, by its number."""
        return values.at[self.number].get(mode="clip")

    def paint(self, types: Int, shown: jax.Array, geometry: Geometry) -> jax.Array:
        """(H, W) uint8: floor, but for the `types` of the boxes' cells that are `shown`."""
        shape = int(geometry.height), int(geometry.width)
        types = jnp.broadcast_to(jnp.where(shown, types, Cell.EMPTY), self.cell.shape)
        floor = jnp.full(math.prod(shape), Cell.EMPTY, jnp.uint8).at[self.cell]
        return floor.set(types.astype(jnp.uint8), unique_indices=True).reshape(shape)


def _lay_out(draws: Draws, geometry: Geometry, side: int, most: int) -> _Boxes:
    size, pitch = (int(geometry.width), int(geometry.height)), side + 1
    columns, rows = _slots(size, side, most)
    edges = _spread(draws, size[0], pitch, (columns,))
    tops = _spread(draws, size[1], pitch, (columns, rows))
    spare = jnp.diff(edges, append=np.int32(size[0])) - pitch
    lefts = edges[:, None] + draws.below(spare[:, None] + 1, columns, rows)
    numbers = draws.ranks(jnp.ones(columns * rows, bool))
    y, x = jnp.indices((side, side), jnp.int32)[:, None]
    cells = _slide(draws, geometry, lefts.reshape(-1, 1, 1) + x, tops.reshape(-1, 1, 1) + y)
    return _Boxes(numbers.reshape(-1, 1, 1), x, y, cells)


def _slots(size: tuple[int, int], side: int, most: int) -> tuple[int, int]:
    """The columns and rows of the roomiest grid that has `most` slots."""
    across, down = ((length - 1) // (side + 1) for length in size)
    grids = [(columns, max(1, -(-most // columns))) for columns in range(1, across + 1)]
    fitting = [grid for grid in grids if grid[1] <= down]
    return max(fitting, key=lambda grid: min(size[0] / grid[0], size[1] / grid[1]))


def _spread(draws: Draws, length: int, pitch: int, shape: tuple[int, ...]) -> jax.Array:
    """Rising places from 1 along the last axis, at least `pitch` from each other and the end."""
    slack = jnp.sort(draws.below(length - pitch * shape[-1], *shape), axis=-1)
    return 1 + slack + pitch * jnp.indices(shape, jnp.int32)[-1]


def _slide(draws: Draws, geometry: Geometry, x: jax.Array, y: jax.Array) -> jax.Array:
    """The cells that points of the chart are carried to.

    A slide across one seam must not mirror the other, so RP² slides across one of its two.
    """
    width, height, x_rule, y_rule = geometry
    upwards = (y_rule == WRAP) | ((y_rule == FLIP) & (draws.below(2) == 0))
    sideways = (x_rule != WALL) & ~((y_rule == FLIP) & upwards)
    left, up = (
        jnp.where(sideways, draws.below(width), 0),
        jnp.where(upwards, draws.below(height), 0),
    )
    x, y, *_ = geometry.fold(x, y - up)
    return geometry.cell(*geometry.fold(x - left, y)[:2])
