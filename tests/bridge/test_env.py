"""One lane behaves as Gymnasium asks, refuses bad input, and can be saved and copied."""

import copy
import logging
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same
from topojax.env.options import OBS_MODES
from topojax.worlds.registry import NAMES, entry

GRID = "TopoJAX/Grid2D-v0"
OPTIONS = {"size": 16, "p_slip": 0.2, "max_steps": 30, "teleport": True}
FAMILIES = {entry(name).family: name for name in reversed(NAMES)}  # the smallest of each


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture
def env():
    env = bridge.make(GRID, render_mode="rgb_array", **OPTIONS)
    env.reset(seed=0)
    return env


def future(env, steps=70):
    results = []
    for action in np.random.default_rng(1).choice([0, 1, 2, 2], steps):
        results.append(env.step(action))
        if results[-1][2] or results[-1][3]:
            results.append(env.reset())
    return tuple(results)


@pytest.mark.parametrize("obs_mode", OBS_MODES)
def test_check_env_passes_in_every_observation_and_render_mode(obs_mode):
    env = gymnasium.make(GRID, size=(16, 18), obs_mode=obs_mode).unwrapped
    check_env(env, skip_render_check=obs_mode != "local")


@pytest.mark.slow
@pytest.mark.parametrize("obs_mode", OBS_MODES)
@pytest.mark.parametrize("name", FAMILIES.values())
def test_check_env_passes_for_every_family(name, obs_mode):
    check_env(bridge.make(f"TopoJAX/{name}-v0", obs_mode=obs_mode), skip_render_check=True)


def test_gymnasiums_wrappers_work():
    env = gymnasium.make(GRID, size=(16, 18), obs_mode="dict", reward_mode="coverage", max_steps=9)
    env = wrappers.FrameStackObservation(wrappers.FlattenObservation(env), 3)
    env = wrappers.RecordEpisodeStatistics(env)
    env.reset(seed=0)
    obs, *_, info = future(env, 9)[-2]
    assert obs.shape == (3, 49 + 2 + 49 * 16) and obs in env.observation_space
    assert info["episode"]["l"] == 9 and info["episode"]["r"] == info["episode_return"] > 0


def test_a_spec_compiles_to_one_world_or_to_a_new_one_each_episode():
    torus = topojax.spec.Torus(16).holes(2)
    seeds = [
        {env.reset(seed=k)[1]["topology"]["layout_seed"] for k in range(3)}
        for env in (torus.compile(seed=7), torus.compile())
    ]
    assert seeds[0] == {7} and len(seeds[1]) == 3


def test_a_world_that_remembers_its_steps_plays_as_one_that_does_not(env, monkeypatch):
    monkeypatch.setattr("topojax_gym_bridge.topogym.single.CACHED_STEPS", 0)
    plain = bridge.make(GRID, **OPTIONS)
    plain.reset(seed=0)
    assert_same(future(env, 200), future(plain, 200))
    assert env._played.advance.cache_info().hits > plain._played.advance.cache_info().hits == 0


def test_a_step_before_reset_raises():
    env = bridge.make(GRID, render_mode="ansi", **OPTIONS)
    for call in lambda: env.step(0), env.render, env.get_state, env.visible_cells:
        with pytest.raises(gymnasium.error.ResetNeeded, match="call reset"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *[
            (lambda e, a=action: e.step(a), "action must be an integer from 0 to 2")
            for action in (3, -1, 1.9, 1.0, "2", None, True, [1], np.array([1]), np.int64(3))
        ],
        (lambda e: e.reset(seed=4, options={"teleport": e.world.goal}), "not been visited"),
        (lambda e: e.reset(seed=4, options={"teleport": (-1, 3)}), "not been visited"),
        (  # the same flat index as the start
            lambda e: e.reset(options={"teleport": (e.world.start[0] + 16, e.world.start[1] - 1)}),
            "not been visited",
        ),
        (lambda e: e.reset(options={"teleport": (1.5, 2)}), "two integers"),
        (lambda e: e.reset(options={"teleport": 5}), r"one \(x, y\)"),
        (lambda e: e.reset(options={"teleprot": (1, 1)}), "did you mean 'teleport'"),
        (lambda e: e.reset(options=[1]), "must be a dict"),
        (lambda e: e.reset(seed=-1), "at least 0"),
        (lambda e: e.set_state({}), "get_state"),
    ],
)
def test_a_refused_call_leaves_the_episode_as_it_was(env, call, message):
    future(env, 5)
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match=message):
        call(env)
    assert_same(future(env), future(twin))


def test_a_teleport_into_a_new_worlds_wall_leaves_the_episode_as_it_was():
    options = {"size": 16, "style": "maze", "procedural": True, "demonstration": [(0, 0)]}
    env = bridge.make(GRID, teleport=True, **options)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match="wall or a hole"):
        env.reset(options={"teleport": (0, 0)})
    assert_same((env.step(2), env.reset()), (twin.step(2), twin.reset()))


def test_teleports_need_asking_for_and_may_use_a_demonstration():
    with pytest.raises(ValueError, match="teleport=True"):
        bridge.make(GRID, size=16).reset(options={"teleport": (0, 0)})
    goal = bridge.make(GRID, size=16).world.goal
    env = bridge.make(GRID, demonstration=np.array([goal]), **OPTIONS)
    info = env.reset(options={"teleport": list(goal)})[1]
    assert info["position"] == goal and info["teleport_start"] and info["goal_reached"]


