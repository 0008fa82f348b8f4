"""Intrinsic rewards that are learnt beside the policy."""

import dataclasses
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict

from topojax import checks
from topojax.agents.config import PPOConfig, real_field
from topojax.agents.networks import RELU_INIT, ActorCritic
from topojax.agents.optimisation import Fit, clipped_adam, gradient_steps, mean_where
from topojax.core.specs import describe
from topojax.core.static import Static
from topojax.core.types import Key, Obs, PyTree

_FORWARD_SHARE = 0.2  # of ICM's loss; the inverse model has the rest


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Transitions:
    """The steps that a `LearntBonus` is given. Arrays are `(steps, lanes, ...)`.

    Attributes:
        obs: the observations that were acted on.
        action: the actions, as drawn.
        next_obs: what each action led to, before any auto-reset.
        live: bool: the step was taken. Only the benchmark has steps that were not.
        network: the agent's. Its `action_spec` is the environment's.
    """

    obs: Obs
    action: jax.Array
    next_obs: Obs
    live: jax.Array
    network: ActorCritic = dataclasses.field(metadata={"static": True})

    @property
    def features(self) -> jax.Array:
        """`(steps, lanes, n)` float32: `obs` of any spec, with codes one-hot and amounts scaled."""
        return self.network.features(self.obs)

    @property
    def next_features(self) -> jax.Array:
        """Likewise, of `next_obs`."""
        return self.network.features(self.next_obs)

    @property
    def action_features(self) -> jax.Array:
        """`(steps, lanes, m)` float32: a discrete action one-hot, and a real one as it is."""
        choices = self.network.action_spec.choices
        return nn.one_hot(self.action, choices, dtype=jnp.float32) if choices else self.action


@dataclasses.dataclass(frozen=True)
class LearntBonus(Static):
    """A reward for surprise, which PPO adds for learning and leaves out of the reported return.

    Subclass it and write `surprise`. For a bonus that gradients do not train, write `init` and
    `update` instead.

    Attributes:
        weight: multiplies the surprise. It may be traced.
        learning_rate: Adam's, which stays constant. It may be traced.
        minibatches: the gradient steps on a rollout, or the largest divisor of this that cuts it
            evenly.
    """

    weight: float = 1.0
    learning_rate: float = 3e-4
    minibatches: int = 4

    def __post_init__(self) -> None:
        for name in "weight", "learning_rate":
            object.__setattr__(self, name, real_field(name, getattr(self, name)))
        checks.integer("minibatches", self.minibatches, 1)

    def surprise(self, transitions: Transitions) -> tuple[jax.Array, jax.Array]:
        """Measure surprise. Make Flax layers here as in a compact module; they will be trained.

        Args:
            transitions: some steps of every lane.

        Returns:
            The surprise of each step, and the loss that trains the layers. Both are
            `(steps, lanes)`, and they may be the same array.
        """
        raise NotImplementedError(f"{type(self).__name__} needs surprise, or init and update")

    def init(self, key: Key, example: Transitions) -> PyTree:
        """Begin a run.

        Args:
            key: a PRNG key.
            example: one blank step of one lane.

        Returns:
            The state: any pytree of arrays, which all lanes share and checkpoints keep.
        """
        weights = _Compact(self.surprise).init(key, example)
        if weights.keys() != {"params"}:
            raise ValueError(
                f"{type(self).__name__}.surprise must make layers that have only params, so no "
                "BatchNorm; for a bonus without layers, write init and update"
            )
        return Fit(weights, self._optimiser.init(weights))

    def update(
        self, state: PyTree, transitions: Transitions, axis: str | None
    ) -> tuple[PyTree, jax.Array]:
        """Reward a rollout, and learn from it.

        Args:
            state: from `init`, or from the last call.
            transitions: the rollout, or this device's lanes of it.
            axis: the mesh axis that the lanes are split over, or None. Every device must return
                the same state, so sum over it with `jax.lax.psum`.

        Returns:
            The next state, and the `(steps, lanes)` surprise, which PPO multiplies by `weight`.
        """

        def loss(weights: VariableDict, part: Transitions) -> tuple[jax.Array, jax.Array]:
            surprise, losses = _Compact(self.surprise).apply(weights, part)
            return mean_where(part.live, jnp.asarray(losses)), surprise

        count = math.gcd(self.minibatches, len(transitions.live))
        parts = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), transitions)
        state, surprise = gradient_steps(self._optimiser, loss, state, parts, axis)
        return state, surprise.reshape(transitions.live.shape)

    @property
    def _optimiser(self) -> optax.GradientTransformation:
        return optax.flatten(clipped_adam(self.learning_rate, PPOConfig.max_grad_norm))


