"""The one compiled call of a gridworld: its own rules, on draws that the host has made.

A call costs by the number of its arrays, so the integers of all lanes are packed into one, with a
column for each. In go a state, a `Command` and the move that each clown picks. Out come the next
state, a `Report` and the number of moves that each clown has.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank import Bank
from topojax.bank.packing import stack_padded
from topojax.core.arrays import select
from topojax.core.stream import wrap_key
from topojax.core.types import Array, Flag
from topojax.env.entering import enter_world
from topojax.env.environment import Env
from topojax.env.episodes import Opening, begin, blank_state
from topojax.env.factory import compile_env
from topojax.env.mechanics.clowns import Clowns
from topojax.env.mechanics.seasons import Seasons
from topojax.env.observations import observe, texture_bits
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.rewards import Earnings
from topojax.env.rules import built_ins, find_mechanic, lane_for, starts_at_home, terrain_of
from topojax.env.state import State
from topojax.env.transition import draw_noise, slip, transition
from topojax.stats.lanes import doors_opened
from topojax.stats.sightings import ViewCells, in_sight
from topojax.worlds.codes import WAVE_STEPS, Cell
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.device import Device, find_device, portable, require_unforked
from topojax_gym_bridge.spaces import Obs

Number = TypeVar("Number")
Structure: TypeAlias = jax.tree_util.PyTreeDef  # type: ignore[name-defined]
WAIT, STEP, BEGIN, BEGIN_LIFE = range(4)  # a new life also forgets the clowns' payments


class Aim(NamedTuple):
    """What an episode is played for, where that is not its world's own goal and horizon."""

    goal: int = -1  # a packed place, or `NOWHERE`
    horizon: int = 0


class Command(NamedTuple, Generic[Number]):
    """What a lane is to do. The fields from `world` on are those of a new episode."""

    kind: Number
    action: Number
    slip: Number  # the action that replaces the agent's, or -1
    goal: Number  # and the horizon, as in `Aim`
    horizon: Number
    world: Number
    heading: Number
    winter: Number
    x: Number  # of a teleport; -1 for the usual start
    y: Number
    stream: Number
    stride: Number


class Report(NamedTuple, Generic[Number]):
    """Where a lane stands and what it earned."""

    world: Number
    x: Number
    y: Number
    frame: Number
    steps: Number
    doors: Number  # opened in this episode
    free_cells: Number
    horizon: Number
    entered: Number  # the cell moved to, before any wormhole
    cell: Number  # the cell stood on
    at_goal: Number
    terminated: Number
    look: Number  # even a cell that was stood on before may have something new in sight
    action: Number  # the one carried out, after any slip
    invalid: Number  # `start_fn` has named no free cell, or a mechanic has given a bad value
    optimal_action: Number
    distance_to_goal: Number
    whole: Number  # and the other parts of `Earnings`
    timed: Number
    hundredths: Number
    thousandths: Number
    other: Number


COMMAND, REPORT = len(Command._fields), len(Report._fields)
POSE, EARNED = slice(4), slice(Report._fields.index("whole"), REPORT)  # parts of a `Report`
Call = Callable[[np.ndarray], tuple[jax.Array, jax.Array, Obs]]  # also `in_sight`, and `obs`


