"""How many loops of a trail go round an obstacle, or round the surface.

They are its loops less the regions of bare floor that it encloses. Counting those regions is slow.
Nearly every loop that a walk closes is round floor, though, and on a CPU a flood on bits tells so
first. An accelerator has the arithmetic to spare, and the flood's many rounds would cost it more.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import look_up
from topojax.core.groups import Group, large_group, serve_flagged, serve_in_turns
from topojax.core.loops import repeat_while
from topojax.core.varying import vary_as
from topojax.env.cellset import CellSet
from topojax.grid.geometry import RING, Geometry
from topojax.grid.homology import Rings, arcs, connect_further, least_connected
from topojax.worlds.surface import WALL

# Lanes are served in groups of these fractions of the batch.
_FLOODED, _COUNTED, _ON_ACCELERATOR = 128, 4096, 64
_ALL = np.uint32(2**32 - 1)

Board = jax.Array  # (words, H) uint32: bit b of word k is the cell with x = 32 k + b


class Change(NamedTuple):
    """A lane, after a step that may have changed the count."""

    visits: CellSet
    obstacles: jax.Array  # (cells,) bool, in whole words of 32
    geometry: Geometry
    x: jax.Array
    y: jax.Array
    loops: jax.Array  # b1 less b2 of the visits
    closed: jax.Array  # the step has closed a loop
    news: jax.Array  # it has shown obstacles that were not known
    plain: jax.Array  # it has added one cell at most, and taken away no obstacle


def recount(
    extent: tuple[int, int], radius: int, real: jax.Array, stale: jax.Array, change: Change
) -> jax.Array:
    """(lanes,) int32: `real`, brought up to date in the lanes that are `stale`."""
    lanes = len(real)

    def flood_first(real: jax.Array, group: Group) -> jax.Array:
        changes = group.take(change)
        same = jax.vmap(functools.partial(_surely_the_same, extent=extent, radius=radius))(changes)

        def count(real: jax.Array, members: Group) -> jax.Array:
            found = jax.vmap(functools.partial(_count, extent))(members.take(changes))
            return real.at[members.take(group.lanes)].set(found)

        return serve_flagged(count, real, ~same & group.served, -(-lanes // _COUNTED))

    def count_a_turn(
        real: jax.Array, group: Group, labels: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        further = jax.vmap(functools.partial(_count_so_far, extent))
        found, labels, unfinished = further(group.take(change), labels)
        return group.put(real, found), labels, unfinished

    def on_accelerator(real: jax.Array) -> jax.Array:
        size = large_group(lanes, _ON_ACCELERATOR)
        cells = jax.lax.broadcasted_iota(jnp.int32, (size, extent[0] * extent[1]), 1)
        return serve_in_turns(count_a_turn, real, stale, size, cells)

    return jax.lax.platform_dependent(
        vary_as(real, stale),
        cpu=lambda real: serve_flagged(flood_first, real, stale, -(-lanes // _FLOODED)),
        default=on_accelerator,
    )


def _count(extent: tuple[int, int], change: Change) -> jax.Array:
    rings, rest = _unvisited(change, extent)
    labels = least_connected(rings.ring, rings.present(rest))
    return change.loops - _floor_regions(change, extent, rings, rest, labels)


def _count_so_far(
    extent: tuple[int, int], change: Change, labels: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """`_count`, which is right unless the `labels` of `connect_further` need more rounds."""
    rings, rest = _unvisited(change, extent)
    labels, unfinished = connect_further(labels, rest.reshape(extent[::-1]), change.geometry)
    return change.loops - _floor_regions(change, extent, rings, rest, labels), labels, unfinished


def _unvisited(change: Change, extent: tuple[int, int]) -> tuple[Rings, jax.Array]:
    """Visited cells connect through sides only, so these connect through corners too."""
    rings = Rings.of(change.geometry, extent)
    return rings, rings.inside & ~change.visits.mask(change.geometry, extent).ravel()


def _floor_regions(
    change: Change, extent: tuple[int, int], rings: Rings, rest: jax.Array, labels: jax.Array
) -> jax.Array:
    """The unvisited regions without an edge or a seen obstacle, less b2 of what may be floor."""
    geometry = change.geometry
    solid = rest & look_up(change.obstacles, jnp.maximum(geometry.plane(extent).ravel(), 0))
    roots = labels == jnp.arange(len(labels), dtype=jnp.int32)
    marked = jnp.zeros_like(rest).at[labels].max(solid | ~rings.linked.all(axis=0))
    bare = geometry.closed & ~solid.any()
    return (rest & roots & ~marked).sum(dtype=jnp.int32) - bare.astype(jnp.int32)


def _surely_the_same(change: Change, extent: tuple[int, int], radius: int) -> jax.Array:
    """Whether all that the step has cut off is bare floor, and all that it has shown lies in
    regions that were known not to be. It looks across no seam, so it may fail to tell."""
    width, height, x_rule, y_rule = geometry = change.geometry
    x, y, box = change.x, change.y, functools.partial(_box, extent)
    world = box(0, 0, width, height)
    rest = world & ~_board(change.visits.packed(), geometry, extent)
    bits = (
        change.obstacles.reshape(-1, 32).astype(jnp.uint32) << np.arange(32, dtype=np.uint32)[None]
    )
    solid = rest & _board(bits.sum(axis=1, dtype=jnp.uint32), geometry, extent)
    sight = box(x - radius, y - radius, x + radius + 1, y + radius + 1)
    x_edge, y_edge = (jnp.asarray(rule == WALL).astype(jnp.int32) for rule in (x_rule, y_rule))
    edges = world & ~box(x_edge, y_edge, width - x_edge, height - y_edge)
    rim = world & ~box(1, 1, width - 1, height - 1)
    marked, open_ = _flooded(jnp.stack([solid & ~sight | edges, solid | rim]), rest)

    def clear_of_seams(margin: int) -> jax.Array:
        dx, dy = margin * (1 - x_edge), margin * (1 - y_edge)
        return geometry.holds(x - dx, y - dy) & geometry.holds(x + dx, y + dy)

    xs, ys = x + RING[:, 0], y + RING[:, 1]
    words = (~open_).at[xs >> 5, ys].get(mode="clip")
    filled = geometry.holds(xs, ys) & (words >> (xs & 31).astype(jnp.uint32) & 1 == 1)
    ring = (filled.astype(jnp.int32) << np.arange(len(RING), dtype=np.int32)).sum(dtype=jnp.int32)
    only_floor = clear_of_seams(1) & (arcs(ring) <= 1)
    known = clear_of_seams(radius) & (solid & ~marked == 0).all()
    return change.plain & (only_floor | ~change.closed) & (known | ~change.news)


def _flooded(seeds: Board, allowed: Board) -> Board:
    """For each of a stack of boards, the cells of `allowed` that it reaches, by corners too."""

    def shifted(boards: Board, axis: int, by: int) -> Board:
        widths = [(by, -by, 0) if each == axis else (0, 0, 0) for each in range(3)]
        return jax.lax.pad(boards, np.uint32(0), widths)

    def spread(flood: tuple[Board, jax.Array]) -> tuple[Board, jax.Array]:
        old = flood[0]
        tall = old | shifted(old, 2, 1) | shifted(old, 2, -1)
        carried = shifted(tall, 1, 1) >> 31 | shifted(tall, 1, -1) << 31
        new = allowed[None] & (tall | tall << 1 | tall >> 1 | carried)
        new |= allowed[None] & ~(allowed[None] + new)  # a carry runs to the end of a stretch
        return new, (new != old).any()

    start = vary_as((seeds & allowed[None], jnp.bool_(True)), seeds)
    return repeat_while(lambda flood: flood[1], spread, start)[0]


def _box(
    extent: tuple[int, int],
    left: jax.Array | int,
    top: jax.Array | int,
    right: jax.Array | int,
    bottom: jax.Array | int,
) -> Board:
    """The cells from `left` and `top`, up to but without `right` and `bottom`."""
    first, y = _word_starts(extent)
    before, through = (
        ~(_ALL << jnp.clip(side - first, 0, 32).astype(jnp.uint32)) for side in (left, right)
    )
    return jnp.where((y >= top) & (y < bottom), through & ~before, 0)


def _board(words: jax.Array, geometry: Geometry, extent: tuple[int, int]) -> Board:
    """From a bit for each cell in the order of their indices. It is wrong outside the world."""
    cells = geometry.cell(*_word_starts(extent))
    low, high = (words.at[(cells >> 5) + more].get(mode="clip") for more in (0, 1))
    shift = (cells & 31).astype(jnp.uint32)
    return low >> shift | high << 32 - shift


def _word_starts(extent: tuple[int, int]) -> tuple[jax.Array, jax.Array]:
    """(words, H) int32: the x and y of each word's first cell."""
    word, y = jnp.indices((-(-extent[0] // 32), extent[1]), jnp.int32)
    return 32 * word, y
