"""What every vector environment of the bridge does: Gymnasium's auto-reset modes and calls."""

import abc
import copy
import functools
import secrets
import types
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from topojax import checks
from topojax.core.specs import ArraySpec, Spec
from topojax.core.types import PyTree
from topojax.io.memory import require_memory
from topojax.render.animation import on_pages
from topojax_gym_bridge.arguments import (
    checked_actions,
    checked_options,
    checked_render_mode,
    checked_seed,
)
from topojax_gym_bridge.display import FRAMES_A_SECOND
from topojax_gym_bridge.lanes import BridgeLanes, Frame, Info
from topojax_gym_bridge.spaces import Obs, space_of

Seeds = Sequence[int | None]
_WHOLE_BATCH = ("reset", "step", "close", "get_state", "set_state")
_SPACES = ("observation_space", "action_space")


class LaneResults(NamedTuple):
    """The results of all lanes, in arrays that the caller may keep and change."""

    obs: Obs
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Info  # without masks


class VectorOptions(NamedTuple):
    """What `make_vec` is asked for, whatever the environment."""

    num_envs: int
    autoreset_mode: AutoresetMode
    max_episode_steps: int | None

    @classmethod
    def checked(cls, num_envs: object, mode: object, limit: object) -> "VectorOptions":
        modes = [each.value for each in AutoresetMode]
        lanes = cls(
            checks.integer("num_envs", num_envs, 1),
            AutoresetMode(checks.choice("autoreset_mode", mode, modes)),
            None if limit in (None, -1) else checks.integer("max_episode_steps", limit, 1),
        )
        lanes.require_room(256)
        return lanes

    def require_room(self, bytes_each: int) -> None:
        require_memory(f"num_envs={self.num_envs:,}", self.num_envs * bytes_each, "use fewer")


