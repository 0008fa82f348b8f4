"""The tables that an environment plays a level with."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import pack_place
from topojax.bank.routes import ACTION_BITS
from topojax.core.varying import vary_as
from topojax.levels.level import Level
from topojax.levels.search import distance_between, distances_to
from topojax.worlds.codes import STRIDES, UP, Cell
from topojax.worlds.routes import FOURWAY_HEADINGS, horizon_of


class LevelTables(NamedTuple):
    """A level's counterpart of `bank.tables.Tables`."""

    horizon: jax.Array
    free_cells: jax.Array
    lure: jax.Array | None = None
    routes: jax.Array | None = None
    starts: jax.Array | None = None
    start_count: jax.Array | None = None
    start_horizons: jax.Array | None = None


def tabulate(
    level: Level,
    *,
    goal: bool,
    headings: int,
    routes: bool,
    starts: bool,
    horizons: bool,
    lure: bool,
) -> LevelTables:
    """The last four flags ask for optional tables."""
    level = vary_as(level, level)
    free, geometry = level.free, level.geometry
    actions = distance_between(free, geometry, level.start, level.goal) if goal else jnp.int32(0)
    horizon = horizon_of(max(free.shape), jnp.maximum(actions, 0), jnp.maximum)
    found = LevelTables(horizon, free.sum(dtype=jnp.int32))
    distances = functools.cache(functools.partial(distances_to, free, geometry, level.goal))
    if routes:
        found = found._replace(routes=_route_table(distances(headings), level))
    if starts:
        leads = (distances(headings) >= 0).all(axis=2) | (not goal)
        allowed = free & (level.cells != Cell.GOAL) & leads
        y, x = (axis.astype(jnp.int32) for axis in jnp.nonzero(allowed, size=free.size))
        places = jnp.where(allowed.any(), pack_place(x, y), pack_place(*level.start))
        found = found._replace(starts=places, start_count=allowed.sum(dtype=jnp.int32))
    if horizons:
        actions = distances(4)[..., UP].ravel()
        derived = horizon_of(max(free.shape), actions, jnp.maximum)
        found = found._replace(start_horizons=jnp.where(actions >= 0, derived, 0))
    return found._replace(lure=_lure_table(level)) if lure else found


def longest_horizon(size: tuple[int, int]) -> int:
    """A bound for any level of this size: a route enters a cell once, after at most one turn."""
    return horizon_of(max(size), 2 * size[0] * size[1], max)


def _route_table(distances: jax.Array, level: Level) -> jax.Array:
    y, x = jnp.indices(distances.shape[:2], jnp.int32)
    egocentric, ahead = distances.shape[2] == 4, []
    for heading, (dx, dy) in enumerate(STRIDES):
        cell = level.geometry.fold(x + dx, y + dy)
        ahead.append(jnp.where(cell.inside, distances[cell.y, cell.x, heading * egocentric], -1))
    if egocentric:
        after = [jnp.roll(distances, 1, 2), jnp.roll(distances, -1, 2), jnp.stack(ahead, axis=2)]
    else:
        after = [ahead[heading][..., None] for heading in FOURWAY_HEADINGS]
    action = jnp.argmax(jnp.stack(after) == distances[None] - 1, axis=0).astype(jnp.int32)
    return (distances << ACTION_BITS | action).ravel()


def _lure_table(level: Level) -> jax.Array:
    height, width = level.cells.shape
    as_text = np.array(sorted(np.ndindex(width, height), key=str, reverse=True), np.int32)
    away = distances_to(level.free, level.geometry, level.goal, 1)[as_text[:, 1], as_text[:, 0], 0]
    return distances_to(level.free, level.geometry, jnp.asarray(as_text)[away.argmax()], 1).ravel()
