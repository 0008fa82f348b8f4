"""Steering XLA's fusion, which decides most of a step's cost on a CPU."""

import jax
import numpy as np


def once(value: jax.Array) -> jax.Array:
    """`value`, an int32 other than the lowest, computed once for all that use it.

    XLA copies cheap arithmetic into every consumer, gathers included, where it is not vectorised;
    and it drops optimisation barriers before it fuses. It never copies a remainder, though, and
    this one changes nothing and compiles to a comparison. It takes two consumers that stay apart.
    """
    return jax.lax.rem(value, np.int32(-(2**31)))
