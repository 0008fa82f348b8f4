"""One world, as plain NumPy data."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from topojax.worlds.codes import Cell
from topojax.worlds.surface import Surface

Position = tuple[int, int]  # (x, y)
Betti = tuple[int, int, int]

LAYERS = {  # the (H, W) arrays of a world
    "cells": np.uint8,
    "tries": np.uint8,
    "shells": np.bool_,
    "chambers": np.uint16,
    "textures": np.uint16,
    "ice": np.int8,
}
CLOWN_PAYMENT = 0.001
_UNSET: Any = None


@dataclasses.dataclass(frozen=True)
class Clowns:
    """Clowns that wander within `leash` (Chebyshev) of the anchors where they start."""

    anchors: tuple[Position, ...]
    leash: int = 8
    payments: int = 2000  # the lifetime budget, in units of CLOWN_PAYMENT


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class World:
    """A surface and what stands on it. Layers are read-only `[y, x]` arrays, zero if left out."""

    surface: Surface
    cells: np.ndarray  # cell types, the goal's included
    start: Position
    goal: Position | None
    tries: np.ndarray = _UNSET  # bumps that open a bump door; 0 at an open door
    shells: np.ndarray = _UNSET  # walls of rooms that have a door: the walkable convention's fill
    chambers: np.ndarray = _UNSET  # 1 + the index of the chamber whose interior holds the cell
    textures: np.ndarray = _UNSET  # bits of the slots 4 to 13; the step derives the others
    ice: np.ndarray = _UNSET  # k: water that winter's wave k freezes; -k: ice that summer's melts
    wormholes: tuple[tuple[Position, Position], ...] = ()  # (entry, exit), one for each direction
    clowns: Clowns | None = None
    scenario: bool = False  # of the Texture slice: blocked, clown and treasure slots are shown
    boat: bool = False  # bumping into a wall, a hole or ice is fatal
    pinned_horizon: int | None = None
    # Descriptive keys that the certificate repeats: id, base_map, style, layout_seed, n_holes,
    # n_chambers, n_decoys, n_partitions, config and canonical_config.
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    certificate: Mapping[str, Any] | None = None  # set by `certify`

    def __post_init__(self) -> None:
        for name, dtype in LAYERS.items():
            given = getattr(self, name)
            layer: np.ndarray
            if given is None or (np.shape(given) == self.surface.shape and not np.any(given)):
                layer = np.broadcast_to(np.zeros((), dtype), self.surface.shape)
            else:
                layer = np.array(given, dtype)
                layer.flags.writeable = False
            if layer.shape != self.surface.shape:
                raise ValueError(f"{name} has shape {layer.shape}, not {self.surface.shape}")
            object.__setattr__(self, name, layer)
        for name in ("start", "goal"):
            if (position := getattr(self, name)) is not None:
                object.__setattr__(self, name, (int(position[0]), int(position[1])))

    @classmethod
    def from_text(cls, text: str, base: str = "square") -> "World":
        """The certified world that a text map draws on the surface `base`."""
        from topojax.worlds.textmap import parse_map

        return parse_map(text, base)

    @property
    def size(self) -> tuple[int, int]:
        """`(w, h)`."""
        return self.surface.width, self.surface.height

    @property
    def free(self) -> np.ndarray:
        """(H, W) bool: neither wall nor hole."""
        return (self.cells != Cell.WALL) & (self.cells != Cell.HOLE)

    @property
    def seasonal(self) -> bool:
        return bool(self.ice.any())

    def index(self, position: Position) -> int:
        """The flat index of `(x, y)`."""
        return position[1] * self.surface.width + position[0]

    def scalars(self) -> dict[str, Any]:
        """All that decides an episode and is not a layer, in JSON's types."""
        return {
            "base": self.surface.name,
            "size": self.size,
            "start": self.start,
            "goal": self.goal,
            "wormholes": sorted(np.array(self.wormholes, int).tolist()),
            "clowns": self.clowns
            and {
                "anchors": np.array(self.clowns.anchors, int).tolist(),
                "leash": self.clowns.leash,
                "payments": self.clowns.payments,
            },
            "scenario": self.scenario,
            "boat": self.boat,
            "pinned_horizon": self.pinned_horizon,
        }

    def digest(self) -> str:
        """A SHA-256 of the layout: equal for equal worlds, whatever their id or seed."""
        state = hashlib.sha256(json.dumps(self.scalars(), sort_keys=True).encode())
        for name, dtype in LAYERS.items():
            state.update(getattr(self, name).astype(np.dtype(dtype).newbyteorder("<")).tobytes())
        return state.hexdigest()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Through the constructor, a copy's layers are read-only and its empty ones take no room.
        return World, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __repr__(self) -> str:
        name = f"{self.facts['id']}, " if self.facts.get("id") else ""
        return f"World({name}{self.surface.name} {self.surface.width}×{self.surface.height})"
