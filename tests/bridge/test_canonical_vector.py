"""Under the image-and-language layer, each lane returns what a single environment would."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.canonical_twins import as_single
from tests.bridge.test_canonical import MAZE, RICH, ROOM, spoil
from tests.bridge.twins import assert_same
from topojax_gym_bridge.canonical import describe_goal
from topojax_gym_bridge.canonical.spec import HEAD

WARPED = topojax.World.from_text("a...#G.\n..!.1..\n.@..#.a\n....#..", base="klein")
WORLDS, LANES = [ROOM, WARPED], 4
OPTIONS = RICH | {"obs_mode": "canonical", "p_slip": 0.2, "max_steps": 14, "reward_mode": "goal"}
MODES = "NextStep", "SameStep", "Disabled"


def actions_for(envs, rng):
    if envs.layer.actions == "waypoint":
        return rng.uniform(-3, 3, (envs.num_envs, 4)) * (rng.random((envs.num_envs, 1)) < 0.8)
    return rng.choice([0, 1, 2, 2, 2, 2, 2, envs.single_action_space.n - 1], envs.num_envs)


def opening(found):
    """What a single reset has in common with a lane that has begun by itself."""
    obs, info = found
    del info["topology"], info["privileged"]["topology"], info["privileged"]["goals"]
    return obs, info


def check_lanes(envs, singles, steps=40):
    """Play both, and count the episodes that ended."""
    mode, rng, endings = envs.autoreset_mode.value, np.random.default_rng(0), 0
    found = envs.reset(seed=7)
    for k, env in enumerate(singles):
        lane, expected = as_single(found, k, begins=True), env.reset(seed=7 + k)
        assert_same(lane[1]["privileged"], expected[1]["privileged"])
        assert_same(opening(lane), opening(expected))
    over = np.zeros(len(singles), bool)
    for _ in range(steps):
        if mode == "Disabled" and over.any():
            found = envs.reset(options={"reset_mask": over})
            for k in np.flatnonzero(over):
                assert_same(opening(as_single(found, k, True)), opening(singles[k].reset()))
        actions = actions_for(envs, rng)
        obs, *flags, info = found = envs.step(actions)
        assert obs in envs.observation_space
        for k, env in enumerate(singles):
            if mode == "NextStep" and over[k]:
                assert_same(as_single((obs, info), k, True), opening(env.reset()))
                assert not any(each[k] for each in flags)
                continue
            expected = env.step(actions[k])
            if mode == "SameStep" and any(expected[2:4]):
                last = as_single((obs, *flags, info["final_info"]), k)[1:]
                assert_same((info["final_obs"][k], *last), expected)
                assert_same(as_single((obs, info), k, True), opening(env.reset()))
            else:
                assert_same(as_single(found, k), expected)
                assert describe_goal(envs, lane=k) == describe_goal(env)
        over = flags[1] | flags[2]
        endings += over.sum()
    assert envs.goals == envs.get_attr("goals") == tuple(env.goals for env in singles)
    for name in "layer", "actions", "obs_mode", "horizon":
        assert envs.get_attr(name) == tuple(getattr(env, name) for env in singles)
    return endings


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "options",
    [{}, {"actions": "words", "stop_to_succeed": True}, {"actions": "waypoint"}],
    ids=["native", "words", "waypoint"],
)
def test_each_lane_is_a_single_environment(options, mode):
    envs = bridge.make_vec(WORLDS, LANES, autoreset_mode=mode, **OPTIONS, **options)
    singles = [bridge.make(WORLDS[k % 2], **OPTIONS, **options) for k in range(LANES)]
    assert check_lanes(envs, singles) >= 2 * LANES


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (MAZE, RICH | {"size": 9, "procedural": True, "actions": "words"}),
        (ROOM, {"actions": "waypoint", "obs_mode": "local", "goal": False}),
        pytest.param(
            "TopoJAX/ClownChase-v0", RICH | {"actions": "waypoint"}, marks=pytest.mark.slow
        ),
        pytest.param(ROOM, OPTIONS | {"actions": "fourway"}, marks=pytest.mark.slow),
        pytest.param(ROOM, RICH | {"actions": "words", "start": "random"}, marks=pytest.mark.slow),
    ],
    ids=["procedural", "no goal", "clowns", "fourway", "random starts"],
)
@pytest.mark.parametrize("mode", MODES[:2])
def test_lanes_of_other_kinds_are_single_environments_too(source, options, mode):
    envs = bridge.make_vec(source, 2, autoreset_mode=mode, **options)
    assert check_lanes(envs, [bridge.make(source, **options) for _ in range(2)])


def test_lanes_that_draw_worlds_have_the_goals_of_their_present_one():
    envs = bridge.make_vec(WORLDS, LANES, procedural=True, actions="words", **OPTIONS)
    goals, seen = [bridge.make(world, **OPTIONS).goals for world in envs.bank.worlds], set()
    envs.reset(seed=0)
    for _ in range(12):
        info = envs.step(["stop"] * LANES)[-1]
        chosen = zip(envs.worlds, info["instruction"]["goal_index"], strict=True)
        cells = [goals[world][index].cell for world, index in chosen]
        assert np.array_equal(info["privileged"]["goal_pose"], cells)
        seen.add(envs.worlds[0])
    assert len({goals[world] for world in seen}) > 1


def play(envs, after=lambda found: None):
    rng, results = np.random.default_rng(1), []
    for step in range(9):
        found = envs.reset() if step % 4 == 3 else envs.step(actions_for(envs, rng))
        results += copy.deepcopy([as_single(found, k, step % 4 == 3) for k in range(LANES)])
        after(found)
    return tuple(results)


@pytest.mark.parametrize("procedural", [False, True])
def test_copies_and_snapshots_go_on_alike_whatever_becomes_of_their_results(procedural):
    options = OPTIONS | {"size": 9, "actions": "waypoint", "procedural": procedural}
    envs = gymnasium.make_vec(MAZE, LANES, **options)
    again = gymnasium.make_vec(envs.spec)
    envs.reset(seed=0), spoil(again.reset(seed=0))
    saved, copies = envs.get_state(), [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
    expected = play(envs)
    envs.set_state(saved)
    for each in envs, again, *copies:
        assert_same(play(each, spoil), expected)


def test_gymnasiums_own_vector_gives_the_same_observations():
    options = OPTIONS | {"size": 9, "actions": "words"}
    ours, separate = (
        gymnasium.make_vec(MAZE, LANES, vectorization_mode=mode, **options)
        for mode in ("vector_entry_point", "sync")
    )
    assert ours.observation_space == separate.observation_space
    assert_same(ours.reset(seed=0)[0], separate.reset(seed=0)[0])
    assert_same(ours.step([0, 1, 2, 3])[:4], separate.step([0, 1, 2, 3])[:4])


def test_a_refused_call_changes_no_lane():
    envs = bridge.make_vec(WORLDS, LANES, actions="words", **OPTIONS)
    with pytest.raises(gymnasium.error.ResetNeeded):
        describe_goal(envs, lane=0)
    info = envs.reset(seed=0, options={"goal_index": [2, 1, 0, 2]})[1]
    assert info["instruction"]["category"].tolist() == ["flag", "key", "treasure", "flag"]
    untouched = copy.deepcopy(envs)
    for actions in ["stop"] * 3, [0, 1, 2, 4], ["stop", "stop", "stop", "halt"], "stop":
        with pytest.raises(ValueError, match=r"actions must be|unknown word 'halt'"):
            envs.step(actions)
    for index in 3, [0, 1], [0, 1, 2, 3], 1.0:
        with pytest.raises(ValueError, match="goal_index"):
            envs.reset(seed=1, options={"goal_index": index})
    for lane in None, LANES:
        with pytest.raises(ValueError, match="lane must be an integer from 0 to 3"):
            describe_goal(envs, lane=lane)
    named = envs.step(np.array(["turn_left", "stop", "move_forward", "turn_right"]))
    assert np.array_equal(named[0][HEAD], untouched.step([0, 3, 2, 1])[0][HEAD])
    assert_same(play(envs), play(untouched))


def test_more_images_than_memory_holds_are_refused():
    with pytest.raises(ValueError, match="num_envs=100,000"):
        bridge.make_vec(ROOM, 100_000, actions="words", image_size=2048)
