"""The command, from outside: its files, resuming, and devices."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import topojax
from tests.agents.toys import default_worlds
from topojax.agents.storage import FILE_NAME
from topojax.cli.train import train_and_report
from topojax.runs.checkpoint import read_checkpoint
from topojax.training.run import RunOptions
from topojax.training.saving import opened

# The command, as on a host that has neither GUDHI nor Gymnasium.
BARE = (
    "import sys; sys.modules.update(gudhi=None, gymnasium=None, topogym=None);"
    "sys.modules.update(platformdirs=None, networkx=None, joblib=None);"
    "from topojax.cli import main; main()"
)
SMALL = ["--lanes=32", "--steps=10240", "--episodes=16", "--set=max_steps=12", "--set=p_slip=0.1"]
SMALL += ["--ppo=rollout=8", "--ppo=minibatches=2", "--ppo=width=16"]
SMALL += ["--sweep=learning_rate=3e-3,1e-3"]


@contextlib.contextmanager
def started(*arguments, devices=1, cwd=None):
    command = [sys.executable, "-c", BARE, "train", *map(str, arguments)]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=env, cwd=cwd, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    return output


def train(*arguments, **how):
    with started(*arguments, **how) as process:
        return finished(process)


def assert_same_run(folder, reference, tolerance):
    found, wanted = (read_checkpoint(each / FILE_NAME) for each in (folder, reference))
    assert found.leaves.keys() == wanted.leaves.keys()
    for name, array in wanted.leaves.items():
        np.testing.assert_allclose(found.leaves[name], array, rtol=0, atol=tolerance, err_msg=name)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "small.bank"
    topojax.Bank(default_worlds()).save(path)
    return path


@pytest.fixture(scope="module")
def reference(bank, tmp_path_factory):
    """The folder of an undisturbed run on one device."""
    home = tmp_path_factory.mktemp("home")
    printed = train("--bank", bank, *SMALL, cwd=home)
    assert "learning_rate=0.001 (--run 1), held out" in printed
    return home / "runs/small-1"


def test_a_bank_trains_without_gudhi_or_gymnasium_and_leaves_its_files(reference):
    summary = summary_of(reference)
    assert (summary["train_worlds"], summary["heldout_layouts"]) == (10, 2)
    assert 0 <= summary["heldout_success"] <= 1 and 0 <= summary["random_success"] <= 1
    assert summary["steps_per_second"] == pytest.approx(2 * 10240 / summary["train_seconds"])
    with Image.open(reference / "policy.gif") as film:
        assert film.n_frames > 6
    with Image.open(reference / "learning_curve.png") as curve:
        assert curve.width > curve.height


def test_a_killed_run_resumes_to_the_same_bits(bank, reference, tmp_path, capsys, monkeypatch):
    def iterations():
        path = tmp_path / FILE_NAME
        return len(read_checkpoint(path).leaves.get("history/episodes", ())) if path.exists() else 0

    with started("--bank", bank, *SMALL, "--out", tmp_path, "--checkpoint-seconds=0") as process:
        while iterations() < 2:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.002)
    assert 2 <= iterations() < 40
    monkeypatch.setattr("topojax.training.heldout.Heldout.save_gif", lambda *_: None)
    monkeypatch.setattr("topojax.training.summary.save_curves", lambda _: None)
    train_and_report({}, tmp_path, resume=True, options=RunOptions(devices=1, progress=True))
    assert "Resuming at step" in capsys.readouterr().err
    assert_same_run(tmp_path, reference, 0)
    assert summary_of(tmp_path)["runs"] == summary_of(reference)["runs"]
    assert summary_of(tmp_path)["episodes"] == 16
    for name, rows in ("metrics.csv", 2 * 40), ("heldout.csv", 2 * 10):
        assert (tmp_path / name).read_text() == (reference / name).read_text()
        assert len((tmp_path / name).read_text().splitlines()) == 1 + rows


def test_four_devices_match_one(bank, reference, tmp_path):
    train("--bank", bank, *SMALL, "--out", tmp_path, devices=4)
    assert summary_of(tmp_path)["devices"] == 4
    assert_same_run(tmp_path, reference, 1e-4)


def two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--num-processes=2"


# For --import: after its third iteration, the process sends itself SIGTERM.
TERMINATED = """
import itertools, os, signal
from topojax.io.progress import Progress
calls = itertools.count(1)
Progress.advance = lambda *_, **__: next(calls) == 3 and os.kill(os.getpid(), signal.SIGTERM)
"""
# For --import: the process takes 45 seconds longer over its worlds.
LATE = """
import time
from topojax.training import problem
pose = problem.job_of
problem.job_of = lambda *given: time.sleep(45) or pose(*given)
"""


@pytest.mark.slow
@pytest.mark.parametrize("signalled", [0, 1])
def test_sigterm_to_either_process_saves_the_run_and_ends_both(
    bank, reference, tmp_path, signalled
):
    (tmp_path / "terminated.py").write_text(TERMINATED)
    out = tmp_path / "run"
    shared = "--bank", bank, *SMALL, "--out", out, "--checkpoint-seconds=1e9", *two_processes()
    with (
        started(*shared, f"--process-id={signalled}", "--import=terminated", cwd=tmp_path) as one,
        started(*shared, f"--process-id={1 - signalled}") as other,
    ):
        for process in one, other:
            output = process.communicate(timeout=600)[0]
            assert process.returncode == 128 + signal.SIGTERM, output
    assert len(read_checkpoint(out / FILE_NAME).leaves["history/episodes"]) == 3
    train("--resume", "--out", out)
    assert_same_run(out, reference, 1e-4)


@pytest.mark.slow
def test_a_process_waits_for_one_that_is_slow_to_build_its_worlds(bank, tmp_path):
    (tmp_path / "late.py").write_text(LATE)
    shared = "--bank", bank, *SMALL, "--out", tmp_path / "run", "--devices=1", *two_processes()
    with (
        started(*shared, "--process-id=0", devices=2) as first,
        started(*shared, "--process-id=1", "--import=late", devices=2, cwd=tmp_path) as second,
    ):
        finished(first)
        finished(second)
    assert summary_of(tmp_path / "run")["devices"] == 2


@pytest.mark.slow
def test_two_processes_on_loopback_match_one_device(bank, reference, tmp_path):
    cluster = two_processes()
    shared = "--bank", bank, *SMALL, "--out", tmp_path, "--checkpoint-seconds=0.05", *cluster
    with started(*shared, "--process-id=0") as first, started(*shared, "--process-id=1") as second:
        finished(first)
        finished(second)
    assert summary_of(tmp_path)["devices"] == 2
    assert_same_run(tmp_path, reference, 1e-4)


@pytest.mark.slow
def test_several_seeds_of_a_gru_on_four_devices_match_one(bank, tmp_path):
    for devices in 1, 4:
        out = f"--out={tmp_path / str(devices)}"
        train(
            "--bank", bank, *SMALL, "--network=gru", "--runs=2", "--bonus=icm", out, devices=devices
        )
    assert [run["seed"] for run in summary_of(tmp_path / "4")["runs"]] == [0, 1, 0, 1]
    assert_same_run(tmp_path / "4", tmp_path / "1", 1e-4)


@pytest.mark.slow
def test_a_sharded_rollout_has_no_communication(bank):
    script = """
