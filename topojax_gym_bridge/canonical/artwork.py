"""The tiles of the goals, and of the ground that they stand on."""

import dataclasses

from topojax.paint.tiles import CELL_TILES, TEXTURE_TILES, Colour, Shape, Tile, floor
from topojax.worlds.codes import Cell, Texture
from topojax_gym_bridge.canonical.spec import GOAL_CATEGORIES

_DARK, _GOLD, _BROWN = (40, 36, 48), (240, 184, 24), (122, 70, 30)
GOAL_COLOURS: dict[str, Colour] = {
    "treasure": (24, 150, 84),
    "person": (30, 90, 210),
    "key": (200, 110, 10),
    "flag": (200, 30, 150),
    "lamp": (255, 226, 40),
    "bell": (0, 160, 170),
}
_GOAL_SHAPES: dict[str, tuple[Shape, ...]] = {
    "treasure": (
        ("rectangle", (4, 10, 43, 40), _BROWN),
        ("rectangle", (8, 14, 39, 36), GOAL_COLOURS["treasure"]),
        ("line", (4, 22, 43, 22), _GOLD),
        ("rectangle", (19, 19, 28, 30), _GOLD),
    ),
    "person": (
        ("polygon", (16, 18, 32, 18, 39, 45, 9, 45), GOAL_COLOURS["person"]),
        ("ellipse", (15, 2, 33, 20), (214, 150, 104)),
    ),
    "key": (
        ("ellipse", (2, 13, 23, 34), GOAL_COLOURS["key"]),
        ("ellipse", (9, 20, 16, 27), _DARK),
        ("rectangle", (21, 20, 45, 26), GOAL_COLOURS["key"]),
        ("rectangle", (31, 26, 35, 34), GOAL_COLOURS["key"]),
        ("rectangle", (41, 26, 45, 36), GOAL_COLOURS["key"]),
    ),
    "flag": (
        ("polygon", (12, 4, 44, 16, 12, 29), GOAL_COLOURS["flag"]),
        ("line", (10, 3, 10, 45), _DARK),
    ),
    "lamp": (
        ("line", (24, 22, 24, 42), _DARK),
        ("rectangle", (13, 40, 35, 45), _DARK),
        ("polygon", (14, 2, 34, 2, 44, 27, 4, 27), _DARK),
        ("polygon", (16, 5, 32, 5, 39, 24, 9, 24), GOAL_COLOURS["lamp"]),
    ),
    "bell": (
        ("ellipse", (19, 35, 29, 45), _DARK),
        ("ellipse", (12, 4, 36, 28), GOAL_COLOURS["bell"]),
        ("polygon", (12, 16, 36, 16, 43, 38, 5, 38), GOAL_COLOURS["bell"]),
    ),
}
_CONFETTI = floor(
    (252, 214, 232),
    ("ellipse", (6, 8, 14, 16), (224, 30, 30)),
    ("ellipse", (31, 14, 39, 22), (30, 90, 210)),
    ("ellipse", (16, 32, 24, 40), _GOLD),
)
FLOORS = TEXTURE_TILES | {Texture.CLOWN: _CONFETTI}  # a later one covers an earlier one


def floor_tiles() -> list[Tile]:
    """Bare floor and then `FLOORS`: first empty, and then with a goal of each category."""
    floors = [CELL_TILES[Cell.EMPTY], *FLOORS.values()]
    return [
        dataclasses.replace(tile, shapes=(*tile.shapes, *shapes))
        for shapes in ((), *map(_GOAL_SHAPES.__getitem__, GOAL_CATEGORIES))
        for tile in floors
    ]
