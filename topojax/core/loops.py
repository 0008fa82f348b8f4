"""Work whose amount depends on the data, arranged to suit the device.

A CPU does only what is needed. On an accelerator the host would wait at every turn of such a loop,
so there the work is a fixed amount.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from topojax.core.arrays import side_by_side
from topojax.core.types import OwnT, TreeT
from topojax.core.varying import vary_as

_MOST_UNROLLED = 32


def settle(improve: Callable[[TreeT], TreeT], value: TreeT, most: int) -> TreeT:
    """`value` after `improve` has stopped changing it, which takes at most `most` rounds."""

    def fixed_rounds(value: TreeT) -> TreeT:
        unroll = most <= _MOST_UNROLLED
        return jax.lax.fori_loop(0, most, lambda _, value: improve(value), value, unroll=unroll)

    return jax.lax.platform_dependent(
        value, cpu=lambda value: until_unchanged(improve, value), default=fixed_rounds
    )


def until_unchanged(improve: Callable[[TreeT], TreeT], value: TreeT) -> TreeT:
    """`value` after `improve` has stopped changing it, however long that takes."""

    def once_more(carry: tuple[TreeT, jax.Array]) -> tuple[TreeT, jax.Array]:
        better = improve(carry[0])
        changes = jax.tree.map(lambda old, new: (old != new).any(), carry[0], better)
        return better, jax.tree.reduce(jnp.logical_or, changes)

    start = vary_as((value, jnp.bool_(True)), value)
    return jax.lax.while_loop(lambda carry: carry[1], once_more, start)[0]


def repeat_while(
    goes_on: Callable[[TreeT], jax.Array],
    advance: Callable[[TreeT], TreeT],
    value: TreeT,
    rounds: int = 32,
) -> TreeT:
    """A `while_loop` whose `advance` may be repeated too often: an accelerator does `rounds`
    of them for each time that it asks. They are not unrolled: that would save kernels, but XLA
    may then fuse rounds that each read their neighbours, and repeat work without bound."""

    def many_rounds(value: TreeT) -> TreeT:
        return jax.lax.fori_loop(0, rounds, lambda _, value: advance(value), value)

    return jax.lax.platform_dependent(
        value,
        cpu=lambda value: jax.lax.while_loop(goes_on, advance, value),
        default=lambda value: jax.lax.while_loop(goes_on, many_rounds, value),
    )


def repeat_in_step(
    goes_on: Callable[[TreeT], jax.Array],
    advance: Callable[[OwnT, TreeT], TreeT],
    given: OwnT,
    value: TreeT,
    rounds: int,
) -> TreeT:
    """`repeat_while` of `advance(given, value)`, for a cheap round on small arrays.

    Under `vmap` all the lanes go on until the last has finished, so none is held back by a
    `select`. They also lie along the last axis meanwhile, where a CPU vectorises over them. Python
    numbers in `given` stay static.
    """
    leaves, structure = jax.tree.flatten(given)
    arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}

    def one_round(arrays: dict[int, jax.Array], value: TreeT) -> TreeT:
        filled = (arrays.get(place, leaf) for place, leaf in enumerate(leaves))
        return advance(jax.tree.unflatten(structure, filled), value)

    def alone(arrays: dict[int, jax.Array], value: TreeT) -> TreeT:
        return repeat_while(goes_on, functools.partial(one_round, arrays), value, rounds)

    @over_all_lanes
    def repeat(arrays: dict[int, jax.Array], value: TreeT) -> TreeT:
        if len(jax.tree.leaves(value)[0]) == 1:
            return side_by_side(alone, arrays, value)
        arrays, shaped = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), (arrays, value))

        # The loop carries flat arrays, since XLA would choose their layout to undo the move.
        def flat(tree: TreeT) -> TreeT:
            return jax.tree.map(jnp.ravel, tree)

        def unflat(tree: TreeT) -> TreeT:
            return jax.tree.map(lambda leaf, like: leaf.reshape(like.shape), tree, shaped)

        value = repeat_while(
            lambda value: jax.vmap(goes_on, -1)(unflat(value)).any(),
            lambda value: flat(jax.vmap(one_round, -1, -1)(arrays, unflat(value))),
            flat(shaped),
            rounds,
        )
        return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), unflat(value))

    return repeat(arrays, value)


def over_all_lanes(function: Callable[..., TreeT]) -> Callable[..., TreeT]:
    """A function of one lane, from one whose arguments and results have a first axis of lanes.

    Under any number of `vmap`s, `function` is called once, with all the lanes. It must not close
    over traced values, and each lane's result must depend on that lane's arguments alone.
    """
    batch = jax.custom_batching.custom_vmap(function)

    @batch.def_vmap
    def more_lanes(size: int, batched: list[object], *arguments: object) -> tuple[TreeT, object]:
        def merge(leaf: jax.Array, mapped: bool) -> jax.Array:
            leaf = leaf if mapped else jnp.broadcast_to(leaf, (size, *leaf.shape))
            return leaf.reshape(size * leaf.shape[1], *leaf.shape[2:])

        def split(leaf: jax.Array) -> jax.Array:
            return leaf.reshape(size, len(leaf) // size, *leaf.shape[1:])

        results = batch(*jax.tree.map(merge, list(arguments), batched))
        return jax.tree.map(split, results), jax.tree.map(lambda _: True, results)

    def one_lane(*arguments: object) -> TreeT:
        results = batch(*jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], arguments))
        return jax.tree.map(lambda leaf: leaf[0], results)

    return one_lane


def one_lane_at_a_time(function: Callable[..., TreeT]) -> Callable[..., TreeT]:
    """`function`. Under `vmap` a CPU calls it for each lane in turn, so its branches stay real."""

    @over_all_lanes
    def each(*arguments: object) -> TreeT:
        if len(jax.tree.leaves(arguments)[0]) == 1:
            return side_by_side(function, *arguments)
        return jax.lax.platform_dependent(
            arguments,
            cpu=functools.partial(jax.lax.map, lambda own: function(*own)),
            default=jax.vmap(lambda own: function(*own)),
        )

    return each
