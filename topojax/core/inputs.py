"""Checks of actions and numbers, which raise for concrete values and flag traced ones."""

from types import EllipsisType

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.specs import ArraySpec
from topojax.core.types import Array

Shape = tuple[int | EllipsisType | None, ...]
_LARGEST = float(np.finfo(np.float32).max)


def is_traced(value: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def read_index(name: str, value: object, count: int) -> tuple[jax.Array, jax.Array]:
    """`value` as an int32, and whether it lies in [0, count). A concrete bad value raises."""
    if not isinstance(value, jax.core.Tracer):
        return jnp.int32(checks.integer(name, value, 0, count - 1)), jnp.bool_(True)
    if value.shape != () or not jnp.issubdtype(value.dtype, jnp.integer):
        raise ValueError(
            f"{name} must be one integer, got {value.dtype}{list(value.shape)}; "
            "use jax.vmap for a batch"
        )
    highest = value.dtype.type(min(count - 1, np.iinfo(value.dtype).max))
    return value.astype(jnp.int32), (value >= 0) & (value <= highest)


def read_integers(name: str, value: object, dtype: type = np.int32) -> jax.Array:
    """Integers in `dtype`. One that does not fit becomes its largest, so it never wraps round."""
    array = _as_array(name, value)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(f"{name} must be of an integer type, got {array.dtype}")
    if np.can_cast(array.dtype, dtype):
        return jnp.asarray(array, dtype)
    narrow: Array = array.astype(dtype)
    fits = (narrow.astype(array.dtype) == array) & ((narrow < 0) == (array < 0))
    return jnp.where(fits, narrow, dtype(np.iinfo(dtype).max))


def read_action(action: object, spec: ArraySpec) -> tuple[jax.Array, jax.Array]:
    """The action in the spec's dtype (zero if it is bad), and whether it is valid."""
    if spec.choices is not None:
        choice, valid = read_index("action", action, spec.choices)
        return jnp.where(valid, choice, 0), valid
    array = read_floats("action", action, spec.shape)
    valid = jnp.isfinite(array).all()
    return jnp.where(valid, array, jnp.float32(0)), valid


def read_floats(name: str, value: object, shape: Shape) -> jax.Array:
    """`value` as a float32 JAX array, after `check_floats`."""
    return jnp.asarray(check_floats(name, value, shape), dtype=jnp.float32)


def check_floats(name: str, value: object, shape: Shape) -> Array:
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


def real(name: str, value: object, *, positive: bool = False) -> float:
    """`value` as a float, if it is a number that float32 can hold."""
    if isinstance(value, np.ndarray | jax.Array) and value.shape == ():
        value = value.item()
    low = 1e-15 if positive else -_LARGEST
    if not (checks.is_real(value) and low <= float(value) <= _LARGEST):
        kind = "a positive number" if positive else "a finite number"
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    return float(value)


def _as_array(name: str, value: object) -> Array:
    try:
        return jnp.asarray(value) if is_traced(value) else np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers, got {value!r}") from error
