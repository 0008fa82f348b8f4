"""The picture of one cell, for every cell type and texture."""

import functools

import numpy as np
from PIL import Image, ImageDraw

_SIDE = 48  # tiles are drawn this large, then scaled
Colour = tuple[int, int, int]
Mark = tuple[str, tuple[int, ...], Colour]  # a shape of ImageDraw, its points, its colour

_FLOOR: Colour = (238, 236, 228)
_WALL: Colour = (58, 63, 78)
_WATER: Colour = (66, 138, 196)
_WOOD: Colour = (168, 116, 62)


def _bars(colour: Colour, upright: bool, *places: int) -> list[Mark]:
    boxes = [(at, 0, at + 4, 47) if upright else (0, at, 47, at + 4) for at in places]
    return [("rectangle", box, colour) for box in boxes]


def _waves(colour: Colour) -> list[Mark]:
    return [("line", (x, y, x + 7, y - 4, x + 14, y), colour) for x, y in ((6, 16), (26, 36))]


_DESIGNS: dict[str, tuple[Colour, list[Mark]]] = {
    "floor": (_FLOOR, []),
    "wall": (_WALL, []),
    "hole": (_FLOOR, [("rectangle", (2, 2, 45, 45), (126, 160, 168))]),
    "door": ((226, 170, 84), [("rectangle", (12, 12, 35, 35), (250, 226, 176))]),
    "hidden door": (_WALL, [("rectangle", (12, 12, 35, 35), (226, 170, 84))]),
    "goal": ((24, 150, 84), [("polygon", (24, 6, 42, 24, 24, 42, 6, 24), (255, 224, 80))]),
    "hazard": ((150, 30, 36), [("polygon", (24, 10, 39, 38, 9, 38), (240, 110, 60))]),
    "wormhole": (
        (112, 62, 178),
        [("ellipse", (8, 8, 39, 39), (214, 180, 255)), ("ellipse", (16, 16, 31, 31), (40, 16, 80))],
    ),
    "ice": ((222, 240, 250), [("line", (8, 38, 22, 24, 26, 30, 40, 12), (188, 216, 234))]),
    "water": (_WATER, _waves((118, 178, 222))),
    "winter water": ((62, 100, 142), _waves((104, 140, 178))),
    "platform": ((186, 190, 198), [("rectangle", (4, 4, 43, 43), (206, 210, 216))]),
    "ladder": ((250, 236, 204), _bars(_WOOD, True, 6, 38) + _bars(_WOOD, False, 10, 34)),
    "bridge": ((208, 158, 96), _bars((120, 80, 40), True, 6, 22, 38)),
    "hallway": ((214, 186, 190), [("polygon", (24, 14, 34, 24, 24, 34, 14, 24), (196, 160, 168))]),
    "beside drop": ((244, 208, 88), [("line", (0, 47, 47, 0), (110, 90, 40))]),
    "ground": ((196, 216, 168), [("line", (14, 28, 18, 36, 23, 26), (166, 192, 136))]),
    "interior": ((240, 222, 190), [("rectangle", (0, 22, 47, 24), (224, 202, 164))]),
    "clown": (
        (236, 90, 170),
        [
            ("ellipse", (7, 7, 40, 40), (255, 255, 255)),
            ("ellipse", (18, 18, 29, 29), (224, 30, 30)),
        ],
    ),
}
TILES = {name: index for index, name in enumerate(_DESIGNS)}


@functools.lru_cache(maxsize=8)
def atlas(tile: int) -> np.ndarray:
    """(2, tiles, tile, tile, 3) uint8: every tile, in sight and dimmed."""
    pictures = []
    for ground, marks in _DESIGNS.values():
        image = Image.new("RGB", (_SIDE, _SIDE), ground)
        pen = ImageDraw.Draw(image)
        for shape, points, colour in marks:
            getattr(pen, shape)(points, fill=colour, **({"width": 4} if shape == "line" else {}))
        pictures.append(np.asarray(image.resize((tile, tile), Image.Resampling.BOX)))
    lit = np.array(pictures)
    return np.stack([lit, (lit * 0.72).astype(np.uint8)])
