"""Joining other processes, the defaults that follow the devices, and the user's JAX settings."""

import os
import signal
import socket
import subprocess
import sys
import types

import jax
import pytest
from jax.experimental import multihost_utils

from tests.agents.toys import Cue
from topojax.agents import PPOConfig
from topojax.cli import make_app
from topojax.cli import train as command
from topojax.cli.arguments import use_compilation_cache
from topojax.runs.devices import join_processes
from topojax.training import problem, settings, train, trainer
from topojax.training.run import RunOptions

PLACE, SIZE = "jax_compilation_cache_dir", "jax_compilation_cache_max_size"
LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs"


class Reached(Exception):
    pass


def stop(*arguments, **_):
    raise Reached(*arguments)


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """In place of JAX's settings, those of a new process; and a record of how it joins others."""
    values = jax.config.values | {"jax_platforms": None, PLACE: None, SIZE: -1, LEAST_SECONDS: 1.0}
    config = types.SimpleNamespace(values=values, update=values.__setitem__, joined={})
    for name in list(os.environ):
        if name.startswith("JAX_") or "_VISIBLE_" in name:
            monkeypatch.delenv(name)
    monkeypatch.setenv("TOPOJAX_CACHE", str(tmp_path))
    jax.devices()
    monkeypatch.setattr(jax, "config", config)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **how: config.joined.update(how))
    return config


def test_processes_meet_as_soon_as_they_have_joined(fresh, monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(multihost_utils, "process_allgather", stop)
    with pytest.raises(Reached):
        join_processes("127.0.0.1:7700", 2, 0)
    assert fresh.joined


def test_sigterm_ends_a_process_that_has_joined():
    script = """
import signal, sys
from topojax.runs.devices import join_processes
join_processes(sys.argv[1], 1, 0)
signal.raise_signal(signal.SIGTERM)
"""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    ended = subprocess.run([sys.executable, "-c", script, address], env=env, timeout=300)
    assert ended.returncode == -signal.SIGTERM


@pytest.mark.parametrize("name", [None, "JAX_LOCAL_DEVICE_IDS", "HIP_VISIBLE_DEVICES"])
def test_processes_on_one_machine_take_the_cpu_unless_given_devices(fresh, monkeypatch, name):
    if name:
        monkeypatch.setenv(name, "0")
    join_processes("127.0.0.1:7700", 2, 0)
    assert fresh.values["jax_platforms"] == (None if name else "cpu")
    assert fresh.joined["coordinator_bind_address"] == "127.0.0.1:7700"


def test_the_users_address_to_listen_on_is_left_to_jax(fresh, monkeypatch):
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:7701")
    join_processes("127.0.0.1:7700", 2, 0)
    assert fresh.joined["coordinator_bind_address"] is None


@pytest.mark.parametrize("joins", [False, True])
@pytest.mark.parametrize("words", [["train"], ["explore", "--method=random", "--out=unused"]])
def test_only_a_run_without_a_coordinator_gets_a_cache(fresh, monkeypatch, words, joins):
    monkeypatch.setattr(command, "train_and_report", stop)
    monkeypatch.setattr("topojax.suite.exploration.explore", stop)
    cluster = ["--coordinator=127.0.0.1:7700", "--num-processes=2", "--process-id=0"] * joins
    with pytest.raises(Reached):
        make_app()(words + cluster, standalone_mode=False)
    assert (fresh.values[PLACE] is None) == joins


@pytest.mark.parametrize(
    ("name", "value"), [(LEAST_SECONDS, 5.0), (LEAST_SECONDS, 1.0), (SIZE, -1), (PLACE, "")]
)
def test_the_users_settings_of_the_cache_stay(fresh, monkeypatch, name, value):
    monkeypatch.setenv(name.upper(), str(value))
    fresh.values[name] = value
    use_compilation_cache()
    assert fresh.values[name] == value


def test_a_cache_without_a_limit_keeps_its_entries(fresh, monkeypatch, tmp_path):
    monkeypatch.setenv(SIZE.upper(), "-1")
    (tmp_path / "compiled").mkdir()
    (entry := tmp_path / "compiled" / "jit_f-0-cache").write_text("a program")
    use_compilation_cache()
    assert entry.exists()


@pytest.mark.parametrize(("devices", "lanes"), [(1, 4096), (None, 8 * 4096)])
def test_lanes_and_steps_are_those_of_the_accelerators_in_use(
    monkeypatch, tmp_path, devices, lanes
):
    monkeypatch.setattr(settings, "on_cpu", lambda: False)
    monkeypatch.setattr(jax, "device_count", lambda: 8)
    monkeypatch.setattr(problem, "job_of", lambda given: stop(given.ppo))
    monkeypatch.setattr(trainer, "PPO", lambda env, config, *_: stop(config))
    options = RunOptions(devices=devices)
    for call, steps in (
        (lambda: command.train_and_report({}, tmp_path, options=options), 3_000_000),
        (lambda: train(Cue(), None, out=tmp_path, devices=devices), 4_000_000),
    ):
        with pytest.raises(Reached) as reached:
            call()
        (config,) = reached.value.args
        assert (config.lanes, config.iterations) == (lanes, PPOConfig(steps=steps).iterations)
