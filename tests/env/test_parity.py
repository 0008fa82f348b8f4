"""Observations, rewards and flags equal topogym 0.8.0's, bit for bit."""

import itertools
import json

import gymnasium
import pytest

from tests.oracle import assert_parity, oracle_world
from topojax.env.options import ACTION_MODES, OBS_MODES, REWARD_MODES
from topojax.worlds.surface import GLUINGS

FAMILIES = [
    ("Dilution-50", 1, {"size": 24}),
    ("Chambers2-50", 2, {"size": 28}),
    ("ChamberCount4-200", 3, {"size": 32}),
    ("Decoys4-50", 4, {"placement_jitter": 3}),
    ("ShapeCi-50", 5, {"size": 24}),
    ("ShapeSt-50", 5, {"size": 24}),
    ("ShapeTr-50", 5, {"size": 24}),
    ("Nested2-50", 6, {"size": 30}),
    ("GiveUp2-50", 7, {"size": 24}),
    ("Bottleneck3-100", 8, {"size": 40, "chamber_side": 8}),
    ("Maze-50", 9, {"size": 15}),
    ("EpicChaseDoors1-60", 1, {}),
    ("EnlargedChamberCount2-60", 1, {}),
    ("OpenFieldChamberCount2-480", 1, {"size": 60, "ring_radius": 20, "min_door_distance": 30}),
]
TOPS = [
    (f"Top{name}-50", 1, {"size": 26})
    for name in ("Plane", "Cylinder", "Mobius", "Torus", "Klein", "RP2")
]
OPEN = {"size": (11, 16), "door_kind": "open", "n_holes": 1, "n_decoys": 0}
SURFACES = [("Grid2D", 2, {"base": base, **OPEN}) for base in GLUINGS]
BUMPS = [
    ("Grid2D", 3, {"base": base, "size": (20, 17), "n_chambers": 2, "goal_in_chamber": True})
    for base in GLUINGS
] + [("Grid2D", 1, {"size": 20, "n_partitions": 1, "partition_hidden_gaps": (1, 1)})]
SCENARIOS = {  # the events that each walk must contain
    "IceShip": ["fatal"],
    "EnvironmentalIceShip": ["fatal", "frozen", "melted"],
    "Ladders": [],
    "BankRobber": [],
    "DontFall": ["fatal"],
    "SpaceWarp": ["jump"],
    "ClownChase": ["clown"],
    "SearchRescue": ["fatal"],
}
ALL_SCENARIOS = [(name, 1, {}) for name in SCENARIOS]
# Every pair of an action, an observation and a reward mode occurs.
MODES = [
    (ACTION_MODES[(i + j) % 2], obs_mode, reward_mode)
    for (i, obs_mode), (j, reward_mode) in itertools.product(
        enumerate(OBS_MODES[:4]), enumerate(REWARD_MODES)
    )
]


WORLDS = FAMILIES + TOPS + SURFACES


@pytest.mark.parametrize(
    ("actions", "obs_mode", "reward_mode", "steps", "cases"),
    # Each mode occurs, and each world under two of them or more.
    [(*modes, 100, WORLDS[k % 3 :: 3]) for k, modes in enumerate(MODES[::3])]
    + [pytest.param(*modes, 400, WORLDS, marks=pytest.mark.slow) for modes in MODES],
    ids=lambda value: len(value) if isinstance(value, list) else None,
)
def test_every_family_and_surface_plays_as_in_topogym(actions, obs_mode, reward_mode, steps, cases):
    # 26 worlds × 20 modes × 400 steps = 208,000
    options = {"actions": actions, "obs_mode": obs_mode, "reward_mode": reward_mode}
    events, share = assert_parity(cases, steps, **options), len(cases) / len(WORLDS)
    assert events["goal"] >= int(20 * share) and events["jump"] >= int(share * steps / 20)
    assert events["timeout"] >= steps // 80


@pytest.mark.parametrize("view_radius", [1, 5, pytest.param(13, marks=pytest.mark.slow)])
def test_views_of_any_radius_are_topogyms_even_round_the_whole_surface(view_radius):
    assert assert_parity(SURFACES, 80, view_radius=view_radius, p_slip=0.2)["slip"] > 50


@pytest.mark.parametrize("reward_mode", ["sparse", "deceptive"])
def test_without_a_goal_episodes_are_topogyms(reward_mode):
    cases = [*SURFACES, ("IceShip", 1, {})]
    events = assert_parity(
        cases, 100, goal=False, obs_mode="dict", reward_mode=reward_mode, max_steps=90
    )
    assert events["goal"] == 0 and events["timeout"] > 0


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize("steps", [1000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_each_scenario_plays_as_in_topogym(name, steps):
    if "frozen" in SCENARIOS[name]:  # which is rare
        steps = max(steps, 3000)
    events = assert_parity([(name, 1, {})], steps, obs_mode="dict", p_slip=0.02)
    assert all(events[event] for event in ["goal", *SCENARIOS[name]]), events


@pytest.mark.parametrize("steps", [600, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.portable
def test_bump_doors_play_as_in_topogym(steps):
    events = assert_parity(BUMPS, steps, obs_mode="dict", max_steps=150)
    assert events["door"] >= 20 and events["goal"] >= 10


@pytest.mark.parametrize(
    ("actions", "obs_mode", "reward_mode"),
    [
        pytest.param("fourway", "vector", "deceptive", marks=pytest.mark.slow),
        pytest.param("egocentric", "global", "coverage", marks=pytest.mark.slow),
        ("fourway", "dict", "goal"),
        ("egocentric", "local", "none"),
        pytest.param("fourway", "local", "coverage", marks=pytest.mark.slow),
    ],
)
def test_one_bank_may_mix_all_slices(actions, obs_mode, reward_mode):
    cases = ALL_SCENARIOS + BUMPS[4:] + TOPS[-1:]
    steps = 200 if obs_mode == "global" else 250
    events = assert_parity(
        cases, steps, actions=actions, obs_mode=obs_mode, reward_mode=reward_mode
    )
    assert events["door"] and events["fatal"] and events["goal"]


# Keys on which topogym contradicts its own Betti numbers, or declines to certify.
CONTRADICTED = {"betti_q", "betti_q_expected", "homology", "certified"}


@pytest.mark.parametrize(
    ("name", "seed", "config"), FAMILIES + TOPS + SURFACES + BUMPS + ALL_SCENARIOS
)
def test_certificates_equal_topogyms(name, seed, config):
    layout, world = oracle_world(name, seed, **config)
    expected = json.loads(json.dumps(layout.metadata.to_dict()))
    keys = expected.keys() - (CONTRADICTED if name in ("DontFall", "SpaceWarp") else set())
    assert {key: world.certificate[key] for key in keys} == {key: expected[key] for key in keys}
    oracle = gymnasium.make(f"TopoGym/{name}-v0", layout=layout).unwrapped
    oracle.reset(seed=0)
    assert world.certificate["optimal_actions"] == oracle.optimal_actions()
    assert world.certificate["horizon"] == oracle._max_steps
