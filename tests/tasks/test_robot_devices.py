"""RobotCube keeps to the device that it is given, on every supported JAX."""

import contextlib
import os
import socket
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from topojax.tasks.robot_cube import physics
from topojax.tasks.robot_cube.arms import ARMS
from topojax.tasks.robot_cube.compiling import lane_function


@pytest.mark.portable
@pytest.mark.parametrize("x64", [False, True])
def test_a_lane_is_traced_in_32_bits(x64):
    halves = lane_function(lambda count, x: x * jnp.full(count, 0.5))
    refused = x64 and jax.__version_info__ < (0, 8)
    before = jax.config.values["jax_enable_x64"]
    jax.config.update("jax_enable_x64", x64)
    try:
        with pytest.raises(RuntimeError, match="or later") if refused else contextlib.nullcontext():
            found = jax.vmap(lambda x: halves(2, x))(np.float32([2, 4]))
            assert found.dtype == np.float32 and found.tolist() == [[1, 1], [2, 2]]
    finally:
        jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize("default", ["cpu", "gpu"])
@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_lanes_take_turns_only_in_a_program_for_a_cpu(default, platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: default)
    sine = lane_function(lambda _, x: jnp.sin(x))
    traced = jax.jit(jax.vmap(lambda x: sine(None, x))).trace(np.zeros(3, np.float32))
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("stablehlo.while" in program) == (platform == "cpu")


def test_the_model_is_loaded_without_the_first_of_all_devices(monkeypatch):
    physics.import_mujoco()
    monkeypatch.setattr(
        jax, "devices", lambda *_: pytest.fail("it may be another host's, or a GPU")
    )
    model = physics._load(physics.Simulation(ARMS["so101"], 0.004))[0]
    assert model.opt.timestep == pytest.approx(0.004)


@pytest.mark.slow
def test_each_of_two_processes_steps_on_its_own_device():
    script = """
import sys, jax, numpy, topojax
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]))
env, params = topojax.make("TopoJAX/RobotCube-v0", observation="state")
key = jax.random.key(0)
state, ts = env.step(key, env.reset(key, params)[0], numpy.zeros(4, "float32"), params)
assert ts.obs.devices() == set(jax.local_devices()) and not ts.info["blew_up"]
"""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    processes = [
        subprocess.Popen([sys.executable, "-c", script, address, index], env=env) for index in "01"
    ]
    try:
        assert [process.wait(300) for process in processes[::-1]] == [0, 0]
    finally:
        for process in processes:
            process.kill(), process.wait()
