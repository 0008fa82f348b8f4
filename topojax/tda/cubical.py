"""The cubical complex of a set of cells: shared sides are edges, and 2×2 blocks are faces."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from topojax.tda.chains import SparseChainComplex, find_edges, incidence, sorted_edges
from topojax.worlds.surface import Surface
from topojax.worlds.world import Betti

# (dx, dy) clockwise from above: even entries share a side, odd ones only a corner.
RING = ((0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1))
_RING_X, _RING_Y = np.array(RING).T
_ABSENT = np.iinfo(np.int32).max


def ring_of(surface: Surface, cells: np.ndarray) -> np.ndarray:
    """(cells, 8): the `RING` round each cell, -1 outside."""
    y, x = np.divmod(cells[:, None], surface.width)
    return surface.unfolded(1)[y + 1 + _RING_Y, x + 1 + _RING_X]


class GrowingRegion:
    """A set of cells that only grows. Adding costs in proportion to what is added."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self._size = surface.width * surface.height
        # The last entry stands for the outside.
        self._arrival = np.full(self._size + 1, _ABSENT, np.int32)
        self._label = np.zeros(self._size, np.int32)
        self._merged = DisjointSet()  # the labels that have met since the last count
        self._count = self._labels = self._components = self._euler = 0

    def __len__(self) -> int:
        return self._count

    @property
    def mask(self) -> np.ndarray:
        return (self._arrival[:-1] != _ABSENT).reshape(self.surface.shape)

    def add(self, cells: np.ndarray) -> None:
        """Add flat cells; those already there change nothing."""
        cells = cells[self._arrival[cells] == _ABSENT]
        arrivals = self._count + np.arange(len(cells), dtype=np.int32)
        self._arrival[cells] = arrivals
        cells = cells[self._arrival[cells] == arrivals]  # one of each repeated cell
        self._arrival[cells] = self._count + np.arange(len(cells))
        self._count += len(cells)
        if len(cells) > 64 + self._size // 64:
            self._recount()
        elif len(cells):
            self._extend(cells)

    def betti(self, modulus: int = 2) -> Betti:
        """Over the integers modulo a prime, or over Z for `modulus=0`."""
        b2 = int(self.whole and (self.surface.orientable or modulus == 2))
        return self._components, self._components + b2 - self._euler, b2

    @property
    def whole(self) -> bool:
        """Whether this is a whole closed surface: nothing less has b2 or torsion."""
        return self.surface.closed and self._count == self._size

    def _recount(self) -> None:
        self._components, labels = self.surface.components(self.mask)
        self._label, self._labels, self._merged = labels.ravel(), self._components, DisjointSet()
        # Each cell owns its right and lower sides, and the grid point between them.
        plane = (self._arrival != _ABSENT)[self.surface.unfolded(1)[1:, 1:]]
        here = plane[:-1, :-1]
        right, down = here & plane[:-1, 1:], here & plane[1:, :-1]
        blocks = right & down & plane[1:, 1:]
        edges = np.count_nonzero(right) + np.count_nonzero(down)
        self._euler = int(self._count - edges + np.count_nonzero(blocks))
        if self.surface.name == "rp2":  # its second corner is no cell's lower right
            self._euler += int(here[0, -1] & here[-1, 0])

    def _extend(self, cells: np.ndarray) -> None:
        ring = ring_of(self.surface, cells)
        # A corner cell of RP² lies in its own ring, where it must count as present.
        present = self._arrival[ring] <= self._arrival[cells, None]
        edges = present[:, 0::2]
        blocks = edges & present[:, 1::2] & edges[:, [1, 2, 3, 0]]
        self._euler += int(len(cells) - edges.sum() + blocks.sum())
        self._label[cells] = self._labels + 1 + np.arange(len(cells))
        self._labels += len(cells)
        self._components += len(cells)
        rows, sides = np.nonzero(edges)
        new, old = self._label[cells[rows]].tolist(), self._label[ring[rows, 2 * sides]].tolist()
        for label in new + old:
            self._merged.add(label)
        self._components -= sum(map(self._merged.merge, new, old))


def cubical_complex(surface: Surface, mask: np.ndarray) -> SparseChainComplex:
    """The chain complex of an (H, W) mask. Vertex i is the mask's i-th cell, row by row."""
    cells = np.flatnonzero(mask)
    vertex = np.full(mask.size + 1, -1)
    vertex[cells] = np.arange(len(cells))
    plane = vertex[surface.unfolded(1)[1:, 1:]]
    here, right, across, down = (
        part[mask] for part in (plane[:-1, :-1], plane[:-1, 1:], plane[1:, 1:], plane[1:, :-1])
    )
    tails, heads = np.tile(here, 2), np.append(right, down)
    edges = sorted_edges(len(cells), tails[heads >= 0], heads[heads >= 0])
    # The two cells at a corner of RP² share two sides: one edge, and no face.
    complete = (right >= 0) & (across >= 0) & (down >= 0) & (across != here)
    blocks = np.stack([here[complete], right[complete], across[complete], down[complete]])
    sides, signs = find_edges(edges, len(cells), blocks, np.roll(blocks, -1, axis=0))
    points = np.stack(np.divmod(cells, surface.width)[::-1], axis=1)
    return SparseChainComplex(points, [edges, blocks.T], [incidence(sides.T, signs.T, len(edges))])
