"""Boards carried through the seams of a surface, whose size and gluing may be traced.

An unfolded board has `MARGIN` more cells on all sides of each strip: those that lie there, whether
in the next strip or beyond a seam. Within that distance of a cell, the surface is a plain grid.
"""

import functools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import in_memory
from topojax.core.types import Int
from topojax.grid.geometry import Geometry
from topojax.levels.boards import MARGIN, STRIDE, own_cells, rows_of, swap_bits
from topojax.worlds.surface import FLIP, WALL

_CAPS = np.arange(-MARGIN, MARGIN, dtype=np.int32)  # the rows that show above and below
_USED = np.uint32(2**31 - 1)
_END = (1 << MARGIN) - 1  # a margin's worth of bits


def unfold(boards: jax.Array, geometry: Geometry) -> jax.Array:
    """(..., strips, H + 2 MARGIN), from boards within `own_cells`. Past an unglued edge is 0."""
    width, height, x_rule, y_rule = geometry
    words = boards
    if boards.shape[-2] > 1 or not _is(x_rule, WALL):
        boards = in_memory(boards)
        sides = 0 if _is(x_rule, WALL) else _side_margins(boards, geometry)
        words = in_memory((_with_neighbours(boards) | sides) & _USED)
    if _is(y_rule, WALL):
        return jnp.pad(words, [*[(0, 0)] * (words.ndim - 1), (MARGIN, MARGIN)])
    ends = rows_of(words, jnp.where(_CAPS < 0, height + _CAPS, _CAPS))
    ends = in_memory(_across(y_rule, ends, lambda: _mirrored(in_memory(ends), width)))
    above, below = ends[..., :MARGIN], ends[..., MARGIN:]
    rows = jnp.concatenate([above, words, below], axis=-1)
    if isinstance(height, int):
        return rows
    return jax.lax.dynamic_update_slice_in_dim(rows, below, height + MARGIN, -1)


def slid(boards: jax.Array, geometry: Geometry, left: Int, up: Int) -> jax.Array:
    """(n, strips, H) boards, carried `up` through one seam and then `left` through the other."""
    width, height, x_rule, y_rule = geometry
    own, boards = in_memory(own_cells(geometry, boards.shape[1:]))[None], in_memory(boards)
    if not _is(y_rule, WALL):
        row = np.arange(boards.shape[2], dtype=np.int32) + up
        upright = in_memory(rows_of(boards, jnp.where(row >= height, row - height, row)))
        crossed = _across(y_rule, upright, lambda: _mirrored(upright, width))
        boards = in_memory(jnp.where((row >= height)[None, None], crossed, upright) & own)
    if not _is(x_rule, WALL):
        crossed = in_memory(_across(x_rule, boards, lambda: _upside_down(boards, height)))
        boards = in_memory((_moved(boards, -left) | _moved(crossed, width - left)) & own)
    return boards


def _with_neighbours(boards: jax.Array) -> jax.Array:
    """Each strip with the cells of those beside it in its margins."""
    if boards.shape[-2] <= 2:  # this takes no pass of its own, but grows with the square
        return _moved(boards, 0)
    beside = jnp.pad(boards, [*[(0, 0)] * (boards.ndim - 2), (1, 1), (0, 0)])
    return boards | beside[..., :-2, :] >> STRIDE | beside[..., 2:, :] << STRIDE


def _side_margins(boards: jax.Array, geometry: Geometry) -> jax.Array:
    """The bits that lie beyond the left and the right edge."""
    width, strip = geometry.width, _strip_numbers(boards)
    ends = _moved(boards, -width)[..., :1, :] & _END | boards[..., :1, :] & _END << MARGIN
    ends = in_memory(ends)
    ends = in_memory(_across(geometry.x_rule, ends, lambda: _upside_down(ends, geometry.height)))
    right = ends >> MARGIN << (width + MARGIN - STRIDE * strip).astype(jnp.uint32)
    return jnp.where(strip == 0, ends & _END, 0) | right


def _mirrored(rows: jax.Array, width: Int) -> jax.Array:
    """(..., strips, k) rows, back to front with their margins."""
    for mask, distance in (0x55555555, 1), (0x33333333, 2), (0x0F0F0F0F, 4), (0xFF00FF, 8):
        rows = swap_bits(rows, mask, distance)
    rows = in_memory((rows >> 16 | rows << 16) >> 1)[..., ::-1, :]
    return _moved(rows, width - STRIDE * rows.shape[-2]) & _USED


def _upside_down(boards: jax.Array, height: Int) -> jax.Array:
    if isinstance(height, int):
        return boards[..., ::-1]
    row = np.arange(boards.shape[-1], dtype=np.int32)
    return rows_of(boards, jnp.where(height > row, height - 1 - row, row))


def _moved(boards: jax.Array, right: Int) -> jax.Array:
    """(..., strips, k) boards, moved to the `right`, or to the left."""
    shifts = (
        right + STRIDE * (strip - _strip_numbers(boards)) for strip in range(boards.shape[-2])
    )
    parts = (  # a shift by a negative number gives 0
        boards[..., strip, None, :] << by.astype(jnp.uint32)
        | boards[..., strip, None, :] >> (-by).astype(jnp.uint32)
        for strip, by in enumerate(shifts)
    )
    return functools.reduce(operator.or_, parts)


def _strip_numbers(boards: jax.Array) -> jax.Array:
    shape = (*[1] * (boards.ndim - 2), boards.shape[-2], 1)
    return jnp.arange(boards.shape[-2], dtype=jnp.int32).reshape(shape)


def _across(rule: Int, straight: jax.Array, flipped: Callable[[], jax.Array]) -> jax.Array:
    """What shows through a seam. Where its `rule` is not traced, the other case costs nothing."""
    if isinstance(rule, int):
        return flipped() if rule == FLIP else straight
    return jnp.where(rule == WALL, 0, jnp.where(rule == FLIP, flipped(), straight))


def _is(rule: Int, wanted: int) -> bool:
    return isinstance(rule, int) and rule == wanted
