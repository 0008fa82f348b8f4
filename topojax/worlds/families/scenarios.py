"""The Texture scenarios on dry land."""

import numpy as np
from scipy import ndimage

from topojax.worlds.codes import Texture
from topojax.worlds.families import carved, rooms, stamps
from topojax.worlds.families.draft import Draft, Redraw, Role
from topojax.worlds.families.placement import Placer, on_circle
from topojax.worlds.world import ClownTroupe, Position

_AROUND = np.ones((3, 3), bool)


def _furnish(draft: Draft) -> None:
    """The textures that every floor, door, interior and edge of a drop carries."""
    hazards = draft.roles == Role.HAZARD
    draft.texture(draft.free, Texture.GROUND)
    draft.texture(draft.doors, Texture.DOOR)
    draft.texture(draft.chambers > 0, Texture.INTERIOR)
    if hazards.any():
        draft.texture(ndimage.binary_dilation(hazards) & draft.free & ~hazards, Texture.BESIDE_DROP)


def ladders(draft: Draft) -> None:
    """Platforms joined by bridges and ladders, crossed from the bottom right to the top left."""
    parts = carved.carve_rooms(draft)
    for part, slot in enumerate((Texture.PLATFORM, Texture.BRIDGE, Texture.LADDER), 1):
        draft.texture(parts == part, slot)
    platforms, last = ndimage.label(parts == 1)  # numbered in reading order
    draft.start, draft.goal = (draft.rng.position(platforms == k) for k in (last, 1))


def bank_robber(draft: Draft) -> None:
    """Nested rings with marked hallways."""
    rooms.nested(draft)
    _furnish(draft)
    inner_doors = draft.doors & ~ndimage.binary_dilation(draft.outside)
    draft.texture((draft.roles == Role.HALLWAY) | inner_doors, Texture.HALLWAY)


def dont_fall(draft: Draft) -> None:
    """Twelve huts round a fatal pit."""
    rng, placer, centre = draft.rng, Placer(draft), draft.width // 2
    huts = []
    for hour in range(12):
        for _ in range(20):
            dx, dy = on_circle(rng.between(15, 17), 30 * hour + rng.between(-7, 7), 360)
            if placer.put(stamps.chamber(draft, 5), (centre + dx - 2, centre + dy - 2)):
                huts.append((centre + dx, centre + dy))
                break
        else:
            raise Redraw("there was no room for twelve huts")
    dxs, dys = draft.offsets((centre, centre))
    draft.roles[dxs**2 + dys**2 <= 10**2] = Role.HAZARD
    draft.place_start(dxs**2 + dys**2 > 20**2)
    draft.goal = rng.pick(huts)
    _furnish(draft)
    draft.textures[draft.roles == Role.HAZARD] = 0


def space_warp(draft: Draft) -> None:
    """The goal's room has no door. One wormhole leads there, from inside another room."""
    rng = draft.rng
    sealed, gate = (int(k) for k in rng.permutation(4)[:2])
    corners = [(x + rng.between(-2, 2), y + rng.between(-2, 2)) for y in (12, 36) for x in (12, 36)]
    vault = stamps.ring("square", 8)[0].copy()
    vault[vault == Role.SHELL] = Role.WALL
    for k, corner in enumerate(corners):
        draft.paint(vault if k == sealed else stamps.chamber(draft), corner)
    draft.goal = corners[sealed][0] + 6, corners[sealed][1] + 6

    vacant = draft.free & ~ndimage.binary_dilation(draft.doors, _AROUND)
    vacant[draft.goal[::-1]] = False
    vacant[1:] &= draft.free[:-1]  # an agent arrives facing up, and a turn would warp it back
    near, far = (rng.position(vacant & (draft.chambers == k + 1)) for k in (gate, sealed))
    mouths = _mouths(draft, vacant & draft.outside)
    draft.wormholes = [(near, far), *zip(mouths[::2], mouths[1::2], strict=False)]
    warps = np.zeros_like(vacant)
    x, y = np.reshape(draft.wormholes, (-1, 2)).T
    warps[y, x] = True
    draft.place_start(~warps)
    _furnish(draft)
    draft.textures[warps] ^= (1 << Texture.GROUND) | (1 << Texture.WORMHOLE)


