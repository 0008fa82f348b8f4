import copy
import json
from pathlib import Path

import jax
import networkx as nx
import neugym
import numpy as np
import pytest
from neugym.environment import GridWorld as Oracle

from tests.tasks.lanes import key, play, play_lanes
from topojax import make
from topojax.tasks.multi_area import (
    AreaPermissionError,
    CheckpointError,
    ConnectivityError,
    GridWorld,
    OverwriteError,
    load_env,
    save_env,
)

ID = "TopoJAX/MultiArea-v0"
FIXTURE = Path(__file__).parents[1] / "fixtures" / "multi_area_v1.json"
STAY, UP, DOWN, RIGHT, LEFT = range(5)
SLOPE = [[-0.96776909, 0.35446728], [0.75243532, 1.42340557]]
REFUSALS = {
    neugym.NeuGymConnectivityError: ConnectivityError,
    neugym.NeuGymOverwriteError: OverwriteError,
    neugym.NeuGymPermissionError: AreaPermissionError,
}


def tutorial(prob=1, punish=0):
    world = GridWorld(seed=0)
    world.add_area((2, 2), "slope")
    world.add_path((0, 0, 0), (1, 0, 0))
    world.set_altitude("slope", SLOPE)
    world.add_object((1, 1, 1), 1, prob, punish)
    world.init_agent()
    return world


def random_twins(seed):
    """The same connected world in our builder and the oracle's, with the same edits refused."""
    rng = np.random.default_rng(seed)

    def shape():
        return tuple(rng.integers(1, 4, 2).tolist())

    def cell():
        cells = sorted(ours.world)
        return cells[rng.integers(len(cells))]

    def direction():
        return ours.actions[rng.integers(1, 5)] if rng.random() < 0.5 else None

    origin = shape()
    ours, oracle = GridWorld(origin), Oracle(origin)
    while ours.num_area < 4:
        size, source, action = shape(), cell(), direction()
        door = tuple(rng.integers(size).tolist())
        area = ours.add_area(size)
        try:
            ours.add_path(source, (area, *door), action)
        except ConnectivityError:
            ours.remove_area(area)
            with pytest.raises(neugym.NeuGymConnectivityError):
                copy.deepcopy(oracle).add_area(size, source, door, action)
        else:
            oracle.add_area(size, source, door, action)
    for _ in range(25):
        link = cell(), cell(), direction()
        try:
            oracle.add_path(*link)
        except tuple(REFUSALS) as error:
            with pytest.raises(REFUSALS[type(error)]):
                ours.add_path(*link)
        else:
            ours.add_path(*link)

    altitudes = [rng.normal(size=ours.get_area_shape(area)) for area in range(5)]
    objects = [(at, rng.normal(), int(rng.integers(2)), rng.normal()) for at in {cell(), cell()}]
    start = cell()
    for world in (ours, oracle):
        for area, altitude in enumerate(altitudes):
            world.set_altitude(area, altitude)
        for item in objects:
            world.add_object(*item)
        world.init_agent(start)
    return ours, oracle


def walk(world, actions):
    cells, rewards, dones = zip(*(world.step(world.actions[a]) for a in actions), strict=True)
    return list(cells), np.array(rewards), list(dones)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 24))]
)
def test_random_connected_worlds_equal_the_oracles_on_the_host_and_in_a_lane(seed):
    ours, oracle = random_twins(seed)
    assert set(map(frozenset, ours.world.edges)) == set(map(frozenset, oracle.world.edges))
    assert dict(ours.world.nodes("altitude")) == dict(oracle.world.nodes("altitude"))
    actions = np.random.default_rng(seed).integers(5, size=1500)
    ts = play(*make(ID, world=ours), actions)[2]
    cells, rewards, dones = walk(oracle, actions)
    np.testing.assert_equal(walk(ours, actions), (cells, rewards, dones))
    np.testing.assert_array_equal(ts.final_obs, cells)
    np.testing.assert_allclose(ts.reward, rewards, atol=1e-6)
    assert ts.terminated.tolist() == dones and any(dones) and not ts.truncated.any()
    assert (ts.obs[ts.done] == oracle.get_agent_state("init")).all()
    assert ts.info["time"][-1] == ours.time == oracle.time


def test_the_tutorial_world_pays_the_known_rewards():
    expected = [0.967769, -1.322236, -0.068938]
    world = tutorial()
    lane = play(*make(ID, world=world), [UP, RIGHT, UP])[2]
    cells, rewards, dones = walk(world, [UP, RIGHT, UP])
    np.testing.assert_allclose([rewards, lane.reward], [expected] * 2, atol=1e-6)
    assert dones == lane.terminated.tolist() == [False, False, True]
    assert cells[-1] == (1, 1, 1) and world.get_agent_state() == (0, 0, 0)


