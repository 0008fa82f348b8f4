"""An intrinsic reward for closing loops.

A loop of visited cells is real if it would remain a loop even if all but the obstacles seen so far
were floor. Their number is the rank of H1(visited) -> H1(surface without those obstacles), and the
map's kernel has one dimension for each unvisited region that holds no such obstacle and no edge.
"""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from topojax.env.cellset import CellSet
from topojax.env.environment import Env
from topojax.env.episodes import begin, draw_opening
from topojax.env.interface import TimeStep
from topojax.env.observations import observe, view, view_cells
from topojax.env.params import Params, Terrain, look_up
from topojax.env.state import State
from topojax.env.visits import as_mask
from topojax.tda.device import Grid, least_connected
from topojax.tda.wrapper import Wrapper
from topojax.worlds.codes import Seen

_ROUNDS = 128  # lanes are recounted in groups of this fraction of the batch


class LoopState(NamedTuple):
    """Public: `world`, `position`, `heading`, `mirrored` and `steps`, as in the wrapped state."""

    lane: State
    obstacles: jax.Array  # (cells,) bool: walls and holes, as last seen
    real: jax.Array  # () int32: the real loops now
    paid: jax.Array  # () int32: the most there have been; doors and thaws can lower `real`

    def __getattr__(self, name: str) -> Any:
        if name in ("world", "position", "heading", "mirrored", "steps", "visits"):
            return getattr(self.lane, name)
        raise AttributeError(f"'LoopState' object has no attribute {name!r}")


@dataclasses.dataclass(frozen=True)
class LoopBonus(Wrapper):
    """`env`, paying `bonus` for each new real loop and `floor_bonus` for any other new loop.

    A real loop goes round a wall or hole that the agent has seen, or round the surface itself.
    Loops are new to the episode, or to the lifetime with `track="lifetime"`. `info` gains
    `intrinsic_reward`, `real_loops` and `visited_betti`; its `episode_return` has no bonus in it.
    """

    bonus: float = 1.0
    floor_bonus: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("bonus", "floor_bonus"):
            value = getattr(self, name)
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number, got {value!r}")
            object.__setattr__(self, name, float(value))

    def reset(self, key: jax.Array, params: Params, **options: Any) -> tuple[LoopState, TimeStep]:
        """As `env.reset`."""
        lane, ts = self._inner.reset(key, params, **options)
        unseen = jnp.zeros(math.prod(params.extent), bool)
        state = _look(LoopState(lane, unseen, lane.steps, lane.steps), params)[0]
        return state, _with_bonus(ts, state, jnp.float32(0))

    def restart(
        self, key: jax.Array, state: LoopState, params: Params, **options: Any
    ) -> tuple[LoopState, TimeStep]:
        """As `env.restart`. A loop that the teleport itself closes is not paid for."""
        lane, ts = self._inner.restart(key, state.lane, params, **options)
        state = self._begun(state, lane, ~ts.info["invalid_input"], self._lifelong, params)
        return state, _with_bonus(ts, state, jnp.float32(0))

    def step(
        self, key: jax.Array, state: LoopState, action: Any, params: Params
    ) -> tuple[LoopState, TimeStep]:
        """As `env.step`, with the bonus added to the reward."""
        inner, before = self._inner, state
        lane, ts = inner.step(key, state.lane, action, params)
        state, closed = _advance(state, lane, params)
        real = state.paid - before.paid
        floor = jnp.maximum(closed - jnp.maximum(state.real - before.real, 0), 0)
        earned = self.bonus * real.astype(jnp.float32) + self.floor_bonus * floor.astype(
            jnp.float32
        )
        ts = _with_bonus(ts, state, earned)
        if self.env.autoreset:  # only now, so that an episode's last step can close a loop
            sample = inner.next_world == "sample"
            opening = draw_opening(lane, params, sample)
            lane = begin(lane, opening, params, inner, forget=sample, when=ts.done)
            state = self._begun(state, lane, ts.done, self._lifelong and not sample, params)
            ts = ts._replace(obs=observe(lane, params, inner))
        return state, ts

    @property
    def _lifelong(self) -> bool:
        return self.env.track == "lifetime"

    @property
    def _inner(self) -> Env:
        track = "lifetime" if self._lifelong else "episode"
        return dataclasses.replace(self.env, autoreset=False, track=track, track_betti=True)

    def _begun(
        self, state: LoopState, lane: State, when: jax.Array, remember: bool, params: Params
    ) -> LoopState:
        if remember:
            return _advance(state, lane, params)[0]
        real, paid = jnp.where(when, 0, state.real), jnp.where(when, 0, state.paid)
        return _look(LoopState(lane, state.obstacles & ~when, real, paid), params)[0]


