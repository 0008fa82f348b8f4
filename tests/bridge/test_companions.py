"""The companion environments through the bridge."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import topojax_gym_bridge as bridge
from tests.bridge.test_vector import assert_batches_equal
from tests.bridge.twins import assert_same

CURRICULUM, POINT_MASS = "TopoJAX/Curriculum-v0", "TopoJAX/PointMass-v0"
SHORT = {
    "TopoJAX/MultiArea-v0": {"max_steps": 4},
    "TopoJAX/Retina-v0": {},
    CURRICULUM: {"max_steps": 4},
    POINT_MASS: {"max_episode_steps": 4, "observation": "state"},
    "TopoJAX/Macaw-v0": {"max_episode_steps": 4, "observation": "state"},
}


def future(env, steps=12):
    env.action_space.seed(0)
    return tuple(env.step(env.action_space.sample()) for _ in range(steps))


@pytest.mark.parametrize(
    ("env_id", "mode"),
    [
        *((CURRICULUM, mode) for mode in AutoresetMode),
        (POINT_MASS, AutoresetMode.SAME_STEP),
        *(
            pytest.param(env_id, AutoresetMode.NEXT_STEP, marks=pytest.mark.slow)
            for env_id in SHORT
            if env_id != CURRICULUM
        ),
    ],
)
def test_lanes_equal_single_environments(env_id, mode):
    ours = gymnasium.make_vec(env_id, 3, autoreset_mode=mode, **SHORT[env_id])
    theirs = SyncVectorEnv([lambda: bridge.make(env_id, **SHORT[env_id])] * 3, autoreset_mode=mode)
    ours.action_space.seed(0)
    found, expected, ended = ours.reset(seed=2), theirs.reset(seed=2), 0
    for _ in range(16):
        assert_same(found[:-1], expected[:-1])
        assert_batches_equal(found[-1], expected[-1])
        done = found[2] | found[3] if len(found) == 5 else np.zeros(3, bool)
        ended += done.sum()
        if done.any() and mode is AutoresetMode.DISABLED:
            seeds = [None, 7, None]
            found, expected = (
                e.reset(seed=seeds, options={"reset_mask": done}) for e in (ours, theirs)
            )
        else:
            actions = ours.action_space.sample()
            found, expected = ours.step(actions), theirs.step(actions)
    assert ended >= 6


@pytest.mark.parametrize("lanes", [None, 3])
def test_states_and_copies_go_on_identically(lanes):
    options = {"render_mode": "ansi", **SHORT[CURRICULUM]}
    env = bridge.make_vec(CURRICULUM, 3, **options) if lanes else bridge.make(CURRICULUM, **options)
    env.reset(seed=0)
    future(env, 2)
    text, state = env.render(), env.get_state()
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = future(env, 2), env.reset(), future(env)
    env.set_state(state)
    for twin in env, *twins:
        assert twin.render() == text and "A" in "".join(text)
        assert_same((future(twin, 2), twin.reset(), future(twin)), expected)
    with pytest.raises(ValueError, match="another environment"):
        bridge.make_vec(CURRICULUM, 2).set_state(state)


def test_only_a_seeded_reset_starts_the_curriculum_again():
    env = bridge.make(CURRICULUM, **SHORT[CURRICULUM])
    for seed, episode in (0, 0), (None, 1), (None, 2), (0, 0):
        env.reset(seed=seed)
        assert env.get_state().carry.state.episode == episode


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.step([0.1, np.nan]), "finite"),
        (lambda e: e.step([0.1]), r"shape \(2,\)"),
        (lambda e: e.step("up"), r"shape \(2,\)"),
        (lambda e: e.reset(seed=1, options={"position": (7.0, 0.5)}), "position"),
        (lambda e: e.reset(options={"postion": (0.5, 0.5)}), "did you mean 'position'"),
    ],
)
def test_a_refused_call_leaves_the_episode_as_it_was(call, message):
    env = bridge.make(POINT_MASS, **SHORT[POINT_MASS])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0, 0.0])
    assert env.reset(seed=0, options={"position": (0.25, 0.5)})[0].tolist() == [0.25, 0.5]
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match=message):
        call(env)
    assert_same((future(env), env.reset()), (future(twin), twin.reset()))
