"""Wormholes: any action that leaves the agent on one sends it to the other end, facing up."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import Packing, pack_place, unpack_place
from topojax.core.arrays import look_up
from topojax.env.mechanics.mechanic import BuiltIn, Effect, Lane, Move, bank_terrain
from topojax.levels.level import listed_at, wormhole_links
from topojax.worlds.codes import Cell
from topojax.worlds.world import World


@dataclasses.dataclass(frozen=True)
class Wormholes(BuiltIn):
    """In a bank, its table is (C,) int32: the packed place of each wormhole's exit."""

    may_teleport = True

    def occurs_in(self, world: World) -> bool:
        return bool(world.wormholes)

    def compile(self, packing: Packing) -> np.ndarray:
        return packing.per_cell(map(_exits, packing.worlds), np.int32)

    def step(self, lane: Lane, move: Move) -> Effect:
        if (level := lane.state.level) is None:
            exit_ = look_up(lane.tables, bank_terrain(lane).entry(*lane.state.xy))
        else:
            entries, exits = wormhole_links(level)
            exit_ = listed_at(entries, pack_place(*exits.T), *lane.state.xy)
        position = jnp.stack(unpack_place(exit_))
        return Effect(teleport=move.underfoot == Cell.WORMHOLE, position=position)


def _exits(world: World) -> np.ndarray:
    exits = np.zeros(world.surface.shape, np.int32)
    for (x, y), exit_ in world.wormholes:
        exits[y, x] = pack_place(*exit_)
    return exits
