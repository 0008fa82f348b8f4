"""The few operations on lanes' arrays that every step is made of."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import Array, Flag, Int, TreeT
from topojax.core.varying import vary_as


def select(condition: Flag, chosen: TreeT, otherwise: TreeT) -> TreeT:
    """One of two pytrees of one lane, by a scalar condition. Shared leaves cost nothing."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)


def side_by_side(function: Callable[..., TreeT], *arguments: object) -> TreeT:
    """`vmap`; but a batch of one runs as it is, so that its loops and branches stay real."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    outputs = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
    return jax.tree.map(lambda leaf: leaf[None], outputs)


def tree_bytes(tree: object) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def look_up(table: Array, index: Int) -> jax.Array:
    """`table[index]` for an index known to be in range. A one-row table needs no gather."""
    table = jnp.asarray(table)
    if table.shape[0] == 1:
        return table[0]
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def look_up_block(table: Array, index: jax.Array) -> jax.Array:
    """`look_up` of an entry that has axes of its own, by an int32 `index` that is work to find.

    XLA would find it inside the loop that copies the entries: one lane at a time, and each cache
    miss after the last. A remainder that is broadcast stays out of that loop; see `once`.
    """
    axes = tuple(range(table.ndim))
    corner = once(index) * np.equal(axes, 0).astype(np.int32)
    numbers = jax.lax.GatherDimensionNumbers(axes[:-1], (0,), axes)
    return jax.lax.gather(table, corner, numbers, (1, *table.shape[1:]), mode="promise_in_bounds")


def once(value: jax.Array) -> jax.Array:
    """`value`, an int32 other than the lowest, computed once for all that use it.

    XLA copies cheap arithmetic into every consumer, gathers included, where it is not vectorised;
    and it drops optimisation barriers before it fuses. It never copies a remainder, though, and
    this one changes nothing and compiles to a comparison. It takes two consumers that stay apart.
    """
    return jax.lax.rem(value, np.int32(-(2**31)))


def once_unsigned(value: jax.Array) -> jax.Array:
    """`once` for a uint32 other than the largest."""
    return jax.lax.rem(value, np.uint32(2**32 - 1))


def in_memory(words: jax.Array) -> jax.Array:
    """`words`, an array of int32 or uint32 from 0 to 2**31 - 1, written out before they are used.

    XLA would work them out inside a gather, a pad or a concatenation, one at a time and again for
    each use. It leaves a remainder alone if some of it is broadcast; see `once`.
    """
    unsigned = once_unsigned(words.astype(jnp.uint32))
    corner = jax.lax.slice(unsigned, (0,) * words.ndim, (1,) * words.ndim)
    return jnp.where(corner == np.uint32(2**32 - 1), 0, unsigned).astype(words.dtype)


def strong(leaf: jax.typing.ArrayLike) -> jax.Array:
    """An array without a weak type, so that a Python number does not cause a second trace."""
    return jnp.asarray(leaf, jnp.asarray(leaf).dtype)


def after(source: jax.Array, value: jax.Array) -> jax.Array:
    """`value`, made to depend on `source`, an int32 other than the largest.

    That orders a write behind a read, or gives a value that is computed `once` its second consumer.
    """
    return jnp.where(source == 2**31 - 1, 0, value)


def stored_together(new: TreeT, old: object, source: jax.Array) -> TreeT:
    """`new`, the state of a lane that follows `old`. `source` is as in `after`.

    A GPU's kernel cannot overwrite an array that several of its results read, so XLA would first
    copy each. Here one kernel works out the numbers that have changed, and a second stores them.
    """
    (leaves, structure), kept = jax.tree.flatten(new), {id(leaf) for leaf in jax.tree.leaves(old)}
    changed = {
        place: leaf
        for place, leaf in enumerate(leaves)
        if id(leaf) not in kept and jnp.ndim(leaf) == 0 and jnp.issubdtype(leaf.dtype, jnp.number)
    }
    stored = _through_memory(*vary_as((changed, source), (changed, source)))
    return jax.tree.unflatten(structure, [stored.get(*each) for each in enumerate(leaves)])


@jax.jit
def _through_memory(numbers: TreeT, source: jax.Array) -> TreeT:
    def read_back(numbers: TreeT, source: jax.Array) -> TreeT:
        numbers, source = jax.lax.optimization_barrier((numbers, source))
        return jax.tree.map(lambda number: after(source, number), numbers)

    return jax.lax.platform_dependent(numbers, source, cpu=lambda same, _: same, default=read_back)


@jax.jit
def finished_first(tree: TreeT) -> TreeT:
    """`tree`. An accelerator works all of it out before it uses any of it.

    What was read for it can then be overwritten in place. A CPU ignores such barriers.
    """
    return jax.lax.platform_dependent(
        vary_as(tree, tree), cpu=lambda same: same, default=jax.lax.optimization_barrier
    )


def add_exactly(total: jax.Array, error: jax.Array, term: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`total + term`, and the rounding `error` to carry into the next sum (Kahan's method)."""
    term = term - error
    summed = total + term
    return summed, (summed - total) - term
