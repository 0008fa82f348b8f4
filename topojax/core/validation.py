"""Whatever a user hands over as an environment, checked before anything is compiled."""

import dataclasses
import functools

import chex
import jax
import numpy as np

from topojax.core.environment import Environment, option_names
from topojax.core.specs import ArraySpec, Spec, describe, outline
from topojax.core.static import up_to_date
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Key, ParamsT, StateT

_REQUIRED = ("observation_spec", "action_spec", "reset", "step")


@dataclasses.dataclass(frozen=True)
class _DuckTyped(Environment[StateT, ParamsT]):
    """An object that has the four required members without deriving from `Environment`."""

    source: Environment[StateT, ParamsT]

    @property
    def observation_spec(self) -> Spec:
        return self.source.observation_spec

    @property
    def action_spec(self) -> ArraySpec:
        return self.source.action_spec

    @property
    def autoreset(self) -> bool:
        return getattr(self.source, "autoreset", False)

    def reset(self, key: Key, params: ParamsT, **options: object) -> tuple[StateT, TimeStep]:
        return self.source.reset(key, params, **options)

    def step(
        self, key: Key, state: StateT, action: Action, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        return self.source.step(key, state, action, params)


def as_environment(env: object) -> Environment:
    """`env` with the whole interface, if it has what an environment needs."""
    if isinstance(env, type):
        raise ValueError(f"env must be an instance; write {env.__name__}()")
    if isinstance(env, tuple):
        raise ValueError("env must be an environment, got a tuple; unpack it: env, params = ...")
    if missing := [name for name in _REQUIRED if not hasattr(env, name)]:
        raise ValueError(
            f"env must be an Environment, such as the first value that topojax.make returns; "
            f"this {type(env).__name__} lacks {', '.join(missing)}"
        )
    if not isinstance(env, Environment):
        return _DuckTyped(env)  # type: ignore[arg-type]
    try:
        hash(env)
    except TypeError as error:
        raise ValueError(
            f"{type(env).__name__} must be hashable ({error}); leave __eq__ and __hash__ to "
            "Environment, or define both"
        ) from None
    return up_to_date(env)


def without_autoreset(env: Environment) -> Environment:
    """`env` with auto-reset off, unless it has no way to turn it off."""
    inner = env.unwrapped
    fixed = inner.autoreset and "autoreset" not in option_names(inner)
    return env if fixed else env.with_options(autoreset=False)


@functools.partial(jax.jit, static_argnums=0)
def _first_steps(env: Environment, params: object) -> tuple[object, object]:
    key, spec = jax.random.key(0), env.action_spec
    opened = env.reset(key, params)
    if not (isinstance(opened, tuple) and len(opened) == 2 and isinstance(opened[1], TimeStep)):
        raise ValueError(f"{type(env).__name__}.reset must return (state, TimeStep)")
    return opened, env.step(key, opened[0], jax.numpy.asarray(spec.bounds[0]), params)


def check_environment(
    env: Environment[StateT, ParamsT], params: ParamsT
) -> tuple[StateT, TimeStep]:
    """The shapes of a state and a time step. It raises unless `env` keeps to the interface."""
    name = type(env).__name__
    (state, first), (later, ts) = _first_steps.eval_shape(env, params)
    wanted = describe(outline(env.observation_spec))
    for call, obs in ("reset", first.obs), ("step", ts.obs), ("step, as final_obs,", ts.final_obs):
        if describe(obs) != wanted:
            raise ValueError(
                f"{name}.{call} returns the observation {describe(obs)}, but observation_spec "
                f"says {wanted}"
            )
    try:
        chex.assert_trees_all_equal_shapes_and_dtypes(state, later)
    except AssertionError as error:
        raise ValueError(f"{name}.reset and step must return like states: {error}") from None
    try:
        chex.assert_shape([ts.reward, ts.terminated, ts.truncated], ())
        chex.assert_type([ts.terminated, ts.truncated], np.bool_)
    except AssertionError as error:
        raise ValueError(f"{name}.step must return one reward and two flags: {error}") from None
    return state, ts