def test_an_object_pays_with_its_probability_even_to_an_agent_that_stays():
    world = tutorial(prob=0.3, punish=-2)
    world.init_agent((1, 1, 1), overwrite=True)
    lanes = play_lanes(*make(ID, world=world), np.full((100, 100), STAY))[2].reward
    for rewards in (lanes, walk(world, [STAY] * 10_000)[1]):
        assert set(rewards.ravel()) == {1, -2}
        assert (rewards == 1).mean() == pytest.approx(0.3, abs=0.015)


def test_a_blocked_cell_refuses_entry_by_a_path_or_from_its_area():
    world = tutorial()
    world.block((1, 0, 1))
    expected = [(1, 0, 0), (1, 0, 0), (0, 0, 0)]
    lane = play(*make(ID, world=world), [UP, RIGHT, DOWN])[2]
    assert walk(world, [UP, RIGHT, DOWN])[0] == list(map(tuple, lane.obs)) == expected
    world.block((1, 0, 0))
    assert world.step((1, 0)) == ((0, 0, 0), 0, False)
    world.unblock((1, 0, 0))
    assert world.step((1, 0))[0] == (1, 0, 0)


def test_removing_an_area_shifts_every_higher_index_down():
    world = tutorial()
    world.add_area((1, 3), "far")
    world.add_path((1, 1, 1), (2, 0, 0))
    world.add_path((0, 0, 0), ("far", 0, 0), (0, 1))
    world.add_object((2, 0, 1), 7, 1)
    world.block((2, 0, 2))
    world.init_agent((2, 0, 0), overwrite=True)
    world.remove_area("slope")
    assert (world.num_area, world.get_area_index("far")) == (1, 1)
    assert world.world.nodes[1, 0, 2]["blocked"] and world.get_agent_state("init") == (1, 0, 0)
    cells, rewards, _ = walk(world, [DOWN, LEFT, UP, RIGHT, RIGHT])
    assert cells == [(1, 0, 0), (0, 0, 0), (0, 0, 0), (1, 0, 0), (1, 0, 1)] and rewards[-1] == 7


def test_reset_restores_the_checkpoint_however_often_the_world_changes():
    world = tutorial()
    world.step(UP)
    world.set_reset_checkpoint()
    before = repr(world)
    for _ in range(2):
        world.step(RIGHT)
        world.update_object((1, 1, 1), reward=9)
        assert world.get_object_attribute((1, 1, 1), "reward") == 9
        world.remove_object((1, 1, 1))
        world.remove_path((1, 0, 0), (0, 0, 0))
        world.set_area_name(1, "flat")
        world.set_altitude("flat", np.zeros((2, 2)))
        assert world.betti_numbers() == (2, 1)
        world.reset()
        assert repr(world) == before and world.time == 1
        np.testing.assert_array_equal(world.get_area_altitude("slope"), SLOPE)


def test_arrays_and_graphs_are_copied_on_the_way_in_and_out():
    world, altitude = tutorial(), np.ones((2, 2))
    world.set_altitude(1, altitude)
    altitude[:] = world.get_area_altitude(1)[:] = 5
    world.world.clear()
    assert [height for _, height in world.world.nodes("altitude")] == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("error", "method", "arguments"),
    [
        (ValueError, "add_area", [(0, 2)]),
        (ValueError, "add_area", [(10**6, 10**6)]),
        (ValueError, "add_area", [3]),
        (RuntimeError, "add_area", [(1, 1), "slope"]),
        (RuntimeError, "set_area_name", [1, "origin"]),
        (ValueError, "remove_area", [2]),
        (ValueError, "remove_area", ["slop"]),
        (AreaPermissionError, "remove_area", [0]),
        (AreaPermissionError, "remove_area", [1]),
        (AreaPermissionError, "add_path", [(1, 0, 0), (1, 1, 1)]),
        (OverwriteError, "add_path", [(1, 0, 0), (0, 0, 0)]),
        (ConnectivityError, "add_path", [(0, 0, 0), (1, 0, 1), (1, 0)]),
        (ConnectivityError, "add_path", [(0, 0, 0), (1, 0, 1), (0, 0)]),
        (ValueError, "add_path", [(0, 0, 0), (1, 0, -1)]),
        (OverwriteError, "add_object", [(1, 1, 1), 1, 1]),
        (ValueError, "add_object", [(1, 0, 0), 1, 1.5]),
        (ValueError, "add_object", [(1, 0, 0), float("inf"), 1]),
        (ValueError, "remove_object", [(1, 0, 0)]),
        (ValueError, "get_object_attribute", [(1, 1, 1), "colour"]),
        (ValueError, "set_altitude", [1, np.zeros((2, 3))]),
        (ValueError, "set_altitude", [1, np.full((2, 2), np.nan)]),
        (OverwriteError, "init_agent", []),
        (ValueError, "get_agent_state", ["now"]),
        (CheckpointError, "reset", []),
        (ValueError, "step", [(1, 1)]),
        (ValueError, "step", [1.0]),
    ],
)
def test_a_refused_edit_changes_nothing(error, method, arguments):
    world = tutorial()
    world.step(UP)
    before = repr(world)
    with pytest.raises(error):
        getattr(world, method)(*arguments)
    assert repr(world) == before


