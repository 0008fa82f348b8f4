"""An intrinsic reward for closing loops."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import after, once, select
from topojax.core.groups import Group, serve_without_waiting
from topojax.core.inputs import real
from topojax.core.loops import over_all_lanes
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, PyTree
from topojax.core.varying import vary_as
from topojax.env.environment import Env
from topojax.env.observations import view
from topojax.env.params import Params
from topojax.env.rules import terrain_of
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import Seen
from topojax.wrappers.bonus import Bonus, grid_state, with_bonus
from topojax.wrappers.real_loops import Change, recount

_GROUPS = (
    64  # on a CPU, lanes that must look round are served in groups of this fraction of the batch
)


class Loops(NamedTuple):
    obstacles: jax.Array  # (cells,) bool: walls and holes, as last seen; in whole words of 32
    real: jax.Array  # () int32: the real loops now
    paid: jax.Array  # () int32: the most there have been; doors and thaws can lower `real`
    closed: jax.Array  # () int32: b1 of the visits
    visited: jax.Array  # () int32: how many cells they are


@dataclasses.dataclass(frozen=True)
class LoopBonus(Bonus[Loops]):
    """A gridworld that pays `bonus` for each new real loop, and `floor_bonus` for any other.

    A real loop goes round a wall or hole that the agent has seen, or round the surface itself.
    Loops are new to the episode, or to the lifetime with `track="lifetime"`. `info` gains
    `intrinsic_reward`, `real_loops` and `visited_betti`; its `episode_return` has no bonus in it.

    Attributes:
        env: a gridworld, wrapped or not.
        bonus: the reward for a real loop.
        floor_bonus: the reward for a loop round nothing but floor.
    """

    bonus: float = 1.0
    floor_bonus: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(getattr(self.env, "unwrapped", None), Env):
            raise ValueError(f"env must be a gridworld from topojax.make, got {self.env!r:.60}")
        track = "lifetime" if self._lifelong else "episode"
        object.__setattr__(self, "env", self.env.with_options(track=track, track_betti=True))
        for name in ("bonus", "floor_bonus"):
            object.__setattr__(self, name, real(name, getattr(self, name)))

    @property
    def _grid(self) -> Env:
        assert isinstance(self.unwrapped, Env)
        return self.unwrapped

    @property
    def _lifelong(self) -> bool:
        return self._grid.track == "lifetime"

    def _blank(self, ts: TimeStep, params: Params) -> Loops:
        zero, words = jnp.int32(0), -(-params.extent[0] * params.extent[1] // 32)
        return Loops(jnp.zeros(32 * words, bool), zero, zero, zero, zero)

    def _begun(
        self, kept: Loops, inner: PyTree, ts: TimeStep, params: Params, when: Flag, stays: bool
    ) -> Loops:
        lane = grid_state(inner)
        if stays and self._lifelong:  # a loop that a teleport itself closes is not paid for
            return _advance(kept, lane, params, self._grid)
        late = (
            after(kept.real, jnp.asarray(when).astype(jnp.int32)) > 0
        )  # after the recount's reads
        obstacles, zero = (
            _look(kept.obstacles, lane, params, self._grid, late, True)[0],
            jnp.int32(0),
        )
        fresh = Loops(obstacles, zero, zero, zero, zero + 1)
        return select(when, fresh, kept._replace(obstacles=obstacles))

    def _stepped(
        self, kept: Loops, inner: PyTree, ts: TimeStep, params: Params, live: Flag
    ) -> tuple[Loops, TimeStep]:
        now = _advance(kept, ts.info["final_state"], params, self._grid)
        floor = jnp.maximum(now.closed - kept.closed - jnp.maximum(now.real - kept.real, 0), 0)
        earned = self.bonus * (now.paid - kept.paid).astype(jnp.float32)
        ts = with_bonus(ts, earned + self.floor_bonus * floor.astype(jnp.float32))
        return now, ts._replace(info=ts.info | {"real_loops": now.real})

    def _shown(self, kept: Loops, ts: TimeStep) -> TimeStep:
        ts = super()._shown(kept, ts)
        return ts._replace(info=ts.info | {"real_loops": kept.real})


def _advance(kept: Loops, lane: State, params: Params, grid: Env) -> Loops:
    geometry, visits = terrain_of(lane, params, grid).geometry, present(lane.visits)
    _, b1, b2 = present(visits.betti).numbers(visits.tracked, geometry)
    added, changing = visits.tracked.size - kept.visited, bool(grid.mechanics)
    # Without mechanics, a cell shows the same each time that the agent stands on it.
    obstacles, news = _look(kept.obstacles, lane, params, grid, (added > 0) | changing, False)
    closed, news = b1 > kept.closed, news & (b1 > (0 if changing else kept.real))
    plain = (added <= 1) & ~(news & changing)
    change = Change(visits.tracked, obstacles, geometry, *lane.xy, b1 - b2, closed, news, plain)
    count = over_all_lanes(functools.partial(recount, params.extent, grid.view_radius))
    real = count(kept.real, closed | news | ~plain, change)
    return Loops(obstacles, real, jnp.maximum(kept.paid, real), b1, visits.tracked.size)


def _look(
    obstacles: jax.Array, lane: State, params: Params, grid: Env, when: Flag, forget: bool
) -> tuple[jax.Array, jax.Array]:
    """Where `when` holds, `obstacles` with those in view noted; and whether that is news."""
    pose = terrain_of(lane, params, grid).geometry, *lane.xy, lane.frame
    note = over_all_lanes(functools.partial(_note, grid.view_radius, forget))
    codes = view(lane, params, grid)
    if not (forget or grid.mechanics):
        when &= _solid(codes).any()
    return note(obstacles, when, codes, pose)


def _solid(codes: jax.Array) -> jax.Array:
    return (codes == Seen.WALL) | (codes == Seen.HOLE)


def _note(
    radius: int,
    forget: bool,
    obstacles: jax.Array,
    when: jax.Array,
    views: jax.Array,
    pose: tuple[Geometry, jax.Array, jax.Array, jax.Array],
) -> tuple[jax.Array, jax.Array]:
    def serve(noted: tuple[jax.Array, jax.Array], group: Group) -> tuple[jax.Array, jax.Array]:
        (obstacles, any_news), (codes, own) = noted, group.take((views, pose))
        lanes, targets, _ = group
        cells = once(jax.vmap(functools.partial(Geometry.window, radius=radius))(*own))
        if forget:
            obstacles = obstacles.at[targets].set(False, mode="drop")
        solid = _solid(codes)
        before = obstacles[lanes[:, None, None], jnp.maximum(cells, 0)]
        news = (codes != Seen.UNSEEN) & (cells >= 0) & (solid != before)
        places = targets[:, None, None], jnp.where(news, cells, obstacles.shape[1])
        return (
            obstacles.at[places].set(solid, mode="drop"),
            group.put(any_news, news.any(axis=(1, 2))),
        )

    noted = vary_as((obstacles, jnp.zeros_like(when)), views)
    return serve_without_waiting(serve, noted, when, max(len(when) // _GROUPS, 8))