import re, sys, jax, topojax
from jax.sharding import PartitionSpec as P
from topojax.agents import PPO
from topojax.runs.devices import AXIS, lane_mesh

env, params = topojax.make(topojax.load_bank(sys.argv[1]))
ppo, key = PPO(env), jax.random.key(0)
state, mesh = jax.eval_shape(ppo.start, key, params), lane_mesh(4)

def collectives(function, *arguments):
    text = jax.jit(function).lower(*arguments).compile().as_text()
    return len(re.findall("all-reduce|all-gather|all-to-all|collective-|reduce-scatter", text))

specs = {"in_specs": (P(), P(), P(AXIS), P()), "out_specs": (P(AXIS), P(None, AXIS))}
rollout = jax.shard_map(ppo.roll_out, mesh=mesh, check_vma=False, **specs)
total = jax.shard_map(lambda x: jax.lax.psum(x, AXIS), mesh=mesh, in_specs=P(AXIS), out_specs=P())
print(collectives(rollout, key, state.weights, state.lanes, params))
print(collectives(total, state.lanes.number))
"""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    output = subprocess.check_output([sys.executable, "-c", script, bank], env=env)
    in_rollout, in_a_sum = map(int, output.split())
    assert in_rollout == 0 < in_a_sum


@pytest.mark.parametrize(
    ("given", "resume", "message"),
    [
        ({}, False, "already holds a run's checkpoint.topojax; pass --resume"),
        ({"ppo": {"lanes": 64}, "seed": 3}, True, "seed was 0, now 3; ppo.lanes was 32, now 64"),
        ({"options": {"max_steps": 9}}, True, "max_steps was 12, now 9"),
        ({"options": {"view_radius": 2}}, True, "view_radius was None, now 2"),
        ({"bonus": "rnd"}, True, "bonus was None, now 'rnd'"),
        ({"curriculum": "learnability"}, True, "curriculum was None, now 'learnability'"),
        ({"sweep": {"learning_rate": [0.1]}}, True, r"learning_rate was \[0.003, 0.001\], now"),
        ({"ppo": {"steps": 100}}, True, "steps was 10240, now 100"),
    ],
)
def test_an_existing_run_is_left_as_it_is(reference, given, resume, message):
    before = {path: path.read_bytes() for path in reference.iterdir()}
    with pytest.raises(ValueError, match=message):
        train_and_report(given, reference, resume=resume)
    assert {path: path.read_bytes() for path in reference.iterdir()} == before


def test_resuming_in_other_worlds_is_refused(bank, reference, tmp_path):
    topojax.load_bank(bank).select(range(8)).save(tmp_path / "other.bank")
    with pytest.raises(ValueError, match="its worlds are not the ones given now"):
        train_and_report({"bank": tmp_path / "other.bank"}, reference, resume=True)


def test_a_checkpoint_that_is_cut_short_is_not_started_over(reference, tmp_path):
    (tmp_path / FILE_NAME).write_bytes((reference / FILE_NAME).read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        train_and_report({}, tmp_path, resume=True)


def test_runs_without_a_folder_get_new_ones_and_resume_the_last(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(1, 11):
        with opened(None, "Surfaces-v0", resume=False) as folder:
            shutil.copy(reference / FILE_NAME, folder)
        assert folder.name == f"surfaces-{number}"
    for source, wanted in ("surfaces", "surfaces-10"), ("other", "other-1"):
        with opened(None, source, resume=True) as folder:
            assert folder.name == wanted
