"""Worlds typed as text, one glyph a cell."""

import re
from pathlib import Path

import numpy as np

from topojax import checks
from topojax.io.text import read_text
from topojax.worlds.certificate import certify
from topojax.worlds.codes import Cell
from topojax.worlds.data import Position, WorldData, WorldT
from topojax.worlds.surface import GLUINGS, MAX_SIDE, MIN_SIDE, Surface

GLYPHS = {  # by cell type, as in TopoGym's text rendering
    Cell.EMPTY: "·",
    Cell.WALL: "#",
    Cell.HOLE: "O",
    Cell.DOOR: "/",
    Cell.GOAL: "G",
    Cell.HAZARD: "!",
    Cell.WORMHOLE: "*",
}
AGENT = "@"  # in a map, the start
_BUMP_DOORS = "123456789"  # the digit is the number of bumps
_WORMHOLES = "*abcdef"  # equal glyphs pair up in reading order
_CELLS = {
    **{glyph: cell for cell, glyph in GLYPHS.items()},
    **dict.fromkeys("." + AGENT, Cell.EMPTY),
    **dict.fromkeys(_BUMP_DOORS, Cell.DOOR),
    **dict.fromkeys(_WORMHOLES, Cell.WORMHOLE),
}
_UNKNOWN = re.compile(f"[^{re.escape(''.join(_CELLS))}]")
_LEGEND = (
    ". or · floor, # wall, O hole, / door, 1-9 bump door, ! hazard, * or a-f wormhole, G goal,"
    " @ start"
)
_MAX_BYTES = 8 * MAX_SIDE**2


def format_map(world: WorldData) -> str:
    """The world as a map. Textures, seasons, clowns and the pairing of wormholes are left out."""
    glyphs = np.array([GLYPHS[cell] for cell in range(len(GLYPHS))])[world.cells]
    bump = world.tries > 0
    glyphs[bump] = np.minimum(world.tries[bump], 9).astype(str)
    glyphs[world.start[::-1]] = AGENT
    return "\n".join("".join(row) for row in glyphs.tolist())


def read_map(kind: type[WorldT], path: Path, base: str) -> WorldT:
    """The certified world, of the class `kind`, that a map file draws on the surface `base`."""
    text = read_text(path, "a map", _MAX_BYTES)
    try:
        return parse_map(kind, text, base)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_map(kind: type[WorldT], text: str, base: str) -> WorldT:
    """The certified world, of the class `kind`, that `text` draws on the surface `base`."""
    base = checks.choice("base", base, GLUINGS)
    if not isinstance(text, str):
        raise ValueError(f"a map is a string, got {type(text).__name__}; decode or read it first")
    grid = _Grid(text)
    surface = Surface(base, *grid.glyphs.shape[::-1])
    start, goal = grid.only(AGENT, "start"), grid.only(GLYPHS[Cell.GOAL], "goal")
    if start is None:
        raise ValueError(f"the map has no start; mark one cell with {AGENT!r}")
    cells, tries = np.zeros((2, *surface.shape), np.uint8)
    for glyph in np.unique(grid.glyphs).tolist():
        here = grid.glyphs == glyph
        cells[here], tries[here] = _CELLS[glyph], _BUMP_DOORS.find(glyph) + 1
    links = grid.wormholes()
    return drawn_world(kind, surface, cells, start=start, goal=goal, tries=tries, wormholes=links)


def drawn_world(
    kind: type[WorldT],
    surface: Surface,
    cells: np.ndarray,
    *,
    start: Position,
    goal: Position | None,
    tries: np.ndarray,
    wormholes: tuple[tuple[Position, Position], ...],
) -> WorldT:
    """The certified world of a map's content. Its chambers and shells are inferred."""
    chambers, shells = _rooms(surface, cells, start)
    return certify(
        kind(
            surface,
            cells,
            start,
            goal,
            tries=tries,
            shells=shells,
            chambers=chambers,
            wormholes=wormholes,
            facts={"style": "map"},
        )
    )


class _Grid:
    """A map's glyphs as an (H, W) array, which remembers where in the text they stood."""

    def __init__(self, text: str) -> None:
        lines = [line.rstrip() for line in re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))]
        filled = [number for number, line in enumerate(lines) if line]
        if not filled:
            raise ValueError(f"the map is empty; draw it with {_LEGEND}")
        self.top, rows = filled[0], lines[filled[0] : filled[-1] + 1]
        self.left = min(len(row) - len(row.lstrip()) for row in rows if row)
        rows = [row[self.left :] for row in rows]
        width = len(rows[0])
        for y, row in enumerate(rows):
            if strange := _UNKNOWN.search(row):
                problem = f"unknown glyph {strange.group()!r}; use {_LEGEND}"
                raise self.error((strange.start(), y), problem)
            if len(row) != width:
                problem = f"this row has {len(row)} cells, but the first has {width}"
                raise self.error((min(len(row), width), y), problem)
        if not MIN_SIDE <= min(width, len(rows)) <= max(width, len(rows)) <= MAX_SIDE:
            raise ValueError(
                f"the map is {width}×{len(rows)}; each side must be from {MIN_SIDE} to {MAX_SIDE}"
            )
        self.glyphs = np.array(rows).view("U1").reshape(len(rows), width)

    def where(self, position: Position) -> str:
        return f"line {self.top + position[1] + 1}, column {self.left + position[0] + 1}"

    def error(self, position: Position, problem: str) -> ValueError:
        return ValueError(f"{self.where(position)}: {problem}")

    def find(self, glyph: str) -> list[Position]:
        return [(x, y) for y, x in np.argwhere(self.glyphs == glyph).tolist()]

    def only(self, glyph: str, meaning: str) -> Position | None:
        found = self.find(glyph)
        if len(found) > 1:
            problem = f"a second {meaning} {glyph!r}; the first is at {self.where(found[0])}"
            raise self.error(found[1], problem)
        return found[0] if found else None

    def wormholes(self) -> tuple[tuple[Position, Position], ...]:
        links: list[tuple[Position, Position]] = []
        for glyph in _WORMHOLES:
            ends = self.find(glyph)
            if len(ends) % 2:
                raise self.error(ends[-1], f"the wormhole {glyph!r} has no other end; add one")
            links += [(end, ends[k ^ 1]) for k, end in enumerate(ends)]
        return tuple(sorted(links))


def _rooms(surface: Surface, cells: np.ndarray, start: Position) -> tuple[np.ndarray, np.ndarray]:
    """Chamber labels and shell cells, which a map leaves us to infer.

    With doors shut, the outside is whatever touches an unglued edge, or else holds the start. Any
    other region behind a door is a chamber, and a free-standing wall with such a door is a shell.
    """
    doors, walls = cells == Cell.DOOR, cells == Cell.WALL
    count, regions = surface.components(~doors & ~walls & (cells != Cell.HOLE))
    rim = (surface.neighbours < 0).any(axis=1).reshape(surface.shape)
    beside = np.append(regions, np.int32(0))[surface.neighbours[doors.ravel()]]  # (doors, 4)
    inner = np.zeros(count + 1, bool)
    inner[beside] = True
    inner[regions[rim] if regions[rim].any() else regions[start[::-1]]] = False
    inner[0] = False
    if inner.sum() > np.iinfo(np.uint16).max:
        raise ValueError(f"the map has {inner.sum()} chambers; the most is 65535")

    _, pieces = surface.components(walls | doors)
    with_door = np.setdiff1d(pieces[doors][inner[beside].any(axis=1)], pieces[rim])
    return (np.cumsum(inner) * inner)[regions], walls & np.isin(pieces, with_door)
