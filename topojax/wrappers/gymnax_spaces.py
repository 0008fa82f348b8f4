"""gymnax's spaces for our specs; or stand-ins with the same members, where it is not installed."""

import dataclasses
import importlib
import importlib.util
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.specs import Spec
from topojax.core.types import Array, Key, Obs, PyTree


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    low: np.ndarray | np.int32
    high: np.ndarray | np.int32
    shape: tuple[int, ...]
    dtype: np.dtype

    def sample(self, key: Key) -> jax.Array:
        if np.issubdtype(self.dtype, np.integer):
            low, high = (np.asarray(bound, np.int32) for bound in (self.low, self.high))
            return jax.random.randint(key, self.shape, low, high + 1).astype(self.dtype)
        return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)

    def contains(self, value: Array) -> jax.Array:
        return jnp.all((value >= self.low) & (value <= self.high))


class Discrete(Box):
    def __init__(self, count: int) -> None:
        super().__init__(np.int32(0), np.int32(count - 1), (), np.dtype(np.int32))

    @property
    def n(self) -> int:
        return int(self.high) + 1


@dataclasses.dataclass(frozen=True, eq=False)
class Dict:
    spaces: dict[str, "Space"]

    def sample(self, key: Key) -> Obs:
        keys = jax.random.split(key, len(self.spaces))
        return {name: self.spaces[name].sample(keys[k]) for k, name in enumerate(self.spaces)}

    def contains(self, value: dict[str, PyTree]) -> jax.Array:
        return jnp.stack([part.contains(value[name]) for name, part in self.spaces.items()]).all()


Space: TypeAlias = Box | Dict


def space_of(spec: Spec) -> Space:
    # gymnax's wrappers ask for its own classes by `isinstance`, so use them where they exist.
    home = "gymnax.environments.spaces" if importlib.util.find_spec("gymnax") else __name__
    spaces = importlib.import_module(home)
    if isinstance(spec, dict):
        return spaces.Dict({name: space_of(part) for name, part in spec.items()})
    if spec.choices is not None:
        return spaces.Discrete(spec.choices)
    return spaces.Box(*spec.bounds, spec.shape, spec.dtype)
