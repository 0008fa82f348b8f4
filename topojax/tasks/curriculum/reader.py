"""Reading and checking a curriculum."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from topojax.core.environment import NO_LIMIT
from topojax.io.files import StrPath
from topojax.io.schema import Place, SchemaError, convert
from topojax.io.text import read_text
from topojax.tasks.curriculum.document import Document
from topojax.tasks.curriculum.types import Cell, Curriculum, Stage

VERSION = 1
MAX_BYTES = 256 * 1024
MAX_SIDE, MAX_STAGES, MAX_OBSTACLES = 128, 256, 512
LAST_EPISODE = NO_LIMIT - 1

_Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
# Pairs are lists, because msgspec crashes on a union of a fixed tuple and a constrained type.
_Sides = Annotated[list[_Side], Meta(min_length=2, max_length=2)]
_Cell = Annotated[list[int], Meta(min_length=2, max_length=2)]
_Cells = Annotated[list[_Cell], Meta(max_length=MAX_OBSTACLES)]
_Random = Annotated[str, Meta(pattern="(?i)^random$")]
_None = Annotated[str, Meta(pattern="(?i)^none$")]
_Reward = Annotated[float, Meta(ge=-1e9, le=1e9)]


class _CurriculumHeader(msgspec.Struct):
    version: Annotated[int, Meta(ge=1, le=NO_LIMIT)] = VERSION


class _Stage(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1)] = ""
    start_episode: Annotated[int, Meta(ge=0, le=LAST_EPISODE)] = -1  # left out
    goal: _Cell | _Random = "random"
    obstacles: _Cells | _None | None = None
    resample_prob: Annotated[float, Meta(ge=0, le=1)] = 0.0
    step_reward: _Reward = -0.01
    obstacle_reward: _Reward = -0.2
    goal_reward: _Reward = 1.0


class _CurriculumFile(_CurriculumHeader, forbid_unknown_fields=True):
    grid_size: _Side | _Sides = 7
    start: _Cell = msgspec.field(default_factory=lambda: [0, 0])
    max_steps: Annotated[int, Meta(ge=1, le=NO_LIMIT)] = 60
    stages: Annotated[list[object], Meta(max_length=MAX_STAGES)] | None = None


def load_curriculum(source: StrPath | Mapping[str, object] | None = None) -> Curriculum:
    """Read a curriculum, and check it.

    Args:
        source: the path of a YAML file, or a dict with the same keys. If left out, the bundled
            curriculum.

    Returns:
        A frozen value with `grid_size`, `start`, `max_steps` and `stages`, which the option
        `curriculum` of `topojax.make` takes.

    Raises:
        ValueError: the curriculum is faulty. The message gives the line, the key and the cause.
    """
    source = Path(__file__).with_name("default.yaml") if source is None else source
    if isinstance(source, Mapping):
        text, name = json.dumps(source, default=_plain), None
        if len(text) > MAX_BYTES:
            raise ValueError(f"curriculum: larger than {MAX_BYTES >> 10} KiB, the limit of one")
    elif isinstance(source, str | os.PathLike):
        text, name = read_text(Path(source).expanduser(), "a curriculum", MAX_BYTES), str(source)
    else:
        raise ValueError(f"curriculum must be the path of a YAML file or a dict, got {source!r}")
    document = Document(text, name, verbatim="name")
    try:
        return _curriculum(document.data)
    except SchemaError as error:
        raise document.located(error) from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise ValueError(f"curriculum: expected numbers, text, lists and dicts, got {value!r}")


def _curriculum(data: object) -> Curriculum:
    if convert(data, _CurriculumHeader).version > VERSION:
        raise SchemaError(["version"], f"this TopoJAX reads version {VERSION}; upgrade it")
    file = convert(data, _CurriculumFile)
    grid = _pair([file.grid_size] * 2 if isinstance(file.grid_size, int) else file.grid_size)
    if grid == (1, 1):
        raise SchemaError(["grid_size"], "one cell leaves no room for a goal")
    if not file.stages:
        raise SchemaError(["stages"], "no stages; list at least one")
    start = _pair(file.start)
    _claim(["start"], start, "the start", grid, {})
    stages: list[Stage] = []
    for index, given in enumerate(file.stages):  # one by one, so that an error has its line
        stages.append(_stage(convert(given, _Stage, ("stages", index)), stages, grid, start))
    return Curriculum(grid, start, file.max_steps, tuple(stages))


def _pair(numbers: list[int]) -> tuple[int, int]:
    return numbers[0], numbers[1]


def _stage(given: _Stage, earlier: list[Stage], grid: tuple[int, int], start: Cell) -> Stage:
    place, name = ("stages", len(earlier)), given.name or f"stage_{len(earlier)}"
    if name in (stage.name for stage in earlier):
        raise SchemaError([*place, "name"], f"two stages are named {name!r}; rename one")
    start_episode = _start_episode(place, given.start_episode, earlier)

    taken = {start: "the start"}
    goal = None if isinstance(given.goal, str) else _pair(given.goal)
    if goal is not None:
        _claim([*place, "goal"], goal, "the goal", grid, taken)
    obstacles = tuple(map(_pair, given.obstacles)) if isinstance(given.obstacles, list) else ()
    for index, cell in enumerate(obstacles):
        _claim([*place, "obstacles", index], cell, "an obstacle", grid, taken)
    moving = given.resample_prob > 0
    if obstacles and len(obstacles) > grid[0] * grid[1] - (3 if moving else 2):
        kept_free = "the start, the goal and the agent" if moving else "the start and the goal"
        raise SchemaError([*place, "obstacles"], f"too many to leave room for {kept_free}")
    rewards = given.step_reward, given.obstacle_reward, given.goal_reward
    return Stage(name, start_episode, goal, obstacles, given.resample_prob, *rewards)


def _start_episode(stage: Place, episode: int, earlier: list[Stage]) -> int:
    place = *stage, "start_episode"
    if not earlier:
        if episode > 0:
            raise SchemaError(place, f"the first stage must start at episode 0, got {episode}")
        return 0
    if episode < 0:
        raise SchemaError(stage, "'start_episode' is missing; only the first stage may omit it")
    if episode <= earlier[-1].start_episode:
        raise SchemaError(
            place,
            f"stages are out of order: {episode} is not after {earlier[-1].start_episode}, "
            f"where {earlier[-1].name!r} starts",
        )
    return episode


def _claim(
    place: Place, cell: Cell, use: str, grid: tuple[int, int], taken: dict[Cell, str]
) -> None:
    """Note the `use` of a cell, which must be on the grid and have no other."""
    if not (0 <= cell[0] < grid[0] and 0 <= cell[1] < grid[1]):
        raise SchemaError(
            place,
            f"{list(cell)} is off the {grid[0]}x{grid[1]} grid, "
            f"which runs from [0, 0] to {[grid[0] - 1, grid[1] - 1]}",
        )
    if cell in taken:
        raise SchemaError(place, f"{list(cell)} is already {taken[cell]}")
    taken[cell] = use
