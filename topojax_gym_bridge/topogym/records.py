"""What agents have stood on and seen, and the `info` that tells of it. Cells are flat indices."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from topojax.stats.sightings import SeenCells, SeenLanes
from topojax_gym_bridge.single import Info
from topojax_gym_bridge.topogym.kernel import POSE, Kernel, Report

Number = TypeVar("Number", int, np.ndarray)
BAD_START = "start_fn must return the (x, y) of a free cell, and it has returned another"


@dataclasses.dataclass
class Episode:
    """One lane's episode, and the visits of all episodes in its world."""

    lifetime: dict[int, int] = dataclasses.field(default_factory=dict)  # steps spent on each cell
    teleported: bool = False
    steps: int = 0
    episode_return: float = 0.0
    visits: dict[int, int] = dataclasses.field(default_factory=dict)
    chambers: dict[int, int] = dataclasses.field(default_factory=dict)  # the step of first entry
    seen: SeenCells = dataclasses.field(default_factory=SeenCells)

    def __getstate__(self) -> dict[str, object]:
        return {name: copy.copy(value) for name, value in vars(self).items()}

    def visit(self, cell: int) -> bool:
        """Count a step on `cell`, and say whether it is new to the episode."""
        before = self.visits.get(cell, 0)
        self.visits[cell] = before + 1
        self.lifetime[cell] = self.lifetime.get(cell, 0) + 1
        return not before


class CellTables:
    """The chambers of a bank's worlds end to end, and the neighbours of its distinct surfaces."""

    def __init__(self, kernel: Kernel) -> None:
        worlds, self.views = kernel.bank.worlds, kernel.views
        sizes = [world.chambers.size for world in worlds]
        surfaces = {world.surface: world.chambers.size for world in worlds}
        firsts = dict(zip(surfaces, np.cumsum([0, *surfaces.values()]), strict=False))
        self.chambers = np.concatenate([world.chambers.ravel() for world in worlds])
        self.neighbours = np.concatenate([surface.neighbours for surface in surfaces])
        self.offsets = np.array([np.cumsum([0, *sizes[:-1]]), [firsts[w.surface] for w in worlds]])
        self.cells = max(sizes)

    def __deepcopy__(self, memo: dict[int, object]) -> "CellTables":
        return self


class Episodes:
    """An `Episode` for each of many lanes, in arrays with room for the largest world."""

    def __init__(self, tables: CellTables, lanes: int) -> None:
        self._tables, self._offsets = tables, np.zeros((2, lanes), np.int64)
        self._starts = np.arange(lanes) * tables.cells
        self._visits, self.lifetime = np.zeros((2, lanes, tables.cells), np.int32)
        self._entries = np.zeros((lanes, int(tables.chambers.max())), np.int32)  # steps, or 0
        self._counts = np.zeros((3, lanes), np.int64)  # cells, cells of the lifetime, chambers
        self._seen = SeenLanes(lanes, tables.cells, tables.views.entries)
        self.returns, self.teleported = np.zeros(lanes), np.zeros(lanes, bool)

    def begin(self, lanes: np.ndarray, worlds: np.ndarray, forget: bool, teleported: bool) -> None:
        """Clear the episodes of `lanes`; and, to `forget`, their lifetimes."""
        self._offsets[:, lanes] = self._tables.offsets[:, worlds]
        self._visits[lanes] = self._entries[lanes] = self._counts[::2, lanes] = 0
        self.returns[lanes], self.teleported[lanes] = 0.0, teleported
        self._seen.clear(lanes)
        if forget:
            self.lifetime[lanes] = self._counts[1, lanes] = 0

    def record(
        self, report: Report[np.ndarray], sights: np.ndarray, steps: np.ndarray, begins: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Whether each lane's cell is new to its episode, and the counts for `info_of`."""
        new, looks = self._visit(report.cell, steps | begins), report.look
        if np.count_nonzero(looks):
            self._visit(report.entered, report.entered != report.cell)
        chambers = self._tables.chambers.take(self._offsets[0] + report.cell)
        if np.count_nonzero(chambers):
            lanes = np.flatnonzero(steps & (chambers > 0))
            lanes = lanes[self._entries[lanes, chambers[lanes] - 1] == 0]
            self._entries[lanes, chambers[lanes] - 1] = report.steps[lanes]
            self._counts[2, lanes] += 1
        seen = self._seen.counts.copy()
        if len(lanes := np.logical_or(new, looks).nonzero()[0]):
            poses = np.array(report[POSE]).take(lanes, 1)
            cells = self._tables.views.of(sights.take(lanes, 0), poses)
            self._seen.add(lanes, cells, self._tables.neighbours, self._offsets[1])
            np.copyto(seen, self._seen.counts, where=begins)
        return new, [self._counts[0], self._counts[1], self._counts[2].copy(), *seen]

    def episode(self, lane: int) -> Episode:
        """One lane's cells, without their components."""
        lifetime, visits, chambers = (
            dict(zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True))
            for row in (self.lifetime[lane], self._visits[lane], self._entries[lane])
        )
        seen = SeenCells(self._seen.cells(lane))
        return Episode(lifetime, visits=visits, chambers=chambers, seen=seen)

    def _visit(self, cells: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        places = self._starts + cells
        for row, visits in (1, self.lifetime.ravel()), (0, self._visits.ravel()):
            before = visits.take(places)
            visits[places] = before + chosen
            new = before < chosen
            self._counts[row] += new
        return new


def info_of(
    report: Report[Number],
    position: object,
    counts: Sequence[Number],
    steps: Number,
    teleported: object,
    episode_return: object,
) -> Info:
    """TopoGym's `info`, for one lane in Python's numbers, or for many in arrays.

    As in TopoGym, the last three `counts` do not yet include a step's own view.
    """
    visited, ever_visited, chambers, observed, components, merges = counts
    return {
        "position": position,
        "goal_reached": report.at_goal != 0,
        "steps": steps,
        "coverage": visited / report.free_cells,
        "lifetime_coverage": ever_visited / report.free_cells,
        "observed_frac": observed / report.free_cells,
        "known_components": components,
        "h0_merges": merges,
        "doors_opened": report.doors,
        "teleport_start": teleported,
        "chambers_entered": chambers,
        "episode_return": episode_return,
    }
