"""Sweeps, held-out scores and learnt bonuses, in one program that a kill does not disturb."""

import csv
import dataclasses

import chex
import jax
import numpy as np
import pytest

from tests.agents.toys import Cue
from topojax.agents import PPO, PPOConfig, RNDBonus, evaluate, load_policy
from topojax.cli import make_app
from topojax.io.progress import Progress
from topojax.suite.named_agents import named_agent
from topojax.training import train

CONFIG = PPOConfig(steps=20 * 48, lanes=8, rollout=6, minibatches=1, width=4, depth=1)
RATES, SEEDS = [1e-3, 3e-2], [5, 6, 7, 8]
HOW = {"runs": 4, "seed": 5, "bonus": RNDBonus(width=4, embedding=2), "progress": False}
SWEEP = HOW | {"sweep": {"learning_rate": RATES}, "heldout": (Cue(), None), "heldout_episodes": 250}


class Killed(BaseException):
    pass


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return train(Cue(), None, CONFIG, out=tmp_path_factory.mktemp("swept"), **SWEEP)


@pytest.mark.parametrize("arm", [0, 1])
def test_each_arm_equals_its_lone_run_which_takes_no_held_out_scores(swept, arm):
    config = dataclasses.replace(CONFIG, learning_rate=RATES[arm])
    keys = jax.vmap(jax.random.key)(np.array(SEEDS))
    lone = PPO(Cue(), config, bonus=HOW["bonus"]).train
    state, metrics = jax.jit(jax.vmap(lone, (0, None)))(keys, None)
    for seed in range(4):
        wanted = jax.tree.map(lambda leaf, seed=seed: leaf[seed], state.weights)
        found = load_policy(swept.folder, 4 * arm + seed).weights
        chex.assert_trees_all_close(found, wanted, atol=1e-5)
    for name, figures in metrics.items():
        found = swept.history[name][:, 4 * arm : 4 * arm + 4]
        np.testing.assert_allclose(found, figures.T, atol=1e-4, err_msg=name)
    assert (metrics["bonus"] > 0).all()


def test_the_logs_and_the_summary_tell_the_arms_apart(swept):
    labels = [(str(seed), str(rate)) for rate in RATES for seed in SEEDS]
    metrics, heldout = (table(swept.folder / name) for name in ("metrics.csv", "heldout.csv"))
    assert list(heldout[0]) == ["step", "seed", "learning_rate", "success", "return", "length"]
    for rows, steps in (metrics, range(48, 961, 48)), (heldout, range(96, 961, 96)):
        found = [(int(row["step"]), row["seed"], row["learning_rate"]) for row in rows]
        assert found == [(step, *label) for step in steps for label in labels]
    assert not any("heldout" in column for column in metrics[0])

    summary = swept.summary
    assert summary["sweep"] == ["learning_rate"]
    assert "learning_rate" not in summary["settings"]["ppo"]
    last = np.array([float(row["success"]) for row in heldout[-8:]])
    assert [run["heldout_success"] for run in summary["runs"]] == pytest.approx(last)
    for arm, rate, first in zip(summary["arms"], RATES, (0, 4), strict=True):
        assert (arm["learning_rate"], arm["runs"]) == (rate, list(range(first, first + 4)))
        assert arm["heldout_success"] == pytest.approx(last[first : first + 4].mean())
        assert arm["heldout_length"] == 3


def test_a_run_with_held_out_scores_does_not_go_on_without_them(swept):
    with pytest.raises(ValueError, match="pass the same heldout"):
        train(Cue(), None, CONFIG, out=swept.folder, resume=True, **SWEEP | {"heldout": None})


def test_the_policy_of_a_sweep_is_named_by_its_arm(swept):
    rates = [named_agent(swept.folder, run=run).fields["learning_rate"] for run in (3, 4)]
    assert rates == RATES


def test_the_held_out_score_is_that_of_evaluate(swept):
    for policy, run in zip(swept.policies, swept.summary["runs"], strict=True):
        wanted = evaluate(policy, Cue(), None, jax.random.key(0), 1000)["success"]
        assert run["heldout_success"] == pytest.approx(
            wanted, abs=4 * 0.5 * (1 / 250 + 1e-3) ** 0.5
        )
    assert swept.summary["random_success"] == pytest.approx(0.5, abs=4 * 0.5 / 250**0.5)


def test_a_killed_sweep_loses_and_doubles_no_row_and_its_bonus_goes_on(swept, tmp_path):
    def advance(self, *_, note=""):
        if note.startswith("384 steps"):  # scored, and not yet saved
            raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Progress, "advance", advance)
        train(Cue(), None, CONFIG, out=tmp_path, checkpoint_seconds=0, **SWEEP)
    assert len(table(tmp_path / "heldout.csv")) == 3 * 8
    for other, cause in (
        ({"sweep": {"learning_rate": RATES[::-1]}}, r"sweep.learning_rate was \[0.001, 0.03\]"),
        ({"bonus": None}, "bonus was 'RNDBonus', now None"),
        ({"bonus": RNDBonus(2.0, width=4, embedding=2)}, "bonus.weight was 0.5, now 2.0"),
    ):
        with pytest.raises(ValueError, match=cause):
            train(Cue(), None, CONFIG, out=tmp_path, resume=True, **SWEEP | other)
    resumed = train(Cue(), None, CONFIG, out=tmp_path, resume=True, **SWEEP)
    chex.assert_trees_all_equal(resumed.policies, swept.policies)
    for name in "metrics.csv", "heldout.csv":
        assert (tmp_path / name).read_text() == (swept.folder / name).read_text()


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"lanes": [8, 16]}, "lanes is not real-valued; sweep any of discount"),
        ({"learning_rat": [1]}, "did you mean 'learning_rate'"),
        ({"discount": [0.9, 1.5]}, "discount must be a number from 0 to 1, got 1.5"),
        ({"learning_rate": [float("nan")]}, "learning_rate must be a positive number"),
        ({"learning_rate": 0.1}, "sweep learning_rate over a list"),
        ({"learning_rate": []}, "sweep learning_rate over a list"),
        ({"learning_rate": [0.1, 0.1]}, "distinct numbers"),
        ({"clip": [0.1, 0.2]}, "clip is both set and swept"),
        (["clip"], "sweep must be a dict"),
    ],
)
def test_a_bad_sweep_is_refused_by_name_before_anything_is_written(tmp_path, sweep, message):
    with pytest.raises(ValueError, match=message):
        train(Cue(), None, dataclasses.replace(CONFIG, clip=0.3), out=tmp_path, sweep=sweep)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sweep width=8,16", "width is not real-valued"),
        ("--sweep clip=0.1,wide", "clip must be a positive number, got 'wide'"),
        ("--sweep clip", "write KEY=VALUE"),
        ("--sweep clip=0.1,0.2 --ppo clip=0.2", "clip is both set and swept"),
        ("--bonus rdn", "unknown bonus 'rdn'"),
    ],
)
def test_the_command_refuses_a_bad_sweep_or_bonus(tmp_path, monkeypatch, words, message):
    monkeypatch.setattr("topojax.runs.devices.use_all_cores", lambda: None)
    with pytest.raises(ValueError, match=message):
        make_app(("train",))(["train", f"--out={tmp_path}", *words.split()], standalone_mode=False)
