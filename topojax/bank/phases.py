"""A world as the step sees it, in each phase of its seasons."""

from typing import NamedTuple

import numpy as np

from topojax.worlds.codes import DOWN, LEFT, RIGHT, UP, WAVE_STEPS, Cell, Seen, Texture
from topojax.worlds.world import World

# Kinds of cell: the cell types, and two more that only the step tells apart.
BUMP_DOOR, ICE = 7, 8
KIND_BITS = 4
FIRST_DOOR = 16  # in a table, code FIRST_DOOR + d is bump door d: a wall or a door, as it stands
WAVES = len(WAVE_STEPS)

_CODE_OF_KIND = np.array(
    [*range(Seen.GOAL + 1), Seen.HAZARD, Seen.WORMHOLE, Seen.WALL, Seen.WALL], np.uint32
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


def phases(world: World, goal: bool) -> list[Phase]:
    """Phase 0 is the world at reset; k is summer after wave k, and WAVES + k winter after it."""
    kinds, ice = world.cells.ravel().copy(), world.ice.ravel()
    kinds[world.tries.ravel() > 0] = BUMP_DOOR
    kinds[ice < 0] = ICE
    if not goal:
        kinds[kinds == Cell.GOAL] = Cell.EMPTY
    stages = [kinds]
    if world.seasonal:
        waves = range(1, WAVES + 1)
        stages += [np.where((ice < 0) & (-ice <= wave), Cell.EMPTY, kinds) for wave in waves]
        stages += [np.where((ice > 0) & (ice <= wave), ICE, kinds) for wave in waves]
    return [_phase(world, stage) for stage in stages]


def _phase(world: World, kinds: np.ndarray) -> Phase:
    codes = _CODE_OF_KIND[kinds]
    doors = np.flatnonzero(kinds == BUMP_DOOR)
    codes[doors] = FIRST_DOOR + np.arange(len(doors))
    textures = world.textures.ravel().astype(np.uint32)
    if world.scenario:
        solid = np.append(np.isin(kinds, (Cell.WALL, Cell.HOLE, ICE)), True)
        for heading, slot in _BLOCKED_SLOTS.items():
            textures[solid[world.surface.neighbours[:, heading]]] |= 1 << slot
        textures[kinds == Cell.GOAL] |= 1 << Texture.TREASURE
    return Phase(kinds, codes, textures)
