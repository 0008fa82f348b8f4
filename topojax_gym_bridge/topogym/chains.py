"""Chain complexes that are given as lists, as TopoGym takes them."""

import abc
import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from topojax import checks
from topojax.tda import chains
from topojax.tda.reduction import Echelon, Row, invariant_factors

__all__ = ["ChainComplex", "rank_mod_p", "smith_invariants"]


def rank_mod_p(columns: Sequence[Row], p: int) -> int:
    """Compute the rank of a sparse integer matrix modulo a prime.

    Args:
        columns: `{row: entry}` for each column.
        p: the prime.

    Returns:
        The rank.
    """
    return len(Echelon(columns, chains.parse_coefficients(p)).pivots)


def smith_invariants(columns: Sequence[Row]) -> list[int]:
    """Compute the Smith normal form of a sparse integer matrix.

    Args:
        columns: `{row: entry}` for each column.

    Returns:
        The entries of its diagonal that are not 0, each dividing the next.
    """
    factors = invariant_factors(list(columns))
    return [1] * (len(Echelon(columns, 0).pivots) - len(factors)) + list(factors)


@dataclasses.dataclass
class ChainComplex(metaclass=abc.ABCMeta):
    """A chain complex over the integers. What `VisitedComplex.chain_complex` returns counts as one.

    Args:
        cells: `cells[k]` lists the names of the k-cells.
        boundaries: `boundaries[k]` has `{index of a face: coefficient}` for each k-cell.
    """

    cells: list[list[Hashable]]
    boundaries: list[list[Row]] = dataclasses.field(default_factory=list)

    def betti(self, coefficients: int | str = 2) -> tuple[int, ...]:
        """Compute the Betti numbers.

        Args:
            coefficients: a prime, or "Z".

        Returns:
            One for each dimension that `cells` has.
        """
        modulus, dims = chains.parse_coefficients(coefficients), range(len(self.cells) + 1)
        ranks = [len(Echelon(self._boundary(dim), modulus).pivots) for dim in dims]
        return tuple(len(cells) - ranks[k] - ranks[k + 1] for k, cells in enumerate(self.cells))

    def torsion(self, dim: int) -> tuple[int, ...]:
        """Find the torsion of the homology over the integers.

        Args:
            dim: the dimension of homology.

        Returns:
            The invariant factors above 1.
        """
        return invariant_factors(self._boundary(checks.integer("dim", dim) + 1))

    def h1_representatives(self, coefficients: int | str = 2) -> list[list[Hashable]]:
        """Find loops that form a basis of H1. No two edges may have the same ends.

        Args:
            coefficients: a prime, or "Z".

        Returns:
            Closed walks, each a list of 0-cells without the first one repeated.
        """
        rows, faces, count = self._boundary(1), self._boundary(2), len(self.cells[0])
        ends = [sorted(row, key=row.__getitem__) for row in rows if len(row) == 2]
        tails, heads = np.array(ends, np.int64).reshape(-1, 2).T
        edges = chains.sorted_edges(count, tails, heads)
        if len(edges) < len(rows):
            raise ValueError(
                "a walk cannot name an edge that is a loop, or one of two with the same ends; "
                "subdivide them"
            )
        places, signs = chains.find_edges(edges, count, tails, heads)
        matrix = sparse.dok_array((len(faces), len(edges)), dtype=np.int64)
        for face, row in enumerate(faces):
            for edge, value in row.items():
                matrix[face, places[edge]] = value * signs[edge]
        own = chains.SparseChainComplex(np.arange(count)[:, None], [edges], [matrix.tocsr()])
        walks = own.basis(chains.parse_coefficients(coefficients))
        return [[self.cells[0][vertex] for vertex in walk] for walk in walks]

    def _boundary(self, dim: int) -> list[Row]:
        return self.boundaries[dim] if 0 < dim < len(self.boundaries) else []


ChainComplex.register(chains.SparseChainComplex)
