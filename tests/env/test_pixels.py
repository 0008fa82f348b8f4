"""The view in pixels, whichever way it is drawn."""

import jax
import numpy as np
import pytest

from topojax.env.pixels import draw_view, view_atlas
from topojax.paint.tiles import Tile


@pytest.mark.portable
@pytest.mark.parametrize(
    ("side", "count", "own_codes", "by_strips"),
    [
        (8, 7, 0, True),
        (8, 7, 40, True),
        (3, 15, 1, True),
        (9, 1, 0, True),
        (2, 7, 0, False),
        (8, 17, 1, False),
    ],
)
def test_every_cell_shows_the_tile_of_its_code(side, count, own_codes, by_strips):
    atlas = view_atlas([Tile("?", (code, 1, 2)) for code in range(own_codes)], side, count)
    assert bool(atlas.strips) == by_strips
    assert all(table.nbytes <= 2**21 for table in atlas.strips)
    kinds = len(atlas.tiles) // 2
    codes = np.random.default_rng(0).integers(kinds, size=(32, count, count), dtype=np.uint8)
    pictures = np.asarray(jax.jit(jax.vmap(draw_view, (0, None)))(codes, atlas))
    assert pictures.shape == (32, count * side, count * side, 3) and pictures.dtype == np.uint8
    for y, x in np.ndindex(count, count):
        with_agent = y == x == count // 2
        np.testing.assert_array_equal(
            pictures[:, y * side : (y + 1) * side, x * side : (x + 1) * side],
            atlas.tiles[codes[:, y, x] + kinds * with_agent],
        )
