"""Checks of what a user's own rules return. A wrong type raises, and a wrong value is flagged."""

import jax
import jax.numpy as jnp

from topojax.bank.phases import SOLID
from topojax.core.arrays import select
from topojax.core.specs import describe
from topojax.core.types import Flag
from topojax.env.mechanics.mechanic import Effect, Lane, Mechanic
from topojax.env.params import Params
from topojax.env.rules import Rules, built_ins, lane_for


def read_effect(
    effect: Effect, mechanic: Mechanic, lane: Lane, acts: Flag, params: Params, rules: Rules
) -> tuple[Effect, Flag]:
    """`effect` without any bad teleport, and whether it is valid. It counts if the agent `acts`."""
    name = type(mechanic).__name__
    if not isinstance(effect, Effect):
        raise ValueError(f"{name}.step must return an Effect, got {effect!r:.60}")
    valid: Flag = True
    effect = effect._replace(fatal=read_flag(mechanic, "fatal", effect.fatal) & acts)
    if effect.reward is not None:
        reward = one_number(mechanic.name, effect.reward)
        effect, valid = effect._replace(reward=reward), jnp.isfinite(reward)
    if effect.teleport is not False:
        if not mechanic.may_teleport:
            raise ValueError(f"{name} teleports, so its may_teleport must be True")
        position, free = _read_position(name, effect.position, lane, params, rules)
        wanted = read_flag(mechanic, "teleport", effect.teleport)
        effect = effect._replace(teleport=wanted & free, position=position)
        valid &= free | jnp.logical_not(wanted)
    else:
        effect = effect._replace(position=None)
    return effect, True if valid is True else valid | jnp.logical_not(acts)


def read_flag(mechanic: Mechanic, name: str, flag: Flag) -> Flag:
    if isinstance(flag, bool):
        return flag
    if flag is None or jnp.shape(flag) != ():
        raise ValueError(
            f"{type(mechanic).__name__} must give one truth value for {name}, got {describe(flag)}"
        )
    return jnp.asarray(flag, bool)


def one_number(source: str, reward: jax.typing.ArrayLike) -> jax.Array:
    if reward is None or jnp.shape(reward) != ():
        raise ValueError(f"{source} must give one number as the reward, got {reward!r:.80}")
    return jnp.asarray(reward, jnp.float32)


def _read_position(
    name: str, given: jax.Array | None, lane: Lane, params: Params, rules: Rules
) -> tuple[jax.Array, jax.Array]:
    """A cell of the world, `(2,)` int32; and whether it is `given`, and could be walked into."""
    cell = None if given is None else jnp.asarray(given)
    if cell is None or cell.shape != (2,) or not jnp.issubdtype(cell.dtype, jnp.integer):
        raise ValueError(
            f"{name} must teleport to a position of two integers (x, y), got "
            f"{None if cell is None else describe(cell)}"
        )
    x, y = cell.astype(jnp.int32)
    inside = lane.terrain.geometry.holds(x, y)
    x, y = select(inside, (x, y), lane.state.xy)
    cell, kind = jnp.stack([x, y]), lane.terrain.kind(x, y)
    free = inside
    for solid in SOLID:
        free &= kind != solid
    for mechanic in built_ins(rules):  # a bump door that is still shut
        free &= jnp.logical_not(
            mechanic.blocks(lane_for(mechanic, lane.state, params, rules), cell)
        )
    return cell, free
