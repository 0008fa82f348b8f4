"""Any `Environment` as one Gymnasium environment, or as a vector of them."""

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import select, tree_bytes
from topojax.core.environment import Environment
from topojax.core.stream import wrap_key
from topojax.core.timestep import TimeStep
from topojax.core.types import Array, Key, TreeT
from topojax.core.validation import as_environment, check_environment, without_autoreset
from topojax_gym_bridge.arguments import Idle, checked_actions
from topojax_gym_bridge.device import Device, find_device, portable, require_unforked
from topojax_gym_bridge.lanes import BridgeLanes, Frame, Info, Integers
from topojax_gym_bridge.single import BridgeEnv, Step
from topojax_gym_bridge.spaces import Obs, in_space
from topojax_gym_bridge.vector import BridgeVectorEnv, LaneResults, Seeds, VectorOptions


class Carry(NamedTuple):
    """One lane; or many, along a first axis."""

    key: jax.Array  # (2,) uint32
    state: object
    ts: TimeStep  # the last, without `final_obs`


class Placed:
    """An environment without auto-reset, and its params on the device."""

    def __init__(self, env: object, params: object, device: Device) -> None:
        self.env, self.device = without_autoreset(as_environment(env)), find_device(device)
        self.params = jax.device_put(params, self.device)
        self.state_bytes = tree_bytes(check_environment(self.env, self.params)[0])
        self.specs = self.env.observation_spec, self.env.action_spec
        self.render_modes = ["rgb_array", *["ansi"] * hasattr(self.env, "render_text")]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Placed, (self.env, jax.device_get(self.params), portable(self.device))

    def __deepcopy__(self, memo: dict[int, object]) -> "Placed":
        return self

    def put(self, tree: TreeT) -> TreeT:
        require_unforked()
        return jax.device_put(tree, self.device)

    def frame(self, state: object, mode: str | None) -> Frame:
        draw = getattr(self.env, "render_text" if mode == "ansi" else "render_rgb")
        with jax.default_device(self.device):
            frame = draw(state, self.params)
        return frame if mode == "ansi" else np.array(frame)


class PureLanes(BridgeLanes[Integers]):
    """What one lane of any environment and many lanes have in common."""

    _placed: Placed
    _carry: Carry

    def _identity(self) -> object:
        return self._placed.env

    def _save(self) -> Carry:
        return jax.device_get(self._carry)

    def _restore(self, carry: Carry) -> None:
        self._carry = self._placed.put(carry)

    def _route(self, name: str) -> np.ndarray:
        if not hasattr(self._placed.env, name):
            raise ValueError(f"only a gridworld, made with privileged=True, has {name}")
        return np.asarray(_ask(self._placed.env, name, self._carry, self._placed.params))


class PureEnv(PureLanes[int], BridgeEnv):
    """One lane. A seeded reset starts a new life; any other goes on as an auto-reset would."""

    def __init__(self, placed: Placed, render_mode: object, title: str) -> None:
        super().__init__(placed.specs, placed.render_modes, render_mode, title)
        keywords = inspect.signature(placed.env.unwrapped.reset).parameters.values()
        self._reset_options = tuple(p.name for p in keywords if p.kind is p.KEYWORD_ONLY)
        self._placed = placed

    def _begin(self, seeded: bool, options: Info) -> tuple[Obs, Info]:
        env, params = self._placed.env, self._placed.params
        given = {name: value for name, value in options.items() if value is not None}
        if self._begun and not (seeded or options):
            require_unforked()
            self._carry = _next_episode(env, self._carry, params)
        else:
            key = self._placed.put(_first_key(self.np_random))
            if given:  # uncompiled, the reset sees their values and can refuse them
                with jax.default_device(self._placed.device):
                    env.reset_with(_split(key)[1], params, **given)
            arrays = {k: v if hasattr(v, "_fields") else np.asarray(v) for k, v in given.items()}
            self._carry = _first_episode(env, key, params, arrays)
        obs, *_, info = self._results()
        return obs, info

    def _step(self, action: object) -> Step:
        env, params = self._placed.env, self._placed.params
        spec, skips = self._placed.specs[1], action is Idle.SKIP
        checked = np.array(action, spec.dtype) if skips else checked_actions(action, spec, None)
        self._carry = _step(env, self._carry, checked, params)
        return self._results()

    def _frame(self) -> Frame:
        return self._placed.frame(self._carry.state, self.render_mode)

    def _results(self) -> Step:
        ts = self._carry.ts
        info = jax.tree.map(lambda v: np.asarray(v).item() if v.ndim == 0 else np.array(v), ts.info)
        flags = bool(np.asarray(ts.terminated)), bool(np.asarray(ts.truncated))
        return in_space(ts.obs, self.observation_space), float(np.asarray(ts.reward)), *flags, info


