"""Sets of cells as bits.

A board is (strips, H) uint32. A word holds `STRIDE` cells of a row, from bit `MARGIN` upwards. The
bits on both sides of those are 0 until `seams.unfold` fills them.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import in_memory, look_up, once, once_unsigned
from topojax.core.queue import Queue
from topojax.core.types import Array, Int
from topojax.grid.geometry import Geometry

Shape = tuple[int, ...]  # (strips, H)

MARGIN = 3
STRIDE = 31 - 2 * MARGIN  # the highest bit stays 0, as `in_memory` needs
BYTES = np.uint32(0x01010101)
_FEW = 8  # boards that are quicker to unite one by one


def shape_of(extent: tuple[int, int]) -> Shape:
    return -(-extent[0] // STRIDE), extent[1]


def pack(numbers: jax.Array, planes: int = 1) -> jax.Array:
    """(planes, strips, H): a board for each of up to three low bits of (H, W) uint8 or bool."""
    height, width = numbers.shape
    rows = jnp.pad(numbers.astype(jnp.uint8), ((0, 0), (0, -width % STRIDE)))
    rows = jnp.pad(rows.reshape(height, -1, STRIDE), ((0, 0), (0, 0), (MARGIN, MARGIN + 1)))
    fours = jax.lax.bitcast_convert_type(rows.reshape(height, -1, 8, 4), jnp.uint32)
    fours = in_memory(fours & 7 * BYTES).transpose(2, 1, 0)[:, None]
    bits = fours >> np.arange(planes, dtype=np.uint32)[None, :, None, None] & BYTES
    nibbles = bits * np.uint32(0x10204080) >> 28
    return in_memory(functools.reduce(operator.or_, (nibbles[k] << 4 * k for k in range(8))))


def unpack(planes: Sequence[jax.Array], width: int) -> jax.Array:
    """(H, W) uint8, from a board for each of its lowest bits."""
    places = np.arange(0, 32, 4, dtype=np.uint32)[None, None]
    fours = (bytes_of(board.T[..., None] >> places) << p for p, board in enumerate(planes))
    words = once_unsigned(functools.reduce(operator.or_, fours))
    rows = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*words.shape[:2], 32)
    return rows[..., MARGIN : MARGIN + STRIDE].reshape(len(rows), -1)[:, :width]


def bytes_of(words: jax.Array) -> jax.Array:
    """The lowest four bits of each word, spread over its four bytes."""
    return (words & 15) * np.uint32(0x204081) & BYTES


def spans(left: Int, right: Int, strips: int) -> jax.Array:
    """(..., strips, H): the cells from `left` to before `right`, which are (..., H) each."""
    first = STRIDE * np.arange(strips, dtype=np.int32)

    def before(x: Int) -> jax.Array:
        x = jnp.asarray(x, jnp.int32)[..., None, :]
        count = jnp.clip(x - first.reshape(*[1] * (x.ndim - 2), -1, 1), 0, STRIDE)
        return (jnp.uint32(1) << count.astype(jnp.uint32)) - 1

    return (before(right) & ~before(left)) << MARGIN


def rectangles(corner: Sequence[Int], size: Sequence[Int], shape: Shape) -> jax.Array:
    """(n, strips, H): a board for each of n rectangles. Their `x`, `y`, `w` and `h` are (n,)."""
    x, y, w, h = (each.reshape(-1, 1) for each in jnp.broadcast_arrays(*corner, *size))
    row = np.arange(shape[1], dtype=np.int32)[None, None]
    return jnp.where((y[:, None] <= row) & ((y + h)[:, None] > row), spans(x, x + w, shape[0]), 0)


def boards_of(cells: jax.Array, shape: Shape) -> jax.Array:
    """(n, strips, H): a board of one cell for each of (n, 2) `cells`. That of -1 is empty."""
    return rectangles((cells[:, 0], cells[:, 1]), (1, 1), shape)


def nth_cell(board: jax.Array, number: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """(2,) int32: the `(x, y)` of a board's cell, whose `number` follows from their count."""
    queue = Queue.of_words(in_memory(in_memory(board).T.ravel()))
    place = once(queue.at(number(queue.length)))
    y, strip = jnp.divmod(place >> 5, len(board))
    return once(jnp.stack([STRIDE * strip + (place & 31) - MARGIN, y]))


def count_of(board: jax.Array) -> jax.Array:
    return jax.lax.population_count(board).sum(dtype=jnp.int32)


def union(boards: jax.Array, chosen: Array | None = None) -> jax.Array:
    """The union of (n, strips, rows) `boards`, or of those that are `chosen`, by (n,) bool."""
    if chosen is not None:
        boards = jnp.where(chosen[:, None, None], boards, 0)
    if len(boards) <= _FEW:
        return functools.reduce(operator.or_, list(boards))
    return jnp.bitwise_or.reduce(boards, axis=0)


def locate(x: jax.Array, strips: int) -> tuple[Int, jax.Array]:
    """The strip of a column, and its place in that strip."""
    stride = np.int32(STRIDE)
    return (0, x) if strips == 1 else (jax.lax.div(x, stride), jax.lax.rem(x, stride))


def has(board: jax.Array, x: jax.Array, y: jax.Array, margin: int = 0) -> jax.Array:
    """Whether `(x, y)` is in a board with `margin` more rows above and below."""
    strip, bit = locate(x, len(board))
    word = board.at[strip, y + margin].get(mode="clip", wrap_negative_indices=False)
    return word >> (bit + MARGIN).astype(jnp.uint32) & 1 == 1


def own_cells(geometry: Geometry, shape: Shape) -> jax.Array:
    """The board of all the cells that are neither padding nor margin."""
    return rectangles((0, 0), geometry[:2], shape)[0]


def rows_of(boards: jax.Array, rows: jax.Array) -> jax.Array:
    """(..., len(rows)): those of (..., H) `boards`. A row beyond them reads as the nearest."""
    count = boards.shape[-1]
    first = np.arange(0, boards.size, count, dtype=np.int32).reshape(-1, 1)
    found = look_up(boards.ravel(), jnp.ravel(first + jnp.clip(rows, 0, count - 1)[None]))
    return found.reshape(*boards.shape[:-1], -1)


def swap_bits(words: jax.Array, mask: int, distance: int) -> jax.Array:
    """`words` with the bits of `mask` exchanged for those `distance` places above them."""
    differing = (words ^ words >> distance) & np.uint32(mask)
    return words ^ differing ^ differing << distance
