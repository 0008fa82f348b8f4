"""Persistence diagrams of point clouds, and of cells that are found over time, by GUDHI."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from topojax import checks
from topojax.tda.chains import sorted_edges
from topojax.tda.clouds import (
    MAX_SIMPLICES,
    MetricSpace,
    Points,
    check_size,
    parse_length,
    parse_points,
)
from topojax.tda.simplicial import clique_complex
from topojax.worlds.homology import nerve
from topojax.worlds.surface import Surface

if TYPE_CHECKING:
    import gudhi

Bar = tuple[float, float]
Diagram = dict[int, list[Bar]]
MAX_DIM = 8


def rips_diagram(points: Points, max_edge_length: float, max_dim: int = 2) -> Diagram:
    """Compute the persistence of a point cloud's Vietoris–Rips filtration over Z/2, with GUDHI.

    Args:
        points: `(n, d)` numbers, as an array or any iterable of points.
        max_edge_length: the distance at which the filtration stops. Bars that are alive then die
            at infinity.
        max_dim: the highest dimension of homology, up to 8.

    Returns:
        `{dim: [(birth, death), ...]}`, sorted. Dimensions without bars are left out.
    """
    return _persistence(points, "max_edge_length", max_edge_length, max_dim, graded=True)


def betti_at_scale(points: Points, epsilon: float, max_dim: int = 2) -> tuple[int, ...]:
    """Compute the Betti numbers of a point cloud's Vietoris–Rips complex over Z/2, with GUDHI.

    Args:
        points: `(n, d)` numbers, as an array or any iterable of points.
        epsilon: the length of the longest edge.
        max_dim: the highest dimension of homology, up to 8.

    Returns:
        The Betti numbers of the dimensions 0 to `max_dim`.
    """
    diagram = _persistence(points, "epsilon", epsilon, max_dim, graded=False)
    return tuple(sum(bar[1] == np.inf for bar in diagram.get(k, ())) for k in range(max_dim + 1))


def bottleneck_distance(bars_a: Iterable[Bar], bars_b: Iterable[Bar]) -> float:
    """Measure how far apart two persistence diagrams of one dimension are, with GUDHI.

    Args:
        bars_a: `(birth, death)` pairs, such as `diagram.get(1, [])`.
        bars_b: likewise.

    Returns:
        The bottleneck distance. It is infinite if they differ in how many bars never die.
    """
    import gudhi

    return float(gudhi.bottleneck_distance(parse_bars(bars_a), parse_bars(bars_b), 0))


def discovery_diagram(surface: Surface, times: np.ndarray) -> Diagram:
    """The Z/2 bars of cells that enter at their (H, W) `times`; infinity is never."""
    return diagram_of(nerve(surface, times), max_dim=2) if np.isfinite(times).any() else {}


def betti_at(diagram: Diagram, times: np.ndarray) -> np.ndarray:
    """(times, 3): how many bars of each dimension are alive at each time."""
    numbers = np.zeros((len(times), 3), int)
    for dim, bars in diagram.items():
        born, dead = (np.searchsorted(np.sort(ends), times, "right") for ends in np.array(bars).T)
        numbers[:, dim] = born - dead
    return numbers


def parse_bars(bars: Iterable[Bar]) -> np.ndarray:
    """(n, 2) births and deaths."""
    try:
        array: np.ndarray = np.array(list(bars), float)
    except (TypeError, ValueError):
        array = np.zeros(1)
    if array.shape == (0,):
        return np.zeros((0, 2))
    if array.shape[1:] != (2,) or not all(np.isfinite(array[:, 0]) & (array[:, 0] <= array[:, 1])):
        raise ValueError(
            "bars must be (birth, death) pairs with a finite birth no later than the death, got "
            f"{repr(bars)[:80]}; from a diagram, take one dimension: diagram.get(1, [])"
        )
    return array


def diagram_of(tree: "gudhi.SimplexTree", max_dim: int, field: int = 2) -> Diagram:
    """The sorted bars of a GUDHI simplex tree with simplices up to `max_dim + 1`."""
    diagram: Diagram = {}
    bars = tree.persistence(field, persistence_dim_max=tree.dimension() <= max_dim)
    for dim, bar in sorted(bars):
        diagram.setdefault(dim, []).append(bar)
    return diagram


def _persistence(given: Points, name: str, reach: float, max_dim: int, graded: bool) -> Diagram:
    import gudhi
    from gudhi.flag_filtration.edge_collapse import reduce_graph

    points, reach = parse_points(given), parse_length(name, reach)
    top = checks.integer("max_dim", max_dim, 0, MAX_DIM) + 1
    count = len(points)
    if not count:
        return {}
    tails, heads = MetricSpace().edges(points, name, reach).T
    check_size(len(tails), name, reach, MAX_SIMPLICES // 4)
    lengths = sum(np.square(axis[tails] - axis[heads]) for axis in points.T.astype(float)) ** 0.5
    # Collapsing edges keeps the diagram, and leaves far fewer cliques.
    graph = sparse.coo_matrix((lengths * graded, (tails, heads)), (count, count))
    graph = reduce_graph(graph) if len(tails) else graph
    clique_complex(points, sorted_edges(count, graph.row, graph.col), top, (name, reach))

    tree = gudhi.SimplexTree()
    tree.insert_batch(np.arange(count)[None], np.zeros(count))
    tree.insert_edges_from_coo_matrix(graph)
    tree.expansion(top)
    return diagram_of(tree, max_dim)
