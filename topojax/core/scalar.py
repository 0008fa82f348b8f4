"""Code that handles one number at a time, written so that a CPU runs it as plain loops."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from topojax.core.types import Array, PyTree, TreeT

# Older XLA shares a large operation between threads even `in_one_piece`, and then aborts.
ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def get(array: Array, index: jax.Array) -> jax.Array:
    """`array[index]` along the first axis, clamped, in the form that compiles to one load."""
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: jax.Array, value: jax.Array) -> jax.Array:
    """`array` with `value` written from `index` on, in the form that compiles to a store."""
    update = jnp.reshape(value, -1).astype(array.dtype)
    return jax.lax.dynamic_update_slice(array, update, (index,), allow_negative_indices=False)


def only_if(flag: jax.Array, change: Callable[[TreeT], TreeT], value: TreeT) -> TreeT:
    """`change(value)` if `flag` is set. Unlike `cond`, it copies no array."""
    once = jax.lax.while_loop(
        lambda c: c[0], lambda c: (jnp.bool_(False), change(c[1])), (flag, value)
    )
    return once[1]


def for_each(flags: jax.Array, change: Callable[[jax.Array, TreeT], TreeT], value: TreeT) -> TreeT:
    """`value` after `change(index, value)` for each of `flags` that is set, in order.

    The flags become the bits of words, so that those that are clear cost no branch.
    """
    count = -(-len(flags) // 32)
    width = -(-len(flags) // count)
    rows = jnp.pad(flags, (0, count * width - len(flags))).reshape(count, width)
    words = (rows.astype(jnp.int32) << np.arange(width, dtype=np.int32)[None]).sum(1, jnp.int32)

    def through(row: jax.Array, value: TreeT) -> TreeT:
        def take(carry: tuple[jax.Array, TreeT]) -> tuple[jax.Array, TreeT]:
            word, value = carry
            lowest = jax.lax.population_count(~word & word - 1)
            return word & word - 1, change(row * width + lowest, value)

        return jax.lax.while_loop(lambda carry: carry[0] != 0, take, (get(words, row), value))[1]

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(count), through, value)


def in_one_piece(function: Callable[..., PyTree], in_place: int = 0) -> Callable[..., PyTree]:
    """`function`, with a hint that has XLA's CPU backend compile it as one native function.

    Otherwise each of its tiny operations is a task of its own, at many times its cost. `function`
    must not close over traced values, and the caller must use all of its results. It updates its
    first `in_place` arguments, which are then not copied. Compile it with `ONE_THREAD`.
    """

    def reading_all(*arguments: PyTree) -> PyTree:
        # XLA aborts the process on such a function if it finds an argument unused. So each is read
        # into a condition which only the later, native compiler knows to be false.
        leaves = jax.tree.leaves(arguments[in_place:])
        firsts = (leaf.ravel()[0].astype(jnp.int32) for leaf in leaves)
        never = jax.lax.population_count(sum(firsts, jnp.int32(0))) > 32
        results = function(*arguments)
        least = min(jax.tree.leaves(results[in_place:]), key=jnp.size)
        corner = (slice(0, 1),) * least.ndim
        first = jnp.where(never, jnp.zeros_like(least[corner]), least[corner])
        marked = jax.lax.dynamic_update_slice(least, first, (0,) * least.ndim)
        return jax.tree.map(lambda leaf: marked if leaf is least else leaf, results)

    def hinted(*arguments: PyTree) -> PyTree:
        results = jax.jit(reading_all)(*arguments)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    return hinted


def on_calling_thread(words: jax.Array) -> jax.Array:
    """`words`, whose first is 0, in a program that a CPU runs without changing threads.

    Handing a call to a worker and waiting for it costs as much as hundreds of steps. JAX does not
    hand over a program that has a callback, so this adds one that is never reached.
    """
    like = jax.ShapeDtypeStruct(words.shape, words.dtype)
    call_back = functools.partial(jax.pure_callback, np.asarray, like)
    return jax.lax.cond(words[0] != 0, call_back, lambda words: words, words)
