"""The gridworld's own `transition`, `begin` and `observe`, on draws that the host has made."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank import Bank
from topojax.core.arrays import select
from topojax.core.stream import wrap_key
from topojax.core.types import PyTree
from topojax.env.entering import enter_world
from topojax.env.environment import Env
from topojax.env.episodes import Opening, begin, blank_state
from topojax.env.factory import compile_env
from topojax.env.mechanics.clowns import Clowns
from topojax.env.mechanics.seasons import Seasons
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.rewards import Earnings
from topojax.env.rules import built_ins, find_mechanic, lane_for, starts_at_home, terrain_of
from topojax.env.state import State
from topojax.env.transition import draw_noise, transition
from topojax.stats.lanes import doors_opened
from topojax.worlds.codes import Cell
from topojax_gym_bridge.device import Device, find_device, portable, require_unforked
from topojax_gym_bridge.topogym.packing import packed_size, unpack
from topojax_gym_bridge.topogym.tables import Tables

Number = TypeVar("Number")
WAIT, STEP, BEGIN, BEGIN_LIFE = range(4)  # commands; a new life forgets the clowns' payments


class Orders(NamedTuple, Generic[Number]):
    """What a lane is to do. Packed, it is followed by a move for each clown."""

    command: Number
    action: Number
    slip: Number
    world: Number
    heading: Number
    winter: Number
    x: Number  # of a teleport; -1 for the usual start
    y: Number
    stream: Number
    stride: Number


class Report(NamedTuple, Generic[Number]):
    """Where a lane stands and what it earned. Packed, it is followed by the clowns' choices."""

    x: Number
    y: Number
    steps: Number
    doors: Number  # opened in this episode
    at_goal: Number
    terminated: Number
    entered: Number  # the cell moved to, before any wormhole
    cell: Number  # the cell stood on
    refused: Number  # `start_fn` has named no free cell
    whole: Number  # and the other parts of `Earnings`
    timed: Number
    hundredths: Number
    thousandths: Number
    other: Number


ORDERS, REPORT = len(Orders._fields), len(Report._fields)
EARNED = slice(Report._fields.index("whole"), REPORT)  # the `Earnings` of a `Report`


class Kernel:
    """A bank's tables, which go to the device at the first call. It never changes."""

    def __init__(self, bank: Bank, options: Options, device: Device) -> None:
        self.bank, self.options, self.device = bank, options, device
        env, self._params = compile_env(bank, options)
        own = len(built_ins(env)) < len(env.mechanics)
        # A user's code may read the visits or the chance. Otherwise the bridge keeps both.
        self.custom = own or not starts_at_home(env) or bool(env.reward_fn or env.observation_fn)
        self.env = env if self.custom else dataclasses.replace(env, track="none")
        self.counts_new_cells = env.reward_mode == "coverage" and not self.custom
        self.like, paid, self.clowns = _outline(self.env, self._params)
        self.pays, self.state_size = (
            tuple(part is not None for part in paid),
            packed_size(self.like),
        )
        self._horizons = np.asarray(self._params.tables.horizon)  # type: ignore[union-attr]
        self._placed = False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Kernel, (self.bank, self.options, portable(self.device))

    def __deepcopy__(self, memo: dict[int, object]) -> "Kernel":
        return self

    @property
    def on_cpu(self) -> bool:
        return portable(self.device) == "cpu"

    @property
    def params(self) -> Params:
        """The params on the device. It raises if this process cannot have one."""
        require_unforked()
        if not self._placed:
            self._params, self._placed = (
                jax.device_put(self._params, find_device(self.device)),
                True,
            )
        return self._params

    @functools.cached_property
    def tables(self) -> Tables:
        """`params`, in the form in which a call takes them faster."""
        return Tables.of(self.params, self.device)

    @functools.cached_property
    def identity(self) -> object:
        """Equal for kernels of the same worlds and options."""
        return self.options, [world.digest() for world in self.bank.worlds]

    def horizon(self, world: int, state: State | None) -> int:
        """The steps that the episode of a lane in that world of the bank may take."""
        from_start = None if state is None else state.start_horizon
        return int(self.options.max_steps or from_start or self._horizons[world])

    def state(self, words: np.ndarray | list[int]) -> State:
        """One lane's packed state, as NumPy arrays."""
        return unpack(np.asarray(words, np.int32), self.like)