class Kernel:
    """A bank's rules and tables, which go to the device at their first use. It never changes."""

    def __init__(self, bank: Bank, options: Options, device: Device) -> None:
        self.bank, self.options, self.device = bank, options, device
        env, self._params = compile_env(bank, options)
        # A user's code may read the visits or the chance. Otherwise the bridge keeps both.
        functions = env.reward_fn or env.observation_fn
        self.custom = bool(options.mechanics or functions) or not starts_at_home(env)
        self.env = env if self.custom else dataclasses.replace(env, track="none")
        self.counts_new_cells = env.reward_mode == "coverage" and not self.custom
        self._like, choices = _first_state.eval_shape(self.env, self._params)
        self.state_size, self.clowns = _size(self._like), len(choices)
        self.views = ViewCells(bank, env)
        self.chambers = stack_padded([world.chambers.ravel() for world in bank.worlds], 0)
        self._horizons = np.asarray(self._params.tables.horizon)  # type: ignore[union-attr]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Kernel, (self.bank, self.options, portable(self.device))

    def __deepcopy__(self, memo: dict[int, object]) -> "Kernel":
        return self

    @functools.cached_property
    def params(self) -> Params:
        return jax.device_put(self._params, find_device(self.device))

    @functools.cached_property
    def identity(self) -> object:
        """Equal for kernels of the same worlds and options."""
        return self.options, [world.digest() for world in self.bank.worlds]

    def horizon(self, world: int, state: State | None) -> int:
        """The steps that the episode of a lane in that world of the bank may take."""
        from_start = None if state is None else state.start_horizon
        return int(self.options.max_steps or from_start or self._horizons[world])

    def state(self, words: np.ndarray | Sequence[int]) -> State:
        """One lane's packed state, as NumPy arrays. It raises where JAX could not use them."""
        require_unforked()
        return _unpack(np.asarray(words, np.int32), self._like)

    def textures(self, states: np.ndarray, sights: np.ndarray) -> np.ndarray:
        """`(N, n, n)` uint16: the `texture_bits` of N packed states, a column each, and views."""
        if self._params.tables.textures is None:  # type: ignore[union-attr]
            return np.zeros(sights.shape, np.uint16)
        tables, structure = self._flat_params
        return np.asarray(_textures_of_lanes(self.env, structure, tables, states, sights))

    @functools.cached_property
    def _flat_params(self) -> tuple[list[jax.Array], Structure]:
        return jax.tree.flatten(self.params)

    def compile(self, lanes: int, clock: int | None = None, may_begin: bool = True) -> Call:
        """The call for that many lanes. Their states count no more steps than `clock`."""
        tables, structure = self._flat_params
        words = np.zeros((self.state_size + COMMAND + self.clowns, lanes), np.int32)
        lowered = _advance_lanes.lower(self.env, structure, clock, may_begin, tables, words)
        return functools.partial(lowered.compile(), tables)


def earnings(parts: Sequence[Number], paid: Iterable[object]) -> Earnings[Number]:
    """For `as_float64`: the `EARNED` fields of a `Report`, without those that are not `paid`."""
    earned = Earnings(*(part if pays else None for part, pays in zip(parts, paid, strict=True)))
    if earned.other is None:
        return earned
    floats = np.asarray(earned.other, np.int32).view(np.float32).astype(float)
    return earned._replace(other=cast(Number, floats[()]))


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _advance_lanes(
    env: Env,
    structure: Structure,
    clock: int | None,
    may_begin: bool,
    tables: list[jax.Array],
    words: jax.Array,
) -> tuple[jax.Array, jax.Array, Obs]:
    params = jax.tree.unflatten(structure, tables)
    like = _first_state.eval_shape(env, params)[0]

    def one_lane(words: jax.Array) -> tuple[object, jax.Array, Obs]:
        given = list(words[_size(like) :])
        command, picks = Command(*given[:COMMAND]), given[COMMAND:]
        state, report = _advance(_unpack(words, like), command, picks, params, env, may_begin)
        kept = state if clock is None else state._replace(steps=jnp.minimum(state.steps, clock))
        integers = kept, report, _clown_choices(state, params, env)
        return integers, in_sight(state, params, env), cast(Obs, observe(state, params, env))

    integers, sights, obs = jax.vmap(one_lane, 1)(words)
    return jnp.concatenate(list(map(_as_rows, jax.tree.leaves(integers)))), sights, obs


@functools.partial(jax.jit, static_argnums=(0, 1))
def _textures_of_lanes(
    env: Env, structure: Structure, tables: list[jax.Array], states: jax.Array, sights: jax.Array
) -> jax.Array:
    params = jax.tree.unflatten(structure, tables)
    like = _first_state.eval_shape(env, params)[0]

    def one_lane(words: jax.Array, sight: jax.Array) -> jax.Array:
        return texture_bits(sight, _unpack(words, like), params, env)

    return jax.vmap(one_lane, (1, 0))(states, sights)


