"""The IceShip scenarios: a sea of bergs, and three cavities at the ends of channels in the ice."""

import itertools

import numpy as np
from scipy import ndimage

from topojax.worlds.codes import WAVE_STEPS, Texture
from topojax.worlds.families.draft import Draft, Redraw, Role

_SHELF, _DOORS = 28, 40  # the columns where the ice shelf begins and where its channels end
_BERG = np.add.outer(*[np.array([2, 1, 0, 0, 1, 2])] * 2) <= 2
_CLEARANCE = 2  # cells of water between a berg and any other ice


def ice_ship(draft: Draft) -> None:
    _sea(draft)


def seasonal_ice_ship(draft: Draft) -> None:
    """The same sea, whose bergs gain a layer at each wave of winter and lose one in summer."""
    bergs = grown = shrunk = _sea(draft)
    for wave in range(1, len(WAVE_STEPS) + 1):
        larger, smaller = ndimage.binary_dilation(grown), ndimage.binary_erosion(shrunk)
        draft.ice[larger & ~grown & draft.outside] = wave
        draft.ice[bergs & shrunk & ~smaller] = -wave
        grown, shrunk = larger, smaller


def _sea(draft: Draft) -> np.ndarray:
    """Draw the whole world, and return the (H, W) mask of its bergs."""
    rng, roles = draft.rng, draft.roles
    rows = np.arange(draft.height)[:, None]
    north, south = _coast(draft), _coast(draft)
    roles[:, :_SHELF][(rows < north) | (rows >= draft.height - south)] = Role.WALL
    roles[:, _SHELF:] = Role.WALL
    bergs = _bergs(draft)

    channels = [row + rng.between(-2, 2) for row in (10, 24, 39)]
    for row in channels:
        roles[row, _SHELF:_DOORS], roles[row, _DOORS] = Role.OUTSIDE, Role.DOOR
        draft.paint(np.full((5, 5), Role.INTERIOR), (_DOORS + 1, row - 2))
    draft.texture(draft.free, Texture.WATER)
    draft.texture(draft.doors, Texture.DOOR)
    draft.texture(draft.chambers > 0, Texture.INTERIOR)
    for above, below in itertools.pairwise(channels):  # lakes that nothing reaches
        x, y = rng.between(_SHELF + 2, _DOORS - 4), rng.between(above + 3, below - 4)
        roles[y : y + 2, x : x + 2] = Role.OUTSIDE
        draft.textures[y : y + 2, x : x + 2] = 1 << Texture.WATER

    draft.start = rng.between(2, 5), rng.between(19, 30)
    draft.goal = _DOORS + 3, rng.pick(channels)
    draft.boat = True
    winter = ndimage.binary_dilation(bergs, iterations=len(WAVE_STEPS))
    steps = draft.surface.distances(draft.free & ~winter, draft.start)
    if steps[draft.goal[::-1]] < 0:
        raise Redraw("winter's ice closed the way to the goal")
    return bergs


def _coast(draft: Draft) -> np.ndarray:
    """The thickness of a coast in each column: a random walk, reflected into 1 to 4."""
    walk = (draft.rng.below(8) + draft.rng.integers(-1, 1, _SHELF).cumsum()) % 8
    return 1 + np.minimum(walk, 7 - walk)


def _bergs(draft: Draft) -> np.ndarray:
    bergs = np.zeros(draft.surface.shape, bool)
    halo = ndimage.binary_dilation(np.pad(_BERG, _CLEARANCE), np.ones((3, 3)), _CLEARANCE)
    for _ in range(100):
        x, y = draft.rng.between(7, 19), draft.rng.between(7, 37)
        if not draft.roles.ravel()[draft.box((x, y), _BERG.shape, _CLEARANCE)[halo]].any():
            bergs.ravel()[draft.paint(_BERG * Role.WALL, (x, y))[_BERG]] = True
            draft.n_decoys += 1
            if draft.n_decoys == 4:
                return bergs
    raise Redraw("there was no room for four bergs")
