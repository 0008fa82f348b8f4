"""A dense layer whose gradient suits XLA's CPU backend."""

import flax.linen as nn
import jax
from jax.lax import optimization_barrier


def dense(width: int, kernel_init: nn.initializers.Initializer, name: str) -> nn.Dense:
    """`nn.Dense` for `(samples, features)` inputs, with the same weights and results."""
    product = _dot_general if jax.default_backend() == "cpu" else None
    return nn.Dense(width, kernel_init=kernel_init, name=name, dot_general=product)


def _dot_general(inputs: jax.Array, kernel: jax.Array, *_: object, **__: object) -> jax.Array:
    return _product(inputs, kernel)


@jax.custom_jvp
def _product(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    return inputs @ kernel


def _by_inputs(change: jax.Array, _: jax.Array, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    return change @ kernel


def _by_kernel(change: jax.Array, _: jax.Array, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    """`inputs @ change`, in a form whose gradient sums along the last axis of its left factor.

    XLA's fast product takes no other. The barriers keep it from folding the transposes back in.
    """
    return optimization_barrier(optimization_barrier(change.T) @ inputs.T).T


_product.defjvps(_by_inputs, _by_kernel)
