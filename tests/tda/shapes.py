"""Random sets of cells, for the tests of topology."""

import numpy as np

from topojax.worlds.surface import GLUINGS, Surface

SURFACES = list(GLUINGS)


def cells_of(mask):
    return [(x, y) for y, x in np.argwhere(mask).tolist()]


def sample_masks(name, count, largest=10):
    """Surfaces of random sizes, with sets from empty to whole."""
    rng = np.random.default_rng(SURFACES.index(name))
    for index in range(count):
        surface = Surface(name, *rng.integers(3, largest + 1, 2).tolist())
        density = (0, 1, 0.4, 0.6, 0.75, 0.85, 0.95)[index % 7 if index < 7 else 2 + index % 5]
        yield surface, rng.random(surface.shape) < density


def rank_mod(rows, prime):
    """The rank of a dense matrix, by the textbook's elimination."""
    matrix, rank = np.array(rows, np.int64) % prime, 0
    for column in range(matrix.shape[1]):
        below = rank + np.flatnonzero(matrix[rank:, column])
        if len(below):
            matrix[[rank, below[0]]] = matrix[[below[0], rank]]
            factors = matrix[below[1:], column] * pow(int(matrix[rank, column]), -1, prime)
            matrix[below[1:]] = (matrix[below[1:]] - np.outer(factors, matrix[rank])) % prime
            rank += 1
    return rank
