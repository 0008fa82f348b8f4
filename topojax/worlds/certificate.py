"""The certificate of a world: its topology by GUDHI, and its routes under the real transition."""

import json
from collections.abc import Sequence

import numpy as np

from topojax.worlds.codes import UP, Cell
from topojax.worlds.connectivity import find_cuts
from topojax.worlds.data import Betti, WorldData, WorldT, with_certificate
from topojax.worlds.facts import Routes, SurfaceFacts, Topology
from topojax.worlds.homology import betti_numbers, outline
from topojax.worlds.routes import Planner, horizon_for
from topojax.worlds.surface import Surface

_CERTIFIED = ("betti_z2", "betti_z2_sealed", "betti_q", "h1_torsion", "connectivity", "genus")


class GenerationError(ValueError, RuntimeError):
    """A generator found no world of this configuration. TopoGym's is a `RuntimeError`."""


class CertificationError(GenerationError):
    """A world lacks the topology or the route that its family promises."""


def certify(
    world: WorldT,
    *,
    walkable: Betti | None = None,
    sealed: Betti | None = None,
    generated: bool = False,
    published_actions: int | None = None,
) -> WorldT:
    """`world` with its certificate.

    Raises `CertificationError` if a promised Betti triple is not GUDHI's, or if a `generated`
    world's goal is out of reach from any heading or in either action mode. `published_actions`
    stands in for `optimal_actions`, and so sets the horizon; `shortest_actions` stays true.
    """
    certificate = {
        "dim": 2,
        "base_map": world.surface.name,
        "base": describe_surface(world.surface),
        "size": world.size,
        "style": "custom",
        "layout_seed": 0,
        "n_holes": 0 if "n_holes" in world.facts else _count_holes(world),
        "n_chambers": int(world.chambers.max()),
        "n_decoys": 0,
        "n_partitions": 0,
        "door_tries": np.sort(world.tries[world.tries > 0]).tolist(),
        "n_cells": world.cells.size,
        "n_free_cells": int(world.free.sum()),
        **_topology(world, walkable, sealed),
        **_routes(world, generated, published_actions),
        "connectivity": _connectivity(world),
        "certified": dict.fromkeys(_CERTIFIED, True),
        "complex": "cubical",
        "id": None,
        "config": {},
        "canonical_config": None,
        **world.facts,
    }
    # In JSON's own types, a certificate is the same before and after it is stored.
    return with_certificate(world, json.loads(json.dumps(certificate)), world.facts)


def _count_holes(world: WorldData) -> int:
    return int(world.surface.components(world.cells == Cell.HOLE)[0])


def _topology(world: WorldData, walkable: Betti | None, sealed: Betti | None) -> Topology:
    free, region = world.free, world.free | world.shells
    doorless = free & (world.cells != Cell.DOOR)
    betti = betti_numbers(world.surface, region)
    free_betti = betti_numbers(world.surface, free) if world.shells.any() else betti
    same = np.array_equal(doorless, free)
    sealed_betti = free_betti if same else betti_numbers(world.surface, doorless)
    for name, promised, found in ("walkable", walkable, betti), ("sealed", sealed, sealed_betti):
        if promised is not None and tuple(promised) != found:
            raise CertificationError(
                f"the {name} Betti numbers are {found}, but the family promises {tuple(promised)}"
            )

    shape = outline(world.surface, region, betti)
    euler = betti[0] - betti[1] + betti[2]
    genus, demigenus = genera(euler, shape.boundaries, shape.orientable)
    torsion = ["Z/2"] * shape.torsion
    return {
        "betti_z2": list(betti),
        "betti_z2_sealed": list(sealed_betti),
        "betti_z2_free": list(free_betti),
        "euler_characteristic": euler,
        "orientable": shape.orientable,
        "genus": genus if betti[0] == 1 else None,
        "demigenus": demigenus if betti[0] == 1 else None,
        "n_boundary_components": shape.boundaries,
        "betti_q": list(shape.rational_betti),
        "betti_q_expected": list(shape.rational_betti),
        "h1_torsion": torsion,
        "homology": homology_groups(shape.rational_betti, torsion),
    }