@pytest.mark.parametrize("action", [np.int8(1), np.array(1), jax.numpy.int32, topojax.TURN_RIGHT])
def test_any_integer_type_is_an_action(env, action):
    action = action(1) if callable(action) else action
    assert_same(copy.deepcopy(env).step(action), env.step(1))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"size": 2}, "size must be"),
        ({"seed": -1}, "seed must be"),
        ({"max_steps": 0}, "max_steps"),
        ({"telepor": True}, "did you mean 'teleport'"),
        ({"teleport": "yes"}, "True or False"),
        ({"render_mode": "rgb"}, "render_mode"),
        ({"autoreset": True}, "topojax.make"),
        ({"n_goals": 2}, "image-and-language"),
        ({"theme": "hd"}, "image-and-language"),
        ({"demonstration": (1, 2)}, r"one \(x, y\)"),
        ({"demonstration": [(15, 99)]}, "off the 15×15 grid"),
        ({"layout": "maze"}, "layout must be"),
        ({"config": 3}, "config must be"),
        ({"device": "abacus"}, "device must be"),
    ],
)
def test_a_bad_argument_is_refused_by_make(kwargs, message):
    with pytest.raises(ValueError, match=message):
        bridge.make(GRID, **kwargs)


def test_a_layout_and_a_config_give_the_same_world(env):
    digest = env.world.digest()
    assert bridge.make(GRID, layout=env.layout).world.digest() == digest
    assert bridge.make(GRID, config={"size": 16}, theme="classic").world.digest() == digest


@pytest.mark.parametrize(
    "make",
    [
        lambda: bridge.make(GRID, procedural=True, **OPTIONS),
        lambda: bridge.make("TopoJAX/ClownChase-v0", max_steps=30),
    ],
)
def test_a_state_restores_the_whole_future_here_and_elsewhere(make):
    env = make()
    env.reset(seed=3)
    future(env, 20)
    state = env.get_state()
    expected = future(env)
    for target, given in (env, state), (env, state), (make(), pickle.loads(pickle.dumps(state))):
        target.set_state(given)
        assert_same(future(target), expected)


@pytest.mark.parametrize("other", [{"seed": 1}, {"p_slip": 0.3}])
def test_a_state_of_another_world_or_other_options_is_refused(env, other):
    with pytest.raises(ValueError, match="same arguments"):
        bridge.make(GRID, **OPTIONS | other).set_state(env.get_state())


@pytest.mark.parametrize("render_mode", ["rgb_array", "human"])
def test_copies_go_on_identically_mid_episode_and_after_render(render_mode, monkeypatch):
    env = gymnasium.make(GRID, render_mode=render_mode, **OPTIONS)
    monkeypatch.setitem(env.metadata, "render_fps", 1000)
    env.reset(seed=0)
    future(env, 5), env.render()
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = future(env, 35)
    for twin in twins:
        assert_same(future(twin, 35), expected)
    env.close(), env.close()


@pytest.mark.parametrize("obs_mode", OBS_MODES)
def test_changing_an_observation_in_place_affects_nothing(obs_mode):
    env, twin = (bridge.make(GRID, size=(16, 18), obs_mode=obs_mode) for _ in range(2))
    found, expected = env.reset(seed=0), twin.reset(seed=0)
    found[1]["topology"]["betti_z2"][0] = 99
    for action in 0, 1, 2, 0, 1:
        for array in jax.tree.leaves(found[0]):
            array[...] = 6
        assert env.visible_cells() == twin.visible_cells()
        found, expected = env.step(action), twin.step(action)
        assert_same(found, expected)
    assert_same(env.reset(), twin.reset())


def test_hidden_doors_are_drawn_only_when_revealed():
    world = topojax.World.from_text("#####\n#@2G#\n#####")
    texts, pictures = [], []
    for reveal in False, True:
        for mode, frames in ("ansi", texts), ("rgb_array", pictures):
            env = bridge.make(world, render_mode=mode, reveal_hidden=reveal)
            env.reset(seed=0)
            frames.append(env.render())
    assert texts == ["#####\n#@#G#\n#####", "#####\n#@2G#\n#####"]
    assert pictures[0].dtype == np.uint8 and (pictures[0] != pictures[1]).any()


def test_human_mode_shows_each_step_in_a_window(env):
    import pygame

    shown = bridge.make(GRID, render_mode="human", **OPTIONS)
    shown.reset(seed=0)
    shown.step(2), env.step(2)
    screen = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(screen, env.render())
    shown.close()
    assert not pygame.display.get_init()


def test_each_step_is_logged_at_debug_level(env, caplog):
    env.step(0)
    with caplog.at_level(logging.DEBUG, "topojax_gym_bridge"):
        position = env.step(2)[-1]["position"]
    (message,) = caplog.messages
    assert message.startswith("step 2: action=2") and str(position) in message


def test_a_second_environment_of_the_same_shape_compiles_nothing(caplog):
    def compilations(seed):
        caplog.clear()
        with jax.log_compiles():
            one = bridge.make("TopoJAX/Maze-50-v0", size=19, seed=seed, max_steps=5 + seed)
            many = bridge.make_vec("TopoJAX/Maze-50-v0", 3, size=19, seed=seed, max_steps=2)
            one.reset(seed=0), many.reset(seed=0)
            future(one, 12), [many.step([2, 0, 1]) for _ in range(5)]
        return sum(message.startswith("Compiling") for message in caplog.messages)

    assert compilations(0) > 0
    assert compilations(1) == 0
