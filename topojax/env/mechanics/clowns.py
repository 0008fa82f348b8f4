"""Clowns: they wander near their anchors, and a step towards the nearest one pays.

The loops over clowns are unrolled: XLA vectorises over lanes only where they are the last axis.
"""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import Packing, round_up, stack_padded
from topojax.core import stream
from topojax.core.arrays import look_up, once, select
from topojax.core.types import Array
from topojax.env.mechanics.mechanic import BuiltIn, Effect, Lane, Move, bank_terrain
from topojax.env.state import Place
from topojax.paint.scene import Mark
from topojax.paint.tiles import Tile
from topojax.worlds.codes import DOWN, LEFT, RIGHT, STRIDES, UP, Texture
from topojax.worlds.surface import Surface
from topojax.worlds.world import CLOWN_PAYMENT, World

CLOWN = Tile(
    "C",
    (236, 90, 170),
    (("ellipse", (7, 7, 40, 40), (255, 255, 255)), ("ellipse", (18, 18, 29, 29), (224, 30, 30))),
)
_HEADINGS = (RIGHT, UP, LEFT, DOWN)  # the order in which a clown lists its moves
_FAR = 2**20
# TopoGym spends its budget of 2.0 in floats, and pays out the 1e-13 that is left as well.
_REMAINDER = functools.reduce(operator.sub, [CLOWN_PAYMENT] * 2000, 2.0)


class ClownTables(NamedTuple):
    roaming: Array  # (C,) uint8: bit k says that _HEADINGS[k] leads to a free cell
    anchors: Array  # (N, clowns, 2) int32; -1 where a world has fewer clowns
    leash: Array  # (N,) int32
    payments: Array  # (N,) int32: one more than the budget's, for the remainder


class ClownState(NamedTuple):
    places: jax.Array  # (clowns, 2) int32
    payments: jax.Array  # () int32: what is left of the budget, which outlasts an episode


@dataclasses.dataclass(frozen=True)
class Clowns(BuiltIn):
    pays: bool = True
    from_start: bool = True  # as in TopoGym, measure a first step from the world's own start

    may_pay = True

    def occurs_in(self, world: World) -> bool:
        return world.clowns is not None

    def compile(self, packing: Packing) -> ClownTables:
        troupes = [world.clowns for world in packing.worlds]
        anchors = [np.array(t.anchors if t else (), np.int32).reshape(-1, 2) for t in troupes]
        spare = round_up(max(1, *map(len, anchors))) - max(1, *map(len, anchors))
        return ClownTables(
            roaming=packing.per_cell(map(_roaming, packing.worlds), np.uint8),
            anchors=np.pad(
                stack_padded(anchors, -1), ((0, 0), (0, spare), (0, 0)), constant_values=-1
            ),
            leash=packing.per_world(troupe.leash if troupe else 0 for troupe in troupes),
            payments=packing.per_world(troupe.payments + 1 if troupe else 0 for troupe in troupes),
        )

    def begin(self, lane: Lane) -> ClownState:
        tables, world = lane.tables, lane.state.world
        left = look_up(tables.payments, world) if lane.own is None else lane.own.payments
        return ClownState(look_up(tables.anchors, world), left)

    def choices(self, lane: Lane) -> list[jax.Array]:
        """How many moves each clown has, staying included; 0 if it does not exist."""
        return [
            jnp.where(x >= 0, sum(moves >> bit & 1 for bit in range(4)) + 1, 0)
            for (x, _), moves in zip(_places(lane), _open_moves(lane), strict=True)
        ]

    def step(self, lane: Lane, move: Move) -> Effect:
        picks, left = move.picks, lane.own.payments
        if picks is None:
            counts = enumerate(self.choices(lane), 2)
            picks = [stream.below(stream.bits(lane.noise, salt), count) for salt, count in counts]
        moved = _move_clowns(lane, picks)
        if not self.pays:
            return Effect(own=ClownState(jnp.array(moved), left))
        stood = move.before.xy
        if self.from_start:
            stood = select(move.before.steps == 0, lane.terrain.start, stood)
        nearer = _nearest(lane.state.xy, moved) < _nearest(stood, _places(lane))
        paid_from = once(jnp.where(nearer, left, 0))
        return Effect(
            own=ClownState(jnp.array(moved), left - jnp.sign(paid_from)),
            thousandths=(paid_from > 1).astype(jnp.int32),
            reward=jnp.where(paid_from == 1, np.float32(_REMAINDER), 0),
        )

    def add_textures(self, lane: Lane, slots: jax.Array) -> jax.Array:
        """The clown's bit goes on the entries within one cell of a clown."""
        state, radius = lane.state, len(slots) // 2
        entries = np.arange(len(slots), dtype=np.uint32)

        def band(offset: jax.Array) -> jax.Array:
            """A bit for each row or column within one of `offset` from the middle."""
            low = offset + radius - 1
            return jnp.where(
                low < 0,
                jnp.uint32(7) >> (-low).astype(jnp.uint32),
                jnp.uint32(7) << low.astype(jnp.uint32),
            )

        near = jnp.uint32(0)
        for x, y in _places(lane):
            dx, dy = x - state.xy[0], y - state.xy[1]
            row, column = select(state.heading & 1 == 1, (-dx, dy), (dy, dx))
            row, column = select(state.heading >= DOWN, (-row, -column), (row, column))
            rows = jnp.where(x >= 0, band(row), 0)
            columns = band(jnp.where(state.mirrored, -column, column))
            near |= rows >> entries[:, None] & columns >> entries[None, :]
        return slots | (near & 1).astype(jnp.uint16) << int(Texture.CLOWN)

    def picture(self, lane: Lane, reveal_hidden: bool) -> Sequence[Mark]:
        return [Mark(CLOWN, lane.own.places)]