class PureVectorEnv(PureLanes[np.ndarray], BridgeVectorEnv):
    """Lane i plays what a single environment would, on one compiled step."""

    def __init__(self, placed: Placed, render_mode: object, lanes: VectorOptions) -> None:
        lanes.require_room(4 * placed.state_bytes)
        super().__init__(lanes, placed.specs, placed.render_modes, render_mode)
        self._placed = placed

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        env, params = self._placed.env, self._placed.params
        require_unforked()
        born = mask & np.array([seed is not None or not self._begun for seed in seeds])
        if (mask & ~born).any():
            begun = _next_episode(env, self._carry, params)
            self._carry = _either(mask & ~born, begun, self._carry)
        if born.any():
            keys = np.zeros((self.num_envs, 2), np.uint32)
            for lane in np.flatnonzero(born).tolist():
                keys[lane] = _first_key(np.random.default_rng(seeds[lane]))
            fresh = _first_episode(env, self._placed.put(keys), params, {})
            self._carry = fresh if born.all() else _either(born, fresh, self._carry)
        batch = self._results()
        return batch.obs, batch.info

    def _advance(
        self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        env, params, before = self._placed.env, self._placed.params, self._carry
        if stepping.any():  # then no lane waits
            self._carry = _step(env, before, actions, params)
        if beginning.any():
            self._carry = _either(beginning, _next_episode(env, before, params), self._carry)
        return self._results()

    def _frame(self, lane: int) -> Frame:
        state = jax.tree.map(lambda leaf: leaf[lane], jax.device_get(self._carry.state))
        return self._placed.frame(state, self.render_mode)

    def _results(self) -> LaneResults:
        ts = self._carry.ts
        return LaneResults(
            in_space(ts.obs, self.single_observation_space),
            np.asarray(ts.reward).astype(np.float64),
            *jax.tree.map(np.array, (ts.terminated, ts.truncated, ts.info)),
        )


_compiled = functools.partial(jax.jit, static_argnums=0)


@_compiled
def _first_episode(env: Environment, key: Array, params: object, options: Info) -> Carry:
    def one(key: Array) -> Carry:
        later, now = _split(key)
        return _carry(later, *env.reset_with(now, params, **options))

    return _each(one, key)(key)


@_compiled
def _next_episode(env: Environment, carry: Carry, params: object) -> Carry:
    def one(carry: Carry) -> Carry:
        later, now = _split(carry.key)
        return _carry(later, *env.next_episode(now, carry.state, params, True))

    return _each(one, carry.key)(carry)


@_compiled
def _step(env: Environment, carry: Carry, action: Array, params: object) -> Carry:
    def one(carry: Carry, action: Array) -> Carry:
        later, now = _split(carry.key)
        state, ts = env.step(now, carry.state, action, params)
        # An environment may begin its next episode whatever it is asked.
        return _carry(later, state, ts._replace(obs=select(ts.done, ts.final_obs, ts.obs)))

    return _each(one, carry.key)(carry, action)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _ask(env: Environment, method: str, carry: Carry, params: object) -> jax.Array:
    return _each(lambda state: getattr(env, method)(state, params), carry.key)(carry.state)


def _each(function: Callable[..., TreeT], key: Array) -> Callable[..., TreeT]:
    """`function` of one lane, for as many as `key` is of."""
    return function if key.ndim == 1 else jax.vmap(function)


@jax.jit
@jax.vmap
def _either(chosen: jax.Array, new: Carry, old: Carry) -> Carry:
    """`select`, with zeros for any entry of `info` that only one of the two has."""
    blank = jax.tree.map(jnp.zeros_like, old.ts.info | new.ts.info)
    new, old = (c._replace(ts=c.ts._replace(info=blank | c.ts.info)) for c in (new, old))
    return select(chosen, new, old)


def _carry(key: jax.Array, state: object, ts: TimeStep) -> Carry:
    ended, late = jnp.asarray(ts.terminated, bool), jnp.asarray(ts.truncated, bool)
    return Carry(key, state, TimeStep(ts.obs, jnp.float32(ts.reward), ended, late, None, ts.info))


def _split(key: Array) -> tuple[jax.Array, Key]:
    later, now = jax.random.split(wrap_key(jnp.asarray(key)))
    return jax.random.key_data(later), now


def _first_key(generator: np.random.Generator) -> np.ndarray:
    return generator.integers(2**32, size=2, dtype=np.uint32)
