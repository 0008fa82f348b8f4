"""The tables that an environment plays a level with."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import pack_place
from topojax.bank.routes import ACTION_BITS
from topojax.core.arrays import select
from topojax.core.types import Flag
from topojax.core.varying import vary_as
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import Level, extent_of, tries_at
from topojax.levels.search import Ground, distance_between, distances_to
from topojax.levels.sight import has_planes, planes_of, planes_of_floor, walkable_in
from topojax.levels.spec import LevelSpec
from topojax.worlds.codes import STRIDES, UP, Cell
from topojax.worlds.routes import FOURWAY_HEADINGS, horizon_of

_FAR = 2**24  # farther than any route


class LevelTables(NamedTuple):
    """A level's counterpart of `bank.tables.Tables`. A cell's index is `y * W + x`."""

    horizon: jax.Array
    free_cells: jax.Array
    playable: jax.Array  # () bool: false for a user's level that is broken
    planes: jax.Array | None = None  # see `sight.planes_of`
    lure: jax.Array | None = None
    routes: jax.Array | None = None
    starts: jax.Array | None = None
    start_count: jax.Array | None = None
    start_horizons: jax.Array | None = None


class Needs(NamedTuple):
    """What an environment needs of its levels' tables."""

    goal: bool
    egocentric: bool
    views: bool  # small ones, at every step
    routes: bool
    starts: bool
    horizons: bool
    lure: bool

    @property
    def all_distances(self) -> bool:
        """Whether a search must go on to every cell."""
        return self.routes or self.starts or self.horizons or self.lure


class Candidate(NamedTuple):
    """A level that the rules can be applied to, and what is known about it."""

    level: Level
    geometry: Geometry  # with plain integers where the sampler leaves no choice
    types: TypeBoards
    valid: Flag = True  # if not, `level` is a stand-in
    solvable: bool = False  # by construction
    needs_route: bool = False  # it is broken if it has none
    # Their number, if all other cells are floor or the goal, and `types` has walls all round.
    walls: jax.Array | None = None

    @classmethod
    def given(cls, level: Level, valid: Flag, spec: LevelSpec) -> "Candidate":
        """A level of the user's, after `read_level`. An empty room stands in for a broken one."""
        level = select(valid, level, spec.empty_room())
        return cls(level, level.geometry, TypeBoards.packed(level.cells), valid)


def tabulate(
    candidate: Candidate, spec: LevelSpec, needs: Needs, actions: jax.Array | None = None
) -> LevelTables:
    """Pass the fewest `actions` from the start to the goal if they are at hand."""
    (level, types), geometry = vary_as(candidate[:3:2], candidate.level), candidate.geometry
    planes = walkable = None
    if needs.views and has_planes(spec):
        if candidate.walls is not None and not needs.goal:
            planes = planes_of_floor(~types.low, geometry)
        else:
            planes = planes_of(level, geometry, types, spec)
        walkable = walkable_in(planes, spec)
    ground, playable = Ground.of(level, geometry, types, walkable), candidate.valid
    side = jnp.maximum(geometry.width, geometry.height)
    if not (needs.goal or candidate.needs_route):
        actions = jnp.int32(0)
    elif actions is None:
        actions = distance_between(ground, level.start, level.goal, candidate.solvable)
    if candidate.needs_route:
        playable &= actions >= 0
    horizon = horizon_of(side, jnp.maximum(actions, 0) * int(needs.goal), jnp.maximum)
    if candidate.walls is None:
        free_cells = boards.count_of(types.free & ground.own)
    else:
        free_cells = geometry.width * geometry.height - candidate.walls
    found = LevelTables(horizon, free_cells, jnp.asarray(playable), planes)
    routes = functools.cache(functools.partial(_routes, level, ground.with_bumps(level)))
    if needs.routes:
        found = found._replace(routes=routes(needs.egocentric).ravel())
    if needs.starts:
        y, x = jnp.indices(level.cells.shape, jnp.int32)
        allowed = (level.cells == Cell.EMPTY) | (level.cells == Cell.DOOR)
        allowed &= tries_at(level, x, y) == 0
        if needs.goal:
            allowed &= (routes(needs.egocentric) >= 0).all(axis=2)
        y, x = (axis.astype(jnp.int32) for axis in jnp.nonzero(allowed, size=allowed.size))
        places = jnp.where(allowed.any(), pack_place(x, y), pack_place(*level.start))
        found = found._replace(starts=places, start_count=allowed.sum(dtype=jnp.int32))
    if needs.horizons:
        actions = routes(True)[..., UP].ravel() >> ACTION_BITS
        if level.wormholes is not None and not needs.egocentric:  # as `bank.routes.horizon_table`
            linked = (level.wormholes >= 0).any()
            actions = jnp.maximum(
                actions, jnp.where(linked, routes(False).ravel(), -1) >> ACTION_BITS
            )
        derived = horizon_of(side, actions, jnp.maximum)
        found = found._replace(start_horizons=jnp.where(actions >= 0, derived, 0))
    return found._replace(lure=_lure_table(level, geometry, types)) if needs.lure else found


def longest_horizon(spec: LevelSpec) -> int:
    """A bound for any level: a route enters a cell once, after at most one turn and its bumps."""
    width, height = spec.extent
    return horizon_of(max(width, height), 2 * width * height + 255 * spec.bump_doors, max)


def _routes(level: Level, ground: Ground, egocentric: bool) -> jax.Array:
    """(H, W, headings) int32, as `bank.routes.route_table`."""
    cells, geometry = level.cells, ground.geometry
    left = distances_to(ground, level.goal, 2 if egocentric else 1)
    left = jnp.where(left < 0, _FAR, left)  # once an action has ended on a cell, by its axis
    y, x = jnp.indices(cells.shape, jnp.int32)
    on_wormhole, tries = cells == Cell.WORMHOLE, tries_at(level, x, y)
    staying = jnp.where(on_wormhole, left[0], _FAR)
    walks = []
    for heading, (dx, dy) in enumerate(STRIDES):
        ahead = geometry.fold(x + dx, y + dy)
        at = ahead.y.clip(0, len(cells) - 1), ahead.x.clip(0, cells.shape[1] - 1)
        entering = (left[heading & egocentric] + tries)[at]
        walks.append(jnp.where(ahead.inside & level.free[at], entering, staying))
    if egocentric:
        forward, turning = jnp.stack(walks, axis=2), jnp.stack([left[1], left[0]] * 2, axis=2)
        onward = jnp.where(on_wormhole[..., None], turning, 1 + jnp.minimum(forward, turning))
        after = jnp.stack([jnp.roll(onward, 1, 2), jnp.roll(onward, -1, 2), forward])
    else:
        after = jnp.stack([walks[heading][..., None] for heading in FOURWAY_HEADINGS])
    safe = (level.free & (cells != Cell.HAZARD))[..., None]
    distances = jnp.where(safe & (after.min(axis=0) < _FAR), 1 + after.min(axis=0), -1)
    distances = jnp.where((cells == Cell.GOAL)[..., None], 0, distances)
    return distances << ACTION_BITS | jnp.argmin(after, axis=0).astype(jnp.int32)


def _lure_table(level: Level, geometry: Geometry, types: TypeBoards) -> jax.Array:
    ground = Ground.plain(types.free, geometry, extent_of(level)[0])
    as_text = np.array(sorted(np.ndindex(*extent_of(level)), key=str, reverse=True), np.int32)
    away = distances_to(ground, level.goal, 1)[0, as_text[:, 1], as_text[:, 0]]
    return distances_to(ground, jnp.asarray(as_text)[away.argmax()], 1).ravel()
