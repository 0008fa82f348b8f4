import csv

import jax
import numpy as np
import pytest

from tests.suite.drawn import room, split_of
from topojax.agents import RNDBonus
from topojax.agents.explorers import ICM, RND, ICMGoExplore, Learner, Percept, Trajectory
from topojax.evaluation.protocols import Evaluator
from topojax.suite import explore, transfer

QUICK = Learner(lanes=10, rollout=16, learning_rate=3e-3, discount=0.9)


def round_of(steps, live=None, terminated=None, reward=0.0):
    """Percepts whose views differ from step to step, at the `(rollout + 1, lanes)` `steps`."""
    steps = np.int32(steps)
    view = (np.arange(49) % (2 + steps[..., None]) == 0).astype(np.uint8)
    place = np.ones((*steps.shape, 2), np.int32)
    percepts = Percept(view.reshape(*steps.shape, 7, 7), place, 9 * place, steps)
    no = np.zeros(steps[1:].shape, bool)
    live, terminated = ~no if live is None else live, no if terminated is None else terminated
    return Trajectory(percepts, no.astype(np.int32), np.float32(no + reward), terminated, live)


def test_a_time_out_is_worth_its_last_view_and_a_death_nothing():
    learner = Learner(lanes=2, rollout=4, minibatches=1, width=4, discount=0.5, gae_lambda=1.0)
    memory = learner.init(jax.random.key(0), None)
    memory.weights["params"]["head"] = {
        "kernel": np.zeros((4, 4)),
        "bias": np.float32([0, 0, 0, 8]),
    }
    live = np.array([[1, 1], [1, 1], [0, 0], [0, 0]], bool)
    terminated = np.array([[0, 0], [0, 1], [0, 0], [0, 0]], bool)
    trajectory = round_of(np.ones((5, 2)), live, terminated, reward=np.where(live, 1.0, 99.0))
    _, metrics = jax.jit(learner.update)(memory, trajectory)
    targets = np.array([[3.5, 1.5], [5, 1]])
    assert metrics["value_loss"] == pytest.approx(np.mean(0.5 * (8 - targets) ** 2))


def test_a_gru_remembers_from_round_to_round_and_forgets_with_each_episode():
    learner = Learner(lanes=3, rollout=2, width=8, network="gru", learning_rate=1e-20)
    first = learner.init(jax.random.key(0), None)
    head = first.weights["params"]["head"]
    head["kernel"] = 300 * np.array(head["kernel"])  # a policy that is far from uniform
    act, update = jax.jit(learner.act), jax.jit(learner.update)
    memory, recalled, entropies = first, [], []
    for clock in [0, 1, 2], [2, 3, 4], [0, 1, 2]:
        trajectory = round_of(np.transpose([clock] * 3))
        for step in range(2):
            percept = Percept(*(part[step] for part in trajectory.percepts))
            memory, _ = act(memory, percept, np.zeros(3, np.float32))
        memory, metrics = update(memory, trajectory)
        recalled.append(np.array(memory.memory))
        entropies.append(float(metrics["entropy"]))
    _, at_once = update(first, round_of(np.transpose([range(5)] * 3)))
    _, blank = update(first, round_of(np.transpose([[2, 3, 4]] * 3)))
    assert np.mean(entropies[:2]) == pytest.approx(float(at_once["entropy"]), abs=1e-5)
    assert entropies[1] != pytest.approx(float(blank["entropy"]), abs=1e-3)
    assert entropies[2] == entropies[0] and (recalled[2] == recalled[0]).all()


def test_rnd_is_a_learner_with_that_bonus():
    sizes = {"lanes": 2, "rollout": 2, "minibatches": 1, "width": 4, "learning_rate": 0.01}
    bonus = RNDBonus(weight=2, learning_rate=0.01, minibatches=1, width=4)

    def program(learner):
        memory = jax.eval_shape(learner.init, jax.random.key(0), None)
        return jax.jit(learner.update).lower(memory, round_of(np.ones((3, 2)))).as_text()

    assert program(RND(**sizes, bonus_weight=2)) == program(Learner(**sizes, bonus=bonus))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Learner(network="conv"), "unknown network 'conv'"),
        (lambda: Learner(bonus="rnd"), "bonus must be a LearntBonus"),
        (lambda: ICM(bonus=RNDBonus()), "ICM has a bonus already"),
    ],
)
def test_a_bad_field_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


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
