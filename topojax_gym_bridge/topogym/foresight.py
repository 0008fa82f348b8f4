"""The steps of a single lane, with as few compiled calls as can be.

A call costs as much as a hundred steps. Where a step follows from the state and the action alone,
one call therefore takes every way through the next few actions, and what it finds is remembered.
Clowns move whatever the agent does, so their next moves are guessed from the draws that are due.
"""

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.scalar import get
from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax.env.mechanics.clowns import Clowns
from topojax.env.mechanics.seasons import Seasons
from topojax.env.observations import observe
from topojax.env.params import Params
from topojax.env.rules import find_mechanic
from topojax.stats.sightings import free_in_sight
from topojax.worlds.codes import WAVE_STEPS
from topojax_gym_bridge.topogym.kernel import (
    EARNED,
    ORDERS,
    REPORT,
    STEP,
    WAIT,
    Kernel,
    Number,
    Orders,
    Report,
    earnings,
    obey,
    outline_of,
)
from topojax_gym_bridge.topogym.packing import pack, packed_size, unpack
from topojax_gym_bridge.topogym.tables import Bundle

_NO_ORDERS = (0,) * (ORDERS - 3)
_FUTURES = 100  # at the last step, at most: about as much work as the call itself costs
_REMEMBERED = 2**15  # states
_SHARES = 60  # a clown has at most five moves, and each count of them divides this
_earnings = functools.lru_cache(maxsize=64)(earnings)


Peek = Callable[[int, list[int]], list[int]]  # from steps and counts, to the draws now due
Source = tuple[np.ndarray, np.ndarray | None, int]  # what `_futures` returned, and a row of it


class Moment:
    """A lane after a step: its packed state, its report, its observation and the cells it sees."""

    def __init__(self, kernel: Kernel, row: np.ndarray, obs: PyTree) -> None:
        words, clowns = row.tolist(), kernel.clowns
        choices = kernel.state_size + REPORT
        picks, pose = choices + clowns, choices + 2 * clowns
        self.state, self.obs = words[: kernel.state_size], obs
        self.report: Report[int] = Report._make(words[kernel.state_size : choices])
        self.choices, self.picks = words[choices:picks], words[picks:pose]  # picks led here
        self.pose, sight = words[pose], words[pose + 1 :]
        self.sight = sight and [cell for cell in sight if cell >= 0]
        self.earned = _earnings(self.report[EARNED], kernel.pays)
        self.next: list[Moment | None] = [None] * 4  # by action, where it is known
        self.source: Source | None = None  # if its own futures are among those

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"next": [None] * 4, "source": None}


