"""Lane i of the vector environment plays what a single environment would."""

import copy
import functools
import pickle
import re

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same, make_oracle
from topojax_gym_bridge.topogym.noise import NumpyNoise

MAZE = "TopoJAX/Maze-50-v0"
SMALL = {"size": 15, "braid": 0.5, "max_steps": 25}


class NoTopology(gymnasium.Wrapper):
    """Gymnasium cannot batch a key that is a number in one lane and None in another."""

    def reset(self, **kwargs):
        obs, info = self.env.reset(**kwargs)
        return obs, {key: value for key, value in info.items() if key != "topology"}


def assert_batches_equal(ours, theirs, mask=None):
    """Equal wherever `theirs` holds. A lane's reset in a step brings no topology."""
    for key in theirs.keys() - {"topology", "_topology"}:
        if key == "final_info":
            assert_batches_equal(ours[key], theirs[key])
        elif not key.startswith("_"):
            mask = theirs[f"_{key}"]
            assert np.array_equal(ours[f"_{key}"], mask), key
            for lane in np.flatnonzero(mask):
                np.testing.assert_equal(ours[key][lane], theirs[key][lane], err_msg=key)


def run_beside(ours, theirs, steps):
    """Step both at random; return the last info and the number of episodes that ended."""
    rng, ended = np.random.default_rng(0), 0
    found, expected = ours.reset(seed=5), theirs.reset(seed=5)
    for _ in range(steps):
        assert_same(found[:-1], expected[:-1])
        assert_batches_equal(found[-1], expected[-1])
        done = found[2] | found[3] if len(found) == 5 else np.zeros(1, bool)
        ended += done.sum()
        if done.any() and ours.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            found, expected = (env.reset(options={"reset_mask": done}) for env in (ours, theirs))
            continue
        actions = rng.integers(ours.single_action_space.n + 2, size=ours.num_envs)
        actions[actions >= ours.single_action_space.n] = 2
        found, expected = ours.step(actions), theirs.step(actions)
    return found[-1], ended


