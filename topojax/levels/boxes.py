"""Separate boxes, placed at random, and the family that is made of nothing else.

Boxes lie a cell or more from each other and from the chart's edges, so each is one obstacle.
"""

import dataclasses
import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import Int
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.design import Layout, Size, Slide
from topojax.levels.draws import Draws, order_of
from topojax.worlds.codes import Seen


def capacity(size: Size, side: int) -> int:
    """How many boxes of this side fit."""
    return math.prod((length - 1) // (side + 1) for length in size)


@dataclasses.dataclass(frozen=True)
class Scatter:
    """Solid blocks, each of a width and a height from 1 to `side`."""

    side: int
    most: int

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        blocks = {Seen.WALL, Seen.UNSEEN} if self.side > 1 else {Seen.WALL}  # light passes a pillar
        return {Seen.OUTSIDE} | (blocks if counts["n_obstacles"] else set())

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout:
        x, y, held = lay_out(draws, geometry, extent, self.side, self.most)
        slide, shape = Slide.draw(draws, geometry), boards.shape_of(extent)
        size = [1 + draws.below(self.side, self.most) for _ in range(2)]
        made = held & (np.arange(self.most, dtype=np.int32) < counts["n_obstacles"])
        (walls,) = slide.boards(boards.union(boards.rectangles((x, y), size, shape), made))
        return Layout(walls, ~walls, ~walls)


def lay_out(
    draws: Draws, geometry: Geometry, extent: Size, side: int, most: int, used: Int | None = None
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """(most,) each: the `x` and `y` of boxes in an order of chance, and whether there is room.

    A level may have `used` only a smaller side than `side`.
    """
    width, height, pitch = geometry.width, geometry.height, 1 + (side if used is None else used)
    columns, rows = _slots(extent, side, most)
    column, row = np.arange(columns, dtype=np.int32), np.arange(rows, dtype=np.int32)
    across, down = column < (width - 1) // pitch, row < (height - 1) // pitch
    edges = jnp.where(across, _spread(draws, width, pitch, across, (columns,)), width)
    tops = _spread(draws, height, pitch, down[None], (columns, rows))
    spare = jnp.diff(edges, append=jnp.int32(width)) - pitch
    lefts = edges[:, None] + draws.below(spare[:, None] + 1, columns, rows)
    held = jnp.ravel(across[:, None] & down[None])
    slots = order_of(draws.scores(held))[:most]
    x, y, held = (
        each.ravel().at[slots].get(mode="promise_in_bounds") for each in (lefts, tops, held)
    )
    return x, y, held


def _slots(size: Size, side: int, most: int) -> tuple[int, int]:
    """The columns and rows of the roomiest grid that has `most` slots, whether or not all fit."""
    across, down = ((length - 1) // (side + 1) for length in size)
    if across * down < most:
        across = down = most
    grids = [(columns, max(1, -(-most // columns))) for columns in range(1, across + 1)]
    fitting = [grid for grid in grids if grid[1] <= down]
    return max(fitting, key=lambda grid: min(size[0] / grid[0], size[1] / grid[1]))


def _spread(
    draws: Draws, length: Int, pitch: Int, held: jax.typing.ArrayLike, shape: tuple[int, ...]
) -> jax.Array:
    """Rising places from 1 along the last axis. Those `held` are `pitch` apart and from the end."""
    slack = draws.below(length - pitch * jnp.sum(held, dtype=jnp.int32), *shape)
    slack = jnp.where(held, slack, length)
    slack = jnp.take_along_axis(slack, order_of(slack), axis=-1, mode="promise_in_bounds")
    return 1 + slack + pitch * jnp.indices(shape, jnp.int32)[-1]
