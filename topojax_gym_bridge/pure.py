"""Any `Environment` as one Gymnasium environment, or as a vector of them."""

import inspect

import jax
import numpy as np

from topojax.core.types import TreeT
from topojax.core.validation import as_environment, check_environment, without_autoreset
from topojax_gym_bridge import pure_calls as calls
from topojax_gym_bridge.arguments import checked_actions
from topojax_gym_bridge.device import Device, find_device, portable, require_unforked
from topojax_gym_bridge.pure_calls import Carry
from topojax_gym_bridge.single import Bridged, BridgeEnv, Frame, Info, Step
from topojax_gym_bridge.spaces import Obs, in_space
from topojax_gym_bridge.vector import BridgeVectorEnv, LaneResults, Seeds, VectorOptions


class Placed:
    """An environment without auto-reset, and its params on the device."""

    def __init__(self, env: object, params: object, device: Device) -> None:
        self.env, self.device = without_autoreset(as_environment(env)), find_device(device)
        self.params = jax.device_put(params, self.device)
        state = check_environment(self.env, self.params)[0]
        self.state_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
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


class PureLanes(Bridged):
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
        return np.asarray(calls.ask(self._placed.env, name, self._carry, self._placed.params))


class PureEnv(PureLanes, BridgeEnv):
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
            self._carry = calls.next_episode_one(env, self._carry, params)
        else:
            key = self._placed.put(calls.first_key(self.np_random))
            if given:  # uncompiled, the reset sees their values and can refuse them
                with jax.default_device(self._placed.device):
                    calls.reset(env, key, params, given)
            arrays = {k: v if hasattr(v, "_fields") else np.asarray(v) for k, v in given.items()}
            self._carry = calls.reset_one(env, key, params, arrays)
        obs, *_, info = self._results()
        return obs, info

    def _step(self, action: object) -> Step:
        env, params = self._placed.env, self._placed.params
        checked = checked_actions(action, self._placed.specs[1], None)
        self._carry = calls.step_one(env, self._carry, checked, params)
        return self._results()

    def _frame(self) -> Frame:
        return self._placed.frame(self._carry.state, self.render_mode)

    def _results(self) -> Step:
        ts = self._carry.ts
        info = jax.tree.map(lambda v: np.asarray(v).item() if v.ndim == 0 else np.array(v), ts.info)
        flags = bool(np.asarray(ts.terminated)), bool(np.asarray(ts.truncated))
        return in_space(ts.obs, self.observation_space), float(np.asarray(ts.reward)), *flags, info


class PureVectorEnv(PureLanes, BridgeVectorEnv):
    """Lane i plays what a single environment would, on one compiled step."""

    def __init__(self, placed: Placed, render_mode: object, lanes: VectorOptions) -> None:
        lanes.require_room(4 * placed.state_bytes)
        super().__init__(lanes, placed.specs, placed.render_modes, render_mode)
        self._placed = placed

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        env, params = self._placed.env, self._placed.params
        require_unforked()
        born = mask & np.array([seed is not None or self._ended is None for seed in seeds])
        if (mask & ~born).any():
            self._carry = calls.next_episode_some(env, self._carry, mask & ~born, params)
        if born.any():
            keys = np.zeros((self.num_envs, 2), np.uint32)
            for lane in np.flatnonzero(born).tolist():
                keys[lane] = calls.first_key(np.random.default_rng(seeds[lane]))
            fresh = calls.reset_all(env, self._placed.put(keys), params)
            self._carry = fresh if born.all() else calls.either(born, fresh, self._carry)
        batch = self._results()
        return batch.obs, batch.info

    def _advance(
        self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        env, params, before = self._placed.env, self._placed.params, self._carry
        if stepping.any():  # then no lane waits
            self._carry = calls.step_all(env, before, actions, params)
        if beginning.any():
            opened = calls.next_episode_some(env, before, beginning, params)
            self._carry = calls.either(beginning, opened, self._carry)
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
