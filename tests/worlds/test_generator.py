"""The fields of Grid2D, one by one."""

import numpy as np
import pytest
from scipy import ndimage

from topojax.worlds.codes import Cell
from topojax.worlds.recipe import resolve
from topojax.worlds.rng import LayoutRng
from topojax.worlds.surface import GLUINGS

BARE = {"n_holes": 0, "n_chambers": 0, "n_decoys": 0}


def grid(seed=0, **fields):
    return resolve("TopoJAX/Grid2D-v0", **fields).build(seed)


def betti(world):
    return tuple(world.certificate["betti_z2"]), tuple(world.certificate["betti_z2_sealed"])


def corners(mask):
    boxes = ndimage.find_objects(ndimage.label(mask)[0])
    return {(columns.start, rows.start) for rows, columns in boxes}


def test_the_sampler_is_uniform_and_includes_both_ends():
    rng = LayoutRng(0)
    for draws in rng.integers(2, 5, 4000), [rng.between(2, 5) for _ in range(4000)]:
        assert np.bincount(draws) == pytest.approx([0, 0, 1000, 1000, 1000, 1000], rel=0.1)
    assert len({tuple(row) for row in rng.permutations(100, 3).tolist()}) == 6


@pytest.mark.parametrize("base", GLUINGS)
@pytest.mark.parametrize("size", [15, (14, 21)])
def test_the_training_worlds_fit_on_every_surface(base, size):
    fields = {"n_holes": 0, "chamber_side": 5, "door_kind": "open", "goal_in_chamber": True}
    worlds = [grid(seed, base=base, size=size, **fields) for seed in range(20)]
    assert len({world.digest() for world in worlds}) == 20
    for world in worlds:
        assert world.chambers[world.goal[::-1]] == 1
        assert world.chambers[world.start[::-1]] == 0
        assert (~world.free).sum() == 25 + 15


@pytest.mark.parametrize("base", ["cylinder", "mobius", "torus", "klein", "rp2"])
def test_features_lie_across_seams(base):
    assert any(not grid(seed, base=base).free[:, 0].all() for seed in range(10))


@pytest.mark.parametrize(("base", "b1"), [("square", 3), ("annulus", 4), ("x_holes", 7)])
def test_the_defaults_fit_beside_each_presets_holes(base, b1):
    for seed in range(10):
        assert betti(grid(seed, base=base)) == ((1, b1, 0), (2, b1 + 1, 0))


def test_the_smallest_and_a_very_large_world_build():
    assert betti(grid(size=3, base="klein", **BARE)) == ((1, 2, 1), (1, 2, 1))
    assert betti(grid(size=(1024, 64), n_holes=40)) == ((1, 41, 0), (2, 42, 0))


def test_perimeter_and_around_go_clockwise_from_the_top():
    fields = {"size": 50, "n_holes": 0, "chamber_side": 8, "door_kind": "open"}
    world = grid(**fields, n_decoys=0, n_chambers=4, chamber_placement="perimeter")
    found = [corners(world.chambers == k) for k in range(1, 5)]
    assert found == [{(3, 3)}, {(41, 3)}, {(41, 41)}, {(3, 41)}]
    world = grid(**fields, n_decoys=4, decoy_placement="around", chamber_placement="center")
    assert corners(~world.free) == {(21, 21), (21, 2), (40, 21), (21, 40), (2, 21)}


def test_jitter_shifts_a_feature_by_at_most_that_much():
    recipe = resolve("TopoJAX/Dilution-50-v0", placement_jitter=1)
    found = set().union(*(corners(recipe.build(seed).shells) for seed in range(60)))
    assert found == {(x, y) for x in (20, 21, 22) for y in (20, 21, 22)}


def test_placement_random_overrides_the_policies_but_not_the_start():
    worlds = [resolve("TopoJAX/Dilution-50-v0", placement="random").build(s) for s in range(4)]
    assert len(set().union(*(corners(world.shells) for world in worlds))) == 4
    assert {world.start for world in worlds} == {(0, 49)}


@pytest.mark.parametrize("min_sep", [2, 5])
def test_features_keep_min_sep_apart(min_sep):
    for seed in range(5):
        world = grid(seed, size=30, n_holes=4, n_decoys=2, min_sep=min_sep)
        solid = ~world.free | (world.cells == Cell.DOOR)
        labels, count = ndimage.label(solid)
        assert count == 7
        for k in range(1, count + 1):
            away = ndimage.distance_transform_cdt(labels != k, "chessboard")
            assert away[solid & (labels != k)].min() >= min_sep


