"""Any of our environments behind gymnax's interface. It works with or without gymnax installed."""

import dataclasses
import importlib
import importlib.util
import types
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.env.interface import ArraySpec, Environment
from topojax.env.params import Params


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class GymnaxParams:
    """Our params, with the one field that gymnax's loops read."""

    params: Any
    max_steps_in_episode: int = dataclasses.field(metadata={"static": True})  # of any world


@dataclasses.dataclass(frozen=True, eq=False)
class GymnaxEnv:
    """Get one from `to_gymnax`. Pass `params` explicitly, or the tables become constants."""

    env: Environment
    default_params: GymnaxParams
    step_values: int

    @property
    def name(self) -> str:
        return f"TopoJAX-{type(self.env).__name__}"

    @property
    def num_actions(self) -> int:
        """The number of choices, or the length of a continuous action."""
        spec = self.env.action_spec
        return spec.shape[0] if spec.shape else int(np.max(spec.high)) + 1

    def observation_space(self, params: Any = None) -> Any:
        return _space(self.env.observation_spec)

    def action_space(self, params: Any = None) -> Any:
        return _space(self.env.action_spec)

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, Any]:
        """`(obs, state)`."""
        state, ts = self.env.reset(key, self._own(params))
        return ts.obs, state

    def step(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, ...]:
        """`(obs, state, reward, terminated, truncated, info)`, or `done` for the two flags."""
        state, ts = self.env.step(key, state, action, self._own(params))
        info = ts.info | {
            "discount": (~ts.terminated).astype(jnp.float32),
            "final_observation": ts.final_obs,
            "terminated": ts.terminated,
            "truncated": ts.truncated,
        }
        flags = (ts.terminated, ts.truncated) if self.step_values == 6 else (ts.done,)
        return ts.obs, state, ts.reward, *flags, info

    def _own(self, params: Any) -> Any:
        params = self.default_params if params is None else params
        return params.params if isinstance(params, GymnaxParams) else params


def to_gymnax(
    env: Environment, params: Any, *, step_values: int = 6
) -> tuple[GymnaxEnv, GymnaxParams]:
    """What `gymnax.make` would return, for the `env` and `params` of `topojax.make`.

    `step` returns gymnax 1's six values, or with `step_values=5` the five of earlier releases.
    """
    step_values = checks.integer("step_values", step_values, 5, 6)
    if not hasattr(env, "observation_spec"):
        raise ValueError(f"to_gymnax takes the env and params of topojax.make, got {env!r:.80}")
    if not getattr(env, "autoreset", True):
        raise ValueError("gymnax environments reset themselves; make this one with autoreset=True")
    jax.eval_shape(lambda params: env.reset(jax.random.key(0), params), params)  # checks the pair
    limits = params.tables.horizon if isinstance(params, Params) else params.max_steps
    wrapped = GymnaxParams(params, int(np.asarray(limits).max()))
    return GymnaxEnv(env, wrapped, step_values), wrapped


@dataclasses.dataclass(frozen=True, eq=False)
class _Box:
    low: np.ndarray
    high: np.ndarray
    shape: tuple[int, ...]
    dtype: Any

    def sample(self, key: jax.Array) -> jax.Array:
        if np.issubdtype(self.dtype, np.integer):
            low, high = (np.asarray(bound, np.int32) for bound in (self.low, self.high))
            return jax.random.randint(key, self.shape, low, high + 1).astype(self.dtype)
        return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)

    def contains(self, value: Any) -> jax.Array:
        return jnp.all((value >= self.low) & (value <= self.high))


class _Discrete(_Box):
    def __init__(self, count: int) -> None:
        super().__init__(np.array(0, np.int32), np.array(count - 1, np.int32), (), np.int32)

    @property
    def n(self) -> int:
        return int(self.high) + 1


@dataclasses.dataclass(frozen=True, eq=False)
class _Dict:
    spaces: dict[str, Any]

    def sample(self, key: jax.Array) -> dict[str, jax.Array]:
        keys = jax.random.split(key, len(self.spaces))
        return {name: self.spaces[name].sample(keys[k]) for k, name in enumerate(self.spaces)}

    def contains(self, value: dict[str, Any]) -> jax.Array:
        return jnp.stack([part.contains(value[name]) for name, part in self.spaces.items()]).all()


def _space(spec: ArraySpec | dict[str, ArraySpec]) -> Any:
    # gymnax's wrappers ask for its own classes by `isinstance`, so use them where they exist.
    spaces: Any = types.SimpleNamespace(Box=_Box, Discrete=_Discrete, Dict=_Dict)
    if importlib.util.find_spec("gymnax"):
        spaces = importlib.import_module("gymnax.environments.spaces")
    if isinstance(spec, dict):
        return spaces.Dict({name: _space(part) for name, part in spec.items()})
    low, high = (np.full(spec.shape, bound, spec.dtype) for bound in (spec.low, spec.high))
    if spec.shape == () and spec.dtype.kind in "iu" and low == 0:
        return spaces.Discrete(int(high) + 1)
    return spaces.Box(low, high, spec.shape, spec.dtype)
