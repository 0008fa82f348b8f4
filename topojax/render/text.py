"""A world as text, in the glyphs that maps are typed in."""

from collections.abc import Sequence

import numpy as np

from topojax.render.scene import shown_cells
from topojax.worlds.codes import Cell
from topojax.worlds.surface import FLIP, WALL, WRAP
from topojax.worlds.textmap import AGENT, GLYPHS
from topojax.worlds.world import Position, World

CLOWN = "C"


def draw_text(
    world: World,
    agent: tuple[int, int, int] | None = None,
    *,
    cells: np.ndarray | None = None,
    visible: np.ndarray | None = None,
    clowns: Sequence[Position] = (),
    winter: bool = False,
    reveal_hidden: bool = False,
) -> str:
    """One line for each row. It takes the scene of `draw`, but shows neither dimming nor season.

    With `reveal_hidden`, a shut bump door is the digit of its tries.
    """
    cells = shown_cells(world) if cells is None else cells
    glyphs = np.array([GLYPHS[cell] for cell in range(len(GLYPHS))])[cells]
    if reveal_hidden:
        shut = (world.tries > 0) & (cells == Cell.WALL)
        glyphs[shut] = np.minimum(world.tries[shut], 9).astype(str)
    for x, y in clowns:
        glyphs[y, x] = CLOWN
    if agent is not None:
        glyphs[agent[1], agent[0]] = AGENT
    return "\n".join("".join(row) for row in glyphs.tolist())


def with_seams(text: str, world: World) -> str:
    """`text` in a frame whose glued edges are arrows, opposed across a flip."""
    x_rule, y_rule = world.surface.rules
    left, right = {WALL: ("│", "│"), WRAP: ("↑", "↑"), FLIP: ("↑", "↓")}[x_rule]
    top, bottom = {WALL: ("─", "─"), WRAP: ("→", "→"), FLIP: ("→", "←")}[y_rule]
    width = world.size[0]
    rows = [left + row + right for row in text.split("\n")]
    return "\n".join([f"┌{top * width}┐", *rows, f"└{bottom * width}┘"])
