"""Work that only some lanes of a batch need, done for a group of them at a time.

A CPU takes small groups, and none if no lane is flagged. On an accelerator the host waits each time
that a loop asks whether to go on, so there one large group is served before it is asked.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import select
from topojax.core.queue import Queue
from topojax.core.types import OwnT, TreeT
from topojax.core.varying import vary_as

_FEW_LANES = 64  # an accelerator serves these as quickly as one


class Group(NamedTuple):
    """Lanes that are served together. Padding fills it up."""

    lanes: jax.Array  # (n,) int32: their indices; the padding repeats some
    targets: jax.Array  # the same, but out of range in the padding: write with `mode="drop"`
    whole: bool = False  # it is the batch in order, with the other lanes as padding

    @classmethod
    def next_in(cls, queue: Queue, served: jax.Array, size: int, batch: int) -> "Group":
        places = served + jnp.arange(size, dtype=jnp.int32)
        lanes = queue.at(jnp.minimum(places, queue.length - 1))
        return cls(lanes, jnp.where(places < queue.length, lanes, batch))

    @property
    def served(self) -> jax.Array:
        """(n,) bool: not padding."""
        return self.lanes == self.targets

    def take(self, tree: TreeT) -> TreeT:
        """The group's part of arrays whose first axis is the batch."""

        def part(leaf: jax.Array) -> jax.Array:
            return leaf.at[self.lanes].get(mode="promise_in_bounds", wrap_negative_indices=False)

        return tree if self.whole else jax.tree.map(part, tree)

    def put(self, tree: TreeT, part: TreeT) -> TreeT:
        """`tree` with the group's `part` of it replaced."""
        if self.whole:
            return jax.vmap(select)(self.served, part, tree)
        return jax.tree.map(lambda old, new: old.at[self.targets].set(new, mode="drop"), tree, part)

    def add(self, totals: jax.Array, amounts: jax.Array) -> jax.Array:
        """`totals` with the group's `amounts` added. Unlike `take` and `put`, it copies nothing."""
        if self.whole:
            return totals + jnp.where(self.served, amounts, 0)
        return totals.at[self.targets].add(amounts, mode="drop")


def large_group(lanes: int, fraction: int) -> int:
    """The size of an accelerator's group: that fraction of the `lanes`, unless it is few."""
    return max(lanes // fraction, min(lanes, _FEW_LANES))


def serve_flagged(
    serve: Callable[[TreeT, Group], TreeT], value: TreeT, flags: jax.Array, size: int
) -> TreeT:
    """`value` after `serve` of the flagged lanes, `size` at a time. With none, nothing runs."""
    queue, size = Queue.of(flags), min(size, len(flags))

    def one_group(carry: tuple[TreeT, jax.Array]) -> tuple[TreeT, jax.Array]:
        value, served = carry
        return serve(value, Group.next_in(queue, served, size, len(flags))), served + size

    start = vary_as((value, jnp.int32(0)), flags)
    return jax.lax.while_loop(lambda carry: carry[1] < queue.length, one_group, start)[0]


def serve_without_waiting(
    serve: Callable[[TreeT, Group], TreeT], value: TreeT, flags: jax.Array, size: int
) -> TreeT:
    """`serve_flagged` on a CPU. An accelerator serves the whole batch as one group."""
    lanes = jnp.arange(len(flags), dtype=jnp.int32)
    return jax.lax.platform_dependent(
        vary_as(value, flags),
        cpu=lambda value: serve_flagged(serve, value, flags, size),
        default=lambda value: serve(value, Group(lanes, jnp.where(flags, lanes, len(lanes)), True)),
    )


def serve_in_turns(
    serve: Callable[[TreeT, Group, OwnT], tuple[TreeT, OwnT, jax.Array]],
    value: TreeT,
    flags: jax.Array,
    size: int,
    fresh: OwnT,
) -> TreeT:
    """`serve_flagged` for an accelerator, of work that takes an unknown number of rounds.

    `serve(value, group, progress)` does a fixed number. It returns the value, its progress, and
    `(size,)` bool: the lanes that need more. A group begins with the progress `fresh`, and gets
    turns until none does. The first turn is taken unasked; if it is enough, the host waits once.
    """
    queue = Queue.of(flags)

    def turn(carry: tuple[TreeT, jax.Array, OwnT]) -> tuple[TreeT, jax.Array, OwnT]:
        value, served, progress = carry
        group = Group.next_in(queue, served, size, len(flags))
        value, progress, unfinished = serve(value, group, progress)
        again = (unfinished & group.served).any()
        return value, jnp.where(again, served, served + size), select(again, progress, fresh)

    first = turn(vary_as((value, jnp.int32(0), fresh), flags))
    return jax.lax.while_loop(lambda carry: carry[1] < queue.length, turn, first)[0]
