"""Bump doors: each looks like a wall until it has been bumped its number of times."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import Packing, round_up, stack_padded
from topojax.bank.phases import SWITCH
from topojax.core.arrays import look_up
from topojax.core.types import Array
from topojax.env.mechanics.mechanic import BuiltIn, Effect, Lane, Move, bank_terrain
from topojax.env.state import State
from topojax.env.terrain import Terrain, present
from topojax.levels.level import listed_at
from topojax.paint.scene import Mark
from topojax.paint.tiles import CELL_TILES, Tile
from topojax.worlds.codes import Cell
from topojax.worlds.world import World

_WALL, _DOOR = CELL_TILES[Cell.WALL], CELL_TILES[Cell.DOOR]
_HIDDEN = [
    Tile(str(tries), _WALL.colour, (("rectangle", (12, 12, 35, 35), _DOOR.colour),))
    for tries in range(1, 10)
]


class DoorTables(NamedTuple):
    numbers: Array  # (C,) uint16: a door's number within its world, row by row
    tries: Array  # (N, doors) uint8


@dataclasses.dataclass(frozen=True)
class Doors(BuiltIn):
    """Its state is (doors,) uint8: the bumps that each still needs. The last one does not enter."""

    def occurs_in(self, world: World) -> bool:
        return bool(world.tries.any())

    def phases(self, world: World, kinds: list[np.ndarray]) -> list[np.ndarray]:
        return [np.where(world.tries.ravel() > 0, SWITCH, phase) for phase in kinds]

    def compile(self, packing: Packing) -> DoorTables:
        worlds = packing.worlds
        numbers = (np.maximum(np.cumsum(world.tries > 0) - 1, 0) for world in worlds)
        tries = [world.tries[world.tries > 0] for world in worlds]
        most = round_up(max(8, *map(len, tries)))
        return DoorTables(packing.per_cell(numbers, np.uint16), stack_padded(tries, 0, most))

    def shape_terrain(self, terrain: Terrain, state: State, tables: DoorTables) -> None:
        if self.name in state.mechanics:
            terrain.opened = state.mechanics[self.name] == 0

    def begin(self, lane: Lane) -> jax.Array:
        if (level := lane.state.level) is not None:
            return present(level.bump_doors)[:, 2].astype(jnp.uint8)
        return look_up(lane.tables.tries, lane.state.world)

    def blocks(self, lane: Lane, cell: jax.Array) -> jax.Array:
        is_door = lane.terrain.kind(cell[0], cell[1]) == SWITCH
        return is_door & (look_up(lane.own, _number(lane, cell[0], cell[1])) > 0)

    def step(self, lane: Lane, move: Move) -> Effect:
        door = _number(lane, move.target[0], move.target[1])
        door = jnp.where(move.blocked & (move.ahead == SWITCH), door, -1)
        bumped = (jnp.arange(len(lane.own), dtype=jnp.int32) == door) & (lane.own > 0)
        return Effect(own=lane.own - bumped.astype(jnp.uint8))

    def picture(self, lane: Lane, reveal_hidden: bool) -> Sequence[Mark]:
        doors = lane.terrain.kinds() == SWITCH
        y, x = (jnp.where(doors, axis, 0) for axis in jnp.indices(doors.shape, jnp.int32))
        number = _number(lane, x, y)
        shut = doors & (lane.own[number] > 0)
        hidden = hidden_doors(jnp.where(shut, self.begin(lane)[number], 0)) if reveal_hidden else []
        return [Mark(_DOOR, doors & ~shut), *hidden]

    def opened(self, lane: Lane) -> jax.Array:
        """() int32: how many doors this episode has opened."""
        return ((self.begin(lane) > 0) & (lane.own == 0)).sum(dtype=jnp.int32)


def hidden_doors(tries: Array) -> list[Mark]:
    """Marks that give away the shut doors, from (H, W): the bumps that each takes in all."""
    return [Mark(tile, tries.clip(0, 9) == count) for count, tile in enumerate(_HIDDEN, 1)]


def _number(lane: Lane, x: jax.Array, y: jax.Array) -> jax.Array:
    """That of the door on each cell; any door's, where there is none."""
    if (level := lane.state.level) is not None:
        doors = present(level.bump_doors)
        numbers = jnp.arange(len(doors), dtype=jnp.int32)
        return listed_at(doors[:, :2], jnp.where(doors[:, 2] > 0, numbers, 0), x, y)
    return look_up(lane.tables.numbers, bank_terrain(lane).entry(x, y)).astype(jnp.int32)
