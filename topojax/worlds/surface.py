"""The six ways to glue a rectangle's edges, and the geometry that follows."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from topojax import checks
from topojax.worlds.codes import DOWN, RIGHT, STRIDES

WALL, WRAP, FLIP = range(3)
GLUINGS = {  # name: the rules of the x edges and of the y edges
    "square": (WALL, WALL),
    "cylinder": (WRAP, WALL),
    "mobius": (FLIP, WALL),
    "torus": (WRAP, WRAP),
    "klein": (FLIP, WRAP),
    "rp2": (FLIP, FLIP),
}
MIN_SIDE, MAX_SIDE = 3, 2048


def parse_size(size: object) -> tuple[int, int]:
    """`(w, h)` from one number or a pair."""
    listed = size.tolist() if hasattr(size, "tolist") else size
    pair = listed if isinstance(listed, Sequence) and not isinstance(listed, str) else (size, size)
    if len(pair) != 2:
        raise ValueError(f"size must be a number or (w, h), got {size!r}")
    width, height = (checks.integer("size", side, MIN_SIDE, MAX_SIDE) for side in pair)
    return width, height


def graph_of(count: int, tails: np.ndarray, heads: np.ndarray) -> sparse.csr_array:
    """A directed graph, in the very form that SciPy's searches read: converting a small one would
    take longer than the search. Each edge costs 1."""
    order = np.argsort(tails, kind="stable")
    starts = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(tails, minlength=count), out=starts[1:])
    costs = np.ones(len(tails))
    return sparse.csr_array((costs, heads[order].astype(np.int32), starts), (count, count))


def graph_components(count: int, tails: np.ndarray, heads: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of components of an undirected graph, and each vertex's component."""
    return csgraph.connected_components(graph_of(count, tails, heads), directed=False)


