"""Every TopoJAX/ id: its topology, its difficulty, and that it never changes."""

import collections
import functools
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import topojax
from tests.worlds.planning import plan
from topojax.worlds import families, registry
from topojax.worlds.certificate import CertificationError
from topojax.worlds.codes import UP, Cell, Texture
from topojax.worlds.recipe import resolve
from topojax.worlds.surface import GLUINGS

GOLDEN = Path(__file__).parents[1] / "fixtures" / "world_digests.json"
SMALL = [name for name in registry.NAMES if registry.entry(name).size <= 100]
LARGE = [name for name in registry.NAMES if name not in SMALL]

# Walkable and sealed Betti numbers of TopoGym 0.8.0's ids (MIT, Jason Carlson); k is in the name.
BETTI = {
    r"Dilution|Shape..|GiveUp\d": lambda k: ((1, 0, 0), (2, 1, 0)),
    r"Chambers2|(Enlarged|OpenField|)ChamberCount(Doors|)\d+": lambda k: ((1, 0, 0), (1 + k, k, 0)),
    r"Decoys\d": lambda k: ((1, k, 0), (2, 1 + k, 0)),
    r"Nested\d": lambda k: ((1, 0, 0), (k + 2, k + 1, 0)),
    r"Bottleneck\d|Maze|Ladders": lambda k: ((1, 0, 0), (1, 0, 0)),
    r"EpicChase(Doors|)\d+": lambda k: ((1, 0, 0), (1 + k, 0, 0)),
    r"TopPlane|BankRobber": lambda k: ((1, 0, 0), (5, 4, 0)),
    r"TopCylinder|TopMobius": lambda k: ((1, 1, 0), (5, 5, 0)),
    r"TopTorus|TopKlein": lambda k: ((1, 2, 1), (5, 5, 0)),
    r"TopRP2": lambda k: ((1, 1, 1), (5, 4, 0)),
    r"(Environmental|)IceShip": lambda k: ((3, 4, 0), (6, 4, 0)),
    r"DontFall": lambda k: ((1, 0, 0), (13, 12, 0)),
    r"SpaceWarp": lambda k: ((2, 1, 0), (5, 4, 0)),
    r"ClownChase": lambda k: ((1, 3, 0), (2, 4, 0)),
    r"SearchRescue": lambda k: ((1, 160, 0), (2, 161, 0)),
}
# Median optimal_actions of the TopoGym/ twins: over the 15 rows that each has in TopoGym's
# published split tables (MIT, Jason Carlson), whose jitter shifts a route by a few cells at most.
PUBLISHED_MEDIANS = {
    **dict.fromkeys(["Dilution-50", "ShapeSq-50", "Chambers2-50", "Nested1-50"], 62),
    **{f"Decoys{k}-50": 62 for k in (0, 1, 2, 4, 8)},
    **{name: 44 for name in registry.NAMES if name.startswith("Top")},
    **{"ShapeCi-50": 64, "ShapeTr-50": 63, "ShapeSt-50": 64, "Nested2-50": 86, "Nested3-50": 120},
    **{"GiveUp1-50": 63, "GiveUp2-50": 65, "GiveUp4-50": 68, "Maze-50": 666, "Maze-100": 2085},
    **{"Bottleneck3-100": 134, "Bottleneck6-100": 134, "Chambers2-100": 113},
    **{"IceShip": 52, "EnvironmentalIceShip": 55, "Ladders": 103, "BankRobber": 127},
    **{"DontFall": 53, "SpaceWarp": 42, "ClownChase": 42, "SearchRescue": 89},
    **{"Dilution-200": 213, "Chambers2-200": 213, "Chambers2-400": 415},
    **{"ChamberCount1-200": 196, "ChamberCount2-200": 198, "ChamberCount4-200": 197},
}
# The tables leave these families out: optimal_actions of topogym 0.8.0 for seeds 0, 1, ...
MEASURED_ROUTES = {
    "EpicChase": {
        "1-60": [151, 141, 150, 150, 148, 146],
        "2-70": [151, 277, 150, 150, 295, 290, 141, 292, 279, 140, 149, 135],
        "3-70": [151, 141, 280, 150, 447, 290, 414, 292, 147, 140, 426, 260],
        "4-90": [151, 141, 537, 533, 577, 414, 278, 579, 279, 433, 555, 403],
    },
    "EnlargedChamberCount": {
        "2-60": [48, 60, 61, 68, 66, 56, 54, 51],
        "3-60": [49, 56, 71, 52, 54, 55, 49, 45],
        "4-80": [85, 85, 89, 73, 73, 76],
        "5-100": [92, 67, 65, 96, 74, 64],
    },
    # At size=100 and size=110: a smaller field, with the same ring round the same start.
    "OpenFieldChamberCount": {"2-480": [58, 64, 53], "3-490": [61, 82, 74]},
}