class Foresight:
    """The moments of one kernel's world. Copies of an environment share them."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, env = kernel, kernel.env
        # Large observations are too dear to write for every future.
        self.foresees = not kernel.custom and env.obs_mode in ("local", "vector")
        self._actions, self._depth = env.num_actions, _depth(env)
        self._known: dict[tuple[int, ...], list[Moment | None]] = {}
        self.still = _is_still(env) and not kernel.custom
        self._poses: dict[int, tuple[list[int], np.ndarray | None]] = {}  # sights and views

    def __reduce__(self) -> tuple[type, tuple[Kernel]]:
        return Foresight, (self.kernel,)

    def __deepcopy__(self, memo: dict[int, object]) -> "Foresight":
        return self

    def obey(self, state: list[int], orders: Orders[int]) -> Moment:
        """The moment after `orders` that move no clown."""
        return self._remembered(self._call(0, state, [*orders, *[0] * self.kernel.clowns]))

    def step(self, state: list[int], action: int, slip: int, picks: Sequence[int]) -> Moment:
        """The moment after a step, where the kernel cannot foresee it."""
        given = [STEP, action, slip, *_NO_ORDERS, *picks]
        return self._sighted(self._call(2 if self.still else 0, state, given))

    def follow(self, moment: Moment, action: int) -> Moment:
        """The moment after `action`, where the kernel `foresees`. Its clock may have stopped."""
        if (found := moment.next[action]) is None:
            moment.source = moment.source or self._foresee(moment, [])
            found = moment.next[action] = self._remembered(self._descend(moment.source, action))
        return found

    def follow_clowns(self, moment: Moment, action: int, picks: list[int], peek: Peek) -> Moment:
        """As `follow`, when the clowns take the moves of `picks`."""
        found, counts = moment.source and self._descend(moment.source, action), moment.choices
        if found is None or found.picks != picks:
            now = [
                pick and pick * _SHARES // count for pick, count in zip(picks, counts, strict=True)
            ]
            later = peek(self._depth - 1, [_SHARES * (count > 1) for count in counts])
            found = self._descend(self._foresee(moment, now + later), action)
        return self._sighted(found)

    def _foresee(self, moment: Moment, shares: list[int]) -> Source:
        words = np.array([*moment.state, *moment.report, *moment.choices, *shares], np.int32)
        rows, observations = self._calls[1](self.kernel.tables.arrays, words)
        return np.asarray(rows), _on_host(observations), -1

    def _descend(self, source: Source, action: int) -> Moment:
        rows, observations, row = source
        row = self._actions * (row + 1) + action
        found = Moment(self.kernel, rows[row], None if observations is None else observations[row])
        if self._actions * (row + 1) < len(rows):
            found.source = rows, observations, row
        return found

    def _sighted(self, moment: Moment) -> Moment:
        """`moment`, with what a `still` world leaves out because it follows from the pose."""
        if not self.still:
            return moment
        if moment.pose not in self._poses:
            if len(self._poses) >= _REMEMBERED:
                self._poses.clear()
            waited = self.obey(moment.state, Orders(WAIT, 0, -1, *_NO_ORDERS))
            view = waited.obs.copy() if moment.obs is None else None
            self._poses[moment.pose] = waited.sight, view
        moment.sight, view = self._poses[moment.pose]
        moment.obs = moment.obs if view is None else view
        return moment

    def _call(self, which: int, state: list[int], given: list[int]) -> Moment:
        words = np.array(state + given, np.int32)
        row, obs = self._calls[which](self.kernel.tables.arrays, words)
        return Moment(self.kernel, np.asarray(row), _on_host(obs))

    def _remembered(self, moment: Moment) -> Moment:
        """`moment`, sharing what comes next with every earlier moment of the same state."""
        if self.foresees and not self.kernel.clowns:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            moment.next = self._known.setdefault(tuple(moment.state), moment.next)
        return moment

    @functools.cached_property
    def _calls(self) -> tuple[Callable[..., PyTree], ...]:
        return _compiled(self.kernel.env, self.kernel.tables.bundle, self.kernel.on_cpu)


@functools.cache
def _compiled(env: Env, bundle: Bundle, on_cpu: bool) -> tuple[Callable[..., PyTree], ...]:
    """The calls for any orders, for the futures, and for a blind step. Equal rules share them."""
    compile_call = bundle.compile_for_cpu if on_cpu else bundle.compile
    blind = functools.partial(_advance, only_steps=True, looks=False)
    return tuple(compile_call(functools.partial(f, env=env)) for f in (_advance, _futures, blind))


def _advance(
    words: jax.Array,
    params: Params,
    env: Env,
    clock: int | None = None,
    only_steps: bool = False,
    looks: bool = True,
) -> PyTree:
    """From a packed state and orders, to the row and the observation of a `Moment`."""
    like = outline_of(env, params)
    given = words[packed_size(like) :]
    state, report = obey(given, unpack(words, like), params, env, only_steps)
    if clock is not None:
        state = state._replace(steps=jnp.minimum(state.steps, clock))
    sight = free_in_sight(state, params, env) if looks else None
    obs = observe(state, params, env) if looks or env.obs_mode != "local" else None
    return pack((state, report, given[ORDERS:], state.pose, sight)), obs


def _on_host(obs: PyTree) -> PyTree:
    if obs is None:
        return None
    return jax.tree.map(np.asarray, obs) if isinstance(obs, dict) else np.asarray(obs)


def _is_still(env: Env) -> bool:
    """Whether the cells in sight depend only on the cell stood on."""
    return env.obs_mode != "global" and all(isinstance(each, Clowns) for each in env.mechanics)


def _depth(env: Env) -> int:
    """The number of steps that one call looks ahead."""
    return int(math.log(_FUTURES, env.num_actions))


def _pick(share: Number, count: Number) -> Number:
    """NumPy's `integers(count)`, from the bits for which `integers(_SHARES)` is `share`."""
    return share * count // _SHARES  # type: ignore[operator]


def _futures(words: jax.Array, params: Params, env: Env) -> PyTree:
    """From the head of a moment's row and the clowns' shares, to the rows and observations ahead.

    With n actions, action a leads from the moment to row a, and from row r to `n * (r + 1) + a`.
    """
    fan, size, depth = env.num_actions, packed_size(outline_of(env, params)), _depth(env)
    clowns = (len(words) - size - REPORT) // (1 + depth)
    head, shares = jnp.split(words, [size + REPORT + clowns])
    depths = np.repeat(np.arange(depth, dtype=np.int32), fan ** np.arange(1, 1 + depth))
    # States are remembered, so the clock stops when it no longer changes anything.
    clock = None if clowns else WAVE_STEPS[-1] if find_mechanic(env, Seasons) else 0
    looks = not (clowns and _is_still(env))

    def step(parent: jax.Array, row: jax.Array) -> PyTree:
        picks = _pick(
            get(shares.reshape(depth, clowns), get(jnp.asarray(depths), row)),
            parent[size + REPORT :],
        )
        orders = Orders(STEP, jax.lax.rem(row, np.int32(fan)), -1, *_NO_ORDERS)
        return _advance(pack((parent[:size], orders, picks)), params, env, clock, True, looks)

    def fill(row: jax.Array, carry: PyTree) -> PyTree:
        # The next parent is read after the write. Read before it, it would cost a copy of all rows.
        found = jax.tree.map(lambda a, b: a.at[row].set(b), carry[0], step(carry[1], row))
        parent = jax.lax.div(row + 1, np.int32(fan)) - 1
        return found, jnp.where(parent < 0, head, get(found[0], parent)[: len(head)])

    shapes = jax.eval_shape(step, head, jnp.int32(0))
    blank = jax.tree.map(lambda like: jnp.zeros((len(depths), *like.shape), like.dtype), shapes)
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(depths)), fill, (blank, head))[0]
