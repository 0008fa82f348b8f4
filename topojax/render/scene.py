"""What there is to draw of a lane: the keyword arguments of `draw` and `draw_text`."""

from typing import Any

import jax
import numpy as np

from topojax.bank.phases import BUMP_DOOR, ICE, phases
from topojax.env.observations import view, view_cells
from topojax.env.params import Params, Terrain
from topojax.env.state import State, phase_of
from topojax.worlds.codes import Cell, Seen
from topojax.worlds.world import World


def shown_cells(
    world: World, phase: int = 0, goal: bool = True, tries: np.ndarray | None = None
) -> np.ndarray:
    """(H, W) cell types as they look: ice and the bump doors that still need `tries` are walls."""
    kinds = phases(world, goal)[phase].kinds
    doors = np.flatnonzero(kinds == BUMP_DOOR)
    cells = np.where(kinds >= min(BUMP_DOOR, ICE), Cell.WALL, kinds)
    if tries is not None:
        cells[doors[tries[: len(doors)] == 0]] = Cell.DOOR
    return cells.reshape(world.surface.shape)


def scene_of(world: World, state: State, params: Params) -> dict[str, Any]:
    """The scene of one lane's state, which is in `world`."""
    if np.ndim(state.pose) != 0:
        raise ValueError("draw one lane: pick it with jax.tree.map(lambda a: a[i], state)")
    state = state._replace(visits=None)
    (patch, under, phase), state = jax.device_get((_sight(state, params), state))
    visible = np.zeros(world.cells.size, bool)
    visible[under[(under >= 0) & (patch != Seen.UNSEEN)]] = True
    clowns = [] if state.clowns is None else state.clowns.tolist()
    return {
        "agent": (*map(int, state.xy), int(state.heading)),
        "cells": shown_cells(world, int(phase), params.goal, state.tries),
        "visible": visible.reshape(world.surface.shape),
        "clowns": [(x, y) for x, y in clowns if x >= 0],
        "winter": bool(state.winter),
    }


@jax.jit
def _sight(state: State, params: Params) -> tuple[jax.Array, jax.Array, Any]:
    phase = phase_of(state, Terrain.of(state.world, params))
    return view(state, params), view_cells(state, params), phase


def opening_scene(world: World) -> dict[str, Any]:
    """The scene at the start, facing up, with everything in sight."""
    return {"agent": (*world.start, 0), "clowns": world.clowns.anchors if world.clowns else ()}
