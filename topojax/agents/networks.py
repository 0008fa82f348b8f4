"""The actor-critic: a policy and a value, from one of the built-in torsos or a user's module."""

import math
from typing import NamedTuple, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.typing import VariableDict

from topojax.agents.distributions import Categorical, Distribution, Gaussian
from topojax.agents.encoding import Fields, Planes, blank_observation, encode, is_codes
from topojax.core.arrays import select
from topojax.core.specs import ArraySpec, describe
from topojax.core.types import Key, Obs, PyTree, TreeT

Memory: TypeAlias = PyTree  # arrays of (lanes, ...), or None for a network that has none

_POLICY_GAIN = 0.01  # so that the first policy is nearly uniform
_FIRST_LOG_STD = -0.5
_CHANNELS, _SMALL_SIDE = 16, 8  # convolutions shrink a picture to that side
# Not orthogonal: a QR decomposition takes longer to compile than it saves in training.
RELU_INIT = nn.initializers.he_uniform()
_LINEAR_INIT = nn.initializers.lecun_uniform()


class Outputs(NamedTuple):
    policy: Distribution
    value: jax.Array
    extras: PyTree = None  # whatever else a user's module returns


class ActorCritic(nn.Module):
    """A policy and a value on a shared torso. Use `start`, `step` and `run`."""

    fields: Fields  # `encoding.fields_of(env.observation_spec)`
    action_spec: ArraySpec
    width: int = 64
    depth: int = 2  # hidden layers; when `recurrent`, the last is the GRU
    recurrent: bool = False
    codes: tuple[int, ...] | None = None  # see `encoding.Planes`
    convolutional: bool = False
    module: nn.Module | None = None  # in place of all the layers
    marks_others: bool = False

    @nn.nowrap
    def start(self, key: Key) -> VariableDict:
        """Fresh weights."""
        obs = blank_observation(self.fields, 1, 1)
        weights = self.init(key, self.blank_memory(1), obs, jnp.zeros((1, 1), bool))
        if others := sorted(weights.keys() - {"params"}):
            raise ValueError(
                f"the network keeps {', '.join(others)} beside its params, which PPO cannot "
                "update; use LayerNorm in place of BatchNorm"
            )
        return weights

    @nn.nowrap
    def blank_memory(self, lanes: int) -> Memory:
        # Not an empty array: JAX 0.11.2 crashes compiling a shard_map that carries one.
        if not self.recurrent:
            return None
        if self.module is None:
            return jnp.zeros((lanes, self.width), jnp.float32)
        return self.module.apply({}, lanes, method="blank_memory")

    @nn.nowrap
    def forget(self, memory: Memory, done: jax.Array) -> Memory:
        """Blank memory in the lanes whose episode has ended."""
        return jax.vmap(select)(done, self.blank_memory(len(done)), memory)

    @nn.nowrap
    def step(
        self, weights: VariableDict, memory: Memory, obs: Obs
    ) -> tuple[Memory, Distribution, jax.Array]:
        """The next memory, the policy and the `(lanes,)` value. `forget` when an episode ends."""
        memory, outputs = self.run(weights, memory, obs, None)
        return memory, outputs.policy, outputs.value

    @nn.nowrap
    def run(
        self, weights: VariableDict, memory: Memory, obs: Obs, done: jax.Array | None
    ) -> tuple[Memory, Outputs]:
        """Over `(steps, lanes)` observations, forgetting after `done`; without it, one step."""
        return self.apply(weights, memory, obs, done)  # type: ignore[return-value]

    @nn.nowrap
    def features(self, obs: Obs) -> jax.Array:
        """`(..., n)` float32: the observations as the MLP reads them."""
        batch, arrays = self._batch_of(obs), zip(jax.tree.leaves(obs), self.fields, strict=True)
        parts = [encode(array, spec, Planes(self.codes)) for array, (_, spec) in arrays]
        return jnp.concatenate([part.reshape(*batch, -1) for part in parts], axis=-1)

    @nn.compact
    def __call__(self, memory: Memory, obs: Obs, done: jax.Array | None) -> tuple[Memory, Outputs]:
        batch, spec = self._batch_of(obs), self.action_spec
        size = spec.choices or math.prod(spec.shape)
        if self.module is None:
            memory, hidden = self._torso(memory, obs, done, batch)
            outputs = nn.Dense(size + 1, kernel_init=head_init, name="head")(hidden)
            results: PyTree = outputs[:, :-1], outputs[:, -1]
        else:
            memory, results = self._own(memory, obs, done, batch, size)
        scores, value, *extras = jax.tree.map(lambda a: a.reshape(*batch, *a.shape[1:]), results)
        value, extra = value.reshape(batch), extras[0] if extras else None
        if spec.choices:
            return memory, Outputs(Categorical(nn.log_softmax(scores)), value, extra)
        log_std = self.param("log_std", nn.initializers.constant(_FIRST_LOG_STD), size, "float32")
        policy = Gaussian(scores, jnp.broadcast_to(log_std, scores.shape))
        return memory, Outputs(policy, value, extra)

    @nn.nowrap
    def _batch_of(self, obs: Obs) -> tuple[int, ...]:
        arrays, specs = jax.tree.leaves(obs), [spec for _, spec in self.fields]
        batch = arrays[0].shape[: max(arrays[0].ndim - len(specs[0].shape), 0)]
        if [array.shape for array in arrays] != [batch + spec.shape for spec in specs]:
            raise ValueError(
                f"the network reads observations of {describe(blank_observation(self.fields))} "
                f"for each lane, got {describe(obs)}; make the environment with the options that "
                "it was trained with, and pass it through policy.prepare"
            )
        return batch

    @nn.nowrap
    def _torso(
        self, memory: Memory, obs: Obs, done: jax.Array | None, batch: tuple[int, ...]
    ) -> tuple[Memory, jax.Array]:
        parts = []
        for array, (_, spec) in zip(jax.tree.leaves(obs), self.fields, strict=True):
            part = encode(array, spec, Planes(self.codes, self.marks_others))
            if self.convolutional and len(spec.shape) >= 2:
                part = _convolve(_as_pictures(part, spec))
            parts.append(part.reshape(len(part), -1))
        hidden = jnp.concatenate(parts, axis=-1)
        for layer in range(self.depth - self.recurrent):
            hidden = nn.relu(
                nn.Dense(self.width, kernel_init=RELU_INIT, name=f"dense{layer}")(hidden)
            )
        if not self.recurrent:
            return memory, hidden
        # The inputs' share of the gates is one large product, outside the loop over time.
        gates = nn.Dense(3 * self.width, kernel_init=_LINEAR_INIT, name="gru_input")(hidden)
        kernel = self.param("gru_memory", _LINEAR_INIT, (self.width, 3 * self.width), "float32")
        memory, recalled = _recur(kernel, memory, gates.reshape(*batch, -1), done)
        return memory, jnp.concatenate([hidden, recalled.reshape(-1, self.width)], axis=-1)

    @nn.nowrap
    def _own(
        self,
        memory: Memory,
        obs: Obs,
        done: jax.Array | None,
        batch: tuple[int, ...],
        size: int,
    ) -> tuple[Memory, PyTree]:
        """The results of the user's module, with one axis of samples."""
        assert self.module is not None

        def merged(tree: TreeT) -> TreeT:
            return jax.tree.map(lambda a: a.reshape(math.prod(batch), *a.shape[len(batch) :]), tree)

        def advance(module: nn.Module, memory: Memory, obs: Obs, done: jax.Array) -> PyTree:
            memory, *results = module(memory, obs)
            return jax.vmap(select)(done, blank, memory), tuple(results)

        if not self.recurrent:
            results = self.module(merged(obs))
        elif done is None:
            memory, *results = self.module(memory, obs)
        else:
            blank = self.module.blank_memory(done.shape[1])
            scan = nn.scan(advance, variable_broadcast="params", split_rngs={"params": False})
            memory, results = scan(self.module, memory, obs, done)
            results = merged(results)
        samples, parts = math.prod(batch), results if isinstance(results, tuple | list) else ()
        shapes = [getattr(part, "shape", None) for part in parts[:2]]
        if shapes not in ([(samples, size), (samples,)], [(samples, size), (samples, 1)]):
            raise ValueError(
                f"{type(self.module).__name__} must return (scores, value) of the shapes (batch, "
                f"{size}) and (batch,); for {samples} it gave {shapes or describe(results)}"
            )
        return memory, tuple(results)


