"""The actor-critic: dense layers, perhaps a GRU, and one matrix for the policy and the value."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.distributions import Categorical, Gaussian, is_discrete
from topojax.agents.encoding import Fields, blank_observation, encode
from topojax.env.interface import ArraySpec

Memory = Any  # (lanes, width) float32, or None for a network that has none

_POLICY_GAIN = 0.01  # so that the first policy is nearly uniform
_FIRST_LOG_STD = -0.5
# Not orthogonal: a QR decomposition takes longer to compile than it saves in training.
_RELU_INIT = nn.initializers.he_uniform()
_LINEAR_INIT = nn.initializers.lecun_uniform()


class ActorCritic(nn.Module):
    """A policy and a value on a shared torso. Use `start`, `step` and `unroll`."""

    fields: Fields  # `encoding.fields_of(env.observation_spec)`
    action_spec: ArraySpec
    width: int = 64
    depth: int = 2  # hidden layers; when `recurrent`, the last is the GRU
    recurrent: bool = False
    codes: tuple[int, ...] | None = None  # see `encoding.encode`

    @nn.nowrap
    def start(self, key: jax.Array) -> Any:
        """Fresh weights."""
        obs = blank_observation(self.fields, 1, 1)
        return self.init(key, self.blank_memory(1), obs, jnp.zeros((1, 1), bool))

    @nn.nowrap
    def blank_memory(self, lanes: int) -> Memory:
        # Not an empty array: JAX 0.11.2 crashes compiling a shard_map that carries one.
        return jnp.zeros((lanes, self.width), jnp.float32) if self.recurrent else None

    @nn.nowrap
    def step(self, weights: Any, memory: Memory, obs: Any) -> tuple[Memory, Any, jax.Array]:
        """The next memory, the policy and the `(lanes,)` value. `forget` when an episode ends."""
        return self.apply(weights, memory, obs, None)  # type: ignore[return-value]

    @nn.nowrap
    def unroll(
        self, weights: Any, memory: Memory, obs: Any, done: jax.Array
    ) -> tuple[Any, jax.Array]:
        """The policies and values of `(steps, lanes)` observations, forgetting after `done`."""
        return self.apply(weights, memory, obs, done)[1:]  # type: ignore[return-value]

    @nn.compact
    def __call__(self, memory: Memory, obs: Any, done: jax.Array | None) -> tuple[Any, ...]:
        hidden = encode(obs, self.fields, self.codes)
        batch = hidden.shape[:-1]
        hidden = hidden.reshape(-1, hidden.shape[-1])
        for layer in range(self.depth - self.recurrent):
            dense = nn.Dense(self.width, kernel_init=_RELU_INIT, name=f"dense{layer}")
            hidden = nn.relu(dense(hidden))
        if self.recurrent:
            # The inputs' share of the gates is one large product, outside the loop over time.
            gates = nn.Dense(3 * self.width, kernel_init=_LINEAR_INIT, name="gru_input")(hidden)
            kernel = self.param("gru_memory", _LINEAR_INIT, (self.width, 3 * self.width), "float32")
            memory, recalled = _recur(kernel, memory, gates.reshape(*batch, -1), done)
            hidden = jnp.concatenate([hidden, recalled.reshape(-1, self.width)], axis=-1)

        spec = self.action_spec
        size = int(np.max(spec.high)) + 1 if is_discrete(spec) else math.prod(spec.shape)
        outputs = nn.Dense(size + 1, kernel_init=_head_init, name="head")(hidden)
        scores, value = outputs[:, :-1].reshape(*batch, size), outputs[:, -1].reshape(batch)
        if is_discrete(spec):
            return memory, Categorical(nn.log_softmax(scores)), value
        log_std = self.param("log_std", nn.initializers.constant(_FIRST_LOG_STD), size, "float32")
        return memory, Gaussian(scores, jnp.broadcast_to(log_std, scores.shape)), value


def forget(memory: Memory, done: jax.Array) -> Memory:
    """Blank memory in the lanes whose episode has ended."""
    return None if memory is None else jnp.where(done[:, None], 0, memory)


def _head_init(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
    return _LINEAR_INIT(key, shape, dtype) * _POLICY_GAIN


def _recur(
    kernel: jax.Array, memory: jax.Array, gates: jax.Array, done: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """A GRU's last memory and its outputs, over a sequence or, without `done`, a single step."""

    def cell(memory: jax.Array, gates: jax.Array) -> jax.Array:
        reset, keep, new = jnp.split(gates, 3, axis=-1)
        own_reset, own_keep, own_new = jnp.split(memory @ kernel, 3, axis=-1)
        candidate = jnp.tanh(new + nn.sigmoid(reset + own_reset) * own_new)
        return candidate + nn.sigmoid(keep + own_keep) * (memory - candidate)

    def advance(memory: jax.Array, inputs: Any) -> tuple[jax.Array, jax.Array]:
        output = cell(memory, inputs[0])
        return forget(output, inputs[1]), output

    if done is None:
        return (cell(memory, gates),) * 2
    return jax.lax.scan(advance, memory, (gates, done))
