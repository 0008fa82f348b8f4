import random

import pytest
import topogym.spec

import topojax
from topojax import spec
from topojax.worlds.codes import Cell

# Each surface's Euler characteristic, and whether it is closed.
SURFACES = {
    spec.Square: (1, False),
    spec.Cylinder: (0, False),
    spec.Mobius: (0, False),
    spec.Torus: (0, True),
    spec.Klein: (0, True),
    spec.RP2: (1, True),
}


def test_a_random_spec_matches_the_formula_or_is_refused():
    draw, built = random.Random(0), 0
    for seed in range(300):
        surface = draw.choice(list(SURFACES))
        euler, closed = SURFACES[surface]
        holes, rooms, decoys = draw.randint(0, 4), draw.randint(0, 2), draw.randint(0, 2)
        lines, gaps = draw.choice([0, 0, 1, 2]), draw.randint(1, 3)
        hidden = draw.randint(0, gaps)
        drawn = surface((draw.randint(12, 32), draw.randint(12, 32))).holes(holes).chambers(rooms)
        drawn = drawn.decoys(decoys).partitions(lines, gaps, hidden, draw.choice(["wall", "moat"]))
        drawn = drawn.door_tries(1, draw.randint(1, 5)).goal_in_chamber(draw.random() < 0.5)
        try:
            world = drawn.layout(seed)
        except ValueError as error:
            assert "do not fit" in str(error) or "rp2 takes no partitions" in str(error)
            continue
        built += 1

        # A line is a circle on a closed surface, and on a cylinder if it runs round it.
        blocked = ~world.free | (world.cells == Cell.DOOR)
        vertical = (blocked.sum(axis=0) >= len(blocked) - gaps)[blocked[0] & blocked[-1]].any()
        circle = closed or (surface is spec.Cylinder and not vertical)
        crosses_a_seam = closed or surface is spec.Mobius or (surface is spec.Cylinder and vertical)
        solids = holes + decoys
        b2 = int(closed and solids + lines == 0)
        b1 = 1 + b2 - euler + solids + lines * (gaps - (not circle))
        assert world.certificate["betti_z2"] == [1, b1, b2]
        cuts = lines * (hidden == gaps)
        b0 = rooms + (max(1, cuts) if crosses_a_seam else 1 + cuts)
        b2 *= rooms == 0
        b1 = b0 + b2 - euler + solids + lines * (gaps - hidden - (not circle))
        assert world.certificate["betti_z2_sealed"] == [b0, b1, b2]
        assert world.certificate["shortest_actions"] <= world.certificate["horizon"]
    assert built >= 0.8 * 300


@pytest.mark.parametrize(
    "make",
    [
        lambda s: s.Torus(15).holes(3).chambers(1),
        lambda s: s.Klein((13, 17)),
        lambda s: s.RP2().decoys(1).chambers(1).goal_in_chamber(),
        lambda s: s.Annulus(17).chambers(1).door_tries(3),
        lambda s: s.XHoles(17, n=3),
        lambda s: s.Torus().target_b1(4),
        lambda s: s.Square().maze(),
        lambda s: s.Square().zigzag(),
        lambda s: s.Square().partitions(2, gaps=2, hidden=2),
        lambda s: s.Mobius().partitions(1, gaps=3, hidden=1, material="moat"),
        lambda s: s.Klein().partitions(2, gaps=1, hidden=1),
    ],
)
def test_a_spec_has_the_topology_of_topogyms(make):
    ours, theirs = make(spec).metadata(1), make(topogym.spec).metadata(1)
    for key in "betti_z2", "betti_z2_sealed", "base_map", "size", "style", "n_holes", "n_chambers":
        assert getattr(ours, key) == getattr(theirs, key)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("b1", [2, 3, 5])
def test_target_b1_is_met(surface, b1):
    assert surface(21).chambers(1).target_b1(b1).metadata().betti_z2[1] == b1
    if surface is not spec.RP2:
        assert surface(21).partitions(1).target_b1(b1).metadata().betti_z2[1] == b1


@pytest.mark.parametrize("name", ["Square", "Mobius", "Klein", "Torus", "RP2"])
def test_the_complex_of_a_bare_surface_is_topogyms(name):
    ours, theirs = (getattr(module, name)((5, 7)).complex() for module in (spec, topogym.spec))
    for key in "n_vertices", "n_edges", "n_faces", "euler_characteristic":
        assert getattr(ours, key) == getattr(theirs, key)
    assert (ours.betti(), ours.betti(3)) == (theirs.betti(), theirs.betti(3))
    assert ours.orientable() == theirs.orientable()
    assert ours.n_boundary_components() == theirs.n_boundary_components()
    assert sorted(ours.top_cells()) == sorted(theirs.top_cells())


def test_a_modifier_leaves_its_spec_alone_and_checks_its_argument():
    torus = spec.Torus(9)
    assert repr(torus.holes(3)) == "Spec2D(base='torus', size=9, n_holes=3)"
    assert torus == spec.Torus(9)
    with pytest.raises(ValueError, match="n_holes must be an integer"):
        torus.holes(-1)
    with pytest.raises(ValueError, match="size must be an integer from 3"):
        spec.Torus(2)


def test_a_spec_goes_wherever_an_id_does():
    torus = spec.Torus(15).holes(3)
    bank = topojax.build_bank([torus, "TopoJAX/Maze-50-v0"], seeds=[4], size=21)
    assert [bank.topology(i)["betti_z2"] for i in range(2)] == [[1, 4, 0], [1, 0, 0]]
    assert bank.sizes.tolist() == [[21, 21]] * 2


def test_a_compiled_spec_has_one_world_or_a_new_one_each_episode():
    torus = spec.Torus(15).holes(3)
    for seed, worlds in (2, 1), (None, 3):
        env = torus.compile(seed, actions="fourway")
        certificates = [env.reset(seed=k)[1]["topology"] for k in range(3)]
        assert len({certificate["layout_seed"] for certificate in certificates}) == worlds
        assert env.action_space.n == 4
