"""The full evaluation of a whole population in one call."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy.typing as npt

from topojax import checks
from topojax.core.inputs import read_floats
from topojax.core.types import TreeT
from topojax.tasks.retina import patterns


class Scores(NamedTuple):
    """How well each member of a population answers all 256 patterns.

    Attributes:
        fitness: `(members,)` float32, the return of a "full_evaluation" episode.
        total_error: `(members,)` float32, the summed distance of the outputs from the labels.
        accuracy: `(members,)` float32, the share of patterns with both outputs on the correct side
            of 0.5.
        invalid_input: `(members,)` bool: some output was not finite, and counted as wholly wrong.
    """

    fitness: jax.Array
    total_error: jax.Array
    accuracy: jax.Array
    invalid_input: jax.Array


def score_population(
    apply: Callable[[TreeT, jax.Array], jax.Array], population: TreeT, reward_type: str = "paper"
) -> Scores:
    """Score every member of a population on all 256 patterns. It works under `jax.jit`.

    Args:
        apply: `apply(member, pixels)` maps `(8,)` float32 pixels to `(2,)` outputs.
        population: a pytree whose leaves have one row for each member.
        reward_type: "paper" or "simple", as in the environment.

    Returns:
        The scores, each of shape `(members,)`.
    """
    observations = jax.vmap(patterns.pixels)(jnp.arange(patterns.NUM_PATTERNS, dtype=jnp.int32))

    def score(member: TreeT) -> Scores:
        outputs = jax.vmap(lambda pixels: read_floats("the output", apply(member, pixels), (2,)))
        return score_outputs(outputs(observations), reward_type)

    return jax.vmap(score)(population)


def score_outputs(outputs: npt.ArrayLike, reward_type: str = "paper") -> Scores:
    """Score answers that were computed elsewhere, such as by networks outside JAX.

    Args:
        outputs: `(..., 256, 2)` numbers: the answers to the patterns, in order.
        reward_type: "paper" or "simple", as in the environment.

    Returns:
        The scores, each of shape `(...)`.
    """
    reward_type = checks.choice("reward_type", reward_type, patterns.REWARD_TYPES)
    outputs = read_floats("outputs", outputs, (..., patterns.NUM_PATTERNS, 2))
    truth = jnp.stack(patterns.labels(jnp.arange(patterns.NUM_PATTERNS, dtype=jnp.int32)), axis=-1)
    finite = jnp.isfinite(outputs)
    errors = jnp.abs(jnp.clip(outputs, 0, 1) - jnp.broadcast_to(truth, outputs.shape))
    errors = jnp.where(finite, errors, 1)
    total = errors.sum(axis=(-2, -1))
    return Scores(
        fitness=patterns.paper_fitness(total) if reward_type == "paper" else -total,
        total_error=total,
        accuracy=(errors < 0.5).all(axis=-1).astype(jnp.float32).mean(axis=-1),
        invalid_input=~finite.all(axis=(-2, -1)),
    )
