"""One world as plain NumPy data, and the tie between it and its certificate."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np

from topojax import checks
from topojax.worlds.codes import Cell
from topojax.worlds.facts import Certificate
from topojax.worlds.surface import Surface

Position = tuple[int, int]  # (x, y)
Betti = tuple[int, int, int]

LAYERS: dict[str, type[np.generic]] = {  # the (H, W) arrays of a world
    "cells": np.uint8,
    "tries": np.uint8,
    "shells": np.bool_,
    "chambers": np.uint16,
    "textures": np.uint16,
    "ice": np.int8,
}
CLOWN_PAYMENT = 0.001
_UNSET = cast(np.ndarray, None)  # becomes zeros


@dataclasses.dataclass(frozen=True)
class ClownTroupe:
    """Clowns that wander within `leash` (Chebyshev) of the anchors where they start."""

    anchors: tuple[Position, ...]
    leash: int = 8
    payments: int = 2000  # the lifetime budget, in units of CLOWN_PAYMENT


class _Seal(NamedTuple):
    """The digest of the layout that these facts and this certificate belong to."""

    digest: str
    facts: Mapping[str, object]
    certificate: Certificate


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class WorldData:
    """The fields of a `World`, which describes them. Certification works on this much."""

    surface: Surface
    cells: np.ndarray
    start: Position
    goal: Position | None
    tries: np.ndarray = _UNSET
    shells: np.ndarray = _UNSET
    chambers: np.ndarray = _UNSET
    textures: np.ndarray = _UNSET
    ice: np.ndarray = _UNSET
    wormholes: tuple[tuple[Position, Position], ...] = ()
    clowns: ClownTroupe | None = None
    scenario: bool = False
    boat: bool = False
    pinned_horizon: int | None = None
    facts: Mapping[str, object] = dataclasses.field(default_factory=dict)
    certificate: Certificate | None = None
    _seal: _Seal | None = None  # a field, so that `dataclasses.replace` passes it on

    def __post_init__(self) -> None:
        own = vars(self)
        for name, dtype in LAYERS.items():
            own[name] = _layer(name, own[name], dtype, self.surface.shape)
        own["start"] = _position(self.start)
        own["goal"] = None if self.goal is None else _position(self.goal)
        own["wormholes"] = tuple((_position(a), _position(b)) for a, b in self.wormholes)
        if self.pinned_horizon is not None:
            own["pinned_horizon"] = checks.integer("pinned_horizon", self.pinned_horizon, 1)
        if (seal := self._seal) and seal.digest != self.digest():
            own["facts"] = {} if self.facts is seal.facts else self.facts
            own["certificate"] = own["_seal"] = None

    @property
    def certified(self) -> bool:
        """Whether `certificate` was computed for this very world."""
        seal = self._seal
        return bool(seal and seal.certificate is self.certificate and seal.facts is self.facts)

    def require_certificate(self) -> Certificate:
        """Get the certificate of a world that must be certified.

        Returns:
            `certificate`. If it is missing, or was made for another world, `ValueError` is raised.
        """
        if self.certificate is None or not self.certified:
            raise ValueError(f"{self!r} is not certified; pass it through build_bank")
        return self.certificate

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height, in cells."""
        return self.surface.width, self.surface.height

    @property
    def free(self) -> np.ndarray:
        """`(H, W)` bool: the cells that are neither wall nor hole."""
        return (self.cells != Cell.WALL) & (self.cells != Cell.HOLE)

    @property
    def seasonal(self) -> bool:
        """Whether it has ice that grows or melts."""
        return bool(self.ice.any())

    def index(self, position: Position) -> int:
        """Number a cell, row by row.

        Args:
            position: `(x, y)`.

        Returns:
            `y * width + x`, its index in a flattened layer.
        """
        return position[1] * self.surface.width + position[0]

    def scalars(self) -> dict[str, object]:
        """Gather all that decides an episode and is not a layer.

        Returns:
            A dict that JSON can hold: `base`, `size`, `start`, `goal`, `wormholes`, `clowns`,
            `scenario`, `boat` and `pinned_horizon`.
        """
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
        """Identify the layout, whatever id or seed it came from.

        Returns:
            A SHA-256 in hexadecimal, equal for equal layouts in every release.
        """
        return self._digest

    @functools.cached_property
    def _digest(self) -> str:
        state = hashlib.sha256(json.dumps(self.scalars(), sort_keys=True).encode())
        for name, dtype in LAYERS.items():
            state.update(getattr(self, name).astype(np.dtype(dtype).newbyteorder("<")).tobytes())
        return state.hexdigest()

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        # Through the constructor, a copy's layers are read-only and its empty ones take no room.
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __repr__(self) -> str:
        name = f"{self.facts['id']}, " if self.facts.get("id") else ""
        return f"World({name}{self.surface.name} {self.surface.width}×{self.surface.height})"


WorldT = TypeVar("WorldT", bound=WorldData)


def with_certificate(
    world: WorldT, certificate: Mapping[str, object], facts: Iterable[str]
) -> WorldT:
    """A copy of `world` with its own certificate, whose keys `facts` describe its origin."""
    seal = _Seal(
        world.digest(), {key: certificate[key] for key in facts}, cast(Certificate, certificate)
    )
    copy = object.__new__(type(world))  # it shares the layers, which are already checked
    vars(copy).update(vars(world), facts=seal.facts, certificate=certificate, _seal=seal)
    return copy


def _layer(
    name: str, given: np.ndarray | None, dtype: type[np.generic], shape: tuple[int, int]
) -> np.ndarray:
    if given is None or (np.shape(given) == shape and not np.any(given)):
        return np.broadcast_to(np.zeros((), dtype), shape)
    layer = np.array(given, dtype)
    if layer.shape != shape:
        raise ValueError(f"{name} has shape {layer.shape}, not {shape}")
    if dtype is not np.bool_ and not np.array_equal(layer, given):
        raise ValueError(f"{name} has values that {layer.dtype} cannot hold")
    layer.flags.writeable = False
    return layer


def _position(position: Position) -> Position:
    return int(position[0]), int(position[1])
