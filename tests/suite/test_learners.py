import csv

import jax
import numpy as np
import pytest

from tests.suite.drawn import room, split_of
from topojax.agents.explorers import ICM, RND, ICMGoExplore, Learner, Percept, Trajectory
from topojax.agents.explorers.learner import FEATURES, features
from topojax.evaluation.protocols import Evaluator
from topojax.suite import explore, transfer

QUICK = Learner(lanes=10, rollout=16, learning_rate=3e-3, discount=0.9)


def test_a_time_out_is_worth_its_last_view_and_a_death_nothing():
    learner = Learner(lanes=2, rollout=4, discount=0.5, gae_lambda=1.0)
    weights = learner.start(jax.random.key(0)).weights
    weights["params"]["head"] = {"kernel": np.zeros((64, 4)), "bias": np.array([0, 0, 0, 8.0])}
    live = np.array([[1, 1], [1, 1], [0, 0], [0, 0]], bool)
    terminated = np.array([[0, 0], [0, 1], [0, 0], [0, 0]], bool)
    reward = np.where(live, 1.0, 99.0)
    trajectory = Trajectory(None, np.zeros((4, 2), np.int32), reward, terminated, live)
    batch = jax.jit(learner.assess)(weights, np.zeros((5, 2, FEATURES)), trajectory, reward)
    np.testing.assert_allclose(batch.target[:2], [[3.5, 1.5], [5, 1]])


@pytest.mark.parametrize("method", [RND, ICM])
def test_the_bonus_fades_on_what_is_familiar(method):
    learner = method(lanes=4, rollout=4, learning_rate=3e-3)

    def scene(seed):
        rng, shape = np.random.default_rng(seed), (5, 4)
        view, position = rng.integers(0, 2, (*shape, 7, 7)), rng.integers(0, 9, (*shape, 2))
        percepts = Percept(view, position, np.full((*shape, 2), 9), np.zeros(shape))
        zeros = np.zeros((4, 4), np.int32)
        return features(percepts), Trajectory(None, zeros, zeros, None, zeros == 0)

    bonus, familiar = jax.jit(learner.bonus), scene(0)
    curiosity = jax.jit(learner.start_curiosity)(jax.random.key(0))
    for _ in range(150):
        curiosity, worn = bonus(curiosity, *familiar)
    assert 0 < 10 * worn.mean() < bonus(curiosity, *scene(1))[1].mean()


def test_ppo_learns_to_reach_a_goal_that_random_actions_seldom_do(tmp_path):
    split = split_of([room(goal=(3, 2), horizon=30)])
    rows = [
        explore(QUICK, split, steps=60_001, out=tmp_path / str(seed), eval_episodes=45, seed=seed)[
            0
        ]
        for seed in range(3)
    ]
    assert [row["steps"] for row in rows] == [60_001] * 3
    # Random actions succeed about one time in 20. At this learning rate a rare run collapses.
    assert 0.9 < np.median([row["frozen_success"] for row in rows]) <= 1


@pytest.mark.slow
def test_the_hybrid_chains_short_episodes_to_a_far_goal(tmp_path):
    split = split_of([room(goal=(6, 6), horizon=8)])
    method = ICMGoExplore(lanes=4, rollout=8, minibatches=1)
    (row,) = explore(method, split, steps=20_003, out=tmp_path, eval_episodes=0)
    assert (row["solved"], row["episodes"], row["refused_restarts"]) == (1, 2500, 0)


def rooms(family, *goals):
    return split_of([room(goal, horizon=30) for goal in goals], family)


def test_transfer_learns_on_train_stops_on_val_and_reads_test_once(tmp_path, monkeypatch):
    splits = {
        "train": rooms("a", (3, 2), (2, 3), (1, 3), (3, 1)),
        "val": rooms("a", (2, 2)),
        "test": rooms("a", (3, 3)),
    }
    played, batches = [], Evaluator.batches

    def watched(evaluator, *given):
        found = batches(evaluator, *given)
        played.extend(evaluator.bank.world(0).goal for _ in found)
        return found

    monkeypatch.setattr(Evaluator, "batches", watched)
    (row,) = transfer(QUICK, steps=25_000, out=tmp_path, **splits)
    assert played == [(2, 2)] * 10 + [(3, 3)]
    assert row["frozen_success"] > 0.5  # random actions succeed about one time in 50
    assert (row["solved"], row["group"]) == (None, "a")

    stages = list(csv.DictReader((tmp_path / "validation.csv").read_text().splitlines()))
    (chosen,) = (stage for stage in stages if stage["chosen"] == "1")
    assert float(chosen["val_success"]) == max(float(stage["val_success"]) for stage in stages)
    assert stages[-1]["steps"] == "100000"

    assert transfer(QUICK, steps=25_000, out=tmp_path, **splits) == [row]
    assert len(played) == 11


def test_transfer_refuses_what_it_cannot_train(tmp_path):
    splits = {"train": rooms("a", (3, 2)), "val": rooms("a", (2, 2)), "test": rooms("b", (3, 3))}
    with pytest.raises(ValueError, match=r"family b has test worlds but no train worlds.*'all'"):
        transfer("ppo", steps=10, out=tmp_path, **splits)
    with pytest.raises(ValueError, match="choose from ppo, rnd, icm"):
        transfer("icm-go-explore", steps=10, out=tmp_path, **splits)
    assert not list(tmp_path.iterdir())
