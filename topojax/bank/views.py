"""The distinct views of a bank's cells.

A view is a window of the unfolded plane, occluded and then turned. Occlusion commutes with turning
and mirroring, so each cell has one window and the eight frames are permutations of it.
"""

import functools

import numpy as np
from scipy import ndimage

from topojax.worlds.codes import STRIDES, Seen

FRAMES = 8  # heading + 4 * mirrored
CODE_BITS = 16  # a window entry is `code | texture << CODE_BITS`
CODE_MASK = (1 << CODE_BITS) - 1
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


@functools.cache
def frame_offsets(radius: int) -> np.ndarray:
    """(FRAMES, n, n, 2) int32: the (dx, dy) on the screen of each entry of a view."""
    span = np.arange(-radius, radius + 1)
    ahead, aside = -span[:, None, None], span[None, :, None]
    strides = np.array(STRIDES)
    frames = [
        ahead * strides[heading] + aside * hand * strides[(heading + 1) % 4]
        for hand in (1, -1)
        for heading in range(4)
    ]
    return np.array(frames, np.int32)


def distinct_windows(
    planes: np.ndarray, wanted: np.ndarray, radius: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (n, n) windows round the `wanted` cells, and each wanted cell's index in them.

    `planes` is (worlds, H + 2 radius, W + 2 radius) and `wanted` (worlds, H, W).
    """
    side = 2 * radius + 1
    names = _name_runs(_name_runs(planes.astype(np.int64), side, axis=2), side, axis=1)
    _, first, index = np.unique(names[wanted], return_index=True, return_inverse=True)
    windows = np.lib.stride_tricks.sliding_window_view(planes, (side, side), axis=(1, 2))
    return windows[np.unravel_index(np.flatnonzero(wanted)[first], wanted.shape)], index


def _name_runs(values: np.ndarray, length: int, axis: int) -> np.ndarray:
    """One integer for each run of `length` values, equal exactly when the runs are: no hashing."""
    if values.max() >= 16:
        values = _ranks(values)
    base = int(values.max()) + 1
    runs = np.lib.stride_tricks.sliding_window_view(values, length, axis=axis)
    names = runs[..., 0]
    for place in range(1, length):
        if (int(names.max()) + 1) * base >= 2**63:
            names = _ranks(names)
        names = names * base + runs[..., place]
    return names


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.unique(values), values)


def occlude(windows: np.ndarray) -> np.ndarray:
    """(windows, n, n), with what light from the centre does not reach marked unseen."""
    codes = windows & CODE_MASK
    centre = np.zeros(windows.shape, bool)
    centre[:, windows.shape[1] // 2, windows.shape[2] // 2] = True
    clear = centre | ((codes != Seen.WALL) & (codes != Seen.OUTSIDE))
    glowing = ndimage.binary_propagation(centre, _IN_PLANE, mask=clear)
    return np.where(ndimage.binary_dilation(glowing, _IN_PLANE), windows, Seen.UNSEEN)


def merge(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of (windows, n, n), and each window's index in them."""
    flat = np.ascontiguousarray(windows).reshape(len(windows), -1)
    rows = flat.view(np.dtype((np.void, flat.shape[1] * flat.itemsize))).ravel()
    _, first, index = np.unique(rows, return_index=True, return_inverse=True)
    return windows[first], index


def in_all_frames(windows: np.ndarray, capacity: int) -> np.ndarray:
    """(capacity * FRAMES, n, n): row `FRAMES * window + frame` is that window in that frame."""
    count, side, _ = windows.shape
    dx, dy = np.moveaxis(frame_offsets(side // 2) + side // 2, -1, 0)
    table = np.zeros((capacity, FRAMES, side, side), windows.dtype)
    table[:count] = windows[:, dy, dx]
    return table.reshape(-1, side, side)
