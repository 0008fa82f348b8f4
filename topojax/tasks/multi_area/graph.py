"""A multi-area world as a graph, and that graph's Betti numbers."""

from typing import TYPE_CHECKING

import numpy as np

from topojax.tasks.multi_area.layout import AreaLayout
from topojax.worlds.surface import graph_components

if TYPE_CHECKING:
    import networkx


def as_networkx(layout: AreaLayout) -> "networkx.Graph":
    import networkx

    cells = list(map(tuple, layout.coords.tolist()))
    graph = networkx.Graph()
    graph.add_nodes_from(
        (cell, {"altitude": altitude, "blocked": cell in layout.blocked})
        for cell, altitude in zip(cells, layout.altitude.tolist(), strict=True)
    )
    graph.add_edges_from((cells[a], cells[b]) for a, b in _edges(layout).tolist())
    return graph


def betti_numbers(layout: AreaLayout, filled: bool) -> tuple[int, int]:
    free = ~layout.is_blocked
    edges = _edges(layout)
    edges = edges[free[edges].all(axis=1)]
    components = graph_components(free.size, *edges.T)[0] - len(layout.blocked)
    cycles = len(edges) - free.sum() + components
    if filled:
        # Each area is planar, so every filled square kills one independent cycle.
        for block, area in zip(np.split(free, layout.offsets[1:-1]), layout.areas, strict=True):
            grid = block.reshape(area.altitude.shape)
            cycles -= (grid[1:, 1:] & grid[1:, :-1] & grid[:-1, 1:] & grid[:-1, :-1]).sum()
    return int(components), int(cycles)


def _edges(layout: AreaLayout) -> np.ndarray:
    """(edges, 2): each pair of neighbouring cells once."""
    cell, action = np.nonzero(layout.neighbours > layout.neighbours[:, :1])
    return np.stack([cell, layout.neighbours[cell, action]], axis=1)
