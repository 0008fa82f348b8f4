"""PPO's clipped loss, and the one loop of gradient steps."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from topojax.agents.config import PPOConfig
from topojax.agents.distributions import Distribution
from topojax.agents.networks import ActorCritic, Memory
from topojax.core.types import Key, PyTree

Metrics: TypeAlias = dict[str, jax.Array]


class Batch(NamedTuple):
    """A rollout, ready to learn from. Arrays are `(steps, lanes, ...)`."""

    obs: PyTree
    action: jax.Array  # as drawn, before any clipping
    log_prob: jax.Array
    done: jax.Array
    advantage: jax.Array
    target: jax.Array  # for the value
    info: PyTree = None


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
    obs: PyTree
    action: jax.Array
    info: dict[str, PyTree]
    advantage: jax.Array
    weights: PyTree
    progress: jax.Array


ExtraLoss: TypeAlias = Callable[[Minibatch], jax.Array]


def make_optimiser(config: PPOConfig, rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(config.max_grad_norm), optax.adam(rate, eps=1e-5))


def annealed_optimiser(config: PPOConfig) -> optax.GradientTransformation:
    return make_optimiser(config, optax.linear_schedule(config.learning_rate, 0.0, config.updates))


def updates_made(optimiser_state: PyTree) -> jax.Array:
    """() int32, from the state of an `annealed_optimiser`."""
    return optimiser_state[1][0].count


def ppo_loss(
    policy: Distribution, value: jax.Array, batch: Batch, config: PPOConfig
) -> tuple[jax.Array, Metrics]:
    """The loss of each sample of `batch` under a network's outputs, and its diagnostics."""
    log_ratio = policy.log_prob(batch.action) - batch.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - config.clip, 1 + config.clip)
    gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
    error, entropy = 0.5 * (value - batch.target) ** 2, policy.entropy()
    loss = config.value_weight * error - gain - config.entropy_weight * entropy
    return loss, {"value_loss": error, "entropy": entropy, "kl": ratio - 1 - log_ratio}


def standardised(values: jax.Array, mean: Callable[[jax.Array], jax.Array]) -> jax.Array:
    centred = values - mean(values)
    return centred / (jnp.sqrt(mean(centred**2)) + 1e-8)


def over_devices(tree: PyTree, axis: str | None) -> PyTree:
    """The mean over the mesh axis `axis`, if there is one."""
    return tree if axis is None else jax.lax.pmean(tree, axis)


def descend(
    optimiser: optax.GradientTransformation,
    loss: Callable[[PyTree, PyTree], tuple[jax.Array, PyTree]],
    weights: PyTree,
    optimiser_state: PyTree,
    parts: PyTree,
    axis: str | None = None,
) -> tuple[PyTree, PyTree, PyTree]:
    """A gradient step on `loss(weights, part)` for each of `parts`, along their first axis.

    Returns:
        The new weights, the optimiser's new state, and the second results of `loss`, stacked.
    """

    def step(learnt: tuple[PyTree, PyTree], part: PyTree) -> tuple[tuple[PyTree, PyTree], PyTree]:
        weights, optimiser_state = learnt
        gradient, report = jax.grad(loss, has_aux=True)(weights, part)
        if axis is not None:  # as one array, since CPU devices wait for each other at every one
            flat, unflatten = ravel_pytree(gradient)
            gradient = unflatten(over_devices(flat, axis))
        change, optimiser_state = optimiser.update(gradient, optimiser_state)
        return (optax.apply_updates(weights, change), optimiser_state), report

    learnt, reports = jax.lax.scan(step, (weights, optimiser_state), parts)
    return *learnt, reports


def update(
    key: Key,
    weights: PyTree,
    optimiser_state: PyTree,
    memory: Memory,
    batch: Batch,
    network: ActorCritic,
    config: PPOConfig,
    axis: str | None = None,
    extra_loss: ExtraLoss | None = None,
) -> tuple[PyTree, PyTree, Metrics]:
    """The weights and the optimiser's state after a rollout's epochs, and the mean diagnostics.

    `memory` is the network's at the rollout's start. Under `shard_map`, with `check_vma=False`,
    `axis` names the mesh axis of the lanes. A minibatch is some of the steps of every lane or,
    for a recurrent network, every step of each n-th lane: the same samples however the lanes are
    spread over devices, and whole rows to copy.
    """
    count, (steps, lanes) = config.minibatches, batch.done.shape
    progress = updates_made(optimiser_state).astype(jnp.float32) / config.updates
    advantage = standardised(batch.advantage, lambda values: over_devices(values.mean(), axis))
    batch = batch._replace(advantage=advantage)

    def loss(weights: PyTree, pick: jax.Array) -> tuple[jax.Array, Metrics]:
        if network.recurrent:
            chosen = jnp.arange(0, lanes, count) + pick[0]
            start = jax.tree.map(lambda leaf: leaf[chosen], memory)
            part = jax.tree.map(lambda leaf: leaf[:, chosen], batch)
        else:
            start, part = memory, jax.tree.map(lambda leaf: leaf[pick], batch)
        outputs = network.run(weights, start, part.obs, part.done)[1]
        total, report = jax.tree.map(jnp.mean, ppo_loss(*outputs[:2], part, config))
        if extra_loss is None:
            return total, report
        seen = part.obs, part.action, part.info, part.advantage
        extra = jnp.mean(extra_loss(Minibatch(*outputs, *seen, weights, progress)))
        return total + extra, report | {"extra_loss": extra}

    units = count if network.recurrent else steps
    picks = jnp.argsort(jax.random.bits(key, (config.epochs, units), jnp.uint32), axis=1)
    picks = picks.reshape(config.epochs * count, -1)
    *learnt, reports = descend(
        annealed_optimiser(config), loss, weights, optimiser_state, picks, axis
    )
    return learnt[0], learnt[1], over_devices(jax.tree.map(jnp.mean, reports), axis)
