"""A cheap stream of random bits for one lane: a Weyl sequence behind an integer hash.

A Threefry call per lane and step would cost more than the rest of the step together. A stream is
a position, which draws are hashed from, and an odd stride, by which it advances. Together they have
63 bits: lanes that meet at a position part again at the next, since their strides differ.
"""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import Int, Key

GOLDEN_STRIDE = np.uint32(0x9E3779B9)


def seed_stream(key: Key) -> tuple[jax.Array, jax.Array]:
    """A stream's position and its stride, each () uint32, drawn from a PRNG key."""
    return jax.random.bits(key, (), jnp.uint32), key_bits(key) | 1


def as_key(high: jax.Array, low: jax.Array) -> Key:
    """The Threefry key of two uint32 words, whatever JAX's default kind of key is."""
    return wrap_key(jnp.stack(jnp.broadcast_arrays(high, low), axis=-1))


def wrap_key(words: jax.Array) -> Key:
    """The Threefry key of (..., 2) uint32 words."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def key_bits(key: Key) -> jax.Array:
    """() uint32: a hash of the words of a typed or raw PRNG key."""
    words = jax.random.key_data(key)
    folded = _scramble(words[0])
    for index in range(1, words.shape[0]):
        folded = _scramble(folded + words[index])
    return folded


def bits(stream: jax.Array, salt: int | np.ndarray) -> jax.Array:
    """() uint32: the stream's draw number `salt` at its present position."""
    return _scramble(stream ^ np.uint32((salt + 1) * 0x632BE5AB % 2**32))


def below(draw: jax.Array, count: Int) -> jax.Array:
    """int32 uniform in [0, count): the high word of draw × count, without 64-bit types."""
    count = jnp.asarray(count).astype(jnp.uint32)
    draw_high, draw_low = draw >> 16, draw & 0xFFFF
    count_high, count_low = count >> 16, count & 0xFFFF
    middle = draw_high * count_low + ((draw_low * count_low) >> 16)
    carry = (draw_low * count_high + (middle & 0xFFFF)) >> 16
    return (draw_high * count_high + (middle >> 16) + carry).astype(jnp.int32)


def unit(draw: jax.Array) -> jax.Array:
    """float32 uniform in [0, 1)."""
    return (draw >> 8).astype(jnp.float32) * np.float32(2.0**-24)


def _scramble(word: jax.Array) -> jax.Array:
    # MurmurHash3's finaliser (public domain): a bijection with full avalanche.
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