def _advance(
    state: State,
    command: Command[jax.Array],
    picks: list[jax.Array],
    params: Params,
    env: Env,
    may_begin: bool,
) -> tuple[State, Report[jax.typing.ArrayLike]]:
    steps, begins = command.kind == STEP, command.kind >= BEGIN
    noise = draw_noise(wrap_key(jnp.zeros(2, jnp.uint32)), state, params, env)
    noise = noise._replace(slip=command.slip, picks=picks)
    acts, stays = command.action != int(Idle.SKIP), command.action == int(Idle.STAY)
    goal = jnp.where(command.goal < 0, terrain_of(state, params, env).goal, command.goal)
    moved, outcome = transition(
        _timed(state, command), command.action, noise, params, env, acts, stays=stays, goal=goal
    )
    state = select(steps, moved._replace(start_horizon=state.start_horizon), state)
    state, allowed = _begin(state, command, params, env) if may_begin else (state, True)

    terrain = terrain_of(_timed(state, command), params, env)
    doors = doors_opened(state, params, env)
    cell = terrain.geometry.cell(*state.xy)
    entered = jnp.where(steps, terrain.geometry.cell(*outcome.entered), cell)
    changed = (doors > 0) | (entered != cell) | (len(built_ins(env)) < len(env.mechanics))
    if find_mechanic(env, Seasons):
        changed |= state.steps >= WAVE_STEPS[0]
    earned = (0 if part is None else jnp.where(steps, part, 0) for part in outcome.earned)
    return state, Report(
        world=state.world,
        x=state.xy[0],
        y=state.xy[1],
        frame=state.frame,
        steps=state.steps,
        doors=doors,
        free_cells=terrain.free_cells,
        horizon=terrain.horizon,
        entered=entered,
        cell=cell,
        at_goal=jnp.where(steps, outcome.at_goal, terrain.kind(*state.xy) == Cell.GOAL),
        terminated=steps & outcome.terminated,
        look=steps & changed,
        action=slip(command.action, noise),
        invalid=steps & jnp.logical_not(outcome.valid) | begins & jnp.logical_not(allowed),
        optimal_action=env.optimal_action(state, params) if env.privileged else 0,
        distance_to_goal=env.distance_to_goal(state, params) if env.privileged else 0,
        **dict(zip(Earnings._fields, earned, strict=True)),
    )


def _timed(state: State, command: Command[jax.Array]) -> State:
    """`state` with the command's horizon, if it has one."""
    own = 0 if state.start_horizon is None else state.start_horizon
    return state._replace(start_horizon=jnp.where(command.horizon > 0, command.horizon, own))


def _begin(
    state: State, command: Command[jax.Array], params: Params, env: Env
) -> tuple[State, Flag]:
    """The state after a command to begin, if it is one; and whether its start was allowed."""
    begins, seasons = command.kind >= BEGIN, find_mechanic(env, Seasons)
    stream, stride = (word.astype(jnp.uint32) for word in (command.stream, command.stride))
    state = select(begins, state._replace(stream=stream, stride=stride), state)
    state = enter_world(state, command.world, params, begins)
    opening = Opening(command.heading, None, {seasons.name: command.winter != 0} if seasons else {})
    usual, allowed = begin(state, opening, params, env, forget=True)
    opening = opening._replace(start=select(command.x < 0, usual.xy, (command.x, command.y)))
    if state.mechanics:  # they may outlast an episode
        lasting = begin(state, opening, params, env, forget=False, when=begins)[0]
        begins = command.kind == BEGIN_LIFE
        state = select(begins, state, lasting)
    state = begin(state, opening, params, env, forget=True, when=begins)[0]
    return state, allowed | (command.x >= 0)


def _clown_choices(state: State, params: Params, env: Env) -> list[jax.Array]:
    clowns = find_mechanic(env, Clowns)
    return clowns.choices(lane_for(clowns, state, params, env)) if clowns else []


@functools.partial(jax.jit, static_argnums=0)
def _first_state(env: Env, params: Params) -> tuple[State, list[jax.Array]]:
    state = enter_world(blank_state(jnp.uint32(0), jnp.uint32(0)), jnp.int32(0), params)
    state = begin(state, Opening(), params, env, forget=True)[0]
    return state, _clown_choices(state, params, env)


def _as_rows(leaf: jax.Array) -> jax.Array:
    """`(words, lanes)` int32, from `(lanes, ...)`. A float keeps its bits."""
    if jnp.issubdtype(leaf.dtype, jnp.floating):
        leaf = leaf.astype(jnp.float32).view(jnp.int32)
    return leaf.reshape(len(leaf), -1).T.astype(jnp.int32)


def _unpack(words: Array, like: State) -> State:
    """The state that a column of `words` begins with; on the device or on the host."""
    shapes, structure = jax.tree.flatten(like)
    leaves, first = [], 0
    for shape in shapes:
        part = words[first : (first := first + math.prod(shape.shape))]
        part = part.view(np.float32) if jnp.issubdtype(shape.dtype, jnp.floating) else part
        leaves.append(part.reshape(shape.shape).astype(shape.dtype))
    return jax.tree.unflatten(structure, leaves)


def _size(like: State) -> int:
    return sum(math.prod(shape.shape) for shape in jax.tree.leaves(like))
