"""Gymnasium's spaces for our array specs, and the checks of actions against them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from topojax.env.interface import ArraySpec


def space_of(spec: ArraySpec | dict[str, ArraySpec]) -> spaces.Space:
    if isinstance(spec, dict):
        return spaces.Dict({name: space_of(part) for name, part in spec.items()})
    low, high = (np.full(spec.shape, bound, spec.dtype) for bound in (spec.low, spec.high))
    if spec.shape == () and spec.dtype.kind in "iu" and low == 0:
        return spaces.Discrete(int(high) + 1)
    return spaces.Box(low, high, spec.shape, spec.dtype.type)


def checked_choices(actions: Any, lanes: int, count: int) -> np.ndarray:
    """`actions` as an array, if it holds one integer below `count` for each lane."""
    array = np.asarray(actions)
    if array.shape != (lanes,) or array.dtype.kind not in "iu":
        raise ValueError(
            f"actions must be {lanes} integers, one for each lane, got {array.dtype} of shape "
            f"{array.shape}"
        )
    if array.min() < 0 or array.max() >= count:
        lane = int(np.argmax((array < 0) | (array >= count)))
        raise ValueError(f"actions must be from 0 to {count - 1}, got {array[lane]} in lane {lane}")
    return array


def owned(obs: Any) -> Any:
    """A copy of an observation that the caller may change."""
    if isinstance(obs, dict):
        return {name: np.array(part) for name, part in obs.items()}
    return np.array(obs)
