"""The chambers that a run entered, and the steps to each, are those that the recorders count."""

import csv
import dataclasses
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import topojax_gym_bridge as bridge
from tests.suite.drawn import drawn, split_of
from topojax.agents.explorers import Method
from topojax.runs.folder import Parts
from topojax.stats import StatsRecorder
from topojax.suite import explore, report, score
from topojax.suite.exploration import WorldOutcome
from topojax.worlds.certificate import certify

FIXTURES = Path(__file__).parents[1] / "fixtures"
LEFT, FORWARD = 0, 2


def with_chambers(text, chambers, horizon):
    """`chambers` is a map too, with each cell's chamber or 0."""
    plane = np.uint16([list(map(int, row)) for row in chambers.split()])
    return certify(dataclasses.replace(drawn(text), chambers=plane, pinned_horizon=horizon))


# Nothing leads into the fourth chamber.
ROOMS = with_chambers("@....#. .....#. .....#. .....#G", "0001104 0000004 2000004 2200300", 25)
HALL = with_chambers("@...... ####### G...... .......", "0021103 0000000 0000000 0000000", 20)


def recorded(world, folder):
    """The recorder's rows for the episodes of `folder`, played again in the bridge."""
    env = StatsRecorder(bridge.make(world, actions="fourway"))
    with np.load(folder / "episodes.npz") as saved:
        for actions in np.split(saved["actions"], saved["episode_lengths"].cumsum()[:-1]):
            env.reset()
            for action in actions.tolist():
                env.step(action)
    return env.episodes


@pytest.mark.parametrize(
    "protocol",
    [
        "consecutive",
        pytest.param("independent", marks=pytest.mark.slow),
        pytest.param("search", marks=pytest.mark.slow),
    ],
)
def test_frozen_episodes_enter_chambers_when_the_recorder_says(protocol, tmp_path, monkeypatch):
    monkeypatch.setattr("topojax.suite.scoring._draw", lambda *_: None)
    rng, searches = np.random.default_rng(1), protocol == "search"
    (row,) = score(
        lambda obs, first: rng.integers(4, size=len(obs)),
        [ROOMS],
        protocol=protocol,
        episodes=1 if searches else 12,
        lanes=5,
        actions="fourway",
        out=tmp_path,
        record=True,
    )
    limit = int(row["frozen_length"])
    first, before = {}, 0
    for episode in recorded(certify(dataclasses.replace(ROOMS, pinned_horizon=limit)), tmp_path):
        for chamber, step in episode["chamber_entry_steps"].items():
            first[chamber] = min(before + step, first.get(chamber, np.inf))
        before += episode["length"] * (protocol == "consecutive")
    assert row["frozen_chambers_entered"] == len(first) > 1
    assert row["frozen_chamber_entry_steps"] == sorted(first.values())


@dataclasses.dataclass(frozen=True)
class Eastwards(Method):
    """It turns for at least four steps, and then goes along the hall."""

    def act(self, memory, percept, draw):
        ahead, behind = percept.view[:, 2, 3] == 0, percept.position[:, 0] > 0
        return memory, jnp.where(behind | (ahead & (percept.steps >= 4)), FORWARD, LEFT)


def test_each_chamber_has_the_step_that_first_entered_it_and_a_report_reads_the_count(tmp_path):
    plain = drawn("@...... ####### G...... ......#", horizon=20)
    row, bare = explore(Eastwards(), split_of([HALL, plain]), steps=60, out=tmp_path)
    # It leaves the start at one of the steps 5 to 8, as its heading falls.
    left = row["chamber_entry_steps"][0] - 1
    assert left in range(5, 9) and row["chambers_entered"] == 3
    assert row["chamber_entry_steps"] == [left + 1, left + 2, left + 5]
    assert row["frozen_chamber_entry_steps"] == [6, 7, 10]  # the luckiest of 100 headings
    assert (bare["chambers_entered"], bare["chamber_entry_steps"]) == (0, [])

    table = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [line["frozen_chamber_entry_steps"] for line in table] == ["6 7 10", ""]
    old = FIXTURES / "release-1/explore-finished"
    assert "| 1.5 [0, 3]" in report([tmp_path, old], compare="chambers_entered")
    with pytest.raises(ValueError, match="chamber_entry_steps has many numbers"):
        report([tmp_path], compare="chamber_entry_steps")


@pytest.mark.slow
def test_training_enters_chambers_when_the_recorder_says(tmp_path):
    script = np.random.default_rng(0).choice([0, 1, 2, 2], 200)

    @dataclasses.dataclass(frozen=True)
    class Scripted(Method):
        def act(self, memory, percept, draw):
            return memory, jnp.asarray(script)[percept.steps]

    world = certify(dataclasses.replace(ROOMS, pinned_horizon=200))
    (row,) = explore(Scripted(), split_of([world]), steps=200, out=tmp_path, eval_episodes=0)
    env = StatsRecorder(bridge.make(world))
    for seed in range(20):  # so as to draw each of the four headings
        env.reset(seed=seed)
        for action in script.tolist():
            env.step(action)
    entries = {tuple(sorted(each["chamber_entry_steps"].values())) for each in env.episodes}
    assert tuple(row["chamber_entry_steps"]) in entries and row["chambers_entered"] > 1
    assert row["frozen_chambers_entered"] is None


@pytest.mark.parametrize(("version", "entries"), [(3, [0, 0, 0]), (4, [7, 6, 10])])
def test_a_finished_world_has_its_entries_from_format_4_on(version, entries, tmp_path):
    (tmp_path / "progress").mkdir()
    shutil.copy(FIXTURES / f"format-{version}.done", tmp_path / "progress/0.done")
    outcome = Parts(tmp_path).load("0.done", WorldOutcome.blank(split_of([HALL])))
    assert (outcome.steps, outcome.frozen.chamber_entries.tolist()) == (60, entries)
