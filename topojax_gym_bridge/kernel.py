"""The one compiled call behind the bridge: the lanes' own `transition`, `begin` and `observe`.

A call costs by the number of its arrays, so a lane is one int32 vector: the orders for the call,
the report of the last one, and the state. Many lanes are the columns of a matrix.
"""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from topojax.bank import Bank
from topojax.env.clowns import clown_choices
from topojax.env.episodes import Opening, begin, blank_state
from topojax.env.factory import Options, compile_env
from topojax.env.interface import select
from topojax.env.observations import observe, view
from topojax.env.params import Params, Terrain, look_up
from topojax.env.rules import Rules
from topojax.env.state import State, phase_of
from topojax.env.transition import Noise, transition
from topojax_gym_bridge.device import find_device, require_unforked

WAIT, STEP, BEGIN, BEGIN_LIFE = range(4)  # commands; a new life forgets the clowns' payments
# The orders. A step reads ACTION and SLIP; a beginning WORLD, HEADING, WINTER, X and Y.
COMMAND, ACTION, SLIP, WORLD, HEADING, WINTER = range(6)
# The report. ENTERED is the cell moved to before any wormhole, and DOORS counts the opened ones.
X, Y, FRAME, STEPS, PHASE, DOORS, ENTERED = range(6, 13)
AT_GOAL, FATAL, TERMINATED, TRUNCATED, LURED, PAID = range(13, 19)  # PAID is 2 for the last one
# From here, one entry for each clown: its number of moves in a report, and its choice in an order.
CLOWNS = 19
_FUTURES = 120  # at most: about as much work as the call itself costs


class Kernel:
    """A bank's tables, which go to the device at the first call."""

    def __init__(self, bank: Bank, options: Options, device: Any) -> None:
        self.bank, self.options, self.device = bank, options, device
        env, params = compile_env(bank, options)
        self.env = dataclasses.replace(env, track="none")  # the host keeps the visits
        self.horizons: np.ndarray = params.tables.horizon
        self.clowns = _clown_count(params)
        self._template = _template(self.env, params)
        self.width = CLOWNS + self.clowns + sum(s.size for s in jax.tree.leaves(self._template))
        self._params, self._placed = params, False
        # Futures multiply with the clowns' moves, and large observations are dear to write.
        self.foresees = not self.clowns and self.env.obs_mode in ("local", "vector")
        self._calls = _compiled(self.env, getattr(device, "platform", device) == "cpu")

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Kernel, (self.bank, self.options, getattr(self.device, "platform", self.device))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Kernel":
        return self

    @property
    def params(self) -> Params:
        self.place()
        return self._params

    def place(self) -> None:
        """Put the tables on the device, or raise if this process cannot have it."""
        require_unforked()
        if not self._placed:
            self._params = jax.device_put(self._params, find_device(self.device))
            self._placed = True

    def plays_like(self, other: "Kernel") -> bool:
        """Whether both have the same worlds and options."""
        if other is self:
            return True
        ours, theirs = ([world.digest() for world in each.bank.worlds] for each in (self, other))
        return self.options == other.options and ours == theirs

    def advance(self, lanes: np.ndarray) -> tuple[np.ndarray, Any, np.ndarray | None]:
        """The lanes after their orders, their observations, and their views unless "global".

        `lanes` is `(width,)` or `(width, N)`. All that is returned is read-only.
        """
        return self._fetch(*self._calls[lanes.ndim - 1](lanes, self.params))

    def futures(self, lane: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        """As `advance`, with a row for every way to take the next few actions.

        A call costs as much as a hundred steps, so one call serves several. With n actions, action
        a leads from `lane` to row a, and from row r to row `n * (r + 1) + a`.
        """
        return self._fetch(*self._calls[2](lane, self.params))

    def _fetch(self, lanes: Any, obs: Any, patch: Any) -> tuple[np.ndarray, Any, np.ndarray | None]:
        if isinstance(obs, dict):
            obs = {name: np.asarray(part) for name, part in obs.items()}
            patch = obs["patch"]
        elif patch is None:
            obs = np.asarray(obs)
            patch = obs if self.env.obs_mode == "local" else None
        else:
            obs, patch = np.asarray(obs), np.asarray(patch)
        return np.asarray(lanes), obs, patch

    def state(self, lane: np.ndarray) -> State:
        """The state in one lane's vector, as NumPy arrays."""
        return _unpack(lane[CLOWNS + self.clowns :], self._template)


@functools.cache
def _compiled(rules: Rules, on_cpu: bool) -> tuple[Any, Any, Any]:
    """The calls for one lane, for many, and for futures. Equal rules share them."""

    def advance(lane: jax.Array, params: Params) -> Any:
        return _advance(lane, params, rules)

    def futures(lane: jax.Array, params: Params) -> Any:
        return _futures(lane, params, rules)

    def in_one_piece(call: Any, lane: jax.Array, params: Params) -> Any:
        # XLA would hand a lane's few dozen tiny operations to its thread pool, at several times
        # their cost. These hints have it compile them as one function instead.
        results = jax.jit(call)(lane, params)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    one, ahead = (functools.partial(in_one_piece, f) if on_cpu else f for f in (advance, futures))
    return jax.jit(one), jax.jit(jax.vmap(advance, (1, None), (1, 0, 0))), jax.jit(ahead)


def _futures(lane: jax.Array, params: Params, rules: Rules) -> Any:
    fan, rows = rules.num_actions, 0
    while fan * (rows + 1) <= _FUTURES:
        rows = fan * (rows + 1)
    lane = lane.at[COMMAND].set(STEP).at[SLIP].set(-1)

    def fill(row: jax.Array, tree: Any) -> Any:
        parent, action = jax.lax.div(row, np.int32(fan)) - 1, jax.lax.rem(row, np.int32(fan))
        before = jnp.where(parent < 0, lane, tree[0][parent]).at[ACTION].set(action)
        return jax.tree.map(lambda a, b: a.at[row].set(b), tree, _advance(before, params, rules))

    shapes = jax.eval_shape(lambda: _advance(lane, params, rules))
    blank = jax.tree.map(lambda like: jnp.zeros((rows, *like.shape), like.dtype), shapes)
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(rows), fill, blank)


