"""The cells that an agent has seen to be free: how many, in how many parts, and how often two met.

The device gives the codes of a view. The host finds the cells of those in sight and keeps count,
which it need do only where an agent stands on a new cell or the world has changed.
"""

import copy
import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import jax
import numpy as np

from topojax.bank import Bank
from topojax.bank.packing import stack_padded
from topojax.bank.views import FRAMES, frame_offsets
from topojax.env.observations import view, whole_world
from topojax.env.params import Params
from topojax.env.rules import Rules
from topojax.env.state import State
from topojax.worlds.codes import Seen

_FIRST = -1  # the root of an episode's first component
# By code: -1 where a view shows no cell, or none that looks free, and 0 elsewhere.
_UNLIT, _NOT_FREE = (
    -np.isin(np.arange(256), codes).astype(int)
    for codes in ([Seen.UNSEEN], [Seen.UNSEEN, Seen.WALL, Seen.HOLE])
)


def in_sight(state: State, params: Params, rules: Rules) -> jax.Array:
    """The codes that the agent sees, whatever its observation makes of them."""
    return (whole_world if rules.obs_mode == "global" else view)(state, params, rules)


class ViewCells:
    """The cells under the views of a bank's worlds, and those beside them."""

    def __init__(self, bank: Bank, rules: Rules, extent: tuple[int, int] | None = None) -> None:
        self._local = rules.obs_mode != "global"
        radius, surfaces = rules.view_radius * self._local, [w.surface for w in bank.worlds]
        self._width, height = (side + 2 * radius for side in extent or bank.extent)
        numbers = {surface: number for number, surface in enumerate(dict.fromkeys(surfaces))}
        self._planes = np.full((len(numbers), height, self._width), -1)
        for plane, surface in zip(self._planes, numbers, strict=True):
            unfolded = surface.unfolded(radius)
            plane[: len(unfolded), : unfolded.shape[1]] = unfolded
        self._numbers = np.array([numbers[surface] for surface in surfaces])
        self._neighbours = stack_padded([surface.neighbours for surface in numbers], -1)
        if self._local:
            self._offsets = (frame_offsets(radius)[:, ::-1] + radius) @ np.array([1, self._width])
        else:
            self._offsets = np.arange(height * self._width).reshape(1, height, -1).repeat(FRAMES, 0)
        self.entries = self._offsets[0].size

    def __deepcopy__(self, memo: dict[int, object]) -> "ViewCells":
        return self

    def of(self, sights: np.ndarray, poses: np.ndarray, only_free: bool = True) -> np.ndarray:
        """`(N, entries)`: the lit or free cells of N results of `in_sight`, and -1 for the others.

        `poses` is `(4, N)`: the world, x, y and frame. The order, on which merges depend, is
        TopoGym's: the row farthest behind first, and each row from the left.
        """
        world, x, y, frame = poses
        corners = self._numbers.take(world) * self._planes[0].size
        if self._local:
            corners, sights = corners + y * self._width + x, sights[:, ::-1]
        cells = self._planes.take(self._offsets.take(frame, 0) + corners[:, None, None])
        return (cells | (_NOT_FREE if only_free else _UNLIT).take(sights)).reshape(len(sights), -1)

    def neighbours(self, worlds: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """`(N, 4)`: those of N cells, each in its own world."""
        rows = self._numbers.take(worlds) * self._neighbours.shape[1] + cells
        return self._neighbours.reshape(-1, 4).take(rows, 0)


@dataclasses.dataclass
class Components:
    """A union-find forest of seen cells. A cell that it lacks is in the first component.

    So cells need not be added while all are in one component, which is nearly always.
    """

    count: int = 0
    merges: int = 0
    parents: dict[int, int] = dataclasses.field(default_factory=dict)

    def add(self, cell: int, sides: Iterable[int]) -> None:
        """Add a cell that touches the earlier cells `sides`."""
        roots = set(map(self._root, sides))
        root = min(roots, default=cell if self.count else _FIRST)
        self.parents.update(dict.fromkeys((cell, *roots), root))
        self.count += 1 - len(roots)
        self.merges += max(len(roots) - 1, 0)

    def _root(self, cell: int) -> int:
        while (parent := self.parents.get(cell, _FIRST)) != cell:
            cell = parent
        return cell


@dataclasses.dataclass
class SeenCells:
    """The seen cells of one lane."""

    cells: set[int] = dataclasses.field(default_factory=set)
    components: Components = dataclasses.field(default_factory=Components)

    def __copy__(self) -> "SeenCells":
        return SeenCells(self.cells.copy(), copy.deepcopy(self.components))

    def add(self, cells: Iterable[int], neighbours: np.ndarray) -> None:
        """Add `cells`, in their order. `neighbours` are those of the world's `Surface`."""
        known, components = self.cells, self.components
        for cell in itertools.filterfalse(known.__contains__, cells):
            sides = known.intersection(neighbours[cell].tolist())
            known.add(cell)
            if not sides or components.count > 1:
                components.add(cell, sides)


class SeenLanes:
    """`SeenCells` for many lanes at once, each with room for `cells`.

    Attributes:
        counts: `(3, lanes)`: the cells, their components, and the merges.
    """

    def __init__(self, lanes: int, cells: int, views: ViewCells) -> None:
        self._views = views
        # A cell's rank is 0 until it is seen, and higher than that of any cell seen after it. The
        # last of a row stands for the cell -1: it is never new, and never earlier than another.
        self._ranks = np.zeros((lanes, cells + 1), np.min_scalar_type(views.entries + 1))
        self._ranks[:, -1] = 1
        self._starts = np.arange(lanes)[:, None] * (cells + 1)
        self._parents: dict[int, dict[int, int]] = {}  # of `Components`, by lane
        self.counts = np.zeros((3, lanes), np.int64)

    def cells(self, lane: int) -> set[int]:
        return set(np.flatnonzero(self.of(lane)).tolist())

    def of(self, lane: int) -> np.ndarray:
        """A row with an entry for each cell, which is not 0 if the lane has seen it. It is live."""
        return self._ranks[lane, :-1]

    def clear(self, lanes: np.ndarray) -> None:
        self._ranks[lanes, :-1] = self.counts[:, lanes] = 0
        for lane in self._parents.keys() & lanes.tolist():
            del self._parents[lane]

    def add(self, lanes: np.ndarray, sights: np.ndarray, poses: np.ndarray) -> None:
        """Add what `lanes` have in sight. The other arguments are `ViewCells.of`'s, for all."""
        cells = self._views.of(sights.take(lanes, 0), poses.take(lanes, 1))
        ranks, everyone, entries = self._ranks.ravel(), len(self._ranks), cells.shape[1]
        places = cells + self._starts.take(lanes, 0)
        new = (ranks.take(places).ravel() == 0).nonzero()[0]
        places, rank = places.take(new), (entries - new % entries).astype(ranks.dtype)
        np.maximum.at(ranks, places, rank)
        if np.count_nonzero(repeated := ranks.take(places) != rank):  # a view may wrap right round
            places, rank = places[~repeated], rank[~repeated]
        lane, cell = np.divmod(places, self._ranks.shape[1])
        sides = self._views.neighbours(poses[0].take(lane), cell)
        earlier = ranks.take(sides + self._starts.take(lane, 0)) > rank[:, None]
        ranks[places] = entries + 1

        alone = earlier.view(np.uint32)[:, 0] == 0
        parts = self.counts[1] + np.bincount(lane[alone], minlength=everyone)
        if np.count_nonzero(split := parts.take(lane) > 1):
            touched = np.where(earlier[split], sides[split], -1).tolist()
            self._join(zip(lane[split].tolist(), cell[split].tolist(), touched, strict=True), parts)
        self.counts[0] += np.bincount(lane, minlength=everyone)
        self.counts[1] = parts

    def _join(self, cells: Iterable[tuple[int, int, Sequence[int]]], parts: np.ndarray) -> None:
        """Count the `parts` of lanes that may have several, from each new `(lane, cell, sides)`."""
        for lane, group in itertools.groupby(cells, lambda each: each[0]):
            count, merges = self.counts[1:, lane].tolist()
            components = Components(count, merges, self._parents.setdefault(lane, {}))
            for _, cell, sides in group:
                components.add(cell, (side for side in sides if side >= 0))
            parts[lane], self.counts[2, lane] = components.count, components.merges
