"""Betti numbers of any set of cells, in pure JAX."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.env.actions import checked_index
from topojax.env.params import Params, Terrain, look_up
from topojax.env.visits import as_mask
from topojax.tda.cubical import RING
from topojax.worlds.surface import GLUINGS, WALL, Surface


class Grid(NamedTuple):
    """One world within the bank's extent. Cell i is `y * W + x`, with the extent's W."""

    inside: jax.Array  # (cells,) bool: not padding
    ring: jax.Array  # (8, cells) int32: the cells of `RING`
    linked: jax.Array  # (8, cells) bool: that cell is not past an unglued edge
    closed: jax.Array  # () bool

    @classmethod
    def of(cls, terrain: Terrain, extent: tuple[int, int]) -> "Grid":
        y, x = jnp.indices(extent[::-1], jnp.int32).reshape(2, 1, -1)
        inside = (x < terrain.width) & (y < terrain.height)
        dx, dy = np.array(RING, np.int32).T[:, :, None]
        ring = terrain.fold(jnp.where(inside, x, 0) + dx, jnp.where(inside, y, 0) + dy)
        closed = (terrain.x_rule != WALL) & (terrain.y_rule != WALL)
        return cls(inside[0], ring.y * extent[0] + ring.x, ring.inside, closed)

    def present(self, cells: jax.Array) -> jax.Array:
        """(8, cells) bool: a cell and that one of its ring are both among `cells`."""
        return cells[None] & self.linked & look_up(cells, self.ring)


def betti(mask: Any, params: Params, world: Any = 0) -> jax.Array:
    """(3,) int32: the Z/2 Betti numbers of a set of cells on the surface of `world`.

    `mask` is (H, W) bool over the bank's largest size, and its padding is ignored. Cells connect
    only through shared sides. A traced `world` out of range gives -1, -1, -1.
    """
    _require_params(params)
    mask = jnp.asarray(mask)
    if mask.shape != params.extent[::-1] or jnp.issubdtype(mask.dtype, jnp.inexact):
        raise ValueError(
            f"mask must be a bool array of the bank's largest (H, W), {params.extent[::-1]}, got "
            f"{mask.dtype} of shape {mask.shape}; use jax.vmap for a batch of masks"
        )
    world, exists = checked_index("world", world, params.num_worlds)
    terrain = Terrain.of(jnp.where(exists, world, 0), params)
    return jnp.where(exists, _betti(mask.astype(bool), terrain), -1)


@jax.jit
def _betti(mask: jax.Array, terrain: Terrain) -> jax.Array:
    grid = Grid.of(terrain, (mask.shape[1], mask.shape[0]))
    cells = mask.ravel() & grid.inside
    index = jnp.arange(len(cells), dtype=jnp.int32)
    present = grid.present(cells)
    sides = present[0::2]
    blocks = sides & present[1::2] & jnp.roll(sides, -1, axis=0)
    # Four cells count each block; but only two count a corner of RP², where each lies twice.
    quarters = _count(blocks) + _count(blocks & (grid.ring[1::2] == index[None]))
    euler = _count(cells) - _count(sides) // 2 + quarters // 4
    b0 = _count(cells & (least_connected(grid.ring[0::2], sides) == index))
    b2 = (grid.closed & (cells == grid.inside).all()).astype(jnp.int32)
    return jnp.stack([b0, b0 + b2 - euler, b2])


def least_connected(neighbours: jax.Array, joined: jax.Array) -> jax.Array:
    """The least vertex of each vertex's component, for (k, vertices) edges listed both ways.

    Trees hook onto lesser ones and are shortened by pointer jumping, so that a winding corridor
    takes a number of rounds near the logarithm of its length.
    """
    index = jnp.arange(neighbours.shape[1], dtype=jnp.int32)
    neighbours = jnp.where(joined, neighbours, index[None])

    def improve(pair: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        labels = pair[1]
        offers = jnp.minimum(labels, look_up(labels, neighbours).min(axis=0))
        hooked = offers.at[labels].min(
            offers, mode="promise_in_bounds", wrap_negative_indices=False
        )
        for _ in range(2):
            hooked = look_up(hooked, hooked)
        return labels, hooked

    first = jnp.minimum(index, neighbours.min(axis=0))
    return jax.lax.while_loop(lambda p: (p[0] != p[1]).any(), improve, (first + 1, first))[1]


def lane_visits(state: Any, params: Params, lane: Any) -> tuple[Surface, np.ndarray]:
    """The surface that a lane is on, and the (h, w) mask of its tracked visits."""
    _require_params(params)
    if getattr(state, "visits", None) is None:
        raise ValueError("this state keeps no visits; make its env with track='episode'")
    world, cells = state.world, state.visits.tracked
    if np.ndim(world) != (lane is not None):
        raise ValueError(
            f"state has the batch shape {np.shape(world)}, and lane={lane!r}; pass one lane's "
            "state, or a batch of one axis with lane=its number"
        )
    if lane is not None:
        lane = checks.integer("lane", lane, 0, len(world) - 1)
        world, cells = jax.tree.map(lambda leaf: leaf[lane], (world, cells))
    cells = jax.tree.map(jnp.asarray, cells)  # the state may have been fetched to the host
    terrain = Terrain.of(checked_index("world", world, params.num_worlds)[0], params)
    name = {rules: name for name, rules in GLUINGS.items()}[
        int(terrain.x_rule), int(terrain.y_rule)
    ]
    size = int(terrain.width), int(terrain.height)
    return Surface(name, *size), np.asarray(as_mask(cells, terrain, size))


def _require_params(params: Any) -> None:
    if not isinstance(params, Params):
        raise ValueError(f"expected the params that make returned, got {type(params).__name__}")


def _count(flags: jax.Array) -> jax.Array:
    return flags.sum(dtype=jnp.int32)
