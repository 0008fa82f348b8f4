"""What the companion environments share: the clock, endings, auto-reset and the time step."""

import abc
import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env import stream
from topojax.env.interface import ArraySpec, TimeStep, select
from topojax.tasks.actions import read_action

NO_LIMIT = 2**31 - 1


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Episode:
    """The part of a lane's state that every task has."""

    steps: jax.Array  # () int32
    episode_return: jax.Array  # () float32
    terminated: jax.Array  # () bool; stays set only without auto-reset
    truncated: jax.Array  # () bool; likewise
    stream: jax.Array  # () uint32

    def replace(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)


class Outcome(NamedTuple):
    """What a valid action leads to."""

    state: Any
    reward: jax.Array  # () float32
    terminated: jax.Array  # () bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class Task(abc.ABC):
    """An environment of one lane. A subclass gives the rules; `params.max_steps` is the limit."""

    autoreset: bool = True

    @property
    @abc.abstractmethod
    def observation_spec(self) -> ArraySpec | dict[str, ArraySpec]: ...

    @property
    @abc.abstractmethod
    def action_spec(self) -> ArraySpec: ...

    @abc.abstractmethod
    def render_rgb(self, state: Any, params: Any) -> np.ndarray:
        """(H, W, 3) uint8: a picture of one lane, drawn on the host."""

    def reset(self, key: jax.Array, params: Any) -> tuple[Any, TimeStep]:
        """A lane's first episode."""
        return self._open(self._seeded(key, None, params), params)

    def restart(self, key: jax.Array, state: Any, params: Any) -> tuple[Any, TimeStep]:
        """The lane's next episode: like `reset`, but lifetime counters go on."""
        return self._open(self._seeded(key, state, params), params)

    def step(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, TimeStep]:
        """Apply one action. A bad one raises if it is concrete, and only costs a step if traced."""
        self._check_params(params)
        action, valid = read_action(action, self.action_spec)
        ticked = state.replace(steps=state.steps + 1, stream=stream.advance(state.stream))
        noise = ticked.stream ^ stream.key_bits(key)

        idle = Outcome(ticked, jnp.float32(0), jnp.bool_(False))
        moved, reward, terminated = select(
            valid, self._transition(ticked, action, noise, params), idle
        )
        truncated = ~terminated & (moved.steps >= params.max_steps)
        moved = moved.replace(episode_return=moved.episode_return + reward)

        if self.autoreset:
            fresh = self._begin(_blank(moved.stream), stream.bits(noise, -1), moved, params)
            following = select(terminated | truncated, fresh, moved)
        else:
            ended = state.terminated | state.truncated
            moved = moved.replace(terminated=terminated, truncated=truncated)
            following = moved = select(ended, state, moved)
            reward = jnp.where(ended, jnp.float32(0), reward)
            terminated, truncated = moved.terminated, moved.truncated

        final_obs = self._observe(moved, params)
        obs = self._observe(following, params) if self.autoreset else final_obs
        info = self._info(moved, ~valid, params)
        return following, TimeStep(obs, reward, terminated, truncated, final_obs, info)

    @abc.abstractmethod
    def _begin(self, blank: dict[str, Any], noise: jax.Array, previous: Any, params: Any) -> Any:
        """An episode's first state. `blank` holds the fields of `Episode`; `previous` is the
        lane's last state, or None at its birth."""

    @abc.abstractmethod
    def _transition(self, state: Any, action: jax.Array, noise: jax.Array, params: Any) -> Outcome:
        """The rules, for a valid action. `state.steps` already counts this step."""

    @abc.abstractmethod
    def _observe(self, state: Any, params: Any) -> Any: ...

    @abc.abstractmethod
    def _describe(self, state: Any, params: Any) -> dict[str, jax.Array]:
        """The task's own entries of `info`."""

    @abc.abstractmethod
    def _serves(self, params: Any) -> bool:
        """Whether `params` fit this environment's static options."""

    def _check_params(self, params: Any) -> None:
        if not self._serves(params):
            raise ValueError(
                f"{self!r} cannot serve these params ({type(params).__name__}); "
                "use the env and params that one call of make returned"
            )

    def _seeded(self, key: jax.Array, previous: Any, params: Any) -> Any:
        self._check_params(params)
        seed = stream.seed_stream(key)
        return self._begin(_blank(seed), seed, previous, params)

    def _open(self, state: Any, params: Any, invalid: Any = False) -> tuple[Any, TimeStep]:
        obs = self._observe(state, params)
        info = self._info(state, jnp.asarray(invalid), params)
        return state, TimeStep(obs, jnp.float32(0), jnp.bool_(False), jnp.bool_(False), obs, info)

    def _info(self, state: Any, invalid: jax.Array, params: Any) -> dict[str, jax.Array]:
        return {
            "steps": state.steps,
            "episode_return": state.episode_return,
            "invalid_input": invalid,
            **self._describe(state, params),
        }


def _blank(lane_stream: jax.Array) -> dict[str, Any]:
    return {
        "steps": jnp.int32(0),
        "episode_return": jnp.float32(0),
        "terminated": jnp.bool_(False),
        "truncated": jnp.bool_(False),
        "stream": lane_stream,
    }
