"""Compiled rollouts for the tests."""

import functools

import jax
import numpy as np

from topojax.tasks.robot_cube.env import RobotCube

LANES = 8  # the batch size that RobotCube's tests share, with its compiled physics


def key(seed=0):
    return jax.random.key(seed)


def _play(env, params, keys, actions):
    def lane(key, actions):
        state, first = env.reset(key, params)

        def advance(state, action):
            # One key throughout: the lane's own stream must keep the draws apart.
            state, ts = env.step(key, state, action, params)
            return state, (state, ts)

        return first, *jax.lax.scan(advance, state, actions)[1]

    return jax.vmap(lane)(keys, actions)


@functools.cache
def _compiled_play(env):
    # These rollouts are short, so compiling is their whole cost.
    options = {"xla_backend_optimization_level": 0}
    return jax.jit(_play, static_argnums=0, compiler_options=options)


def _play_step_by_step(env, params, keys, actions):
    """As `_play`, without one program around it all, so that compiled parts are used again."""
    state, first = jax.vmap(env.reset, (0, None))(keys, params)
    rows = []
    for action in actions.swapaxes(0, 1):
        state, ts = jax.vmap(env.step, (0, 0, 0, None))(keys, state, action, params)
        rows.append((state, ts))
    return first, *jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *rows)


def play_lanes(env, params, actions, seed=0):
    """The reset, states and time steps for actions of shape (lanes, steps, ...), in NumPy."""
    actions = np.asarray(actions, env.action_spec.dtype)
    run = _play_step_by_step if isinstance(env, RobotCube) else _compiled_play(env)
    return jax.device_get(run(env, params, jax.random.split(key(seed), len(actions)), actions))


def play(env, params, actions, seed=0):
    """The same for one lane."""
    return jax.tree.map(lambda x: x[0], play_lanes(env, params, [actions], seed))


def random_actions(env, shape, seed=0):
    spec, rng = env.action_spec, np.random.default_rng(seed)
    if spec.shape:
        return rng.uniform(spec.low, spec.high, (*shape, *spec.shape)).astype(np.float32)
    return rng.integers(env.num_actions, size=shape, dtype=np.int32)


def leaves_at(tree, index):
    return jax.tree.map(lambda x: x[index], tree)


def assert_same(a, b):
    jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), a, b)
