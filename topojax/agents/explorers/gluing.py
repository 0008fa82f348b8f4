"""The surface as a method knows it: a size and seams, and nothing that stands on it."""

import dataclasses

import jax
import jax.numpy as jnp

from topojax.grid.geometry import Geometry
from topojax.worlds.surface import FLIP, WALL

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Gluing:
    """A rectangle and the rules of its edges. It is a pytree, so a memory may hold it.

    Attributes:
        x_rule: `()` int32, for the left and right edges: 0 wall, 1 wrap or 2 flip.
        y_rule: likewise, for the top and bottom.
        width: in cells.
        height: in cells.
    """

    x_rule: jax.Array
    y_rule: jax.Array
    width: int = dataclasses.field(metadata=_STATIC)
    height: int = dataclasses.field(metadata=_STATIC)

    @property
    def shape(self) -> tuple[int, int]:
        """`(H, W)`, the shape of a plane of cells."""
        return self.height, self.width

    @property
    def _geometry(self) -> Geometry:
        return Geometry(self.width, self.height, self.x_rule, self.y_rule)

    def _starts(self, cells: jax.Array) -> jax.Array:
        """(lanes, 2): what `choose` returns for `(lanes,)` cells; -1 is the usual start."""
        places = jnp.stack(jnp.divmod(cells, self.width)[::-1], axis=-1)
        return jnp.where(cells[:, None] < 0, -1, places)

    def locate(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Fold points of the unfolded plane back through the seams.

        Args:
            x: int32 of any shape, within one side's length of the rectangle.
            y: likewise.

        Returns:
            Each point's cell, `y * width + x`, or `width * height` past an unglued edge; and
            whether the way there is mirrored.
        """
        point = self._geometry.fold(x, y)
        return self._geometry.cell_or(point, self.width * self.height), point.flipped

    def pad(self, plane: jax.Array, outside: jax.typing.ArrayLike) -> jax.Array:
        """Surround a plane with what lies one step across each edge.

        Args:
            plane: `(H, W)`.
            outside: the value past an unglued edge.

        Returns:
            `(H + 2, W + 2)`.
        """

        def across(edge: jax.Array, rule: jax.Array) -> jax.Array:
            return jnp.where(rule == WALL, outside, jnp.where(rule == FLIP, edge[::-1], edge))

        left, right = (across(plane[:, x], self.x_rule)[:, None] for x in (-1, 0))
        wide = jnp.concatenate([left, plane, right], axis=1)
        above, below = (across(wide[y], self.y_rule)[None] for y in (-1, 0))
        return jnp.concatenate([above, wide, below])

    def neighbours(self, plane: jax.Array, outside: jax.typing.ArrayLike) -> tuple[jax.Array, ...]:
        """Find the value beside each cell, across seams too.

        Args:
            plane: `(H, W)`.
            outside: the value past an unglued edge.

        Returns:
            Four `(H, W)` planes: up, right, down and left.
        """
        padded = jax.lax.optimization_barrier(self.pad(plane, outside))
        return padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]
