"""What a policy draws its actions from. Draws take one key for each lane."""

import math
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.specs import ArraySpec
from topojax.core.stream import as_key

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Categorical(NamedTuple):
    log_probs: jax.Array  # (..., actions) float32, normalised

    def chosen_by(self, draws: jax.Array) -> jax.Array:
        """(lanes,) int32, by inverting the cumulative distribution: one draw for any choices."""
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

    def chosen_by(self, draws: jax.Array) -> jax.Array:
        return self.mean + jnp.exp(self.log_std) * draws

    def log_prob(self, action: jax.Array) -> jax.Array:
        distance = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * distance**2 + self.log_std + _HALF_LOG_TAU).sum(-1)

    def entropy(self) -> jax.Array:
        return (self.log_std + 0.5 + _HALF_LOG_TAU).sum(-1)


Distribution: TypeAlias = Categorical | Gaussian


def draws_for(spec: ArraySpec, keys: jax.Array) -> jax.Array:
    """The noise that `chosen_by` takes. All of a rollout's draws cost less at once."""
    if spec.choices:
        return jax.vmap(lambda key: jax.random.uniform(key, (), jnp.float32))(keys)
    return jax.vmap(lambda key: jax.random.normal(key, (math.prod(spec.shape),), jnp.float32))(keys)


def require_learnable(spec: ArraySpec) -> None:
    if spec.choices is None and spec.dtype.kind != "f":
        raise ValueError(
            f"PPO takes one choice from 0 up, or real numbers, and these actions are {spec}; "
            "number the combinations in a Wrapper"
        )


def to_env_action(sample: jax.Array, spec: ArraySpec) -> jax.Array:
    """Draws, one for each lane, as the environment takes them: reals clipped to its bounds."""
    if spec.choices:
        return sample.astype(spec.dtype)
    low, high = (bound.astype(np.float32)[None] for bound in spec.bounds)
    sample, bounded = sample.reshape(-1, *spec.shape), np.isfinite(low) & np.isfinite(high)
    start, span = np.where(bounded, low, 0), np.where(bounded, high / 2, 0)
    scaled = (jnp.clip(sample, -1, 1) + 1) * (span - start / 2) + start
    return scaled if bounded.all() else jnp.where(bounded, scaled, jnp.clip(sample, low, high))


def draw_uniformly(key: jax.Array, lanes: int, spec: ArraySpec) -> jax.Array:
    """The actions of a random policy."""
    if spec.choices:
        return jax.random.randint(key, (lanes,), 0, spec.choices, spec.dtype)
    return to_env_action(jax.random.uniform(key, (lanes, *spec.shape), jnp.float32, -1), spec)


def lane_keys(key: jax.Array, lanes: jax.Array) -> jax.Array:
    """A key for each of the numbered `lanes`, whichever device holds them.

    Threefry is a block cipher, so distinct keys give independent draws: numbering the keys does
    the job of a split, without a hash for each lane.
    """
    high, low = jax.random.bits(key, (2,), jnp.uint32)
    return as_key(high, low + lanes.astype(jnp.uint32))
