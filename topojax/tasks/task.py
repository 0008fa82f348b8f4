"""What the companion environments share: the clock, endings, auto-reset and the time step."""

import abc
import dataclasses
from typing import ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar, cast

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.core import stream
from topojax.core.arrays import add_exactly, select
from topojax.core.endings import auto_reset
from topojax.core.environment import Environment
from topojax.core.inputs import read_action
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Flag, Key, Obs, TreeT

_UNSET = cast(jax.Array, None)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskState:
    """The part of a lane's state that every task has. `Task` sets it when an episode begins."""

    steps: jax.Array = _UNSET  # () int32
    episode_return: jax.Array = _UNSET  # () float32
    terminated: jax.Array = _UNSET  # () bool; stays set only without auto-reset
    truncated: jax.Array = _UNSET  # () bool; likewise
    stream: jax.Array = _UNSET  # () uint32: the position of the lane's random stream
    stride: jax.Array = _UNSET  # () uint32: what it advances by
    return_error: jax.Array = _UNSET  # () float32: what rounding has added to `episode_return`

    def replace(self, **fields: object) -> Self:
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def started(self, position: jax.Array, stride: jax.Array) -> Self:
        """This state as the first of an episode, whose random stream is at `position`."""
        return self.replace(
            steps=jnp.int32(0),
            episode_return=jnp.float32(0),
            terminated=jnp.bool_(False),
            truncated=jnp.bool_(False),
            stream=position,
            stride=stride,
            return_error=jnp.float32(0),
        )


class TaskParams(Protocol):
    """The part of its params that every task has."""

    @property
    def max_steps(self) -> jax.Array: ...


StateT = TypeVar("StateT", bound=TaskState)
ParamsT = TypeVar("ParamsT", bound=TaskParams)


class TaskOutcome(NamedTuple, Generic[StateT]):
    """What a valid action leads to."""

    state: StateT
    reward: jax.Array  # () float32
    terminated: jax.Array  # () bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class Task(Environment[StateT, ParamsT]):
    """An environment of one lane. A subclass gives the rules; `params.max_steps` is the limit."""

    autoreset: bool = True
    _params_class: ClassVar[type]

    def __post_init__(self) -> None:
        vars(self).update(autoreset=checks.flag("autoreset", self.autoreset))

    def reset(self, key: Key, params: ParamsT) -> tuple[StateT, TimeStep]:
        return self._open(self._seeded(key, None, params), params)

    def restart(self, key: Key, state: StateT, params: ParamsT) -> tuple[StateT, TimeStep]:
        return self._open(self._seeded(key, state, params), params)

    def next_episode(
        self, key: Key, state: StateT, params: ParamsT, when: Flag
    ) -> tuple[StateT, TimeStep]:
        noise = stream.bits(state.stream ^ stream.key_bits(key), -1)
        fresh = self._begin(noise, state, params).started(state.stream, state.stride)
        return self._open(select(when, fresh, state), params)

    def step(
        self, key: Key, state: StateT, action: Action, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        """Take one action. A bad one raises if it is concrete, and only costs a step if traced.

        Args:
            key: a PRNG key.
            state: the lane's state.
            action: one action, as `action_spec` describes it.
            params: as `make` returned them.

        Returns:
            The next state, after any auto-reset, and the `TimeStep` of this step.
        """
        self._check_params(params)
        action, valid = read_action(action, self.action_spec)
        ticked = state.replace(steps=state.steps + 1, stream=state.stream + state.stride)
        noise = ticked.stream ^ stream.key_bits(key)

        idle = TaskOutcome(ticked, jnp.float32(0), jnp.bool_(False))
        moved, reward, terminated = select(
            valid, self._transition(ticked, action, noise, params), idle
        )
        truncated = ~terminated & (moved.steps >= params.max_steps)
        total, error = add_exactly(moved.episode_return, moved.return_error, reward)
        moved = moved.replace(episode_return=total, return_error=error)
        if not self.autoreset:
            ended = state.terminated | state.truncated
            moved = select(ended, state, moved.replace(terminated=terminated, truncated=truncated))
            reward = jnp.where(ended, jnp.float32(0), reward)
            terminated, truncated = moved.terminated, moved.truncated

        obs, info = self._observe(moved, params), self._info(moved, ~valid, params)
        ts = TimeStep(obs, reward, terminated, truncated, obs, info)
        if self.autoreset:
            return auto_reset(self, key, moved, ts, params, observes_all=True)
        return moved, ts

    @abc.abstractmethod
    def _begin(self, noise: jax.Array, previous: StateT | None, params: ParamsT) -> StateT:
        """The task's own fields of an episode's first state. `previous` is None in a new lane."""

    @abc.abstractmethod
    def _transition(
        self, state: StateT, action: jax.Array, noise: jax.Array, params: ParamsT
    ) -> TaskOutcome[StateT]:
        """The rules, for a valid action. `state.steps` already counts this step."""

    @abc.abstractmethod
    def _observe(self, state: StateT, params: ParamsT) -> Obs: ...

    @abc.abstractmethod
    def _describe(self, state: StateT, params: ParamsT) -> dict[str, jax.Array]:
        """The task's own entries of `info`."""

    def _serves(self, params: ParamsT) -> bool:
        """Whether `params`, which are of the right class, fit this environment's static options."""
        return True

    def _check_params(self, params: ParamsT) -> None:
        if not (isinstance(params, self._params_class) and self._serves(params)):
            raise ValueError(
                f"{self!r} cannot serve these params ({type(params).__name__}); "
                "use the env and params that one call of make returned"
            )

    def _freeze_ended(self, state: TreeT, ts: TimeStep) -> TreeT:
        def held(lane: object) -> object:
            if not isinstance(lane, TaskState):
                return lane
            ended = lane.replace(terminated=ts.terminated, truncated=ts.truncated)
            return select(ts.done, ended, lane)

        return jax.tree.map(held, state, is_leaf=lambda part: isinstance(part, TaskState))

    def _seeded(self, key: Key, previous: StateT | None, params: ParamsT) -> StateT:
        self._check_params(params)
        position, stride = stream.seed_stream(key)
        return self._begin(position, previous, params).started(position, stride)

    def _open(
        self, state: StateT, params: ParamsT, invalid: Flag = False
    ) -> tuple[StateT, TimeStep]:
        info = self._info(state, jnp.asarray(invalid), params)
        return state, TimeStep.of(self._observe(state, params), info=info)

    def _info(self, state: StateT, invalid: jax.Array, params: ParamsT) -> dict[str, jax.Array]:
        return {
            "steps": state.steps,
            "episode_return": state.episode_return,
            "invalid_input": invalid,
            **self._describe(state, params),
        }
