"""The methods of `env.unwrapped` answer as topogym's do."""

import functools
import itertools

import networkx
import pytest

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import walk_twins

CASES = {
    "doors": ("Grid2D", {"size": 16, "seed": 3}),
    "rp2": ("Grid2D", {"size": 16, "seed": 1, "base": "rp2"}),
    "rips": ("Grid2D", {"size": 16, "seed": 3, "base": "cylinder", "complex": "rips"}),
    "nested": ("Nested2-50", {"size": 30}),
}


@functools.cache
def walked(case):
    name, config = CASES[case]
    return walk_twins(name, 900, reward_mode="deceptive", goal=False, max_steps=500, **config)[:2]


@pytest.mark.parametrize("case", CASES)
def test_discoveries_are_topogyms(case):
    ours, oracle = walked(case)
    for name in "visit_counts", "lifetime_visit_counts", "chamber_entry_steps", "deception":
        assert getattr(ours, name) == getattr(oracle, name), name
    for name in "visited_betti", "observed_betti", "free_betti", "visible_cells":
        assert getattr(ours, name)() == getattr(oracle, name)(), name
    on_seam = {cell for cell in ours.bottlenecks() if case == "rips" and cell[0] in (0, 15)}
    assert sorted({*ours.bottlenecks()} - on_seam) == oracle.bottlenecks()  # it misses those
    for which in "observed", "visited", "certified", "certified_sealed":
        found, expected = ours.homology_stats(which), oracle.homology_stats(which)
        assert (found.as_dict(), str(found)) == (expected.as_dict(), str(expected))
    assert {*zip(*ours.cell_mask("observed").T.nonzero(), strict=True)} == oracle._observed_free


@pytest.mark.parametrize("case", ["doors", "nested"])
def test_h1_representatives_are_topogyms(case):
    found, expected = (env.h1_representatives() for env in walked(case))
    assert expected and len(found) == len(expected) and all(rim in found for rim in expected)


@pytest.mark.parametrize("case", ["doors", "rp2"])
def test_routes_graph_and_curvature_are_topogyms(case):
    ours, oracle = walked(case)
    assert networkx.utils.graphs_equal(ours.graph(), oracle.graph())
    assert ours.ollivier_ricci() == pytest.approx(oracle.ollivier_ricci(), abs=1e-12)
    assert ours.optimal_actions() is None and ours.shortest_path() == oracle.shortest_path()
    for a, b in itertools.pairwise(oracle.layout.free_cells[::37]):
        assert ours.actions_from(a) == oracle.actions_from(a)
        assert ours.actions_between(a, b) == oracle.actions_between(a, b)
        assert ours.shortest_path(a, b) == oracle.shortest_path(a, b)


@pytest.mark.parametrize(
    "name",
    ["Grid2D", "SpaceWarp", "EnvironmentalIceShip"]
    + [pytest.param(n, marks=pytest.mark.slow) for n in ("BankRobber", "DontFall", "ClownChase")],
)
def test_the_layout_is_topogyms(name):
    ours, oracle, _ = walk_twins(name, 1, seed=1, obs_mode="dict", p_slip=0.05)
    found, expected = ours.layout, oracle.layout
    for part in "cell_types", "free_cells", "start", "goal":
        assert getattr(found, part) == getattr(expected, part), part
    assert found.doors == {c: (d.cell, d.kind, d.tries) for c, d in expected.doors.items()}
    assert vars(found.base.info) == vars(expected.base.info)
    assert found.base.cells() == expected.base.cells()
    assert found.neighbors((0, 1)) == expected.neighbors((0, 1))
    assert ours.topology.betti_z2 == oracle.topology.betti_z2
    assert ours.optimal_actions() == oracle.optimal_actions()
    for part in {"hazards", "wormholes", "clown", "boat"} & expected.extras.keys():
        assert found.extras[part] == expected.extras[part], part
    for cell, slots in expected.extras.get("textures", {}).items():
        assert set(found.extras["textures"][cell]) == set(slots)
    for part in ("grow_layers", "melt_layers") * ("seasonal" in expected.extras):
        assert found.extras["seasonal"][part] == expected.extras["seasonal"][part]
    for index, feature in enumerate(expected.features):
        if feature.kind == "chamber":
            assert set(found.features[index].interior) == set(feature.interior)


def test_a_shortest_path_uses_wormholes():
    env = bridge.make(topojax.World.from_text("#######\n#@a#a.#\n#####G#\n#######"))
    assert env.shortest_path() == [(1, 1), (2, 1), (4, 1), (5, 1), (5, 2)]
    assert env.shortest_path((1, 1), (2, 1)) == [(1, 1), (2, 1)]
    with pytest.raises(ValueError, match="wall or a hole"):
        env.shortest_path((0, 0))


def test_there_is_no_route_between_parts_that_do_not_touch():
    env = bridge.make(topojax.World.from_text("######\n#@G#.#\n######"))
    assert env.shortest_path(b=(4, 1)) == [] and env.actions_between((1, 1), (4, 1)) is None
    with pytest.raises(ValueError, match="reward_mode='deceptive'"):
        env.deception  # noqa: B018
