"""The image of the point mass: a Gaussian dot on a shaded ground."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.tasks.point_mass.plane import pixel_centres

_DOT = np.array([0.10, 0.16, 0.36], np.float32)[:, None, None]


def draw(position: jax.Array, sigma: jax.Array, size: int) -> jax.Array:
    """(3, size, size) float32."""
    u, v = pixel_centres(size)
    ground = 0.78 + 0.18 * np.stack(np.broadcast_arrays(u, v, 1 - u))
    # The Gaussian separates, so an image costs 2 × size exponentials instead of size².
    spread = -0.5 / (sigma * sigma)
    across = jnp.exp(spread * (u - position[0]) ** 2)
    down = jnp.exp(spread * (v - position[1]) ** 2)
    return ground + (across * down)[None] * (_DOT - ground)
