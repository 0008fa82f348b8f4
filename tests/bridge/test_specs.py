"""An environment's spec makes the same environment again, also by way of JSON."""

import dataclasses
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.test_conventions import POINT_MASS, first_ending
from tests.bridge.test_own_environments import climb, registries  # noqa: F401
from tests.bridge.test_vector import MAZE
from topojax.tasks import TASK_IDS
from topojax.tasks.curriculum import load_curriculum
from topojax.worlds.config import Config
from topojax.worlds.registry import NAMES

GRID, CURRICULUM = "TopoJAX/Grid2D-v0", "TopoJAX/Curriculum-v0"


def through_json(spec):
    return EnvSpec.from_json(spec.to_json())


def assert_made_alike(env, other):
    """Without a step, which would have to be compiled."""
    env, other = env.unwrapped, other.unwrapped
    assert env._identity() == other._identity() and env.render_mode == other.render_mode
    if hasattr(env, "demonstration"):
        assert (env.demonstration, env.teleport) == (other.demonstration, other.teleport)
    else:
        params = (jax.device_get(each._placed.params) for each in (env, other))
        jax.tree.map(np.testing.assert_array_equal, *params)


@pytest.mark.parametrize("make", [gymnasium.make, bridge.make])
def test_a_time_limit_above_a_companions_own_survives_the_spec(make):
    env = make(POINT_MASS, observation="state", max_episode_steps=200)
    for spec in env.spec, through_json(env.spec):
        assert first_ending(gymnasium.make(gymnasium.make(spec).spec)) == 200
    for limit in 50, 250:
        again = gymnasium.make(env.spec, max_episode_steps=limit)
        assert first_ending(again) == first_ending(gymnasium.make(again.spec)) == limit
    assert first_ending(gymnasium.make_vec(env.spec, 4)) == 200
    assert first_ending(gymnasium.make_vec(env.spec, 2, vectorization_mode="sync")) == 200


def test_a_saved_spec_with_a_time_limit_among_its_keywords_keeps_it():
    kwargs = {"source": POINT_MASS, "observation": "state", "max_episode_steps": 200}
    saved = dataclasses.replace(gymnasium.spec(POINT_MASS), kwargs=kwargs, max_episode_steps=200)
    assert first_ending(gymnasium.make(through_json(saved))) == 200


def test_a_saved_spec_without_a_time_limit_keeps_the_companions_own():
    kwargs = {"source": POINT_MASS, "observation": "state"}
    saved = dataclasses.replace(gymnasium.spec(POINT_MASS), kwargs=kwargs, max_episode_steps=None)
    assert first_ending(gymnasium.make(through_json(saved))) == 100


@pytest.mark.parametrize("make", [gymnasium.make, bridge.make])
def test_settings_that_are_assigned_later_are_in_the_spec(make):
    env = make(MAZE, size=15)
    settings = {"p_slip": 0.25, "teleport": True, "demonstration": {(1, 1)}, "reveal_hidden": True}
    for name, value in settings.items():
        env.set_wrapper_attr(name, value)
    again = gymnasium.make(through_json(env.spec)).unwrapped
    assert {name: getattr(again, name) for name in settings} == settings
    assert "p_slip" not in gymnasium.spec(MAZE).kwargs


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (MAZE, lambda: {"size": np.int64(15), "p_slip": np.float32(0.5), "seed": np.uint8(3)}),
        (MAZE, lambda: {"size": 15, "actions": bridge.ActionMode.FOURWAY, "render_mode": "ansi"}),
        (MAZE, lambda: {"size": 15, "teleport": True, "demonstration": {(1, 1), (3, 1)}}),
        (MAZE, lambda: {"size": 15, "teleport": True, "demonstration": iter([(1, 1)])}),
        (MAZE, lambda: {"size": 15, "device": jax.devices("cpu")[0]}),
        (GRID, lambda: {"config": bridge.TopoGenConfig2D(base="torus", size=(16, 18))}),
        (GRID, lambda: {"config": Config().updated(size=17, n_holes=1)}),
        (POINT_MASS, lambda: {"goal": np.array([0.5, 0.125]), "max_steps": 7}),
        (CURRICULUM, lambda: {"curriculum": load_curriculum()}),
        (CURRICULUM, lambda: {"max_episode_steps": 200}),
        *(
            pytest.param(env_id, dict, marks=pytest.mark.slow)
            for env_id in (*(f"TopoJAX/{name}-v0" for name in NAMES), *TASK_IDS)
        ),
    ],
)
def test_options_survive_the_spec(env_id, options):
    env = gymnasium.make(env_id, **options())
    for spec in env.spec, through_json(env.spec):
        assert_made_alike(env, gymnasium.make(spec))


def test_a_map_file_and_a_composed_world_survive_json(tmp_path):
    (tmp_path / "map.txt").write_text("#####\n#@.G#\n#####")
    for source in tmp_path / "map.txt", topojax.spec.Klein((14, 11)).holes(2):
        env = bridge.make(source, actions="fourway")
        assert_made_alike(env, gymnasium.make(through_json(env.spec)))


def test_the_seeds_and_mode_of_lanes_survive_json():
    mode = AutoresetMode.SAME_STEP
    for seeds in range(3), np.arange(3), iter(range(3)):
        envs = gymnasium.make_vec(MAZE, 4, seeds=seeds, autoreset_mode=mode, size=15)
        again = gymnasium.make_vec(through_json(envs.spec))
        assert again.get_attr("layout_seed") == (0, 1, 2, 0) and again.autoreset_mode is mode


def test_a_users_id_survives_json_and_takes_its_factory_to_a_worker(registries):  # noqa: F811
    topojax.register("Mine/Climb-v0", climb)
    env = gymnasium.make("Mine/Climb-v0", top=5)
    assert_made_alike(env, gymnasium.make(through_json(env.spec)))
    sent = pickle.dumps(env.spec)
    del topojax.registry._FACTORIES["Mine/Climb-v0"]
    assert_made_alike(env, gymnasium.make(pickle.loads(sent)))
