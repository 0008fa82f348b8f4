"""A user's own method in `transfer`, and splits that overlap."""

import dataclasses
import json

import jax.numpy as jnp
import pytest

from tests.suite.drawn import drawn, split_of
from topojax.agents.explorers import Learner, Method
from topojax.suite import explore, load_split, report, transfer


def ledges(*lengths):
    """The goal is in view of the start, and only a walk forward can reach it."""
    rows = (
        "@" + "." * (length - 2) + "G" + " " + " ".join(["#" * length] * 2) for length in lengths
    )
    return split_of([drawn(row, horizon=60) for row in rows])


SPLITS = {"train": ledges(4), "val": ledges(5), "test": ledges(3)}


@dataclasses.dataclass(frozen=True)
class Counting(Method):
    """It counts its calls of `learn`, and turns on the spot unless the count is in a range."""

    rollout: int = 8
    moves: tuple[int, int] = (0, 0)

    def init(self, key, gluing):
        return jnp.int32(0)

    def learn(self, calls, key, trajectory):
        return calls + 1

    def act(self, calls, percept, draw):
        moves = (self.moves[0] <= calls) & (calls < self.moves[1])
        return calls, jnp.where(moves, super().act(None, percept, draw)[1], 0)


@pytest.mark.parametrize("protocol", ["independent", "consecutive"])
def test_a_method_that_has_learn_is_trained_and_then_frozen(tmp_path, protocol):
    def success(moves):
        how = {
            "steps": 80,
            "eval_episodes": 100,
            "protocol": protocol,
            "out": tmp_path / str(moves),
        }
        return transfer(Counting(moves=moves), **how, **SPLITS)[0]["frozen_success"]

    # Training calls `learn` 10 times or a few more. The test's episodes would call it 800 times.
    assert success((1, 20)) > 0.7
    assert success((20, 1000)) == 0


def test_a_memory_of_one_worlds_shape_is_refused_for_other_sizes(tmp_path):
    class Mapping(Counting):
        def init(self, key, gluing):
            return jnp.zeros(gluing.shape)

    with pytest.raises(ValueError, match=r"at size \(3, 3\).*set archive = True"):
        transfer(Mapping(), steps=80, out=tmp_path, **SPLITS)


@pytest.mark.parametrize("protocol", ["independent", "consecutive"])
def test_a_learner_may_keep_a_state_for_each_lane(tmp_path, protocol):
    learner = Learner(lanes=4, rollout=8, minibatches=2, width=4, network="gru")
    how = {"steps": 320, "eval_episodes": 20, "protocol": protocol}
    assert transfer(learner, out=tmp_path, **how, **SPLITS)[0]["frozen_success"] > 0.4


@pytest.mark.parametrize("role", ["train", "val"])
def test_a_test_layout_among_the_others_is_refused(tmp_path, role):
    splits = SPLITS | {role: ledges(6, 3)}
    with pytest.raises(ValueError, match=f"1 of the 1 test worlds.* layout of a {role} world"):
        transfer("ppo", steps=10, out=tmp_path, **splits)
    assert not list(tmp_path.iterdir())


def test_what_published_splits_share_is_counted_and_stated(tmp_path, capsys, monkeypatch):
    from topojax.suite import splits

    orders = splits.orders_of
    mazes = lambda name: [order for order in orders(name) if order.unit == "Maze-50"][:2]  # noqa: E731
    monkeypatch.setattr(splits, "orders_of", mazes)
    val = load_split("TopoJAX/val")
    given = {"train": "TopoJAX/train", "val": val.select([0]), "test": val}
    transfer(Counting(), steps=10, eval_episodes=1, out=tmp_path, **given)
    assert json.loads((tmp_path / "run.json").read_text())["test_worlds_seen"] == 1
    assert "1 test worlds have the layout" in capsys.readouterr().err
    assert "1 of its test worlds have the layout" in report([tmp_path])


def test_a_plain_subclass_runs_with_its_own_values_and_is_reported_apart(tmp_path):
    class Plain(Method):
        def __init__(self, moves):
            super().__init__(rollout=8)
            self.moves = moves

        def act(self, memory, percept, draw):
            return memory, super().act(memory, percept, draw)[1] * self.moves

    runs = [tmp_path / "still", tmp_path / "moving"]
    solved = [
        explore(Plain(moves), ledges(3), steps=400, eval_episodes=0, out=out)[0]["solved"]
        for moves, out in enumerate(runs)
    ]
    assert solved == [0, 1]
    assert "Plain, moves=0" in report(runs) and "Plain, moves=1" in report(runs)
