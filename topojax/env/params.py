"""The traced half of a gridworld: what all its lanes share."""

import dataclasses
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.tables import Tables
from topojax.core.inputs import check_floats, is_traced
from topojax.core.types import Array, PyTree
from topojax.env.pixels import Atlas
from topojax.levels.samplers import Sampler

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Params:
    """The arrays that all lanes of a gridworld share, as a pytree. Get them from `make`.

    Pass them as an argument, with `in_axes=None`. A function that closes over them would have the
    whole bank compiled into it.

    Attributes:
        world_weights: `(num_worlds,)` float32: the relative chance of each world, or None.
        sampler: the `Sampler` of an environment of levels, or None.
        extent: the largest width and the largest height of any world.
    """

    tables: Tables | None
    sampler: Sampler | None
    mechanics: dict[str, PyTree]  # each mechanic's tables, by its name
    p_slip: Array | None  # () float32
    max_steps: Array | None  # () int32, for levels; a bank's horizons are in its tables
    world_weights: Array | None
    atlas: Atlas | None
    extent: tuple[int, int] = dataclasses.field(metadata=_STATIC)
    uniform: bool = dataclasses.field(metadata=_STATIC)  # every world fills the extent
    compiled_for: tuple[tuple[str, Hashable], ...] = dataclasses.field(metadata=_STATIC)

    @property
    def num_worlds(self) -> int:
        """How many worlds the bank has."""
        if self.tables is None:
            raise ValueError("this environment samples levels, so it has no numbered worlds")
        return self.tables.offset.shape[0]

    def replace(self, **fields: PyTree) -> "Params":
        """These params with some fields changed. It works inside `jax.jit`.

        Args:
            **fields: `world_weights`, or `sampler` for an environment of levels.

        Returns:
            New params for the same environment.
        """
        if fields.get("world_weights") is not None:
            fields["world_weights"] = read_weights(fields["world_weights"], self.num_worlds)
        return dataclasses.replace(self, **fields)


def read_weights(weights: object, worlds: int) -> Array:
    """`weights` as float32. Concrete ones that are no distribution raise."""
    array = check_floats("world_weights", weights, (worlds,))
    if is_traced(array):
        return jnp.asarray(array, jnp.float32)
    found = np.asarray(array, np.float32)
    if found.min() < 0 or found.max() == 0:
        raise ValueError(
            "world_weights must be at least 0 and not all 0, got values from "
            f"{found.min()} to {found.max()}"
        )
    return found


def require_params(params: object) -> None:
    if not isinstance(params, Params):
        raise ValueError(f"expected the params that make returned, got {type(params).__name__}")
    if params.tables is not None and params.tables.offset.ndim != 1:
        raise ValueError("params must not be batched; give it in_axes=None")
