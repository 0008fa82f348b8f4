"""Shortest routes under the real transition: turns, seams, wormholes and bump doors.

Routes avoid hazards and all ice, present or to come, so they hold in either season.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from topojax.worlds.codes import DOWN, LEFT, RIGHT, UP, Cell
from topojax.worlds.data import Position, WorldData

Count = TypeVar("Count")
FOURWAY_HEADINGS = (UP, DOWN, LEFT, RIGHT)  # of the four-way actions, in order


def safe_cells(world: WorldData) -> np.ndarray:
    """(H, W) bool: cells that can be stood on at every step of every season."""
    return world.free & (world.cells != Cell.HAZARD) & (world.ice == 0)


def landings(world: WorldData) -> np.ndarray:
    """(cells,): where an agent that is left on each cell ends up; -1 without a wormhole."""
    exits = np.full(world.cells.size, -1, np.int32)
    for entry, exit_ in world.wormholes:
        exits[world.index(entry)] = world.index(exit_)
    return exits


class Planner:
    """The graph of a world's poses: `4 * cell + heading`, or the cell alone when four-way.

    Mirroring only renames the turns, so distances do not depend on it.
    """

    def __init__(self, world: WorldData, actions: str = "egocentric") -> None:
        self.world, self.egocentric = world, actions == "egocentric"
        self.headings = 4 if self.egocentric else 1
        cells = np.arange(world.cells.size, dtype=np.int32)[:, None]
        ahead = world.surface.neighbours
        blocked = ~np.append(world.free.ravel(), False)[ahead]
        ahead = np.where(blocked, cells, ahead)
        safe = safe_cells(world).ravel()
        allowed = safe[ahead] & safe[cells] & ~(blocked & world.boat)
        if self.egocentric:
            heading = np.arange(4, dtype=np.int32)
            forward = np.where(allowed, 4 * ahead + heading, -1)
            moves = [4 * cells + (heading + 3) % 4, 4 * cells + (heading + 1) % 4, forward]
            successors = np.stack(moves, axis=2).reshape(-1, 3)
        else:
            successors = np.where(allowed, ahead, -1)[:, FOURWAY_HEADINGS]
        self.entered = successors // self.headings  # the cell before any wormhole acts
        if world.wormholes:
            exits = np.append(landings(world), np.int32(-1))[self.entered]
            successors = np.where(exits >= 0, self.headings * exits + UP, successors)
        poses = np.arange(len(successors), dtype=np.int32)[:, None]
        self.successors = np.where(successors < 0, poses, successors)  # (poses, actions)

    def pose(self, position: Position, heading: int = UP) -> int:
        return self.headings * self.world.index(position) + (heading if self.egocentric else 0)

    def graph(self, bumps: bool) -> sparse.csr_array:
        """Poses joined by actions. With `bumps`, entering a bump door costs its tries as well."""
        count, fan = self.successors.shape
        costs = np.ones((count, fan))
        if bumps and self.world.tries.any():
            moved = self.entered != np.arange(count)[:, None] // self.headings
            costs += moved * self.world.tries.ravel()[self.entered]
        starts = np.arange(0, count * fan + 1, fan, dtype=np.int32)
        return sparse.csr_array((costs.ravel(), self.successors.ravel(), starts), (count, count))

    def to_cell(self, target: Position, bumps: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """For every pose: the fewest actions to `target` (inf if none), and the next pose."""
        ends = self.pose(target) + np.arange(self.headings)
        backwards = self.graph(bumps).T.tocsr()
        found = csgraph.dijkstra(backwards, indices=ends, min_only=True, return_predecessors=True)
        return found[0], found[1]


def horizon_for(world: WorldData, optimal_actions: int | None) -> int:
    """The episode length that goes with a route of this many actions, or with no goal."""
    if world.pinned_horizon is not None:
        return world.pinned_horizon
    return horizon_of(max(world.size), optimal_actions or 0, max)


def horizon_of(side: int | Count, actions: Count, larger: Callable[..., Count]) -> Count:
    """The horizon for a route of `actions`. `larger` is `max`, or a `maximum` for arrays."""
    return larger(6 * side // 5, 10 * -(-3 * actions // 10))  # type: ignore[operator]
