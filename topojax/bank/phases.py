"""A world's cells as the step reads them, in each of its phases, such as the seasons."""

from typing import NamedTuple

import numpy as np

from topojax.worlds.codes import DOWN, LEFT, RIGHT, UP, Cell, Seen, Texture
from topojax.worlds.world import World

# Kinds of cell: the cell types, and two more that only the step tells apart.
SWITCH = 7  # looks like a wall until a mechanic opens it, and then like a door
BARRIER = 8  # a wall in some phases only
KIND_BITS = 4
FIRST_SWITCH = 16  # in a table, the code FIRST_SWITCH + k stands for the world's switch number k
SOLID = (Cell.WALL, Cell.HOLE, BARRIER)

CODE_OF_KIND = np.array(
    [*range(Seen.GOAL + 1), Seen.HAZARD, Seen.WORMHOLE, Seen.WALL, Seen.WALL], np.uint8
)
_BLOCKED_SLOTS = {
    LEFT: Texture.BLOCKED_LEFT,
    RIGHT: Texture.BLOCKED_RIGHT,
    UP: Texture.BLOCKED_ABOVE,
    DOWN: Texture.BLOCKED_BELOW,
}


class Phase(NamedTuple):
    """Flat arrays over the cells of one world."""

    kinds: np.ndarray
    codes: np.ndarray
    textures: np.ndarray

    @classmethod
    def of(cls, world: World, kinds: np.ndarray) -> "Phase":
        """The phase in which the cells of `world` are of these kinds."""
        codes = CODE_OF_KIND[kinds].astype(np.uint32)
        switches = np.flatnonzero(kinds == SWITCH)
        codes[switches] = FIRST_SWITCH + np.arange(len(switches))
        textures = world.textures.ravel().astype(np.uint32)
        if world.scenario:
            solid = np.append(np.isin(kinds, SOLID), True)
            for heading, slot in _BLOCKED_SLOTS.items():
                textures[solid[world.surface.neighbours[:, heading]]] |= 1 << slot
            textures[kinds == Cell.GOAL] |= 1 << Texture.TREASURE
        return cls(kinds, codes, textures)
