import io
import math

import numpy as np
import pytest

import topojax
from topojax.render import topology
from topojax.render.topology import overlay_h1, persistence_diagram, visit_heatmap

WORLD = topojax.World.from_text("@.....\n..#...\n......\n......", "mobius")


def painted(picture, colour):
    return (picture == colour).all(axis=2)


@pytest.mark.parametrize("tile", [1, 2, 5, 8])
def test_the_overlay_draws_a_loop_and_tints_its_rim(tile):
    visited = np.zeros((4, 6), bool)
    visited[:3, 1:5] = True
    visited[1, 2] = False
    frame = np.zeros((4 * tile, 6 * tile, 3), np.uint8)
    picture = overlay_h1(frame, WORLD, visited)
    loop = visited & (np.arange(6) < 4)
    centres = painted(picture, topology.CYCLE_COLOUR)[tile // 2 :: tile, tile // 2 :: tile]
    assert np.array_equal(centres, loop)
    assert not frame.any()
    if tile > 2:
        assert np.argwhere(picture[::tile, ::tile].any(axis=2)).tolist() == [
            [0, 2],
            [1, 1],
            [1, 3],
            [2, 2],
        ]
        assert not overlay_h1(frame, WORLD, visited, observed=WORLD.free)[::tile, ::tile].any()


def test_a_loop_leaves_by_a_flipped_seam_and_comes_back_mirrored():
    visited = np.zeros((4, 6), bool)
    visited[0] = visited[:, 5] = True
    line = painted(
        overlay_h1(np.zeros((32, 48, 3), np.uint8), WORLD, visited), topology.CYCLE_COLOUR
    )
    assert np.flatnonzero(line[:, 0]).tolist() == [3, 4]
    assert np.flatnonzero(line[:, -1]).tolist() == [27, 28]


def test_no_visits_leave_the_frame_as_it_is_and_bad_shapes_are_refused():
    frame, nothing = np.full((8, 12, 3), 9, np.uint8), np.zeros((4, 6), bool)
    assert np.array_equal(overlay_h1(frame, WORLD, nothing), frame)
    with pytest.raises(ValueError, match="frame must be"):
        overlay_h1(frame[:, 1:], WORLD, nothing)
    with pytest.raises(ValueError, match="visited must have shape"):
        overlay_h1(frame, WORLD, nothing.T)


def test_a_diagram_puts_essential_bars_above_all_others():
    figure = persistence_diagram({0: [(0, math.inf)], 1: [(3, 20)]})
    essential, finite = (points.get_offsets().tolist() for points in figure.axes[0].collections)
    assert (essential, finite) == ([[0, 22]], [[3, 20]])
    for each in figure, persistence_diagram({}):
        each.savefig(io.BytesIO())


def test_a_heat_map_shows_counts_at_their_cells():
    figure = visit_heatmap(WORLD, {(4, 1): 7})
    shown = figure.axes[0].images[1].get_array()
    assert (shown[1, 4], shown.count()) == (7, 1)
    for each in figure, visit_heatmap(WORLD, np.zeros((4, 6))):
        each.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="not a cell"):
        visit_heatmap(WORLD, {(6, 1): 7})
