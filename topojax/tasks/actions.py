"""Checks of actions and numbers, which raise for concrete values and flag traced ones."""

import math
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.interface import ArraySpec

_LARGEST = float(np.finfo(np.float32).max)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def read_action(action: Any, spec: ArraySpec) -> tuple[jax.Array, jax.Array]:
    """The action in the spec's dtype (zero if it is bad), and whether it is valid."""
    if spec.dtype.kind == "i":
        return _read_choice(action, int(np.max(spec.high)))
    array = read_floats("action", action, spec.shape)
    valid = jnp.isfinite(array).all()
    return jnp.where(valid, array, jnp.float32(0)), valid


def read_floats(name: str, value: Any, shape: tuple[Any, ...]) -> jax.Array:
    """`value` as a float32 JAX array, after `check_floats`."""
    return jnp.asarray(check_floats(name, value, shape), dtype=jnp.float32)


def check_floats(name: str, value: Any, shape: tuple[Any, ...]) -> Any:
    """`value` as an array of numbers. In `shape`, None is any length and a leading ... any axes."""
    array = _as_array(name, value)
    wanted, found = shape, array.shape
    if shape[:1] == (...,):
        wanted, found = shape[1:], found[max(len(found) - len(shape) + 1, 0) :]
    fits = len(found) == len(wanted) and all(
        want in (None, length) for want, length in zip(wanted, found, strict=True)
    )
    if not fits or not jnp.isdtype(array.dtype, ("integral", "real floating")):
        shown = str(shape).replace("Ellipsis", "...").replace("None", "B")
        raise ValueError(
            f"{name} must be numbers of shape {shown}, got {array.dtype} of shape {array.shape}"
        )
    if isinstance(array, np.ndarray):
        bad = ~(np.abs(array.astype(np.float64)) <= _LARGEST)
        if bad.any():
            raise ValueError(f"{name} must be finite in float32, got {array[bad][0]}")
    return array


def real(name: str, value: Any, *, positive: bool = False) -> float:
    """`value` as a float, if it is a number that float32 can hold."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    low = 1e-15 if positive else -math.inf
    if not number or not abs(value) <= _LARGEST or value < low:
        kind = "a positive number" if positive else "a finite number"
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    return float(value)


def _read_choice(action: Any, last: int) -> tuple[jax.Array, jax.Array]:
    array = _as_array("action", action)
    wanted = f"action must be one integer from 0 to {last}"
    if array.shape != ():
        raise ValueError(f"{wanted}, got shape {array.shape}; use jax.vmap for several lanes")
    if array.dtype.kind not in "iu":
        raise ValueError(f"{wanted}, got {action!r}")
    valid = (array >= 0) & (array <= last)
    if not is_traced(array) and not valid:
        raise ValueError(f"{wanted}, got {int(array)}")
    return jnp.where(valid, array.astype(np.int32), jnp.int32(0)), jnp.asarray(valid)


def _as_array(name: str, value: Any) -> Any:
    try:
        return jnp.asarray(value) if is_traced(value) else np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers, got {value!r}") from error
