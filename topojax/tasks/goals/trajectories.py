"""The paths that a policy takes in a batch of lanes. No time limit applies to them."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy.typing as npt

from topojax import checks
from topojax.core.inputs import read_floats
from topojax.tasks.goals.task import GoalTask
from topojax.tasks.task import ParamsT, StateT

Policy = Callable[[jax.Array], npt.ArrayLike]  # (B, ...) observations -> (B, action_dim) actions


def run_policy(
    env: GoalTask[StateT, ParamsT],
    params: ParamsT,
    policy: Policy,
    start: npt.ArrayLike | StateT,
    steps: int,
) -> jax.Array:
    """Run a policy in B lanes, with no time limit and no auto-reset.

    Args:
        env: a PointMass, Macaw or RobotCube environment.
        params: its params.
        policy: maps a batch of observations to `(B, action_dim)` actions. It is called from
            Python, so it need not be traceable.
        start: the state of B lanes. PointMass and Macaw also take `(B, 2)` positions.
        steps: how many actions to take.

    Returns:
        `(B, steps + 1, state_dim)` float32: the coordinates of the start and of each later state.
    """
    env._check_params(params)
    return follow(env, params, policy, env._read_lanes(start, None, params), steps)[0]


def follow(
    env: GoalTask[StateT, ParamsT],
    params: ParamsT,
    policy: Policy,
    lanes: StateT,
    steps: int,
) -> tuple[jax.Array, jax.Array]:
    """The (B, steps + 1, state_dim) coordinates and (B, steps, action_dim) actions of a policy."""
    path, actions = [env._read_states(lanes)], []
    for _ in range(checks.integer("steps", steps, 1)):
        chosen = policy(_observe_lanes(env, lanes, params))
        actions.append(read_floats("the policy's actions", chosen, (len(path[0]), env.action_dim)))
        lanes = move_lanes(env, lanes, actions[-1], params)
        path.append(env._read_states(lanes))
    return jnp.stack(path, axis=1), jnp.stack(actions, axis=1)


def move_lanes(
    env: GoalTask[StateT, ParamsT],
    lanes: StateT,
    actions: jax.Array,
    params: ParamsT,
) -> StateT:
    """B lanes after their (B, action_dim) actions."""
    # No `jit` here: `_move` has its own, which environments with different images can share.
    return jax.vmap(env._move, in_axes=(0, 0, None))(lanes, actions, params)


@functools.partial(jax.jit, static_argnums=0)
def _observe_lanes(env: GoalTask[StateT, ParamsT], lanes: StateT, params: ParamsT) -> jax.Array:
    return jax.vmap(env._observe, in_axes=(0, None))(lanes, params)
