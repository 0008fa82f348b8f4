"""Gymnasium's spaces for our array specs, and the checks of actions against them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from topojax.env.interface import ArraySpec

_LARGEST = np.finfo(np.float32).max


def space_of(spec: ArraySpec | dict[str, ArraySpec]) -> spaces.Space:
    if isinstance(spec, dict):
        return spaces.Dict({name: space_of(part) for name, part in spec.items()})
    low, high = (np.full(spec.shape, bound, spec.dtype) for bound in (spec.low, spec.high))
    if spec.shape == () and spec.dtype.kind in "iu" and low == 0:
        return spaces.Discrete(int(high) + 1)
    return spaces.Box(low, high, spec.shape, spec.dtype.type)


def checked_actions(actions: Any, spec: ArraySpec, lanes: int | None) -> np.ndarray:
    """One action, or one for each of `lanes`, in the spec's dtype.

    Choices must be in range. Continuous actions must be finite; their environment bounds them.
    """
    shape, discrete = spec.shape if lanes is None else (lanes, *spec.shape), spec.dtype.kind == "i"
    kind = f"integers from 0 to {spec.high}" if discrete else "finite numbers"
    try:
        array = np.asarray(actions)
    except ValueError:
        array = np.array(None)
    if array.shape != shape or array.dtype.kind not in ("iu" if discrete else "iuf"):
        raise ValueError(f"actions must be {kind} of shape {shape}, got {actions!r:.80}")
    low, high = (0, spec.high) if discrete else (-_LARGEST, _LARGEST)
    good = (array >= low) & (array <= high)
    if not good.all():
        where = "" if lanes is None else f" in lane {np.argwhere(~good)[0, 0]}"
        raise ValueError(f"actions must be {kind}, got {array[~good][0]}{where}")
    return array.astype(spec.dtype)


def owned(obs: Any) -> Any:
    """A copy of an observation that the caller may change."""
    if isinstance(obs, dict):
        return {name: np.array(part) for name, part in obs.items()}
    return np.array(obs)
