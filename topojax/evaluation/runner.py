"""A method's rounds while it learns. Only `Percept`s and rewards cross over to it."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import ACTIONS, Method, Percept, Trajectory, perceive
from topojax.core import stream
from topojax.core.arrays import select, side_by_side
from topojax.core.specs import describe
from topojax.core.types import Flag, Int, Key, PyTree, TreeT
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.state import State
from topojax.env.terrain import BankTerrain, present


def is_over(states: State) -> jax.Array:
    """(lanes,) bool: the episode has ended."""
    return present(states.ending)[:, :2].any(axis=1)


def has_won(states: State) -> jax.Array:
    """(lanes,) bool: it has ended at the goal."""
    return present(states.ending)[:, 2]


def stopped(states: State, where: Flag = True) -> State:
    """The lanes, with those `where` says out of time."""
    return states._replace(ending=present(states.ending).at[:, 1].max(where))


@functools.partial(jax.jit, static_argnums=2)
def gluing_of(world: Int, params: Params, size: tuple[int, int] | None = None) -> Gluing:
    """The world's `size` is needed only if those of `params` differ."""
    _, _, x_rule, y_rule = map(jnp.asarray, BankTerrain(jnp.asarray(world), params).geometry)
    return Gluing(x_rule, y_rule, *(size or params.extent))


def draws_of(method: Method, key: Key) -> jax.Array:
    """(rollout, lanes) in [0, 1), from the cheap stream: Threefry would cost more than the step."""
    high, low = jax.random.key_data(key)
    counters = jnp.arange(method.rollout * method.lanes, dtype=jnp.uint32).reshape(-1, method.lanes)
    return stream.unit(stream.bits(stream.bits(low + counters, 0) ^ high, 1))


def checked_act(
    method: Method, memory: TreeT, percept: Percept, draw: jax.Array
) -> tuple[TreeT, jax.Array]:
    memory, action = method.act(memory, percept, draw)
    if jnp.shape(action) != draw.shape or jnp.result_type(action).kind not in "iu":
        raise ValueError(
            f"{type(method).__name__}.act must return an action from 0 to {ACTIONS - 1} for each "
            f"lane, of shape {draw.shape}; got {describe(action)}"
        )
    return memory, action


def permitted_starts(
    wishes: jax.Array, stood: jax.Array, world: jax.Array, params: Params
) -> tuple[jax.Array, jax.Array]:
    """Each wish if its cell has been `stood` on, or else the world's start; and whether it has."""
    x, y = wishes.T
    known = stood.at[y, x].get(mode="fill", fill_value=False, wrap_negative_indices=False)
    own = jnp.stack(BankTerrain(world, params).start)[None]
    return jnp.where(known[:, None], wishes, own), known


@dataclasses.dataclass(frozen=True)
class Runner:
    """A method and an environment: frozen and hashable, so a static argument under jit."""

    method: Method
    env: Env

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: jax.Array, worlds: jax.Array, params: Params) -> State:
        """Each lane at the start of its world, of one or `(lanes,)` `worlds`."""
        lanes = self.method.lanes
        return side_by_side(
            lambda key, world: self.env.reset(key, params, world=world)[0],
            jax.random.split(key, lanes),
            jnp.broadcast_to(worlds, lanes),
        )

    def perceive(self, states: State, params: Params) -> PyTree:
        seen = side_by_side(lambda state: perceive(state, params, self.env), states)
        return seen if self.method.reads_textures else Percept(*seen[:4])

    def play(
        self, memory: TreeT, states: State, key: Key, allowance: Int, params: Params
    ) -> tuple[TreeT, State, Trajectory]:
        """One round, in which the lanes together take at most `allowance` steps."""
        method = self.method
        playing = (~is_over(states)).astype(jnp.int32)
        quota = allowance - (jnp.cumsum(playing) - playing) * method.rollout

        def move(state: State, action: jax.Array, live: jax.Array) -> tuple:
            # The lane's own stream and clock vary the noise, so one key serves the round.
            moved, ts = self.env.step(key, state, action, params)
            return select(live, moved, state), jnp.where(live, ts.reward, 0), live & ts.terminated

        def step(carry: tuple[TreeT, State], inputs: tuple) -> tuple[tuple[TreeT, State], tuple]:
            (memory, states), (clock, draw) = carry, inputs
            memory, action = checked_act(method, memory, self.perceive(states, params), draw)
            live = ~is_over(states) & (clock < quota)
            after, reward, terminated = side_by_side(move, states, action, live)
            return (memory, after), (states, action, reward, terminated, live)

        clocks, draws = jnp.arange(method.rollout, dtype=jnp.int32), draws_of(method, key)
        (memory, states), taken = jax.lax.scan(step, (memory, states), (clocks, draws))
        history = jax.tree.map(lambda a, b: jnp.concatenate([a, b[None]]), taken[0], states)
        percepts = jax.vmap(self.perceive, (0, None))(history, params)
        return memory, states, Trajectory(percepts, *taken[1:])
