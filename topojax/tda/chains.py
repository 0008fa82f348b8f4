"""A chain complex held in arrays, and its homology over any prime field or Z."""

import functools
import itertools
import numbers
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from topojax import checks
from topojax.tda import reduction
from topojax.worlds.surface import graph_components

Point = tuple[float, ...]  # whole numbers for a cell
_MILLER_RABIN = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)  # these bases decide below 2**64


def parse_coefficients(coefficients: object) -> int:
    """The prime, or 0 for "Z"."""
    if isinstance(coefficients, str) and coefficients == "Z":
        return 0
    if isinstance(coefficients, numbers.Integral) and _is_prime(int(coefficients)):
        return int(coefficients)
    raise ValueError(
        f"coefficients must be a prime below 2**64, such as 2 or 3, or 'Z', got {coefficients!r}"
    )


class SparseChainComplex:
    """What `VisitedComplex.chain_complex` returns.

    `cells[k]` lists the k-cells: points, then tuples of points. `matrices[k]` is the sparse
    boundary with a row for each k-cell, and `boundaries[k]` holds those rows as dicts.
    """

    def __init__(
        self, points: np.ndarray, corners: list[np.ndarray], higher: list[sparse.csr_array]
    ) -> None:
        """`corners[k]` has the vertices of the (k + 1)-cells; edges are ascending and sorted."""
        self._points, self.corners, self._higher = points, corners, higher
        self._edges = corners[0]
        self._presentations: dict[int, reduction.Presentation] = {}

    @functools.cached_property
    def cells(self) -> list[list[Point | tuple[Point, ...]]]:
        names = list(map(tuple, self._points.tolist()))
        return [names] + [
            [tuple(names[vertex] for vertex in cell) for cell in level.tolist()]
            for level in self.corners
        ]

    @functools.cached_property
    def matrices(self) -> list[sparse.csr_array]:
        count = len(self._points)
        vertices = sparse.csr_array((count, 0), dtype=np.int64)
        return [vertices, incidence(self._edges, np.array([-1, 1]), count), *self._higher]

    @functools.cached_property
    def boundaries(self) -> list[list[reduction.Row]]:
        return [[], *(list(reduction.rows_of(matrix)) for matrix in self.matrices[1:])]

    def betti(self, coefficients: int | str = 2) -> tuple[int, ...]:
        """The Betti number of each dimension that `cells` has."""
        modulus = parse_coefficients(coefficients)
        sizes = [len(self._points), *map(len, self.corners)]
        ranks = [0, sizes[0] - len(self._roots)]
        for dim in range(1, len(sizes) - 1):
            group = self._presentation(dim)
            pivots = reduction.Echelon(group.relations, modulus).pivots
            ranks.append(len(group.owners) - len(group.generators) + len(pivots))
        ranks.append(0)
        return tuple(size - ranks[k] - ranks[k + 1] for k, size in enumerate(sizes))

    def torsion(self, dim: int) -> tuple[int, ...]:
        """The invariant factors above 1 of the integer homology in dimension `dim`."""
        if not 1 <= checks.integer("dim", dim) <= len(self._higher):
            return ()
        return reduction.invariant_factors(self._presentation(dim).relations)

    def h1_representatives(self, coefficients: int | str = 2) -> list[list[Point]]:
        """Closed walks that form a basis of H1, each without its first point repeated."""
        walks = self.basis(parse_coefficients(coefficients))
        return [list(map(tuple, self._points[walk].tolist())) for walk in walks]

    def basis(
        self,
        modulus: int,
        preferred: Sequence[np.ndarray] = (),
        shorten: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> list[np.ndarray]:
        """Closed walks of vertices that form a basis of H1; for `modulus=0`, over the rationals.

        The shortest of `preferred` come first, and loops of a spanning forest complete them.
        `shorten` is applied to them all, and must keep a walk's homology class.
        """
        group = self._presentation(1)
        echelon = reduction.Echelon(group.relations, modulus)
        walks = []
        if preferred:
            chains = self._chains(preferred)[:, self._chords]
            classes = reduction.substitute(chains, group.owners, group.signs, len(group.generators))
            rows = zip(preferred, reduction.rows_of(classes), strict=True)
            ranked = [(shorten(walk), len(walk), row) for walk, row in rows if row]
            ranked.sort(key=lambda entry: (len(entry[0]), entry[1]))
            walks = [walk for walk, _, row in ranked if echelon.insert(row)]
        for column, chord in enumerate(self._chords[group.generators]):
            if column not in echelon.pivots:
                walks.append(shorten(self._close(*self._edges[chord])))
        return walks

    @functools.cached_property
    def _roots(self) -> np.ndarray:
        """One vertex of each component."""
        labels = graph_components(len(self._points), *self._edges.T)[1]
        return np.unique(labels, return_index=True)[1]

    @functools.cached_property
    def _forest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's parent and rank in a breadth-first forest."""
        top = len(self._points)  # an extra vertex above the roots
        tails = np.append(self._edges[:, 0], np.full(len(self._roots), top))
        heads = np.append(self._edges[:, 1], self._roots)
        starts = np.append(0, np.cumsum(np.bincount(tails, minlength=top + 1)))
        graph = sparse.csr_array((np.ones(len(heads)), heads, starts), shape=(top + 1, top + 1))
        order, parents = csgraph.breadth_first_order(graph, top, directed=False)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(top + 1)
        return parents, ranks

    @functools.cached_property
    def _chords(self) -> np.ndarray:
        """The edges outside the forest, nearest to a root first. Each closes one loop."""
        (parents, ranks), (tails, heads) = self._forest, self._edges.T
        chords = np.flatnonzero((parents[tails] != heads) & (parents[heads] != tails))
        return chords[np.argsort(np.maximum(ranks[tails[chords]], ranks[heads[chords]]))]

    def _close(self, tail: int, head: int) -> np.ndarray:
        """The loop that a chord closes in the forest."""
        parents, ranks = self._forest
        left, right = [tail], [head]
        while left[-1] != right[-1]:
            deeper = left if ranks[left[-1]] > ranks[right[-1]] else right
            deeper.append(parents[deeper[-1]])
        return np.array(left[::-1] + right[:-1])

    def _chains(self, walks: Sequence[np.ndarray]) -> sparse.csr_array:
        tails = np.concatenate(walks)
        starts = np.array([0, *itertools.accumulate(map(len, walks))])
        heads = np.roll(tails, -1)
        heads[starts[1:] - 1] = tails[starts[:-1]]
        edges, signs = find_edges(self._edges, len(self._points), tails, heads)
        return sparse.csr_array((signs, edges, starts), shape=(len(walks), len(self._edges)))

    def _presentation(self, dim: int) -> reduction.Presentation:
        """The boundaries of the (dim + 1)-cells, without some dim-cells whose own boundaries are
        independent: a cycle's other coefficients decide theirs, so no rank or torsion changes."""
        if dim not in self._presentations:
            if dim == 1:
                kept = self._chords
            else:  # one cell for each first face makes a triangular matrix
                below = self._higher[dim - 2]
                first_faces = np.minimum.reduceat(below.indices, below.indptr[:-1])
                independent = np.unique(first_faces, return_index=True)[1]
                kept = np.delete(np.arange(below.shape[0]), independent)
            matrix = sparse.csr_array((0, len(kept)), dtype=np.int64)
            if self._higher:
                matrix = self._higher[dim - 1][:, kept]
            self._presentations[dim] = reduction.contract(matrix)
        return self._presentations[dim]


def incidence(faces: np.ndarray, signs: np.ndarray, count: int) -> sparse.csr_array:
    """The boundary matrix of cells with the (cells, k) `faces`, out of `count` faces in all."""
    values = np.broadcast_to(signs, faces.shape).astype(np.int64).ravel()
    starts = np.arange(len(faces) + 1) * faces.shape[1]
    return sparse.csr_array((values, faces.flatten(), starts), shape=(len(faces), count))


def sorted_edges(count: int, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """(edges, 2): the distinct pairs of different vertices, ascending and sorted."""
    keys = np.minimum(tails, heads).astype(np.int64) * count + np.maximum(tails, heads)
    keys = np.sort(keys[tails != heads])
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(count, 1)), axis=1)


def find_edges(
    edges: np.ndarray, count: int, tails: np.ndarray, heads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The index in `sorted_edges` of each step, and 1 or -1 for its direction."""
    keys = np.minimum(tails, heads).astype(np.int64) * count + np.maximum(tails, heads)
    return np.searchsorted(edges[:, 0] * count + edges[:, 1], keys), np.sign(heads - tails)


def _is_prime(number: int) -> bool:
    if number in _MILLER_RABIN or not _MILLER_RABIN[-1] < number < 2**64:
        return number in _MILLER_RABIN
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(base, odd, number) == 1
        or any(pow(base, odd << k, number) == number - 1 for k in range(twos))
        for base in _MILLER_RABIN
    )
