"""How a lane comes to be in a world: one drawn from the bank, or a new level."""

import functools

import jax
import jax.numpy as jnp

from topojax.core import stream
from topojax.core.arrays import select
from topojax.core.loops import over_all_lanes, serve_flagged
from topojax.core.types import Array, Flag, Key
from topojax.env.params import Params
from topojax.env.rules import Rules, headings, horizon_follows_start
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.levels.level import Level
from topojax.levels.samplers import Sampler, clipped, generate
from topojax.levels.tables import LevelTables, tabulate

_WORLD_DRAW = 0  # a salt of the lane's stream
_GROUPS = 128  # lanes that need a level are served in groups of this fraction of the batch


def draw_world(state: State, params: Params) -> tuple[jax.Array, Flag]:
    """A world by the lane's stream, and whether `world_weights` are a distribution."""
    draw = stream.bits(state.stream, _WORLD_DRAW)
    if params.world_weights is None:
        return stream.below(draw, params.num_worlds), True
    tickets, valid = _tickets(params.world_weights)
    return _holder(tickets, stream.below(draw, tickets[-1])), valid


def spread_worlds(key: Key, params: Params, episodes: int) -> jax.Array:
    """(episodes,) int32: worlds in an order of chance, each as near to its share as can be."""
    order_key, offset_key = jax.random.split(key)
    order = jax.random.permutation(order_key, jnp.arange(params.num_worlds, dtype=jnp.int32))
    if params.world_weights is None:
        return order[jnp.arange(episodes) % len(order)]
    tickets = _tickets(jnp.asarray(params.world_weights)[order])[0]
    places = (jnp.arange(episodes) + jax.random.uniform(offset_key)) / episodes
    return order[_holder(tickets, jnp.minimum((places * tickets[-1]).astype(int), tickets[-1] - 1))]


def enter_world(state: State, world: jax.Array, params: Params, when: Flag = True) -> State:
    """The lane in `world` of the bank where `when` holds, before its episode begins."""
    entered = state._replace(world=world, bank=jnp.asarray(present(params.tables).tag))
    return entered if when is True else select(when, entered, state)


def enter_level(state: State, level: Level | None, params: Params, rules: Rules) -> State:
    """The lane in `level`, or in a new one, before its episode begins."""
    level = (
        generate(clipped(present(params.sampler)), stream.as_key(state.stream, state.stride))
        if level is None
        else level
    )
    return state._replace(level=level, level_tables=_tables_of(level, rules))


@jax.named_scope("rule.next_world")
def enter_next(state: State, params: Params, rules: Rules, when: Flag) -> tuple[State, Flag]:
    """The lane in another world where `when` holds, and whether the draw was as asked."""
    if params.tables is not None:
        world, valid = draw_world(state, params)
        return enter_world(state, world, params, when), valid
    renew = over_all_lanes(functools.partial(_renew_levels, rules))
    level, tables = renew(
        (state.level, state.level_tables),
        when,
        state.stream,
        state.stride,
        clipped(present(params.sampler)),
    )
    world = state.world + jnp.asarray(when).astype(jnp.int32)
    return state._replace(world=world, level=level, level_tables=tables), True


def _renew_levels(
    rules: Rules,
    held: tuple[Level, LevelTables],
    needed: jax.Array,
    position: jax.Array,
    stride: jax.Array,
    sampler: Sampler,
) -> tuple[Level, LevelTables]:
    """New levels for the lanes that need one. The others cost nothing."""

    def new_level(
        position: jax.Array, stride: jax.Array, sampler: Sampler
    ) -> tuple[Level, LevelTables]:
        level = generate(sampler, stream.as_key(position, stride))
        return level, _tables_of(level, rules)

    def serve(
        held: tuple[Level, LevelTables], lanes: jax.Array, targets: jax.Array
    ) -> tuple[Level, LevelTables]:
        own = jax.tree.map(lambda leaf: leaf[lanes], (position, stride, sampler))
        return jax.tree.map(
            lambda old, new: old.at[targets].set(new, mode="drop"), held, jax.vmap(new_level)(*own)
        )

    return serve_flagged(
        serve, held, needed, max(len(needed) // _GROUPS, min(len(needed) // 8 + 1, 8))
    )


def _tables_of(level: Level, rules: Rules) -> LevelTables:
    return tabulate(
        level,
        goal=rules.goal,
        headings=headings(rules),
        routes=rules.privileged,
        starts=rules.start == "random",
        horizons=horizon_follows_start(rules),
        lure=rules.reward_mode == "deceptive",
    )


def _tickets(weights: Array) -> tuple[jax.Array, jax.Array]:
    """Weights as running totals of integers, whose sums are exact: a weight of 0 is never drawn."""
    valid = (jnp.isfinite(weights) & (weights >= 0)).all() & (weights.max() > 0)
    # XLA multiplies by a reciprocal, which for the largest numbers would round to 0.
    weights = weights * jnp.where(weights.max() > 2.0**64, jnp.float32(2.0**-64), jnp.float32(1))
    weights = jnp.where(valid, weights / weights.max(), 1)
    return jnp.cumsum(jnp.ceil(weights * (2**30 / weights.sum())).astype(jnp.int32)), valid


def _holder(tickets: jax.Array, ticket: jax.Array) -> jax.Array:
    return jnp.searchsorted(tickets, ticket, "right", method="scan_unrolled").astype(jnp.int32)
