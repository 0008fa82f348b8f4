"""The bank file: worlds and their certificates, and none of the step tables.

Format 1 is a container whose JSON lists, for each world, its scalars, its certificate, the keys
of the certificate that are facts, and its layers that are not all zero. Each layer is one array:
the cells of the worlds that list it, row by row, end to end.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from topojax.io.container import FormatError, read_container, write_container
from topojax.io.files import StrPath
from topojax.worlds.data import LAYERS, with_certificate
from topojax.worlds.surface import Surface
from topojax.worlds.world import ClownTroupe, Position, World

FORMAT = 1


class _Record(msgspec.Struct):
    base: str
    size: tuple[int, int]
    start: Position
    goal: Position | None
    wormholes: tuple[tuple[Position, Position], ...]
    clowns: ClownTroupe | None
    scenario: bool
    boat: bool
    pinned_horizon: int | None
    certificate: dict[str, object]
    facts: list[str]
    layers: list[Literal["cells", "tries", "shells", "chambers", "textures", "ice"]]


def write_worlds(path: StrPath, worlds: Sequence[World], durable: bool = True) -> None:
    records = []
    parts: dict[str, list[np.ndarray]] = {name: [] for name in LAYERS}
    for world in worlds:
        layers = [name for name in LAYERS if getattr(world, name).any()]
        for name in layers:
            parts[name].append(getattr(world, name).ravel())
        extra = {"certificate": world.certificate, "facts": list(world.facts), "layers": layers}
        records.append(world.scalars() | extra)
    arrays = {name: np.concatenate(part) for name, part in parts.items() if part}
    write_container(path, "bank", FORMAT, records, arrays, durable)


def read_worlds(path: StrPath) -> list[World]:
    _, records, arrays = read_container(path, "bank", FORMAT)
    try:
        return [_take_world(record, arrays) for record in msgspec.convert(records, list[_Record])]
    except (KeyError, ValueError, OverflowError, msgspec.ValidationError) as error:
        raise FormatError(f"{path} is damaged: a world is malformed ({error!r})") from error


def _take_world(record: _Record, arrays: dict[str, np.ndarray]) -> World:
    """The world of `record`, whose layers are taken off the front of `arrays`."""
    surface = Surface(record.base, *record.size)
    layers = dict.fromkeys(LAYERS, np.zeros(surface.shape, bool))
    for name in layers.keys() & record.layers:
        flat, cells = arrays[name].ravel(), surface.width * surface.height
        layers[name], arrays[name] = flat[:cells].reshape(surface.shape), flat[cells:]
    world = World(
        surface=surface,
        cells=layers["cells"],
        start=record.start,
        goal=record.goal,
        tries=layers["tries"],
        shells=layers["shells"],
        chambers=layers["chambers"],
        textures=layers["textures"],
        ice=layers["ice"],
        wormholes=record.wormholes,
        clowns=record.clowns,
        scenario=record.scenario,
        boat=record.boat,
        pinned_horizon=record.pinned_horizon,
    )
    return with_certificate(world, record.certificate, record.facts)
