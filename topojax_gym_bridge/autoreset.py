"""Gymnasium's three auto-reset modes, for any environment that advances all its lanes at once."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from topojax import checks
from topojax_gym_bridge.display import FRAMES_A_SECOND
from topojax_gym_bridge.settings import checked_options, checked_seed


class Batch(NamedTuple):
    """The results of all lanes, in arrays that the caller may keep and change."""

    obs: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, Any]  # without masks


class Lanes(VectorEnv, abc.ABC):
    """A subclass steps some lanes and begins episodes in others; this class says which."""

    reset_options: tuple[str, ...] = ()

    def __init__(
        self,
        num_envs: int,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
        autoreset_mode: AutoresetMode,
        render_modes: list[str],
    ) -> None:
        self.num_envs, self.autoreset_mode = num_envs, autoreset_mode
        self.metadata = {
            "autoreset_mode": autoreset_mode,
            "render_modes": render_modes,
            "render_fps": FRAMES_A_SECOND,
        }
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, num_envs)
        self.action_space = batch_space(action_space, num_envs)
        self._ended: Any = None  # (N,) bool: over, and not yet begun again

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """New episodes: in all lanes, or in those of `options["reset_mask"]`.

        Lane i gets `seed + i`, or its own entry of a list of seeds.
        """
        options = dict(checked_options(options, ("reset_mask", *self.reset_options)))
        mask, seeds = self._checked_mask(options.pop("reset_mask", None)), self._checked_seeds(seed)
        obs, info = self._reset(mask, seeds, options)
        if np.ndim(seed) == 0:
            super().reset(seed=checked_seed(seed))
        self._ended = ~mask if self._ended is None else self._ended & ~mask
        return obs, masked(info, mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """One action in each lane. A refused call changes nothing."""
        waiting, everyone = self._started(), np.ones(self.num_envs, bool)
        actions = self._checked_actions(actions)
        if self.autoreset_mode is AutoresetMode.DISABLED and waiting.any():
            raise gymnasium.error.ResetNeeded(
                f"the episode of lane {waiting.argmax()} is over and auto-reset is disabled; call "
                "reset(options={'reset_mask': terminated | truncated}) first"
            )
        obs, reward, terminated, truncated, info = self._advance(actions, ~waiting, waiting)
        self._ended = done = terminated | truncated
        if self.autoreset_mode is not AutoresetMode.SAME_STEP or not done.any():
            return obs, reward, terminated, truncated, masked(info, everyone)

        final_obs = np.full(self.num_envs, None, object)
        for lane in np.flatnonzero(done):
            final_obs[lane] = _lane_of(obs, lane)
        final = {"final_obs": final_obs, "_final_obs": done.copy()}
        final |= {"final_info": masked(info, done), "_final_info": done.copy()}
        opened, self._ended = self._advance(actions, ~everyone, done), ~everyone
        info = jax.tree.map(lambda new, old: np.where(done, new.T, old.T).T, opened.info, info)
        return opened.obs, reward, terminated, truncated, masked(info, everyone) | final

    @abc.abstractmethod
    def _reset(
        self, mask: np.ndarray, seeds: list[int | None], options: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """Begin episodes in the masked lanes, or raise and change nothing."""

    @abc.abstractmethod
    def _advance(self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray) -> Batch:
        """Lanes in neither mask wait. Only those that step have rewards and flags."""

    @abc.abstractmethod
    def _checked_actions(self, actions: Any) -> np.ndarray: ...

    def _started(self) -> np.ndarray:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("no episode has begun; call reset() first")
        return self._ended

    def _checked_mask(self, given: Any) -> np.ndarray:
        mask = np.ones(self.num_envs, bool) if given is None else np.array(given)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(
                f"reset_mask must be {self.num_envs} booleans, got {mask.dtype} of shape "
                f"{mask.shape}"
            )
        if self._ended is None and not mask.all():
            raise ValueError("the first reset must begin every lane; leave reset_mask out")
        return mask

    def _checked_seeds(self, seed: Any) -> list[int | None]:
        if np.ndim(seed) == 0:
            first = checked_seed(seed)
            return [None if first is None else first + lane for lane in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(
                f"give one seed, or one for each of {self.num_envs} lanes: {len(seed)}"
            )
        return [checked_seed(each) for each in seed]


def checked_autoreset_mode(mode: Any) -> AutoresetMode:
    return AutoresetMode(checks.choice("autoreset_mode", mode, [m.value for m in AutoresetMode]))


def masked(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """`info` with Gymnasium's `_key` beside each key: the lanes for which it holds."""
    entries = {k: masked(v, mask) if isinstance(v, dict) else v for k, v in info.items()}
    return entries | {f"_{name}": mask.copy() for name in info}


def _lane_of(obs: Any, lane: Any) -> Any:
    if isinstance(obs, dict):
        return {name: part[lane].copy() for name, part in obs.items()}
    return obs[lane].copy()