@dataclasses.dataclass(frozen=True)
class Surface:
    """A rectangle of cells whose edges may be glued. Cell `(x, y)` has the index `y * width + x`.

    Args:
        name: "square" (no edges glued), "cylinder" (left to right), "mobius" (the same, with a
            flip), "torus" (both pairs), "klein" (both, left to right with a flip) or "rp2" (both
            with a flip).
        width: from 3 to 2,048 cells.
        height: likewise.
    """

    name: str
    width: int
    height: int

    def __post_init__(self) -> None:
        checks.choice("base", self.name, GLUINGS)
        parse_size((self.width, self.height))

    @property
    def rules(self) -> tuple[int, int]:
        """For the x edges and for the y edges: 0 unglued, 1 glued, or 2 glued with a flip."""
        return GLUINGS[self.name]

    @property
    def shape(self) -> tuple[int, int]:
        """`(height, width)`, the shape of a mask of its cells."""
        return self.height, self.width

    @property
    def closed(self) -> bool:
        """Whether every edge is glued."""
        return WALL not in self.rules

    @property
    def orientable(self) -> bool:
        """Whether no seam is flipped."""
        return FLIP not in self.rules

    @property
    def betti(self) -> tuple[int, int, int]:
        """The Betti numbers of the bare surface, over Z/2."""
        glued = sum(rule != WALL for rule in self.rules)
        return 1, 1 if self.name == "rp2" else glued, int(self.closed)

    @property
    def euler(self) -> int:
        """The Euler characteristic of the bare surface."""
        b0, b1, b2 = self.betti
        return b0 - b1 + b2

    def locate(self, x: npt.ArrayLike, y: npt.ArrayLike) -> np.ndarray:
        """Follow points that may lie beyond the rectangle back through the seams.

        Args:
            x: integers, of any shape.
            y: integers, of a shape that broadcasts with that of `x`.

        Returns:
            int32 of that shape: the index of each point's cell, or -1 past an unglued edge.
        """
        x_rule, y_rule = self.rules
        x_laps, x = np.divmod(x, self.width)
        y_laps, y = np.divmod(y, self.height)
        if x_rule == FLIP:
            y = np.where(x_laps % 2, self.height - 1 - y, y)
        if y_rule == FLIP:
            x = np.where(y_laps % 2, self.width - 1 - x, x)
        outside = ((x_rule == WALL) & (x_laps != 0)) | ((y_rule == WALL) & (y_laps != 0))
        return np.where(outside, -1, y * self.width + x).astype(np.int32)

    def unfolded(self, margin: int) -> np.ndarray:
        """Lay the surface flat, together with what lies beyond its edges.

        Args:
            margin: how many cells to add on each side.

        Returns:
            `(H + 2 * margin, W + 2 * margin)` int32, read-only: `locate` of every point.
        """
        return _unfolded(self, margin)

    @property
    def neighbours(self) -> np.ndarray:
        """(cells, 4) int32: the cell reached in each heading, or -1 past an unglued edge."""
        return _adjacency(self)[0]

    @property
    def flips(self) -> np.ndarray:
        """(cells, 4) bool: whether that step crosses a flipped seam."""
        return _adjacency(self)[1]

    def edges(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the pairs of cells that share a side, through seams too.

        Args:
            mask: `(H, W)` bool, the cells to consider.

        Returns:
            Two `(sides,)` integer arrays: the indices of the two cells at each shared side.
        """
        inside = np.append(mask.ravel(), False)
        heads = self.neighbours[:, [RIGHT, DOWN]]
        tails, sides = np.nonzero(inside[:-1, None] & inside[heads])
        return tails, heads[tails, sides]

    def components(self, mask: np.ndarray) -> tuple[int, np.ndarray]:
        """Find the parts of a set of cells, which connect through shared sides and seams.

        Args:
            mask: `(H, W)` bool.

        Returns:
            The number of parts, and `(H, W)` int32 labels from 1, with 0 off the mask.
        """
        labels, count = ndimage.label(mask)
        if self.name == "square" or count < 2:
            return count, labels
        flat = labels.ravel()
        tails, heads = self.edges(mask)
        seam = flat[tails] != flat[heads]
        count, merged = graph_components(count + 1, flat[tails[seam]], flat[heads[seam]])
        return count - 1, merged[labels]

    def distances(self, mask: np.ndarray, source: tuple[int, int]) -> np.ndarray:
        """Count the steps from one cell to every other.

        Args:
            mask: `(H, W)` bool, the cells that a path may use.
            source: `(x, y)`.

        Returns:
            `(H, W)` int32, with -1 where there is no path.
        """
        origin = source[1] * self.width + source[0]
        steps = csgraph.dijkstra(self._graph(mask), indices=origin)
        return np.where(np.isfinite(steps), steps, -1).astype(np.int32).reshape(self.shape)

    def closest_pair(self, mask: np.ndarray, cells: np.ndarray) -> int | None:
        """Measure how near the nearest two of some cells are.

        Args:
            mask: `(H, W)` bool, the cells that a path may use.
            cells: `(n,)` indices of cells.

        Returns:
            The fewest steps between two of them, or None if no two connect.
        """
        steps, _, nearest = csgraph.dijkstra(
            self._graph(mask), indices=cells, min_only=True, return_predecessors=True
        )
        tails, heads = self.edges(mask)
        border = nearest[tails] != nearest[heads]
        return int((steps[tails] + steps[heads])[border].min()) + 1 if border.any() else None

    def _graph(self, mask: np.ndarray) -> sparse.csr_array:
        """Four edges out of every cell; those that leave the mask loop back."""
        inside = np.append(mask.ravel(), False)
        cells = np.arange(mask.size + 1, dtype=np.int32)
        joined = inside[:-1, None] & inside[self.neighbours]
        heads = np.where(joined, self.neighbours, cells[:-1, None]).ravel()
        return sparse.csr_array((np.ones(len(heads)), heads, 4 * cells), (mask.size, mask.size))


@functools.lru_cache(maxsize=32)
def _unfolded(surface: Surface, margin: int) -> np.ndarray:
    y, x = np.ogrid[-margin : surface.height + margin, -margin : surface.width + margin]
    cells = surface.locate(x, y)
    cells.flags.writeable = False
    return cells


@functools.lru_cache(maxsize=32)
def _adjacency(surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.divmod(np.arange(surface.width * surface.height, dtype=np.int32), surface.width)
    dx, dy = np.array(STRIDES, np.int32).T
    x, y = x[:, None] + dx, y[:, None] + dy
    x_rule, y_rule = surface.rules
    flips = (x_rule == FLIP) & (x // surface.width != 0)
    flips |= (y_rule == FLIP) & (y // surface.height != 0)
    cells = surface.locate(x, y)
    cells.flags.writeable = flips.flags.writeable = False
    return cells, flips
