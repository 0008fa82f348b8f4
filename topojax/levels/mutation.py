"""Small random edits of a level."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.arrays import look_up, select
from topojax.core.inputs import read_index
from topojax.core.types import Int, Key
from topojax.core.varying import vary_as
from topojax.grid.homology import Rings, arcs
from topojax.levels.draws import Draws, is_at
from topojax.levels.level import Level, read_level
from topojax.worlds.codes import Cell

_START, _GOAL, _KINDS = 0, 1, 10  # of edit; the other eight are walls


def mutate(key: Key, level: Level, edits: Int = 4, keep_topology: bool = False) -> Level:
    """Edit a level at random, in pure JAX.

    Of ten edits, eight turn a floor cell into a wall or a wall into floor, one moves the start, and
    one moves the goal.

    Args:
        key: a PRNG key.
        level: one level, with `(H, W)` cells. Use `jax.vmap` for a batch.
        edits: `()` integer: how many edits to make, one after another. It may be traced.
        keep_topology: edit only cells whose change leaves the Betti numbers and solvability as they
            are, and move the start and the goal only to a floor cell beside them.

    Returns:
        A level with `(H, W)` cells, on the same surface. Without `keep_topology` it may be
        unsolvable. A traced level that is not valid comes back unedited, and a concrete one raises.
    """
    level, valid = read_level(level)
    edits = read_index("edits", edits, 2**31)[0]
    edited = _mutate(key, level, edits, checks.flag("keep_topology", keep_topology))
    return select(valid, edited, level)


@functools.partial(jax.jit, static_argnums=3)
def _mutate(key: Key, level: Level, edits: Int, keep_topology: bool) -> Level:
    def edit(number: jax.Array, level: Level) -> Level:
        return _edit(Draws(jax.random.fold_in(key, number)), level, keep_topology)

    return jax.lax.fori_loop(jnp.int32(0), edits, edit, vary_as(level, (key, level, edits)))


def _edit(draws: Draws, level: Level, keep_topology: bool) -> Level:
    cells, shape, kind = level.cells, level.cells.shape, draws.below(_KINDS)
    floor = (cells == Cell.EMPTY) & ~is_at(level.start, shape)
    walls, places = floor | (cells == Cell.WALL), floor
    if keep_topology:
        rings = Rings.of(level.geometry, (shape[1], shape[0]))
        free = rings.linked & look_up(level.free.ravel(), rings.ring)
        ring = (free.astype(jnp.int32) << np.arange(8, dtype=np.int32)[:, None]).sum(0, jnp.int32)
        own = np.arange(cells.size, dtype=np.int32)[None]  # a corner of RP² lies in its own ring
        walls &= ((arcs(ring) == 1) & (rings.ring != own).all(axis=0, where=rings.linked)).reshape(
            shape
        )
        moved = level.geometry.cell(*jnp.where(kind == _START, level.start, level.goal))
        places &= (rings.linked & (rings.ring == moved))[0::2].any(axis=0).reshape(shape)

    allowed = jnp.where(kind > _GOAL, walls, places)
    cell = draws.cell(allowed)
    here = is_at(cell, shape)
    toggled = level._replace(cells=jnp.where(here, cells ^ Cell.WALL, cells))
    cleared = jnp.where(is_at(level.goal, shape), Cell.EMPTY, cells)
    new_goal = level._replace(cells=jnp.where(here, Cell.GOAL, cleared), goal=cell)
    edited = select(
        kind > _GOAL, toggled, select(kind == _GOAL, new_goal, level._replace(start=cell))
    )
    return select(allowed.any(), edited, level)
