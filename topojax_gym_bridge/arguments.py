"""The arguments of Gymnasium's calls, checked before anything changes."""

import enum
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from topojax import checks
from topojax.core.specs import ArraySpec

_LARGEST = np.finfo(np.float32).max


class Idle(enum.IntEnum):
    """Ways to spend a step without moving. No action space has them."""

    STAY = -1  # the world goes on
    SKIP = -2  # only the clock moves, as after a traced action that is out of range


def checked_options(options: object, allowed: Collection[str]) -> dict[str, object]:
    """The options of a reset, if all are known."""
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"reset options must be a dict, got {options!r}")
    for name in options or ():
        if not allowed:
            raise ValueError(f"this environment has no reset options, got {name!r}")
        checks.choice("reset option", name, allowed)
    return dict(options or {})


def checked_seed(seed: object) -> int | None:
    return None if seed is None else checks.integer("the seed of a reset", seed)


def checked_render_mode(mode: object, allowed: Iterable[str]) -> str | None:
    return None if mode is None else checks.choice("render_mode", mode, allowed)


def checked_actions(actions: object, spec: ArraySpec, lanes: int | None) -> np.ndarray:
    """One action, or one for each of `lanes`, in the spec's dtype.

    Integers must be in range. Real numbers must be finite; their environment bounds them.
    """
    shape, whole = spec.shape if lanes is None else (lanes, *spec.shape), spec.dtype.kind in "iu"
    try:
        array = np.asarray(actions)
    except ValueError:
        array = np.array(None)
    low, high = (spec.low, spec.high) if whole else (-_LARGEST, _LARGEST)
    if array.shape != shape or array.dtype.kind not in ("iu" if whole else "iuf"):
        problem = f" of shape {shape}, got {actions!r:.80}"
    elif np.count_nonzero(good := (array >= low) & (array <= high)) == array.size:
        return array.astype(spec.dtype)
    else:
        where = "" if lanes is None else f" in lane {np.argwhere(~good)[0, 0]}"
        problem = f", got {array[~good][0]}{where}"
    kind = f"integers from {low} to {high}" if whole else "finite numbers"
    raise ValueError(f"actions must be {kind}{problem}")
