"""Any environment behind gymnax's interface. It works with or without gymnax installed."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.core.endings import auto_reset
from topojax.core.environment import NO_LIMIT, Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Int, Key, Obs, PyTree
from topojax.core.validation import check_environment, without_autoreset
from topojax.core.varying import varies_as_arguments
from topojax.core.wrapper import with_autoreset
from topojax.wrappers.gymnax_spaces import Space, space_of


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class GymnaxParams:
    """The environment's own params, with the one field that gymnax's loops read.

    Attributes:
        params: those that `to_gymnax` was given.
        max_steps_in_episode: at first, the longest horizon of any world. Set lower, it truncates
            every episode there. To go beyond a horizon, make the environment with `max_steps`.
    """

    params: object
    max_steps_in_episode: int = dataclasses.field(metadata={"static": True})
    longest: int = dataclasses.field(default=NO_LIMIT, metadata={"static": True})

    def __post_init__(self) -> None:
        checks.integer("max_steps_in_episode", self.max_steps_in_episode, 1)
        if self.max_steps_in_episode > self.longest:
            raise ValueError(
                f"episodes of this environment end within {self.longest} steps, so "
                f"max_steps_in_episode={self.max_steps_in_episode} cannot apply; raise max_steps"
            )

    def replace(self, **fields: PyTree) -> "GymnaxParams":
        """These params with some fields changed.

        Args:
            **fields: `max_steps_in_episode` or `params`.

        Returns:
            New params for the same environment.
        """
        return dataclasses.replace(self, **fields)


class GymnaxState(NamedTuple):
    """A lane's state, with gymnax's `time`. Any other attribute is read from `inner`."""

    inner: object
    time: jax.Array  # () int32: the steps taken in this episode

    def __getattr__(self, name: str) -> PyTree:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)


@dataclasses.dataclass(eq=False)  # gymnax's wrappers assign to a copy of it
class GymnaxEnv:
    """What `gymnax.make` would return. Get one from `to_gymnax`."""

    env: Environment
    default_params: GymnaxParams
    step_values: int

    @property
    def name(self) -> str:
        """A name for logs."""
        return f"TopoJAX-{type(self.env.unwrapped).__name__}"

    @property
    def num_actions(self) -> int:
        """The number of choices, or the length of a continuous action."""
        spec = self.env.action_spec
        return spec.choices or spec.bounds[0].size

    def observation_space(self, params: object = None) -> Space:
        """The gymnax space of an observation.

        Args:
            params: ignored.

        Returns:
            A `Box`, a `Discrete` or a `Dict`.
        """
        return space_of(self.env.observation_spec)

    def action_space(self, params: object = None) -> Space:
        """The gymnax space of an action.

        Args:
            params: ignored.

        Returns:
            A `Discrete` or a `Box`.
        """
        return space_of(self.env.action_spec)

    def reset(self, key: Key, params: object = None) -> tuple[Obs, GymnaxState]:
        """Begin an episode. It is already jitted.

        Args:
            key: a PRNG key.
            params: from `to_gymnax`. Left out under `jit`, they are compiled into the program.

        Returns:
            `(obs, state)`.
        """
        return _reset(self._inner, key, self._own(params).params)

    def step(
        self, key: Key, state: GymnaxState, action: Action, params: object = None
    ) -> tuple[PyTree, ...]:
        """Take one action, and begin the next episode if this one ends. It is already jitted.

        Args:
            key: a PRNG key.
            state: from `reset` or the last step.
            action: one action.
            params: as for `reset`.

        Returns:
            `(obs, state, reward, terminated, truncated, info)`, or `done` for the two flags.
        """
        own, choices = self._own(params), self.env.action_spec.choices
        if choices and not isinstance(action, jax.core.Tracer):
            checks.integer("action", action, 0, choices - 1)
        state, ts = _step(self._inner, key, state, action, own.params, own.max_steps_in_episode)
        info = ts.info | {
            "discount": (~ts.terminated).astype(jnp.float32),
            "final_observation": ts.final_obs,
            "terminated": ts.terminated,
            "truncated": ts.truncated,
        }
        flags = (ts.terminated, ts.truncated) if self.step_values == 6 else (ts.done,)
        return ts.obs, state, ts.reward, *flags, info

    @functools.cached_property
    def _inner(self) -> Environment:
        return without_autoreset(self.env)

    def _own(self, params: object) -> GymnaxParams:
        if params is None or isinstance(params, GymnaxParams):
            return params or self.default_params
        return GymnaxParams(params, NO_LIMIT)


@functools.partial(jax.jit, static_argnums=0)
@varies_as_arguments
def _reset(env: Environment, key: Key, params: object) -> tuple[Obs, GymnaxState]:
    state, ts = env.reset(key, params)
    return ts.obs, GymnaxState(state, jnp.int32(0))


@functools.partial(jax.jit, static_argnums=0)
def _step(
    env: Environment, key: Key, state: GymnaxState, action: Action, params: object, limit: Int
) -> tuple[GymnaxState, TimeStep]:
    inner, ts = env.step(key, state.inner, action, params)
    ts = ts._replace(truncated=ts.truncated | ((state.time + 1 >= limit) & ~ts.terminated))
    inner, ts = auto_reset(env, key, inner, ts, params)
    return GymnaxState(inner, jnp.where(ts.done, 0, state.time + 1)), ts


def to_gymnax(
    env: Environment, params: object, *, step_values: int = 6
) -> tuple[GymnaxEnv, GymnaxParams]:
    """Put any environment behind gymnax's interface. It needs no gymnax.

    Args:
        env: an environment, wrapped or not.
        params: its params.
        step_values: `step` returns gymnax 1's six values, or with 5 those of earlier releases.

    Returns:
        What `gymnax.make` would: an environment and its params.
    """
    step_values = checks.integer("step_values", step_values, 5, 6)
    env = with_autoreset(env, "gymnax")
    check_environment(env, params)
    longest = env.step_limit(params) or NO_LIMIT
    wrapped = GymnaxParams(params, longest, longest)
    return GymnaxEnv(env, wrapped, step_values), wrapped
