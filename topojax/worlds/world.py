"""The world that users hold."""

import dataclasses
from typing import Self

from topojax.worlds.data import CLOWN_PAYMENT as CLOWN_PAYMENT
from topojax.worlds.data import Betti as Betti
from topojax.worlds.data import ClownTroupe as ClownTroupe
from topojax.worlds.data import Position as Position
from topojax.worlds.data import WorldData
from topojax.worlds.textmap import parse_map


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class World(WorldData):
    """A surface and what stands on it, as plain NumPy data that never changes.

    Get one from `World.from_text` or `Bank.world`. Cells are `(x, y)`. The layers are read-only
    `(H, W)` arrays, indexed `[y, x]`, and zero if left out.

    To edit a world, use `dataclasses.replace`. If that changes the layout, the copy loses its
    `facts` and its `certificate`, and `build_bank` certifies it again.

    Args:
        surface: the size of the rectangle, and how its edges are glued.
        cells: uint8: 0 empty, 1 wall, 2 hole, 3 door, 4 goal, 5 hazard, 6 wormhole.
        start: the empty cell on which an episode begins.
        goal: the cell of type 4, or None.
        tries: uint8: the bumps that open a bump door; 0 at an open door.
        shells: bool: the walls of rooms that have a door, which `betti_z2` counts as filled in.
        chambers: uint16: 1 + the index of the chamber whose interior holds the cell.
        textures: uint16: a bit for each of the texture slots 4 to 13. The step derives the others.
        ice: int8: k on water that winter's wave k freezes, and -k on ice that summer's melts.
        wormholes: `(entry, exit)`, once for each direction.
        clowns: where they start, how far they wander and how often they pay; or None.
        scenario: whether the blocked, clown and treasure slots of the textures are shown.
        boat: whether bumping into a wall, a hole or ice is fatal.
        pinned_horizon: the length of an episode, if it is not to follow from the route.
        facts: what the certificate repeats about the world's origin, such as `id` and `config`.
        certificate: the world's topology and routes, once it has been certified.
    """

    @classmethod
    def from_text(cls, text: str, base: str = "square") -> Self:
        """Draw a world with one character for each cell.

        Args:
            text: rows of equal length: `.` floor, `#` wall, `O` hole, `/` open door, `1` to `9`
                bump door, `!` hazard, `*` or `a` to `f` wormhole, `@` start and `G` goal.
            base: the surface: "square", "cylinder", "mobius", "torus", "klein" or "rp2".

        Returns:
            The world, certified.
        """
        return parse_map(cls, text, base)
