"""A level's views, cut from bit planes that are unfolded once, when a lane enters it.

A plane is a board for one bit of the cells' codes, or for one bump door. A window of a plane is two
words, of four and of three rows, with a byte for each row. A step cuts the windows, floods them
with light, and spreads their bits into bytes. It never looks at a seam.
"""

import functools
import operator

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import in_memory, look_up, once, once_unsigned
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.boards import BYTES, MARGIN, bytes_of, swap_bits
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import Level, bump_door_cells
from topojax.levels.seams import unfold
from topojax.levels.spec import LevelSpec
from topojax.worlds.codes import Seen
from topojax.worlds.surface import WALL

Window = tuple[jax.Array, jax.Array]  # () uint32 each

_MOST_DOORS = 4  # beyond this, planes cost more than they save
_SIDE = 2 * MARGIN + 1
_ROWS = range(4), range(4, _SIDE)  # of each word of a window
# By radius: one less than the longest path from the centre that a king could not cut short, as
# found by trying them all. The last cell of such a path lights nothing new.
_LIGHT_ROUNDS = 0, 0, 11, 20


def has_planes(spec: LevelSpec) -> bool:
    return spec.bump_doors <= _MOST_DOORS


def planes_of(level: Level, geometry: Geometry, types: TypeBoards, spec: LevelSpec) -> jax.Array:
    """(strips, H + 2 MARGIN, planes) uint32.

    They hold each code xor that of the outside, so that the outside is 0. Every door is open.
    """
    codes = types.codes[: 4 if spec.hazards or spec.wormholes else 3]
    own = boards.own_cells(geometry, types.low.shape)
    planes = jnp.stack(
        [own & (~bit if Seen.OUTSIDE >> p & 1 else bit) for p, bit in enumerate(codes)]
    )
    if (doors := level.bump_doors) is not None:
        cells = bump_door_cells(doors)
        planes = jnp.concatenate([planes, boards.boards_of(cells, planes.shape[1:])])
    return jnp.moveaxis(unfold(planes, geometry), 0, -1)


def planes_of_floor(floor: jax.Array, geometry: Geometry) -> jax.Array:
    """`planes_of` a level of one strip that shows only walls and floor, in a third of the work."""
    width, height, x_rule, y_rule = geometry
    left, top = (jnp.where(rule == WALL, MARGIN, 0) for rule in (x_rule, y_rule))
    row = ((1 << width + 2 * (MARGIN - left)) - 1 << left).astype(jnp.uint32)
    y = np.arange(floor.shape[1] + 2 * MARGIN, dtype=np.int32)[None]
    world = in_memory(jnp.where((top <= y) & (height + 2 * MARGIN - top > y), row, 0))
    floor = in_memory(world & unfold(floor, geometry))
    masks = np.eye(3, dtype=np.uint32)[:, None, None] * np.uint32(2**32 - 1)
    return floor[..., None] & masks[0] | world[..., None] & masks[2]


def walkable_in(planes: jax.Array, spec: LevelSpec) -> jax.Array:
    """The unfolded board of floor, doors and the goal: the codes below 8 whose low bits agree."""
    walkable = planes[..., 0] ^ planes[..., 1]
    return walkable & ~planes[..., 3] if spec.hazards or spec.wormholes else walkable


