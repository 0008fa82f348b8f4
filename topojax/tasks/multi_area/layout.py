"""A multi-area world as an immutable value, and the table of moves that follows from it."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from topojax import checks

Cell = tuple[int, int, int]  # (area, x, y)
Move = tuple[int, int]
ACTIONS: tuple[Move, ...] = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
MAX_CELLS = 2**20


class Area(NamedTuple):
    name: str | None
    altitude: np.ndarray  # (nx, ny) float64; never changed in place


class Path(NamedTuple):
    source: Cell
    target: Cell
    action: Move  # leads from source to target; its opposite leads back


class Object(NamedTuple):
    reward: float
    prob: float
    punish: float


class AgentCells(NamedTuple):
    current: Cell
    init: Cell


@dataclasses.dataclass(frozen=True, eq=False)
class AreaLayout:
    """Cells are numbered area by area, then by x, then by y."""

    areas: tuple[Area, ...]
    paths: tuple[Path, ...] = ()
    objects: dict[Cell, Object] = dataclasses.field(default_factory=dict)
    blocked: frozenset[Cell] = frozenset()

    @functools.cached_property
    def offsets(self) -> list[int]:
        """The number of each area's first cell, then the number of cells."""
        return np.cumsum([0, *(area.altitude.size for area in self.areas)]).tolist()

    @functools.cached_property
    def coords(self) -> np.ndarray:
        """(cells, 3) int32: each cell's (area, x, y)."""
        blocks = [
            np.indices((1, *area.altitude.shape)).reshape(3, -1).T + np.array([index, 0, 0])
            for index, area in enumerate(self.areas)
        ]
        return np.concatenate(blocks).astype(np.int32)

    @functools.cached_property
    def altitude(self) -> np.ndarray:
        """(cells,) float64."""
        return np.concatenate([area.altitude.ravel() for area in self.areas])

    @functools.cached_property
    def is_blocked(self) -> np.ndarray:
        """(cells,) bool."""
        mask = np.zeros(self.offsets[-1], bool)
        mask[[self.number(cell) for cell in self.blocked]] = True
        return mask

    @functools.cached_property
    def neighbours(self) -> np.ndarray:
        """(cells, 5) int32: where each action leads if no cell is blocked."""
        blocks = []
        for first, area in zip(self.offsets, self.areas, strict=False):
            nx, ny = area.altitude.shape
            # Padding by the edge sends a move off the area back to its own cell.
            ring = np.pad(first + np.arange(nx * ny).reshape(nx, ny), 1, mode="edge")
            moved = [ring[1 + dx : 1 + dx + nx, 1 + dy : 1 + dy + ny].ravel() for dx, dy in ACTIONS]
            blocks.append(np.stack(moved, axis=1))
        table = np.concatenate(blocks).astype(np.int32)
        for source, target, action in self.paths:
            table[self.number(source), ACTIONS.index(action)] = self.number(target)
            table[self.number(target), ACTIONS.index(opposite(action))] = self.number(source)
        return table

    @functools.cached_property
    def next_cell(self) -> np.ndarray:
        """(cells, 5) int32: where each action leads; a refused move maps to its own cell."""
        return np.where(self.is_blocked[self.neighbours], self.neighbours[:, :1], self.neighbours)

    def number(self, cell: Cell) -> int:
        area, x, y = cell
        return self.offsets[area] + x * self.areas[area].altitude.shape[1] + y

    def area_index(self, area: object) -> int:
        """The index of an area given by index or name, if there is one."""
        if not isinstance(area, str):
            return checks.integer("area", area, 0, len(self.areas) - 1)
        names = {each.name: index for index, each in enumerate(self.areas) if each.name}
        return names[checks.choice("area", area, names)]

    def cell(self, coord: object) -> Cell:
        """`coord` as three ints, if it is a cell. Its area may be a name."""
        given = parts("a cell (area, x, y)", coord, 3)
        try:
            area = self.area_index(given[0])
            nx, ny = self.areas[area].altitude.shape
            x, y = (
                checks.integer("x", given[1], 0, nx - 1),
                checks.integer("y", given[2], 0, ny - 1),
            )
        except ValueError as error:
            raise ValueError(f"no cell {coord!r}: {error}") from None
        return area, x, y

    def is_free(self, cell: Cell, move: Move) -> bool:
        """Whether `move` leaves the cell's area, and no path uses it."""
        area, x, y = cell
        nx, ny = self.areas[area].altitude.shape
        if 0 <= x + move[0] < nx and 0 <= y + move[1] < ny:
            return False
        return not any(
            (source == cell and action == move) or (target == cell and action == opposite(move))
            for source, target, action in self.paths
        )

    def without_area(self, area: int) -> "AreaLayout":
        return AreaLayout(
            self.areas[:area] + self.areas[area + 1 :],
            tuple(
                Path(renumbered(source, area), renumbered(target, area), action)
                for source, target, action in self.paths
                if area not in (source[0], target[0])
            ),
            {
                renumbered(cell, area): item
                for cell, item in self.objects.items()
                if cell[0] != area
            },
            frozenset(renumbered(cell, area) for cell in self.blocked if cell[0] != area),
        )


class WorldSnapshot(NamedTuple):
    """All that a checkpoint restores."""

    layout: AreaLayout
    agent: AgentCells | None
    time: int


def opposite(move: Move) -> Move:
    return -move[0], -move[1]


def renumbered(cell: Cell, removed_area: int) -> Cell:
    return cell[0] - (cell[0] > removed_area), cell[1], cell[2]


def parts(wanted: str, value: object, length: int) -> list[object]:
    """The items of a tuple, list or array of the given length."""
    items = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(items, tuple | list) or len(items) != length:
        raise ValueError(f"expected {wanted}, got {value!r}")
    return list(items)


def action_index(action: object) -> int:
    """The place in `ACTIONS` of an action given as (dx, dy) or as that place."""
    try:
        if not isinstance(action, tuple | list) and not getattr(action, "shape", ()):
            return checks.integer("action", action, 0, len(ACTIONS) - 1)
        dx, dy = (checks.integer("action", part, -1, 1) for part in parts("a move", action, 2))
        return ACTIONS.index((dx, dy))
    except ValueError:
        raise ValueError(f"unknown action {action!r}; give one of {ACTIONS} or its index") from None