def genera(euler: int, boundaries: int, orientable: bool) -> tuple[int | None, int | None]:
    """The genus and the demigenus of a connected surface, which has only one of them."""
    deficit = 2 - boundaries - euler
    return (deficit // 2, None) if orientable else (None, deficit)


def homology_groups(ranks: Sequence[int], torsion: Sequence[str]) -> dict[str, str]:
    """The integer homology in words, from the rational Betti numbers and the torsion of H1."""
    return {f"H{k}": _group(rank, [*torsion] * (k == 1)) for k, rank in enumerate(ranks)}


def _group(rank: int, torsion: list[str]) -> str:
    free = [] if rank == 0 else ["Z" if rank == 1 else f"Z^{rank}"]
    return " + ".join(free + torsion) or "0"


def _routes(world: WorldData, generated: bool, published_actions: int | None) -> Routes:
    from_headings, optimal = np.full(4, np.inf), np.inf
    if world.goal is not None:
        planner = Planner(world)
        start = planner.pose(world.start)
        from_headings = planner.to_cell(world.goal)[0][start : start + 4]
        optimal = from_headings[UP]
        if published_actions is not None:
            optimal = published_actions
        elif world.tries.any():  # as in TopoGym, this figure counts no bumps
            optimal = planner.to_cell(world.goal, bumps=False)[0][start]
    horizon = horizon_for(world, _whole(optimal))

    if generated:
        longest = from_headings.max()
        if world.wormholes and world.goal is not None:  # else four-way routes are the shorter ones
            fourway = Planner(world, "fourway")
            longest = max(longest, fourway.to_cell(world.goal)[0][fourway.pose(world.start)])
        if not np.isfinite(longest):
            raise CertificationError("the goal cannot be reached from the start")
        if longest > horizon and world.pinned_horizon is None:
            raise CertificationError(
                f"the goal is {int(longest)} actions away, beyond the horizon of {horizon}"
            )
    return {
        "horizon": horizon,
        "optimal_actions": _whole(optimal),
        "shortest_actions": _whole(from_headings[UP]),
        "solvable": bool(np.isfinite(from_headings[UP])),
    }


def _whole(distance: float) -> int | None:
    return int(distance) if np.isfinite(distance) else None


def _connectivity(world: WorldData) -> dict[str, int]:
    cuts = find_cuts(world.surface, world.free)
    summary = {
        "n_bridges": len(cuts.bridges),
        "n_articulation_points": len(cuts.articulation_points),
        "n_biconnected_components": cuts.components + len(cuts.bridges),
        "max_bridge_split": int(cuts.splits.max(initial=0)),
    }
    if not world.scenario and world.facts.get("style") != "top":
        summary.update(_door_spacing(world))
    return summary


def _door_spacing(world: WorldData) -> dict[str, int]:
    """The fewest steps between two chamber doors, where there are two."""
    beside = np.append(world.chambers, np.uint16(0))[
        world.surface.neighbours[world.cells.ravel() == Cell.DOOR]
    ]
    doors = np.flatnonzero(world.cells == Cell.DOOR)[beside.any(axis=1)]
    gap = world.surface.closest_pair(world.free, doors) if len(doors) > 1 else None
    return {} if gap is None else {"min_door_distance": gap}


def describe_surface(surface: Surface) -> SurfaceFacts:
    b0, b1, b2 = surface.betti
    torsion = surface.closed and not surface.orientable
    return {
        "name": surface.name,
        "dim": 2,
        "orientable": surface.orientable,
        "closed": surface.closed,
        "genus": int(surface.closed) if surface.orientable else None,
        "demigenus": None if surface.orientable else b1,
        "euler_characteristic": surface.euler,
        "betti_z2": [b0, b1, b2],
        "betti_q": [b0, b1 - 1, 0] if torsion else [b0, b1, b2],
        "h1_torsion": ["Z/2"] * torsion,
    }
