"""What a policy draws its actions from. Draws take one key for each lane."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.interface import ArraySpec

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Categorical(NamedTuple):
    log_probs: jax.Array  # (..., actions) float32, normalised

    def sample(self, keys: jax.Array) -> jax.Array:
        """(lanes,) int32, by inverting the cumulative distribution: one draw for any choices."""
        draws = jax.vmap(lambda key: jax.random.uniform(key, (), jnp.float32))(keys)
        cumulative = jnp.cumsum(jnp.exp(self.log_probs[:, :-1]), axis=-1)
        return (cumulative <= draws[:, None]).sum(-1, dtype=jnp.int32)

    def log_prob(self, action: jax.Array) -> jax.Array:
        # A mask, because the gradient of a gather is a scatter, which is slow.
        choices = jax.lax.broadcasted_iota(jnp.int32, self.log_probs.shape, action.ndim)
        return jnp.where(choices == action[..., None], self.log_probs, 0).sum(-1)

    def entropy(self) -> jax.Array:
        return -(jnp.exp(self.log_probs) * self.log_probs).sum(-1)


class Gaussian(NamedTuple):
    """Independent normals, in units where the action's bounds are -1 and 1."""

    mean: jax.Array  # (..., dimensions) float32
    log_std: jax.Array  # (..., dimensions) float32

    def sample(self, keys: jax.Array) -> jax.Array:
        noise = jax.vmap(lambda key: jax.random.normal(key, self.mean.shape[1:], jnp.float32))(keys)
        return self.mean + jnp.exp(self.log_std) * noise

    def log_prob(self, action: jax.Array) -> jax.Array:
        distance = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * distance**2 + self.log_std + _HALF_LOG_TAU).sum(-1)

    def entropy(self) -> jax.Array:
        return (self.log_std + 0.5 + _HALF_LOG_TAU).sum(-1)


def is_discrete(spec: ArraySpec) -> bool:
    return spec.dtype.kind in "iu"


def to_env_action(sample: jax.Array, spec: ArraySpec) -> jax.Array:
    """Draws, one for each lane, as the environment takes them: reals clipped to its bounds."""
    if is_discrete(spec):
        return sample
    low, high = (
        np.broadcast_to(np.array(bound, np.float32), (1, *spec.shape))
        for bound in (spec.low, spec.high)
    )
    return (jnp.clip(sample, -1, 1).reshape(-1, *spec.shape) + 1) * ((high - low) / 2) + low


def lane_keys(key: jax.Array, lanes: jax.Array) -> jax.Array:
    """A key for each of the numbered `lanes`, whichever device holds them.

    Threefry is a block cipher, so distinct keys give independent draws: numbering the keys does
    the job of a split, without a hash for each lane.
    """
    high, low = jax.random.bits(key, (2,), jnp.uint32)
    words = jnp.stack([jnp.broadcast_to(high, lanes.shape), low + lanes.astype(jnp.uint32)], -1)
    return jax.random.wrap_key_data(words, impl="threefry2x32")