def head_init(
    key: Key, shape: tuple[int, ...], dtype: jax.typing.DTypeLike = jnp.float32
) -> jax.Array:
    return _LINEAR_INIT(key, shape, dtype) * _POLICY_GAIN


def _as_pictures(encoded: jax.Array, spec: ArraySpec) -> jax.Array:
    """(samples, h, w, channels). Amounts have their channels last, and codes have none."""
    has_channels = len(spec.shape) > 2 and not is_codes(spec) and spec.shape[-1] <= 16
    last = spec.shape[-1] if has_channels else 0
    sides = spec.shape[-3:-1] if last else spec.shape[-2:]
    stacked = encoded.reshape(len(encoded), -1, *sides, last or 1)
    return jnp.moveaxis(stacked, 1, 3).reshape(len(encoded), *sides, -1)


def _convolve(pictures: jax.Array) -> jax.Array:
    """Patches that halve or quarter a large picture, and then a 3×3 convolution."""
    while (side := min(pictures.shape[1:3])) > _SMALL_SIDE:
        patch = 4 if side >= 4 * _SMALL_SIDE else 2
        pictures = nn.Conv(_CHANNELS, (patch, patch), patch, kernel_init=RELU_INIT)(pictures)
        pictures = nn.relu(pictures)
    padding = "VALID" if side >= 5 else "SAME"
    return nn.relu(nn.Conv(_CHANNELS, (3, 3), padding=padding, kernel_init=RELU_INIT)(pictures))


def _recur(
    kernel: jax.Array, memory: jax.Array, gates: jax.Array, done: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """A GRU's last memory and its outputs, over a sequence or, without `done`, a single step."""

    def cell(memory: jax.Array, gates: jax.Array) -> jax.Array:
        reset, keep, new = jnp.split(gates, 3, axis=-1)
        own_reset, own_keep, own_new = jnp.split(memory @ kernel, 3, axis=-1)
        candidate = jnp.tanh(new + nn.sigmoid(reset + own_reset) * own_new)
        return candidate + nn.sigmoid(keep + own_keep) * (memory - candidate)

    def advance(memory: jax.Array, inputs: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        gates, done = inputs
        output = cell(memory, gates)
        return jnp.where(done[:, None], 0, output), output

    if done is None:
        return (cell(memory, gates),) * 2
    return jax.lax.scan(advance, memory, (gates, done))
