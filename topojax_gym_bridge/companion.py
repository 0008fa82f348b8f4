"""Any environment on the pure interface, as one Gymnasium environment or as a vector of them."""

import copy
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode

from topojax.env.interface import TimeStep
from topojax.tasks import make_task
from topojax_gym_bridge import companion_calls as calls
from topojax_gym_bridge.autoreset import Batch, Lanes
from topojax_gym_bridge.companion_calls import Carry
from topojax_gym_bridge.device import checked_device, find_device, require_unforked
from topojax_gym_bridge.display import FRAMES_A_SECOND, Window, checked_render_mode
from topojax_gym_bridge.settings import checked_options, checked_seed
from topojax_gym_bridge.spaces import checked_actions, space_of


class Companion:
    """A pure environment without auto-reset, and its params on the device."""

    def __init__(self, env_id: str, device: Any, options: Mapping[str, Any]) -> None:
        if "autoreset" in options:
            raise ValueError("autoreset is an option of topojax.make, not of the bridge")
        self.id = env_id
        self.device = find_device(checked_device(device))
        with jax.default_device(self.device):
            self.env, params = make_task(env_id, autoreset=False, **options)
        self.params = jax.device_put(params, self.device)
        self.spaces = space_of(self.env.observation_spec), space_of(self.env.action_spec)
        self.render_modes = ["rgb_array", *["ansi"] * hasattr(self.env, "render_text")]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"device": self.device.platform, "params": jax.device_get(self.params)}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, device=find_device(fields["device"]))
        self.params = jax.device_put(self.params, self.device)

    def observation(self, obs: Any, space: Any = None) -> Any:
        """A copy that the caller may change, in the types of its space."""
        space = self.spaces[0] if space is None else space
        if isinstance(obs, dict):
            return {name: self.observation(part, space[name]) for name, part in obs.items()}
        array = np.asarray(obs).astype(space.dtype)
        return array[()] if isinstance(space, gymnasium.spaces.Discrete) else array

    def frame(self, state: Any, mode: str) -> Any:
        draw = self.env.render_text if mode == "ansi" else self.env.render_rgb
        with jax.default_device(self.device):
            return draw(state, self.params)

    def require_own(self, state: Any, lanes: int | None) -> None:
        if not isinstance(state, CompanionSnapshot):
            raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
        if state.env != self.env or state.carry.key.shape[:-1] != (
            () if lanes is None else (lanes,)
        ):
            raise ValueError(
                "this state is of another environment; restore it in one made with the same "
                "arguments"
            )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CompanionSnapshot:
    """All that decides the future of a lane, or of all lanes."""

    env: Any
    carry: Carry
    host: Any  # one lane's generator and its seed, or the lanes that have ended


