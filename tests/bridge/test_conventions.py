"""What works on Gymnasium's CartPole works on ours."""

import functools
import time
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.test_vector import MAZE, SMALL
from topojax.tasks import TASK_IDS
from topojax.worlds.registry import NAMES
from topojax_gym_bridge.registration import TIME_LIMITS

POINT_MASS = "TopoJAX/PointMass-v0"
CASES = [
    pytest.param("CartPole-v1", {}, id="CartPole"),
    pytest.param(MAZE, SMALL, id="gridworld"),
    pytest.param(POINT_MASS, {"observation": "state"}, id="companion"),
    pytest.param(MAZE, SMALL | {"procedural": True}, id="procedural"),
    *(
        pytest.param(env_id, {}, id=env_id, marks=pytest.mark.slow)
        for env_id in (*(f"TopoJAX/{name}-v0" for name in NAMES), *TASK_IDS)
    ),
]


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture
def topogym_ids():
    with mock.patch.dict(gymnasium.registry):
        bridge.register_topogym_ids()
        yield


def idle(space):
    """An action that ends no episode soon."""
    return np.zeros(space.shape, space.dtype)[()]


def first_ending(env, most=300):
    env.reset(seed=0)
    for step in range(1, most):
        if np.any(env.step(idle(env.action_space))[2:4]):
            return step


@pytest.mark.parametrize(("env_id", "options"), CASES, scope="class")
class TestEveryId:
    def test_a_list_of_frames_has_one_for_the_reset_and_each_step(self, env_id, options):
        env = gymnasium.make(env_id, render_mode="rgb_array_list", **options)
        env.reset(seed=0), env.step(idle(env.action_space))
        frames = env.render()
        assert np.shape(frames)[::3] == (2, 3) and env.render() == []

    def test_make_vec_takes_a_time_limit_or_a_spec_with_one(self, env_id, options):
        limit = min(2, first_ending(gymnasium.make(env_id, **options), 3) or 2)
        spec = gymnasium.make(env_id, max_episode_steps=2, **options).spec
        assert first_ending(gymnasium.make_vec(env_id, 4, max_episode_steps=2, **options)) == limit
        assert first_ending(gymnasium.make_vec(spec, 4)) == limit

    def test_make_vec_takes_wrappers_and_vector_kwargs(self, env_id, options):
        options = options | {"vectorization_mode": "sync"}  # past the vector entry point
        paid = [lambda env: wrappers.TransformReward(env, lambda _: 7.0)]
        envs = gymnasium.make_vec(env_id, 2, wrappers=paid, **options)
        envs.reset(seed=0)
        assert envs.step(idle(envs.action_space))[1].tolist() == [7, 7]
        assert not gymnasium.make_vec(env_id, 2, vector_kwargs={"copy": False}, **options).copy

    def test_lanes_answer_call_get_attr_and_set_attr(self, env_id, options):
        options = options | ({"vectorization_mode": "sync"} if env_id == "CartPole-v1" else {})
        envs = gymnasium.make_vec(env_id, 4, render_mode="rgb_array", **options)
        envs.reset(seed=0)
        assert envs.get_attr("action_space") == (envs.single_action_space,) * 4
        assert np.array_equal(envs.call("render"), envs.render())
        envs.set_attr("note", list("abcd"))
        assert envs.get_attr("note") == tuple("abcd")
        with pytest.raises(AttributeError):
            envs.get_attr("nothing")


@pytest.mark.parametrize(("env_id", "options"), CASES[1:4])
def test_lanes_have_the_seeds_that_separate_environments_have(env_id, options):
    ours = gymnasium.make_vec(env_id, 3, **options)
    theirs = gymnasium.make_vec(env_id, 3, vectorization_mode="sync", **options)
    drawn = ours.get_attr("np_random_seed")
    assert len(set(drawn)) == 3
    assert np.array_equal(ours.reset()[0], theirs.reset(seed=list(drawn))[0])
    saved = ours.get_state()
    for seed, mask in (None, [1, 1, 1]), (5, [1, 1, 1]), ([9, None, 11], [0, 1, 1]):
        for each in ours, theirs:
            each.reset(seed=seed, options={"reset_mask": np.array(mask, bool)})
        assert ours.get_attr("np_random_seed") == theirs.get_attr("np_random_seed")
    assert ours.get_attr("np_random_seed") == (5, 6, 11)
    ours.set_state(saved)
    assert ours.get_attr("np_random_seed") == drawn


@pytest.mark.parametrize(
    ("name", "member"),
    [("TopKlein-50", "identification"), ("Ladders", "scenario"), ("Ladders", "forced_season")],
)
def test_lanes_have_the_members_of_their_slice(name, member):
    env_id = f"TopoJAX/{name}-v0"
    assert bridge.make_vec(env_id, 1).get_attr(member) == (getattr(bridge.make(env_id), member),)
    assert not hasattr(bridge.make(MAZE, **SMALL), member)


