import dataclasses
import subprocess
import sys

import jax
import numpy as np
import pytest

from tests.tasks.lanes import assert_same, key, leaves_at, play, play_lanes, random_actions
from topojax import make
from topojax.tasks import TASK_IDS, task_options
from topojax.tasks.registry import PURPOSES

# Options under which every episode ends within 3 steps.
SHORT = {
    "TopoJAX/MultiArea-v0": {"max_steps": 3},
    "TopoJAX/Retina-v0": {"mode": "batch", "batch_size": 3},
    "TopoJAX/Curriculum-v0": {"max_steps": 3, "first_episode": 19},
    "TopoJAX/PointMass-v0": {"max_steps": 3, "size": 8},
    "TopoJAX/Macaw-v0": {"max_episode_steps": 3, "size": 8},
    "TopoJAX/RobotCube-v0": {"max_steps": 3, "observation": "state"},
}
every_task = pytest.mark.parametrize("id", TASK_IDS)


@every_task
def test_auto_reset_starts_a_new_episode_and_keeps_the_last_observation(id):
    env, params = make(id, **SHORT[id])
    actions = random_actions(env, (8, 7))
    first, states, ts = play_lanes(env, params, actions)
    _, held, last = play_lanes(dataclasses.replace(env, autoreset=False), params, actions)

    assert first.info.keys() == ts.info.keys() >= {"steps", "episode_return", "invalid_input"}
    assert not (ts.terminated & ts.truncated).any()
    assert (states.steps[ts.done] == 0).all() and (states.episode_return[ts.done] == 0).all()
    assert_same(leaves_at(ts.obs, ~ts.done), leaves_at(ts.final_obs, ~ts.done))
    for lane, end in enumerate(ts.done.argmax(axis=1)):
        assert ts.info["steps"][lane, end] == end + 1 <= 3
        total = ts.reward[lane, : end + 1].sum()
        assert ts.info["episode_return"][lane, end] == pytest.approx(total, abs=1e-6)
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6),
            leaves_at(ts.final_obs, (lane, end)),
            leaves_at(last.obs, (lane, end)),
        )
        # Without auto-reset the lane stays as it is, and pays nothing.
        assert_same(leaves_at(held, (lane, end)), leaves_at(held, (lane, -1)))
        assert last.done[lane, end:].all() and not last.reward[lane, end + 1 :].any()


@every_task
def test_a_traced_bad_action_changes_only_the_clock(id):
    env, params = make(id, **SHORT[id])
    actions = random_actions(env, (8, 7))
    if env.action_spec.shape:
        actions[:, 0, 0], actions[:, 1, -1] = np.nan, -np.inf
    else:
        actions[:, :2] = env.num_actions, -1
    first, states, ts = play_lanes(env, params, actions)
    assert ts.info["invalid_input"][:, :2].all() and not ts.info["invalid_input"][:, 2:].any()
    assert not ts.reward[:, :2].any() and (states.steps[:, :2] == [1, 2]).all()
    before, after = leaves_at(states, np.s_[:, 0]), leaves_at(states, np.s_[:, 1])
    assert_same(before, after.replace(steps=before.steps, stream=before.stream))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b[:, 1], atol=1e-6), first.obs, ts.final_obs
    )


@every_task
def test_a_concrete_bad_action_raises(id):
    env, params = make(id, **SHORT[id])
    state = jax.eval_shape(env.reset, key(), params)[0]
    if env.action_spec.shape:
        rest = [0] * (env.action_spec.shape[0] - 1)
        bad = [[first, *rest] for first in (np.nan, 1e300, "0", [1])]
        bad += [rest, 0.5, [[0, *rest]], None]
    else:
        bad = [env.num_actions, -1, 2**40, 2**80, 1.0, "2", True, [1], None]
    for action in bad:
        with pytest.raises(ValueError, match="action must be"):
            env.step(key(), state, action, params)


