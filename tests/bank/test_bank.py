import numpy as np
import pytest

import topojax
from tests.env.lanes import roll
from topojax import World
from topojax.bank import build
from topojax.core.arrays import tree_bytes

IDS = ["TopoJAX/Decoys4-50-v0", "TopoJAX/TopKlein-50-v0"]


def test_world_i_with_seed_j_has_index_i_times_seeds_plus_j():
    bank = topojax.build_bank(IDS, seeds=np.array([5, 2, 7]))
    found = [(bank.topology(i)["id"], bank.topology(i)["layout_seed"]) for i in range(len(bank))]
    assert found == [(name, seed) for name in IDS for seed in (5, 2, 7)]
    assert bank.select(np.array([4, 0])).worlds == (bank.worlds[4], bank.worlds[0])


def test_changing_a_returned_certificate_leaves_the_bank_alone():
    bank = topojax.build_bank(IDS[0])
    bank.topology(0)["betti_z2"][1] = 99
    assert bank.topology(0)["betti_z2"] == [1, 4, 0]


def test_occupancy_and_identification_are_padded_right_and_below():
    worlds = [
        World.from_text("@#G\n...\n...\n...", "mobius"),
        World.from_text("@....\n.....\n....."),
    ]
    bank = topojax.build_bank(worlds)
    assert bank.sizes.tolist() == [[3, 4], [5, 3]]
    assert (
        bank.occupancy[0, 0].tolist() == [0, 1, 4, 255, 255] and (bank.occupancy[1, 3] == 255).all()
    )
    cell, flip = bank.identification
    assert cell[0, 0, 0].tolist() == [[-1, -1], [1, 0], [0, 1], [2, 3]]
    assert flip[0, 0, 0].tolist() == [False, False, False, True] and not flip[1].any()
    assert (cell[0, :, 3:] == -1).all() and (cell.dtype, bank.occupancy.dtype) == (
        np.int32,
        np.uint8,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: topojax.build_bank([]), "empty: no worlds"),
        (lambda: topojax.build_bank(IDS, range(0)), "empty: no seeds"),
        (lambda: topojax.build_bank(IDS[0]).select([]), "empty"),
        (lambda: topojax.build_bank(IDS[0]).select([1]), "index must be an integer from -1 to 0"),
        (lambda: topojax.build_bank(IDS, 5), r"try seeds=\[5\]"),
        (lambda: topojax.build_bank(IDS, [1.5]), "seed must be an integer"),
        (lambda: topojax.build_bank(IDS, range(10**10)), r"would need about [\d,.]+ GiB"),
    ],
)
def test_bad_banks_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_worker_processes_build_the_same_bank(monkeypatch, tmp_path):
    serial = topojax.build_bank(IDS, range(4))
    monkeypatch.setenv("TOPOJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(build, "_WORTH_WORKERS", 0)
    shared = topojax.build_bank(IDS, range(4))
    assert [w.digest() for w in shared.worlds] == [w.digest() for w in serial.worlds]
    assert len(list(tmp_path.rglob("*.bank"))) == 8 and not shared.worlds[-1].cells.flags.writeable


def test_a_large_world_pads_no_other():
    small = topojax.build_bank(IDS[0], range(64), placement_jitter=3)
    large = topojax.build_bank("TopoJAX/Chambers2-400-v0")
    mixed = topojax.build_bank([*small.worlds, *large.worlds])
    cells = 64 * 50**2 + 400**2
    assert cells <= topojax.make(mixed)[1].tables.words.size <= cells * 9 / 8
    sizes = [tree_bytes(topojax.make(bank)[1]) for bank in (small, large, mixed)]
    assert sizes[2] <= sizes[0] + sizes[1]


def test_a_world_of_side_1024_builds_and_steps():
    bank = topojax.build_bank("TopoJAX/Decoys4-50-v0", size=1024)
    assert bank.topology(0)["betti_z2"] == [1, 4, 0]
    last, _, _ = roll(*topojax.make(bank, track="episode"), [2] * 1100, heading=1)
    assert last.position.tolist() == [1023, 1023]
