"""The persistence of a set of cells that grows with time."""

import numpy as np

from topojax.tda.cubical import cubical_complex
from topojax.tda.diagrams import Diagram, diagram_of
from topojax.worlds.surface import Surface


def discovery_diagram(surface: Surface, times: np.ndarray) -> Diagram:
    """The Z/2 bars, by GUDHI, of cells that enter at their (H, W) `times`; infinity is never."""
    import gudhi

    mask = np.isfinite(times)
    if not mask.any():
        return {}
    entry = times[mask]
    edges, blocks = cubical_complex(surface, mask).corners
    tree = gudhi.SimplexTree()
    tree.insert_batch(np.arange(len(entry))[None], entry)
    if len(edges):
        tree.insert_batch(edges.T, entry[edges].max(axis=1))
    # A hub in each block keeps the complex simplicial on the narrowest surfaces.
    hubs = len(entry) + np.arange(len(blocks))
    for side in range(4 if len(blocks) else 0):
        fan = np.stack([hubs, blocks[:, side], blocks[:, side - 1]])
        tree.insert_batch(fan, entry[blocks].max(axis=1))
    return diagram_of(tree, max_dim=2)


def betti_at(diagram: Diagram, times: np.ndarray) -> np.ndarray:
    """(times, 3): how many bars of each dimension are alive at each time."""
    numbers = np.zeros((len(times), 3), int)
    for dim, bars in diagram.items():
        born, dead = (np.searchsorted(np.sort(ends), times, "right") for ends in np.array(bars).T)
        numbers[:, dim] = born - dead
    return numbers
