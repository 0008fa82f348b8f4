"""Cell complexes that are given face by face, as TopoGym takes them."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import networkx

from topojax.tda.clouds import MetricSpace, parse_length, parse_points
from topojax.tda.sources import surface_of
from topojax.tda.visited import VisitedComplex
from topojax.worlds.certificate import genera
from topojax.worlds.data import Position
from topojax_gym_bridge.topogym.posets import betti_of_poset

__all__ = [
    "RIPS_SCALE",
    "CellComplex2D",
    "Surface2DSummary",
    "analyze_2d",
    "free_complex_2d",
    "rips_betti",
    "rips_edges",
]

RIPS_SCALE = 1.5
Edge: TypeAlias = frozenset[Hashable]
Faces: TypeAlias = Iterable[tuple[Hashable, Sequence[Hashable]]]
Part: TypeAlias = tuple[str, Hashable]  # ("f", a face's key), ("e", an edge) or ("v", a vertex)


class CellComplex2D:
    """Polygons, glued wherever they name the same vertices.

    Args:
        faces: `(key, vertices)` for each polygon. Its side k runs from vertex k to the next.

    Attributes:
        cycles (dict): the vertices of each face, by key.
        edge_uses (dict): each `(key, side)` along an edge, which is the frozenset of its ends.
        boundary_edges (list): the edges that have one face.
        is_manifold (bool): whether no edge has more than two.
    """

    dim = 2

    def __init__(self, faces: Faces) -> None:
        self.cycles = {key: tuple(vertices) for key, vertices in faces}
        self.edge_uses: dict[Edge, list[tuple[Hashable, int]]] = {}
        for key, cycle in self.cycles.items():
            if len(set(cycle)) < max(len(cycle), 3):
                raise ValueError(f"face {key!r} needs 3 or more distinct vertices, got {cycle!r}")
            for side, edge in enumerate(self._edges(key)):
                self.edge_uses.setdefault(edge, []).append((key, side))
        self.boundary_edges = [edge for edge, uses in self.edge_uses.items() if len(uses) == 1]
        self.is_manifold = all(len(uses) <= 2 for uses in self.edge_uses.values())
        self.n_faces, self.n_edges = len(self.cycles), len(self.edge_uses)
        self.n_vertices = len(set().union(*self.cycles.values()))
        self.euler_characteristic = self.n_vertices - self.n_edges + self.n_faces

    def __repr__(self) -> str:
        sizes = f"{self.n_vertices} vertices, {self.n_edges} edges, {self.n_faces} faces"
        return f"CellComplex2D({sizes})"

    def cross(self, face: Hashable, side: int) -> tuple[Hashable, int, bool] | None:
        """Step over one side of a face.

        Args:
            face: its key.
            side: the number of the side.

        Returns:
            The face beyond, its side, and whether the step mirrors. None at the boundary.
        """
        uses = [use for use in self.edge_uses[self._edges(face)[side]] if use != (face, side)]
        if len(uses) > 1:
            raise ValueError(
                f"side {side} of {face!r} borders {len(uses)} faces, so it has no far side"
            )
        if not uses:
            return None
        ((other, its_side),) = uses
        return other, its_side, self.cycles[other][its_side] == self.cycles[face][side]

    def n_boundary_components(self) -> int:
        """Count the pieces of the boundary.

        Returns:
            The components of `boundary_edges`.
        """
        return networkx.number_connected_components(
            networkx.Graph([*map(tuple, self.boundary_edges)])
        )

    def orientable(self) -> bool:
        """Test the orientability of a manifold.

        Returns:
            False if some walk over the faces comes back mirrored.
        """
        sheets = networkx.utils.UnionFind()
        for face, cycle in self.cycles.items():
            for other, _, mirrors in filter(None, (self.cross(face, k) for k in range(len(cycle)))):
                sheets.union((face, False), (other, mirrors))
                sheets.union((face, True), (other, not mirrors))
        return all(sheets[face, False] != sheets[face, True] for face in self.cycles)

    def top_cells(self) -> list[Part]:
        """List the faces.

        Returns:
            `("f", key)` for each.
        """
        return [("f", key) for key in self.cycles]

    def faces_of(self, cell: Part) -> list[Part]:
        """Go down one dimension.

        Args:
            cell: one of `top_cells()`, or what this method has returned.

        Returns:
            `("e", edge)` for each side of a face, `("v", vertex)` for each end of an edge, and
            nothing for a vertex.
        """
        match cell:
            case "f", key:
                return [("e", edge) for edge in self._edges(key)]
            case "e", frozenset(ends):
                return [("v", end) for end in ends]
        return []

    def betti(self, field: int = 2) -> tuple[int, ...]:
        """Compute the Betti numbers, with GUDHI.

        Args:
            field: a prime.

        Returns:
            `(b0, b1, b2)` over Z/`field`.
        """
        return betti_of_poset(self.top_cells(), self.faces_of, self.dim, field)

    def _edges(self, key: Hashable) -> list[Edge]:
        cycle = self.cycles[key]
        return list(map(frozenset, itertools.pairwise((*cycle, cycle[0]))))


@dataclasses.dataclass(frozen=True)
class Surface2DSummary:
    """What `analyze_2d` finds. A field is None where the complex has no such number."""

    betti_z2: tuple[int, ...]
    euler_characteristic: int
    n_vertices: int
    n_edges: int
    n_faces: int
    is_manifold: bool
    n_boundary_components: int | None
    orientable: bool | None
    genus: int | None
    demigenus: int | None


def free_complex_2d(keyed_cycles: Faces) -> CellComplex2D:
    """Glue polygons along their edges only, as free cells are: a shared corner joins nothing.

    Args:
        keyed_cycles: `(key, vertices)` for each polygon.

    Returns:
        The complex. A vertex is named with the index of the first face in its fan.
    """
    glued, corners = CellComplex2D(keyed_cycles), networkx.utils.UnionFind()
    for edge, uses in glued.edge_uses.items():
        for end in edge:
            corners.union(*((end, key) for key, _ in uses))
    first: dict[Hashable, int] = {}
    return CellComplex2D(
        (key, [(vertex, first.setdefault(corners[vertex, key], index)) for vertex in cycle])
        for index, (key, cycle) in enumerate(glued.cycles.items())
    )


def analyze_2d(cycles: Iterable[Sequence[Hashable]]) -> Surface2DSummary:
    """Classify the surface that some polygons form.

    Args:
        cycles: the vertices of each, such as a base's `face_cycle` of each free cell.

    Returns:
        The invariants of their `free_complex_2d`.
    """
    cells = free_complex_2d(enumerate(cycles))
    betti, euler = cells.betti(), cells.euler_characteristic
    circles = cells.n_boundary_components() if cells.is_manifold else None
    orientable = cells.orientable() if cells.is_manifold and cells.n_faces else None
    genus = demigenus = None
    if circles is not None and betti[0] == 1:
        genus, demigenus = genera(euler, circles, bool(orientable))
    sizes = cells.n_vertices, cells.n_edges, cells.n_faces
    return Surface2DSummary(
        betti, euler, *sizes, cells.is_manifold, circles, orientable, genus, demigenus
    )


def rips_edges(
    base: object, cells: Sequence[Position], scale: float = RIPS_SCALE
) -> list[tuple[int, int]]:
    """Find the pairs of cells that are near, through seams too.

    Args:
        base: a layout's `base`.
        cells: `(x, y)` of each.
        scale: the greatest distance.

    Returns:
        The sorted pairs `(i, j)` of indices in `cells`, with i < j.
    """
    reach = parse_length("scale", scale)
    edges = MetricSpace(surface_of(base)).edges(parse_points(cells), "scale", reach)
    return list(map(tuple, edges.tolist()))


def rips_betti(
    base: object, cells: Iterable[Position], scale: float = RIPS_SCALE, field: int = 2
) -> tuple[int, ...]:
    """Compute the Betti numbers of the Vietoris–Rips complex of some cells.

    Args:
        base: a layout's `base`.
        cells: `(x, y)` of each.
        scale: the length of the longest edge.
        field: a prime.

    Returns:
        `(b0, b1)` over Z/`field`.
    """
    rips = VisitedComplex("vr", base=surface_of(base), epsilon=scale, coefficients=field)
    return rips.add(cells).betti()
