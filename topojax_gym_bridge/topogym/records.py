"""What agents have stood on and seen, and the `info` that tells of it. Cells are flat indices."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from topojax.stats.sightings import SeenCells, SeenLanes
from topojax_gym_bridge.lanes import Info, Integers
from topojax_gym_bridge.topogym.kernel import POSE, Aim, Kernel, Report

BAD_START = "start_fn must return the (x, y) of a free cell, and it has returned another"


@dataclasses.dataclass
class Episode:
    """One lane's episode, and the visits of all episodes in its world."""

    lifetime: dict[int, int] = dataclasses.field(default_factory=dict)  # steps spent on each cell
    teleported: bool = False
    aim: Aim = Aim()  # noqa: RUF009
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


class LaneEpisodes:
    """An `Episode` for each of many lanes, in arrays with room for the largest world."""

    def __init__(self, kernel: Kernel, lanes: int) -> None:
        self._kernel, cells = kernel, kernel.chambers.shape[1]
        self._starts = np.arange(lanes) * cells
        self._visits, self.lifetime = np.zeros((2, lanes, cells), np.int32)
        self._entries = np.zeros((lanes, int(kernel.chambers.max())), np.int32)  # steps, or 0
        self._counts = np.zeros((3, lanes), np.int64)  # cells, cells of the lifetime, chambers
        self.seen = SeenLanes(lanes, cells, kernel.views)
        self.returns, self.teleported = np.zeros(lanes), np.zeros(lanes, bool)

    def begin(self, lanes: np.ndarray, forget: bool, teleported: bool) -> None:
        """Clear the episodes of `lanes`; and, to `forget`, their lifetimes."""
        self._visits[lanes] = self._entries[lanes] = self._counts[::2, lanes] = 0
        self.returns[lanes], self.teleported[lanes] = 0.0, teleported
        self.seen.clear(lanes)
        if forget:
            self.lifetime[lanes] = self._counts[1, lanes] = 0

    def record(
        self, report: Report[np.ndarray], sights: np.ndarray, steps: np.ndarray, begins: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Whether each lane's cell is new to its episode, and the counts for `info_of`."""
        new, looks = self._visit(report.cell, steps | begins), report.look
        if np.count_nonzero(looks):
            self._visit(report.entered, report.entered != report.cell)
        chambers = self._kernel.chambers[report.world, report.cell]
        if np.count_nonzero(chambers):
            lanes = np.flatnonzero(steps & (chambers > 0))
            lanes = lanes[self._entries[lanes, chambers[lanes] - 1] == 0]
            self._entries[lanes, chambers[lanes] - 1] = report.steps[lanes]
            self._counts[2, lanes] += 1
        seen = self.seen.counts.copy()
        if len(lanes := np.logical_or(new, looks).nonzero()[0]):
            self.seen.add(lanes, sights, np.array(report[POSE]))
            np.copyto(seen, self.seen.counts, where=begins)
        return new, [self._counts[0], self._counts[1], self._counts[2].copy(), *seen]

    def episode(self, lane: int) -> Episode:
        """One lane's cells, without their components."""
        lifetime, visits, chambers = (
            dict(zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True))
            for row in (self.lifetime[lane], self._visits[lane], self._entries[lane])
        )
        seen = SeenCells(self.seen.cells(lane))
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
    report: Report[Integers],
    position: object,
    counts: Sequence[Integers],
    steps: Integers,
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
