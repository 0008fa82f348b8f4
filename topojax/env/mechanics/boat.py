"""The boat: bumping into a wall, a hole or ice sinks it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from topojax.bank.phases import SOLID
from topojax.core.types import Flag
from topojax.env.mechanics.mechanic import BuiltIn, Effect, Lane, Move
from topojax.paint.scene import Mark
from topojax.paint.tiles import CELL_TILES, TEXTURE_TILES, Tile
from topojax.worlds.codes import Cell, Texture
from topojax.worlds.world import World

_WALL = CELL_TILES[Cell.WALL]
ICE = Tile(
    _WALL.glyph, (222, 240, 250), (("line", (8, 38, 22, 24, 26, 30, 40, 12), (188, 216, 234)),)
)


@dataclasses.dataclass(frozen=True)
class Boat(BuiltIn):
    """Its table says whether the agent is a boat in that world."""

    def occurs_in(self, world: World) -> bool:
        return world.boat

    def prepare(self, world: World) -> np.bool_:
        return np.bool_(world.boat)

    def step(self, lane: Lane, move: Move) -> Effect:
        wall, hole, ice = (move.ahead == kind for kind in SOLID)
        return Effect(fatal=lane.table & move.blocked & (wall | hole | ice))

    def picture(self, lane: Lane, reveal_hidden: bool) -> Sequence[Mark]:
        return sea(lane.table)


def sea(shown: Flag) -> list[Mark]:
    """Marks that turn floor into water, and walls into ice."""
    water = Mark(TEXTURE_TILES[Texture.WATER], CELL_TILES[Cell.EMPTY], shown)
    return [water, Mark(ICE, _WALL, shown)]
