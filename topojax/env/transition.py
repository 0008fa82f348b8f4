"""The rules of one step. Noise is an argument, so lanes and the bridge share this one function."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp

from topojax.bank.packing import unpack_place
from topojax.bank.phases import SOLID
from topojax.core import stream
from topojax.core.arrays import after, once, select
from topojax.core.types import Flag, Key, TreeT
from topojax.env.actions import FORWARD, TURN_LEFT
from topojax.env.effects import one_number, read_effect, read_flag
from topojax.env.mechanics.mechanic import BuiltIn, Mechanic, Move
from topojax.env.params import Params
from topojax.env.rewards import Earnings, as_float32, earnings_for
from topojax.env.rules import Rules, lane_for, terrain_of
from topojax.env.state import MIRRORED, Place, State, make_pose, place_of
from topojax.env.terrain import Terrain, present
from topojax.worlds.codes import UP
from topojax.worlds.routes import FOURWAY_HEADINGS

Number = TypeVar("Number")
_FOURWAY = sum(heading << 2 * action for action, heading in enumerate(FOURWAY_HEADINGS))


class Noise(NamedTuple):
    """All the chance in one step."""

    bits: jax.Array  # () uint32, from which mechanics draw
    slip: jax.Array | None = None  # () int32: the action that replaces the agent's, or -1
    picks: Sequence[jax.Array] | None = None  # the clowns' moves, in place of their own draws


class Outcome(NamedTuple):
    """What happened in one step."""

    at_goal: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    entered: Place  # the cell moved to, before any teleport
    earned: Earnings[jax.Array]
    valid: Flag  # no mechanic of the user's gave a bad value


@jax.named_scope("rule.noise")
def draw_noise(key: Key, state: State, params: Params, rules: Rules) -> Noise:
    # The lane's own stream and clock join the key, so that a reused key does not repeat the noise.
    bits = stream.key_bits(key) ^ stream.bits(state.stream + state.steps.astype(jnp.uint32), 3)
    if not rules.slip:
        return Noise(bits)
    slips = stream.unit(stream.bits(bits, 0)) < present(params.p_slip)
    actions = 3 if rules.actions == "egocentric" else 4
    return Noise(bits, jnp.where(slips, stream.below(stream.bits(bits, 1), actions), -1))


def transition(
    state: State,
    action: jax.Array,
    noise: Noise,
    params: Params,
    rules: Rules,
    acts: Flag = True,
    *,
    stays: jax.Array | None = None,
    goal: jax.Array | None = None,
) -> tuple[State, Outcome]:
    """One step, without auto-reset. Unless the agent `acts`, only the clock moves.

    An agent that `stays` keeps still while the world goes on. `goal` is a packed place that counts
    instead of the world's own.
    """
    before, moves = state, acts if stays is None else acts & ~stays
    state, move = walk(state, slip(action, noise), moves, noise, params, rules)
    move = move._replace(acts=acts)
    state = state._replace(steps=state.steps + 1)
    entered = state.xy
    state, fatal, paid, valid = apply_mechanics(state, move, noise, params, rules)
    if valid is not True:
        state, entered = select(
            valid, (state, entered), (before._replace(steps=state.steps), before.xy)
        )
        acts, fatal = acts & valid, fatal & valid
        paid = jax.tree.map(lambda part: jnp.where(valid, part, 0), paid)
    terrain = terrain_of(state, params, rules)
    state, discovered = visit(state, entered, terrain, rules)
    state, lured = lure(state, acts, terrain)

    arrived = place_of(state.pose) == (terrain.goal if goal is None else goal)
    at_goal = arrived & rules.goal & acts & ~fatal
    terminated = fatal | (at_goal & rules.goal_ends_episode)
    earned = earnings_for(rules.reward_mode, at_goal, discovered, lured)
    earned = earned._replace(thousandths=paid.thousandths, other=paid.other)
    earned = jax.tree.map(lambda part: jnp.where(fatal, 0, part), earned)
    if rules.reward_fn is not None:
        reward = as_float32(earned, state.steps, terrain.horizon)
        given = rules.reward_fn(before, action, state, reward, params)
        earned = Earnings(other=one_number("reward_fn", given))
    truncated = out_of_time(terminated, state.steps, terrain.horizon)
    return state, Outcome(at_goal, terminated, truncated, entered, earned, valid)


def out_of_time(terminated: Number, steps: Number, horizon: Number) -> Number:
    """Whether a step truncates its episode; of arrays or of Python's numbers."""
    return (steps >= horizon) > terminated  # type: ignore[operator]


def slip(action: jax.Array, noise: Noise) -> jax.Array:
    return action if noise.slip is None else jnp.where(noise.slip >= 0, noise.slip, action)


