import csv
import dataclasses
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.suite.drawn import drawn, room, split_of
from topojax.agents.explorers import Method
from topojax.evaluation import world_run
from topojax.evaluation.protocols import compile_worlds
from topojax.evaluation.runner import Runner
from topojax.runs.folder import Parts
from topojax.suite import exploration, explore
from topojax.suite.exploration import WorldOutcome

FIXTURES = Path(__file__).parents[1] / "fixtures"
WALLED = "@..#... ...#... ...#... ####... ....... ....... ......G"


@pytest.fixture(scope="module")
def split():
    return split_of([room((6, 6), horizon=8), room((1, 0), horizon=150), drawn(WALLED, horizon=9)])


@pytest.fixture(scope="module")
def rows(split, tmp_path_factory):
    out = tmp_path_factory.mktemp("go")
    return explore("go-explore", split, steps=20_000, out=out, eval_episodes=0)


def test_an_archive_method_gets_as_many_episodes_as_whole_horizons_fit(rows):
    assert [row["episodes"] for row in rows] == [2500, 133, 2222]
    assert rows[2]["steps"] == 2222 * 9
    assert rows[1]["steps"] < 133 * 150  # what the goal cuts short is forfeited


def test_the_archive_reaches_what_is_connected_and_nothing_else(rows):
    assert [row["solved"] for row in rows] == [1, 1, 0]
    assert rows[2]["steps_to_goal"] is None
    assert [row["coverage"] for row in rows] == pytest.approx([1, 1, 9 / 42], abs=1e-5)
    assert [row["refused_restarts"] for row in rows] == [0, 0, 0]


@pytest.mark.parametrize(("steps", "episodes"), [(1, None), (1001, None), (10_000, 5)])
def test_no_budget_is_exceeded_by_a_single_step(split, tmp_path, steps, episodes):
    far, near, _ = explore("random", split, steps=steps, episodes=episodes, out=tmp_path)
    assert far["steps"] == (8 * episodes if episodes else steps)
    assert (far["solved"], far["frozen_solved"], near["frozen_solved"]) == (0, 0, 1)
    assert near["frozen_return"] == near["frozen_success"] <= 1
    table = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert (table[0]["solved"], table[0]["steps_to_goal"], table[0]["seed"]) == ("0", "", "0")


@dataclasses.dataclass(frozen=True)
class Marcher(Method):
    """Turns through all four headings, going two cells in each."""

    def act(self, memory, percept, draw):
        return memory, jnp.where(percept.steps % 3 == 2, 1, 2)


def test_steps_to_goal_counts_the_step_that_arrives(tmp_path):
    corridor = drawn("####### ####### ####### ###@.G# ####### ####### #######", horizon=12)
    (row,) = explore(
        Marcher(), split_of([corridor]), steps=99, episodes=1, out=tmp_path, eval_episodes=0
    )
    assert row["steps_to_goal"] == row["steps"]
    assert row["steps"] in (2, 5, 8, 11)
    assert row["coverage"] == 1


@dataclasses.dataclass(frozen=True)
class Jumper(Method):
    """Asks to start beside the goal, or off the map."""

    lanes: int = 3
    archive: ClassVar[bool] = True

    def choose(self, memory, key, starting):
        return memory, jnp.array([[5, 6], [-2, -1], [7, 0]])


def test_a_restart_at_a_cell_never_stood_on_is_refused(split, tmp_path):
    (row,) = explore(Jumper(), split.select([2]), steps=900, out=tmp_path, eval_episodes=0)
    assert (row["solved"], row["episodes"], row["refused_restarts"]) == (0, 100, 100)
    assert row["coverage"] <= round(9 / 42, 5)


@dataclasses.dataclass(frozen=True)
class Hoarder(Method):
    """Keeps a checksum of all that it is ever given."""

    archive: ClassVar[bool] = True

    def init(self, key, gluing):
        return self._fold(jnp.uint32(0), key, gluing)

    def choose(self, memory, *given):
        return self._fold(memory, *given), super().choose(memory, *given)[1]

    def act(self, memory, *given):
        return self._fold(memory, *given), super().act(memory, *given)[1]

    def learn(self, memory, *given):
        return self._fold(memory, *given)

    def _fold(self, memory, *given):
        for leaf in jax.tree.leaves(given):
            is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
            words = jax.random.key_data(leaf) if is_key else leaf
            memory = memory * 31 + words.astype(jnp.uint32).sum()
        return memory


def test_a_method_cannot_tell_apart_worlds_that_differ_only_out_of_sight():
    hidden = WALLED.replace("....... ....... ......G", "..G.... .##.O.. .......")
    visible = WALLED.replace("@..#... ...#...", "@..#... .O.#...")
    worlds = [drawn(text, horizon=9) for text in (WALLED, hidden, visible)]
    env, params = compile_worlds(split_of(worlds).bank)
    runner, advance = Runner(Hoarder(), env), jax.jit(world_run.advance, static_argnums=0)
    runs = [world_run.begin(runner, jax.random.key(0), np.int32(k), params) for k in range(3)]
    sums = [advance(runner, run, world_run.Budget(500, 50), 500, params)[0].memory for run in runs]
    assert sums[0] == sums[1] != sums[2]


