"""The exact topology and shortest route of a level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import in_memory
from topojax.core.types import Flag
from topojax.core.varying import vary_as
from topojax.grid.homology import betti_numbers
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import Level
from topojax.levels.search import Ground, distance_between
from topojax.levels.validity import read_level


class Proof(NamedTuple):
    """The exact topology and route of a level.

    Attributes:
        betti_z2_free: `(3,)` int32: the Z/2 Betti numbers of the free cells.
        solvable: `()` bool: whether the goal can be reached from the start.
        optimal_actions: `()` int32: the fewest egocentric actions that reach it, from facing up;
            -1 if none do. As in a world's certificate, they count no bumps.
    """

    betti_z2_free: jax.Array
    solvable: jax.Array
    optimal_actions: jax.Array

    @property
    def invalid_input(self) -> jax.Array:
        """`()` bool: a traced level was not valid. It is then unsolvable, with -1 for numbers."""
        return self.betti_z2_free[..., 0] < 0


def certify(level: Level) -> Proof:
    """Compute a level's Betti numbers and its shortest route, in pure JAX.

    Args:
        level: any one level with `(H, W)` cells, solvable or not. Use `jax.vmap` for a batch.

    Returns:
        A `Proof` of `betti_z2_free`, `(3,)` int32; `solvable`, `()` bool; and `optimal_actions`,
        `()` int32. They are what GUDHI and the host's planner give for `to_world(level)`. A
        concrete level that is not valid raises, and a traced one sets its `invalid_input`.
    """
    level, valid = read_level(level)
    return _certify(level._replace(extras=None), valid)


@jax.jit
def is_solvable(level: Level) -> jax.Array:
    """() bool, of a valid level."""
    return _optimal_actions(level) >= 0


def _optimal_actions(level: Level) -> jax.Array:
    level = vary_as(level, level)
    ground = Ground.of(level, level.geometry, TypeBoards.packed(level.cells))
    return distance_between(ground, level.start, level.goal)


@jax.jit
def _certify(level: Level, valid: Flag) -> Proof:
    level = vary_as(level, level)
    actions = _optimal_actions(level)
    free = in_memory(level.free.astype(jnp.int32)) == 1
    betti = jnp.where(valid, betti_numbers(free, level.geometry), -1)
    return Proof(betti, valid & (actions >= 0), jnp.where(valid, actions, -1))
