"""Multi-area worlds as JSON."""

import json

import msgspec

from topojax import checks
from topojax.io import files
from topojax.io.files import StrPath
from topojax.io.schema import convert, read_json
from topojax.tasks.multi_area.builder import GridWorld
from topojax.tasks.multi_area.layout import AgentCells, Move, WorldSnapshot

FORMAT, VERSION = "topojax-multi-area", 1
MAX_BYTES = 128 * 2**20

_Cell = tuple[int | str, int, int]  # area, x, y


class _Area(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None
    shape: tuple[int, int]
    altitude: list[list[float]]


class _Path(msgspec.Struct, forbid_unknown_fields=True):
    source: _Cell
    target: _Cell
    action: Move | int | None


class _Object(msgspec.Struct, forbid_unknown_fields=True):
    coord: _Cell
    reward: float
    prob: float
    punish: float


class _Agent(msgspec.Struct, forbid_unknown_fields=True):
    current: _Cell
    init: _Cell


class _World(msgspec.Struct, forbid_unknown_fields=True):
    areas: list[_Area]
    paths: list[_Path]
    objects: list[_Object]
    blocked: list[_Cell]
    agent: _Agent | None
    time: int


class _WorldHeader(msgspec.Struct):
    format: str
    version: float


class _WorldFile(_WorldHeader, forbid_unknown_fields=True):
    world: _World
    checkpoint: _World | None


def save_env(world: GridWorld, path: StrPath) -> None:
    """Write a world as JSON, atomically, with its agent, time and checkpoint.

    Args:
        world: the world. Its random generator is not saved.
        path: the file.
    """
    if not isinstance(world, GridWorld):
        raise ValueError(f"save_env takes a GridWorld and then a path, got {world!r} first")
    checkpoint = world._checkpoint and _encode(world._checkpoint)
    content = _WorldFile(FORMAT, VERSION, _encode(world._snapshot()), checkpoint)
    files.write_text(path, json.dumps(msgspec.to_builtins(content)) + "\n")


def load_env(path: StrPath, *, seed: int | None = None) -> GridWorld:
    """Read what `save_env` wrote. Everything in it passes the checks of the builder.

    Args:
        path: the file.
        seed: seeds the objects' draws in `GridWorld.step`.

    Returns:
        The world, with its agent, time and checkpoint.
    """
    world = GridWorld(seed=seed)
    content = read_json(path, "a multi-area world", MAX_BYTES)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a multi-area world; write one with save_env")
    try:
        if (version := convert(content, _WorldHeader).version) != VERSION:
            fix = "; upgrade it" * (version > VERSION)
            raise ValueError(f"it has version {version:g}, and this TopoJAX reads {VERSION}{fix}")
        file = convert(content, _WorldFile)
        world._layout, world._agent, world._time = _decode(file.world)
        world._checkpoint = _decode(file.checkpoint) if file.checkpoint else None
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
    return world


def _encode(snapshot: WorldSnapshot) -> _World:
    layout, agent, time = snapshot
    return _World(
        areas=[_Area(name, heights.shape, heights.tolist()) for name, heights in layout.areas],
        paths=[_Path(*path) for path in layout.paths],
        objects=[_Object(cell, *item) for cell, item in layout.objects.items()],
        blocked=sorted(layout.blocked),
        agent=agent and _Agent(*agent),
        time=time,
    )


def _decode(saved: _World) -> WorldSnapshot:
    if not saved.areas:
        raise ValueError("'areas' is empty; the first is the origin")
    origin, *others = saved.areas
    world = GridWorld(origin.shape)
    world.set_area_name(0, origin.name or "")
    world.set_altitude(0, origin.altitude)
    for area in others:
        world.set_altitude(world.add_area(area.shape, area.name), area.altitude)
    for path in saved.paths:
        world.add_path(path.source, path.target, path.action)
    for item in saved.objects:
        world.add_object(item.coord, item.reward, item.prob, item.punish)
    cell = world._layout.cell
    world._edit(blocked=frozenset(map(cell, saved.blocked)))
    agent = AgentCells(cell(saved.agent.current), cell(saved.agent.init)) if saved.agent else None
    return WorldSnapshot(world._layout, agent, checks.integer("time", saved.time))