@jax.named_scope("rule.walk")
def walk(
    state: State, action: jax.Array, acts: Flag, noise: Noise, params: Params, rules: Rules
) -> tuple[State, Move]:
    """Turn, walk or bump."""
    terrain = terrain_of(state, params, rules)
    wanted = once(_wanted_pose(state, action, acts, terrain, rules))
    target = unpack_place(place_of(wanted))
    ahead = terrain.kind(*target)
    wall, hole, barrier = (ahead == kind for kind in SOLID)
    blocked = wall | hole | barrier
    for mechanic in rules.mechanics:
        lane = lane_for(mechanic, state, params, rules, noise.bits)
        blocked |= read_flag(mechanic, "blocks", mechanic.blocks(lane, jnp.stack(target)))
    blocked &= place_of(wanted) != place_of(state.pose)
    pose = once(jnp.where(blocked, state.pose, wanted))
    underfoot = once(terrain.kind(*unpack_place(place_of(pose))))
    move = Move(state, action, jnp.stack(target), blocked, acts, ahead, underfoot, noise.picks)
    return state._replace(pose=pose, steps=after(wanted, state.steps)), move


def _wanted_pose(
    state: State, action: jax.Array, acts: Flag, terrain: Terrain, rules: Rules
) -> jax.Array:
    """The pose that the action leads to if nothing stands in the way."""
    if rules.actions == "egocentric":
        heading, walks = state.heading, (action == int(FORWARD)) & acts
        turn = jnp.where((action == int(TURN_LEFT)) ^ state.mirrored, jnp.int32(3), 1)
        turned = jnp.where(~walks & acts, state.pose & ~3 | (heading + turn) & 3, state.pose)
    else:
        heading, walks, turned = _FOURWAY >> 2 * (action & 3) & 3, jnp.asarray(acts), state.pose

    ahead = terrain.geometry.ahead(*state.xy, heading)
    frame = state.frame
    if rules.actions == "egocentric":
        frame ^= jnp.where(ahead.flipped, MIRRORED, 0)
    return jnp.where(walks & ahead.inside, make_pose(ahead.x, ahead.y, frame), turned)


def apply_mechanics(
    state: State, move: Move, noise: Noise, params: Params, rules: Rules
) -> tuple[State, jax.Array, Earnings[jax.Array], Flag]:
    """Each mechanic in turn; also whether any was fatal, what they paid, and if all was valid."""
    valid: Flag = True
    fatal, thousandths, others = jnp.bool_(False), [], []
    for mechanic in rules.mechanics:
        lane = lane_for(mechanic, state, params, rules, noise.bits)
        with jax.named_scope(f"rule.{mechanic.name}"):
            effect = mechanic.step(lane, move)
        if not isinstance(mechanic, BuiltIn):
            effect, allowed = read_effect(effect, mechanic, lane, move.acts, params, rules)
            valid &= allowed
        fatal |= effect.fatal
        if effect.own is not None:
            own = select(move.acts, _like(lane.own, effect.own, mechanic), lane.own)
            state = state._replace(mechanics=state.mechanics | {mechanic.name: own})
        if effect.position is not None:
            arrival = make_pose(effect.position[0], effect.position[1], UP)
            state = state._replace(
                pose=once(jnp.where(effect.teleport & move.acts, arrival, state.pose))
            )
            move = move._replace(underfoot=lane.terrain.kind(*state.xy))
        if effect.thousandths is not None:
            thousandths.append(jnp.where(move.acts, effect.thousandths, 0))
        if effect.reward is not None:
            others.append(jnp.where(move.acts, effect.reward, 0))
    totals = (sum(parts[1:], parts[0]) if parts else None for parts in (thousandths, others))
    return state, fatal, Earnings(None, None, None, *totals), valid


@jax.named_scope("rule.visit")
def visit(
    state: State, entered: Place, terrain: Terrain, rules: Rules
) -> tuple[State, jax.Array | None]:
    """Note the visit, and say whether the agent ends on a cell new to the episode."""
    visits, geometry = state.visits, terrain.geometry
    if visits is None:
        return state, None
    if any(mechanic.may_teleport for mechanic in rules.mechanics):
        known = visits.episode.has(geometry.cell(*state.xy))
        visits = visits.added(*entered, geometry)[0].added(*state.xy, geometry)[0]
        return state._replace(visits=visits), ~known
    visits, discovered = visits.added(*state.xy, geometry)
    return state._replace(visits=visits), discovered


@jax.named_scope("rule.lure")
def lure(state: State, acts: Flag, terrain: Terrain) -> tuple[State, jax.Array | None]:
    """The deceptive reward's drop in distance since the last cell that had one: ice has none.

    As in TopoGym, a start that has none, with the goal behind a wormhole, is never lured.
    """
    if state.lure is None:
        return state, None
    was, now = state.lure, terrain.lure(*state.xy)
    now = jnp.where((now >= 0) & (was >= 0) & acts, now, was)
    return state._replace(lure=now), was - now


def _like(old: TreeT, new: TreeT, mechanic: Mechanic) -> TreeT:
    new = jax.tree.map(jnp.asarray, new)
    try:
        chex.assert_trees_all_equal_shapes_and_dtypes(old, new)
    except AssertionError as error:
        raise ValueError(
            f"{type(mechanic).__name__}.step must return a state like that of its begin: {error}"
        ) from None
    return new
