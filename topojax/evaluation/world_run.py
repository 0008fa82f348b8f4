"""A method's run in one world. The budget and the record are out of the method's reach."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.explorers.method import Trajectory
from topojax.core.arrays import select, side_by_side
from topojax.core.stream import wrap_key
from topojax.core.types import Int
from topojax.env.params import Params
from topojax.env.state import State
from topojax.evaluation.runner import Runner, gluing_of, has_won, is_over, permitted_starts, stopped

NEVER = 2**31 - 1


class Budget(NamedTuple):
    steps: Int
    episodes: Int


class WorldRun(NamedTuple):
    """All that a run in one world needs to go on."""

    key: jax.Array  # (2,) uint32: a Threefry key's words
    memory: object
    states: State  # (lanes,)
    steps: jax.Array  # () int32
    episodes: jax.Array  # () int32: begun
    first_stood: jax.Array  # (H, W) int32: the steps taken when a cell was first stood on, or NEVER
    first_goal: jax.Array  # () int32: likewise
    refused: jax.Array  # () int32: restarts asked for at cells that had not been stood on


def begin(runner: Runner, key: jax.Array, world: jax.Array, params: Params) -> WorldRun:
    """A run before its first episode. The worlds of `params` must all be of one size."""
    method_key, reset_key, run_key = jax.random.split(key, 3)
    gluing, zero = gluing_of(world, params), jnp.int32(0)
    return WorldRun(
        key=jax.random.key_data(run_key),
        memory=runner.method.init(method_key, gluing),
        states=stopped(runner.reset(reset_key, world, params)),
        steps=zero,
        episodes=zero,
        first_stood=jnp.full(gluing.shape, NEVER, jnp.int32),
        first_goal=jnp.int32(NEVER),
        refused=zero,
    )


def advance(
    runner: Runner, run: WorldRun, budget: Budget, stride: jax.Array, params: Params
) -> tuple[WorldRun, jax.Array]:
    """The run about `stride` steps later, and whether it has more to do.

    Where it pauses has no bearing on what happens.
    """
    began = run.steps

    def goes_on(run: WorldRun) -> jax.Array:
        playable = ~is_over(run.states).all() | (run.episodes < budget.episodes)
        content = jnp.asarray(runner.method.finished(run.memory))
        return playable & (run.steps < budget.steps) & ~content

    def until_an_episode_ends(run: WorldRun) -> WorldRun:
        run = _restart(runner, run, budget, params)
        idle = is_over(run.states)
        return jax.lax.while_loop(
            lambda run: goes_on(run) & (is_over(run.states) == idle).all(),
            lambda run: _play(runner, run, budget, params),
            run,
        )

    run = jax.lax.while_loop(
        lambda run: goes_on(run) & (run.steps - began < stride), until_an_episode_ends, run
    )
    return run, goes_on(run)


def _restart(runner: Runner, run: WorldRun, budget: Budget, params: Params) -> WorldRun:
    """Begin an episode in each lane that has none, while the budget has episodes left."""
    key, choice_key, restart_key = jax.random.split(wrap_key(run.key), 3)
    method, over = runner.method, is_over(run.states)
    starting = over & (jnp.cumsum(over, dtype=jnp.int32) <= budget.episodes - run.episodes)
    memory, wishes = run.memory, jnp.full((method.lanes, 2), -1, jnp.int32)
    if method.archive:
        memory, wishes = method.choose(memory, choice_key, starting)
    starts, known = permitted_starts(wishes, run.first_stood != NEVER, run.states.world[0], params)
    refused = starting & ~known & (wishes != -1).any(axis=1)

    def begin_at(key: jax.Array, state: State, start: jax.Array, wanted: jax.Array) -> State:
        return select(wanted, runner.env.restart(key, state, params, start=start)[0], state)

    keys = jax.random.split(restart_key, method.lanes)
    return run._replace(
        key=jax.random.key_data(key),
        memory=memory,
        refused=run.refused + refused.sum(dtype=jnp.int32),
        states=side_by_side(begin_at, keys, run.states, starts, starting),
        episodes=run.episodes + starting.sum(dtype=jnp.int32),
    )


def _play(runner: Runner, run: WorldRun, budget: Budget, params: Params) -> WorldRun:
    """One round."""
    key, play_key, learn_key = jax.random.split(wrap_key(run.key), 3)
    memory, states, trajectory = runner.play(
        run.memory, run.states, play_key, budget.steps - run.steps, params
    )
    clocks = run.steps + _clocks(trajectory)
    x, y = jnp.moveaxis(trajectory.percepts.position, -1, 0)
    stood = jnp.where(trajectory.live[:1], clocks, NEVER)
    arrivals = jnp.where(has_won(states) & trajectory.live[0], clocks[-1], NEVER)
    return run._replace(
        key=jax.random.key_data(key),
        memory=runner.method.learn(memory, learn_key, trajectory),
        states=states,
        steps=clocks[-1, -1],
        first_stood=run.first_stood.at[y, x].min(stood, mode="promise_in_bounds"),
        first_goal=jnp.minimum(run.first_goal, arrivals.min()),
    )


def _clocks(trajectory: Trajectory) -> jax.Array:
    """(rollout + 1, lanes): the round's steps before each percept, counted lane after lane."""
    taken = trajectory.percepts.steps - trajectory.percepts.steps[:1]
    return taken + (jnp.cumsum(taken[-1]) - taken[-1])[None]