@pytest.mark.parametrize("mode", AutoresetMode)
def test_lanes_equal_a_sync_vector_of_topogyms_in_every_autoreset_mode(mode):
    options = {"size": 15, "braid": 0.5, "p_slip": 0.1, "reward_mode": "goal", "max_steps": 50}
    ours = bridge.make_vec("TopoGym/Maze-50-v0", 6, seeds=range(3), autoreset_mode=mode, **options)
    makers = [functools.partial(make_oracle, "Maze-50", seed=i % 3, **options) for i in range(6)]
    theirs = SyncVectorEnv(makers, autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert run_beside(ours, theirs, 120)[1] >= 6


@pytest.mark.parametrize(
    "options",
    [
        {"obs_mode": "local", "reward_mode": "coverage"},
        pytest.param({"reward_mode": "deceptive", "p_slip": 0.3}, marks=pytest.mark.slow),
        pytest.param({"obs_mode": "vector", "actions": "fourway"}, marks=pytest.mark.slow),
        pytest.param({"obs_mode": "dict", "view_radius": 9}, marks=pytest.mark.slow),
    ],
)
def test_lanes_of_mixed_worlds_equal_single_environments(options):
    names = "ClownChase", "EnvironmentalIceShip", "SpaceWarp", "SearchRescue"
    worlds = [topojax.build_bank(f"TopoJAX/{name}-v0").world(0) for name in names]
    worlds.append(topojax.spec.RP2((13, 9)).chambers(1).door_tries(1).layout(0))
    options = {"max_steps": 90, **options}
    ours = bridge.make_vec(worlds, 10, **options)
    singles = [lambda w=w: NoTopology(bridge.make(w, **options)) for w in worlds * 2]
    assert run_beside(ours, SyncVectorEnv(singles, observation_mode="different"), 190)[1] >= 20


@pytest.mark.parametrize(
    "options", [pytest.param({"obs_mode": "global"}, marks=pytest.mark.slow), {"view_radius": 9}]
)
def test_lanes_that_see_the_whole_surface_count_merges_as_single_environments(options):
    spec = topojax.spec.Klein((14, 11)).chambers(1).holes(2).door_tries(1)
    options = {"max_steps": 150, "goal": False, **options}
    ours = bridge.make_vec(spec, 8, **options)
    info, _ = run_beside(ours, SyncVectorEnv([lambda: bridge.make(spec, **options)] * 8), 290)
    assert info["doors_opened"].any() and info["h0_merges"].any()


def test_the_lanes_draw_what_numpys_generators_draw():
    noise, generators = NumpyNoise(5), [np.random.default_rng(seed) for seed in range(5)]
    noise.seed(np.arange(5), list(range(5)))
    rng = np.random.default_rng(9)
    for _ in range(900):
        lanes = np.flatnonzero(rng.random(5) < 0.7)
        if rng.random() < 0.3:
            assert noise.random(lanes).tolist() == [generators[i].random() for i in lanes]
        choices = [1, 3, 4, 5, 3 * 2**29]  # the last is often redrawn
        counts = rng.choice(choices, (rng.integers(1, 6), len(lanes)))
        expected = [
            [generators[i].integers(n) for i, n in zip(lanes, row, strict=True)] for row in counts
        ]
        assert noise.integers(lanes, counts).tolist() == expected


@pytest.fixture
def envs():
    envs = bridge.make_vec(MAZE, 4, seeds=range(4), teleport=True, render_mode="ansi", **SMALL)
    envs.reset(seed=0)
    return envs


def future(envs, steps=40):
    return tuple(envs.step(a) for a in np.random.default_rng(1).integers(3, size=(steps, 4)))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_episode_statistics_are_right(mode):
    def episodes_of(envs):
        envs, episodes = RecordEpisodeStatistics(envs), [[], []]
        envs.reset(seed=0)
        for _ in range(20):
            info = envs.step([topojax.MOVE_RIGHT, topojax.MOVE_LEFT])[-1]
            for lane in np.flatnonzero(info.get("_episode", [])):
                episodes[lane].append((info["episode"]["r"][lane], info["episode"]["l"][lane]))
        return episodes

    corridor = topojax.World.from_text("#####\n#@.G#\n#####")
    options = {"actions": "fourway", "max_steps": 5}
    found = episodes_of(bridge.make_vec(corridor, 2, autoreset_mode=mode, **options))
    singles = [lambda: bridge.make(corridor, **options)] * 2
    assert found == episodes_of(SyncVectorEnv(singles, autoreset_mode=mode))
    # Before Gymnasium 1.4 the wrapper takes any step after an ending for a reset, in every mode.
    version = tuple(map(int, gymnasium.__version__.split(".")[:2]))
    counted = slice(1 if mode is AutoresetMode.SAME_STEP and version < (1, 4) else None)
    assert [set(lane[counted]) for lane in found] == [{(1.0, 2)}, {(0.0, 5)}]


@pytest.mark.portable
def test_gymnasium_makes_it_through_the_vector_entry_point():
    envs = gymnasium.make_vec(MAZE, 4, seeds=range(4), **SMALL)
    infos = DictInfoToList(envs).reset(seed=0)[1]
    assert [info["topology"]["layout_seed"] for info in infos] == [0, 1, 2, 3]
    assert infos[2]["topology"]["betti_z2"] == envs.unwrapped.bank.topology(2)["betti_z2"]


def test_procedural_lanes_draw_a_world_of_their_seeds_for_each_episode():
    envs = bridge.make_vec(MAZE, 4, seeds=range(4), procedural=True, **SMALL | {"max_steps": 1})
    envs.reset(seed=0)
    played = set()
    for _ in range(40):
        info = envs.step([0] * 4)[-1]
        played.add(envs.worlds[0])
        assert info["position"].tolist() == [[*envs.bank.world(w).start] for w in envs.worlds]
        assert (info["lifetime_coverage"] == info["coverage"]).all()
    assert played == {0, 1, 2, 3}


def test_lanes_teleport_to_cells_that_they_have_visited(envs):
    reached = future(envs, 20)[-1][-1]["position"]
    mask = np.array([True, False, True, True])
    info = envs.reset(options={"teleport": reached, "reset_mask": mask})[1]
    assert (info["position"] == reached).all() and (info["teleport_start"] == mask).all()
    assert info["steps"].tolist() == [0, 20, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.step([0, 1, 2, 3]), "0 to 2, got 3 in lane 3"),
        (lambda e: e.step([0, -1, 2, 0]), "got -1 in lane 1"),
        (lambda e: e.step([0.0, 1.0, 2.0, 1.9]), "integers"),
        (lambda e: e.step([0, 1]), r"shape \(4,\)"),
        (lambda e: e.step([0, [1], 0, 0]), r"shape \(4,\)"),
        (lambda e: e.reset(seed=3, options={"teleport": (0, 0)}), "cannot teleport"),
        (lambda e: e.reset(seed=3, options={"teleport": (-1, 99)}), "cannot teleport"),
        (lambda e: e.reset(options={"teleport": (1.5, 1)}), "integers"),
        (lambda e: e.reset(options={"reset_mask": [1, 0, 0, 0]}), "booleans"),
        (lambda e: e.reset(options={"reset_masks": None}), "did you mean 'reset_mask'"),
        (lambda e: e.reset(seed=[1, 2]), "each of 4 lanes"),
        (lambda e: e.reset(seed=[1, 2, 3, -4]), "at least 0"),
        (lambda e: e.set_state(None), "get_state"),
    ],
)
def test_a_refused_call_changes_nothing(envs, call, message):
    future(envs, 5)
    twin = copy.deepcopy(envs)
    with pytest.raises(ValueError, match=message):
        call(envs)
    assert_same(future(envs), future(twin))


