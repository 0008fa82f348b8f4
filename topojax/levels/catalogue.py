"""The samplers that have names. Their fields are checked once, on the host."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence

from topojax import checks
from topojax.core.inputs import is_traced
from topojax.core.types import Key
from topojax.levels.boxes import Scatter, capacity
from topojax.levels.chambers import Chambers
from topojax.levels.corridor import Corridor
from topojax.levels.design import Design, Size
from topojax.levels.family import FamilySampler, Limits, read_span
from topojax.levels.level import MAX_SIDE, SURFACES, Level
from topojax.levels.maze import Maze, lattice
from topojax.levels.nested import Nested
from topojax.levels.samplers import Count, Sampler, as_sampler, mixture
from topojax.levels.spec import LevelSpec
from topojax.levels.validity import MAX_ROWS, MAX_TRIES
from topojax.worlds.families.stamps import OUTLINES
from topojax.worlds.surface import parse_size

_ANY_COUNT = MAX_SIDE**2
_MAXIMA = {"nested_depth": "max_depth", "door_corridor_len": "max_corridor_len"}
_LEAST_MIXED = 13  # the largest of its rooms, with a passage and a cell on each side


class _Fields:
    """The fields given for one sampler. Each is read once, so any that is left is unknown."""

    def __init__(self, name: str, given: Mapping[str, object], size: int, base: str) -> None:
        self._name, self._given, self._known = name, given, list[str]()
        self._counts: dict[str, Count] = {}
        self.limits: dict[str, Limits] = {}
        self.extent = parse_size(self.get("size", size))
        for length in self.extent:
            checks.integer("the size of a level", length, 5, MAX_SIDE)
        self.where = f"{self.extent[0]}×{self.extent[1]}"
        bases = SURFACES if (chosen := self.get("base", base)) == "all" else chosen
        listed = bases if isinstance(bases, list | tuple) and bases else [bases]
        self.surfaces = tuple(SURFACES.index(checks.choice("base", b, SURFACES)) for b in listed)

    def get(self, name: str, default: object = None) -> object:
        self._known.append(name)
        return default if self._given.get(name) is None else self._given[name]

    def integer(self, name: str, default: int, least: int) -> int:
        return checks.integer(name, self.get(name, default), least, MAX_SIDE)

    def count(self, name: str, default: int | None = None, least: int = 0) -> int:
        """Note a count, and return its maximum. One with no default is 0, and left out if unset."""
        field = _MAXIMA.get(name, f"max_{name.removeprefix('n_')}")
        value, most = self.get(name, default), self.get(field)
        if value is None and most is None:
            return 0
        self._counts[name] = value = 0 if value is None else value  # type: ignore[assignment]
        if most is None and is_traced(value):
            raise ValueError(f"{name} is traced, so it needs a static maximum; give {field} too")
        if most is None:
            most = read_span(name, value, Limits(least, _ANY_COUNT, field))[1]
        self.limits[name] = Limits(least, checks.integer(field, most, least, _ANY_COUNT), field)
        return self.limits[name].most

    def require_known(self) -> None:
        for name in self._given:
            checks.choice(f"field of {self._name!r}", name, self._known)

    def sampler(self, design: Design, **mechanics: int) -> FamilySampler:
        spec = LevelSpec(self.extent, **mechanics)  # type: ignore[arg-type]
        blank = FamilySampler({}, spec, self.surfaces, design, tuple(self.limits.items()))
        return blank.replace(**self._counts)


def sampler(
    name: str | Callable[[Key], Level],
    *,
    size: int | tuple[int, int] | None = None,
    base: str | Sequence[str] | None = None,
    **fields: Count | str,
) -> Sampler:
    """Make a sampler of levels, for `topojax.make` or to call with a key.

    A count is an integer, or `(lowest, highest)` to draw one for every level. It can later be
    raised as far as its static maximum, which a field such as `max_decoys` sets.

    Args:
        name: "chambers", "maze", "scatter", "nested", "corridor", or "mixed" for all of them. Or
            any pure function from a key to a `Level`, which takes no other arguments here.
        size: one side, or `(w, h)`; each from 5 to 256. It is 25 by default. For "mixed" it is the
            largest, and 50 by default.
        base: the name of a surface; or several names, or "all", to draw one for every level. It is
            "square" by default, and "all" for "mixed".
        **fields: the family's counts, their maxima and its other fields, as the page on levels
            lists them.

    Returns:
        The sampler. Fields that cannot fit are refused here, with the cause.
    """
    given = {n: value for n, value in {"size": size, "base": base}.items() if value is not None}
    if callable(name):
        if given or fields:
            names = ", ".join(given | fields)
            raise ValueError(f"a function takes only a key; bind {names} with functools.partial")
        return as_sampler(name)
    if isinstance(name, Level):
        raise ValueError("to play one level again and again, pass `lambda key: level`")
    build = _FAMILIES[checks.choice("sampler", name, NAMES)]
    defaults = (50, "all") if name == "mixed" else (25, "square")
    return build(_Fields(name, given | fields, *defaults))


def _chambers(fields: _Fields) -> FamilySampler:
    chambers, decoys = fields.count("n_chambers", 1), fields.count("n_decoys", 1)
    hazards, pairs = fields.count("n_hazards"), fields.count("n_wormholes")
    fields.count("door_corridor_len")
    shape = checks.choice(
        "chamber_shape", fields.get("chamber_shape", "square"), (*OUTLINES, "mixed")
    )
    maxima = tuple((name, limits.most) for name, limits in fields.limits.items())
    tries, side = _door_tries(fields), fields.get("chamber_side")
    fields.require_known()
    least, extent, boxes = 3 if shape in ("square", "star") else 4, fields.extent, chambers + decoys
    sides = (
        range(5, least - 1, -1)
        if side is None
        else [checks.integer("chamber_side", side, least, min(extent) - 2)]
    )
    designs = [
        Chambers(s, OUTLINES if shape == "mixed" else (shape,), maxima, tries) for s in sides
    ]
    design = next((d for d in designs if capacity(extent, d.box) >= max(boxes, 1)), designs[-1])
    _require_room(fields, max(boxes, 1), "chambers and decoys", design.box)
    if hazards + 2 * pairs > (room := design.room_for_spots(extent)):
        raise ValueError(
            f"{hazards} hazards and {pairs} pairs of wormholes may not fit in {fields.where}, "
            f"which is sure of room for {room} such cells; use a larger size, or fewer of them"
        )
    checks.integer("the number of bump doors", design.bump_doors, 0, MAX_ROWS)
    checks.integer("max_wormholes", pairs, 0, MAX_ROWS)
    return fields.sampler(
        design, hazards=hazards > 0, bump_doors=design.bump_doors, wormholes=pairs
    )


def _door_tries(fields: _Fields) -> tuple[int, int]:
    tries = fields.get("door_tries")
    kind = fields.get("door_kind", "open" if tries is None else "bump")
    if checks.choice("door_kind", kind, ("open", "bump")) == "open":
        if tries is not None:
            raise ValueError("door_tries are those of bump doors; leave out door_kind='open'")
        return 0, 0
    if is_traced(tries):
        raise ValueError("door_tries cannot be traced; give an integer or (lowest, highest)")
    span = read_span("door_tries", (1, 4) if tries is None else tries, Limits(0, _ANY_COUNT, ""))
    # A horizon counts no bumps. It leaves the least time where the route is three actions long.
    if span[1] > (most := min(max(10, 6 * max(fields.extent) // 5) - 5, MAX_TRIES)):
        raise ValueError(
            f"door_tries={span[1]} may not fit the horizon of a level of {fields.where}, which is "
            f"sure of time for {most}"
        )
    return int(span[0]), int(span[1])


def _maze(fields: _Fields) -> FamilySampler:
    loops, (columns, rows) = fields.count("n_loops", 0), lattice(fields.extent)
    fields.require_known()
    if loops > (room := (columns - 1) * (rows - 1)):
        raise ValueError(f"a maze of {fields.where} has room for {room} loops, not {loops}")
    return fields.sampler(Maze(loops))


def _scatter(fields: _Fields) -> FamilySampler:
    side = checks.integer(
        "obstacle_side", fields.get("obstacle_side", 2), 1, min(fields.extent) - 2
    )
    most = fields.count("n_obstacles", max(1, capacity(fields.extent, side) // 2))
    fields.require_known()
    _require_room(fields, most, "obstacles", side)
    return fields.sampler(Scatter(side, max(most, 1)))


def _nested(fields: _Fields) -> FamilySampler:
    depth, spacing = fields.count("nested_depth", 1), fields.integer("shell_spacing", 2, 1)
    rings, room = 2 * depth * (spacing + 1), min(fields.extent) - 2
    side = fields.integer("chamber_side", min(5, max(3, room - rings)), 3)
    fields.require_known()
    if side + rings > room:
        raise ValueError(
            f"{depth} rings, {spacing} cells apart, round a chamber of side {side} need a size of "
            f"{side + rings + 2}, and do not fit in {fields.where}; use a larger size, or lower "
            "nested_depth or shell_spacing"
        )
    return fields.sampler(Nested(side, spacing, depth))


def _corridor(fields: _Fields) -> FamilySampler:
    rooms, length = fields.count("rooms", 6, least=1), fields.integer("corridor_len", 3, 1)

    def room_for(side: int) -> int:
        return int(math.prod(Corridor(side, length, rooms).lattice(fields.extent)))

    side = fields.integer("chamber_side", next((s for s in (5, 4) if room_for(s) >= rooms), 3), 2)
    fields.require_known()
    if rooms > room_for(side):
        raise ValueError(
            f"{rooms} rooms of side {side} with corridor_len={length} do not fit in "
            f"{fields.where}, which holds {room_for(side)}; use a larger size, or lower rooms or "
            "chamber_side"
        )
    checks.integer("max_rooms", rooms, 1, MAX_ROWS)
    return fields.sampler(Corridor(side, length, rooms))


def _mixed(fields: _Fields) -> Sampler:
    """Each family at the largest size, with as much as a smaller level has room for."""
    extent = fields.extent
    checks.integer("the size of mixed levels", min(extent), _LEAST_MIXED)
    least = fields.get("min_size", min(15, *extent))
    least = checks.integer("min_size", least, _LEAST_MIXED, min(extent))
    fields.require_known()

    def part(design: Design, spec: LevelSpec | None = None, **spans: Size) -> FamilySampler:
        limits = tuple((name, Limits(*span, "")) for name, span in spans.items())
        spec = dataclasses.replace(spec or LevelSpec(extent), padded=True)
        return FamilySampler({}, spec, fields.surfaces, design, limits, least).replace(**spans)

    spans = {"n_chambers": (1, 3), "n_decoys": (0, 3), "door_corridor_len": (0, 2)}
    spans |= {"n_hazards": (0, 6), "n_wormholes": (0, 2)}
    maxima = tuple((name, span[1]) for name, span in spans.items())
    chambers = Chambers(5, OUTLINES, maxima, tries=(0, 3), anywhere=0.25)
    mechanics = LevelSpec(extent, hazards=True, bump_doors=3, wormholes=2)
    parts = [
        part(chambers, mechanics, **spans),
        part(Maze(4, widest=12), n_loops=(0, 4)),
        part(Scatter(4, 16), n_obstacles=(1, 16)),
        part(Nested(5, 2, 3), nested_depth=(1, 3)),
        part(Corridor(4, 3, 8), rooms=(2, 8)),
    ]
    return mixture(parts, [2, 1, 1, 1, 1])


def _require_room(fields: _Fields, count: int, what: str, side: int) -> None:
    if count > (room := capacity(fields.extent, side)):
        raise ValueError(
            f"{count} {what} of side {side} do not fit in {fields.where}, which holds {room}; use "
            "a larger size, or fewer of them"
        )


_FAMILIES: dict[str, Callable[[_Fields], Sampler]] = {
    "chambers": _chambers,
    "maze": _maze,
    "scatter": _scatter,
    "nested": _nested,
    "corridor": _corridor,
    "mixed": _mixed,
}
NAMES = tuple(_FAMILIES)
