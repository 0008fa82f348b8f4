"""Levels for questions: separate obstacles of many shapes, round a start that gives nothing away.

Each obstacle lies in a box of `BOX` cells square, on a lattice whose spacing is drawn. Boxes are a
cell or more from each other and from the chart's edges, so no two touch, at a corner or through a
seam either. A question may begin a level every other step, so nothing here searches or loops.
"""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from topojax.core import stream
from topojax.core.arrays import look_up, once
from topojax.core.types import Int, Key
from topojax.levels import boards
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import SURFACES, Level, geometry_of
from topojax.levels.samplers import STATIC, Sampler
from topojax.levels.spec import LevelSpec
from topojax.levels.tables import Candidate
from topojax.worlds.codes import Cell, Seen

BOX = 3
PITCH = BOX + 1
COUNT = "obstacles"  # in the `extras` of a level whose obstacles are to be counted
_SQUARE = SURFACES.index("square")


@functools.cache
def shapes() -> np.ndarray:
    """(n,) uint32: every obstacle that fits a box, with bit `BOX * y + x` for a wall.

    Its walls connect through their sides, and so does the floor round it. Hence it is one
    obstacle whether or not cells that meet at a corner are taken to touch.
    """

    def is_one_obstacle(bits: int) -> bool:
        walls = np.pad((bits >> np.arange(BOX * BOX) & 1).reshape(BOX, BOX), 1)
        return ndimage.label(walls)[1] == ndimage.label(1 - walls)[1] == 1

    return np.array([*filter(is_one_obstacle, range(2 ** (BOX * BOX)))], np.uint32)


def boxes_along(side: int) -> int:
    return (side - 1) // PITCH


