"""Breadth-first search of a level, on bitboards: one round moves the whole frontier."""

import functools
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.loops import repeat_while
from topojax.core.types import PyTree
from topojax.core.varying import vary_as
from topojax.grid.geometry import Geometry
from topojax.levels.draws import is_at
from topojax.worlds.codes import DOWN, LEFT, RIGHT, UP
from topojax.worlds.surface import FLIP, WALL

Board = list[jax.Array]  # (H,) uint32 each: bit b of word k is the cell with x = 32 k + b


class _Search(NamedTuple):
    reached: list[Board]  # for each heading
    rounds: jax.Array  # those in which the pose that is sought was not yet reached
    growing: jax.Array
    distances: PyTree  # (H, W, headings): likewise, for every pose


def distance_between(
    free: jax.Array, geometry: Geometry, start: jax.Array, goal: jax.Array
) -> jax.Array:
    """() int32: the fewest egocentric actions from `start`, facing up, to `goal`; -1 if none."""
    sought = _pack(is_at(start, free.shape))
    found = _search(free, geometry, goal, 4, sought)
    return jnp.where(_meet(found.reached[UP], sought), found.rounds, -1)


def distances_to(free: jax.Array, geometry: Geometry, goal: jax.Array, headings: int) -> jax.Array:
    """(H, W, headings) int32: the fewest actions to `goal`, or -1. One heading means four-way."""
    found = _search(free, geometry, goal, headings, None)
    return jnp.where(_poses(found.reached, free.shape[1]), found.distances, -1)


def _search(
    free: jax.Array, geometry: Geometry, goal: jax.Array, headings: int, sought: Board | None
) -> _Search:
    """Search backwards from `goal`, until the `sought` cell is reached facing up."""
    allowed, width = _pack(free), free.shape[1]

    def from_behind(board: Board, heading: int) -> Board:
        return [a & b for a, b in zip(_behind(board, heading, geometry), allowed, strict=True)]

    def advance(search: _Search) -> _Search:
        old = search.reached
        if headings == 1:
            new = [_union(old[0], *(from_behind(old[0], heading) for heading in range(4)))]
        else:
            new = [
                _union(old[h], old[h - 1], old[(h + 1) % 4], from_behind(old[h], h))
                for h in range(4)
            ]
        changes = _union(*(_differ(a, b) for a, b in zip(old, new, strict=True)))
        growing = _meet(changes, changes)
        if sought is None:
            waiting = (~_poses(old, width)).astype(jnp.int32)
            return _Search(new, search.rounds, growing, search.distances + waiting)
        waiting = ~_meet(old[UP], sought)
        return _Search(new, search.rounds + waiting.astype(jnp.int32), growing & waiting, None)

    first, zero = _pack(is_at(goal, free.shape)), jnp.int32(0)
    distances = jnp.full((*free.shape, headings), zero) if sought is None else None
    start = vary_as(_Search([first] * headings, zero, zero == 0, distances), (goal, free))
    return repeat_while(lambda search: search.growing, advance, start)


def _behind(board: Board, heading: int, geometry: Geometry) -> Board:
    """The cells from which a step in `heading` enters one of `board`."""
    width, _, x_rule, y_rule = geometry
    last = np.uint32((int(width) - 1) % 32)
    if heading in (UP, DOWN):
        row = [word[-1 if heading == UP else 0] for word in board]
        mirrored = _mirrored(row, int(width))
        across = [_across(y_rule, a, b)[None] for a, b in zip(row, mirrored, strict=True)]
        parts = (
            [seam, word[:-1]] if heading == UP else [word[1:], seam]
            for seam, word in zip(across, board, strict=True)
        )
        return [jnp.concatenate(part) for part in parts]
    if heading == LEFT:
        edge = board[-1] >> last & 1
        carried = [_across(x_rule, edge, edge[::-1]), *(word >> 31 for word in board[:-1])]
        return [word << 1 | bit for word, bit in zip(board, carried, strict=True)]
    assert heading == RIGHT
    edge = board[0] & 1
    carried = [*(word << 31 for word in board[1:]), _across(x_rule, edge, edge[::-1]) << last]
    return [word >> 1 | bit for word, bit in zip(board, carried, strict=True)]


def _across(rule: jax.Array | int, straight: jax.Array, mirrored: jax.Array) -> jax.Array:
    return jnp.where(rule == WALL, 0, jnp.where(rule == FLIP, mirrored, straight))


def _mirrored(row: Board, width: int) -> Board:
    """One row of `width` bits, back to front."""
    for shift, mask in (
        (1, 0x55555555),
        (2, 0x33333333),
        (4, 0x0F0F0F0F),
        (8, 0x00FF00FF),
        (16, 0xFFFF),
    ):
        row = [word >> shift & mask | (word & mask) << shift for word in row]
    row, spare = row[::-1], -width % 32
    if not spare:
        return row
    return [
        word >> spare | above << 32 - spare
        for word, above in zip(row, [*row[1:], jnp.uint32(0)], strict=True)
    ]


def _pack(mask: jax.Array) -> Board:
    parts = (mask[:, first : first + 32] for first in range(0, mask.shape[1], 32))
    places = np.arange(32, dtype=np.uint32)[None]
    return [
        (p.astype(jnp.uint32) << places[:, : p.shape[1]]).sum(axis=1, dtype=jnp.uint32)
        for p in parts
    ]


def _poses(boards: list[Board], width: int) -> jax.Array:
    """(H, W, headings) bool."""
    x = np.arange(width)
    words = jnp.array(boards).T[:, x // 32]
    return words >> (x % 32).astype(np.uint32)[None, :, None] & 1 == 1


def _union(*boards: Board) -> Board:
    return [functools.reduce(operator.or_, words) for words in zip(*boards, strict=True)]


def _differ(first: Board, second: Board) -> Board:
    return [a ^ b for a, b in zip(first, second, strict=True)]


def _meet(first: Board, second: Board) -> jax.Array:
    return (functools.reduce(operator.or_, map(operator.and_, first, second)) != 0).any()
