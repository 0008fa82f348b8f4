"""One world as JAX arrays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.types import Int, PyTree
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import Cell
from topojax.worlds.surface import GLUINGS

SURFACES = tuple(GLUINGS)
MAX_SIDE = 256  # of a named sampler
# Two bits for each rule of each surface.
_RULES = sum((x | y << 2) << 4 * index for index, (x, y) in enumerate(GLUINGS.values()))


class Level(NamedTuple):
    """A world with one goal, as a pytree. Leave out the last four fields where they do not apply.

    Attributes:
        cells: `(H, W)` uint8: 0 floor, 1 wall, 2 hole, 3 door, 4 the goal, 5 hazard, 6 wormhole.
        start: `(2,)` int32: the `(x, y)` of a floor cell.
        goal: `(2,)` int32: the `(x, y)` of the goal.
        surface: `()` int32: 0 square, 1 cylinder, 2 mobius, 3 torus, 4 klein or 5 rp2.
        size: `(2,)` int32: the true `(w, h)`, if `cells` is padded on the right and below. What
            the padding holds is ignored.
        bump_doors: `(doors, 3)` int32: the `(x, y, tries)` of doors that look like wall until they
            have been bumped `tries` times. A row with 0 tries is unused.
        wormholes: `(pairs, 2, 2)` int32: the `(x, y)` of both ends of each pair. A pair that is all
            -1 is unused.
        extras: a pytree of your own arrays, which a mechanic finds in `lane.state.level.extras`.
    """

    cells: jax.Array
    start: jax.Array
    goal: jax.Array
    surface: jax.Array
    size: jax.Array | None = None
    bump_doors: jax.Array | None = None
    wormholes: jax.Array | None = None
    extras: PyTree = None

    @property
    def base(self) -> str:
        """The name of the surface, outside `jit`."""
        if not 0 <= (surface := int(self.surface)) < len(SURFACES):
            raise ValueError(f"this level is not valid: its surface is {surface}")
        return SURFACES[surface]

    @property
    def free(self) -> jax.Array:
        """`(H, W)` bool: neither wall, hole nor padding."""
        return (self.cells != Cell.WALL) & (self.cells != Cell.HOLE) & inside(self)

    @property
    def geometry(self) -> Geometry:
        """The width, the height and the seams, in the form that the gridworld's step reads."""
        if self.size is None:
            return geometry_of(self.surface, extent_of(self))
        return geometry_of(self.surface, (self.size[..., 0], self.size[..., 1]))


def geometry_of(surface: Int, size: tuple[Int, Int]) -> Geometry:
    rules = _RULES >> 4 * surface
    return Geometry(*size, rules & 3, rules >> 2 & 3)


def extent_of(level: Level) -> tuple[int, int]:
    """The `(W, H)` of its cells, padding included."""
    return level.cells.shape[-1], level.cells.shape[-2]


def inside(level: Level) -> jax.Array | bool:
    """`(H, W)` bool: the cells that are no padding. Plain True if there is none."""
    if level.size is None:
        return True
    places = jnp.indices(level.cells.shape, jnp.int32)
    width, height = (level.size[..., axis, None, None] for axis in (0, 1))
    return (places[-1] < width) & (places[-2] < height)


def tries_at(level: Level, x: jax.Array, y: jax.Array) -> jax.Array:
    """int32, shaped as `x` and `y`: the tries of the bump door on each cell; 0 if there is none."""
    if level.bump_doors is None:
        return jnp.zeros(jnp.shape(x), jnp.int32)
    return listed_at(level.bump_doors[:, :2], level.bump_doors[:, 2], x, y)


def listed_at(places: jax.Array, values: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """On each cell, the largest of the (n,) `values` whose (n, 2) `places` are there; else 0."""

    def if_there(place: jax.Array, value: jax.Array) -> jax.Array:
        return jnp.where((x == place[0]) & (y == place[1]), value, 0)

    return jax.vmap(if_there)(places, values).max(axis=0)


def bump_door_cells(doors: jax.Array) -> jax.Array:
    """(doors, 2): the `(x, y)` of a level's `bump_doors`; -1 in an unused row."""
    return jnp.where(doors[:, 2:] > 0, doors[:, :2], -1)


def wormhole_links(level: Level) -> tuple[jax.Array, jax.Array]:
    """(links, 2) each: every wormhole, and where it leads. Both are -1 in an unused link."""
    assert level.wormholes is not None
    return level.wormholes.reshape(-1, 2), level.wormholes[:, ::-1].reshape(-1, 2)
