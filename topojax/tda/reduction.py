"""Exact linear algebra for boundary matrices, over Z and modulo a prime.

Read a matrix as a group: its columns are generators and its rows are relations. Nearly every
relation of a surface says `x = 0` or `x = ±y`. `contract` applies all of those at once, as the
components of a graph, and `Echelon` gets the few that remain.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topojax.worlds.surface import graph_components

Row = dict[int, int]  # column: a coefficient other than 0


class Presentation(NamedTuple):
    """The same group on fewer generators. Column c is `signs[c]` times generator `owners[c]`."""

    relations: list[Row]
    generators: np.ndarray  # their columns, ascending; of equal columns the first is kept
    owners: np.ndarray
    signs: np.ndarray  # 1, -1, or 0 where the column vanishes


def contract(matrix: sparse.csr_array) -> Presentation:
    """Substitute the relations of one or two unit terms until none is left."""
    generators = owners = np.arange(matrix.shape[1])
    signs = np.ones(len(owners), np.int64)
    while True:
        terms = np.diff(matrix.indptr)
        short = (terms == 1) | (terms == 2)
        first, last = matrix.indptr[:-1][short], matrix.indptr[1:][short] - 1
        product = matrix.data[first] * matrix.data[last]
        unit = np.abs(product) == 1
        if not unit.any():
            return Presentation(list(rows_of(matrix[terms > 0])), generators, owners, signs)
        first, last, product = first[unit], last[unit], product[unit]

        # Vertex 0 is zero, 2c + 2 is column c and 2c + 3 its negative; edges are equations.
        tails = 2 * matrix.indices[first] + 2
        heads = np.where(first == last, 0, 2 * matrix.indices[last] + 2 + (product > 0))
        labels = graph_components(
            2 * len(generators) + 2, np.r_[0, tails, tails ^ 1], np.r_[1, heads, heads ^ 1]
        )[1]
        plus, minus = labels[2::2], labels[3::2]
        alive = np.flatnonzero(plus != labels[0])
        _, leaders, group = np.unique(
            np.minimum(plus, minus)[alive], return_index=True, return_inverse=True
        )
        leaders = alive[leaders]
        owner, sign = np.zeros((2, len(generators)), np.int64)
        owner[alive] = group
        # Where x = -x either sign is true, and the relation 2x = 0 stays behind.
        sign[alive] = np.where(plus[alive] == plus[leaders][group], 1, -1)
        matrix = substitute(matrix, owner, sign, len(leaders))
        generators, owners, signs = generators[leaders], owner[owners], signs * sign[owners]


def substitute(
    matrix: sparse.csr_array, owners: np.ndarray, signs: np.ndarray, count: int
) -> sparse.csr_array:
    """`matrix` on `count` columns, with each column c replaced by `signs[c]` times `owners[c]`."""
    kept = signs != 0
    starts = np.append(0, np.cumsum(kept))
    change = sparse.csr_array((signs[kept], owners[kept], starts), shape=(len(owners), count))
    return matrix @ change  # the product stores no zeros


def rows_of(matrix: sparse.csr_array) -> Iterator[Row]:
    columns, values = matrix.indices.tolist(), matrix.data.tolist()
    for start, stop in itertools.pairwise(matrix.indptr.tolist()):
        yield dict(zip(columns[start:stop], values[start:stop], strict=True))


class Echelon:
    """Rows whose last columns all differ, modulo a prime or, for `modulus=0`, over Z."""

    def __init__(self, rows: Iterable[Row], modulus: int) -> None:
        self.modulus = modulus
        self.pivots: dict[int, Row] = {}
        for row in rows:
            self.insert(row)

    def insert(self, row: Row) -> bool:
        """Add a row, and say whether it raised the rank."""
        row = self._subtract({}, -1, row)
        while row:
            column = max(row)
            pivot = self.pivots.setdefault(column, row)
            if pivot is row:
                return True
            if self.modulus:
                self._subtract(row, row[column] * pow(pivot[column], -1, self.modulus), pivot)
            elif column in self._subtract(row, row[column] // pivot[column], pivot):
                self.pivots[column], row = row, pivot  # a step of Euclid's algorithm
        return False

    def _subtract(self, row: Row, factor: int, other: Row) -> Row:
        for column, value in other.items():
            value = row.pop(column, 0) - factor * value
            if value := value % self.modulus if self.modulus else value:
                row[column] = value
        return row


def invariant_factors(rows: list[Row]) -> tuple[int, ...]:
    """The entries above 1 of an integer matrix's Smith normal form, each dividing the next."""
    while True:
        pivots = Echelon(rows, 0).pivots
        diagonal = [abs(row[column]) for column, row in pivots.items()]
        if all(value == 1 for value in diagonal):
            return ()
        if all(len(row) == 1 for row in pivots.values()):
            break
        transposed: dict[int, Row] = {}
        for pivot, row in pivots.items():
            for column, value in row.items():
                transposed.setdefault(column, {})[pivot] = value
        rows = [transposed[column] for column in sorted(transposed, reverse=True)]
    factors = [value for value in diagonal if value > 1]
    for i, j in itertools.combinations(range(len(factors)), 2):
        factors[i], factors[j] = math.gcd(factors[i], factors[j]), math.lcm(factors[i], factors[j])
    return tuple(value for value in factors if value > 1)
