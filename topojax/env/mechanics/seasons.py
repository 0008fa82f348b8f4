"""Seasons: at each wave the ice loses a layer in summer, and gains one in winter.

Phase 0 is the world at reset. Phase k is summer after wave k, and `WAVES + k` winter after it.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import Packing
from topojax.bank.phases import BARRIER
from topojax.core import stream
from topojax.core.arrays import look_up
from topojax.core.types import Array, Flag
from topojax.env.mechanics.mechanic import BuiltIn, Effect, Lane, Move, bank_terrain
from topojax.env.state import State
from topojax.env.terrain import Terrain
from topojax.paint.scene import Mark
from topojax.paint.tiles import TEXTURE_TILES, floor, waves
from topojax.worlds.codes import WAVE_STEPS, Cell, Texture
from topojax.worlds.world import World

WAVES = len(WAVE_STEPS)
_WINTER_WATER = floor((62, 100, 142), *waves((104, 140, 178)))


class SeasonTables(NamedTuple):
    seasonal: Array  # (N,) bool
    p_winter: Array  # () float32


@dataclasses.dataclass(frozen=True)
class Seasons(BuiltIn):
    """Its state is () bool: this episode is in winter. Being frozen in is fatal."""

    season: str | None = dataclasses.field(default=None, compare=False)  # it only sets a table

    def occurs_in(self, world: World) -> bool:
        return world.seasonal

    def phases(self, world: World, kinds: list[np.ndarray]) -> list[np.ndarray]:
        ice, numbers = world.ice.ravel(), range(1, WAVES + 1) if world.seasonal else ()
        first = np.where(ice < 0, BARRIER, kinds[0])
        summer = [np.where((ice < 0) & (-ice <= wave), Cell.EMPTY, first) for wave in numbers]
        winter = [np.where((ice > 0) & (ice <= wave), BARRIER, first) for wave in numbers]
        return [first, *summer, *winter]

    def compile(self, packing: Packing) -> SeasonTables:
        odds = {"summer": 0.0, None: 0.5, "winter": 1.0}[self.season]
        seasonal = np.array([world.seasonal for world in packing.worlds])
        return SeasonTables(seasonal, np.asarray(odds, np.float32))

    def shape_terrain(self, terrain: Terrain, state: State, tables: SeasonTables) -> None:
        if self.name in state.mechanics:
            passed = sum((state.steps >= step).astype(jnp.int32) for step in WAVE_STEPS)
            phase = passed + WAVES * state.mechanics[self.name].astype(jnp.int32)
            terrain.phase = jnp.where(
                look_up(tables.seasonal, state.world) & (passed > 0), phase, 0
            )

    def begin(self, lane: Lane) -> jax.Array:
        winter = stream.unit(stream.bits(lane.noise, 2)) < lane.tables.p_winter
        return winter & look_up(lane.tables.seasonal, lane.state.world)

    def step(self, lane: Lane, move: Move) -> Effect:
        terrain, (x, y) = bank_terrain(lane), lane.state.xy
        return Effect(fatal=(terrain.kind(x, y) == BARRIER) & (terrain.kind_in(0, x, y) != BARRIER))

    def weigh_textures(self, lane: Lane, levels: jax.Array) -> jax.Array:
        return jnp.where(lane.own & (np.arange(len(levels)) == Texture.WATER), 0.5, levels)

    def picture(self, lane: Lane, reveal_hidden: bool) -> Sequence[Mark]:
        return winter_water(lane.own)


def winter_water(shown: Flag) -> list[Mark]:
    return [Mark(_WINTER_WATER, TEXTURE_TILES[Texture.WATER], shown)]
