"""PPO's clipped loss, and the epochs of minibatch updates on one rollout."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from topojax.agents.config import PPOConfig
from topojax.agents.networks import ActorCritic, Memory


class Batch(NamedTuple):
    """A rollout, ready to learn from. Arrays are `(steps, lanes, ...)`."""

    obs: Any
    action: jax.Array  # as drawn, before any clipping
    log_prob: jax.Array
    done: jax.Array
    advantage: jax.Array
    target: jax.Array  # for the value


def make_optimiser(config: PPOConfig) -> optax.GradientTransformation:
    updates = config.iterations * config.epochs * config.minibatches
    rate = optax.linear_schedule(config.learning_rate, 0.0, updates)
    return optax.chain(optax.clip_by_global_norm(config.max_grad_norm), optax.adam(rate, eps=1e-5))


def ppo_loss(
    policy: Any, value: jax.Array, batch: Batch, config: PPOConfig
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The loss of a network's outputs on `batch`, and its diagnostics."""
    log_ratio = policy.log_prob(batch.action) - batch.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - config.clip, 1 + config.clip)
    gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
    error, entropy = 0.5 * (value - batch.target) ** 2, policy.entropy()
    loss = config.value_weight * error - gain - config.entropy_weight * entropy
    report = {"value_loss": error, "entropy": entropy, "kl": ratio - 1 - log_ratio}
    return loss.mean(), jax.tree.map(jnp.mean, report)


def update(
    key: jax.Array,
    weights: Any,
    moments: Any,
    memory: Memory,
    batch: Batch,
    network: ActorCritic,
    config: PPOConfig,
    axis: str | None = None,
) -> tuple[Any, Any, dict[str, jax.Array]]:
    """New weights and optimiser state (`moments`), and the mean diagnostics.

    `memory` is the network's at the rollout's start. Under `shard_map`, with `check_vma=False`,
    `axis` names the mesh axis of the lanes. A minibatch is some of the steps of every lane or,
    for a recurrent network, every step of each n-th lane: the same samples however the lanes are
    spread over devices, and whole rows to copy.
    """
    optimiser, count = make_optimiser(config), config.minibatches

    def everywhere(tree: Any) -> Any:
        return tree if axis is None else jax.lax.pmean(tree, axis)

    centred = batch.advantage - everywhere(batch.advantage.mean())
    batch = batch._replace(advantage=centred / (jnp.sqrt(everywhere((centred**2).mean())) + 1e-8))

    def loss(weights: Any, pick: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
        if network.recurrent:
            lanes = jnp.arange(0, len(memory), count) + pick[0]
            start, part = memory[lanes], jax.tree.map(lambda leaf: leaf[:, lanes], batch)
        else:
            start, part = memory, jax.tree.map(lambda leaf: leaf[pick], batch)
        return ppo_loss(*network.unroll(weights, start, part.obs, part.done), part, config)

    def descend(carry: tuple[Any, Any], pick: jax.Array) -> tuple[tuple[Any, Any], Any]:
        weights, moments = carry
        gradient, report = jax.grad(loss, has_aux=True)(weights, pick)
        change, moments = optimiser.update(everywhere(gradient), moments, weights)
        return (optax.apply_updates(weights, change), moments), report

    units = count if network.recurrent else len(batch.done)
    picks = jnp.argsort(jax.random.bits(key, (config.epochs, units), jnp.uint32), axis=1)
    picks = picks.reshape(config.epochs * count, -1)
    (weights, moments), reports = jax.lax.scan(descend, (weights, moments), picks)
    return weights, moments, everywhere(jax.tree.map(jnp.mean, reports))