def _places(lane: Lane) -> list[Place]:
    return [(clown[0], clown[1]) for clown in lane.own.places]


def _move_clowns(lane: Lane, picks: Sequence[jax.Array]) -> list[Place]:
    """Where the clowns stand after each takes the move of its pick."""
    moved = []
    for (x, y), moves, pick in zip(_places(lane), _open_moves(lane), picks, strict=True):
        taken = jnp.int32(0)
        for bit in range(len(_HEADINGS)):
            taken |= jnp.where(pick == 0, moves & 1 << bit, 0)
            pick -= moves >> bit & 1
        taken = once(taken)
        for bit, heading in enumerate(_HEADINGS):
            dx, dy = STRIDES[heading]
            x, y = x + dx * (taken >> bit & 1), y + dy * (taken >> bit & 1)
        moved.append((x, y))
    return moved


def _nearest(agent: Place, clowns: list[Place]) -> jax.Array:
    """The Manhattan distance from the agent; a constant in a world without clowns."""
    gaps = (jnp.where(x >= 0, abs(x - agent[0]) + abs(y - agent[1]), _FAR) for x, y in clowns)
    return functools.reduce(jnp.minimum, gaps)


def _open_moves(lane: Lane) -> list[jax.Array]:
    """For each clown, bit k says that it may take _HEADINGS[k]."""
    tables, terrain, world = lane.tables, bank_terrain(lane), lane.state.world
    leash, found = look_up(tables.leash, world), []
    for (x, y), anchor in zip(_places(lane), look_up(tables.anchors, world), strict=True):
        free = look_up(tables.roaming, terrain.entry(jnp.maximum(x, 0), jnp.maximum(y, 0)))
        leashed = jnp.int32(0)
        for bit, heading in enumerate(_HEADINGS):
            dx, dy = STRIDES[heading]
            reach = dx * (x - anchor[0]) + dy * (y - anchor[1])
            leashed |= (reach < leash).astype(jnp.int32) << bit
        found.append(once(jnp.where(x >= 0, free.astype(jnp.int32) & leashed, 0)))
    return found


def _roaming(world: World) -> np.ndarray:
    ahead = Surface("square", *world.size).neighbours[:, _HEADINGS]  # clowns cross no seam
    free = np.append(world.free.ravel(), False)[ahead]
    return np.packbits(free, axis=1, bitorder="little")