def _mouths(draft: Draft, vacant: np.ndarray) -> list[Position]:
    """In random order, a cell near each site of a lattice, `warp_sep` from the others."""
    reach, mouths = draft.config.warp_sep - 1, []
    for site in draft.rng.permutation(36).tolist():
        left, top = 2 + 8 * (site % 6), 2 + 8 * (site // 6)
        if (window := vacant[top : top + 5, left : left + 5]).any():
            dx, dy = draft.rng.position(window)
            x, y = left + dx, top + dy
            mouths.append((x, y))
            vacant[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1] = False
    if len(mouths) < 16:
        raise Redraw(f"there was no room for 16 wormholes at warp_sep={reach + 1}")
    return mouths


def clown_chase(draft: Draft) -> None:
    """The chamber on one side, and on the other the tents, where the clowns pay for company."""
    rng, placer = draft.rng, Placer(draft)
    tents = []
    mirrored = rng.below(2)

    def put(stamp: np.ndarray, first: int, last: int) -> Position:
        for _ in range(20):
            x, y = rng.between(first, last), rng.between(1, draft.height - 1 - len(stamp))
            corner = draft.width - len(stamp) - x if mirrored else x, y
            if placer.put(stamp, corner):
                return corner
        raise Redraw("there was no room for the tents")

    left, _ = put(stamps.chamber(draft), 1, 20)
    for _ in range(draft.config.n_decoys):
        tents.append(put(stamps.decoy(draft), 22, draft.width - 7))
    draft.n_decoys = len(tents)
    if abs(sum(x + 3 for x, _ in tents) - len(tents) * (left + 4)) < 20 * len(tents):
        raise Redraw("the tents were too near the chamber")
    draft.place_start(draft.offsets((left + 4, 0))[0] < 15)
    draft.place_goal()

    anchors, vacant = [], draft.outside
    vacant[draft.start[::-1]] = False
    for clown in range(draft.config.n_clowns):
        beside = np.zeros_like(vacant)
        beside.ravel()[draft.box(tents[clown % len(tents)], (6, 6), 1)] = True
        anchors.append(rng.position(beside & vacant))
        vacant[anchors[-1][::-1]] = False
    draft.clowns = ClownTroupe(tuple(anchors)) if anchors else None
    _furnish(draft)


def search_rescue(draft: Draft) -> None:
    """One large chamber in a field of rubble, with fatal barrels in the lanes."""
    rng = draft.rng
    left, top = rng.between(12, 33), rng.between(12, 33)
    draft.paint(stamps.chamber(draft, 15), (left, top))
    draft.goal = left + 7, top + 7

    y, x = 1 + 4 * np.indices((15, 15)).reshape(2, -1)
    widths, heights = rng.integers(2, 3, len(x)), rng.integers(2, 3, len(x))
    clear = (x + widths + 2 <= left) | (x >= left + 17) | (y + heights + 2 <= top) | (y >= top + 17)
    order = rng.permutation(len(x))
    blocks = order[clear[order]][:160]
    dy, dx = np.indices((3, 3)).reshape(2, -1, 1)
    rows = y[blocks] + np.minimum(dy, heights[blocks] - 1)
    draft.roles[rows, x[blocks] + np.minimum(dx, widths[blocks] - 1)] = Role.WALL
    draft.n_holes = len(blocks)

    draft.place_start(np.add(*draft.offsets(draft.goal)) > 61)
    vacant = draft.outside & (np.add(*draft.offsets(draft.start)) > 4)
    vacant &= ~ndimage.binary_dilation(draft.doors, _AROUND)
    for _ in range(10):
        barrel = rng.position(vacant)
        draft.roles[barrel[::-1]] = Role.HAZARD
        vacant &= np.maximum(*draft.offsets(barrel)) >= 5
    _furnish(draft)
