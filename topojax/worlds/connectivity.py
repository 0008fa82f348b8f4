"""Bridges and articulation points of the graph of free cells, without a loop over cells."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from topojax.worlds.surface import Surface, graph_of


class Cuts(NamedTuple):
    """What disconnects the graph. Cells are flat indices."""

    bridges: np.ndarray  # (bridges, 2)
    splits: np.ndarray  # (bridges,): the cells on each bridge's smaller side
    articulation_points: np.ndarray
    components: int


def find_cuts(surface: Surface, mask: np.ndarray) -> Cuts:
    """Tarjan's low points over a depth-first forest, in which subtrees are ranges of the order."""
    count, labels = surface.components(mask)
    labels = labels.ravel()
    tails, heads = surface.edges(mask)
    order, parent_cell = _depth_first_forest(labels, tails, heads)
    size = len(order)
    rank = np.full(mask.size + 1, -1)
    rank[order] = np.arange(size)
    parent = rank[parent_cell[order]]  # from here on, cells go by their rank; a root's parent is -1
    children = np.flatnonzero(parent >= 0)

    last = np.arange(size)
    np.maximum.at(last, parent[children], children)
    for _ in range(size.bit_length()):
        last = last[last]

    early, late = np.minimum(rank[tails], rank[heads]), np.maximum(rank[tails], rank[heads])
    back = parent[late] != early
    low = np.arange(size)
    np.minimum.at(low, late[back], early[back])
    low = _range_minima(low, last)[children]

    cut_off = children[low > parent[children]]
    below = last[cut_off] - cut_off + 1
    whole = np.bincount(labels)[labels[order[cut_off]]]
    hanging = np.bincount(parent[children[low >= parent[children]]], minlength=size)
    return Cuts(
        bridges=np.stack([order[parent[cut_off]], order[cut_off]], axis=1),
        splits=np.minimum(below, whole - below),
        articulation_points=order[hanging > (parent < 0)],  # a root needs two such children
        components=count,
    )


def _depth_first_forest(
    labels: np.ndarray, tails: np.ndarray, heads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cells in depth-first order, and each cell's parent (`labels.size` for a root)."""
    top = labels.size
    present, roots = np.unique(labels, return_index=True)
    roots = roots[present > 0]
    # Roots hang on a chain of extra vertices: SciPy rescans a vertex's edges at each return to it.
    chain = top + np.arange(len(roots) + 1)
    sources = np.concatenate([tails, heads, chain[:-1], chain[:-1]])
    targets = np.concatenate([heads, tails, roots, chain[1:]])
    order, parents = csgraph.depth_first_order(graph_of(chain[-1] + 1, sources, targets), top)
    return order[order < top], np.minimum(parents, top)


def _range_minima(values: np.ndarray, last: np.ndarray) -> np.ndarray:
    """`min(values[i : last[i] + 1])` for every i, from two overlapping power-of-two spans."""
    levels = np.frexp(last - np.arange(len(values)) + 1)[1] - 1
    minima, spans = values.copy(), values
    for level in range(1, int(levels.max(initial=0)) + 1):
        half = 1 << (level - 1)
        spans = np.minimum(spans[:-half], spans[half:])
        here = np.flatnonzero(levels == level)
        minima[here] = np.minimum(spans[here], spans[last[here] - 2 * half + 1])
    return minima
