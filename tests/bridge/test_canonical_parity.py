"""With the same seeds and actions, the layer returns what topogym's does, but for its wording."""

import gymnasium
import pytest
import topogym.canonical

import topojax_gym_bridge as bridge
from tests.bridge.canonical_twins import LISTED, SMALL, walk_lanes, walk_layers
from tests.bridge.test_parity import DOOR_TWINS
from tests.bridge.topogym_names import is_listed
from tests.env.test_parity import ALL_SCENARIOS, BUMPS, FAMILIES, SURFACES, TOPS
from topojax.worlds.registry import NAMES, entry

SLOW = pytest.mark.slow
LEVELS = "egocentric", "words", "waypoint"
WORLDS = FAMILIES + DOOR_TWINS[2:] + TOPS + ALL_SCENARIOS + BUMPS[4:]
KLEIN = BUMPS[4][2] | {"seed": BUMPS[4][1]}  # with bump doors


def test_the_walks_have_every_family():
    def family(name):  # twins that differ only in the texture of their doors are one
        return entry(name).family.removesuffix("Doors")

    assert {family(name) for name, _, _ in WORLDS if name in NAMES} == set(map(family, NAMES))


@pytest.mark.parametrize(("level", "n_goals", "steps"), [("words", 1, 14), ("waypoint", 5, 6)])
def test_lanes_of_every_family_replay_topogyms_episodes(level, n_goals, steps):
    events = walk_lanes(WORLDS, steps, actions=level, n_goals=n_goals, p_slip=0.1, max_steps=12)
    assert events["episodes"] > len(WORLDS)


@pytest.mark.parametrize(
    ("level", "options", "expected"),
    [
        ("egocentric", {"n_goals": 2}, ["other_wins", "doors"]),
        ("words", {"n_goals": 3, "phrasing": "random"}, ["other_wins", "stops"]),
        ("words", {"n_goals": 4, "stop_to_succeed": True, "teleport": True}, ["other_wins"]),
        ("waypoint", {"n_goals": 5}, ["other_wins", "timeouts", "waits", "misses"]),
        ("waypoint", {"obs_mode": "local"}, ["timeouts", "waits"]),
    ],
)
def test_one_lane_replays_topogyms_episodes(level, options, expected):
    shared = {"actions": level, "reward_mode": "goal", "p_slip": 0.1}
    events = walk_layers("Grid2D", 200, **KLEIN, **shared, **options)
    assert all(events[name] for name in ("jumps", *expected)), events


@pytest.mark.parametrize(
    ("name", "event"), [("SpaceWarp", "jumps"), pytest.param("DontFall", "deaths", marks=SLOW)]
)
def test_wormholes_and_hazards_act_as_in_topogym(name, event):
    assert walk_layers(name, 500 if name == "DontFall" else 120, seed=1, n_goals=2)[event]


def test_every_listed_name_differs():
    events = walk_layers("Grid2D", 60, **KLEIN, reward_mode="goal", p_slip=0.1, topdown=True)
    assert LISTED and [p for p in LISTED if not any(is_listed(n, [p]) for n in events)] == []


@pytest.mark.parametrize("options", [{}, {"actions": "words"}, {"actions": "waypoint"}])
def test_spaces_and_options_read_as_in_topogym(options):
    options = SMALL | {"size": 16, "topdown": True, "view_radius": 2} | options
    ours = bridge.make("TopoGym/Grid2D-v0", **options)
    oracle = gymnasium.make("TopoGym/Grid2D-v0", **options).unwrapped
    for name in "observation_space", "action_space", "actions", "obs_mode":
        assert getattr(ours, name) == getattr(oracle, name)


def test_the_package_has_topogyms_names():
    assert set(topogym.canonical.__all__) == set(bridge.canonical.__all__)
    for name in "CANONICAL_SPEC_VERSION", "WORDS":
        assert getattr(bridge.canonical, name) == getattr(topogym.canonical, name)
    ours, theirs = vars(bridge.canonical.spec), vars(topogym.canonical.spec)
    shared = [name for name in ours if name.isupper() and name in theirs]
    assert len(shared) > 10 and all(ours[name] == theirs[name] for name in shared)


@SLOW
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("case", range(len(WORLDS)), ids=[name for name, _, _ in WORLDS])
def test_every_family_replays_topogyms_episodes_for_any_number_of_goals(case, level):
    name, seed, config = WORLDS[case]
    for n_goals in range(1, 6):
        steps = 25 if level == "waypoint" else 100
        options = {"actions": level, "n_goals": n_goals, "p_slip": 0.1, "max_steps": 70}
        assert walk_layers(name, steps, seed=seed, **options, **config)["episodes"]


@SLOW
@pytest.mark.parametrize("level", LEVELS)
def test_long_episodes_of_every_family_end_as_in_topogym(level):
    events = walk_lanes(WORLDS, 100 if level == "waypoint" else 400, actions=level, n_goals=3)
    assert all(events[name] for name in ("other_wins", "timeouts", "jumps")), events


@SLOW
@pytest.mark.parametrize("level", LEVELS)
def test_a_fatal_step_ends_an_action_as_in_topogym(level):
    assert walk_layers("IceShip", 400, seed=1, actions=level, n_goals=2, p_slip=0.4)["deaths"]


@SLOW
@pytest.mark.parametrize("view_radius", [1, 6])
@pytest.mark.parametrize(("name", "seed", "config"), SURFACES[2::3])
def test_waypoints_cross_seams_as_in_topogym(name, seed, config, view_radius):
    options = {"actions": "waypoint", "n_goals": 5, "p_slip": 0.2, "view_radius": view_radius}
    assert walk_layers(name, 200, seed=seed, **options, **config)["jumps"]


@SLOW
@pytest.mark.parametrize(
    "options",
    [
        {"actions": "fourway", "n_goals": 3, "p_slip": 0.2},
        {"actions": "words", "n_goals": 2, "reward_mode": "deceptive", "stop_to_succeed": True},
        {"actions": "waypoint", "n_goals": 2, "reward_mode": "coverage"},
        {"actions": "words", "reward_mode": "none", "phrasing": 3},
        {"actions": "waypoint", "goal": False, "max_steps": 40},
        {"actions": "words", "n_goals": 3, "procedural": True},
        {"actions": "words", "obs_mode": "dict"},
    ],
)
def test_every_mode_replays_topogyms_episodes(options):
    assert walk_layers("Grid2D", 300, base="rp2", size=16, **options)["episodes"] >= 3
