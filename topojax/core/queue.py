"""The lanes of a batch for which a flag is set, in order, without a pass that lists them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import look_up

_SHORT = 128  # words whose running totals are quicker to find by one product of matrices


class Queue(NamedTuple):
    """Flags packed into words. A look-up costs a search; a cumulative sum and a scatter over
    every lane would cost more, as long as few flags are set."""

    words: jax.Array  # (words,) uint32: 32 flags each; their number is a power of two
    before: jax.Array  # (words,) int32: the flags set in earlier words
    length: jax.Array  # () int32

    @classmethod
    def of(cls, flags: jax.Array) -> "Queue":
        size = max(64, 1 << (len(flags) - 1).bit_length())
        rows = jnp.pad(flags, (0, size - len(flags))).reshape(-1, 32).astype(jnp.uint32)
        words = (rows << np.arange(32, dtype=np.uint32)[None]).sum(axis=1, dtype=jnp.uint32)
        return cls.of_words(words)

    @classmethod
    def of_words(cls, words: jax.Array) -> "Queue":
        """That of flags that are packed already, from each word's lowest bit."""
        words = jnp.pad(words, (0, (1 << (len(words) - 1).bit_length()) - len(words)))
        counts = _count(words)
        if len(words) > _SHORT:
            through = jnp.cumsum(counts, dtype=jnp.int32)
        else:  # exact, even where a product rounds its factors to eight bits
            steps = np.triu(np.ones((len(words),) * 2, np.float32))
            through = (counts.astype(jnp.float32) @ steps).astype(jnp.int32)
        return cls(words, through - counts, through[-1])

    def at(self, places: jax.Array) -> jax.Array:
        """The lanes at `places` in the queue, each below `length`. At -1 it is lane 0."""
        row = jnp.zeros_like(places)
        for level in reversed(range(len(self.words).bit_length() - 1)):
            further = row + (1 << level)
            row = jnp.where(look_up(self.before, further) <= places, further, row)
        word, rank = look_up(self.words, row), places - look_up(self.before, row)
        bit = jnp.zeros_like(word)
        for step in 16, 8, 4, 2, 1:
            below = _count(word & (jnp.uint32(1) << bit + step) - 1)
            bit = jnp.where(below <= rank, bit + step, bit)
        return 32 * row + bit.astype(jnp.int32)


def _count(words: jax.Array) -> jax.Array:
    return jax.lax.population_count(words).astype(jnp.int32)
