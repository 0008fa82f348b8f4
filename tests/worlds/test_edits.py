"""A certificate holds for the layout that it was computed for, and for no other."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

import topojax
from topojax import Bank, World
from topojax.worlds.codes import Cell
from topojax.worlds.world import ClownTroupe

ROOM = World.from_text("@......\n.#####.\n.#.G.#.\n.##3##.\n.a...a.")


def with_cell(world, x, y, cell):
    cells = world.cells.copy()
    cells[y, x] = cell
    return dataclasses.replace(world, cells=cells)


@pytest.fixture(scope="module")
def decoys():
    return topojax.build_bank("TopoJAX/Decoys2-50-v0", [3]).world(0)


@pytest.mark.parametrize("source", ["built", "loaded", "pickled", "copied"])
def test_an_edited_world_is_certified_again_and_forgets_its_origin(decoys, source, tmp_path):
    Bank([decoys]).save(tmp_path / "a.bank")
    world = {
        "built": decoys,
        "loaded": topojax.load_bank(tmp_path / "a.bank").world(0),
        "pickled": pickle.loads(pickle.dumps(decoys)),
        "copied": copy.deepcopy(decoys),
    }[source]
    assert world.certified and world.free[:3, :3].all()
    edited = with_cell(world, 1, 1, Cell.HOLE)
    assert edited.certificate is None

    topojax.build_bank(edited).save(tmp_path / "b.bank")
    found = topojax.load_bank(tmp_path / "b.bank").topology(0)
    assert (found["betti_z2"], found["n_holes"]) == ([1, 3, 0], 1)
    assert (found["id"], found["canonical_config"], found["config"]) == (None, None, {})
    assert found.keys() == decoys.certificate.keys()


def test_every_part_of_the_layout_is_tied_to_the_certificate():
    def found(**changes):
        return topojax.build_bank(dataclasses.replace(ROOM, **changes)).topology(0)

    assert found(pinned_horizon=np.int64(7))["horizon"] == 7
    assert found(start=(3, 4))["shortest_actions"] == 5
    assert found(surface=dataclasses.replace(ROOM.surface, name="torus"))["betti_z2"] == [1, 2, 1]


def test_a_copy_of_the_same_layout_keeps_its_certificate(decoys):
    same = dataclasses.replace(decoys, cells=decoys.cells.copy())
    assert Bank([same]).topology(0) == decoys.certificate
    assert type(same.certificate) is dict


def test_a_borrowed_certificate_is_not_believed(decoys):
    bare = World(ROOM.surface, np.zeros((5, 7)), (0, 0), None, certificate=decoys.certificate)
    for world in bare, dataclasses.replace(ROOM, certificate=decoys.certificate):
        with pytest.raises(ValueError, match="make it with build_bank"):
            Bank([world])
        assert topojax.build_bank(world).topology(0)["betti_z2"] == [1, 0, 0]


def test_facts_that_come_with_an_edit_are_kept_and_saved(tmp_path):
    worlds = [dataclasses.replace(ROOM, facts={"id": "mine"}, boat=boat) for boat in (False, True)]
    topojax.build_bank(worlds).save(tmp_path / "a.bank")
    assert [w.facts for w in topojax.load_bank(tmp_path / "a.bank").worlds] == [{"id": "mine"}] * 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: with_cell(ROOM, 0, 0, Cell.WALL), r"the start at \(0, 0\)"),
        (lambda: with_cell(ROOM, 6, 0, Cell.GOAL), r"`goal` is not .* at \(6, 0\)"),
        (lambda: with_cell(ROOM, 6, 0, Cell.WORMHOLE), r"`wormholes` does not link .* \(6, 0\)"),
        (lambda: with_cell(ROOM, 1, 4, Cell.EMPTY), r"a wormhole at \(1, 4\)"),
        (lambda: with_cell(ROOM, 3, 3, Cell.EMPTY), r"`tries` .* no door, at \(3, 3\)"),
        (lambda: with_cell(ROOM, 3, 1, Cell.EMPTY), r"no wall, at \(3, 1\); .* shells=None"),
        (lambda: dataclasses.replace(with_cell(ROOM, 3, 3, 1), tries=None), "without a door"),
        (lambda: dataclasses.replace(ROOM, ice=ROOM.cells == 1), "freezes a cell that is not free"),
        (lambda: dataclasses.replace(ROOM, ice=-1 * ROOM.free), "melts a cell that is no wall"),
        (lambda: dataclasses.replace(ROOM, clowns=ClownTroupe(((9, 9),))), r"a clown at \(9, 9\)"),
        (lambda: dataclasses.replace(ROOM, cells=ROOM.cells + 0.5), "that uint8 cannot hold"),
    ],
)
def test_layers_that_disagree_are_refused(edit, message):
    with pytest.raises(ValueError, match=message):
        topojax.build_bank(edit())


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        *((f"TopoJAX/{name}-v0", {}) for name in ("EnvironmentalIceShip", "SpaceWarp", "Ladders")),
        ("TopoGym/Grid2D-v0", {"size": 24, "chamber_shape": "circle"}),
    ],
)
def test_a_generated_world_can_be_edited(source, fields):
    world = topojax.build_bank(source, **fields).world(0)
    found = topojax.build_bank(dataclasses.replace(world, pinned_horizon=9)).topology(0)
    assert (found["horizon"], found["betti_z2"]) == (9, world.certificate["betti_z2"])
