"""A `scan` that writes its many small outputs with one kernel."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import OwnT, TreeT

OutputT = TypeVar("OutputT")
_Packed: TypeAlias = tuple[jax.Array, list[jax.Array]]  # the rows, and the other outputs
_WORD_SIZED = (np.dtype(np.float32), np.dtype(np.int32), np.dtype(bool))


def scan_in_rows(
    step: Callable[[TreeT, OwnT], tuple[TreeT, OutputT]],
    value: TreeT,
    inputs: OwnT,
    shape: tuple[int, ...] = (),
) -> tuple[TreeT, OutputT]:
    """`jax.lax.scan`. The outputs of this `shape` travel as the rows of one array of words."""
    like: list[OutputT] = []  # the shapes of the output, once it has been traced

    def is_row(leaf: jax.Array | jax.ShapeDtypeStruct) -> bool:
        return leaf.shape == shape and leaf.dtype in _WORD_SIZED

    def packing(value: TreeT, given: OwnT) -> tuple[TreeT, _Packed]:
        value, output = step(value, given)
        output = jax.tree.map(jnp.asarray, output)
        like[:] = [jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), output)]
        leaves = jax.tree.leaves(output)
        rows = jnp.array([_as_words(leaf) for leaf in leaves if is_row(leaf)], jnp.int32)
        return value, (rows, [leaf for leaf in leaves if not is_row(leaf)])

    value, stacked = jax.lax.scan(packing, value, inputs)
    packed, others = stacked
    rows, rest = iter(packed.swapaxes(0, 1)), iter(others)
    return value, jax.tree.map(
        lambda leaf: _from_words(next(rows), leaf.dtype) if is_row(leaf) else next(rest), like[0]
    )


def _as_words(leaf: jax.Array) -> jax.Array:
    if leaf.dtype == bool:
        return leaf.astype(jnp.int32)
    return jax.lax.bitcast_convert_type(leaf, jnp.int32)


def _from_words(words: jax.Array, dtype: np.dtype) -> jax.Array:
    return words != 0 if dtype == np.bool_ else jax.lax.bitcast_convert_type(words, dtype)
