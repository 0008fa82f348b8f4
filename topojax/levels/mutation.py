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
from topojax.levels.boards import pack
from topojax.levels.draws import Draws
from topojax.levels.level import Level, extent_of, inside
from topojax.levels.validity import read_level
from topojax.worlds.codes import Cell

_START, _GOAL, _KINDS = 0, 1, 10  # of edit; the other eight are walls


def mutate(key: Key, level: Level, edits: Int = 4, keep_topology: bool = False) -> Level:
    """Edit a level at random, in pure JAX.

    Of ten edits, eight turn a floor cell into a wall or a wall into floor, one moves the start, and
    one moves the goal. Doors, holes, hazards, wormholes, the size and `extras` stay as they are.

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
    floor = (cells == Cell.EMPTY) & ~_is_at(level.start, shape)
    walls, places = floor | (cells == Cell.WALL) & inside(level), floor
    if keep_topology:
        rings = Rings.of(level.geometry, extent_of(level))
        free = rings.linked & look_up(level.free.ravel(), rings.ring)
        ring = (free.astype(jnp.int32) << np.arange(8, dtype=np.int32)[:, None]).sum(0, jnp.int32)
        # Routes do not lead over hazards and wormholes, so the cells round those stay as they are.
        special = rings.linked & look_up(cells.ravel() >= Cell.HAZARD, rings.ring)
        own = np.arange(cells.size, dtype=np.int32)[None]  # a corner of RP² lies in its own ring
        simple = (arcs(ring) == 1) & (rings.ring != own).all(axis=0, where=rings.linked)
        walls &= (simple & ~special.any(axis=0)).reshape(shape)
        x, y = jnp.where(kind == _START, level.start, level.goal)
        beside = (rings.linked & (rings.ring == y * shape[1] + x))[0::2].any(axis=0)
        places &= beside.reshape(shape)

    allowed = jnp.where(kind > _GOAL, walls, places)
    cell = draws.cell(pack(allowed)[0])
    here = _is_at(cell, shape)
    toggled = level._replace(cells=jnp.where(here, cells ^ Cell.WALL, cells))
    cleared = jnp.where(_is_at(level.goal, shape), Cell.EMPTY, cells)
    new_goal = level._replace(cells=jnp.where(here, Cell.GOAL, cleared), goal=cell)
    edited = select(
        kind > _GOAL, toggled, select(kind == _GOAL, new_goal, level._replace(start=cell))
    )
    return select(allowed.any(), edited, level)


def _is_at(cell: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """(H, W) bool: true at the `(x, y)` of `cell` alone."""
    y, x = jnp.indices(shape, jnp.int32)
    return (x == cell[0]) & (y == cell[1])
