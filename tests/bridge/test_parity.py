"""With the same seeds and actions, the bridge returns what topogym 0.8.0 returns."""

import gymnasium
import numpy as np
import pytest

import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same, make_twins, walk_twins
from tests.env.test_parity import BUMPS, FAMILIES, SCENARIOS, SURFACES, TOPS
from topojax.worlds.registry import NAMES, entry

SLOW = pytest.mark.slow
QUICK = "ClownChase", "SpaceWarp", "EnvironmentalIceShip"
DOOR_TWINS = [
    ("EpicChase2-70", 1, {}),
    ("EnlargedChamberCountDoors2-60", 1, {}),
    ("ShapeSq-50", 1, {"size": 24}),
]


def mostly_slow(cases, *quick):
    """The cases, of which only those named run by default."""
    return [pytest.param(*case, marks=() if case[0] in quick else SLOW) for case in cases]


@pytest.mark.parametrize(
    ("name", "seed", "config"),
    mostly_slow(FAMILIES + DOOR_TWINS + TOPS, "Decoys4-50", "Nested2-50", "TopKlein-50"),
)
def test_every_family_replays_topogyms_episodes(name, seed, config):
    options = {"p_slip": 0.1, "teleport": True, "max_steps": 70}
    events = walk_twins(name, 300, seed=seed, **options, **config)[2]
    assert events["episodes"] >= 4 and events["teleports"] >= 2


@pytest.mark.parametrize("name", mostly_slow(zip(SCENARIOS), *QUICK))
def test_every_scenario_replays_topogyms_episodes(name):
    options = {"obs_mode": "dict", "p_slip": 0.05, "teleport": True}
    events = walk_twins(name, 600 if name in QUICK else 1500, seed=1, **options)[2]
    assert events["goals"] and events["teleports"]
    assert bool(events["payments"]) == (name == "ClownChase")
    assert bool(events["winters"]) == (name == "EnvironmentalIceShip")


@pytest.mark.parametrize(
    ("actions", "obs_mode", "reward_mode"),
    [
        ("fourway", "vector", "deceptive"),
        ("egocentric", "global", "coverage"),
        ("fourway", "dict", "goal"),
        ("egocentric", "vector", "none"),
    ],
)
@pytest.mark.parametrize(
    ("name", "seed", "config"),
    mostly_slow(
        [BUMPS[5], ("ClownChase", 2, {"n_clowns": 3}), ("EnvironmentalIceShip", 2, {})], "Grid2D"
    ),
)
def test_every_mode_replays_topogyms_episodes(name, seed, config, actions, obs_mode, reward_mode):
    modes = {"actions": actions, "obs_mode": obs_mode, "reward_mode": reward_mode}
    assert walk_twins(name, 600, seed=seed, **modes, **config)[2]["episodes"] >= 3


@pytest.mark.parametrize("p_slip", [0.0, 0.2])
def test_clowns_follow_a_generator_that_the_user_also_draws_from(p_slip):
    ours, oracle = make_twins("ClownChase", seed=1, p_slip=p_slip, obs_mode="local")
    ours.reset(seed=3), oracle.reset(seed=3)
    for step in range(120):
        if step % 7 == 2:
            assert ours.np_random.integers(99) == oracle.np_random.integers(99)
        assert_same(ours.step(step % 3), oracle.step(step % 3))
        assert np.array_equal(ours._begun_state().mechanics["clowns"].places, oracle._clowns)


@pytest.mark.portable
def test_doors_and_merges_are_counted_as_in_topogym():
    events = sum(
        (walk_twins(n, 800, seed=s, max_steps=200, **c)[2] for n, s, c in BUMPS[1:]),
        start=walk_twins("Maze-50", 3000, size=15, braid=0.5, max_steps=30, teleport=True)[2],
    )
    assert events["doors"] >= 10 and events["merges"] >= 100 and events["chambers"] >= 10