def view_of(
    planes: jax.Array,
    place: tuple[jax.Array, jax.Array],
    frame: jax.Array,
    shut: jax.Array | None,
    radius: int,
    goal: bool,
) -> jax.Array:
    """(n, n) uint8: the occluded view from a pose. `shut` is (doors,) bool."""
    # Each frame is the screen mirrored in x, in y or in both, and then transposed if it is odd.
    flips_x, flips_y, odd = (table >> frame & 1 == 1 for table in (0x36, 0x6C, 0xAA))
    windows = _windows(planes, *place, flips_x, flips_y)
    upper, lower = (_code_bits([window[k] for window in windows], shut) for k in (0, 1))
    lit = _light((_opaque(upper), _opaque(lower)), radius)

    # The view is 16 words of four bytes, two to a row. Each comes from one word of a window.
    row, half = np.divmod(np.arange(16, dtype=np.uint32), np.uint32(2))
    in_upper = jnp.where(odd, half == 0, row < 4)
    *bits, seen = (jnp.where(in_upper, *window) for window in (*windows, lit))

    def spread(word: jax.Array) -> jax.Array:
        return jnp.where(odd, word >> row & BYTES, bytes_of(word >> row % 4 * 8 + half * 4))

    bits = _code_bits(bits, shut)
    if not goal:  # of the codes with their third bit set, only the outside stays
        bits[2] &= bits[0]
    shown = (
        spread(bit | ~seen if Seen.UNSEEN >> p & 1 else bit & seen) << p
        for p, bit in enumerate(bits)
    )
    words = once_unsigned(_union(*shown))
    codes = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(8, 8)
    return codes[MARGIN - radius : MARGIN + radius + 1, MARGIN - radius : MARGIN + radius + 1]


def _windows(
    planes: jax.Array, x: jax.Array, y: jax.Array, flips_x: jax.Array, flips_y: jax.Array
) -> list[Window]:
    strips, rows, count = planes.shape
    strip, bit = boards.locate(x, strips)
    first = once((strip * rows + y + jnp.where(flips_y, _SIDE - 1, 0)) * count)
    stride, shift = once(jnp.where(flips_y, -count, jnp.int32(count))), bit.astype(jnp.uint32)

    def word(plane: int, lines: range) -> jax.Array:
        cut = (look_up(planes.ravel(), first + stride * line + plane) >> shift for line in lines)
        rows = _union(*((row & 127) << 8 * place for place, row in enumerate(cut)))
        mirrored = swap_bits(swap_bits(rows, 0x07070707, 4), 0x11111111, 2)
        return once_unsigned(jnp.where(flips_x, mirrored, rows))

    return [(word(plane, _ROWS[0]), word(plane, _ROWS[1])) for plane in range(count)]


def _code_bits(words: list[jax.Array], shut: jax.Array | None) -> list[jax.Array]:
    """The bits of the codes, from a word of each plane."""
    count = len(words) - (0 if shut is None else len(shut))
    bits = [~word if Seen.OUTSIDE >> p & 1 else word for p, word in enumerate(words[:count])]
    for door, is_shut in zip(words[count:], () if shut is None else shut, strict=True):
        bits[1] &= ~jnp.where(is_shut, door, 0)  # without its second bit, a door is a wall
    return bits


def _opaque(bits: list[jax.Array]) -> jax.Array:
    """Walls (1) and the outside (5), but not wormholes (9)."""
    return bits[0] & ~_union(bits[1], *bits[3:])


def _light(opaque: Window, radius: int) -> Window:
    """The cells that light from the centre reaches, as `grid.light.occlude` finds them."""
    span = range(MARGIN - radius, MARGIN + radius + 1)
    within = sum(1 << 8 * y + x for y in span for x in span)
    centre = np.uint32(1 << 9 * MARGIN)
    top = ~opaque[0] & np.uint32(within & 0xFFFFFFFF) | centre
    bottom = ~opaque[1] & np.uint32(within >> 32)

    def spread(upper: jax.Array, lower: jax.Array) -> Window:
        upper, lower = (word | word << 1 | word >> 1 for word in (upper, lower))
        return (
            upper | upper << 8 | upper >> 8 | lower << 24,
            lower | lower << 8 | lower >> 8 | upper >> 24,
        )

    glowing = top & centre, bottom & 0
    for _ in range(_LIGHT_ROUNDS[radius]):
        upper, lower = spread(*glowing)
        glowing = upper & top, lower & bottom
    upper, lower = (once_unsigned(word & 127 * BYTES) for word in spread(*glowing))
    return upper, lower


def _union(*words: jax.Array) -> jax.Array:
    return functools.reduce(operator.or_, words)
