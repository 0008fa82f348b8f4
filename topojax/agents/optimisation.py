"""Adam, and the one loop of gradient steps, on one device or several."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict
from jax.flatten_util import ravel_pytree

from topojax.core.rows import scan_in_rows
from topojax.core.types import TreeT

PartT = TypeVar("PartT")


class Fit(NamedTuple):
    """A network part of the way through its training."""

    weights: VariableDict
    optimiser_state: optax.OptState


def clipped_adam(rate: optax.ScalarOrSchedule, max_norm: float) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(max_norm), optax.adam(rate, eps=1e-5))


def updates_made(optimiser_state: optax.OptState) -> jax.Array:
    """() int32, from the state of a `clipped_adam`."""
    return optimiser_state[1][0].count


def over_devices(tree: TreeT, axis: str | None) -> TreeT:
    """The mean over the mesh axis `axis`, if there is one."""
    return tree if axis is None else jax.lax.pmean(tree, axis)


def mean_where(mask: jax.Array | None, values: jax.Array) -> jax.Array:
    """The mean of the `values` that `mask` picks, or of them all."""
    if mask is None:
        return values.mean()
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(dtype=jnp.float32), 1)


def gradient_steps(
    optimiser: optax.GradientTransformation,
    loss: Callable[[VariableDict, PartT], tuple[jax.Array, TreeT]],
    fit: Fit,
    parts: PartT,
    axis: str | None,
) -> tuple[Fit, TreeT]:
    """A step on `loss(weights, part)` for each of `parts`, and its second results, stacked."""
    gradient_of = jax.jit(jax.grad(loss, has_aux=True))  # so that it is traced only once
    unflatten: Callable[..., VariableDict] = ravel_pytree(fit.weights)[1]
    layouts = {jax.tree.structure(fit.weights)}

    def step(flat: bool, fit: Fit, part: PartT) -> tuple[Fit, TreeT]:
        gradient, report = gradient_of(unflatten(fit.weights) if flat else fit.weights, part)
        if flat or axis is not None:  # CPU devices wait for each other at every array
            gradient = over_devices(ravel_pytree(gradient)[0], axis)
            gradient = gradient if flat else unflatten(gradient)
        change, optimiser_state = optimiser.update(gradient, fit.optimiser_state)
        return Fit(optax.apply_updates(fit.weights, change), optimiser_state), report

    def by_layer(fit: Fit) -> tuple[Fit, TreeT]:
        return jax.lax.scan(functools.partial(step, False), fit, parts)

    def as_vectors(fit: Fit) -> tuple[Fit, TreeT]:
        """The weights and Adam's moments are then a few kernels, not a few for each layer."""

        def is_per_weight(part: object) -> bool:
            return jax.tree.structure(part) in layouts

        def converted(change: Callable[..., object], tree: Fit) -> Fit:
            return jax.tree.map(
                lambda like, part: change(part) if is_per_weight(like) else part,
                fit,
                tree,
                is_leaf=is_per_weight,
            )

        first = converted(lambda part: ravel_pytree(part)[0], fit)
        last, reports = scan_in_rows(functools.partial(step, True), first, parts)
        return converted(unflatten, last), reports

    return jax.lax.platform_dependent(fit, cpu=by_layer, default=as_vectors)
