"""One world as JAX arrays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.inputs import is_traced, read_integers
from topojax.core.types import Array, Flag
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import Cell
from topojax.worlds.surface import GLUINGS

SURFACES = tuple(GLUINGS)
# Two bits for each rule of each surface.
_RULES = sum((x | y << 2) << 4 * index for index, (x, y) in enumerate(GLUINGS.values()))


class Level(NamedTuple):
    """A world of floor, walls, holes, open doors and one goal, as a pytree.

    Attributes:
        cells: `(H, W)` uint8: 0 floor, 1 wall, 2 hole, 3 open door, and 4 at the goal.
        start: `(2,)` int32: the `(x, y)` of a floor cell.
        goal: `(2,)` int32: the `(x, y)` of the goal.
        surface: `()` int32: 0 square, 1 cylinder, 2 mobius, 3 torus, 4 klein or 5 rp2.
    """

    cells: jax.Array
    start: jax.Array
    goal: jax.Array
    surface: jax.Array

    @property
    def base(self) -> str:
        """The name of the surface, outside `jit`."""
        return SURFACES[int(self.surface)]

    @property
    def free(self) -> jax.Array:
        """`(H, W)` bool: neither wall nor hole."""
        return (self.cells != Cell.WALL) & (self.cells != Cell.HOLE)

    @property
    def geometry(self) -> Geometry:
        """The width, the height and the seams, in the form that the gridworld's step reads."""
        return geometry_of(self.surface, (self.cells.shape[-1], self.cells.shape[-2]))


def geometry_of(surface: jax.Array, size: tuple[int, int]) -> Geometry:
    rules = _RULES >> 4 * surface
    return Geometry(*size, rules & 3, rules >> 2 & 3)


def empty_room(size: tuple[int, int]) -> Level:
    """A square of floor, with the start and the goal in opposite corners."""
    cells = jnp.zeros(size[::-1], jnp.uint8).at[-1, -1].set(Cell.GOAL)
    return Level(cells, jnp.zeros(2, jnp.int32), jnp.array(size, jnp.int32) - 1, jnp.int32(0))


def read_level(level: object, size: tuple[int, int] | None = None) -> tuple[Level, Flag]:
    """One level, of `size` if that is given, in its proper dtypes; and whether it is valid.

    A concrete one that is not valid raises.
    """
    if not isinstance(level, Level):
        fix = "convert a World with levels.from_world" if hasattr(level, "digest") else "sample one"
        raise ValueError(f"expected a Level, got {type(level).__name__}; {fix}")
    read = Level(
        read_integers("a level's cells", level.cells, np.uint8),
        *(read_integers(f"a level's {name}", getattr(level, name)) for name in Level._fields[1:]),
    )
    shapes = [part.shape for part in read]
    if len(shapes[0]) != 2 or shapes[1:] != [(2,), (2,), ()]:
        raise ValueError(f"expected one level, got the shapes {shapes}; use jax.vmap for a batch")
    if size is not None and shapes[0] != size[::-1]:
        raise ValueError(
            f"this environment plays levels of {size[0]}×{size[1]}, and this one is "
            f"{shapes[0][1]}×{shapes[0][0]}"
        )
    if is_traced(level):
        return read, jnp.stack(list(_conditions(*read).values())).all()
    cells, start, goal, surface = (np.asarray(part) for part in level)
    for complaint, holds in _conditions(cells, start, goal, surface).items():
        if not holds:
            goals = np.argwhere(cells.T == Cell.GOAL).tolist()
            given = {"start": start.tolist(), "goal": goal.tolist(), "surface": surface}
            raise ValueError(complaint.format(codes=np.unique(cells), goals=goals, **given))
    return read, True


def _conditions(cells: Array, start: Array, goal: Array, surface: Array) -> dict[str, Flag]:
    """What holds of a valid level, by the complaint if it does not. For NumPy or JAX arrays."""
    y, x = np.indices(cells.shape, np.int32)
    at_start, at_goal = ((place[0] == x) & (place[1] == y) for place in (start, goal))
    known_cells = ((cells >= 0) & (cells <= Cell.GOAL)).all()
    known_surface = (surface >= 0) & (surface < len(SURFACES))
    on_floor = (at_start & (cells == Cell.EMPTY)).any()
    one_goal = at_goal.any() & (at_goal == (cells == Cell.GOAL)).all()
    return {
        "a level's cell types are from 0 to 4, got {codes}": known_cells,
        "a level's surface is from 0 to 5, got {surface}": known_surface,
        "the level's start {start} is not one of its floor cells": on_floor,
        "the level's goal is {goal}, but its cells have it at {goals}": one_goal,
    }