def _with_bonus(ts: TimeStep, state: LoopState, earned: jax.Array) -> TimeStep:
    info = ts.info | {"intrinsic_reward": earned, "real_loops": state.real}
    return ts._replace(reward=ts.reward + earned, info=info)


def _look(state: LoopState, params: Params) -> tuple[LoopState, jax.Array]:
    """With the obstacles in view noted, and whether that is news."""
    codes, cells = view(state.lane, params).ravel(), view_cells(state.lane, params).ravel()
    solid = (codes == Seen.WALL) | (codes == Seen.HOLE)
    lit = (codes != Seen.UNSEEN) & (cells >= 0)
    news = lit & (solid != look_up(state.obstacles, jnp.maximum(cells, 0)))
    places = jnp.where(news, cells, len(state.obstacles))
    return state._replace(obstacles=state.obstacles.at[places].set(solid, mode="drop")), news.any()


def _advance(state: LoopState, lane: State, params: Params) -> tuple[LoopState, jax.Array]:
    """The state once the lane has moved on to `lane`, and the rise in b1 of its visits."""
    terrain = Terrain.of(lane.world, params)
    was, (_, b1, b2) = (
        s.visits.betti.numbers(s.visits.tracked, terrain) for s in (state.lane, lane)
    )
    known = state.lane.visits.tracked.size
    state, news = _look(state._replace(lane=lane), params)
    mechanics = params.mechanics
    # New obstacles matter only while some loop is not yet real. A step through a wormhole adds two
    # cells, and can close one loop as it fills another.
    stale = (b1 > was[1]) | news & (
        b1 > (0 if mechanics.doors or mechanics.seasons else state.real)
    )
    if mechanics.wormholes:
        stale |= lane.visits.tracked.size > known + 1

    def count(cells: CellSet, obstacles: jax.Array, terrain: Terrain, loops: jax.Array) -> Any:
        return loops - _floor_regions(cells, obstacles, terrain, params.extent)

    real = _where_needed(
        count, stale, state.real, lane.visits.tracked, state.obstacles, terrain, b1 - b2
    )
    return state._replace(real=real, paid=jnp.maximum(state.paid, real)), b1 - was[1]


def _floor_regions(
    visits: CellSet, obstacles: jax.Array, terrain: Terrain, extent: tuple[int, int]
) -> jax.Array:
    """The unvisited regions without an edge or a seen obstacle, less b2 of what may be floor."""
    grid = Grid.of(terrain, extent)
    y, x = jnp.indices(extent[::-1], jnp.int32).reshape(2, -1)
    rest = grid.inside & ~as_mask(visits, terrain, extent).ravel()
    solid = rest & look_up(obstacles, jnp.where(grid.inside, terrain.cell(x, y), 0))
    # Visited cells connect through sides only, so the others connect through corners too.
    labels = least_connected(grid.ring, grid.present(rest))
    roots = labels == jnp.arange(len(labels), dtype=jnp.int32)
    marked = jnp.zeros_like(rest).at[labels].max(solid | ~grid.linked.all(axis=0))
    bare = grid.closed & ~solid.any()
    return (rest & roots & ~marked).sum(dtype=jnp.int32) - bare.astype(jnp.int32)


def _where_needed(
    function: Callable[..., jax.Array], needed: jax.Array, otherwise: jax.Array, *arguments: Any
) -> jax.Array:
    """`function(*arguments)` if `needed`. Unlike `cond`, under vmap it skips the other lanes."""

    @jax.custom_batching.custom_vmap
    def one_lane(needed: jax.Array, otherwise: jax.Array, arguments: Any) -> jax.Array:
        return jax.lax.cond(needed, lambda: function(*arguments), lambda: otherwise)

    @one_lane.def_vmap
    def all_lanes(lanes: int, batched: Any, *operands: Any) -> tuple[jax.Array, bool]:
        def take(chosen: jax.Array, tree: Any, flags: Any) -> Any:
            return jax.tree.map(
                lambda leaf, flag: (
                    leaf[chosen] if flag else jnp.broadcast_to(leaf, chosen.shape + jnp.shape(leaf))
                ),
                tree,
                flags,
            )

        def serve(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            waiting, results = carry
            chosen = jax.lax.top_k(waiting.astype(jnp.float32), -(-lanes // _ROUNDS))[1]
            fresh = jax.vmap(function)(*take(chosen, operands[2], batched[2]))
            fresh = jnp.where(waiting[chosen], fresh, results[chosen])
            return waiting.at[chosen].set(False), results.at[chosen].set(fresh)

        start = take(jnp.arange(lanes), tuple(operands[:2]), tuple(batched[:2]))
        return jax.lax.while_loop(lambda carry: carry[0].any(), serve, start)[1], True

    # Under shard_map both outcomes must vary by device, as `needed` does.
    return one_lane(needed, jnp.where(needed, 0, otherwise), arguments)
