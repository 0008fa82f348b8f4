"""Descriptions of observations and actions."""

import dataclasses
from typing import TypeAlias

import jax
import numpy as np
import numpy.typing as npt

Bound: TypeAlias = float | tuple["Bound", ...]


@dataclasses.dataclass(frozen=True, init=False)
class ArraySpec:
    """The shape, the dtype and the inclusive bounds of an array.

    Integers are codes, which a network reads one-hot, unless `magnitudes` is set. One integer that
    runs from 0 is a discrete choice, such as `ArraySpec((), "int32", 0, 3)` for four actions.

    Args:
        shape: the array's shape, without any axis of lanes.
        dtype: anything that `numpy.dtype` takes.
        low: one number, or a tuple that runs along the last axis.
        high: likewise.
        magnitudes: the integers are amounts, as the pixels of an image are.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    low: Bound
    high: Bound
    magnitudes: bool

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: npt.DTypeLike,
        low: Bound,
        high: Bound,
        magnitudes: bool = False,
    ) -> None:
        vars(self).update(shape=tuple(shape), dtype=np.dtype(dtype), magnitudes=magnitudes)
        vars(self).update(low=_hashable(low), high=_hashable(high))

    @property
    def choices(self) -> int | None:
        """How many values a discrete choice has; None for any other array."""
        discrete = self.shape == () and self.dtype.kind in "iu" and self.low == 0
        return int(np.max(self.high)) + 1 if discrete and not self.magnitudes else None

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high`, each with the array's shape and dtype."""
        return np.full(self.shape, self.low, self.dtype), np.full(self.shape, self.high, self.dtype)

    def contains(self, value: npt.ArrayLike) -> bool:
        """Whether `value` has this shape and dtype, and lies within the bounds.

        Args:
            value: one concrete array.

        Returns:
            True or False.
        """
        array, (low, high) = np.asarray(value), self.bounds
        if array.shape != self.shape or array.dtype != self.dtype:
            return False
        return bool(np.all(array >= low) and np.all(array <= high))


Spec: TypeAlias = ArraySpec | dict[str, "Spec"] | dict[str, ArraySpec]


def widest_spec(shape: tuple[int, ...], dtype: np.dtype) -> ArraySpec:
    """The spec of an array of which nothing else is known: it may hold any amount of its dtype."""
    if dtype.kind == "b":
        return ArraySpec(shape, dtype, 0, 1, magnitudes=True)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return ArraySpec(shape, dtype, limits.min, limits.max, magnitudes=dtype.kind != "f")


def outline(spec: Spec) -> object:
    """The shapes and dtypes of `spec`, as `jax.eval_shape` takes them."""
    return jax.tree.map(lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), spec)


def describe(arrays: object) -> str:
    """Specs or arrays in a message, such as `uint8[7, 7]`."""
    if isinstance(arrays, dict):
        return f"{{{', '.join(f'{name}: {describe(arrays[name])}' for name in sorted(arrays))}}}"
    if not (hasattr(arrays, "dtype") and hasattr(arrays, "shape")):
        return f"a {type(arrays).__name__}"
    return f"{arrays.dtype}{list(arrays.shape)}"


def _hashable(bound: npt.ArrayLike) -> Bound:
    array = np.asarray(bound)
    return tuple(map(_hashable, array)) if array.ndim else array.item()
