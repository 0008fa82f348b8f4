"""Tight loops that form a basis of H1 of a set of cells."""

import functools
from collections.abc import Iterator

import numpy as np

from topojax.tda.cubical import cubical_complex
from topojax.worlds.codes import STRIDES
from topojax.worlds.surface import Surface

_STRIDES = np.array(STRIDES)


def tight_loops(surface: Surface, mask: np.ndarray, modulus: int = 2) -> list[np.ndarray]:
    """Closed walks of flat cells, each as short as any that it can be deformed to within the mask.

    The walks along the mask's borders go round one hole each, so they are tried first. Only a
    loop through a handle or a cross-cap has to come from a spanning tree.
    """
    cells, inside = np.flatnonzero(mask), np.append(mask.ravel(), False)
    vertex = np.cumsum(inside) - 1
    tighten = functools.partial(_tighten, surface, inside)
    borders = [vertex[loop] for walk in _borders(surface, inside) for loop in _simple_loops(walk)]
    basis = cubical_complex(surface, mask).basis(
        modulus, borders, lambda walk: vertex[tighten(cells[walk])]
    )
    return [cells[walk] for walk in basis]


def _borders(surface: Surface, inside: np.ndarray) -> Iterator[list[int]]:
    """The cells met by keeping one hand on each boundary circle."""
    neighbours, flips = surface.neighbours, surface.flips
    walls = np.flatnonzero(inside[:-1, None] & ~inside[neighbours])  # 4 × cell + side
    # State 2i + hand: beside wall i, heading along it one way or the other.
    cell, side = np.divmod(np.repeat(walls, 2), 4)
    heading = (side + np.tile([1, 3], len(walls))) % 4
    ahead = neighbours[cell, heading]
    ahead_side = (side + 2 * flips[cell, heading]) % 4
    beyond = neighbours[ahead, ahead_side]
    moves = inside[ahead] * (1 + inside[beyond])  # turn on the spot, go on, or round a corner
    next_cell = np.choose(moves, [cell, ahead, beyond])
    next_side = np.choose(moves, [heading, ahead_side, heading + 2 + 2 * flips[ahead, ahead_side]])
    next_heading = np.choose(moves, [side + 2, heading, ahead_side])
    hand = (next_heading - next_side) % 4 == 3
    successor = (2 * np.searchsorted(walls, 4 * next_cell + next_side % 4) + hand).tolist()

    steps = np.stack([ahead, beyond], axis=1).tolist()
    counts, done = moves.tolist(), [False] * len(walls)
    for state in range(0, len(successor), 2):
        walk: list[int] = []
        while not done[state // 2]:
            done[state // 2] = True
            walk += steps[state][: counts[state]]
            state = successor[state]
        if walk:
            yield walk


def _simple_loops(walk: list[int]) -> Iterator[list[int]]:
    """Split a closed walk wherever it meets itself, and drop its dead ends."""
    path: dict[int, int] = {}  # cell: its place
    for cell in [*walk, walk[0]]:
        if cell in path:
            loop = [path.popitem()[0] for _ in range(len(path) - path[cell])]
            if len(loop) > 2:
                yield loop
        path[cell] = len(path)


def _tighten(surface: Surface, inside: np.ndarray, loop: np.ndarray) -> np.ndarray:
    """Pull in U-turns until each rests on a missing cell: then no deformation is shorter."""
    while True:
        size = len(loop)
        laps = np.tile(loop, 3)  # so that a run may pass the end
        headings = (surface.neighbours[laps[:-1]] == laps[1:, None]).argmax(axis=1)
        corners = 1 + np.flatnonzero(headings[1:] != headings[:-1])
        first = np.flatnonzero(corners[:-1] <= size)
        starts, stops = corners[first], corners[first + 1]
        # A run between two corners may slide back one row, to the cell that came before it.
        y, x = np.divmod(laps[starts], surface.width)
        origins = np.stack([x, y], axis=1) - _STRIDES[headings[starts - 1]]
        strides = _STRIDES[headings[starts]]
        ends = surface.locate(*(origins + (stops - starts)[:, None] * strides).T)
        u_turns = (ends == laps[np.minimum(stops + 1, len(laps) - 1)]) & (stops - starts < size - 1)

        pieces: list[np.ndarray] = []
        begin = done = 0
        for turn in np.flatnonzero(u_turns):
            start, stop = int(starts[turn]), int(stops[turn])
            if pieces and (start <= done or stop >= begin + size):
                continue  # it overlaps a run that has just moved
            offsets = np.arange(1, stop - start)[:, None]
            row = surface.locate(*(origins[turn] + offsets * strides[turn]).T)
            if inside[row].all():
                if not pieces:
                    begin = done = start - 1
                pieces += [laps[done:start], row]
                done = stop + 1
        if not pieces:
            return loop
        loop = _without_dead_ends(np.concatenate([*pieces, laps[done : begin + size]]))


def _without_dead_ends(loop: np.ndarray) -> np.ndarray:
    if not (loop == np.roll(loop, 2)).any():
        return loop
    path: list[int] = []
    for cell in [*loop.tolist(), int(loop[0])]:
        if len(path) > 1 and path[-2] == cell:
            path.pop()
        else:
            path.append(cell)
    while path[1] == path[-2]:
        path = path[1:-1]
    return np.array(path[:-1])