class CompanionEnv(gymnasium.Env):
    """One lane. A seeded reset starts a new life; any other keeps lifetime counters going."""

    def __init__(self, companion: Companion, render_mode: str | None) -> None:
        modes = [*companion.render_modes, "human"]
        self.metadata = {"render_modes": modes, "render_fps": FRAMES_A_SECOND}
        self.render_mode = checked_render_mode(render_mode, modes)
        self.observation_space, self.action_space = companion.spaces
        self._companion, self._window = companion, Window()
        self._carry: Carry | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options` are the keywords of the pure `reset`, such as a point mass's `position`."""
        env, params = self._companion.env, self._companion.params
        parameters = inspect.signature(env.reset).parameters.values()
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        options = dict(checked_options(options, keywords))
        seed = checked_seed(seed)
        require_unforked()
        if options:  # uncompiled, the reset sees their values and can refuse them
            with jax.default_device(self._companion.device):
                calls.reset(env, np.zeros(2, np.uint32), params, **options)
        super().reset(seed=seed)
        if seed is None and self._carry is not None and not options:
            self._carry, ts = calls.restart_one(env, self._carry, params)
        else:
            arrays = {
                name: np.asarray(value) for name, value in options.items() if value is not None
            }
            self._carry, ts = calls.reset_one(
                env, calls.first_key(self.np_random), params, **arrays
            )
        obs, *_, info = self._results(ts)
        return obs, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """One action. An ended episode stays as it is and pays nothing; it never resets itself."""
        companion, carry = self._companion, self._started()
        action = checked_actions(action, companion.env.action_spec, None)
        self._carry, ts = calls.step_one(companion.env, carry, action, companion.params)
        return self._results(ts)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        frame = self._companion.frame(self._started().state, self.render_mode)
        if self.render_mode != "human":
            return frame
        self._window.show(frame, self._companion.id, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        self._window.close()

    def get_state(self) -> CompanionSnapshot:
        """The episode, lifetime counters and the random generator, for `set_state`."""
        carry, host = self._started(), copy.deepcopy((self._np_random, self._np_random_seed))
        return CompanionSnapshot(self._companion.env, jax.device_get(carry), host)

    def set_state(self, state: CompanionSnapshot) -> None:
        """Go on from what `get_state` returned, here or in an environment made the same way."""
        self._companion.require_own(state, None)
        self._carry = jax.device_put(state.carry, self._companion.device)
        self._np_random, self._np_random_seed = copy.deepcopy(state.host)

    def _started(self) -> Carry:
        if self._carry is None:
            raise gymnasium.error.ResetNeeded("no episode has begun; call reset() first")
        return self._carry

    def _results(self, ts: TimeStep) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        info = {name: v.item() if v.ndim == 0 else v for name, v in _info_of(ts).items()}
        flags = bool(np.asarray(ts.terminated)), bool(np.asarray(ts.truncated))
        return self._companion.observation(ts.obs), float(np.asarray(ts.reward)), *flags, info


class CompanionVectorEnv(Lanes):
    """Lane i plays what a single environment would, on one compiled step."""

    def __init__(
        self,
        companion: Companion,
        render_mode: str | None,
        num_envs: int,
        autoreset_mode: AutoresetMode,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode, companion.render_modes)
        super().__init__(num_envs, *companion.spaces, autoreset_mode, companion.render_modes)
        self._companion = companion
        self._last: Any = None  # the carry and the time step of all lanes

    def render(self) -> Any:
        """A frame of each lane."""
        if self.render_mode is None:
            return None
        self._started()
        leaves, tree = jax.tree.flatten(jax.device_get(self._last[0].state))
        states = (jax.tree.unflatten(tree, lane) for lane in zip(*leaves, strict=True))
        return tuple(self._companion.frame(state, self.render_mode) for state in states)

    def get_state(self) -> CompanionSnapshot:
        """Every lane's episode, lifetime counters and key, for `set_state`."""
        ended, (carry, ts) = self._started().copy(), jax.device_get(self._last)
        return CompanionSnapshot(self._companion.env, carry, (ts, ended))

    def set_state(self, state: CompanionSnapshot) -> None:
        """Go on from what `get_state` returned, here or in an environment made the same way."""
        self._companion.require_own(state, self.num_envs)
        self._last = jax.device_put((state.carry, state.host[0]), self._companion.device)
        self._ended = state.host[1].copy()

    def _checked_actions(self, actions: Any) -> np.ndarray:
        return checked_actions(actions, self._companion.env.action_spec, self.num_envs)

    def _reset(
        self, mask: np.ndarray, seeds: list[int | None], options: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        env, params, last = self._companion.env, self._companion.params, self._last
        require_unforked()
        born = mask & np.array([seed is not None or last is None for seed in seeds])
        if (mask & ~born).any():
            last = calls.restart_some(env, last, mask & ~born, params)
        if born.any():
            keys = np.zeros((self.num_envs, 2), np.uint32)
            for lane in np.flatnonzero(born):
                keys[lane] = calls.first_key(np.random.default_rng(seeds[lane]))
            fresh = calls.reset_all(env, keys, params)
            last = fresh if born.all() else calls.choose(born, fresh, last)
        self._last = last
        return self._companion.observation(last[1].obs), _info_of(last[1])

    def _advance(self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray) -> Batch:
        env, params = self._companion.env, self._companion.params
        if stepping.any():  # then no lane waits
            self._last = calls.step_all(env, self._last[0], actions, beginning, params)
        else:
            self._last = calls.restart_some(env, self._last, beginning, params)
        ts = self._last[1]
        flags = np.array(ts.terminated), np.array(ts.truncated)
        return Batch(
            self._companion.observation(ts.obs),
            np.asarray(ts.reward).astype(np.float64),
            *flags,
            _info_of(ts),
        )


def _info_of(ts: TimeStep) -> dict[str, np.ndarray]:
    # A bad input has raised before it got to the step.
    return {name: np.array(value) for name, value in ts.info.items() if name != "invalid_input"}
