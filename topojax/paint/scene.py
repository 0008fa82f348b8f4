"""What to draw of a world at one step: its cells, marks, agent and visible part."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topojax.core.types import Array, Flag
from topojax.paint.tiles import CELL_TILES, TEXTURE_TILES, Tile
from topojax.worlds.codes import Cell
from topojax.worlds.surface import Surface


class Mark(NamedTuple):
    """Something that a mechanic shows on top of the world.

    Attributes:
        tile: what it looks like; one of the mechanic's `tiles`.
        where: one cell, `(2,)` int32 as `(x, y)`; or several, `(k, 2)`, of which those with a
            negative x are left out; or a mask of the world, `(H, W)` bool.
        shown: `()` bool: whether it is there now.
    """

    tile: Tile
    where: Array | Tile  # in a picture, a tile stands for every cell that shows it
    shown: Flag = True


@dataclasses.dataclass(frozen=True)
class Scene:
    """Arrays are (H, W), on the host."""

    surface: Surface
    cells: np.ndarray  # cell types, as they look
    textures: np.ndarray
    marks: Sequence[Mark] = ()
    agent: tuple[int, int, int] | None = None  # (x, y, heading)
    visible: np.ndarray | None = None  # the rest is dimmed

    def tiles(self) -> tuple[list[Tile], np.ndarray]:
        """Some tiles, and (H, W): which of them each cell shows."""
        layers = [
            Mark(tile, self.textures >> slot & 1 == 1) for slot, tile in TEXTURE_TILES.items()
        ]
        layers += [
            Mark(t, self.cells == cell) for cell, t in CELL_TILES.items() if cell != Cell.EMPTY
        ]
        palette, shown = {CELL_TILES[Cell.EMPTY]: 0}, np.zeros(self.surface.shape, np.intp)
        for tile, where, there in [*layers, *self.marks]:
            if there:
                covered = (
                    shown == palette.get(where) if isinstance(where, Tile) else self._mask(where)
                )
                shown[covered] = palette.setdefault(tile, len(palette))
        return list(palette), shown

    def _mask(self, where: Array) -> np.ndarray:
        where, (height, width) = np.asarray(where), self.surface.shape
        if where.dtype == bool:
            return where[:height, :width]
        mask = np.zeros((height, width), bool)
        for x, y in where.reshape(-1, 2).tolist():
            if 0 <= x < width and 0 <= y < height:
                mask[y, x] = True
        return mask
