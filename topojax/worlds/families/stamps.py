"""Features as small arrays of roles. Each is one disc, with no corner-only contact in it."""

import functools
import math

import numpy as np
from scipy import ndimage

from topojax.worlds.codes import STRIDES
from topojax.worlds.config import Config
from topojax.worlds.families.draft import Draft, Redraw, Role

OUTLINES = ("square", "circle", "triangle", "star")


@functools.lru_cache(maxsize=64)
def outline(shape: str, side: int) -> np.ndarray:
    """(h, w) bool: a filled shape whose area is about that of a square of this side."""
    if shape == "square":
        return np.ones((side, side), bool)
    if shape == "triangle":
        leg = np.arange(math.isqrt(2 * side**2) + 1)
        return leg[:, None] + leg < len(leg)
    if shape == "star":
        block = max(3, (math.isqrt(4 * side**2 // 5) + 1) // 2)
        arm = np.arange(3 * block) // block == 1
        return arm[:, None] | arm
    limit = 113 * side**2 // 355  # the radius squared, with 355/113 for π
    radius = math.isqrt(limit - 1)  # so that each side has a flat stretch for a door
    squares = np.arange(-radius, radius + 1) ** 2
    return squares[:, None] + squares <= limit


@functools.lru_cache(maxsize=64)
def ring(shape: str, side: int) -> tuple[np.ndarray, list[tuple[int, int, int]]]:
    """A doorless room, and the (x, y, outward heading) of each wall cell that can be a door."""
    filled = outline(shape, side)
    interior = ndimage.binary_erosion(filled, np.ones((3, 3)))
    inner, outer = np.pad(interior, 1), np.pad(~filled, 1, constant_values=True)
    sites = []
    for heading, (dx, dy) in enumerate(STRIDES):
        through = np.roll(inner, (dy, dx), (0, 1)) & np.roll(outer, (-dy, -dx), (0, 1))
        sites += [(x, y, heading) for y, x in np.argwhere(through[1:-1, 1:-1]).tolist()]
    stamp = np.where(interior, Role.INTERIOR, filled * Role.SHELL).astype(np.uint8)
    return stamp, sites


def outermost(sites: list[tuple[int, int, int]], side: int) -> list[tuple[int, int, int]]:
    """The sites on a room's bounding box. A passage from a recess could run into its own wall."""
    last = side - 1
    return [(x, y, h) for x, y, h in sites if (y == 0, x == last, y == last, x == 0)[h]]


def room_sides(config: Config, decoy: bool) -> tuple[int, int]:
    """The lowest and highest side of a chamber or a decoy."""
    side = (decoy and config.decoy_side) or config.chamber_side
    return (side, side) if side else config.chamber_size


def _length(draft: Draft, low: int, high: int) -> int:
    """A length from `low` to `high`, leaving out those that the world is too narrow for."""
    return draft.rng.between(low, max(low, min(high, draft.width - 2, draft.height - 2)))


def _shape_and_side(draft: Draft, decoy: bool) -> tuple[str, int]:
    shape = draft.config.decoy_shape if decoy else draft.config.chamber_shape
    shape = draft.rng.pick(OUTLINES) if shape == "mixed" else shape
    return shape, _length(draft, *room_sides(draft.config, decoy))


def decoy(draft: Draft) -> np.ndarray:
    return outline(*_shape_and_side(draft, decoy=True)) * np.uint8(Role.WALL)


def chamber(draft: Draft, side: int | None = None) -> np.ndarray:
    """A room with its doors, and the walls that flank a passage out from each."""
    stamp, sites = ring("square", side) if side else ring(*_shape_and_side(draft, decoy=False))
    length = draft.config.door_corridor_len
    sites = outermost(sites, len(stamp)) if length else sites
    stamp = np.pad(stamp, length) if length else stamp.copy()
    for _ in range(draft.config.doors_per_chamber):
        if not sites:
            raise Redraw(f"a chamber had no room for {draft.config.doors_per_chamber} doors")
        x, y, heading = draft.rng.pick(sites)
        sites = [site for site in sites if max(abs(site[0] - x), abs(site[1] - y)) > 1]
        x, y, (dx, dy) = x + length, y + length, STRIDES[heading]
        stamp[y, x] = draft.door_role
        if length:
            out, flank = np.arange(1, length + 1)[:, None], np.array([1, -1])
            stamp[y + out * dy + flank * dx, x + out * dx + flank * dy] = Role.SHELL
    return stamp[ndimage.find_objects(np.minimum(stamp, 1))[0]] if length else stamp


def diamond(radius: int) -> np.ndarray:
    steps = abs(np.arange(-radius, radius + 1))
    return steps[:, None] + steps <= radius


def hole(draft: Draft) -> np.ndarray:
    config, rng = draft.config, draft.rng
    shape, size = rng.pick(config.hole_shapes), _length(draft, *config.hole_size)
    if shape == "rect":
        mask = np.ones((size, _length(draft, *config.hole_size)), bool)
    elif shape == "disc":
        mask = diamond(size // 2)
    elif shape == "plus":
        arm = np.arange(size // 2 * 2 + 1) == size // 2
        mask = arm[:, None] | arm
    else:  # rows that all cross one column enclose nothing
        columns, spine = np.arange(size), rng.below(size)
        first, last = rng.integers(0, spine, size), rng.integers(spine, size - 1, size)
        mask = (first[:, None] <= columns) & (columns <= last[:, None])
        mask = mask[:, first.min() : last.max() + 1]
    return mask * np.uint8(Role.HOLE)