@functools.cache
def world(name, seed=0):
    return resolve(f"TopoJAX/{name}-v0").build(seed)


def sample(name, seeds=20):
    return [world(name, seed) for seed in range(seeds if name in SMALL else 2)]


def assert_published_betti(name, built):
    variant = name.partition("-")[0]
    (formula,) = [f for pattern, f in BETTI.items() if re.fullmatch(pattern, variant)]
    found = tuple(tuple(built.certificate[key]) for key in ("betti_z2", "betti_z2_sealed"))
    assert found == formula(int(re.sub(r"\D", "", variant) or 0))


def sweep(names):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n in LARGE)) for n in names]


def test_there_are_85_ids():
    slices = collections.Counter(registry.entry(name).slice for name in set(registry.NAMES))
    assert slices == {"GridWorld2D": 71, "Top": 6, "Texture": 8}


@pytest.mark.parametrize("name", sweep(registry.NAMES))
def test_every_seed_has_the_published_betti_numbers(name):
    for built in sample(name):
        assert_published_betti(name, built)


@pytest.mark.parametrize("name", registry.NAMES)
def test_seed_0_of_each_id_never_changes(name):
    assert world(name).digest() == json.loads(GOLDEN.read_text())[name]
    assert_published_betti(name, world(name))


@pytest.mark.parametrize("base", [*GLUINGS, "annulus", "x_holes"])
def test_seed_0_of_the_generic_id_never_changes(base):
    built = resolve("TopoJAX/Grid2D-v0", base=base, size=(15, 18)).build(0)
    assert built.digest() == json.loads(GOLDEN.read_text())[f"Grid2D {base}"]


def assert_routes_reach_the_goal(worlds, season):
    routes = [plan(built) for built in worlds]
    actions = np.zeros((max(map(len, routes)), len(routes)), np.int32)
    for lane, route in enumerate(routes):
        actions[: len(route), lane] = route
    pinned = any(built.pinned_horizon for built in worlds)
    env, params = topojax.make(
        topojax.build_bank(worlds),
        obs_mode="vector",
        autoreset=False,
        season=season,
        max_steps=len(actions) if pinned else None,
    )

    @jax.jit
    def run(params, actions):
        keys = jax.random.split(jax.random.key(0), len(routes))
        state, _ = jax.vmap(lambda key, i: env.reset(key, params, world=i, heading=UP))(
            keys, jnp.arange(len(routes))
        )

        def step(state, action):
            state, ts = jax.vmap(env.step, in_axes=(0, 0, 0, None))(keys, state, action, params)
            return state, ts.info["goal_reached"]

        return jax.lax.scan(step, state, actions)[1]

    reached = np.asarray(run(params, actions))
    assert reached.any(axis=0).all()
    assert (reached.argmax(axis=0) + 1).tolist() == [len(route) for route in routes]


def select(names, slice_, pinned):
    entries = map(registry.entry, names)
    return [e.name for e in entries if e.slice == slice_ and bool(e.pinned_horizon) == pinned]


