"""Adam, and the one loop of gradient steps, on one device or several."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict
from jax.flatten_util import ravel_pytree

from topojax.core.rows import scan_in_rows
from topojax.core.types import TreeT

PartT = TypeVar("PartT")
_Flat: TypeAlias = tuple[jax.Array, optax.OptState]  # a `Fit` whose trees are vectors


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
    """A step on `loss(weights, part)` for each of `parts`, and its second results, stacked.

    Meanwhile the weights are one vector, and so is each of Adam's moments. The optimiser is then a
    few kernels, not a few for each layer, and devices exchange a single array.
    """
    unflatten, layouts = ravel_pytree(fit.weights)[1], {jax.tree.structure(fit.weights)}

    def is_per_weight(part: object) -> bool:
        return jax.tree.structure(part) in layouts

    def flattened(part: TreeT) -> TreeT | jax.Array:
        return ravel_pytree(part)[0] if is_per_weight(part) else part

    def restored(was: object, now: jax.Array) -> object:
        return unflatten(now) if is_per_weight(was) else now

    def step(flat: _Flat, part: PartT) -> tuple[_Flat, TreeT]:
        weights, optimiser_state = flat
        gradient, report = jax.grad(loss, has_aux=True)(unflatten(weights), part)
        gradient = over_devices(flattened(gradient), axis)
        change, optimiser_state = optimiser.update(gradient, optimiser_state)
        return (optax.apply_updates(weights, change), optimiser_state), report

    first = jax.tree.map(flattened, tuple(fit), is_leaf=is_per_weight)
    last, reports = scan_in_rows(step, first, parts)
    fit = jax.tree.map(restored, fit, Fit(*last), is_leaf=is_per_weight)
    return fit, reports
