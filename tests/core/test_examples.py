"""Users' own environments, wrappers, families and mechanics go wherever ours do."""

import ast
import importlib
import json
import sys
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import topojax
import topojax_gym_bridge
from tests.core.conformance import assert_conforms
from topojax.cli import make_app
from topojax.runs import devices
from topojax.throughput.workload import Workload, stepper_for

EXAMPLES = Path(__file__).parents[2] / "examples"
IDS = {
    "ring": "Example/Ring-v0",
    "step_cost": "Example/CostlyRoom-v0",
    "pillars": "Example/Pillars-v0",
    "key_and_door": "Example/KeyAndDoor-v1",
}
STEPS = {"ring": 20_000, "step_cost": 100_000, "pillars": 50_000, "key_and_door": 60_000}


@pytest.fixture(params=IDS)
def name(request, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    if IDS[request.param] not in gymnasium.registry:
        sys.modules.pop(request.param, None)
        importlib.import_module(request.param)
    return request.param


def test_it_is_short_and_uses_public_names_only(name):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert len(source.splitlines()) <= 80
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("topojax"):
            assert {each.name for each in node.names} <= {*sys.modules[node.module].__all__}


def test_it_conforms_and_runs_in_the_bridge_the_benchmark_and_gymnax(name):
    env, params = topojax.make(IDS[name], max_steps=3)
    assert_conforms(env, params)
    check_env(gymnasium.make(IDS[name], render_mode="rgb_array").unwrapped, skip_render_check=True)
    envs = topojax_gym_bridge.make_vec(IDS[name], 2, max_steps=3)
    envs.reset(seed=0)
    assert np.any([envs.step([0, 0])[2:4] for _ in range(3)], axis=(0, 1)).all()
    assert Workload(stepper_for(env, params)._replace(steps_per_call=8), 2).rate(0) > 0
    adapted, own = topojax.to_gymnax(env, params)
    obs = jax.eval_shape(adapted.reset, jax.random.key(0), own)[0]
    assert jax.tree.structure(obs) == jax.tree.structure(env.observation_spec)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "step_cost")) for name in IDS]
)
def test_the_command_trains_it_to_beat_a_random_policy(name, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "use_all_cores", lambda: None)  # it would outlast the test
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, name, raising=False)  # so that --import registers it
    arguments = [IDS[name], f"--import={EXAMPLES / name}.py", f"--out={tmp_path}", "--devices=1"]
    arguments += [f"--steps={STEPS[name]}", "--lanes=64", "--episodes=64"]
    arguments += ["--seeds=0-39", "--heldout-seeds=50-59"] * (name == "pillars")
    make_app(("train",))(["train", *arguments], standalone_mode=False)
    summary = json.loads((tmp_path / "summary.json").read_text())
    group = "train" if name == "step_cost" else "heldout"  # it has one map
    assert summary[f"{group}_return"] > summary["random_return"] + 0.3


@pytest.mark.parametrize("name", ["key_and_door"], indirect=True)
def test_the_key_shows_is_picked_up_and_unlocks_the_door(name):
    env, params = topojax.make("Example/KeyAndDoor-v0", actions="fourway", obs_mode="local")
    key, reset, step = jax.random.key(0), jax.jit(env.reset), jax.jit(env.step)
    up, down, right = topojax.MOVE_UP, topojax.MOVE_DOWN, topojax.MOVE_RIGHT

    def after(*actions):
        state, ts = reset(key, params)
        for action in actions:
            state, ts = step(key, state, action, params)
        return state, ts

    state, ts = after()
    assert ts.obs[5, 3] == 10 and env.render_text(state, params).splitlines()[3][1] == "k"
    assert tuple(env.render_rgb(state, params, tile=8)[28, 12]) == (230, 180, 0)
    state, ts = after(down, *[right] * 5)
    assert state.position.tolist() == [4, 2] and ts.obs[3, 4:6].tolist() == [11, 6]
    state, ts = after(down, down, up, *[right] * 6, down)
    assert ts.terminated and ts.info["episode_return"] == pytest.approx(1.1)


@pytest.mark.parametrize("name", ["key_and_door"], indirect=True)
def test_each_level_has_a_key_of_its_own_which_an_edited_copy_keeps(name):
    env, params = topojax.make(IDS[name], obs_mode="global")

    def replayed(key):
        level = env.reset(key, params)[0].level
        return level, env.reset(key, params, level=topojax.levels.mutate(key, level))[1]

    level, ts = jax.jit(jax.vmap(replayed))(jax.random.split(jax.random.key(0), 50))
    shown = np.argwhere(np.asarray(ts.obs)[:, 0] == 10)[:, :0:-1]
    np.testing.assert_array_equal(shown, level.extras["key"])
    assert len(np.unique(shown, axis=0)) > 10 and not ts.info["invalid_input"].any()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: topojax.register("TopoJAX/Maze-50-v0", print), "is taken"),
        (lambda: topojax.register("two words", print), "an id is a name"),
        (lambda: topojax.register("Mine/A-v0", 3), "factory must be a function"),
        (lambda: topojax.make("Mine/Unheard-v0"), "--import MODULE"),
    ],
)
def test_a_bad_registration_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
