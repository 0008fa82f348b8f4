"""Gymnasium's spaces for our array specs."""

from typing import TypeAlias

import numpy as np
from gymnasium import spaces

from topojax.core.specs import Spec
from topojax.core.types import PyTree

Obs: TypeAlias = np.ndarray | dict[str, np.ndarray]


def space_of(spec: Spec) -> spaces.Space:
    if isinstance(spec, dict):
        return spaces.Dict({name: space_of(part) for name, part in spec.items()})
    if spec.choices is not None:
        return spaces.Discrete(spec.choices)
    return spaces.Box(*spec.bounds, spec.shape, spec.dtype.type)


def in_space(obs: PyTree, space: spaces.Space) -> Obs:
    """A copy of an observation, or of a batch, that the caller may change: in the space's types."""
    if isinstance(space, spaces.Dict):
        return {name: in_space(obs[name], part) for name, part in space.items()}  # type: ignore[misc]
    array = np.asarray(obs).astype(space.dtype)
    return array[()] if isinstance(space, spaces.Discrete) else array