class BridgeVectorEnv(BridgeLanes[np.ndarray], VectorEnv):
    """A subclass steps some lanes and begins episodes in others; this class says which."""

    _SAVED = ("_ended", "_elapsed", "_lane_seeds")
    _fixed_options: tuple[str, ...] = ()  # that are no attribute of a lane
    reset_options: tuple[str, ...] = ()

    def __init__(
        self,
        lanes: VectorOptions,
        specs: tuple[Spec, ArraySpec],
        render_modes: list[str],
        render_mode: object,
    ) -> None:
        self.num_envs, self.autoreset_mode, self._limit = lanes
        self.render_mode = checked_render_mode(render_mode, render_modes)
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": render_modes,
            "render_fps": FRAMES_A_SECOND,
        }
        lanes.require_room(sum(8 * spec.bounds[0].nbytes for spec in jax.tree.leaves(specs)))
        self._use_spaces(*map(space_of, specs))
        self._action_spec, self._everyone = specs[1], np.ones(self.num_envs, bool)
        self._ended = np.zeros(self.num_envs, bool)  # over, and not yet begun again
        self._elapsed = np.zeros(self.num_envs, np.int64)  # kept only under `max_episode_steps`
        self._attributes: dict[str, Sequence[object]] = {}  # from `set_attr`

    def reset(
        self, *, seed: int | Seeds | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Obs, Info]:
        """Begin new episodes.

        Args:
            seed: lane i gets `seed + i`, or its own entry of a list of seeds.
            options: `reset_mask`, `(num_envs,)` bool, picks the lanes; by default, all. Gridworlds
                also take `teleport`.

        Returns:
            The observations of all lanes, and their `info`.
        """
        given = checked_options(options, ("reset_mask", *self.reset_options))
        mask, seeds = self._checked_mask(given.pop("reset_mask", None)), self._checked_seeds(seed)
        if not self._begun:
            seeds = self._lane_seeds_after(mask, seeds)
        obs, info = self._reset(mask, seeds, given)
        if seed is not None:
            self._lane_seeds = self._lane_seeds_after(mask, seeds)
        if not isinstance(seed, Sequence | np.ndarray):
            super().reset(seed=checked_seed(seed))
        self._ended, self._begun = self._ended & ~mask, True
        self._elapsed[mask] = 0
        return obs, masked(info, mask)

    def step(self, actions: object) -> tuple[Obs, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Take one action in each lane. A refused call changes nothing.

        Args:
            actions: `(num_envs, ...)`.

        Returns:
            Observations, rewards, the flags `terminated` and `truncated`, and `info`.
        """
        self._require_begun()
        waiting, mode = self._ended, self.autoreset_mode
        actions = self._checked_actions(actions)
        if mode is AutoresetMode.DISABLED and waiting.any():
            raise gymnasium.error.ResetNeeded(
                f"the episode of lane {waiting.argmax()} is over and auto-reset is disabled; call "
                "reset(options={'reset_mask': terminated | truncated}) first"
            )
        obs, reward, terminated, truncated, info = self._advance(actions, ~waiting, waiting)
        if self._limit is not None:
            self._elapsed = np.where(waiting, 0, self._elapsed + 1)
            truncated |= self._elapsed >= self._limit
        self._ended = done = terminated | truncated
        if mode is not AutoresetMode.SAME_STEP or not done.any():
            return obs, reward, terminated, truncated, masked(info, self._everyone)

        final_obs = np.full(self.num_envs, None, object)
        for lane in np.flatnonzero(done).tolist():
            final_obs[lane] = _of_lane(obs, lane)
        final: Info = {"final_obs": final_obs, "_final_obs": done.copy()}
        final |= {"final_info": masked(info, done), "_final_info": done.copy()}
        self._ended, self._elapsed[done] = np.zeros_like(done), 0
        opened = self._advance(actions, self._ended, done)
        info = jax.tree.map(lambda new, old: np.where(done, new.T, old.T).T, opened.info, info)
        return opened.obs, reward, terminated, truncated, masked(info, self._everyone) | final

    def render(self) -> tuple[Frame, ...] | None:
        """Draw every lane.

        Returns:
            A frame for each. Pictures have one shape, with smaller worlds at the top left.
        """
        if self.render_mode is None:
            return None
        self._require_begun()
        frames = [self._frame(lane) for lane in range(self.num_envs)]
        if self.render_mode == "ansi":
            return tuple(frames)
        return tuple(on_pages([np.asarray(frame) for frame in frames], self._largest_frame()))

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[object, ...]:
        """Ask every lane what a single environment in its state would answer.

        Args:
            name: a method that changes nothing, or an attribute.
            *args: for the method.
            **kwargs: likewise.

        Returns:
            The answer of each lane.
        """
        if name in _WHOLE_BATCH:
            raise ValueError(f"the lanes {name} together; call {name} on the vector environment")
        found = self._attributes.get(name) or [
            self._ask(lane, name) for lane in range(self.num_envs)
        ]
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[object, ...]:
        """Read an attribute of every lane.

        Args:
            name: the attribute.

        Returns:
            Its value in each lane.
        """
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Give every lane an attribute of your own, or set `reveal_hidden`.

        Args:
            name: the attribute. The options are compiled into the step, and cannot be set.
            values: one value, or a list with one for each lane.
        """
        listed = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(listed) != self.num_envs:
            raise ValueError(
                f"give one value, or one for each of {self.num_envs} lanes: {len(listed)}"
            )
        fixed = *dir(self._lane(0)), *dir(gymnasium.Env), *_SPACES, *self._fixed_options
        if name != "reveal_hidden" and name in fixed:
            raise ValueError(
                f"{name} is fixed for all lanes when they are made; pass it to make_vec, or use "
                "gymnasium.make_vec(..., vectorization_mode='sync')"
            )
        self._attributes[name] = listed

    @abc.abstractmethod
    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        """Begin episodes in the masked lanes, or raise and change nothing."""

    @abc.abstractmethod
    def _advance(
        self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        """Lanes in neither mask wait. Only those that step have rewards and flags."""

    @abc.abstractmethod
    def _frame(self, lane: int) -> Frame: ...

    def _use_spaces(self, observations: gymnasium.Space, actions: gymnasium.Space) -> None:
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, self.num_envs)
        self.action_space = batch_space(actions, self.num_envs)

    def _checked_actions(self, actions: object) -> np.ndarray:
        return checked_actions(actions, self._action_spec, self.num_envs)

    def _largest_frame(self) -> tuple[int, ...]:
        """The shape of the largest picture that any episode can have, if that is known."""
        return 0, 0, 3

    def _lane(self, lane: int) -> object:
        """Whatever answers for one lane, beside `_ask`."""
        return types.SimpleNamespace()

    def _ask(self, lane: int, name: str) -> object:
        if name == "render":
            return lambda: self._frame(lane) if self.render_mode else None
        if name in ("optimal_action", "distance_to_goal"):
            return lambda: int(getattr(self, name)()[lane])
        if name in _SPACES:
            return getattr(self, f"single_{name}")
        if name == "np_random_seed":
            return self._lane_seeds[lane]
        if name == "np_random" and not hasattr(self._lane(lane), name):
            raise AttributeError(
                "the lanes draw together, and have no np_random; get their np_random_seed, seed "
                "them in reset, or save their generators with get_state"
            )
        shared = name in ("metadata", "render_mode", "spec")
        return getattr(self if shared else self._lane(lane), name)

    @functools.cached_property
    def _lane_seeds(self) -> tuple[int, ...]:
        """The last seed of each lane. Until a reset gives one, it is drawn from entropy."""
        return tuple(secrets.randbits(128) for _ in range(self.num_envs))

    def _lane_seeds_after(self, mask: np.ndarray, seeds: Seeds) -> tuple[int, ...]:
        lanes = zip(mask.tolist(), seeds, self._lane_seeds, strict=True)
        return tuple(new if chosen and new is not None else old for chosen, new, old in lanes)

    def _checked_mask(self, given: object) -> np.ndarray:
        mask = np.ones(self.num_envs, bool) if given is None else np.array(given)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(
                f"reset_mask must be {self.num_envs} booleans, got {mask.dtype} of shape "
                f"{mask.shape}"
            )
        if not self._begun and not mask.all():
            raise ValueError("the first reset must begin every lane; leave reset_mask out")
        return mask

    def _checked_seeds(self, seed: int | Seeds | None) -> Seeds:
        if not isinstance(seed, Sequence | np.ndarray):
            first = checked_seed(seed)
            return [None if first is None else first + lane for lane in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(
                f"give one seed, or one for each of {self.num_envs} lanes: {len(seed)}"
            )
        return [checked_seed(each) for each in seed]


def _of_lane(batch: PyTree, lane: int) -> PyTree:
    """A copy of one lane's observation. A batch of texts is a tuple."""
    if isinstance(batch, dict):
        return {name: _of_lane(part, lane) for name, part in batch.items()}
    return copy.copy(batch[lane])


def masked(info: Info, mask: np.ndarray) -> Info:
    """`info` with Gymnasium's `_key` beside each key: the lanes for which it holds."""
    masks = np.empty((len(info), len(mask)), bool)
    masks[:] = mask
    entries = dict(info)
    if dict in map(type, info.values()):
        entries.update((k, masked(v, mask)) for k, v in info.items() if type(v) is dict)
    entries.update(zip(_mask_names(*info), list(masks), strict=True))
    return entries


@functools.lru_cache(maxsize=64)
def _mask_names(*names: str) -> list[str]:
    return [f"_{name}" for name in names]


def as_columns(rows: Sequence[Info], which: np.ndarray) -> Info:
    """`rows[which]` as a dict of arrays, as Gymnasium batches info. Unshared keys hold None."""
    columns: Info = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values))
        if kinds == {dict}:
            columns[name] = as_columns(values, which)  # type: ignore[arg-type]
        else:
            numeric = len(kinds) == 1 and kinds <= {bool, int, float}
            columns[name] = np.fromiter(values, kinds.pop() if numeric else object)[which]
    return columns
