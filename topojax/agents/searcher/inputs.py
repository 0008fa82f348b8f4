"""What the network reads of the map. All of it is in the agent's own frame.

A *board* is the window of the map round the agent, as `(SIDE,)` uint32 with a bit for each cell.
"""

import itertools
from typing import TypedDict

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.method import ACTIONS, VIEW_RADIUS
from topojax.agents.searcher.memory import CODE, NEAR, STOOD, SearchMemory, square
from topojax.agents.searcher.planner import is_open, is_untried
from topojax.core.arrays import look_up
from topojax.core.loops import repeat_in_step
from topojax.core.specs import ArraySpec
from topojax.grid.geometry import Geometry
from topojax.levels.boards import MARGIN, bytes_of, pack
from topojax.worlds.codes import Seen

RADIUS = 11
SIDE = 2 * RADIUS + 1
_REACH = 20  # the longest route within the window that it is told of
_FAR = (13, 20, 32, 52, 84)  # the radii that bound four rings beyond the window
_SECTORS, _SAMPLES = 8, 8  # of a ring; and of a sector, at two radii and four angles
_IDLE, _AREA = 16, 32  # the most idle steps, and cells of holes, that it tells apart


class Inputs(TypedDict):
    map: jax.Array  # (n,) float32
    holes: jax.Array  # (7,) float32: the topological inputs
    allowed: jax.Array  # (3,) bool: the actions that the planner leaves to the network


def _ring(radius: int, stride: int = 1) -> np.ndarray:
    """The places, in the flat window, of every `stride`-th cell that far from its middle."""
    y, x = np.indices((SIDE, SIDE)) - RADIUS
    return np.flatnonzero((np.maximum(abs(x), abs(y)) == radius) & ((x + y - radius) % stride == 0))


def _far_offsets() -> np.ndarray:
    """(2, n) int32: `_SAMPLES` points in each sector of each ring, sample after sample."""
    radii = np.array([np.linspace(a, b, 5)[[1, 3]] for a, b in itertools.pairwise(_FAR)]).T
    angles = (np.arange(4 * _SECTORS).reshape(-1, 4).T - 1.5) * np.pi / (2 * _SECTORS)
    points = np.round(radii[:, None, :, None] * np.exp(1j * angles)[None, :, None]).ravel()
    return np.array([points.real, points.imag], np.int32)


_BLOCKED = np.concatenate([_ring(1), _ring(2)])
_UNSEEN = np.concatenate([_ring(VIEW_RADIUS + 1), _ring(7, 2)])
_UNTOUCHED = np.concatenate([_ring(2 * VIEW_RADIUS + 1), _ring(RADIUS, 3)])
_FAR_OFFSETS = _far_offsets()
_CELLS = len(_BLOCKED) + len(_UNSEEN) + len(_UNTOUCHED)
_WAY = 5  # the numbers that `_ways` gives for one kind of target
_MAP = _CELLS + _FAR_OFFSETS.shape[1] // _SAMPLES + 3 * _WAY + ACTIONS + 1
_HOLES = _WAY + 2


def inputs_spec() -> dict[str, ArraySpec]:
    return {
        "map": ArraySpec((_MAP,), np.float32, 0, 1),
        "holes": ArraySpec((_HOLES,), np.float32, 0, 1),
        "allowed": ArraySpec((ACTIONS,), np.bool_, 0, 1),
    }


def blank_inputs(allowed: jax.Array) -> Inputs:
    """Those of an episode's first step, in which there is nothing to choose."""
    blank_map, holes = (jnp.zeros(size, jnp.float32) for size in (_MAP, _HOLES))
    return Inputs(map=blank_map, holes=holes, allowed=allowed)


