"""The traced half of a gridworld: what all its lanes share."""

import dataclasses
from collections.abc import Hashable

import chex
import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.bank.tables import Tables
from topojax.core.environment import NO_LIMIT
from topojax.core.inputs import check_floats, is_traced, read_index
from topojax.core.types import Array, Flag, PyTree
from topojax.core.weights import read_weights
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
        max_steps: `()` int32: the steps that an episode may take, or None for its horizon.
        p_slip: `()` float32: the chance of a slip, or None if the environment has none.
        world_weights: `(num_worlds,)` float32: the relative chance of each world, or None.
        sampler: the `Sampler` of an environment of levels, or None.
        extent: the largest width and the largest height of any world.
    """

    tables: Tables | None
    sampler: Sampler | None
    mechanics: dict[str, PyTree]  # each mechanic's tables, by its name
    p_slip: Array | None
    max_steps: Array | None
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

    def replace(self, **fields: object) -> "Params":
        """These params with some fields changed. It works inside `jax.jit`.

        A concrete value out of range raises, and a traced one sets `invalid_input` where it is
        used. The fields that are not named below follow from `make`, and are refused.

        Args:
            **fields: `max_steps`, or None for the horizons; `p_slip`, in an environment that slips;
                `world_weights`, for a bank; `sampler`, for levels; or `mechanics`, with tables of
                the same shapes. After a sampler of another size, `reset` the lanes.

        Returns:
            New params for the same environment.
        """
        read = {name: self._read(name, value) for name, value in fields.items()}
        if "sampler" in read:
            read["extent"] = read["sampler"].extent
        return dataclasses.replace(self, **read)

    def _read(self, name: str, value: object) -> PyTree:
        checks.choice("field of params", name, (field.name for field in dataclasses.fields(self)))
        match name:
            case "max_steps":
                return None if value is None else read_max_steps(value)
            case "p_slip":
                return _read_slip(value, self.p_slip is not None)
            case "world_weights":
                return None if value is None else read_weights(name, value, self.num_worlds)
            case "sampler":
                return _read_sampler(value, self.sampler)
            case "mechanics":
                return _read_tables(value, self.mechanics)
        raise ValueError(f"params.{name} follows from the worlds and options; call make again")


def in_range(params: Params) -> Flag:
    """Whether the numbers of `params` are valid. `world_weights` are checked at each draw."""
    valid: Flag = True if params.sampler is None else params.sampler.valid
    if params.max_steps is not None:
        valid &= jnp.asarray(params.max_steps >= 1)
    if params.p_slip is not None:
        valid &= jnp.logical_and(params.p_slip >= 0, params.p_slip <= 1)
    return valid


def read_max_steps(value: object) -> Array:
    """() int32. A concrete value out of range raises, and a traced one becomes 0."""
    if not is_traced(value):
        return np.asarray(checks.integer("max_steps", value, 1, NO_LIMIT), np.int32)
    steps, valid = read_index("max_steps", value, NO_LIMIT + 1)
    return jnp.where(valid, steps, 0)


def _read_slip(value: object, slips: bool) -> Array | None:
    chance = check_floats("p_slip", 0 if value is None else value, ())
    if not slips:
        if is_traced(chance) or chance != 0:
            raise ValueError("this env has no code for slips; make it with a p_slip above 0")
        return None
    if is_traced(chance):
        return jnp.asarray(chance, jnp.float32)
    return np.asarray(checks.probability("p_slip", float(chance)), np.float32)


def _read_sampler(new: object, old: Sampler | None) -> Sampler:
    if old is None:
        raise ValueError("these params hold a bank; for levels, call make(sampler)")
    if not isinstance(new, Sampler):
        raise ValueError(f"sampler must come from levels.sampler, got {new!r:.60}")
    if new.spec.mechanics != old.spec.mechanics:
        had, has = (", ".join(each.spec.mechanics) or "none" for each in (old, new))
        raise ValueError(
            f"this env has the built-in mechanics of its sampler ({had}), and the new one needs "
            f"others ({has}); call make again"
        )
    return new


def _read_tables(new: object, old: object) -> object:
    try:
        new = jax.tree.map(jnp.asarray, new)
        chex.assert_trees_all_equal_shapes_and_dtypes(old, new)
    except (AssertionError, TypeError, ValueError) as error:
        raise ValueError(f"mechanics must be arrays like params.mechanics: {error}") from None
    return new


def require_params(params: object) -> None:
    if not isinstance(params, Params):
        raise ValueError(f"expected the params that make returned, got {type(params).__name__}")
    if params.tables is not None and params.tables.offset.ndim != 1:
        raise ValueError("params must not be batched; give it in_axes=None")
    if params.sampler is not None and (params.tables or params.sampler.extent != params.extent):
        raise ValueError("this sampler does not fit its params; set it with params.replace")
