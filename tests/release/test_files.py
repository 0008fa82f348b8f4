"""Stored data keeps opening: runs that a release began end as it ended them."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from topojax.agents import load_policy
from topojax.agents.explorers import Learner
from topojax.runs.checkpoint import read_checkpoint
from topojax.suite import explore, report, transfer

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1"
SPLIT = RELEASE / "split.csv"
# That release cut episodes off at the end of a round, so its later weights are no target.
REPLAY = RELEASE.parent / "release-2" / "train-replay"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def resume(run, out):
    shutil.copy(run / "checkpoint.topojax", out)
    command = "train", "--resume", "--steps=512", "--episodes=16", f"--out={out}"
    subprocess.run([sys.executable, "-m", "topojax", *command], check=True)


@pytest.mark.parametrize(
    "run",
    sorted(set(RELEASE.parent.glob("*/train-*")) - {REPLAY}),
    ids=lambda run: f"{run.parent.name}-{run.name}",
)
def test_a_training_run_resumes_to_the_weights_that_the_release_reached(run, tmp_path):
    before = load_policy(run).weights
    resume(run, tmp_path)
    wanted = load_policy(run / "resumed-to-512.topojax").weights
    for found, want in zip(
        *map(jax.tree.leaves, (load_policy(tmp_path).weights, wanted)), strict=True
    ):
        np.testing.assert_allclose(found, want, atol=1e-4)
    assert max(jax.tree.leaves(jax.tree.map(lambda a, b: abs(a - b).max(), before, wanted))) > 1e-3


def test_a_run_with_a_curriculum_resumes_with_its_history_and_its_stored_levels(tmp_path):
    resume(REPLAY, tmp_path)
    before, after = (read_checkpoint(f / "checkpoint.topojax").leaves for f in (REPLAY, tmp_path))
    assert after["optimiser_state/1/0/count"] == 2 * 16 and len(after["history/kl"]) == 16
    np.testing.assert_array_equal(after["history/kl"][:7], before["history/kl"])

    def stored(leaves):
        held = leaves["store/levels/cells"][np.isfinite(leaves["store/scores"])]
        return {cells.tobytes() for cells in held}

    assert set() < stored(before) <= stored(after)


@pytest.mark.parametrize("name", ["explore-half", "explore-finished"])
def test_an_exploration_ends_with_the_results_of_the_release(name, tmp_path):
    out = shutil.copytree(RELEASE / name, tmp_path / name)
    explore("go-explore", SPLIT, steps=3000, out=out, eval_episodes=4)
    assert table(out / "results.csv") == table(RELEASE / "explore-finished/results.csv")


@pytest.mark.parametrize("name", ["transfer-half", "transfer-finished"])
def test_a_transfer_ends_with_the_results_of_the_release(name, tmp_path):
    out, splits = shutil.copytree(RELEASE / name, tmp_path / name), ("train", "val", "test")
    learner = Learner(lanes=4, rollout=8, minibatches=2, width=4)
    transfer(
        learner, steps=400, group="all", out=out, eval_episodes=4, **dict.fromkeys(splits, SPLIT)
    )
    for file in "results.csv", "validation.csv":
        assert table(out / file) == table(RELEASE / "transfer-finished" / file)


def test_finished_runs_are_reported():
    text = report([RELEASE / "explore-finished", RELEASE / "transfer-finished"])
    assert "go-explore" in text and "ppo, transfer by all" in text
