"""How the worlds of a bank lie in its tables: end to end, so that a large world pads no other."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from topojax.io.memory import TooLargeError, require_memory
from topojax.worlds.world import World

COORDINATE_BITS = 12
PLACE_BITS = 2 * COORDINATE_BITS
NOWHERE = (1 << PLACE_BITS) - 1  # a packed place beyond the largest world
Packed = TypeVar("Packed")  # an int, or an array of them


class Packing:
    """The place of each world in a per-cell table. Its `phases` follow each other."""

    def __init__(self, worlds: Sequence[World], phases: Iterable[int]) -> None:
        self.worlds, self.phases = worlds, list(phases)
        spans = [world.cells.size * n for world, n in zip(worlds, self.phases, strict=True)]
        if sum(spans) >= 2**31:
            raise TooLargeError(f"a bank may have 2**31 cells, and this one has {sum(spans):,}")
        require_memory("the step tables", 16 * sum(spans))
        self.offsets = np.cumsum([0, *spans[:-1]], dtype=np.int32)
        self.length = round_up(sum(spans))

    def per_world(self, values: Iterable[int]) -> np.ndarray:
        """(N,) int32."""
        return np.fromiter(values, np.int32, len(self.worlds))

    def per_cell(
        self, layers: Iterable[np.ndarray], dtype: npt.DTypeLike, each: int = 1
    ) -> np.ndarray:
        """(cells * each,): an array for each world, with `each` entries for a cell."""
        if self.length * each >= 2**31:
            raise TooLargeError(f"with these options a bank may have {2**31 // each:,} cells")
        require_memory("the step tables", 2 * self.length * each * np.dtype(dtype).itemsize)
        table = np.zeros(self.length * each, dtype)
        for offset, layer in zip((self.offsets * each).tolist(), layers, strict=True):
            table[offset : offset + layer.size] = layer.ravel()
        return table


def pack_place(x: Packed, y: Packed) -> Packed:
    return x | y << COORDINATE_BITS  # type: ignore[operator, return-value]


def unpack_place(place: Packed) -> tuple[Packed, Packed]:
    mask = (1 << COORDINATE_BITS) - 1
    return place & mask, place >> COORDINATE_BITS & mask  # type: ignore[operator, return-value]


def round_up(size: int) -> int:
    """`size` raised by at most an eighth, so that similar banks get tables of one shape."""
    grain = 1 << max(size.bit_length() - 4, 0)
    return -(-size // grain) * grain


def stack_padded(rows: Sequence[np.ndarray], fill: int, least: int = 1) -> np.ndarray:
    """Arrays of one rank along a new first axis, each padded at its ends to at least `least`."""
    shape = [max(least, *sizes) for sizes in zip(*(row.shape for row in rows), strict=True)]
    table = np.full((len(rows), *shape), fill, rows[0].dtype)
    for index, row in enumerate(rows):
        table[index, ...][tuple(map(slice, row.shape))] = row
    return table
