"""What a run keeps, and what TensorBoard and Weights & Biases get, however it is interrupted."""

import csv
import importlib.machinery
import shutil
import signal
import struct
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import pytest
from tensorboardX.proto.event_pb2 import Event, SessionLog

from tests.agents.toys import Cue
from topojax.agents import PPOConfig
from topojax.io.progress import Progress
from topojax.training import sharded, train

STEPS = [32, 64, 96, 128]
CONFIG = PPOConfig(steps=128, lanes=8, rollout=4, minibatches=1, width=4, depth=1)


class Killed(BaseException):
    pass


@pytest.fixture(scope="module", autouse=True)
def compile_once():
    """The runs here differ only in their number of seeds, so they share their programs."""
    programs = {}

    def once(algorithm, params, seeds, devices):
        if len(seeds) not in programs:
            programs[len(seeds)] = sharded.Sharded(algorithm, params, seeds, devices)
        return programs[len(seeds)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("topojax.training.run.Sharded", once)
        patch.setattr("topojax.training.summary.save_curves", lambda *_: None)
        patch.setattr("topojax.training.trainer.check_environment", lambda *_: None)
        yield


def run(out, log=(), **how):
    train(Cue(), None, CONFIG, out=out, log=log, resume=True, **{"checkpoint_seconds": 0} | how)


def run_until_killed(out, log, rows):
    """It ends when the checkpoint has that many rows, and no log has the last of them."""
    logs = sys.modules["topojax.runs.logs"]

    def write_csv(path, table, write=logs.write_csv):
        if len(table) == rows:
            raise Killed
        write(path, table)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(logs, "write_csv", write_csv)
        run(out, log)


def column(folder, name, seed=0):
    rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())
    return [pytest.approx(float(row[name])) for row in rows if int(row["seed"]) == seed]


def shown_by_tensorboard(folder, tag):
    """It reads files by name and up to a torn record, and a START hides the steps from its own."""
    points = []
    for file in sorted(folder.glob("tensorboard/*")):
        data = file.read_bytes()
        while len(data) >= 12 and len(data) >= 16 + (size := struct.unpack_from("<Q", data)[0]):
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            if event.session_log.status == SessionLog.START:
                points = [point for point in points if point[0] < event.step]
            points += [(event.step, x.simple_value) for x in event.summary.value if x.tag == tag]
    return points


@pytest.mark.parametrize("flushed", [0, 0.6, 1, None])
def test_tensorboard_shows_every_row_once_wherever_a_kill_falls(tmp_path, flushed):
    run_until_killed(tmp_path, () if flushed is None else "tensorboard", 3)
    for file in tmp_path.glob("tensorboard/*"):
        file.write_bytes(file.read_bytes()[: int(flushed * file.stat().st_size)])
    for _ in range(2):
        run(tmp_path, "tensorboard")
        wanted = list(zip(STEPS, column(tmp_path, "entropy"), strict=True))
        assert shown_by_tensorboard(tmp_path, "entropy") == wanted
        assert len(list(tmp_path.glob("tensorboard/*"))) == 1


class Tracked:
    """A run of W&B, which refuses a step that it has passed."""

    project = entity = None

    def __init__(self, rows, **arguments):
        self.rows, self.arguments, self.id, self.exit_code = rows, arguments, arguments["id"], None

    @property
    def step(self):
        return max(self.rows, default=-1) + 1

    def log(self, metrics, step, commit=False):
        assert step >= self.step and self.exit_code is None
        self.rows[step] = metrics

    def finish(self, exit_code=0):
        self.exit_code = exit_code


@pytest.fixture
def wandb(monkeypatch):
    module, server = types.ModuleType("wandb"), {}

    def init(**arguments):
        if module.run and arguments.get("reinit") != "create_new":
            return module.run
        if not arguments.get("resume"):
            server.pop(arguments["id"], None)
        module.runs.append(Tracked(server.setdefault(arguments["id"], {}), **arguments))
        return module.runs[-1]

    module.__spec__ = importlib.machinery.ModuleSpec("wandb", None)
    module.init, module.run, module.runs = init, None, []
    monkeypatch.setitem(sys.modules, "wandb", module)
    return module


