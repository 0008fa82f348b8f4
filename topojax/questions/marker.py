"""The agent's one marker, which is the pose that it was put down in; and how it shows."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import unpack_place
from topojax.core.arrays import once, once_unsigned
from topojax.env.rules import FIRST_OWN_CODE
from topojax.env.state import MIRRORED, State, place_of
from topojax.env.terrain import present
from topojax.paint.scene import Mark
from topojax.paint.tiles import CELL_TILES, Colour, Tile
from topojax.worlds.codes import Cell, Seen
from topojax.worlds.surface import FLIP

MARKER = FIRST_OWN_CODE
"""10: in a view, the marker with the handedness that the agent has now."""
MIRRORED_MARKER = MARKER + 1
"""11: in a view, the marker's mirror image."""
NO_MARKER = -1


def _flag(glyph: str, pole: int, tip: int, colour: Colour) -> Tile:
    cloth = "polygon", (pole, 2, tip, 16, pole, 30), colour
    staff = "rectangle", (pole - 2, 2, pole + 2, 45), colour
    return Tile(glyph, CELL_TILES[Cell.EMPTY].colour, (cloth, staff))


TILES = {
    MARKER: _flag("p", 6, 46, (0, 130, 120)),
    MIRRORED_MARKER: _flag("q", 41, 1, (190, 40, 170)),
}


def with_marker(view: jax.Array, marker: jax.Array, state: State) -> jax.Array:
    """The (n, n) `view`, with the marker wherever it is lit. No side may be shorter than n.

    A view is a window of the unfolded plane, which holds a copy of the marker in every copy of the
    chart. A copy beyond a flipped seam is mirrored, so the marker looks the same before and after
    the agent crosses one. Two rows of charts can reach into the view, each with at most one copy.
    Both show only near a corner of RP², where the view meets the same cells twice.
    """
    side, radius, (x, y) = len(view), len(view) // 2, state.xy
    width, height, x_rule, y_rule = present(state.level).geometry
    marker_x, marker_y = unpack_place(place_of(marker))
    per_row = -(-side // 4)  # the codes are set four to a word, which a CPU vectorises
    words = np.arange((side + 1) * per_row, dtype=np.int32)
    marks = jnp.zeros(len(words), jnp.int32)
    for y_laps in jnp.int32(0), jnp.where(2 * y < height, jnp.int32(-1), 1):
        flips_x = (y_rule == FLIP) & (y_laps != 0)
        dx = jnp.where(flips_x, width - 1 - marker_x, marker_x) - x
        x_laps = (dx < -radius).astype(jnp.int32) - (dx > radius).astype(jnp.int32)
        flips_y = (x_rule == FLIP) & (x_laps != 0)
        dy = jnp.where(flips_y, height - 1 - marker_y, marker_y) - y
        ahead, right = _in_frame(dx + x_laps * width, dy + y_laps * height, state)
        near = (marker != NO_MARKER) & (abs(ahead) <= radius) & (abs(right) <= radius)
        mirrored = ((marker ^ state.pose) & MIRRORED != 0) ^ flips_x ^ flips_y
        code, column = MARKER + mirrored.astype(jnp.int32), radius + right
        word = once(jnp.where(near, (radius - ahead) * per_row + (column >> 2), -1))
        marks |= jnp.where(word == words, once(code << 8 * (column & 3)), 0)
    codes = jax.lax.bitcast_convert_type(once_unsigned(marks.astype(jnp.uint32)), jnp.uint8)
    return jnp.where(view == Seen.EMPTY, codes.reshape(-1, 4 * per_row)[:side, :side], view)


def marks_of(marker: int, mirrored: bool) -> list[Mark]:
    """For a picture of the chart: the marker, as an agent that is `mirrored` would find it."""
    if marker == NO_MARKER:
        return []
    code = MARKER if bool(marker & MIRRORED) == mirrored else MIRRORED_MARKER
    return [Mark(TILES[code], np.array(unpack_place(place_of(marker))))]  # type: ignore[arg-type]


def _in_frame(dx: jax.Array, dy: jax.Array, state: State) -> tuple[jax.Array, jax.Array]:
    """An offset on the screen, as cells ahead of the agent and to its right."""
    sideways, back = state.heading & 1 == 1, state.heading & 2 == 2
    ahead, right = jnp.where(sideways, dx, -dy), jnp.where(sideways, dy, dx)
    return jnp.where(back, -ahead, ahead), jnp.where(back ^ state.mirrored, -right, right)
