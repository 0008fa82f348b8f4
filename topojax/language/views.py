"""A view as a grid of characters with a legend. No cell is lost, and nothing is added."""

import string
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from topojax.worlds.codes import Cell, Seen
from topojax.worlds.textmap import GLYPHS

AGENT = "^"


class Symbol(NamedTuple):
    glyph: str
    meaning: str


SYMBOLS = {  # by observed code
    Seen.EMPTY: Symbol(".", "floor"),
    Seen.WALL: Symbol(GLYPHS[Cell.WALL], "wall"),
    Seen.HOLE: Symbol(GLYPHS[Cell.HOLE], "hole, which blocks the way"),
    Seen.DOOR: Symbol(GLYPHS[Cell.DOOR], "open door"),
    Seen.GOAL: Symbol(GLYPHS[Cell.GOAL], "goal"),
    Seen.OUTSIDE: Symbol("X", "beyond the edge of the world"),
    Seen.UNSEEN: Symbol("?", "hidden"),
    Seen.HAZARD: Symbol(GLYPHS[Cell.HAZARD], "deadly drop"),
    Seen.WORMHOLE: Symbol(GLYPHS[Cell.WORMHOLE], "wormhole, which carries you elsewhere"),
}


def symbols_with(others: Iterable[tuple[int, Symbol]]) -> dict[int, Symbol]:
    """`SYMBOLS`, and those of other codes. A glyph that is taken or blank gives way to a letter."""
    symbols = dict(SYMBOLS)
    for code, (glyph, meaning) in (each for each in others if each[0] not in SYMBOLS):
        taken = {AGENT, " ", *(symbol.glyph for symbol in symbols.values())}
        free = (each for each in glyph + string.ascii_letters + string.digits if each not in taken)
        symbols[code] = Symbol(next(filter(str.isprintable, free)), meaning)
    return symbols


def write_view(view: np.ndarray, symbols: Mapping[int, Symbol]) -> str:
    """The `(n, n)` codes, a legend of those that are there, and the cell under the agent."""
    codes, centre = view.tolist(), len(view) // 2
    rows = [[symbols[code].glyph for code in row] for row in codes]
    rows[centre][centre] = AGENT
    shown = [" ".join(symbols[code]) for code in sorted(set().union(*codes))]
    legend = "; ".join([f"{AGENT} you", *shown])
    under = symbols[codes[centre][centre]].glyph
    return "\n".join([*map(" ".join, rows), f"Legend: {legend}", f"Under you: {under}"])
