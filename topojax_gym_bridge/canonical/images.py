"""Draws the views and the maps of lanes: one by NumPy, and many in one compiled call."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from topojax.env.mechanics.boat import ICE
from topojax.env.pixels import view_tiles
from topojax.env.rules import FIRST_OWN_CODE, Rules
from topojax.io.memory import require_memory
from topojax.paint.tiles import AGENT_COLOUR, CELL_TILES
from topojax.worlds.codes import Cell, Seen
from topojax_gym_bridge.canonical.artwork import FLOORS, GOAL_COLOURS, floor_tiles
from topojax_gym_bridge.canonical.lane import Lane
from topojax_gym_bridge.canonical.spec import GOAL_CATEGORIES
from topojax_gym_bridge.device import Device, find_device

Pixels = TypeVar("Pixels", np.ndarray, jax.Array)

# The colours of a map. Where cells share a pixel, the last of theirs shows.
_MAPPED_TYPES = Cell.EMPTY, Cell.DOOR, Cell.HAZARD, Cell.WORMHOLE
_PALETTE = np.array(
    [
        (0, 0, 0),  # beside the world
        (36, 38, 48),  # not seen to be free
        *(CELL_TILES[cell].colour for cell in _MAPPED_TYPES),
        *map(GOAL_COLOURS.__getitem__, GOAL_CATEGORIES),
        AGENT_COLOUR,
    ],
    np.uint8,
)
_UNKNOWN, _FLOOR, _FIRST_GOAL, _AGENT = 1, 2, 2 + len(_MAPPED_TYPES), len(_PALETTE) - 1
_COLOUR_OF_TYPE = np.full(len(CELL_TILES), _FLOOR, np.uint8)  # a wall that was free is melted ice
_COLOUR_OF_TYPE[list(_MAPPED_TYPES)] = range(_FLOOR, _FIRST_GOAL)


class Maps(NamedTuple):
    """What N lanes have seen. The first row and column of a plane lie beside the world."""

    planes: np.ndarray  # (N, side, side) uint8: indices of colours
    rows: np.ndarray  # (N, size) int32: the row of the plane at each row of pixels
    columns: np.ndarray  # likewise


class Painter:
    """The images of one environment."""

    def __init__(self, rules: Rules, size: int, device: Device) -> None:
        self._size, self._device, self._count = size, device, 2 * rules.view_radius + 1
        self._side, self._own = size // self._count, (*rules.codes, ICE, *floor_tiles())
        self._ice = FIRST_OWN_CODE + len(rules.codes)
        self._kinds = FIRST_OWN_CODE + len(self._own)
        needed = 18 * self._kinds * self._side**2
        require_memory(f"the tiles of image_size={size}", needed, "use a smaller one")

    def draw(
        self, tiles: np.ndarray, maps: Maps | None, compiled: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`(N, size, size, 3)` uint8 that the caller owns: the views, and the maps if given."""
        if compiled:
            views, drawn = _draw_lanes(self._device_lines, tiles, maps)
            return self._centred(np.asarray(views)), None if drawn is None else np.array(drawn)
        views = self._centred(_lay_tiles(self._lines, tiles))
        if maps is None:
            return views, None
        return views, np.stack([_draw_map(_PALETTE, *each) for each in zip(*maps, strict=True)])

    def tiles(
        self, codes: np.ndarray, things: np.ndarray, textures: np.ndarray, boats: np.ndarray
    ) -> np.ndarray:
        """`(N, n, n)` int32: the tile of each entry of N views. `boats` is `(N,)` bool."""
        floors = self._ice + 1 + (1 + len(FLOORS)) * things + _floor_of_textures().take(textures)
        tiles = np.where((codes == Seen.EMPTY) | (codes == Seen.GOAL), floors, codes)
        tiles[(codes == Seen.WALL) & boats[:, None, None]] = self._ice
        tiles[:, self._count // 2, self._count // 2] += self._kinds
        return tiles.astype(np.int32)

    def maps(self, lanes: Sequence[Lane], seen: Sequence[np.ndarray], extent: int) -> Maps:
        """`seen` is true of the free cells that each lane has seen. No world exceeds `extent`."""
        side = min(extent, self._size) + 1
        planes = np.zeros((len(lanes), side, side), np.uint8)
        pixels = np.empty((2, len(lanes), self._size), np.int32)
        for number, (lane, known) in enumerate(zip(lanes, seen, strict=True)):
            colours = _shrunk(_colours_of(lane, known), self._size)
            planes[number, 1 : 1 + colours.shape[0], 1 : 1 + colours.shape[1]] = colours
            pixels[:, number] = _lines_of_pixels(colours.shape, self._size)
        return Maps(planes, *pixels)

    @functools.cached_property
    def _lines(self) -> np.ndarray:
        """`(tiles, side, 3 * side)`: each line of pixels of each tile."""
        return view_tiles(self._own, self._side).reshape(-1, self._side, 3 * self._side)

    @functools.cached_property
    def _device_lines(self) -> jax.Array:
        return jax.device_put(self._lines, find_device(self._device))

    def _centred(self, views: np.ndarray) -> np.ndarray:
        """A copy on black. A compiled call's result is read-only, so it needs this pass anyway."""
        size, filled = self._size, self._count * self._side
        first, last = (size - filled) // 2, (size + filled) // 2
        images = np.empty((len(views), size, size, 3), np.uint8)
        images[:, :first] = images[:, last:] = images[:, :, :first] = images[:, :, last:] = 0
        images[:, first:last, first:last] = views.reshape(-1, filled, filled, 3)
        return images


@jax.jit
def _draw_lanes(
    lines: jax.Array, tiles: jax.Array, maps: Maps | None
) -> tuple[jax.Array, jax.Array | None]:
    draw_maps = jax.vmap(lambda lane: _draw_map(jax.numpy.asarray(_PALETTE), *lane))
    return _lay_tiles(lines, tiles), None if maps is None else draw_maps(maps)


def _lay_tiles(lines: Pixels, tiles: Pixels) -> Pixels:
    """`(N, n, side, n, 3 * side)`. Copying whole lines in their final order needs no transpose."""
    _, side, length = lines.shape
    within = np.arange(side, dtype=np.int32).reshape(1, 1, side, 1)
    return lines.reshape(-1, length).take(tiles[:, :, None, :] * side + within, 0, mode="clip")


def _draw_map(palette: Pixels, plane: Pixels, rows: Pixels, columns: Pixels) -> Pixels:
    lines = palette.take(plane.take(columns, 1, mode="clip"), 0, mode="clip")
    return lines.take(rows, 0, mode="clip")


def _colours_of(lane: Lane, seen: np.ndarray) -> np.ndarray:
    goals, types = lane.goals, lane.goals.world.cells
    colours = _COLOUR_OF_TYPE.take(types.ravel())
    colours[goals.cells] = [_FIRST_GOAL + GOAL_CATEGORIES.index(g.category) for g in goals.goals]
    colours[np.logical_not(seen[: types.size])] = _UNKNOWN
    colours[lane.report.cell] = _AGENT
    return colours.reshape(types.shape)


def _shrunk(colours: np.ndarray, size: int) -> np.ndarray:
    """`colours`, in blocks of cells if it has more to a side than there are pixels."""
    if (block := -(-max(colours.shape) // size)) == 1:
        return colours
    for axis, length in enumerate(colours.shape):
        colours = np.maximum.reduceat(colours, np.arange(0, length, block), axis)
    return colours


@functools.lru_cache(maxsize=64)
def _lines_of_pixels(shape: tuple[int, int], size: int) -> np.ndarray:
    """`(2, size)`: `Maps.rows` and `Maps.columns` that put a world of this shape in the middle."""
    scale, lengths = size // max(shape), np.array(shape)[:, None]
    lines = (np.arange(size) - (size - scale * lengths) // 2) // scale
    return np.where((lines >= 0) & (lines < lengths), lines + 1, 0)


@functools.cache
def _floor_of_textures() -> np.ndarray:
    """For each set of texture bits, 1 + the index in `FLOORS` of the one that shows; or 0."""
    floors, bits = np.zeros(2**16, np.int32), np.arange(2**16)
    for number, slot in enumerate(FLOORS, 1):
        floors[bits >> slot & 1 == 1] = number
    return floors
