"""What a mechanic has prepared for each world, as one table."""

from collections.abc import Iterable

import jax
import numpy as np

from topojax.bank.packing import stack_padded
from topojax.core.types import TreeT

_NARROW = {"f": np.dtype(np.float32), "i": np.dtype(np.int32)}


def stack_prepared(source: str, prepared: Iterable[TreeT]) -> TreeT:
    """Each leaf along a first axis of worlds, padded, in the common dtype of all worlds."""
    rows = list(prepared)
    structures: list[object] = list(map(jax.tree.structure, rows))
    for world, structure in enumerate(structures):
        if structure != structures[0]:
            raise ValueError(
                f"{source} must return the same structure for every world, got {structures[0]} "
                f"for world 0 and {structure} for world {world}; only arrays may differ in length"
            )
    return jax.tree.map(lambda *leaves: _stack(source, list(map(np.asarray, leaves))), *rows)


def _stack(source: str, arrays: list[np.ndarray]) -> np.ndarray:
    filled = [array for array in arrays if array.size] or arrays  # `np.array([])` is no float
    dtypes, ranks = {array.dtype for array in filled}, {array.ndim for array in filled}
    if odd := [dtype for dtype in dtypes if dtype.kind in "OSUMm"]:
        raise ValueError(f"{source} must return arrays of numbers, got one of {odd[0]}")
    if len(ranks) > 1:
        raise ValueError(f"{source} must return arrays of one rank, got ranks {sorted(ranks)}")
    common = np.result_type(*dtypes)
    dtype = np.dtype(np.uint32) if common == np.uint64 else _NARROW.get(common.kind, common)
    if dtype.kind in "iu":
        for array in filled:
            if (lost := array[array.astype(dtype) != array]).size:
                raise ValueError(f"{source} returned {lost[0]}, which does not fit {dtype}")
    nothing = np.zeros((0,) * filled[0].ndim, dtype)
    if not nothing.ndim and len(filled) < len(arrays):
        raise ValueError(
            f"{source} returned a number for one world, and an empty array for another"
        )
    rows = [array.astype(dtype) if array.ndim == nothing.ndim else nothing for array in arrays]
    return stack_padded(rows, -1 if dtype.kind in "if" else 0)
