"""The chambers, decoys, partitions, rooms and holes of a world, read from its grid."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
from scipy import ndimage

from topojax.tda.cubical import ring_of
from topojax.worlds.codes import Cell
from topojax.worlds.surface import WALL, graph_components
from topojax.worlds.world import Position, World

__all__ = ["DoorSpec", "Feature"]


class DoorSpec(NamedTuple):
    """A door at `cell`. Its `kind` is "open", or "bump" if it opens after `tries` bumps."""

    cell: Position
    kind: str = "bump"
    tries: int = 1


class Feature(NamedTuple):
    """One thing that stands in a world.

    Attributes:
        kind: such as "chamber", "shell", "decoy", "partition", "room", "corridors" or "hole".
        cells: the `(x, y)` that it blocks. A room's bump doors are among them.
        interior: the cells that it encloses.
        doors: its doors.
        meta: what else is known of it, such as `door_cells`.
    """

    kind: str
    cells: tuple[Position, ...]
    interior: tuple[Position, ...] = ()
    doors: tuple[DoorSpec, ...] = ()
    meta: Mapping[str, object] | None = None


def cells_of(mask: np.ndarray) -> list[Position]:
    """The `(x, y)` of an (H, W) mask, row by row."""
    ys, xs = np.nonzero(mask)
    return list(zip(xs.tolist(), ys.tolist(), strict=True))


def read_features(world: World, doors: Mapping[Position, DoorSpec]) -> list[Feature]:
    """In TopoGym's order. The certificate says how many obstacles are decoys and partitions."""
    facts, is_door = world.require_certificate(), world.cells == Cell.DOOR
    walls, holes = world.cells == Cell.WALL, world.cells == Cell.HOLE
    is_open, nothing = is_door & (world.tries == 0), np.zeros_like(walls)

    def feature(
        kind: str, mask: np.ndarray, inside: np.ndarray = nothing, **meta: object
    ) -> Feature:
        own = _sorted(mask & is_door)
        meta = {"components": int(bool(mask.any())), "door_cells": own} | meta
        return Feature(
            kind,
            _sorted(mask & ~is_open),
            _sorted(inside),
            tuple(map(doors.__getitem__, own)),
            meta,
        )

    rings = _parts(world, world.shells | is_door)
    chambers, claimed = [], nothing.copy()
    innermost = {"level": 0} if facts["style"] == "nested" else {}
    for label in range(1, int(world.chambers.max()) + 1):
        inside = world.chambers == label
        ring = _around(world, inside) & (walls | is_door)
        ring |= np.isin(rings, rings[ring & world.shells])
        chambers.append(feature("chamber", ring, inside, **innermost))
        claimed |= ring
    shells = list(_each(rings, world.shells & ~claimed))
    nested = [
        feature("shell", ring, ndimage.binary_fill_holes(ring) & ~ring, level=len(shells) - k)
        for k, ring in enumerate(shells)
    ]
    claimed |= world.shells

    partitions, material = [], facts["config"].get("partition_material", "wall")
    solid = (holes if material == "moat" else walls) & ~claimed
    for line, floating in _lines(world, solid, facts["n_partitions"]):
        gaps, blocked = _sorted(line & ~solid), line & (solid | is_door)
        about = {"gaps": gaps, "n_gaps": len(gaps), "floating": floating, "material": material}
        found = feature("partition", blocked, nothing, **about)
        partitions.append(found._replace(cells=_sorted(line & solid)))
        claimed |= line

    blocks = sorted(_each(_parts(world, walls & ~claimed)), key=np.count_nonzero)
    decoys = [feature("decoy", block) for block in blocks[: facts["n_decoys"]]]
    rest = blocks[facts["n_decoys"] :]
    pits = sorted(_each(_parts(world, holes & ~claimed)), key=np.count_nonzero, reverse=True)
    if not holes.any():  # then what the certificate counts as holes is made of wall
        pits, rest = rest[: facts["n_holes"]], rest[facts["n_holes"] :]
    if facts["style"] == "custom":  # in other worlds, the rest is what they were carved from
        decoys += [feature("wall", block) for block in rest]
    presets = {"annulus": 1, "x_holes": facts["config"].get("n_base_holes")}
    given = cast(int, presets.get(facts["base_map"], 0))
    return [
        *partitions,
        *(feature("base_hole", pit) for pit in pits[:given]),
        *nested,
        *chambers,
        *decoys,
        *(feature("hole", pit) for pit in pits[given:]),
        *(_rooms(world) if facts["style"] == "corridor" else ()),
    ]


def _rooms(world: World) -> Iterator[Feature]:
    """Rooms on a lattice, and the passages between them, which are one cell wide."""
    wide = ndimage.binary_opening(world.free, np.ones((2, 2)))
    rooms = [_sorted(room) for room in _each(ndimage.label(wide)[0])]
    columns, rows = (sorted({room[0][axis] for room in rooms}) for axis in range(2))
    for room in sorted(rooms):
        node = columns.index(room[0][0]), rows.index(room[0][1])
        yield Feature("room", (), room, (), {"components": 0, "node": node})
    yield Feature("corridors", (), (), (), {"components": 0, "cells": _sorted(world.free & ~wide)})


def _lines(world: World, solid: np.ndarray, count: int) -> list[tuple[np.ndarray, bool]]:
    """The parallel lines with most cells of `solid` that are one cell thick; and if they close."""
    if not count:
        return []
    thin = [solid & ~np.roll(solid, 1, across) & ~np.roll(solid, -1, across) for across in (1, 0)]
    scores = [each.sum(axis=along) for along, each in enumerate(thin)]
    along = max(range(2), key=lambda k: np.sort(scores[k])[-count:].mean() / solid.shape[k])
    places, floating = np.indices(solid.shape)[1 - along], world.surface.rules[1 - along] != WALL
    return [(places == place, floating) for place in sorted(np.argsort(scores[along])[-count:])]


def _around(world: World, mask: np.ndarray) -> np.ndarray:
    near = np.append(mask.ravel(), False)
    near[ring_of(world.surface, np.flatnonzero(mask))] = True
    return near[:-1].reshape(mask.shape)


def _parts(world: World, mask: np.ndarray) -> np.ndarray:
    """Labels from 1 of a mask's parts. Cells that touch at a corner or a seam are one obstacle."""
    cells = np.flatnonzero(mask)
    tails, heads = np.repeat(cells, 8), ring_of(world.surface, cells).ravel()
    joined = np.append(mask.ravel(), False)[heads]
    labels = graph_components(mask.size, tails[joined], heads[joined])[1]
    return np.where(mask, labels.reshape(mask.shape) + 1, 0)


def _each(labels: np.ndarray, among: np.ndarray | None = None) -> Iterator[np.ndarray]:
    return (labels == label for label in np.unique(labels[labels > 0 if among is None else among]))


def _sorted(mask: np.ndarray) -> tuple[Position, ...]:
    return tuple(sorted(cells_of(mask)))
