"""Pockets: the unvisited regions that visited cells enclose, and their rims."""

import numpy as np
from scipy import ndimage

from topojax.tda.cubical import ring_of
from topojax.worlds.codes import DOWN, RIGHT
from topojax.worlds.surface import Surface, graph_components
from topojax.worlds.world import Position

Rim = dict[str, frozenset[Position]]


def pocket_labels(surface: Surface, visited: np.ndarray) -> np.ndarray:
    """(H, W): a label from 1 on each edge-connected unvisited region that is enclosed, else 0.

    A region is enclosed unless it reaches an unglued edge or itself runs round the surface.
    """
    count, labels = surface.components(~visited)
    flat = labels.ravel()
    enclosed = np.ones(count + 1, bool)
    enclosed[flat[(surface.neighbours < 0).any(axis=1)]] = False

    # A region runs round the surface if it connects the two sheets of a double cover.
    pieces, total = ndimage.label(~visited)
    piece = np.append(pieces, np.int32(0))
    grid = np.arange(visited.size).reshape(surface.shape)
    tails = np.append(grid[:, -1], grid[-1])
    x_seam = np.arange(len(tails)) < surface.height
    heads = surface.neighbours[tails, np.where(x_seam, RIGHT, DOWN)]
    joined = (piece[tails] > 0) & (piece[heads] > 0)
    tails, heads, x_seam = 2 * piece[tails[joined]], 2 * piece[heads[joined]], x_seam[joined]
    for swap in [np.ones_like(x_seam)] if surface.name == "rp2" else [x_seam, ~x_seam]:
        sheets = graph_components(
            2 * total + 2, np.r_[tails, tails + 1], np.r_[heads + swap, heads + ~swap]
        )[1]
        enclosed[flat[(sheets[0::2] == sheets[1::2])[piece[:-1]]]] = False
    return np.where(enclosed[labels], labels, 0)


def rim_mask(surface: Surface, visited: np.ndarray, pockets: np.ndarray) -> np.ndarray:
    """(H, W) bool: the visited cells that share a side with the mask `pockets`."""
    beside = np.append(pockets.ravel(), False)[surface.neighbours].any(axis=1)
    return visited & beside.reshape(surface.shape)


def rims(surface: Surface, visited: np.ndarray, observed: np.ndarray | None) -> list[Rim]:
    """`pocket`, `cycle` and `rim` of each pocket, in reading order."""
    labels = pocket_labels(surface, visited).ravel()
    cells = np.flatnonzero(labels)
    cells = cells[np.argsort(labels[cells], kind="stable")]
    inside = np.append(visited.ravel(), False)

    def named(flat: np.ndarray) -> frozenset[Position]:
        y, x = np.divmod(flat, surface.width)
        return frozenset(zip(x.tolist(), y.tolist(), strict=True))

    found = []
    for pocket in np.split(cells, 1 + np.flatnonzero(np.diff(labels[cells]))) if len(cells) else []:
        ring = ring_of(surface, pocket)
        sides = ring[:, 0::2] if observed is None else ring[observed.ravel()[pocket], 0::2]
        cycle, rim = named(ring[inside[ring]]), named(sides[inside[sides]])
        found.append({"cycle": cycle, "rim": rim, "pocket": named(pocket)})
    return sorted(found, key=lambda entry: min(cell[::-1] for cell in entry["pocket"]))
