"""The traced half of an environment: a bank's tables, and the look-ups into them."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from topojax.bank.phases import KIND_BITS
from topojax.bank.tables import COORDINATE_BITS, Mechanics, Tables
from topojax.env.rules import Rules
from topojax.worlds.surface import FLIP, WALL

_COORDINATE = (1 << COORDINATE_BITS) - 1
_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Params:
    """A pytree of arrays, shared by all lanes. Pass it as an argument; never close over it."""

    tables: Tables
    p_slip: jax.Array | None  # () float32
    p_winter: jax.Array | None  # () float32
    mechanics: Mechanics = dataclasses.field(metadata=_STATIC)
    goal: bool = dataclasses.field(metadata=_STATIC)
    extent: tuple[int, int] = dataclasses.field(metadata=_STATIC)  # the bank's largest (w, h)

    @property
    def num_worlds(self) -> int:
        return self.tables.offset.shape[0]


def require_served(rules: Rules, params: Any) -> None:
    """Raise unless `params` holds what `rules` reads. It runs while tracing and costs no step."""
    if not isinstance(params, Params):
        raise ValueError(f"expected the params that make returned, got {type(params).__name__}")
    tables = params.tables
    if tables.offset.ndim != 1:
        raise ValueError("params must not be batched; give it in_axes=None")
    needs = {
        "mechanics": (rules.mechanics, params.mechanics),
        "view_radius": (rules.view_radius, tables.views.shape[-1] // 2),
        "goal": (rules.goal, params.goal),
        "slip": (rules.slip, rules.slip or params.p_slip is not None),
        "largest size": (rules.extent or params.extent, params.extent),
        "textures": (True, not rules.shows_textures or tables.textures is not None),
        "global planes": (True, rules.obs_mode != "global" or tables.planes is not None),
        "deceptive distances": (True, rules.reward_mode != "deceptive" or tables.lure is not None),
    }
    for name, (wanted, given) in needs.items():
        if wanted != given:
            raise ValueError(
                f"this env cannot serve these params: it was made for {name} = {wanted}, and they "
                f"have {given}; use the env that make returned with them"
            )


def look_up(table: jax.Array, index: jax.Array) -> jax.Array:
    """`table[index]` for an index known to be in range. A one-row table needs no gather."""
    if table.shape[0] == 1:
        return table[0]
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def unpack_place(place: jax.Array) -> tuple[jax.Array, jax.Array]:
    return place & _COORDINATE, place >> COORDINATE_BITS & _COORDINATE


class Terrain(NamedTuple):
    """One lane's world."""

    offset: jax.Array
    width: jax.Array
    height: jax.Array
    x_rule: jax.Array
    y_rule: jax.Array
    boat: jax.Array
    seasonal: jax.Array

    @classmethod
    def of(cls, world: jax.Array, params: Params) -> "Terrain":
        shape = look_up(params.tables.shape, world)
        flags = shape >> 2 * COORDINATE_BITS
        offset = look_up(params.tables.offset, world)
        rules = flags & 3, flags >> 2 & 3
        return cls(offset, *unpack_place(shape), *rules, flags & 16 != 0, flags & 32 != 0)

    def cell(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """The index within the world."""
        return y * self.width + x

    def entry(self, x: jax.Array, y: jax.Array, phase: Any = 0) -> jax.Array:
        """The index into the per-cell tables."""
        return self.offset + self.cell(x, y + phase * self.height)

    def fold(self, x: jax.Array, y: jax.Array, near: bool = True) -> "Folded":
        """A point of the unfolded plane, brought back through the seams.

        A `near` point is less than a side away from the rectangle, which saves a division.
        """
        if near:
            x_laps = (x >= self.width).astype(jnp.int32) - (x < 0).astype(jnp.int32)
            y_laps = (y >= self.height).astype(jnp.int32) - (y < 0).astype(jnp.int32)
        else:
            x_laps, y_laps = x // self.width, y // self.height
        x, y = x - x_laps * self.width, y - y_laps * self.height
        flips_y = (self.x_rule == FLIP) & (x_laps & 1 == 1)
        flips_x = (self.y_rule == FLIP) & (y_laps & 1 == 1)
        return Folded(
            x=jnp.where(flips_x, self.width - 1 - x, x),
            y=jnp.where(flips_y, self.height - 1 - y, y),
            inside=((self.x_rule != WALL) | (x_laps == 0))
            & ((self.y_rule != WALL) | (y_laps == 0)),
            flipped=flips_x ^ flips_y,
        )


class Folded(NamedTuple):
    x: jax.Array  # a cell of the rectangle, even when not `inside`
    y: jax.Array
    inside: jax.Array
    flipped: jax.Array


def kind_at(entry: jax.Array, params: Params) -> jax.Array:
    return look_up(params.tables.words, entry) & (1 << KIND_BITS) - 1
