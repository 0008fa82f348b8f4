"""How a lane comes to be in a world: one drawn from the bank, or a new level."""

import functools

import jax
import jax.numpy as jnp

from topojax.core import stream
from topojax.core.arrays import select
from topojax.core.loops import over_all_lanes
from topojax.core.types import Flag, Key
from topojax.core.weights import draw_weighted, holder_of, tickets_of
from topojax.env.params import Params
from topojax.env.renewal import new_level, renew_levels
from topojax.env.rules import Rules, horizon_follows_start
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.levels.boards import MARGIN
from topojax.levels.level import Level
from topojax.levels.samplers import traced_once
from topojax.levels.tables import Candidate, Needs, tabulate
from topojax.levels.validity import read_level

_WORLD_DRAW = 0  # a salt of the lane's stream


def draw_world(state: State, params: Params) -> tuple[jax.Array, Flag]:
    """A world by the lane's stream, and whether `world_weights` are a distribution."""
    draw = stream.bits(state.stream, _WORLD_DRAW)
    if params.world_weights is None:
        return stream.below(draw, params.num_worlds), True
    tickets, valid = tickets_of(params.world_weights)
    return draw_weighted(draw, tickets), valid


def spread_worlds(key: Key, params: Params, episodes: int) -> jax.Array:
    """(episodes,) int32: worlds in an order of chance, each as near to its share as can be."""
    order_key, offset_key = jax.random.split(key)
    order = jax.random.permutation(order_key, jnp.arange(params.num_worlds, dtype=jnp.int32))
    if params.world_weights is None:
        return order[jnp.arange(episodes) % len(order)]
    tickets = tickets_of(jnp.asarray(params.world_weights)[order])[0]
    places = (jnp.arange(episodes) + jax.random.uniform(offset_key)) / episodes
    drawn = jnp.minimum((places * tickets[-1]).astype(int), tickets[-1] - 1)
    return order[holder_of(drawn, tickets)]


def enter_world(state: State, world: jax.Array, params: Params, when: Flag = True) -> State:
    """The lane in `world` of the bank where `when` holds, before its episode begins."""
    entered = state._replace(world=world, bank=jnp.asarray(present(params.tables).tag))
    return entered if when is True else select(when, entered, state)


def enter_level(
    state: State, level: Level | None, params: Params, rules: Rules
) -> tuple[State, Flag]:
    """The lane in `level`, or in a new one, before its episode begins; and whether it is valid."""
    sampler = present(params.sampler)
    if level is None:
        level, tables = traced_once(new_level, sampler, 0)(
            _needs(rules), state.stream, state.stride, sampler._clipped()
        )
    else:
        given = Candidate.given(*read_level(level, sampler.spec), sampler.spec)
        level, tables = given.level, tabulate(given, sampler.spec, _needs(rules))
    return state._replace(level=level, level_tables=tables), tables.playable


@jax.named_scope("rule.next_world")
def enter_next(state: State, params: Params, rules: Rules, when: Flag) -> tuple[State, Flag]:
    """The lane in another world where `when` holds, and whether the draw was as asked."""
    if params.tables is not None:
        world, valid = draw_world(state, params)
        return enter_world(state, world, params, when), valid
    renew = over_all_lanes(functools.partial(renew_levels, _needs(rules)))
    level, tables = renew(
        (state.level, state.level_tables),
        when,
        state.stream,
        state.stride,
        present(params.sampler)._clipped(),
    )
    world = state.world + jnp.asarray(when).astype(jnp.int32)
    return state._replace(world=world, level=level, level_tables=tables), True


def _needs(rules: Rules) -> Needs:
    return Needs(
        goal=rules.goal,
        egocentric=rules.actions == "egocentric",
        views=rules.obs_mode in ("local", "dict", "rgb") and rules.view_radius <= MARGIN,
        routes=rules.privileged,
        starts=rules.start == "random",
        horizons=horizon_follows_start(rules),
        lure=rules.reward_mode == "deceptive",
    )
