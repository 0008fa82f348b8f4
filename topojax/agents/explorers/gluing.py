"""The surface as a method knows it: a size and seams, and nothing that stands on it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from topojax.env.params import Terrain
from topojax.worlds.surface import FLIP, WALL

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Gluing:
    """A rectangle and the rules of its edges. It is a pytree, so a memory may hold it."""

    x_rule: jax.Array  # () int32: 0 wall, 1 wrap, 2 flip
    y_rule: jax.Array
    width: int = dataclasses.field(metadata=_STATIC)
    height: int = dataclasses.field(metadata=_STATIC)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def locate(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The cell under a point of the unfolded plane, and whether the way there is mirrored.

        A cell is `y * width + x`, or `width * height` past an unglued edge. The point must be
        within one side's length of the rectangle.
        """
        sides: tuple[Any, Any, Any, Any] = self.width, self.height, self.x_rule, self.y_rule
        unused: Any = None
        point = Terrain(unused, *sides, unused, unused).fold(x, y)
        cell = jnp.where(point.inside, point.y * self.width + point.x, self.width * self.height)
        return cell, point.flipped

    def pad(self, plane: jax.Array, outside: Any) -> jax.Array:
        """(H + 2, W + 2): an (H, W) plane, with what lies one step across each edge."""

        def across(edge: jax.Array, rule: jax.Array) -> jax.Array:
            return jnp.where(rule == WALL, outside, jnp.where(rule == FLIP, edge[::-1], edge))

        left, right = (across(plane[:, x], self.x_rule)[:, None] for x in (-1, 0))
        wide = jnp.concatenate([left, plane, right], axis=1)
        above, below = (across(wide[y], self.y_rule)[None] for y in (-1, 0))
        return jnp.concatenate([above, wide, below])

    def neighbours(self, plane: jax.Array, outside: Any) -> tuple[jax.Array, ...]:
        """Four (H, W) planes: the value up, right, down and left of each cell, across seams too."""
        padded = jax.lax.optimization_barrier(self.pad(plane, outside))
        return padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]