@pytest.mark.parametrize("first", ["wandb", ()])
def test_wandb_gets_every_row_once_after_a_kill(tmp_path, wandb, first):
    run_until_killed(tmp_path, first, 3)
    run(tmp_path, "wandb")
    assert list(wandb.runs[-1].rows) == STEPS and wandb.runs[-1].exit_code == 0


def test_a_copy_of_a_folder_keeps_its_wandb_id_and_a_new_run_gets_another(tmp_path, wandb):
    run(tmp_path / "a", "wandb")
    run(shutil.copytree(tmp_path / "a", tmp_path / "b"), "wandb")
    shutil.rmtree(tmp_path / "a")
    run(tmp_path / "a", "wandb")
    first, copy, new = (each.id for each in wandb.runs)
    assert first == copy != new


def test_wandbs_variables_are_honoured_and_its_id_is_kept(tmp_path, wandb, monkeypatch):
    given = {"RUN_ID": "mine", "NAME": "My run", "DIR": str(tmp_path), "RESUME": "never"}
    with monkeypatch.context() as patch:
        for name, value in given.items():
            patch.setenv(f"WANDB_{name}", value)
        run(tmp_path / "a", "wandb")
    found = [wandb.runs[0].arguments[name] for name in ("id", "name", "dir", "resume")]
    assert found == list(given.values())
    run(tmp_path / "a", "wandb")
    assert wandb.runs[1].id == "mine"


def test_the_callers_wandb_run_is_left_open_and_loses_no_rows(tmp_path, wandb, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "callers")
    wandb.run = Tracked({}, id="callers")
    run(tmp_path / "a", "wandb")
    assert wandb.run.exit_code is None and list(wandb.run.rows) == STEPS and not wandb.runs
    run(tmp_path / "b", "wandb")
    (second,) = wandb.runs
    assert wandb.run.exit_code is None and list(second.rows) == STEPS and second.id != "callers"


def test_a_run_that_diverges_is_marked_failed(tmp_path, wandb, monkeypatch):
    def diverging(*_):
        return lambda state: (state, {"kl": jnp.full(1, jnp.nan)})

    monkeypatch.setattr(sharded.Sharded, "compile", diverging)
    with pytest.raises(ValueError, match="diverged"):
        run(tmp_path, "wandb")
    assert wandb.runs[0].exit_code == 1


def test_four_seeds_are_four_wandb_runs_in_a_group(tmp_path, wandb):
    run(tmp_path, "wandb", runs=4)
    assert len({each.id for each in wandb.runs}) == 4
    assert len({each.arguments["group"] for each in wandb.runs}) == 1
    for seed, each in enumerate(wandb.runs):
        assert (each.arguments["config"]["seed"], each.exit_code) == (seed, 0)
        assert [row["entropy"] for row in each.rows.values()] == column(tmp_path, "entropy", seed)


def sigterm_in_each_iteration(patch):
    def advance(*_, **__):
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL, "it would die unsaved"
        signal.raise_signal(signal.SIGTERM)

    patch.setattr(Progress, "advance", advance)


def test_sigterm_saves_the_iteration_and_the_run_resumes_to_the_same_result(tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="143"):
        sigterm_in_each_iteration(patch)
        run(tmp_path / "ended", checkpoint_seconds=1e9)
    assert len(column(tmp_path / "ended", "kl")) == 1
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    run(tmp_path / "ended")
    with ThreadPoolExecutor() as pool:  # where no handler can be set
        pool.submit(run, tmp_path / "whole").result()
    ended, whole = ((tmp_path / name / "metrics.csv").read_text() for name in ("ended", "whole"))
    assert ended == whole


def test_the_callers_own_handler_of_sigterm_stays(tmp_path, monkeypatch):
    calls = []
    sigterm_in_each_iteration(monkeypatch)
    before = signal.signal(signal.SIGTERM, handler := lambda *_: calls.append(1))
    try:
        run(tmp_path)
    finally:
        after = signal.signal(signal.SIGTERM, before)
    assert after is handler and len(calls) == len(STEPS)
