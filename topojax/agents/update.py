"""PPO's update: from a rollout to better weights. `PPO` and the benchmark's `Learner` share it."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict

from topojax.agents.advantages import estimate_advantages
from topojax.agents.bonuses import LearntBonus, Transitions
from topojax.agents.config import PPOConfig
from topojax.agents.distributions import Distribution
from topojax.agents.encoding import blank_observation
from topojax.agents.networks import ActorCritic, Memory, Outputs
from topojax.agents.optimisation import Fit, gradient_steps, mean_where, over_devices, updates_made
from topojax.core.types import Info, Key, Obs, PyTree

Metrics: TypeAlias = dict[str, jax.Array]


class Batch(NamedTuple):
    """A rollout as the update takes it. Arrays are `(steps, lanes, ...)`."""

    obs: Obs
    action: jax.Array  # as drawn, before any clipping
    log_prob: jax.Array
    value: jax.Array
    reward: jax.Array
    done: jax.Array
    next_obs: Obs  # before any auto-reset
    next_value: jax.Array  # of `next_obs`; zero if the episode terminated
    live: jax.Array | None = None  # the steps that were taken, unless all were
    info: Info | None = None


class Minibatch(NamedTuple):
    """What an `extra_loss` is given. Arrays begin with the axes `(steps, lanes)`.

    Attributes:
        policy: the network's present policy, with `log_prob(action)` and `entropy()`. For discrete
            actions, `policy.log_probs` is `(steps, lanes, actions)`.
        value: the network's present value.
        extras: the third result of your own network, or None.
        obs: the observations that were acted on.
        action: the actions taken.
        info: the `info` of the step that each action led to.
        advantage: of each action, standardised.
        weights: the network's weights.
        progress: `()` float32: from 0 at the run's first update to 1 at its last.
    """

    policy: Distribution
    value: jax.Array
    extras: PyTree
    obs: Obs
    action: jax.Array
    info: Info
    advantage: jax.Array
    weights: VariableDict
    progress: jax.Array


ExtraLoss: TypeAlias = Callable[[Minibatch], jax.Array]


class Updated(NamedTuple):
    fit: Fit
    bonus_state: object
    advantage: jax.Array  # (steps, lanes), not standardised
    metrics: Metrics


@dataclasses.dataclass(frozen=True)
class Update:
    """Under `shard_map`, with `check_vma=False`, `axis` names the mesh axis of the lanes."""

    network: ActorCritic
    config: PPOConfig
    optimiser: optax.GradientTransformation
    bonus: LearntBonus | None = None
    extra_loss: ExtraLoss | None = None
    axis: str | None = None

    def __call__(
        self, key: Key | None, fit: Fit, bonus_state: object, memory: Memory, batch: Batch
    ) -> Updated:
        """`key` shuffles the minibatches, and `memory` is the network's before the first step."""
        bonus_state, reward, paid = self._add_bonus(bonus_state, batch)
        advantage = estimate_advantages(
            reward=reward * self.config.reward_scale,
            value=batch.value,
            next_value=batch.next_value,
            done=batch.done,
            discount=self.config.discount,
            gae_lambda=self.config.gae_lambda,
        )
        fit, metrics = self._epochs(key, fit, memory, batch, advantage)
        return Updated(fit, bonus_state, advantage, over_devices(metrics | paid, self.axis))

    def start_bonus(self, key: Key) -> object:
        if self.bonus is None:
            return None
        spec, live = self.network.action_spec, jnp.ones((1, 1), bool)
        obs = blank_observation(self.network.fields, 1, 1)
        reals = jnp.zeros((1, 1, math.prod(spec.shape)), jnp.float32)
        action = jnp.zeros((1, 1), jnp.int32) if spec.choices else reals
        return self.bonus.init(key, Transitions(obs, action, obs, live, self.network))

    def _add_bonus(self, state: object, batch: Batch) -> tuple[object, jax.Array, Metrics]:
        if self.bonus is None:
            return state, batch.reward, {}
        live = jnp.ones_like(batch.done) if batch.live is None else batch.live
        transitions = Transitions(batch.obs, batch.action, batch.next_obs, live, self.network)
        state, surprise = self.bonus.update(state, transitions, self.axis)
        if jnp.shape(surprise) != live.shape:
            raise ValueError(
                f"{type(self.bonus).__name__}.update must return a surprise for each step of each "
                f"lane, of shape {live.shape}; got shape {jnp.shape(surprise)}"
            )
        bonus = self.bonus.weight * jnp.asarray(surprise, jnp.float32)
        return state, batch.reward + bonus, {"bonus": mean_where(batch.live, bonus)}

    def _epochs(
        self, key: Key | None, fit: Fit, memory: Memory, batch: Batch, advantage: jax.Array
    ) -> tuple[Fit, Metrics]:
        """A minibatch is some steps of every lane or, if recurrent, every step of each n-th lane.

        Those are the same samples however the lanes are spread over devices, and whole rows.
        """
        config, recurrent = self.config, self.network.recurrent
        count, (steps, lanes) = config.minibatches, batch.done.shape
        progress = updates_made(fit.optimiser_state).astype(jnp.float32) / config.updates
        samples = batch, self._standardised(advantage, batch.live), advantage + batch.value

        def loss(weights: VariableDict, pick: jax.Array) -> tuple[jax.Array, Metrics]:
            rows = jnp.arange(0, lanes, count) + pick[0] if recurrent else pick
            start = jax.tree.map(lambda leaf: leaf[rows], memory)  # None unless recurrent
            part, advantage, target = jax.tree.map(
                lambda leaf: leaf[:, rows] if recurrent else leaf[rows], samples
            )
            _, outputs = self.network.run(weights, start, part.obs, part.done)
            losses = ppo_loss(outputs, part, advantage, target, config)
            total, metrics = jax.tree.map(lambda each: mean_where(part.live, each), losses)
            if self.extra_loss is None:
                return total, metrics
            minibatch = Minibatch(
                policy=outputs.policy,
                value=outputs.value,
                extras=outputs.extras,
                obs=part.obs,
                action=part.action,
                info=part.info,
                advantage=advantage,
                weights=weights,
                progress=progress,
            )
            extra = jnp.mean(self.extra_loss(minibatch))
            return total + extra, metrics | {"extra_loss": extra}

        shape = config.epochs, count if recurrent else steps
        if key is None:
            picks = jnp.broadcast_to(jnp.arange(shape[1]), shape)
        else:
            picks = jnp.argsort(jax.random.bits(key, shape, jnp.uint32), axis=1)
        picks = picks.reshape(config.epochs * count, -1)
        fit, metrics = gradient_steps(self.optimiser, loss, fit, picks, self.axis)
        return fit, jax.tree.map(jnp.mean, metrics)

    def _standardised(self, values: jax.Array, live: jax.Array | None) -> jax.Array:
        centred = values - over_devices(mean_where(live, values), self.axis)
        return centred / (jnp.sqrt(over_devices(mean_where(live, centred**2), self.axis)) + 1e-8)


def ppo_loss(
    outputs: Outputs, batch: Batch, advantage: jax.Array, target: jax.Array, config: PPOConfig
) -> tuple[jax.Array, Metrics]:
    """The clipped loss of each sample, and its diagnostics."""
    log_ratio = outputs.policy.log_prob(batch.action) - batch.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - config.clip, 1 + config.clip)
    gain = jnp.minimum(ratio * advantage, clipped * advantage)
    error, entropy = 0.5 * (outputs.value - target) ** 2, outputs.policy.entropy()
    loss = config.value_weight * error - gain - config.entropy_weight * entropy
    return loss, {"value_loss": error, "entropy": entropy, "kl": ratio - 1 - log_ratio}
