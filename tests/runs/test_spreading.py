"""Lanes over several devices or threads: `topojax.spread`, and the loop of `topojax bench`."""

import subprocess
import sys
import types

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from topojax.agents import PPO, PPOConfig
from topojax.io.memory import TooLargeError
from topojax.runs import device_memory, spreading
from topojax.throughput.workload import Workload, stepper_for
from topojax.training.sharded import Sharded

ROOM = topojax.World.from_text("@..\n.#.\n..G")


@pytest.fixture(autouse=True)
def four_cores_in_one_device(monkeypatch):
    monkeypatch.setattr(spreading, "use_all_cores", lambda: None)  # it would outlast the test
    monkeypatch.setattr(spreading, "useful_cores", lambda: 4)


def rollout_of(env):
    def rollout(key, params):
        def step(state, action):
            state, ts = env.step(key, state, action, params)
            return state, (ts.obs, ts.reward, ts.done)

        return jax.lax.scan(step, env.reset(key, params)[0], jax.random.randint(key, (40,), 0, 3))

    return rollout


@pytest.mark.parametrize("lanes", [7, 12])
def test_threads_give_the_episodes_of_vmap(lanes):
    (env, params), keys = topojax.make(ROOM), jax.random.split(jax.random.key(0), lanes)
    given = rollout_of(env), (0, None), (0, 1)
    chex.assert_trees_all_equal(
        topojax.spread(*given)(keys, params), jax.vmap(*given)(keys, params)
    )


@pytest.mark.portable
def test_called_first_it_makes_cores_devices_that_give_the_episodes_of_one():
    code = """
import chex, jax, topojax
from topojax.runs import devices
from topojax.throughput.workload import Workload, stepper_for
from tests.runs.test_spreading import ROOM, rollout_of

devices.usable_cores = lambda: 2
topojax.spread(abs)
keys = jax.random.split(jax.random.key(0), 6)
for source, keys in (ROOM, keys[:5]), (topojax.levels.sampler("scatter", size=7), keys):
    env, params = topojax.make(source)
    given = rollout_of(env), (0, None), (0, 1)
    found = topojax.spread(*given)(keys, params)
    assert len(found[1][0].devices()) == 2
    chex.assert_trees_all_equal(*jax.device_get((found, jax.jit(jax.vmap(*given))(keys, params))))
stepper = stepper_for(*topojax.make(ROOM))._replace(steps_per_call=8192 * 6)
one, two = (Workload(stepper, 6, count) for count in (1, 2))
assert one.length == two.length and one.rate(0) and two.rate(0)
chex.assert_trees_all_equal(*jax.device_get((one.rollout, two.rollout)))
assert len(two.rollout[0].devices()) == 2 and one.rollout[1].any()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_it_takes_nested_axes_and_numpy_and_works_under_jit_and_grad():
    scale = topojax.spread(
        lambda given, by: given["x"] * by + given["y"], [{"x": 1, "y": None}, None]
    )
    x = np.arange(8.0, dtype=np.float32).reshape(2, 4)
    assert np.array_equal(scale({"x": x, "y": 1}, 2), 2 * x.T + 1)
    assert jax.jit(jax.grad(lambda by: scale({"x": x, "y": 1}, by).sum()))(2.0) == x.sum()
    assert topojax.spread(lambda _: None)(x) is None
    with pytest.raises(ValueError, match="pass by by position"):
        scale({"x": x, "y": 1}, by=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"devices": 5}, "devices must be .* 4"),
        ({"devices": 0}, "devices must be"),
        ({"out_axes": None}, "out_axes cannot hold None"),
        ({"in_axes": -1}, "an axis in in_axes must be"),
    ],
)
def test_bad_input_is_refused_with_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        topojax.spread(abs, **options)(np.arange(4))


@pytest.mark.parametrize("keep", [lambda rows: rows, lambda rows: jnp.sort(rows)[7]])
def test_lanes_whose_results_or_scratch_space_cannot_fit_are_refused(keep):
    run = topojax.spread(lambda x: keep(jnp.sin(x * jnp.arange(2.0**24))))
    with pytest.raises(MemoryError, match=r"65,536 lanes would need about [\d,]{5,}\.\d GiB"):
        run(np.ones(2**16, np.float32))


@pytest.mark.parametrize(
    "start",
    [
        lambda env, params: Workload(stepper_for(env, params), 2**24),
        lambda env, params: Sharded(PPO(env, PPOConfig(lanes=2**20)), params, [{"seed": 0}], 1),
    ],
)
def test_lanes_that_cannot_fit_an_accelerator_are_refused_with_the_estimate(start, monkeypatch):
    made, local_devices = topojax.make(ROOM), jax.local_devices
    stats = {"bytes_limit": 3 * 2**29, "bytes_in_use": 2**29}
    card = types.SimpleNamespace(device_kind="card", memory_stats=lambda: stats)
    monkeypatch.setattr(device_memory, "on_cpu", lambda: False)
    monkeypatch.setattr(jax, "local_devices", lambda *of: local_devices(*of) if of else [card])
    with pytest.raises(
        TooLargeError, match=r"lanes, on each card, would need about .* 1\.0 GiB is"
    ):
        start(*made)
