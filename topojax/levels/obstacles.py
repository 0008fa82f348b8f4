"""Levels for questions: separate obstacles of many shapes, round a start that gives nothing away.

Each obstacle lies in a box of `BOX` cells square, on a lattice whose spacing is drawn. Boxes are a
cell or more from each other and from the chart's edges, so no two touch, at a corner or through a
seam either. A question may begin a level every other step, so nothing here searches or loops.
"""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from topojax.core import stream
from topojax.core.arrays import after, in_memory, look_up, once, once_unsigned
from topojax.core.types import Int, Key
from topojax.levels import boards
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import SURFACES, Level, geometry_of
from topojax.levels.samplers import STATIC, Sampler
from topojax.levels.spec import LevelSpec
from topojax.levels.tables import Candidate
from topojax.worlds.codes import Cell, Seen

IntT = TypeVar("IntT", int, jax.Array)
MAX_SIDE = boards.STRIDE  # a row is one word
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


def boxes_along(side: IntT) -> IntT:
    return (side - 1) // PITCH


def boxes_cleared(radius: int) -> int:
    """How many boxes along each axis stay empty, so that a view of this radius holds only floor."""
    return -(-2 * radius // PITCH)


class _Chance:
    """Uniform integers from a key. Unlike `Draws`, it hashes only for the values that are used."""

    def __init__(self, key: Key) -> None:
        self._first, self._second = (
            once_unsigned(stream.key_bits(key)),
            jax.random.key_data(key)[-1],
        )
        self._salts = itertools.count()

    def below(self, count: Int) -> jax.Array:
        """() int32, from 0 to `count - 1`, which is less than 256."""
        salt = next(self._salts)
        draw = stream.bits(self._first + self._second * np.uint32(salt), salt)
        return ((draw >> 8) * jnp.asarray(count).astype(jnp.uint32) >> 24).astype(jnp.int32)


class _Axis(NamedTuple):
    """A side of the chart, and the boxes along it. Its spare cells go before, between or after."""

    side: jax.Array
    before: jax.Array  # spare cells ahead of the first box
    cut: jax.Array
    between: jax.Array  # spare cells ahead of box number `cut`

    @classmethod
    def draw(cls, chance: _Chance, smallest: int, largest: int) -> "_Axis":
        side = once(smallest + chance.below(largest - smallest + 1))
        first, second = (chance.below(side - PITCH * boxes_along(side)) for _ in range(2))
        cut = 1 + chance.below(jnp.maximum(boxes_along(side) - 1, 1))
        return cls(side, once(jnp.minimum(first, second)), once(cut), once(abs(first - second)))

    def place(self, box: Int) -> jax.Array:
        """The first cell of a box."""
        return 1 + PITCH * box + self.before + jnp.where(box < self.cut, 0, self.between)


class _Obstacle(NamedTuple):
    left: jax.Array
    top: jax.Array
    shape: jax.Array  # one of `shapes()`, or 0

    @classmethod
    def draw(cls, chance: _Chance, left: jax.Array, top: jax.Array, made: jax.Array) -> "_Obstacle":
        number = once(jnp.where(made, 1 + chance.below(len(shapes())), 0))
        return cls(once(after(number, left)), once(top), look_up(np.pad(shapes(), (1, 0)), number))

    def rows(self, height: int) -> jax.Array:
        """(height,) uint32: its board. A shift by a negative number gives 0."""
        line = BOX * (np.arange(height, dtype=np.int32) - self.top)
        cells = self.shape >> line.astype(jnp.uint32) & 2**BOX - 1
        return cells << (self.left + boards.MARGIN).astype(jnp.uint32)


@dataclasses.dataclass(frozen=True)
class _ObstacleSampler(Sampler):
    smallest: int = dataclasses.field(metadata=STATIC)  # of a side
    largest: int = dataclasses.field(metadata=STATIC)
    radius: int = dataclasses.field(metadata=STATIC)  # the start is this far from every edge

    @property
    def _is_often_renewed(self) -> bool:
        return True

    def _codes(self, surely: bool, edited: bool) -> set[int]:
        return {Seen.WALL, Seen.OUTSIDE, Seen.UNSEEN}

    def _axes(self, chance: _Chance) -> list[_Axis]:
        return [_Axis.draw(chance, self.smallest, self.largest) for _ in range(2)]

    def _candidate(
        self,
        axes: Sequence[_Axis],
        obstacles: Sequence[_Obstacle],
        start: Sequence[jax.Array],
        surface: Int,
        extras: object = None,
    ) -> Candidate:
        """A level must have a goal. It is in the top left corner, which is always free."""
        size, goal = (axes[0].side, axes[1].side), jnp.zeros(2, jnp.int32)
        geometry = geometry_of(surface, size)
        walls = functools.reduce(operator.or_, (each.rows(self.largest) for each in obstacles))
        at_goal = boards.boards_of(goal[None], (1, self.largest))[0]
        floor = in_memory(boards.own_cells(geometry, at_goal.shape) & ~walls[None])
        types, cells = TypeBoards(~floor, floor & 0, at_goal), _cells_of(~floor[0])
        surface = jnp.asarray(surface, jnp.int32)
        level = Level(cells, jnp.stack(start), goal, surface, jnp.stack(size), extras=extras)
        count = sum(jax.lax.population_count(each.shape) for each in obstacles)
        return Candidate(level, geometry, types, solvable=True, walls=jnp.int32(count))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AnySurface(_ObstacleSampler):
    """One of the six surfaces, drawn apart from all else. The first view reaches no seam."""

    @property
    def spec(self) -> LevelSpec:  # type: ignore[override]
        return LevelSpec((self.largest, self.largest), padded=True)

    def _draw(self, key: Key) -> Candidate:
        chance = _Chance(key)
        surface, axes = once(chance.below(len(SURFACES))), self._axes(chance)
        start = [once(self.radius + chance.below(axis.side - 2 * self.radius)) for axis in axes]
        obstacles = []
        for row, column in np.ndindex(*[boxes_along(self.largest)] * 2):
            left, top = axes[0].place(column), axes[1].place(row)
            x, y = start[0] - left, start[1] - top
            holds_start = (x >= 0) & (x < BOX) & (y >= 0) & (y < BOX)
            fits = (left + BOX < axes[0].side) & (top + BOX < axes[1].side)
            made = fits & ~holds_start & (chance.below(4) > 0)
            obstacles.append(_Obstacle.draw(chance, left, top, made))
        return self._candidate(axes, obstacles, start, surface)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class AnyCount(_ObstacleSampler):
    """A square with 0 to `most` obstacles. The first view holds only floor."""

    most: int = dataclasses.field(metadata=STATIC)

    @property
    def spec(self) -> LevelSpec:  # type: ignore[override]
        leaves, structure = jax.tree.flatten({COUNT: jax.ShapeDtypeStruct((), np.int32)})
        extras = structure, tuple(leaves)
        return LevelSpec((self.largest, self.largest), padded=True, extras=extras)

    def _draw(self, key: Key) -> Candidate:
        chance, cleared = _Chance(key), boxes_cleared(self.radius)
        count, axes = once(chance.below(self.most + 1)), self._axes(chance)
        across, down = fitting = [boxes_along(axis.side) for axis in axes]
        corner = [once(chance.below(boxes - cleared + 1)) for boxes in fitting]  # of those cleared
        leeway = PITCH * cleared - 2 * self.radius + 1
        start = [
            axis.place(first) + self.radius - 1 + chance.below(leeway)
            for axis, first in zip(axes, corner, strict=True)
        ]
        obstacles = []
        numbers = _distinct(chance, count, across * down - cleared**2, self.most)
        for place, number in enumerate(numbers):
            boxes = zip(axes, corner, _past_corner(number, across, cleared), fitting, strict=True)
            left, top = (
                axis.place(jnp.where(first + box < length, first + box, first + box - length))
                for axis, first, box, length in boxes
            )
            obstacles.append(_Obstacle.draw(chance, left, top, place < count))
        return self._candidate(axes, obstacles, start, _SQUARE, {COUNT: count})


def _cells_of(solid: jax.Array) -> jax.Array:
    """(n, n) uint8, from a word of walls for each row: `boards.unpack` of only n bits."""
    side = len(solid)
    y, x = np.indices((side, -(-side // 4)), np.uint32)
    fours = boards.bytes_of(solid[:, None] >> boards.MARGIN + 4 * x[:1])
    words = once_unsigned(fours | np.uint32(Cell.GOAL) * (x + y == 0))
    return jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(side, -1)[:, :side]


def _distinct(chance: _Chance, count: jax.Array, limit: jax.Array, most: int) -> list[jax.Array]:
    """`most` numbers, whose first `count` are any set below `limit` (by Floyd's method)."""
    numbers: list[jax.Array] = []
    for place in range(most):
        highest = limit - count + place
        drawn = chance.below(highest + 1)
        taken = functools.reduce(operator.or_, (drawn == other for other in numbers), False)
        numbers.append(once(jnp.where(taken, highest, drawn)))
    return numbers


def _past_corner(number: jax.Array, across: jax.Array, corner: int) -> tuple[jax.Array, jax.Array]:
    """The column and row of a box, counting row by row all but a square in the top left corner."""
    begun = (number >= row * (across - corner) for row in range(corner))  # its rows
    number += corner * sum(flag.astype(jnp.int32) for flag in begun)
    row = sum((number >= row * across).astype(jnp.int32) for row in range(1, boxes_along(MAX_SIDE)))
    return number - row * across, jnp.asarray(row)