@pytest.mark.parametrize("base", ["square", "klein", "rp2"])
def test_min_door_distance_holds_through_seams(base):
    for seed in range(5):
        world = grid(seed, base=base, size=30, n_chambers=3, min_door_distance=16)
        assert world.certificate["connectivity"]["min_door_distance"] >= 16


@pytest.mark.parametrize("shape", ["square", "circle", "triangle", "star", "mixed"])
@pytest.mark.parametrize("side", [5, 9])
def test_each_door_of_any_outline_adds_a_loop_to_the_free_cells(shape, side):
    world = grid(
        size=50,
        n_holes=0,
        chamber_side=side,
        chamber_shape=shape,
        decoy_shape=shape,
        doors_per_chamber=2,
        door_corridor_len=2,
        door_tries=(2, 3),
    )
    assert betti(world) == ((1, 1, 0), (2, 2, 0))
    assert world.certificate["betti_z2_free"] == [1, 3, 0]
    assert len(world.certificate["door_tries"]) == 2
    assert set(world.certificate["door_tries"]) <= {2, 3}


@pytest.mark.parametrize(("shape", "cells"), [("rect", 25), ("disc", 13), ("plus", 9)])
def test_hole_shapes_have_their_areas(shape, cells):
    world = grid(**BARE | {"n_holes": 1}, hole_shapes=[shape], hole_size=5)
    assert (world.cells == Cell.HOLE).sum() == cells


def test_a_braid_opens_its_fraction_of_the_inner_walls():
    # 7×7 nodes have 84 walls between them, and a spanning tree leaves 36.
    for braid, loops in (0, 0), (0.25, 9), (1, 36):
        assert betti(grid(style="maze", braid=braid)) == ((1, loops, 0),) * 2


def test_a_zigzag_is_walked_from_end_to_end():
    world = grid(style="zigzag", size=(12, 8), start_placement="bottom_left")
    assert (~world.free).sum(axis=1).tolist() == [0, 0, 10, 0, 10, 0, 10, 0]
    assert world.goal == (0, 0)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_a_spiral_of_any_width_has_its_pockets(width):
    world = grid(style="spiral", size=(60, 45), spiral_arc=30, spiral_width=width, n_chambers=3)
    assert betti(world) == ((1, 0, 0), (4, 0, 0))


def test_nested_rings_have_their_doors_on_different_sides():
    for seed in range(10):
        world = grid(seed, style="nested", size=31, nested_depth=3, base="torus")
        offsets = np.argwhere(world.cells == Cell.DOOR) - 15
        offsets = offsets[np.argsort(abs(offsets).max(axis=1))]
        sides = np.sign(offsets) * (abs(offsets) == abs(offsets).max(axis=1, keepdims=True))
        assert np.diff(sides, axis=0).any(axis=1).tolist() == [True] * 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"chamber_side": 14},
            "a chamber of side 14 does not fit in 15×15; use a size of at least",
        ),
        ({"n_holes": 500}, "500 holes and 0 partitions do not fit in 15×15"),
        ({"base": "rp2", "n_partitions": 1}, "rp2 takes no partitions"),
        ({"base": "torus", "target_b1": 1}, "target_b1=1 is too low.* b1 = 2"),
        ({"style": "maze", "base": "torus"}, "needs base='square'"),
        ({"style": "maze", "n_holes": 3}, "no use for n_holes=3"),
        ({"style": "corridor"}, "6 rooms of side 5 .* do not fit"),
        ({"style": "nested", "nested_depth": 4}, "nested_depth=4 does not fit"),
        ({"style": "spiral"}, "needs spiral_arc"),
        ({"style": "spiral", "spiral_arc": 500}, "do not fit on a spiral"),
        ({"min_door_distance": 31}, "min_door_distance=31 do not fit"),
    ],
)
def test_what_can_never_fit_is_refused_before_any_draw(fields, message):
    with pytest.raises(ValueError, match=message):
        resolve("TopoJAX/Grid2D-v0", **fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n_chambers": 5}, r"do not fit in 15×15: .* no room for chamber \d of 5; use a larger"),
        ({"doors_per_chamber": 12}, "no room for 12 doors"),
        ({"n_partitions": 1, "partition_gaps": 8}, "no room for a partition with 8 gaps"),
        (
            {"size": 30, "door_tries": 255, "goal_in_chamber": True},
            "beyond the horizon .* lower door_tries",
        ),
    ],
)
def test_what_no_attempt_can_draw_gets_one_error(fields, message):
    with pytest.raises(ValueError, match=message):
        grid(max_attempts=5, **fields)
