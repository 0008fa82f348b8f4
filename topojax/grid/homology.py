"""The Z/2 Betti numbers of any set of cells, in pure JAX."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import look_up
from topojax.core.loops import until_unchanged
from topojax.grid.geometry import RING, Geometry

_SIDES = 0b01010101


class Rings(NamedTuple):
    """The cells round every cell of one world, within a larger extent. Cell i is `y * W + x`."""

    inside: jax.Array  # (cells,) bool: not padding
    ring: jax.Array  # (8, cells) int32: the cells of `RING`
    linked: jax.Array  # (8, cells) bool: that cell is not past an unglued edge

    @classmethod
    def of(cls, geometry: Geometry, extent: tuple[int, int]) -> "Rings":
        y, x = jnp.indices(extent[::-1], jnp.int32).reshape(2, 1, -1)
        inside = geometry.holds(x, y)
        dx, dy = RING.T[:, :, None]
        ring = geometry.fold(jnp.where(inside, x, 0) + dx, jnp.where(inside, y, 0) + dy)
        return cls(inside[0], ring.y * extent[0] + ring.x, ring.inside)

    def present(self, cells: jax.Array) -> jax.Array:
        """(8, cells) bool: a cell and that one of its ring are both among `cells`."""
        return cells[None] & self.linked & look_up(cells, self.ring)


@jax.jit
def betti_numbers(mask: jax.Array, geometry: Geometry) -> jax.Array:
    """(3,) int32, of an (H, W) bool mask whose padding is ignored. Cells connect through sides."""
    rings = Rings.of(geometry, (mask.shape[1], mask.shape[0]))
    cells = mask.ravel() & rings.inside
    index = jnp.arange(len(cells), dtype=jnp.int32)
    present = rings.present(cells)
    sides = present[0::2]
    blocks = sides & present[1::2] & jnp.roll(sides, -1, axis=0)
    # Four cells count each block; but only two count a corner of RP², where each lies twice.
    quarters = _count(blocks) + _count(blocks & (rings.ring[1::2] == index[None]))
    euler = _count(cells) - _count(sides) // 2 + quarters // 4
    b0 = _count(cells & (least_connected(rings.ring[0::2], sides) == index))
    b2 = (geometry.closed & (cells == rings.inside).all()).astype(jnp.int32)
    return jnp.stack([b0, b0 + b2 - euler, b2])


def arcs(ring: jax.Array) -> jax.Array:
    """The separate stretches along which a cell meets a set, from a bit for each cell of `RING`.

    They are the sides that it shares, less the 2×2 blocks that it completes. Adding the cell adds
    1 - arcs to the Euler characteristic, and with one arc it changes no Betti number.
    """
    blocks = ring & ring >> 1 & (ring >> 2 | ring << 6) & _SIDES
    return jax.lax.population_count(ring & _SIDES) - jax.lax.population_count(blocks)


def least_connected(neighbours: jax.Array, joined: jax.Array) -> jax.Array:
    """The least vertex of each vertex's component, for (k, vertices) edges listed both ways."""
    index = jnp.arange(neighbours.shape[1], dtype=jnp.int32)
    neighbours = jnp.where(joined, neighbours, index[None])

    def improve(labels: jax.Array) -> jax.Array:
        return _hooked(labels, look_up(labels, neighbours).min(axis=0), 2)

    return until_unchanged(improve, jnp.minimum(index, neighbours.min(axis=0)))


def connect_further(
    labels: jax.Array, mask: jax.Array, geometry: Geometry
) -> tuple[jax.Array, jax.Array]:
    """A few rounds of `least_connected`, with no loop, for the rings of an (H, W) mask's cells.

    Returns:
        The (cells,) `labels`, which at first are the cells themselves; and whether they need more
        rounds. Those of the cells that a walk has left out of a 50×50 world hardly ever do.
    """
    (height, width), cells = mask.shape, mask.ravel()
    y, x = jnp.indices((height + 2, width + 2), jnp.int32) - 1
    near = geometry.fold(jnp.minimum(x, geometry.width), jnp.minimum(y, geometry.height))
    unfolded = near.y * width + near.x  # with a margin: an eighth of a table of rings to read
    joined = near.inside & look_up(cells, unfolded)

    def offers(labels: jax.Array) -> jax.Array:
        plane = jnp.where(joined, look_up(labels, unfolded), len(labels))
        ring = (plane[dy : dy + height, dx : dx + width].ravel() for dx, dy in RING + 1)
        return jnp.where(cells, functools.reduce(jnp.minimum, ring), labels)

    for doublings in 3, 3, 2:
        labels = _hooked(labels, offers(labels), doublings)
    return labels, (offers(labels) < labels).any()


def _hooked(labels: jax.Array, offers: jax.Array, doublings: int) -> jax.Array:
    """`offers` are the least labels of the vertices' neighbours.

    Trees hook onto lesser ones and are shortened by pointer jumping, so that a winding corridor
    takes a number of rounds near the logarithm of its length.
    """
    offers = jnp.minimum(labels, offers)
    labels = offers.at[labels].min(offers, mode="promise_in_bounds", wrap_negative_indices=False)
    for _ in range(doublings):
        labels = look_up(labels, labels)
    return labels


def _count(flags: jax.Array) -> jax.Array:
    return flags.sum(dtype=jnp.int32)
