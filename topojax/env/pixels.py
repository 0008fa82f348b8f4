"""The view in pixels, drawn inside jit."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.phases import CODE_OF_KIND
from topojax.core.arrays import look_up
from topojax.core.types import Array
from topojax.paint.tiles import AGENT_COLOUR, CELL_TILES, Tile, atlas
from topojax.worlds.codes import Seen

_AGENT = ("polygon", (24, 4, 42, 43, 24, 33, 6, 43), AGENT_COLOUR)  # it always faces up
_OUTSIDE, _UNSEEN = Tile(" ", (130, 130, 130)), Tile(" ", (0, 0, 0))
_WIDEST_VIEW, _SMALLEST_TILE = 15, 3  # for which strips are quicker than tiles
_PICTURE = 448  # pixels
_LARGEST_TABLE = 2**21  # bytes, for the strips of several columns


class Atlas(NamedTuple):
    """The pixels of every observed code, and then of each with the agent on it."""

    tiles: Array  # (2 × codes, side, side, 3) uint8
    # For each run of columns, left to right: a row of cells, black but for those columns, with
    # every choice of tiles there. (an axis of tiles for each column, bytes of the row) uint8.
    # Only the middle column has the tiles with the agent. Empty where tiles are quicker.
    strips: tuple[Array, ...]


def view_atlas(own: Iterable[Tile], side: int, count: int) -> Atlas:
    """For a view of `count` × `count` cells, each of `side` × `side` pixels."""
    tiles, by_strips = view_tiles(own, side), count <= _WIDEST_VIEW and side >= _SMALLEST_TILE
    return Atlas(tiles, _strips(tiles, count) if by_strips else ())


def view_tiles(own: Iterable[Tile], side: int) -> np.ndarray:
    """`Atlas.tiles`, in which the `own` tiles follow those of the built-in codes."""
    designs = {CODE_OF_KIND[cell]: tile for cell, tile in CELL_TILES.items()}
    designs |= {Seen.OUTSIDE: _OUTSIDE, Seen.UNSEEN: _UNSEEN, Seen.AGENT: _UNSEEN}
    empty = [*(designs[code] for code in sorted(designs)), *own]
    occupied = [dataclasses.replace(tile, shapes=(*tile.shapes, _AGENT)) for tile in empty]
    return atlas([*empty, *occupied], side)


def picture_of_view(codes: Array, own: Iterable[Tile], side: int | None = None) -> np.ndarray:
    """`draw_view`, on the host. By default the picture is about 448 pixels across."""
    tiles = view_tiles(own, _PICTURE // len(codes) if side is None else side)
    return np.array(draw_view(jnp.asarray(codes), Atlas(tiles, ())))


def _strips(tiles: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """`Atlas.strips`, with runs of as many columns as fit in a table."""
    tables: list[np.ndarray] = []
    for column, place in enumerate(np.eye(count, dtype=np.uint8)):
        shown = tiles if column == count // 2 else tiles[: len(tiles) // 2]
        alone = np.einsum("c,tyxk->tycxk", place, shown).reshape(len(shown), -1)
        if tables and tables[-1].nbytes * len(alone) <= _LARGEST_TABLE:
            tables[-1] = tables[-1][..., None, :] | alone
        else:
            tables.append(alone)
    return tuple(tables)


def draw_view(codes: jax.Array, pixels: Atlas) -> jax.Array:
    """(n × side, n × side, 3) uint8, from (n, n) codes."""
    count, (kinds, side, *_) = len(codes), pixels.tiles.shape
    centre = np.zeros(codes.shape, np.int32)
    centre[count // 2, count // 2] = kinds // 2
    chosen, shape = codes.astype(jnp.int32) + centre, (count * side, count * side, 3)

    def lay_tiles(chosen: jax.Array) -> jax.Array:
        return look_up(pixels.tiles, chosen).swapaxes(1, 2).reshape(shape)

    def overlay_strips(chosen: jax.Array) -> jax.Array:
        # This reads a whole picture for each table, but in long runs. For AVX-512, XLA copies the
        # short rows of a tile a byte at a time.
        columns, layers = iter(chosen.T), []
        for table in pixels.strips:
            *choices, length = table.shape
            index = jnp.ravel_multi_index([next(columns) for _ in choices], choices, mode="clip")
            layers.append(look_up(table.reshape(-1, length), index))
        return functools.reduce(jnp.bitwise_or, layers).reshape(shape)

    if not pixels.strips:
        return lay_tiles(chosen)
    return jax.lax.platform_dependent(chosen, cpu=overlay_strips, default=lay_tiles)