@every_task
def test_dtypes_are_the_same_under_x64_and_strict_promotion_and_none_is_weak(id):
    def signatures(action_dtype, make_key, **options):
        env, params = make(id, **SHORT[id], **options)
        action = np.ones(env.action_spec.shape, action_dtype)
        opened = jax.eval_shape(env.reset, make_key(0), params)
        stepped = jax.eval_shape(env.step, make_key(0), opened[0], action, params)
        restarted = jax.eval_shape(env.restart, make_key(0), stepped[0], params)
        found = [
            jax.tree.map(lambda x: (x.shape, x.dtype.name, x.weak_type), result)
            for result in (opened, stepped, restarted)
        ]
        assert found[0] == found[1] == found[2]
        assert not any(leaf.weak_type for leaf in jax.tree.leaves(stepped))
        return found[0]

    plain = signatures(np.int8, jax.random.key)
    with (
        jax.enable_x64(True),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        assert signatures(np.int64, jax.random.PRNGKey) == plain
        assert signatures(np.uint8, jax.random.key, autoreset=False) == plain


@every_task
def test_a_picture_is_a_writable_rgb_array_that_follows_the_state(id):
    env, params = make(id, **SHORT[id])
    states = play_lanes(env, params, random_actions(env, (8, 7)))[1]
    images = [env.render_rgb(leaves_at(states, (lane, 4)), params) for lane in range(3)]
    assert images[0].dtype == np.uint8 and images[0].shape[2:] == (3,) and images[0].flags.writeable
    assert len({image.shape for image in images}) == 1
    assert len({image.tobytes() for image in images}) > 1


@every_task
def test_equal_options_give_equal_environments_and_foreign_params_are_refused(id):
    env, _ = make(id)
    assert {env} == {make(id, **task_options(id))[0]}
    with pytest.raises(ValueError, match="cannot serve"):
        env.reset(key(), make(TASK_IDS[TASK_IDS.index(id) - 1])[1])


def test_the_step_key_changes_the_draws_and_a_reused_key_does_not_repeat_them():
    env, params = make("TopoJAX/Retina-v0")
    state, _ = jax.jit(env.reset)(key(), params)
    step = jax.jit(jax.vmap(env.step, in_axes=(0, None, None, None)))
    _, ts = step(jax.random.split(key(), 4096), state, np.zeros(2), params)
    assert len(np.unique(ts.obs, axis=0)) == 256
    assert len(np.unique(play(env, params, np.zeros((4096, 2)))[2].obs, axis=0)) == 256


@pytest.mark.parametrize(
    ("id", "options", "message"),
    [
        ("TopoJAX/Retna-v0", {}, "did you mean 'TopoJAX/Retina-v0'"),
        ("TopoJAX/Retina-v0", {"reward_typ": "paper"}, "did you mean 'reward_type'"),
        ("TopoJAX/Retina-v0", {"reward_type": "simpel"}, "did you mean 'simple'"),
        ("TopoJAX/Retina-v0", {"mode": "bach"}, "did you mean 'batch'"),
        ("TopoJAX/Retina-v0", {"batch_size": 0}, "batch_size must be"),
        ("TopoJAX/Retina-v0", {"autoreset": "no"}, "autoreset must be"),
        ("TopoJAX/MultiArea-v0", {"world": 3}, "world must be"),
        ("TopoJAX/MultiArea-v0", {"max_steps": 0}, "max_steps must be"),
        ("TopoJAX/Curriculum-v0", {"stage": 5}, "from 0 to 4"),
        ("TopoJAX/Curriculum-v0", {"stage": "shifting"}, "did you mean 'shifting_goal'"),
        ("TopoJAX/Curriculum-v0", {"curriculum": 3}, "curriculum must be"),
        ("TopoJAX/PointMass-v0", {"sigma": 0}, "sigma must be a positive"),
        ("TopoJAX/PointMass-v0", {"max_step": float("nan")}, "max_step must be"),
        ("TopoJAX/PointMass-v0", {"observation": "states"}, "did you mean 'state'"),
        ("TopoJAX/Macaw-v0", {"goal": (0.9, 0.5)}, "goal must lie between"),
        ("TopoJAX/Macaw-v0", {"size": 10**6}, "size must be"),
        ("TopoJAX/RobotCube-v0", {"robots": "so101"}, "did you mean 'robot'"),
        ("TopoJAX/RobotCube-v0", {"robot": "ur10"}, "unknown robot 'ur10'; did you mean 'ur10e'"),
        ("TopoJAX/RobotCube-v0", {"task": "push"}, "unknown task 'push'"),
        ("TopoJAX/RobotCube-v0", {"camera": "side"}, "unknown camera 'side'"),
        ("TopoJAX/RobotCube-v0", {"control_dt": 50}, "control_dt must lie within"),
        ("TopoJAX/RobotCube-v0", {"max_step": 0}, "max_step must be a positive"),
        ("TopoJAX/RobotCube-v0", {"goal": (0.2, 0)}, "goal must lie between"),
        ("TopoJAX/RobotCube-v0", {"goal": 0.7}, r"goal must be \(x, y\) or"),
    ],
)
def test_a_bad_option_is_refused_by_name(id, options, message):
    with pytest.raises(ValueError, match=message):
        make(id, **options)


def test_every_id_has_a_purpose_of_one_short_line():
    assert tuple(PURPOSES) == TASK_IDS
    assert all(text.isprintable() and 0 < len(text) < 60 for text in PURPOSES.values())


def test_importing_every_task_starts_no_backend_and_needs_no_optional_package():
    program = """
import sys
sys.modules.update(gudhi=None, gymnasium=None, torch=None, mujoco=None)
from topojax.tasks import TASK_IDS, task_options
for id in TASK_IDS:
    task_options(id)
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