def boxes_cleared(radius: int) -> int:
    """How many boxes along each axis stay empty, so that a view of this radius holds only floor."""
    return -(-2 * radius // PITCH)


class _Chance:
    """Uniform integers from a key, each from one hash of its own."""

    def __init__(self, key: Key) -> None:
        self._first, self._second = stream.key_bits(key), jax.random.key_data(key)[-1]
        self._salts: Iterator[int] = itertools.count()

    def below(self, count: Int) -> jax.Array:
        """() int32, from 0 to `count - 1`, which is less than 256."""
        draw = stream.bits(self._first + self._second * np.uint32(salt := next(self._salts)), salt)
        return once(((draw >> 8) * jnp.asarray(count).astype(jnp.uint32) >> 24).astype(jnp.int32))


@dataclasses.dataclass(frozen=True)
class _ObstacleSampler(Sampler):
    smallest: int = dataclasses.field(metadata=STATIC)  # of a side
    largest: int = dataclasses.field(metadata=STATIC)
    radius: int = dataclasses.field(metadata=STATIC)  # the start is this far from every edge

    def _sides(self, chance: _Chance) -> list[jax.Array]:
        return [self.smallest + chance.below(self.largest - self.smallest + 1) for _ in range(2)]

    def _lattice(self, chance: _Chance, side: jax.Array) -> list[jax.Array]:
        """Where each box along a side begins. Only the first `(side - 1) // PITCH` fit."""
        spare = (side - 1) % PITCH
        shifts = [chance.below(spare + 1) for _ in range(2)]
        early, late = jnp.minimum(*shifts), jnp.maximum(*shifts)
        cut = 1 + chance.below(jnp.maximum((side - 1) // PITCH - 1, 1))
        return [
            1 + PITCH * box + jnp.where(box < cut, early, late)
            for box in range(boxes_along(self.largest))
        ]

    def _candidate(
        self,
        walls: jax.Array,
        start: Sequence[jax.Array],
        surface: Int,
        sides: Sequence[jax.Array],
        extras: object = None,
    ) -> Candidate:
        """A level must have a goal. It is in the top left corner, which is always free."""
        geometry, goal = geometry_of(surface, (sides[0], sides[1])), jnp.zeros(2, jnp.int32)
        at_goal = boards.boards_of(goal[None], walls.shape)[0]
        types = TypeBoards.of({Cell.WALL: walls, Cell.GOAL: at_goal})
        padding = ~boards.own_cells(geometry, walls.shape)
        cells = boards.unpack([types.low | padding, *types[1:]], self.largest)
        surface = jnp.asarray(surface, jnp.int32)
        level = Level(cells, jnp.stack(start), goal, surface, jnp.stack(sides), extras=extras)
        return Candidate(level, geometry, types, solvable=True)

    def _walls(
        self,
        chance: _Chance,
        columns: Sequence[jax.Array],
        rows: Sequence[jax.Array],
        filled: Sequence[Sequence[jax.Array]],
    ) -> jax.Array:
        """The board of an obstacle in each box that is `filled`, by row and then by column."""
        strips, height = boards.shape_of(self.extent)
        y = np.arange(height, dtype=np.int32)[None]
        first = (boards.STRIDE * np.arange(strips, dtype=np.int32) - boards.MARGIN)[:, None]
        parts = []
        for top, flags in zip(rows, filled, strict=True):
            line = (BOX * (y - top)).astype(jnp.uint32)  # a shift by a negative number gives 0
            for left, flag in zip(columns, flags, strict=True):
                shape = jnp.where(flag, look_up(shapes(), chance.below(len(shapes()))), 0)
                cells = once(shape.astype(jnp.int32)).astype(jnp.uint32) >> line & 2**BOX - 1
                parts.append(cells << (left - first).astype(jnp.uint32))
        used = np.uint32(2**boards.STRIDE - 1 << boards.MARGIN)
        return functools.reduce(operator.or_, parts) & used

    def _codes(self, surely: bool, edited: bool) -> set[int]:
        return {Seen.WALL, Seen.OUTSIDE, Seen.UNSEEN}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AnySurface(_ObstacleSampler):
    """One of the six surfaces, drawn apart from all else. The first view reaches no seam."""

    @property
    def spec(self) -> LevelSpec:  # type: ignore[override]
        return LevelSpec((self.largest, self.largest), padded=True)

    def _draw(self, key: Key) -> Candidate:
        chance = _Chance(key)
        surface, sides = chance.below(len(SURFACES)), self._sides(chance)
        start = [self.radius + chance.below(side - 2 * self.radius) for side in sides]
        columns, rows = (self._lattice(chance, side) for side in sides)

        def is_filled(left: jax.Array, top: jax.Array) -> jax.Array:
            x, y = start[0] - left, start[1] - top
            holds_start = (x >= 0) & (x < BOX) & (y >= 0) & (y < BOX)
            fits = (left + BOX < sides[0]) & (top + BOX < sides[1])
            return fits & ~holds_start & (chance.below(4) > 0)

        filled = [[is_filled(left, top) for left in columns] for top in rows]
        return self._candidate(self._walls(chance, columns, rows, filled), start, surface, sides)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AnyCount(_ObstacleSampler):
    """A square with 0 to `most` obstacles. The first view holds only floor."""

    most: int = dataclasses.field(metadata=STATIC)

    @property
    def spec(self) -> LevelSpec:  # type: ignore[override]
        shapes, structure = jax.tree.flatten({COUNT: jax.ShapeDtypeStruct((), np.int32)})
        extras = structure, tuple(shapes)
        return LevelSpec((self.largest, self.largest), padded=True, extras=extras)

    def _draw(self, key: Key) -> Candidate:
        chance, cleared = _Chance(key), boxes_cleared(self.radius)
        count, sides = chance.below(self.most + 1), self._sides(chance)
        columns, rows = lattices = [self._lattice(chance, side) for side in sides]
        across, down = fitting = [(side - 1) // PITCH for side in sides]
        corner = [chance.below(boxes - cleared + 1) for boxes in fitting]  # of the empty boxes
        leeway = PITCH * cleared - 2 * self.radius + 1
        start = [
            jnp.select([first == box for box in range(len(lattice))], lattice)
            + (self.radius - 1 + chance.below(leeway))
            for first, lattice in zip(corner, lattices, strict=True)
        ]
        # Each box in turn is filled with the chance that makes every choice of boxes as likely.
        wanted, left, filled = count, across * down - cleared**2, []
        for row, column in np.ndindex(len(rows), len(columns)):
            x, y = column - corner[0], row - corner[1]
            in_sight = (x >= 0) & (x < cleared) & (y >= 0) & (y < cleared)
            allowed = (column < across) & (row < down) & ~in_sight
            filled.append(allowed & (chance.below(left) < wanted))
            wanted = once(wanted - filled[-1].astype(jnp.int32))
            left = once(left - allowed.astype(jnp.int32))
        by_row = [filled[at : at + len(columns)] for at in range(0, len(filled), len(columns))]
        walls = self._walls(chance, columns, rows, by_row)
        return self._candidate(walls, start, _SQUARE, sides, {COUNT: count})