def test_worlds_side_by_side_fare_as_they_do_alone(split, rows, tmp_path):
    assert (
        explore("go-explore", split, steps=20_000, out=tmp_path, eval_episodes=0, batch=3) == rows
    )


def test_an_interrupted_run_resumes_to_the_same_results(split, rows, tmp_path, monkeypatch):
    advance, calls, limit = exploration._advance, [], 14

    def fragile(*arguments):
        calls.append(None)
        if len(calls) > limit:
            raise KeyboardInterrupt
        return advance(*arguments)

    monkeypatch.setattr(exploration, "_advance", fragile)
    monkeypatch.setattr(exploration, "_STRIDE", 2_000)
    monkeypatch.setattr(exploration, "_SAVE_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        explore("go-explore", split, steps=20_000, out=tmp_path, eval_episodes=0)
    assert list(tmp_path.glob("progress/*.run"))
    assert not (tmp_path / "results.csv").exists()
    calls.clear()
    limit = 16  # all three worlds take at most 30 strides
    assert explore("go-explore", split, steps=20_000, out=tmp_path, eval_episodes=0) == rows


def test_a_directory_is_not_shared_between_different_runs(split, tmp_path):
    first = explore("random", split, steps=50, out=tmp_path)
    with pytest.raises(ValueError, match="steps was 50, now 60"):
        explore("random", split, steps=60, out=tmp_path)
    with pytest.raises(ValueError, match="worlds was"):
        explore("random", split.select([1, 0, 2]), steps=50, out=tmp_path)
    assert explore("random", split, steps=50, out=tmp_path) == first
    (tmp_path / "run.json").unlink()
    with pytest.raises(ValueError, match=r"has results\.csv but no run"):
        explore("random", split, steps=50, out=tmp_path)


def test_a_checkpoint_of_format_1_is_read_and_a_damaged_one_is_named(tmp_path):
    parts = Parts(tmp_path)
    path = tmp_path / "progress" / "0.done"
    path.parent.mkdir()
    shutil.copy(FIXTURES / "benchmark_checkpoint_v1.done", path)
    outcome = parts.load("0.done", WorldOutcome())
    assert (outcome.steps, outcome.first_goal, outcome.frozen.reward) == (1000, 77, 2.5)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(ValueError, match=r"0\.done is cut short.*delete that file"):
        parts.load("0.done", WorldOutcome())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "goexplore"}, "did you mean 'go-explore'"),
        ({"method": Method}, "must be an instance"),
        ({"steps": 0}, "steps must be an integer from 1"),
        ({"steps": 2**31}, "steps must be an integer from 1"),
        ({"batch": 0}, "batch must be"),
        ({"out": __file__}, "is a file"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(split, tmp_path, given, message):
    with pytest.raises(ValueError, match=message):
        explore(**{"method": "random", "split": split, "steps": 9, "out": tmp_path} | given)
    assert not list(tmp_path.iterdir())


# For --import: the process sends itself SIGTERM before each stride.
TERMINATED = """
import os, signal
from topojax.suite import exploration
advance, exploration._STRIDE, exploration._SAVE_SECONDS = exploration._advance, 100, 1e9
exploration._advance = lambda *given: os.kill(os.getpid(), signal.SIGTERM) or advance(*given)
"""


@pytest.mark.slow
def test_sigterm_saves_the_world_in_play(tmp_path):
    (table := tmp_path / "split.csv").write_text("template_id,seed\nTopoJAX/Maze-50-v0,0\n")
    (tmp_path / "terminated.py").write_text(TERMINATED)
    command = [sys.executable, "-m", "topojax", "explore", "--method=random", "--steps=3000"]
    command += [f"--split={table}", "--out=ended", "--import=terminated"]
    assert subprocess.run(command, cwd=tmp_path, timeout=300).returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.glob("ended/progress/*")] == ["0.run"]
    ended, whole = (explore("random", table, steps=3000, out=tmp_path / n) for n in ("ended", "b"))
    assert ended == whole


@pytest.mark.slow
def test_two_processes_share_the_worlds_and_agree_with_one(tmp_path):
    table = tmp_path / "split.csv"
    table.write_text("template_id,seed\n" + "".join(f"TopoJAX/Maze-50-v0,{k}\n" for k in range(3)))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "topojax", "explore", "--method=random", "--steps=3000"]
    command += [f"--split={table}", f"--coordinator={address}", "--num-processes=2"]
    processes = [
        subprocess.Popen([*command, f"--process-id={k}", f"--out={tmp_path / str(k)}"])
        for k in range(2)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    explore("random", table, steps=3000, out=tmp_path / "one")
    assert (tmp_path / "0/results.csv").read_text() == (tmp_path / "one/results.csv").read_text()
    assert [path.name for path in tmp_path.glob("1/progress/*")] == ["1.done"]
