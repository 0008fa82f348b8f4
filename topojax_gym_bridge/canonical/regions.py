"""A world divided into open ground, rooms, their doors, and hallways."""

from typing import TypedDict

import numpy as np

from topojax.worlds.codes import Texture
from topojax_gym_bridge.canonical.instructions import counted
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.topogym.layout import Layout

ROOMS = ("chamber", "room")  # kinds of region
_INVARIANTS = (
    "base_map",
    "betti_z2",
    "betti_z2_sealed",
    "euler_characteristic",
    "orientable",
    "genus",
    "demigenus",
    "n_boundary_components",
    "layout_seed",
)


class Region(TypedDict):
    id: int
    kind: str
    feature: int | None  # its index in `Layout.features`
    n_cells: int
    n_doors: int


class Regions:
    """Where features nest, a cell belongs to the first that has it.

    Attributes:
        ids: `(cells,)`: the region of each cell. Region 0 is open ground.
        listed: the regions, in the order of their ids.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, world = layout, layout.world
        self.ids = np.zeros(world.cells.size, np.int32)
        self.listed = [Region(id=0, kind="open", feature=None, n_cells=0, n_doors=0)]
        for number, feature in enumerate(layout.features):
            if not feature.interior:
                continue
            kind = "chamber" if feature.kind == "shell" else feature.kind
            doors = [world.index(door.cell) for door in feature.doors]
            self._add(kind, number, list(map(world.index, feature.interior)), len(doors))
            if doors:
                self._add("door", number, doors, len(doors))["n_cells"] = len(doors)
        hallways = (world.textures.ravel() >> Texture.HALLWAY & 1 == 1) & (self.ids == 0)
        if hallways.any():
            self._add("hallway", None, np.flatnonzero(hallways).tolist(), 0)
        self.listed[0]["n_cells"] = int(np.count_nonzero(world.free.ravel() & (self.ids == 0)))

    def at(self, cell: int) -> Region:
        return self.listed[self.ids[cell]]

    def place(self, cell: int) -> str | None:
        """In words, the room, doorway or hallway that holds a cell, if there is one."""
        region = self.at(cell)
        if region["kind"] not in ROOMS:
            return {"door": "a doorway", "hallway": "a hallway"}.get(region["kind"])
        doors = [each["n_doors"] for each in self.listed if each["kind"] in ROOMS]
        unique = doors.count(region["n_doors"]) == 1
        return f"the room that has {counted(region['n_doors'], 'door')}" if unique else "a room"

    def topology(self) -> Info:
        """`info["privileged"]["topology"]`."""
        certificate = self._layout.metadata
        features = [
            {
                "index": index,
                "kind": feature.kind,
                "n_cells": len(feature.cells),
                "n_interior": len(feature.interior),
                "doors": [list(door.cell) for door in feature.doors],
            }
            for index, feature in enumerate(self._layout.features)
        ]
        invariants = {name: certificate[name] for name in _INVARIANTS}
        return invariants | {"regions": self.listed, "features": features}

    def _add(self, kind: str, feature: int | None, cells: list[int], doors: int) -> Region:
        number, unclaimed = len(self.listed), np.array(cells)[self.ids[cells] == 0]
        self.ids[unclaimed] = number
        region = Region(
            id=number, kind=kind, feature=feature, n_cells=len(unclaimed), n_doors=doors
        )
        self.listed.append(region)
        return region
