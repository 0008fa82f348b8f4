"""Betti numbers of any set of cells of a bank's world, in pure JAX."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.inputs import read_index
from topojax.core.types import Int
from topojax.env.params import Params, require_params
from topojax.env.state import State
from topojax.env.terrain import BankTerrain
from topojax.grid.homology import betti_numbers
from topojax.worlds.surface import Surface


def betti(mask: jax.typing.ArrayLike, params: Params, world: Int = 0) -> jax.Array:
    """Compute the Z/2 Betti numbers of a set of cells, which connect only through shared sides.

    Args:
        mask: `(H, W)` bool, over the bank's largest size. Its padding is ignored.
        params: as `make` returned them for a bank.
        world: `()` int32: the world on whose surface the cells lie.

    Returns:
        `(3,)` int32. A traced `world` out of range gives -1, -1, -1.
    """
    require_params(params)
    cells = jnp.asarray(mask)
    if cells.shape != params.extent[::-1] or jnp.issubdtype(cells.dtype, jnp.inexact):
        raise ValueError(
            f"mask must be a bool array of the bank's largest (H, W), {params.extent[::-1]}, got "
            f"{cells.dtype} of shape {cells.shape}; use jax.vmap for a batch of masks"
        )
    index, exists = read_index("world", world, params.num_worlds)
    geometry = BankTerrain(jnp.where(exists, index, 0), params).geometry
    return jnp.where(exists, betti_numbers(cells.astype(bool), geometry), -1)


def lane_visits(state: State, params: Params, lane: Int | None) -> tuple[Surface, np.ndarray]:
    """The surface that a lane is on, and the (h, w) mask of its tracked visits."""
    require_params(params)
    if (visits := getattr(state, "visits", None)) is None:
        raise ValueError("this state keeps no visits; make its env with track='episode'")
    own = state.world, state.level, visits.tracked
    if np.ndim(state.world) != (lane is not None):
        raise ValueError(
            f"state has the batch shape {np.shape(state.world)}, and lane={lane!r}; pass one "
            "lane's state, or a batch of one axis with lane=its number"
        )
    index = () if lane is None else checks.integer("lane", lane, 0, len(state.world) - 1)
    world, level, cells = jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], own)
    if level is None:
        geometry = BankTerrain(read_index("world", world, params.num_worlds)[0], params).geometry
    else:
        geometry = level.geometry
    surface = geometry.surface()
    return surface, np.asarray(cells.mask(geometry, (surface.width, surface.height)))