def test_stepping_needs_a_reset_first_and_after_each_ending_when_disabled():
    envs = bridge.make_vec(MAZE, 4, seeds=range(4), autoreset_mode="Disabled", **SMALL)
    with pytest.raises(gymnasium.error.ResetNeeded, match="call reset"):
        future(envs)
    envs.reset(seed=0)
    with pytest.raises(gymnasium.error.ResetNeeded, match="reset_mask"):
        future(envs)


def test_states_and_copies_go_on_identically(envs):
    future(envs, 10)
    frames, state, pickled = envs.render(), envs.get_state(), pickle.dumps(envs)
    assert len(set(frames)) == 4
    expected = future(envs)
    assert_same(future(pickle.loads(pickled)), expected)
    for restored in state, pickle.loads(pickle.dumps(state)), state:
        envs.set_state(restored)
        assert envs.render() == frames
        assert_same(future(envs), expected)
    with pytest.raises(ValueError, match="other worlds"):
        bridge.make_vec(MAZE, 4, **SMALL).set_state(state)


def test_changing_what_a_step_returned_affects_nothing(envs):
    expected = future(copy.deepcopy(envs))
    for actions, wanted in zip(
        np.random.default_rng(1).integers(3, size=(40, 4)), expected, strict=True
    ):
        *arrays, info = found = envs.step(actions)
        assert_same(found, wanted)
        for array in (*arrays, *info.values()):
            array[...] = 1


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"autoreset_mode": "next"}, "NextStep"),
        ({"seed": 1, "seeds": [2]}, "not both"),
        ({"render_mode": "human"}, "render_mode"),
    ],
)
def test_bad_arguments_are_refused(kwargs, message):
    with pytest.raises(ValueError, match=message):
        bridge.make_vec(MAZE, **SMALL | kwargs)


@pytest.mark.portable
def test_a_step_is_one_call_without_loops_that_is_not_given_the_lanes_records(envs):
    program = envs._call.func
    assert not {"while(", "custom-call("} & set(re.findall(r"[\w-]+\(", program.as_text()))
    tables = sum(table.nbytes for table in jax.tree.leaves(envs._kernel.params))
    assert program.memory_analysis().argument_size_in_bytes - tables < envs.num_envs * 15 * 15
