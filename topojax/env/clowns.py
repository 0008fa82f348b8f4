"""Clowns: they wander near their anchors, and a step towards the nearest one pays.

The loops over clowns are unrolled: XLA vectorises over lanes only where they are the last axis.
"""

import functools
import operator

import jax
import jax.numpy as jnp

from topojax.bank.tables import CLOWN_HEADINGS
from topojax.env.fusion import once
from topojax.env.params import Params, Terrain, look_up
from topojax.env.state import State
from topojax.worlds.codes import STRIDES
from topojax.worlds.world import CLOWN_PAYMENT

Place = tuple[jax.Array, jax.Array]  # x is -1 for a clown that this world lacks
_FAR = 2**20
# TopoGym spends its budget of 2.0 in floats, and pays out the 1e-13 that is left as well.
REMAINDER = functools.reduce(operator.sub, [CLOWN_PAYMENT] * 2000, 2.0)


def places(state: State) -> list[Place]:
    return [(clown[0], clown[1]) for clown in state.clowns]


def clown_choices(state: State, params: Params) -> list[jax.Array]:
    """How many moves each clown has, staying included; 0 if it does not exist."""
    return [
        jnp.where(x >= 0, sum(moves >> bit & 1 for bit in range(4)) + 1, 0)
        for (x, _), moves in zip(places(state), _open_moves(state, params), strict=True)
    ]


def move_clowns(state: State, choices: list[jax.Array], params: Params) -> list[Place]:
    """Where the clowns stand after each takes the move of its choice."""
    moved = []
    for (x, y), moves, choice in zip(
        places(state), _open_moves(state, params), choices, strict=True
    ):
        taken = jnp.int32(0)
        for bit in range(len(CLOWN_HEADINGS)):
            taken |= jnp.where(choice == 0, moves & 1 << bit, 0)
            choice -= moves >> bit & 1
        taken = once(taken)
        for bit, heading in enumerate(CLOWN_HEADINGS):
            dx, dy = STRIDES[heading]
            x, y = x + dx * (taken >> bit & 1), y + dy * (taken >> bit & 1)
        moved.append((x, y))
    return moved


def nearest_clown(agent: Place, clowns: list[Place]) -> jax.Array:
    """The Manhattan distance from the agent; a constant in a world without clowns."""
    gaps = (jnp.where(x >= 0, abs(x - agent[0]) + abs(y - agent[1]), _FAR) for x, y in clowns)
    return functools.reduce(jnp.minimum, gaps)


def _open_moves(state: State, params: Params) -> list[jax.Array]:
    """For each clown, bit k says that it may take CLOWN_HEADINGS[k]."""
    tables, terrain = params.tables, Terrain.of(state.world, params)
    anchors, leash = look_up(tables.anchors, state.world), look_up(tables.leash, state.world)
    found = []
    for (x, y), anchor in zip(places(state), anchors, strict=True):
        free = look_up(tables.roaming, terrain.entry(jnp.maximum(x, 0), jnp.maximum(y, 0)))
        leashed = jnp.int32(0)
        for bit, heading in enumerate(CLOWN_HEADINGS):
            dx, dy = STRIDES[heading]
            reach = dx * (x - anchor[0]) + dy * (y - anchor[1])
            leashed |= (reach < leash).astype(jnp.int32) << bit
        found.append(once(jnp.where(x >= 0, free.astype(jnp.int32) & leashed, 0)))
    return found