def earnings(parts: tuple[int, ...] | np.ndarray, pays: Sequence[bool]) -> Earnings[PyTree]:
    """For `as_float64`: the `EARNED` fields of a `Report`, without those that are not paid."""
    whole, timed, hundredths, thousandths, other = [
        parts[k] if paid else None for k, paid in enumerate(pays)
    ]
    if other is not None:
        other = np.asarray(other, np.int32).view(np.float32).astype(float)[()]
    return Earnings(whole, timed, hundredths, thousandths, other)


def obey(
    given: jax.Array, state: State, params: Params, env: Env, only_steps: bool = False
) -> tuple[State, list[jax.Array]]:
    """One lane's state after the packed orders `given`, and the parts of its packed `Report`."""
    orders = Orders(*given[:ORDERS])
    orders = orders._replace(command=jnp.int32(STEP)) if only_steps else orders
    steps, begins = orders.command == STEP, orders.command >= BEGIN
    noise = draw_noise(wrap_key(jnp.zeros(2, jnp.uint32)), state, params, env)
    noise = noise._replace(slip=orders.slip if env.slip else None, picks=list(given[ORDERS:]))
    moved, outcome = transition(state, orders.action, noise, params, env)
    state, allowed = _open(select(steps, moved, state), orders, params, env)

    terrain, clowns = terrain_of(state, params, env), find_mechanic(env, Clowns)
    cell = terrain.geometry.cell(*state.xy)
    report = Report(
        *state.xy,
        state.steps,
        doors_opened(state, params, env),
        jnp.where(steps, outcome.at_goal, terrain.kind(*state.xy) == Cell.GOAL),
        steps & outcome.terminated,
        jnp.where(steps, terrain.geometry.cell(*outcome.entered), cell),
        cell,
        begins & jnp.logical_not(allowed),
        *(jnp.int32(0) if part is None else jnp.where(steps, part, 0) for part in outcome.earned),
    )
    return state, [
        *report,
        *(clowns.choices(lane_for(clowns, state, params, env)) if clowns else ()),
    ]


def _open(
    state: State, orders: Orders[jax.Array], params: Params, env: Env
) -> tuple[State, PyTree]:
    begins = orders.command >= BEGIN
    stream, stride = (word.astype(jnp.uint32) for word in (orders.stream, orders.stride))
    state = select(begins, state._replace(stream=stream, stride=stride), state)
    state = enter_world(state, orders.world, params, begins)
    seasons = find_mechanic(env, Seasons)
    opening = Opening(orders.heading, None, {seasons.name: orders.winter != 0} if seasons else {})
    usual, allowed = begin(state, opening, params, env, forget=True)
    opening = opening._replace(start=select(orders.x < 0, usual.xy, (orders.x, orders.y)))
    if state.mechanics:  # they may outlast an episode
        lasting = begin(state, opening, params, env, forget=False, when=begins)[0]
        state = select(orders.command == BEGIN_LIFE, state, lasting)
        begins = orders.command == BEGIN_LIFE
    return begin(state, opening, params, env, forget=True, when=begins)[0], allowed | (
        orders.x >= 0
    )


@functools.partial(jax.jit, static_argnums=0)
def _first_step(env: Env, params: Params) -> PyTree:
    zero = jnp.uint32(0)
    state = enter_world(blank_state(zero, zero), jnp.int32(0), params)
    state = begin(state, Opening(), params, env, forget=True)[0]
    noise = draw_noise(wrap_key(jnp.zeros(2, jnp.uint32)), state, params, env)
    clowns = find_mechanic(env, Clowns)
    choices = clowns.choices(lane_for(clowns, state, params, env)) if clowns else []
    return state, transition(state, jnp.int32(0), noise, params, env)[1].earned, choices


def _outline(env: Env, params: Params) -> tuple[State, Earnings[PyTree], int]:
    """The shapes of a state and of a step's earnings, and the number of clowns."""
    state, earned, choices = _first_step.eval_shape(env, params)
    return state, earned, len(choices)


def outline_of(env: Env, params: Params) -> State:
    return _outline(env, params)[0]
