"""Homology of a set of cells, which connect only through shared edges.

GUDHI's cubical complexes join corners and know no flips. It gets the nerve instead: a vertex for
each cell, an edge for each shared side, and a disc for each grid point whose cells are all there.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar, TypeVarTuple

import numpy as np

from topojax.worlds.data import Betti
from topojax.worlds.surface import FLIP, Surface, graph_components

if TYPE_CHECKING:
    import gudhi

Rest = TypeVarTuple("Rest")
ResultT = TypeVar("ResultT")
_SMALL = 1024  # cells of a mask whose results are remembered


class Outline(NamedTuple):
    orientable: bool
    boundaries: int  # boundary circles
    rational_betti: Betti
    torsion: bool  # H1 has a Z/2 summand: only a whole Klein bottle or RP² does


def _on_shrunk_copy(
    function: Callable[[Surface, np.ndarray, *Rest], ResultT],
) -> Callable[[Surface, np.ndarray, *Rest], ResultT]:
    """`function` of the `_shrink` of its mask. Many worlds of a family have the same small one."""

    @functools.lru_cache(maxsize=4096)
    def remembered(surface: Surface, cells: bytes, *rest: *Rest) -> ResultT:
        return function(surface, np.frombuffer(cells, bool).reshape(surface.shape), *rest)

    @functools.wraps(function)
    def shrinking(surface: Surface, mask: np.ndarray, *rest: *Rest) -> ResultT:
        surface, mask = _shrink(surface, mask)
        if mask.size > _SMALL:
            return function(surface, mask, *rest)
        return remembered(surface, mask.astype(bool).tobytes(), *rest)

    return shrinking


@_on_shrunk_copy
def betti_numbers(surface: Surface, mask: np.ndarray) -> Betti:
    """The Z/2 Betti numbers of an (H, W) mask, computed by GUDHI."""
    if not mask.any():
        return 0, 0, 0
    tree = nerve(surface, np.where(mask, 0.0, np.inf))
    tree.compute_persistence(homology_coeff_field=2, persistence_dim_max=True)
    b0, b1, b2 = [*tree.betti_numbers(), 0, 0][:3]
    return b0, b1, b2


def nerve(surface: Surface, times: np.ndarray) -> "gudhi.SimplexTree":
    """The filtered nerve of cells that enter at their (H, W) `times`; infinity is never."""
    try:
        import gudhi
    except ImportError as error:
        raise ImportError(
            "certifying a world needs GUDHI: pip install gudhi, or load a saved bank"
        ) from error

    mask, entry, rings = np.isfinite(times), np.append(times, np.inf), _rings(surface)
    rings = rings[:, np.isfinite(entry[rings]).all(axis=0)]
    # A hub in each disc keeps the complex simplicial on the narrowest surfaces.
    hubs = np.tile(entry.size + np.arange(rings.shape[1]), 4)
    triangles = np.stack([hubs, rings.ravel(), np.roll(rings, 1, axis=0).ravel()])
    entry = np.append(entry, entry[rings].max(axis=0))
    tree = gudhi.SimplexTree()
    for simplices in np.flatnonzero(mask)[None], np.stack(surface.edges(mask)), triangles:
        if simplices.size:  # a column each, which enters with the last of its vertices
            tree.insert_batch(simplices, entry[simplices].max(axis=0))
    return tree


@_on_shrunk_copy
def outline(surface: Surface, mask: np.ndarray, betti: Betti) -> Outline:
    """The mask as a surface with boundary, given its Z/2 Betti numbers."""
    inside = np.append(mask.ravel(), False)
    joined = inside[:-1, None] & inside[surface.neighbours]
    cell, side = np.nonzero(joined)
    other, flip = surface.neighbours[cell, side], surface.flips[cell, side]

    orientable = True
    if flip.any():  # then both sheets of the orientation cover must stay apart
        tails = np.concatenate([2 * cell, 2 * cell + 1])
        heads = np.concatenate([2 * other + flip, 2 * other + 1 - flip])
        sheet = graph_components(2 * mask.size, tails, heads)[1]
        orientable = not (sheet[0::2] == sheet[1::2]).any()

    # Side s of a cell runs clockwise from its corner s to its corner s + 1. Corners are welded
    # across shared sides; the other sides then string the welded corners into circles.
    rim_cell, rim_side = np.nonzero(inside[:-1, None] & ~joined)
    starts = 4 * rim_cell + rim_side
    # A side is met from both its cells, which welds both its ends; but across a flip, the same one.
    far_ends = (4 * cell + (side + 1) % 4)[flip], (4 * other + (side + 3) % 4)[flip]
    tails = np.concatenate([4 * cell + side, far_ends[0], starts])
    heads = np.concatenate(
        [4 * other + (side + 3 - flip) % 4, far_ends[1], 4 * rim_cell + (rim_side + 1) % 4]
    )
    boundaries = len(np.unique(graph_components(4 * mask.size, tails, heads)[1][starts]))

    torsion = bool(betti[2]) and not orientable
    rational = (betti[0], betti[1] - 1, 0) if torsion else betti
    return Outline(orientable, boundaries, rational, torsion)


def _shrink(surface: Surface, mask: np.ndarray) -> tuple[Surface, np.ndarray]:
    """A homeomorphic copy without repeated rows and columns: the cost follows the features."""
    x_rule, y_rule = surface.rules
    rows = _distinct_lines(mask, symmetric=x_rule == FLIP)
    columns = _distinct_lines(mask.T, symmetric=y_rule == FLIP)
    return Surface(surface.name, len(columns), len(rows)), mask[np.ix_(rows, columns)]


def _distinct_lines(mask: np.ndarray, symmetric: bool) -> np.ndarray:
    cuts = (mask[1:] != mask[:-1]).any(axis=1)
    cuts[[0, -1]] = True  # a surface has at least three lines
    if symmetric:  # a flipped seam must still meet the same lines
        cuts = cuts | cuts[::-1]
    return np.flatnonzero(np.append(True, cuts))


def _rings(surface: Surface) -> np.ndarray:
    """(4, points): the cells in order round each grid point, -1 where one is outside."""
    plane = surface.unfolded(1)
    corners = plane[:-1, :-1], plane[:-1, 1:], plane[1:, 1:], plane[1:, :-1]
    keep = np.zeros(corners[0].shape, bool)
    keep[1:, 1:] = True  # points on the top and left edges are glued to later ones
    # RP²'s corners have two cells, whose two shared sides are already one edge of the nerve.
    keep &= corners[0] != corners[2]
    return np.stack([corner[keep] for corner in corners])