def test_an_absent_path_and_an_unknown_field_only_warn():
    world = tutorial()
    with pytest.warns(RuntimeWarning, match="no path"):
        world.remove_path((0, 0, 0), (1, 1, 1))
    with pytest.warns(RuntimeWarning, match="did you mean 'prob'"):
        world.update_object((1, 1, 1), porb=0, reward=3)
    assert [world.get_object_attribute((1, 1, 1), name) for name in ("prob", "reward")] == [1, 3]


def test_stepping_needs_an_agent_and_a_second_checkpoint_needs_overwrite():
    world = GridWorld()
    with pytest.raises(ValueError, match="init_agent"):
        world.step(UP)
    world.set_reset_checkpoint()
    with pytest.raises(OverwriteError):
        world.set_reset_checkpoint()


def test_betti_numbers_count_components_and_cycles():
    world = GridWorld((5, 5))
    assert (world.betti_numbers(), world.betti_numbers(filled=True)) == ((1, 16), (1, 0))
    world.block((0, 2, 2))
    assert (world.betti_numbers(), world.betti_numbers(filled=True)) == ((1, 13), (1, 1))
    world.add_area((1, 1))
    assert world.betti_numbers(filled=True) == (2, 1)
    world.add_path((0, 0, 0), (1, 0, 0))
    world.add_path((0, 4, 4), (1, 0, 0))
    assert world.betti_numbers(filled=True) == (1, 2)


@pytest.mark.parametrize("seed", range(3))
def test_betti_numbers_equal_those_of_the_oracles_graph(seed):
    ours, oracle = random_twins(seed)
    graph = oracle.world
    for cell in sorted(graph)[::4]:
        assert ours.betti_numbers() == (
            nx.number_connected_components(graph),
            len(nx.cycle_basis(graph)),
        )
        ours.block(cell)
        graph.remove_node(cell)


def test_an_environment_refuses_a_world_beyond_its_observation_space():
    env, _ = make(ID, world=tutorial())
    with pytest.raises(ValueError, match="cannot serve"):
        jax.jit(env.reset)(key(), make(ID, world=GridWorld((9, 9)))[1])


def test_a_saved_world_comes_back_with_its_agent_time_and_checkpoint(tmp_path):
    world, _ = random_twins(0)
    world.set_reset_checkpoint()
    actions = np.random.default_rng(0).integers(5, size=200)
    walk(world, actions)
    world.block((4, 0, 0))
    save_env(world, tmp_path / "world.json")
    loaded = load_env(tmp_path / "world.json")
    for _ in range(2):
        assert repr(loaded) == repr(world)
        np.testing.assert_equal(walk(loaded, actions), walk(world, actions))
        loaded.reset()
        world.reset()


def test_the_version_1_fixture_is_the_tutorial_world():
    assert repr(load_env(FIXTURE)) == repr(tutorial())
    rewards = play(*make(ID, world=FIXTURE), [UP, RIGHT, UP])[2].reward
    np.testing.assert_allclose(rewards, [0.967769, -1.322236, -0.068938], atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("null}", "", "cut short"),
        ("topojax-multi-area", "other", "not a multi-area world"),
        ('"version": 1', '"version": 2', "version 2"),
        ('"prob": 1.0', '"prob": 2', "prob must be"),
        ('"prob"', '"porb"', "did you mean 'prob'"),
        ('"target": [1, 0, 0]', '"target": [1, 5, 0]', "no cell"),
        ('"slope"', '"origin"', "already named"),
        ('"blocked": []', '"blocked": 3', "world.blocked: Expected `array`, got `int`"),
        ('"version": 1', '"version": "1"', "version: Expected `float`, got `str`$"),
        ('"prob": 1.0', '"prob": 1.0, "prob": 0.5', "the key 'prob' appears twice"),
        (', "time": 0', "", "world: Object missing required field `time`"),
        ("0.35446728", "null", r"world.areas\[1\].altitude\[0\]\[1\]: Expected `float`"),
    ],
)
def test_a_damaged_file_gets_an_error_that_says_why(tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"bad.json .*{message}"):
        load_env(tmp_path / "bad.json")


def test_a_world_saved_again_by_an_editor_reads_the_same(tmp_path):
    text = json.dumps(json.loads(FIXTURE.read_text()), indent="\t")
    (tmp_path / "edited.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert repr(load_env(tmp_path / "edited.json")) == repr(tutorial())