@pytest.mark.parametrize("view_radius", [1, 9])
def test_a_view_that_wraps_round_the_surface_is_noted_as_in_topogym(view_radius):
    name, seed, config = SURFACES[-1]
    assert walk_twins(name, 300, seed=seed, view_radius=view_radius, **config)[2]["goals"]


@pytest.mark.parametrize("season", ["summer", "winter"])
def test_a_fixed_season_draws_nothing(season):
    ours, _, events = walk_twins("EnvironmentalIceShip", 400, seed=1, season=season)
    assert ours.season == season and events["episodes"] >= 2


@pytest.mark.parametrize(
    ("name", "config"), [("Grid2D", {"size": 16}), pytest.param("ClownChase", {}, marks=SLOW)]
)
def test_procedural_episodes_have_topogyms_worlds(name, config):
    assert walk_twins(name, 160, procedural=True, max_steps=40, **config)[2]["episodes"] >= 4


@pytest.mark.portable
def test_the_first_step_after_a_teleport_pays_as_in_topogym():
    options = {"reward_mode": "deceptive", "teleport": True, "max_steps": 5}
    assert walk_twins("ClownChase", 120, seed=1, **options)[2]["teleports"] >= 10


def test_the_deceptive_reward_spans_melted_ice_as_in_topogym():
    options = {"actions": "fourway", "reward_mode": "deceptive"}
    assert walk_twins("EnvironmentalIceShip", 600, seed=2, **options)[2]["episodes"] >= 3


def test_without_a_goal_episodes_are_topogyms():
    events = walk_twins("Grid2D", 200, size=16, goal=False, max_steps=50)[2]
    assert events["timeouts"] == 4 and not events["goals"]


@SLOW
def test_the_clowns_budget_runs_out_as_in_topogym_and_survives_a_seeded_reset():
    ours, oracle = make_twins("ClownChase", actions="fourway", max_steps=1000)
    paid = []
    for step in range(7000):
        if step % 1000 == 0:
            ours.reset(seed=0), oracle.reset(seed=0)
        paid.append(ours.step(step % 2)[1])
        assert paid[-1] == oracle.step(step % 2)[1], step
    assert sum(paid) == pytest.approx(2.0) and not any(paid[-100:])


def test_an_ended_episode_goes_on_as_in_topogym():
    ours, oracle = make_twins("Grid2D", size=16, max_steps=2)
    ours.reset(seed=0), oracle.reset(seed=0)
    assert [ours.step(2)[1:] for _ in range(4)] == [oracle.step(2)[1:] for _ in range(4)]


@SLOW
def test_a_topogym_layout_can_be_passed_in():
    _, oracle = make_twins("ClownChase", seed=5)
    oracle.reset(seed=0)
    assert walk_twins("ClownChase", 200, layout=oracle.layout, obs_mode="dict")[2]["payments"]


def test_topogym_ids_come_to_us_only_on_request(monkeypatch):
    for env_id, spec in gymnasium.registry.items():
        monkeypatch.setitem(gymnasium.registry, env_id, spec)
    before = gymnasium.make("TopoGym/Maze-50-v0", size=13, seed=77)
    bridge.register_topogym_ids()
    after = gymnasium.make("TopoGym/Maze-50-v0", size=13, seed=77)
    assert type(before.unwrapped).__module__.startswith("topogym.")
    assert type(after.unwrapped).__module__.startswith("topojax_gym_bridge.")
    before.reset(seed=0)
    assert after.unwrapped.layout.cell_types == before.unwrapped.layout.cell_types


@pytest.mark.slow  # and topogym takes minutes to generate each world above this size
@pytest.mark.parametrize("name", [name for name in NAMES if entry(name).size <= 200])
def test_every_id_replays_topogyms_episodes(name):
    assert walk_twins(name, 400, p_slip=0.1, teleport=True, max_steps=100)[2]["teleports"]