def inputs_of(memory: SearchMemory, geometry: Geometry, allowed: jax.Array) -> Inputs:
    window = look_up(memory.cells, memory.around(geometry, square(RADIUS)))
    far = look_up(memory.cells, memory.around(geometry, _FAR_OFFSETS)).reshape(_SAMPLES, -1)
    floor, unseen, walls, untried = _boards(window)
    holes, frontier = enclosed(unseen), floor & _grown(unseen)
    by_a_wall = frontier & _grown(walls | walls << 1 | walls >> 1)
    ways = _ways(floor, jnp.stack([frontier, by_a_wall, untried, floor & _grown(holes)]))
    parts = (
        ~is_open(window[_BLOCKED]),
        window[_UNSEEN] & CODE == Seen.UNSEEN,
        window[_UNTOUCHED] & NEAR == 0,
        (far & NEAR == 0).mean(axis=0, dtype=jnp.float32),
        ways[:3].ravel(),
        jnp.arange(ACTIONS) == memory.bearing.action,
        jnp.minimum(memory.idle, _IDLE)[None] / jnp.float32(_IDLE),
    )
    areas = jax.lax.population_count(jnp.stack([holes, holes & _grown(floor)])).sum(axis=1)
    return Inputs(
        map=jnp.concatenate([part.astype(jnp.float32) for part in parts]),
        holes=jnp.concatenate([ways[3], jnp.minimum(areas.astype(jnp.float32) / _AREA, 1)]),
        allowed=allowed,
    )


def enclosed(unseen: jax.Array) -> jax.Array:
    """The holes of what has been seen: the unseen cells that no unseen path joins to the rim."""
    rim = np.full(SIDE, (1 | 1 << SIDE - 1) << MARGIN, np.uint32)
    rim[[0, -1]] = 2**32 - 1

    def spread(unseen: jax.Array, flood: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        return _grown(flood[0]) & unseen, flood[0]

    start: tuple[jax.Array, ...] = unseen & rim, jnp.zeros_like(unseen)
    flood = repeat_in_step(lambda flood: (flood[0] != flood[1]).any(), spread, unseen, start, SIDE)
    return unseen & ~flood[0]


def _boards(window: jax.Array) -> tuple[jax.Array, ...]:
    """Those of the open cells, the unseen, the walls, and the doors and wormholes not yet tried."""
    codes = window & CODE
    marked = (codes == Seen.WALL) | is_untried(window) | (window & (CODE | STOOD) == Seen.DOOR)
    planes = is_open(window), marked, codes == Seen.UNSEEN
    bits = sum(plane.astype(jnp.uint8) << bit for bit, plane in enumerate(planes))
    floor, marked, unseen = pack(jnp.reshape(bits, (SIDE, SIDE)), 3)[:, 0]
    return floor, unseen, marked & ~floor, marked & floor


def _grown(board: jax.Array) -> jax.Array:
    """With the cells beside its own. A bit beyond the window may be set."""
    padded = jnp.pad(board, 1)
    return board | board << 1 | board >> 1 | padded[:-2] | padded[2:]


def _ways(floor: jax.Array, targets: jax.Array) -> jax.Array:
    """(n, 5) for n boards of `targets`: how near the nearest is over the `floor`, from 0 to 1; and
    for a step ahead, right, back and left, 1 if it leads nearer."""

    def spread(floor: jax.Array, flood: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        rounds, reached, counts = flood
        middle = reached >> MARGIN + RADIUS - 1 & 7
        return rounds + 1, _grown(reached) & floor, counts + bytes_of(middle)

    def joined(boards: jax.Array) -> jax.Array:  # into one, with an empty row after each
        return jnp.pad(boards, ((0, 0), (0, 1))).ravel()

    floor = joined(jnp.broadcast_to(floor, targets.shape))
    start: tuple[jax.Array, ...] = jnp.int32(0), joined(targets), jnp.zeros_like(floor)
    counts = repeat_in_step(lambda flood: flood[0] < _REACH, spread, floor, start, _REACH)[2]
    counts = counts.reshape(len(targets), -1)[:, RADIUS - 1 :]
    here, *beside = (
        counts[:, row] >> 8 * column & 255
        for row, column in ((1, 1), (0, 1), (1, 2), (2, 1), (1, 0))
    )
    parts = here.astype(jnp.float32) / _REACH, *(each > here for each in beside)
    return jnp.stack([part.astype(jnp.float32) for part in parts], axis=1)
