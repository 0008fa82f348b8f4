"""Rewards. Each is one division of integers, so it is the float32 nearest to the true value."""

import jax
import jax.numpy as jnp

from topojax.env.clowns import REMAINDER
from topojax.env.params import Params, look_up
from topojax.env.rules import Rules
from topojax.env.state import State
from topojax.env.transition import Outcome


def reward_for(outcome: Outcome, state: State, params: Params, rules: Rules) -> jax.Array:
    """() float32, for the step that led to `state`."""
    mode, clowns = rules.reward_mode, rules.mechanics.clowns
    if mode == "none":
        return jnp.float32(0)
    earned = (outcome.discovered if mode == "coverage" else outcome.at_goal) & ~outcome.fatal
    whole = earned.astype(jnp.float32)
    if mode in ("sparse", "coverage") and not clowns:
        return whole

    horizon = look_up(params.tables.horizon, state.world).astype(jnp.float32)
    parts = 1000 if clowns else 100 if mode == "deceptive" else 10
    # XLA turns division by a constant into a less exact product; `sign` keeps this 1 opaque.
    scale = horizon if mode == "goal" else jnp.sign(horizon)
    amount = whole * parts * scale
    if mode == "goal":
        amount -= whole * (9 * parts // 10) * state.steps.astype(jnp.float32)
    if mode == "deceptive":
        amount += outcome.lured.astype(jnp.float32) * (parts // 100)
    if clowns:
        amount += (outcome.paid == 1).astype(jnp.float32) * scale
    reward = amount / (parts * scale)
    if clowns:
        reward += (outcome.paid == 2).astype(jnp.float32) * REMAINDER
    return jnp.where(outcome.fatal, 0, reward)