def test_each_lane_answers_as_its_single_environment_would():
    envs = bridge.make_vec(MAZE, 4, seeds=range(4), render_mode="rgb_array", **SMALL)
    singles = SyncVectorEnv(
        [lambda k=k: bridge.make(MAZE, seed=k, render_mode="rgb_array", **SMALL) for k in range(4)]
    )
    for each in envs, singles:
        each.reset(seed=0), [each.step([action] * 4) for action in (2, 0, 2, 1, 2)]
        each.set_attr("reveal_hidden", [True, False, False, True])
    for name in "layout_seed", "cfg", "horizon", "visit_counts", "observed_betti", "visible_cells":
        assert envs.call(name) == singles.call(name), name
    assert envs.call("homology_stats", "visited") == singles.call("homology_stats", "visited")
    assert np.array_equal(envs.render(), singles.render())
    with pytest.raises(ValueError, match="pass it to make_vec"):
        envs.set_attr("p_slip", 0.5)


@pytest.mark.parametrize("namespace", ["TopoJAX", "TopoGym"])
def test_procedural_lanes_have_a_new_layout_at_every_seeded_reset(namespace, topogym_ids):
    envs, layouts = (
        gymnasium.make_vec(f"{namespace}/Maze-50-v0", 2, procedural=True, **SMALL),
        set(),
    )
    for seed in range(0, 8, 2):
        layouts.update(envs.reset(seed=seed)[1]["topology"]["layout_seed"].tolist())
    assert len(layouts) == 8


def test_under_topogyms_ids_unchanged_code_gets_separate_environments(topogym_ids):
    envs = gymnasium.make_vec("TopoGym/Maze-50-v0", 2, **SMALL)
    assert isinstance(envs, SyncVectorEnv) and envs.envs[1].unwrapped.cfg.size == 15
    assert len(bridge.make_vec("TopoGym/Maze-50-v0", 4, seeds=range(3), **SMALL).bank) == 3
    with pytest.raises(ValueError, match=r"pass it to topojax_gym_bridge\.make_vec"):
        gymnasium.make_vec("TopoGym/Maze-50-v0", 4, seeds=range(3), **SMALL)


@pytest.mark.parametrize("env_id", TIME_LIMITS)
def test_the_spec_of_a_companion_has_its_usual_time_limit(env_id):
    env, params = topojax.make(env_id)
    assert gymnasium.spec(env_id).max_episode_steps == env.step_limit(params)


def test_a_companions_episodes_are_as_long_as_a_call_asks():
    make = functools.partial(gymnasium.make, POINT_MASS, observation="state")
    assert first_ending(make()) == 100 and first_ending(make(max_steps=7)) == 7
    assert first_ending(make(max_episode_steps=200)) == 200
    make_vec = functools.partial(gymnasium.make_vec, POINT_MASS, 4, observation="state")
    assert first_ending(make_vec()) == 100
    assert first_ending(make_vec(max_episode_steps=200)) == 200
    assert first_ending(make_vec(max_steps=200)) == 200
    assert {first_ending(each(max_episode_steps=-1)) for each in (make, make_vec)} == {None}


def test_a_limit_that_gymnasiums_own_would_cut_short_is_refused():
    with pytest.raises(ValueError, match=r"after 100 steps; .* pass max_episode_steps=200"):
        gymnasium.make(POINT_MASS, observation="state", max_steps=200)
    with pytest.raises(ValueError, match=r"after 60 steps; .* pass max_episode_steps=90"):
        gymnasium.make("TopoJAX/Curriculum-v0", curriculum={"max_steps": 90, "stages": [{}]})


def test_frames_of_worlds_of_different_sizes_have_one_shape():
    worlds = [topojax.spec.Square(size).layout() for size in ((9, 5), (5, 12))]
    envs, shapes = bridge.make_vec(worlds, 2, procedural=True, render_mode="rgb_array"), set()
    played = set()
    for seed in range(8):
        envs.reset(seed=seed)
        played.add(tuple(envs.worlds))
        shapes.update(frame.shape for frame in envs.render())
    assert len(shapes) == 1 and len(played) > 2


@pytest.mark.parametrize("env_id", [MAZE, POINT_MASS])
def test_too_many_lanes_are_refused_at_once(env_id):
    began = time.process_time()
    with pytest.raises(ValueError, match=r"num_envs=1,000,000,000 .* use fewer"):
        bridge.make_vec(env_id, 10**9)
    assert time.process_time() - began < 2