def _advance(lane: jax.Array, params: Params, rules: Rules) -> Any:
    clowns, command = _clown_count(params), lane[COMMAND]
    before = _unpack(lane[CLOWNS + clowns :], _template(rules, params))
    noise = Noise(lane[SLIP] if rules.slip else None, lane[CLOWNS : CLOWNS + clowns])
    moved, outcome = transition(before, lane[ACTION], noise, params, rules)
    state = select(command == STEP, moved, before)
    opening = Opening(lane[WORLD], lane[HEADING], lane[WINTER] != 0, (lane[X], lane[Y]))
    if clowns:
        state = begin(state, opening, params, rules, forget=True, when=command == BEGIN_LIFE)
    state = begin(state, opening, params, rules, forget=False, when=command >= BEGIN)

    terrain, doors = Terrain.of(state.world, params), jnp.int32(0)
    if rules.mechanics.doors:
        doors = ((look_up(params.tables.tries, state.world) > 0) & (state.tries == 0)).sum()
    entered = select(command == STEP, outcome.entered, state.xy)
    events: tuple[Any, ...] = outcome.at_goal, outcome.fatal, outcome.terminated, outcome.truncated
    events += 0 if outcome.lured is None else outcome.lured, outcome.paid
    report = [
        *(*state.xy, state.frame, state.steps, phase_of(state, terrain), doors),
        terrain.cell(*entered),
        *(jnp.where(command == STEP, jnp.int32(event), 0) for event in events),
        *(clown_choices(state, params) if clowns else []),
    ]
    parts = [lane[:X], *report, *jax.tree.leaves(state)]
    packed = jnp.concatenate([jnp.ravel(jnp.asarray(part).astype(jnp.int32)) for part in parts])
    patch = view(state, params) if rules.obs_mode == "vector" else None
    return packed, observe(state, params, rules), patch


def _clown_count(params: Params) -> int:
    return 0 if params.tables.anchors is None else params.tables.anchors.shape[1]


def _template(rules: Rules, params: Params) -> State:
    return jax.eval_shape(lambda params: blank_state(jnp.uint32(0), params, rules), params)


def _unpack(words: Any, template: State) -> State:
    specs, tree = jax.tree.flatten(template)
    leaves, first = [], 0
    for spec in specs:
        size = math.prod(spec.shape)
        leaves.append(words[first : first + size].reshape(spec.shape).astype(spec.dtype))
        first += size
    return jax.tree.unflatten(tree, leaves)
