"""Tables of distances and actions: to the goal, and to the target of the deceptive reward."""

import numpy as np

from topojax.bank.packing import pack_place
from topojax.worlds.codes import UP, Cell
from topojax.worlds.routes import Planner, horizon_of, safe_cells
from topojax.worlds.world import World

ACTION_BITS = 2


def route_table(world: World, actions: str) -> np.ndarray:
    """(poses,) int32: `distance << ACTION_BITS | action` to the goal; the distance is -1 if none.

    A pose is `4 * cell + heading`, or the cell alone when four-way. The action is that of an agent
    that is not mirrored.
    """
    planner = Planner(world, actions)
    if world.goal is None:
        return np.full(len(planner.successors), -1 << ACTION_BITS, np.int32)
    distances, following = planner.to_cell(world.goal)
    action = np.argmax(planner.successors == following[:, None], axis=1)
    return np.where(np.isfinite(distances), distances, -1).astype(np.int32) << ACTION_BITS | action


def start_table(world: World, actions: str, goal: bool) -> np.ndarray:
    """The floor cells and open doors, as places, that lead to the goal in any heading."""
    allowed = safe_cells(world) & np.isin(world.cells, (Cell.EMPTY, Cell.DOOR)) & (world.tries == 0)
    if goal and world.goal is not None:
        allowed &= (route_table(world, actions).reshape(*allowed.shape, -1) >= 0).all(axis=2)
    if not allowed.any():
        raise ValueError(
            f"start='random' needs a cell that leads to the goal, and {world!r} has none"
        )
    y, x = np.nonzero(allowed)
    return pack_place(x, y)


def horizon_table(world: World, actions: str) -> np.ndarray:
    """(cells,) int32: the horizon of an episode that begins on each cell; 0 for the world's own.

    That holds where it is pinned, and where there is no route.
    """
    if world.pinned_horizon is not None:
        return np.zeros(world.cells.size, np.int32)
    distances = route_table(world, "egocentric")[UP::4] >> ACTION_BITS
    if world.wormholes and actions == "fourway":  # else four-way routes are the shorter ones
        distances = np.maximum(distances, route_table(world, actions) >> ACTION_BITS)
    return np.where(distances >= 0, horizon_of(max(world.size), distances, np.maximum), 0)


def lure_table(world: World) -> np.ndarray:
    """(H, W) int32: the steps to the free cell that is farthest from the goal; -1 if cut off."""
    away = world.surface.distances(world.free, world.goal or world.start)
    ys, xs = np.nonzero(away == away.max())
    # TopoGym breaks ties by the coordinates as text, and its rewards depend on the choice.
    farthest = max(zip(xs.tolist(), ys.tolist(), strict=True), key=str)
    return world.surface.distances(world.free, farthest)