@dataclasses.dataclass(frozen=True)
class _Embedding(LearntBonus):
    width: int = 64
    embedding: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "width", "embedding":
            checks.integer(name, getattr(self, name), 1)


@dataclasses.dataclass(frozen=True)
class RNDBonus(_Embedding):
    """A predictor's mean squared error on a frozen random network (Burda et al., 2018).

    Attributes:
        width: the units of each network's hidden layer.
        embedding: the outputs of each.
    """

    weight: float = 0.5

    def surprise(self, transitions: Transitions) -> tuple[jax.Array, jax.Array]:
        seen = transitions.next_features
        target = jax.lax.stop_gradient(_Layers(self.width, self.embedding)(seen))
        error = ((_Layers(self.width, self.embedding)(seen) - target) ** 2).mean(-1)
        return error, error


@dataclasses.dataclass(frozen=True)
class ICMBonus(_Embedding):
    """A forward model's error, in an embedding that an inverse model learns (Pathak et al., 2017).

    Attributes:
        width: the units of each model's hidden layer.
        embedding: the size of the embedding.
    """

    weight: float = 0.05

    def surprise(self, transitions: Transitions) -> tuple[jax.Array, jax.Array]:
        embed, action = _Layers(self.width, self.embedding), transitions.action_features
        before, after = embed(transitions.features), embed(transitions.next_features)
        guess = _Layers(self.width, action.shape[-1])(jnp.concatenate([before, after], axis=-1))
        if transitions.network.action_spec.choices:
            inverse = -(action * nn.log_softmax(guess)).sum(-1)
        else:
            inverse = 0.5 * ((guess - action) ** 2).sum(-1)
        # Only the inverse model shapes the embedding; the forward model would shrink it to nothing.
        before, after = jax.lax.stop_gradient((before, after))
        forecast = _Layers(self.width, self.embedding)(jnp.concatenate([before, action], axis=-1))
        error = 0.5 * ((forecast - after) ** 2).sum(-1)
        return error, _FORWARD_SHARE * error + (1 - _FORWARD_SHARE) * inverse


BONUSES: dict[str, LearntBonus] = {"rnd": RNDBonus(), "icm": ICMBonus()}


def require_bonus(bonus: object) -> None:
    if not isinstance(bonus, LearntBonus | None):
        raise ValueError(f"bonus must be a LearntBonus, such as RNDBonus(), got {bonus!r:.60}")


class _Compact(nn.Module):
    """Holds the layers that `surprise` makes."""

    surprise: Callable[[Transitions], tuple[jax.Array, jax.Array]]

    @nn.compact
    def __call__(self, transitions: Transitions) -> tuple[jax.Array, jax.Array]:
        results, shape = self.surprise(transitions), transitions.live.shape
        parts = results if isinstance(results, tuple) else [results]
        if list(map(jnp.shape, parts)) != [shape, shape]:
            raise ValueError(
                "a bonus's surprise must return (surprise, loss), each of the shape (steps, "
                f"lanes); for {shape} it gave {', '.join(map(describe, parts))}"
            )
        return results


class _Layers(nn.Module):
    hidden: int
    outputs: int

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        rows = inputs.reshape(-1, inputs.shape[-1])
        rows = nn.relu(nn.Dense(self.hidden, kernel_init=RELU_INIT)(rows))
        rows = nn.Dense(self.outputs, kernel_init=nn.initializers.lecun_uniform())(rows)
        return rows.reshape(*inputs.shape[:-1], self.outputs)
