"""Stored data keeps opening: runs that a release began end as it ended them."""

import csv
import shutil
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import topojax
from topojax.agents import Guided, PPOConfig, load_policy
from topojax.agents.explorers import Learner
from topojax.runs.checkpoint import read_checkpoint
from topojax.suite import explore, report, score, transfer
from topojax.training import train
from topojax.training.problem import job_of
from topojax.training.run import Run, RunOptions
from topojax.training.saving import read_saved
from topojax.training.settings import settle
from topojax.wrappers import CountBonus

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1"
SECOND, SPLIT = RELEASE.parent / "release-2", RELEASE / "split.csv"
# That release cut episodes off at the end of a round, so its later weights are no target.
REPLAY = SECOND / "train-replay"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_has_table(found, released, but=()):
    """It has the release's columns, and may have more."""
    wanted = [{k: v for k, v in row.items() if k not in but} for row in table(released)]
    assert [{column: row[column] for column in wanted[0]} for row in table(found)] == wanted


def resume(run, out):
    """As `topojax train --resume --steps 512` does, without its scores and pictures."""
    shutil.copy(run / "checkpoint.topojax", out)
    settings = settle({"ppo": {"steps": 512}}, read_saved(out).record.settings)
    Run(job_of(settings)._replace(heldout=None), out, RunOptions()).advance(settings.ppo.iterations)


@pytest.mark.parametrize(
    "run",
    [
        # A release's own fixture covers that format again.
        pytest.param(run, marks=[pytest.mark.slow] * (run.parent.name == "checkpoint-2"))
        for run in sorted(set(RELEASE.parent.glob("*/train-*")) - {REPLAY})
    ],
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
    assert_has_table(out / "results.csv", RELEASE / "explore-finished/results.csv")
    # That release kept no chambers for a finished world.
    for row, line in enumerate(table(out / "results.csv")):
        unknown = (RELEASE / name / f"progress/{row}.done").exists()
        assert (
            (line["chambers_entered"] == "") == (line["frozen_chambers_entered"] == "") == unknown
        )


@pytest.mark.parametrize("name", ["transfer-half", "transfer-finished"])
def test_a_transfer_ends_with_the_results_of_the_release(name, tmp_path):
    out, splits = shutil.copytree(RELEASE / name, tmp_path / name), ("train", "val", "test")
    learner = Learner(lanes=4, rollout=8, minibatches=2, width=4)
    transfer(
        learner, steps=400, group="all", out=out, eval_episodes=4, **dict.fromkeys(splits, SPLIT)
    )
    for file in "results.csv", "validation.csv":
        assert_has_table(out / file, RELEASE / "transfer-finished" / file)


def test_finished_runs_are_reported():
    text = report([RELEASE / "explore-finished", RELEASE / "transfer-finished"])
    assert "go-explore" in text and "ppo, transfer by all" in text


def test_a_run_whose_lanes_have_gained_fields_resumes(tmp_path):
    """It has random starts, and a goal that ends no episode."""
    resume(SECOND / "random-starts", tmp_path)
    assert len(read_checkpoint(tmp_path / "checkpoint.topojax").leaves["history/kl"]) == 16


def test_a_run_from_python_resumes_and_still_refuses_another_environment(tmp_path):
    shutil.copy(SECOND / "python-run/checkpoint.topojax", tmp_path)
    env, params = topojax.make("TopoJAX/Maze-50-v0", size=7, max_steps=20, track="episode")
    config = PPOConfig(steps=512, lanes=4, rollout=8, minibatches=2, width=4)
    with pytest.raises(ValueError, match=r"env was .*scale=1\.0.*now .*scale=2"):
        train(CountBonus(env, 2.0), params, config, out=tmp_path, resume=True)
    found = train(CountBonus(env), params, config, out=tmp_path, resume=True).policy
    wanted = load_policy(SECOND / "python-run/resumed-to-512.topojax")
    chex.assert_trees_all_close(found.weights, wanted.weights, atol=1e-4)


def test_a_guided_transfer_ends_with_the_policy_of_the_release(tmp_path):
    out = shutil.copytree(SECOND / "transfer-guided-half", tmp_path / "run")
    splits = {name: SECOND / f"{name}.csv" for name in ("train", "val", "test")}
    guided, finished = Guided(width=4, depth=1, fresh=1), SECOND / "transfer-guided-finished"
    transfer(guided, steps=40_960, group="all", eval_episodes=4, out=out, **splits)
    # The release drew other episodes for a guided policy.
    assert_has_table(out / "results.csv", finished / "results.csv", but=["frozen_coverage"])
    assert table(out / "validation.csv")[:5] == table(finished / "validation.csv")[:5]
    chex.assert_trees_all_close(load_policy(out).weights, load_policy(finished).weights, atol=1e-4)


def test_an_eval_is_repeated_with_the_files_of_the_release(tmp_path):
    out = shutil.copytree(SECOND / "eval", tmp_path / "run")
    assert "pretrained" in report([out])
    score("pretrained", SECOND / "test.csv", episodes=4, out=out, record=True)
    for file in "results.csv", "families.csv":
        assert_has_table(out / file, SECOND / "eval" / file)
    with np.load(out / "episodes.npz") as now, np.load(SECOND / "eval/episodes.npz") as then:
        np.testing.assert_equal(dict(now), dict(then))


def test_a_checkpoint_of_format_3_resumes_by_its_identity(tmp_path):
    shutil.copy(RELEASE.parent / "format-3.checkpoint", tmp_path / "checkpoint.topojax")
    bank = topojax.build_bank("TopoJAX/Maze-50-v0", [0], size=7)
    config = PPOConfig(steps=64, lanes=4, rollout=8, minibatches=2, width=4)
    with pytest.raises(ValueError, match="max_steps was 20, now 21"):
        train(*topojax.make(bank, max_steps=21), config, out=tmp_path, resume=True)
    run = train(*topojax.make(bank, max_steps=20), config, out=tmp_path, resume=True)
    assert len(run.history["kl"]) == 2
