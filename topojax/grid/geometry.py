"""A glued rectangle whose size and seams may be traced."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.views import frame_offsets
from topojax.core.arrays import look_up, select
from topojax.core.types import Int
from topojax.worlds.surface import FLIP, GLUINGS, WALL, Surface

# (dx, dy) clockwise from above: sides at even places, and the corners between them at odd ones.
RING = np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)], np.int32)


class Folded(NamedTuple):
    x: jax.Array  # a cell of the rectangle, even when not `inside`
    y: jax.Array
    inside: jax.Array
    flipped: jax.Array


class Geometry(NamedTuple):
    """The JAX counterpart of `Surface`. A rule is `WALL`, `WRAP` or `FLIP`."""

    width: Int
    height: Int
    x_rule: Int
    y_rule: Int

    @property
    def closed(self) -> jax.Array:
        return jnp.logical_and(self.x_rule != WALL, self.y_rule != WALL)

    def cell(self, x: Int, y: Int) -> jax.Array:
        """The index of `(x, y)`, row by row."""
        return jnp.asarray(y * self.width + x)

    def cell_or(self, point: Folded, outside: int) -> jax.Array:
        """The `cell` of a folded point, or `outside` if it lies past an unglued edge."""
        return jnp.where(point.inside, self.cell(point.x, point.y), outside)

    def holds(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """Whether `(x, y)` lies within the rectangle."""
        return (x >= 0) & (y >= 0) & (x < self.width) & (y < self.height)

    def fold(self, x: jax.Array, y: jax.Array, near: bool = True) -> Folded:
        """A point of the unfolded plane, brought back through the seams.

        A `near` point is less than a side away from the rectangle, which saves a division.
        """
        if near:
            x_laps = (x >= self.width).astype(jnp.int32) - (x < 0).astype(jnp.int32)
            y_laps = (y >= self.height).astype(jnp.int32) - (y < 0).astype(jnp.int32)
        else:
            x_laps, y_laps = _laps(x, self.width), _laps(y, self.height)
        x, y = x - x_laps * self.width, y - y_laps * self.height
        flips_y = (self.x_rule == FLIP) & (x_laps & 1 == 1)
        flips_x = (self.y_rule == FLIP) & (y_laps & 1 == 1)
        return Folded(
            x=jnp.where(flips_x, self.width - 1 - x, x),
            y=jnp.where(flips_y, self.height - 1 - y, y),
            inside=((self.x_rule != WALL) | (x_laps == 0))
            & ((self.y_rule != WALL) | (y_laps == 0)),
            flipped=flips_x ^ flips_y,
        )

    def ahead(self, x: jax.Array, y: jax.Array, heading: jax.Array) -> Folded:
        """`fold` of the cell one step on in `heading`, in half the operations."""
        sideways, rising = heading & 1 == 1, (heading + 1) & 2  # rising is 2 or 0
        along, across = select(sideways, (x, y), (y, x))
        width, height = self.width - 1, self.height - 1
        last, far, rule = select(
            sideways, (width, height, self.x_rule), (height, width, self.y_rule)
        )
        crosses = along == jnp.where(rising > 0, last, 0)
        flipped = crosses & (rule == FLIP)
        along = jnp.where(crosses, last - along, along + rising - 1)
        across = jnp.where(flipped, far - across, across)
        x, y = select(sideways, (along, across), (across, along))
        return Folded(x, y, ~crosses | (rule != WALL), flipped)

    def window(self, x: jax.Array, y: jax.Array, frame: jax.Array, radius: int) -> jax.Array:
        """(n, n) int32: the cell under each entry of the view from a pose; -1 outside the world."""
        return self.around(x, y, frame, frame_offsets(radius))

    def around(
        self, x: jax.Array, y: jax.Array, frame: jax.Array, offsets: np.ndarray
    ) -> jax.Array:
        """As `window`, for the entries of `frame_offsets` in any arrangement."""
        dx, dy = (look_up(part, frame) for part in np.moveaxis(offsets, -1, 0))
        return self.cell_or(self.fold(x + dx, y + dy, near=bool(offsets.max() <= 3)), -1)

    def plane(self, extent: tuple[int, int]) -> jax.Array:
        """(H, W) int32: the cell at each place of a larger rectangle; -1 in the padding."""
        y, x = jnp.indices(extent[::-1], jnp.int32)
        return jnp.where(self.holds(x, y), self.cell(x, y), -1)

    def surface(self) -> Surface:
        """The same on the host, for concrete values."""
        names = {rules: name for name, rules in GLUINGS.items()}
        return Surface(names[int(self.x_rule), int(self.y_rule)], int(self.width), int(self.height))


def _laps(place: jax.Array, side: Int) -> jax.Array:
    """`place // side`, exact up to a million. A CPU divides floats many at a time, but not ints."""
    ratio = (place.astype(jnp.float32) + 0.5) / jnp.asarray(side, jnp.float32)
    return jnp.floor(ratio).astype(jnp.int32)
