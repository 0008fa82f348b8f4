"""Clowns: they wander near their anchors, and a step towards the nearest one pays."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.tables import CLOWN_HEADINGS
from topojax.env.params import Params, Terrain, look_up
from topojax.env.state import State
from topojax.worlds.codes import STRIDES

_FAR = 2**20


def clown_choices(state: State, params: Params) -> jax.Array:
    """(clowns,) int32: how many moves each clown has, staying included; 0 if it does not exist."""
    moves = sum(allowed.astype(jnp.int32) for allowed in _allowed_moves(state, params))
    return jnp.where(state.clowns[:, 0] >= 0, moves + 1, 0)


def move_clowns(state: State, choices: jax.Array, params: Params) -> jax.Array:
    """(clowns, 2): where the clowns stand after each takes the move of its choice."""
    clowns = state.clowns
    for heading, allowed in zip(CLOWN_HEADINGS, _allowed_moves(state, params), strict=True):
        stride = np.array([STRIDES[heading]], np.int32)
        clowns = jnp.where((allowed & (choices == 0))[:, None], clowns + stride, clowns)
        choices = choices - allowed.astype(jnp.int32)
    return clowns


def nearest_clown(state: State) -> jax.Array:
    """The Manhattan distance from the agent; a constant in a world without clowns."""
    x, y = state.xy
    gaps = abs(state.clowns[:, 0] - x) + abs(state.clowns[:, 1] - y)
    return jnp.where(state.clowns[:, 0] >= 0, gaps, _FAR).min()


def _allowed_moves(state: State, params: Params) -> list[jax.Array]:
    tables, terrain = params.tables, Terrain.of(state.world, params)
    anchors, leash = look_up(tables.anchors, state.world), look_up(tables.leash, state.world)
    x, y = state.clowns[:, 0], state.clowns[:, 1]
    free = look_up(tables.roaming, terrain.entry(jnp.maximum(x, 0), jnp.maximum(y, 0)))
    moves = []
    for bit, heading in enumerate(CLOWN_HEADINGS):
        to_x, to_y = x + STRIDES[heading][0], y + STRIDES[heading][1]
        reach = jnp.maximum(abs(to_x - anchors[:, 0]), abs(to_y - anchors[:, 1]))
        inside = (to_x >= 0) & (to_x < terrain.width) & (to_y >= 0) & (to_y < terrain.height)
        moves.append((free >> bit & 1 == 1) & (reach <= leash) & inside)
    return moves
