"""The one place where a method meets an environment. Only `Percept`s and rewards cross over."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.explorers.method import (
    ACTIONS,
    VIEW_RADIUS,
    Method,
    Percept,
    Trajectory,
    perceive,
)
from topojax.bank import Bank
from topojax.core import stream
from topojax.core.arrays import select
from topojax.core.types import Flag, Int, PyTree
from topojax.env.environment import Env
from topojax.env.factory import compile_env
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.state import State
from topojax.env.terrain import present


class Frozen(NamedTuple):
    """Totals over the episodes of a frozen evaluation."""

    goals: PyTree  # () int32
    reward: PyTree  # () float32
    cells: PyTree  # () int32: distinct cells stood on


def benchmark_env(bank: Bank) -> tuple[Env, Params]:
    """The published protocol: egocentric actions, sparse reward and no slip. Params are NumPy's."""
    return compile_env(bank, Options(view_radius=VIEW_RADIUS, autoreset=False, next_world="same"))


def by_size(bank: Bank) -> list[list[int]]:
    """The indices of the worlds of each size."""

    def size(index: int) -> tuple[int, int]:
        return bank.world(index).size

    return [list(same) for _, same in itertools.groupby(sorted(range(len(bank)), key=size), size)]


def side_by_side(function: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    """`vmap`; but a batch of one runs as it is, so that its loops and branches stay real."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    outputs = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
    return jax.tree.map(lambda leaf: leaf[None], outputs)


def is_over(states: State) -> jax.Array:
    """(lanes,) bool: the episode has ended."""
    return present(states.ending)[:, :2].any(axis=1)


def has_won(states: State) -> jax.Array:
    """(lanes,) bool: it has ended at the goal."""
    return present(states.ending)[:, 2]


def stopped(states: State, where: Flag = True) -> State:
    """The lanes, with those `where` says out of time."""
    return states._replace(ending=present(states.ending).at[:, 1].max(where))


def _uniform(key: jax.Array, counters: jax.Array) -> jax.Array:
    """A draw for each counter, from the cheap stream: Threefry would cost more than the step."""
    high, low = jax.random.key_data(key)
    return stream.unit(stream.bits(stream.bits(low + counters, 0) ^ high, 1))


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
        self, memory: PyTree, states: State, key: jax.Array, allowance: Int, params: Params
    ) -> tuple[PyTree, State, Trajectory]:
        """One round, in which the lanes together take at most `allowance` steps."""
        method = self.method
        playing = (~is_over(states)).astype(jnp.int32)
        quota = allowance - (jnp.cumsum(playing) - playing) * method.rollout

        def move(state: State, action: jax.Array, live: jax.Array) -> tuple[PyTree, ...]:
            # The lane's own stream and clock vary the noise, so one key serves the round.
            moved, ts = self.env.step(key, state, action, params)
            return select(live, moved, state), jnp.where(live, ts.reward, 0), live & ts.terminated

        def step(carry: tuple[PyTree, State], inputs: PyTree) -> tuple[PyTree, PyTree]:
            (memory, states), (clock, draw) = carry, inputs
            memory, action = method.act(memory, self.perceive(states, params), draw)
            if jnp.shape(action) != draw.shape:
                raise ValueError(
                    f"{type(method).__name__}.act must return an action from 0 to {ACTIONS - 1} "
                    f"for each lane, of shape {draw.shape}; got shape {jnp.shape(action)}"
                )
            live = ~is_over(states) & (clock < quota)
            after, reward, terminated = side_by_side(move, states, action, live)
            return (memory, after), (states, action, reward, terminated, live)

        counters = jnp.arange(method.rollout * method.lanes, dtype=jnp.uint32)
        draws = _uniform(key, counters.reshape(method.rollout, method.lanes))
        clocks = jnp.arange(method.rollout, dtype=jnp.int32)
        (memory, states), (past, *record) = jax.lax.scan(step, (memory, states), (clocks, draws))
        history = jax.tree.map(lambda a, b: jnp.concatenate([a, b[None]]), past, states)
        percepts = jax.vmap(self.perceive, (0, None))(history, params)
        return memory, states, Trajectory(percepts, *record)

    def evaluate(
        self, memory: PyTree, key: jax.Array, world: jax.Array, episodes: jax.Array, params: Params
    ) -> Frozen:
        """Episodes from the start of a fresh world, each acted from `memory` as it is now."""
        lanes, (width, height) = self.method.lanes, params.extent

        def one_round(carry: tuple[PyTree, ...]) -> tuple[PyTree, ...]:
            memory, states, key, stood = carry
            key, round_key = jax.random.split(key)
            allowance = lanes * self.method.rollout
            memory, states, trajectory = self.play(memory, states, round_key, allowance, params)
            x, y = jnp.moveaxis(trajectory.percepts.position, -1, 0)
            return memory, states, key, stood.at[y, x].set(True, mode="promise_in_bounds")

        def one_wave(wave: jax.Array, totals: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            goals, reward, stood = totals
            reset_key, play_key = jax.random.split(jax.random.fold_in(key, wave))
            spare = wave * lanes + jnp.arange(lanes, dtype=jnp.int32) >= episodes
            start = memory, stopped(self.reset(reset_key, world, params), spare), play_key, stood
            _, states, _, stood = jax.lax.while_loop(
                lambda carry: ~is_over(carry[1]).all(), one_round, start
            )
            goals += has_won(states).sum(dtype=jnp.int32)
            return goals, reward + states.episode_return.sum(), stood

        totals = jnp.int32(0), jnp.float32(0), jnp.zeros((height, width), bool)
        goals, reward, stood = jax.lax.fori_loop(
            jnp.int32(0), -(-episodes // lanes), one_wave, totals
        )
        return Frozen(goals, reward, stood.sum(dtype=jnp.int32))
