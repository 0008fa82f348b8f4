"""Checks of user input whose errors say what was given, what is allowed and the likely fix."""

import difflib
import numbers
from collections.abc import Iterable
from typing import SupportsInt, TypeGuard, cast

import numpy as np


def unknown(kind: str, given: object, allowed: Iterable[str]) -> str:
    """The message for a name that is not among `allowed`."""
    names = list(allowed)
    close = difflib.get_close_matches(str(given), names, n=1)
    if close:
        return f"unknown {kind} {given!r}; did you mean {close[0]!r}?"
    shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return f"unknown {kind} {given!r}; choose from {shown}"


def choice(name: str, value: object, allowed: Iterable[str]) -> str:
    """`value` as a plain string, if it is one of `allowed`."""
    names = list(allowed)
    value = getattr(value, "value", value)
    if not isinstance(value, str) or value not in names:
        raise ValueError(unknown(name, value, names))
    return value


def integer(name: str, value: object, low: int = 0, high: int | None = None) -> int:
    """`value` as an int, if it is a whole-number type within `low..high`."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole and getattr(value, "shape", None) == ():
        whole = np.issubdtype(getattr(value, "dtype", object), np.integer)
    number = int(cast(SupportsInt, value)) if whole else None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {span}, got {value!r}")
    return number


def is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def probability(name: str, value: object) -> float:
    """`value` as a float, if it lies in [0, 1]."""
    if not (is_real(value) and 0 <= value <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    """`value`, if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)
