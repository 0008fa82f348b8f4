"""What every environment of the project has in common."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np


class TimeStep(NamedTuple):
    """The result of a reset or a step.

    `reward`, the flags, `final_obs` and `info` describe the step taken; `obs` follows any
    auto-reset, and equals `final_obs` unless `done`.
    """

    obs: Any
    reward: jax.Array  # () float32
    terminated: jax.Array  # () bool
    truncated: jax.Array  # () bool; never together with `terminated`
    final_obs: Any
    info: dict[str, jax.Array]

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


@dataclasses.dataclass(frozen=True)
class ArraySpec:
    """Shape, dtype and inclusive bounds of an array. A tuple bound runs along the last axis.

    An integer dtype means codes, not magnitudes. A scalar of integers from 0 is a discrete choice.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    low: float | tuple[float, ...]
    high: float | tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", np.dtype(self.dtype))

    def contains(self, value: Any) -> bool:
        """Whether `value` has this shape and dtype, and lies within the bounds."""
        array = np.asarray(value)
        if array.shape != self.shape or array.dtype != self.dtype:
            return False
        return bool(np.all(array >= np.array(self.low)) and np.all(array <= np.array(self.high)))


class Environment(Protocol):
    """A frozen, hashable value without arrays, whose methods are pure functions of one lane."""

    @property
    def observation_spec(self) -> ArraySpec | dict[str, ArraySpec]: ...

    @property
    def action_spec(self) -> ArraySpec: ...

    def reset(self, key: jax.Array, params: Any) -> tuple[Any, TimeStep]: ...

    def step(
        self, key: jax.Array, state: Any, action: Any, params: Any
    ) -> tuple[Any, TimeStep]: ...


def select(condition: jax.Array, chosen: Any, otherwise: Any) -> Any:
    """One of two pytrees of one lane, by a scalar condition. Shared leaves cost nothing."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)
