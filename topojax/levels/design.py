"""What every family of levels provides."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp

from topojax.core.arrays import in_memory
from topojax.grid.geometry import Geometry
from topojax.levels.draws import Draws
from topojax.levels.seams import slid
from topojax.worlds.surface import FLIP, WALL, WRAP

Size = tuple[int, int]  # (w, h)


class Layout(NamedTuple):
    """A level whose start and goal are still to be drawn. The first five fields are boards."""

    walls: jax.Array
    starts: jax.Array  # where the start may be
    goals: jax.Array
    doors: jax.Array | None = None
    hazards: jax.Array | None = None
    bump_doors: jax.Array | None = None
    wormholes: jax.Array | None = None


class Design(Protocol):
    """A family with its fixed fields. Where `geometry` is too small for a count, fewer are made."""

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout: ...

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        """What a wide view can show with such counts, on a square, besides floor and the goal."""
        ...


class Slide(NamedTuple):
    """A move along the surface. A design lays a level out in a chart, clear of its edges, and then
    slides it: its parts keep their shapes, and may come to lie across the seams."""

    geometry: Geometry
    left: jax.Array
    up: jax.Array

    @classmethod
    def draw(cls, draws: Draws, geometry: Geometry) -> "Slide":
        """A slide across one seam must not mirror the other, so RP² slides across just one."""
        width, height, x_rule, y_rule = geometry
        upwards = (y_rule == WRAP) | ((y_rule == FLIP) & (draws.below(2) == 0))
        sideways = (x_rule != WALL) & ~((y_rule == FLIP) & upwards)
        left = jnp.where(sideways, draws.below(width), 0)
        return cls(geometry, left, jnp.where(upwards, draws.below(height), 0))

    def boards(self, *charts: jax.Array) -> list[jax.Array]:
        return list(slid(jnp.stack([in_memory(chart) for chart in charts]), *self))

    def cells(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """(n, 2), from (n,) each."""
        x, y, *_ = self.geometry.fold(x, y - self.up)
        return jnp.stack(self.geometry.fold(x - self.left, y)[:2], axis=1)