@pytest.mark.parametrize(
    ("names", "season"),
    [
        (select(SMALL, "GridWorld2D", pinned=False), None),
        (select(SMALL, "GridWorld2D", pinned=True), None),
        (select(SMALL, "Top", pinned=False), None),
        (select(SMALL, "Texture", pinned=False), "winter"),
        (["EnvironmentalIceShip"], "summer"),
        *(
            pytest.param(LARGE[first : first + 6], None, marks=pytest.mark.slow)
            for first in range(0, len(LARGE), 6)
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else value,
)
def test_the_planned_route_reaches_the_goal_in_the_jitted_step(names, season):
    assert_routes_reach_the_goal([built for name in names for built in sample(name, 3)], season)


def median_route(worlds):
    return statistics.median(built.certificate["optimal_actions"] for built in worlds)


@pytest.mark.parametrize("name", sweep(PUBLISHED_MEDIANS))
def test_the_median_route_is_within_a_quarter_of_the_published_twins(name):
    assert median_route(sample(name)) == pytest.approx(PUBLISHED_MEDIANS[name], rel=0.25)


@pytest.mark.slow
def test_chamber_count_as_a_whole_has_its_twins_median_route():
    # Half of eight chambers are twice as far as the rest, so that id's own median is a coin toss.
    ours = [built for k in (1, 2, 4, 8) for built in sample(f"ChamberCount{k}-200")]
    assert median_route(ours) == pytest.approx(196, rel=0.25)


@pytest.mark.parametrize(
    "family", [pytest.param(f, marks=[pytest.mark.slow] * ("Open" in f)) for f in MEASURED_ROUTES]
)
def test_families_outside_the_splits_have_their_twins_median_route(family):
    routes = MEASURED_ROUTES[family]
    names = [(f"{family}{size}", len(seeds)) for size, seeds in routes.items()]
    ours = [world(name, seed) for name, seeds in names for seed in range(seeds)]
    theirs = [route for seeds in routes.values() for route in seeds]
    assert median_route(ours) == pytest.approx(statistics.median(theirs), rel=0.25)


@pytest.mark.parametrize(
    ("name", "free"),  # from TopoGym's split tables
    {
        **{"Dilution-50": 2473, "Decoys8-50": 1961, "GiveUp4-50": 2465, "Nested3-50": 2232},
        **{"ShapeCi-50": 2469, "ShapeTr-50": 2459, "ShapeSt-50": 2457, "Maze-50": 1151},
        **{"Bottleneck6-100": 3486, "TopKlein-50": 2392, "Ladders": 996, "BankRobber": 2216},
        **{"DontFall": 3541, "SpaceWarp": 2391, "ClownChase": 3465},
    }.items(),
)
def test_features_have_the_area_of_their_twins(name, free):
    assert {built.certificate["n_free_cells"] for built in sample(name)} == {free}


@pytest.mark.parametrize("name", SMALL)
def test_no_two_obstacles_touch_only_at_a_corner(name):
    for built in sample(name):
        free = built.free
        a, b, c, d = free[:-1, :-1], free[:-1, 1:], free[1:, :-1], free[1:, 1:]
        assert not ((a == d) & (b == c) & (a != b)).any()


@pytest.mark.parametrize("name", [n for n in SMALL if n.startswith("Enlarged")])
def test_enlarged_doors_are_more_than_an_episode_apart(name):
    for built in sample(name):
        assert built.certificate["connectivity"]["min_door_distance"] > built.certificate["horizon"]


@pytest.mark.parametrize("name", ["EpicChase3-70", "EnlargedChamberCount4-80"])
def test_a_doors_twin_adds_only_the_door_texture(name):
    plain, twin = world(name, 5), world(re.sub(r"\d", r"Doors\g<0>", name, count=1), 5)
    assert np.array_equal(plain.cells, twin.cells)
    assert not plain.textures.any()
    assert np.array_equal(twin.textures, (twin.cells == Cell.DOOR) << Texture.DOOR)


def test_seasons_change_only_the_bergs_of_the_same_sea():
    for still, seasonal in zip(sample("IceShip"), sample("EnvironmentalIceShip"), strict=True):
        assert np.array_equal(still.cells, seasonal.cells)
        assert still.boat and not still.seasonal
        # A 24-cell berg erodes to 12 cells and then to 4, and its first new layer has 16.
        assert [(seasonal.ice == wave).sum() for wave in (-1, -2, 1)] == [48, 32, 64]
        assert seasonal.free[seasonal.ice > 0].all() and not seasonal.free[seasonal.ice < 0].any()


@pytest.mark.parametrize(
    "name", [name for name in registry.NAMES if registry.entry(name).slice == "Texture"]
)
def test_a_scenario_has_its_twins_textures_and_facts(name):
    def vocabulary(built):
        shown = built.free & (built.textures > 0)
        return set(zip(built.cells[shown].tolist(), built.textures[shown].tolist(), strict=True))

    ours, twin = world(name), topojax.build_bank(f"TopoGym/{name}-v0").world(0)
    assert vocabulary(ours) == vocabulary(twin)
    for key in "style", "size", "n_holes", "n_chambers", "n_decoys", "canonical_config":
        assert ours.certificate[key] == twin.certificate[key]
    assert (ours.scenario, ours.boat, ours.seasonal) == (True, twin.boat, twin.seasonal)


def test_the_vault_of_space_warp_has_one_wormhole_from_another_room():
    for built in sample("SpaceWarp"):
        rooms = [(built.chambers[a[::-1]], built.chambers[b[::-1]]) for a, b in built.wormholes]
        ((_, other),) = [pair for pair in rooms if pair[0] == built.chambers[built.goal[::-1]]]
        assert other > 0
        assert rooms.count((0, 0)) >= 16


def test_warp_sep_keeps_the_outer_wormholes_apart():
    built = resolve("TopoJAX/SpaceWarp-v0", warp_sep=7).build(0)
    ends = np.argwhere((built.cells == Cell.WORMHOLE) & (built.chambers == 0))
    apart = abs(ends[:, None] - ends).max(axis=2)
    assert apart[np.triu_indices(len(ends), 1)].min() >= 7


@pytest.mark.parametrize("count", [0, 2, 7])
def test_clowns_begin_beside_decoys(count):
    built = resolve("TopoJAX/ClownChase-v0", n_clowns=count).build(1)
    beside = ndimage.binary_dilation(~built.free & ~built.shells, np.ones((3, 3))) & built.free
    anchors = built.clowns.anchors if built.clowns else ()
    assert [beside[y, x] for x, y in set(anchors)] == [True] * count


def test_jitter_makes_the_seeds_of_a_pinned_id_distinct():
    recipe = resolve("TopoJAX/Decoys4-50-v0", placement_jitter=3)
    assert len({recipe.build(seed).digest() for seed in range(50)}) == 50


def test_a_world_that_breaks_its_promise_is_never_returned(monkeypatch):
    liar = families.FAMILIES["zigzag"]._replace(promise=families.fixed((1, 1, 0), (1, 1, 0)))
    monkeypatch.setitem(families.FAMILIES, "zigzag", liar)
    with pytest.raises(CertificationError, match=r"are \(1, 0, 0\), but the family promises"):
        resolve("TopoJAX/Grid2D-v0", style="zigzag", max_attempts=3).build(0)


def test_other_processes_generate_identical_bytes():
    names = "Grid2D", "Maze-50", "Bottleneck3-100", "SpaceWarp", "EnvironmentalIceShip"
    script = (
        "import json; from topojax.worlds.recipe import resolve\n"
        f"for name in {names}:\n"
        "    world = resolve(f'TopoJAX/{name}-v0').build(0)\n"
        "    print(world.digest(), json.dumps(world.certificate))"
    )
    expected = [f"{world(n).digest()} {json.dumps(world(n).certificate)}" for n in names]
    for hash_seed, prng in ("1", "threefry2x32"), ("2", "rbg"):
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "JAX_DEFAULT_PRNG_IMPL": prng}
        output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
        assert output.splitlines() == expected
