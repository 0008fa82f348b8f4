"""What one agent has stood on and seen: the source of `info`. Cells are flat indices."""

import copy
import dataclasses
import functools

import numpy as np

from topojax.bank.views import frame_offsets
from topojax.worlds.codes import Seen
from topojax.worlds.surface import Surface

LOOKS_FREE = np.isin(
    np.arange(256), (Seen.EMPTY, Seen.DOOR, Seen.GOAL, Seen.HAZARD, Seen.WORMHOLE)
)  # by observed code


@functools.lru_cache(maxsize=64)
def view_offsets(width: int, radius: int) -> np.ndarray:
    """(frames, n * n): from the agent to each entry of its view, in a flat unfolded plane.

    Entries come in the order in which TopoGym notes them, which `h0_merges` depends on: the row
    farthest behind first, and each row from the left.
    """
    dx, dy = np.moveaxis(frame_offsets(radius)[:, ::-1], -1, 0)
    return ((dy + radius) * (width + 2 * radius) + dx + radius).reshape(len(dx), -1)


def cells_in_view(surface: Surface, x: int, y: int, frame: int, radius: int) -> np.ndarray:
    """The cell under each entry of `view[::-1].ravel()`; -1 outside the world."""
    plane = surface.unfolded(radius)
    return plane.take(view_offsets(surface.width, radius)[frame] + (y * plane.shape[1] + x))


@dataclasses.dataclass
class Journal:
    """One episode, and the visits of all episodes in its world."""

    lifetime: dict[int, int]  # steps spent on each cell
    teleported: bool = False
    visits: dict[int, int] = dataclasses.field(default_factory=dict)
    chambers: dict[int, int] = dataclasses.field(default_factory=dict)  # the step of first entry
    episode_return: float = 0.0
    # The cells seen to be free, as a union-find forest: each maps to its parent.
    observed: dict[int, int] = dataclasses.field(default_factory=dict)
    components: int = 0
    merges: int = 0
    looked_from: set[tuple[int, int, int]] = dataclasses.field(default_factory=set)

    def copy(self) -> "Journal":
        return Journal(**{name: copy.copy(value) for name, value in vars(self).items()})

    def visit(self, cell: int) -> bool:
        """Count a step on `cell`, and say whether it is new to the episode."""
        before = self.visits.get(cell, 0)
        self.visits[cell] = before + 1
        self.lifetime[cell] = self.lifetime.get(cell, 0) + 1
        return not before

    def observe(self, cells: np.ndarray, surface: Surface) -> None:
        """Note free cells, one after another. A cell that joins known parts is one merge."""
        parents = self.observed
        new = [cell for cell in cells.tolist() if cell not in parents]
        if not new:
            return
        for cell, around in zip(new, surface.neighbours.take(new, axis=0).tolist(), strict=True):
            if cell in parents:  # a view may hold a cell twice, through a seam
                continue
            roots = set()
            for other in around:
                if other in parents:
                    while (above := parents[other]) != other:
                        parents[other] = other = parents[above]
                    roots.add(other)
            parents[cell] = root = min(roots, default=cell)
            self.components += 1 - len(roots)
            if len(roots) > 1:
                self.merges += len(roots) - 1
                parents.update(dict.fromkeys(roots, root))
