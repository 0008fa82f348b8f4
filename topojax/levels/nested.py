"""A chamber inside rings, which must be entered one after another."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.design import Layout, Size, Slide
from topojax.levels.draws import Draws
from topojax.worlds.codes import Seen


@dataclasses.dataclass(frozen=True)
class Nested:
    """Square rings with one open door each. The goal is in the innermost, and the start outside."""

    side: int  # of the chamber
    spacing: int  # the cells of floor between two rings
    most: int  # rings

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        return {Seen.WALL, Seen.DOOR, Seen.OUTSIDE, Seen.UNSEEN}

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout:
        pitch, shape = self.spacing + 1, boards.shape_of(extent)
        room = jnp.minimum(geometry.width, geometry.height) - 2
        depth = jnp.minimum(counts["nested_depth"], (room - self.side) // (2 * pitch))
        outermost = self.side + 2 * pitch * depth
        ring = np.arange(self.most + 1, dtype=np.int32)  # from the outside, the chamber being last
        x, y = (1 + draws.below(length - 1 - outermost) + pitch * ring for length in geometry[:2])
        side, made = outermost - 2 * pitch * ring, ring <= depth
        filled = boards.rectangles((x, y), (side, side), shape)
        inside = boards.rectangles((x + 1, y + 1), (side - 2, side - 2), shape)
        slide = Slide.draw(draws, geometry)
        rings, held, chamber = slide.boards(
            boards.union(filled & ~inside, made), filled[0], boards.union(inside, ring == depth)
        )
        wall, along = draws.below(4, len(ring)), 1 + draws.below(side - 2, len(ring))
        across = (wall & 1) * (side - 1)
        offsets = jnp.where(wall < 2, across, along), jnp.where(wall < 2, along, across)
        places = slide.cells(x + offsets[0], y + offsets[1])
        doors = boards.union(boards.boards_of(places, shape), made)
        return Layout(rings & ~doors, ~held, chamber, doors)
