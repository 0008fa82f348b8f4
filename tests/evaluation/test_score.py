"""`score` plays every form of agent under every protocol."""

import csv
import importlib
import json
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.suite.drawn import drawn, room, split_of
from topojax import cli, levels
from topojax.agents import PPO, Policy, PPOConfig
from topojax.agents.explorers import Method
from topojax.agents.storage import save_policy
from topojax.evaluation.protocols import USUAL_EPISODES
from topojax.suite import report, score, transfer

LEFT, FORWARD = 0, 2
NEAR, FAR = drawn("@.G ... ...", horizon=8), drawn("@.. ... ..G", horizon=14)
SEALED = drawn("@#. ##. ..G", horizon=20)
WORLDS = [NEAR, FAR, SEALED]


@pytest.fixture(autouse=True)
def few_pictures(monkeypatch):
    monkeypatch.setattr("topojax.evaluation.pictures.FRAMES", 2)
    monkeypatch.setattr("topojax.evaluation.pictures.save_heat_maps", lambda *_: None)


class Walker(nn.Module):
    """It mostly goes forward where it can, and else turns."""

    eagerness: float = 2.0

    @nn.compact
    def __call__(self, obs):
        free = (obs[:, 2, 3] != 1) & (obs[:, 2, 3] != 5)
        scores = self.param("bias", nn.initializers.zeros, 3)[None] * jnp.ones((len(obs), 1))
        return scores.at[:, FORWARD].add(jnp.where(free, self.eagerness, -9.0)), scores[:, 0]


def policy_of(module, **options):
    network = PPO(topojax.make(NEAR, **options)[0], PPOConfig(width=4), module=module).network
    return Policy(network, jax.jit(network.start)(jax.random.key(0)))


def walker(seed=0):
    """The same policy in NumPy."""
    rng = np.random.default_rng(seed)

    def walk(obs, first):
        odds = np.exp(np.where(np.isin(obs[:, 2, 3], (1, 5)), -9, 2))
        return np.where(rng.random(len(obs)) < odds / (odds + 2), 2, rng.integers(0, 2, len(obs)))

    return walk


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("protocol", USUAL_EPISODES)
def test_a_policy_and_the_same_as_a_function_get_the_same_rows(protocol):
    ours, theirs = (score(a, WORLDS, protocol, 120) for a in (policy_of(Walker()), walker()))
    error = 4 * np.sqrt(2 * 0.25 / 120)  # four deviations of a difference between two shares
    for one, other, world in zip(ours, theirs, WORLDS, strict=True):
        limit = world.free.sum() + 3 * one["horizon"] if protocol == "search" else one["horizon"]
        assert list(one) == list(other)
        for name, value in one.items():
            if name in ("frozen_success", "frozen_return", "frozen_efficiency", "frozen_length"):
                scale = limit if name == "frozen_length" else 1
                assert other[name] == pytest.approx(value, abs=error * scale)
            elif name not in ("frozen_first_success", "frozen_success_curve"):
                assert other[name] == value
    assert ours[0]["frozen_success"] > 0.2 and 0 < ours[1]["frozen_efficiency"] < 0.9
    assert (ours[2]["frozen_success"], ours[2]["frozen_length"]) == (0, limit)
    assert len(ours[0].get("frozen_success_curve", ())) == 100 * (protocol == "consecutive")


@pytest.mark.parametrize("options", [{}, {"actions": "fourway", "start": "random"}])
def test_the_optimal_agent_has_efficiency_1(options):
    ring = drawn("@.... .###. .###. ....G", "klein")
    rows = score("optimal", [FAR, ring], episodes=20, **options)
    assert [(row["frozen_success"], row["frozen_efficiency"]) for row in rows] == [(1, 1)] * 2
    assert [(row["base"], row["betti_1"]) for row in rows] == [("square", 0), ("klein", 2)]
    assert (rows[0]["shortest_actions"], rows[0]["chambers"]) == (6, 0)


def test_efficiency_is_the_shortest_route_over_the_steps_taken():
    clock = np.zeros(3, int)

    def dawdler(obs, first):
        clock[:] = np.where(first, 0, clock + 1)
        return np.where(clock < 3, 0, 3)  # bumps up three times, and then goes right

    near, far, _ = score(dawdler, WORLDS, episodes=1, actions="fourway")
    assert (near["frozen_length"], near["frozen_efficiency"]) == (5, 2 / 5)
    assert far["frozen_efficiency"] == 0


def test_a_function_gets_at_most_its_lanes_and_is_told_of_each_episode():
    calls = []

    def spin(obs, first):
        calls.append(first)
        assert isinstance(obs, np.ndarray) and obs.shape == (1, 7, 7)
        return [LEFT]

    for protocol in "independent", "consecutive":
        calls.clear()
        score(spin, [NEAR], protocol, episodes=3, lanes=1)
        assert np.flatnonzero(calls).tolist() == [0, 8, 16] and len(calls) == 24


class Patient(nn.Module):
    """It turns on the spot for its first 20 steps, and then walks."""

    def blank_memory(self, lanes):
        return jnp.zeros(lanes)

    @nn.compact
    def __call__(self, steps, obs):
        scores, value = Walker()(obs)
        return steps + 1, scores.at[:, LEFT].add(jnp.where(steps < 20, 99.0, 0)), value


def test_a_recurrent_policy_keeps_its_memory_only_through_consecutive_episodes():
    (apart,), (lasting,) = (
        score(policy_of(Patient()), [NEAR], name, 30) for name in ("independent", "consecutive")
    )
    curve = lasting["frozen_success_curve"]
    assert apart["frozen_success"] == 0 and curve[:2] == [0, 0]  # 8 steps each
    assert curve.index(1) + 1 == lasting["frozen_first_success"]
    assert np.mean(curve) == pytest.approx(lasting["frozen_success"], abs=1e-6)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n: np.full(n, 3), "wrong returned the action 3 for lane 0; .* from 0 to 2"),
        (lambda n: np.full(n, -1), "wrong returned the action -1"),
        (lambda n: np.zeros((n, 1), int), r"wrong must .* shape \(360,\).* shape \(360, 1\)"),
        (lambda n: np.zeros(n), "wrong must return integers.*got float64"),
        (lambda n: None, "wrong must return integers"),
        (lambda n: [[0], 1], "wrong must return a NumPy array"),
    ],
)
def test_a_bad_answer_of_a_function_is_refused_by_name(answer, message):
    def wrong(obs, first):
        return answer(len(first))

    with pytest.raises(ValueError, match=message):
        score(wrong, WORLDS, episodes=120)


def test_an_exception_in_a_function_loses_no_finished_world(tmp_path):
    calls, fails_at = [], 10  # the horizons are 8, 14 and 20

    def fragile(obs, first):
        calls.append(None)
        if len(calls) == fails_at:
            raise RuntimeError("out of credit")
        return np.full(len(first), FORWARD if fails_at else LEFT)

    for out in None, tmp_path:
        calls.clear()
        with pytest.raises(RuntimeError, match="out of credit") as raised:
            score(fragile, WORLDS, episodes=20, out=out, record=bool(out))
        (near,) = raised.value.finished_rows
        assert near["frozen_success"] > 0 and "1 of 3 worlds" in raised.value.__notes__[0]
    fails_at = 0
    rows = score(fragile, WORLDS, episodes=20, out=tmp_path, record=True)
    assert rows[0] == near and rows[1]["frozen_success"] == 0
    with np.load(tmp_path / "episodes.npz") as steps:
        worlds = steps["episode_worlds"].repeat(steps["episode_lengths"])
        np.testing.assert_array_equal(steps["actions"], np.where(worlds == 0, FORWARD, LEFT))

    # Nothing tells whether a function's weights have changed, so a finished run is played again.
    former = report([tmp_path], tmp_path)
    assert score(fragile, WORLDS, episodes=20, out=tmp_path, record=True)[0]["frozen_solved"] == 0
    assert report([tmp_path / "earlier/1"]) == former and not (tmp_path / "report.md").exists()
    assert table(tmp_path / "earlier/1/results.csv")[0]["frozen_solved"] == "1"


def test_a_method_is_recorded_and_reported_beside_a_function(tmp_path):
    how = {"protocol": "consecutive", "episodes": 5}
    rows = score("frontier", WORLDS, out=tmp_path / "a", record=True, **how)
    assert rows == score("frontier", WORLDS, **how)  # the host's loop, and the device's
    assert [row["frozen_solved"] for row in rows] == [1, 1, 0]
    with np.load(tmp_path / "a/episodes.npz") as steps:
        ends = np.flatnonzero(steps["terminations"] | steps["truncations"])
        np.testing.assert_array_equal(ends, np.cumsum(steps["episode_lengths"]) - 1)
        moved = (steps["positions"] != steps["next_positions"]).any(axis=1)
        assert len(ends) == 15 and (steps["actions"][moved] == FORWARD).all()
    score(walker(), WORLDS, out=tmp_path / "b", **how)
    settings = json.loads((tmp_path / "b/run.json").read_text())
    assert (settings["benchmark"], settings["protocol"]) == ("eval", "consecutive")
    text = report([tmp_path / "a", tmp_path / "b"])
    assert "frontier, consecutive" in text and "walk, consecutive" in text


def test_a_search_lets_a_map_find_what_an_episode_is_too_short_for():
    (row,) = score("frontier", [room((6, 6), horizon=8)], "search")
    assert row["frozen_success"] == 1 and 8 < row["frozen_length"] <= 49 + 3 * 8


NETWORKS = """
import flax.linen as nn
import numpy as np

class Wide(nn.Module):
    sizes: tuple = (2,)

    @nn.compact
    def __call__(self, obs):
        hidden = nn.Dense(self.sizes[0])(obs["patch"].reshape(len(obs["patch"]), -1) / 9)
        return nn.Dense(3)(hidden), nn.Dense(1)(hidden)

def spin(obs, first):
    return np.zeros(len(first), int)
"""


def test_the_commands_find_a_users_network_and_agent_by_import(tmp_path, monkeypatch, capsys):
    def command(line):
        monkeypatch.setattr(sys, "argv", ["topojax", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code or 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "wide_networks.py").write_text(NETWORKS)
    topojax.Bank([NEAR]).save("near.bank")
    module = importlib.import_module("wide_networks").Wide((5,))
    policy = policy_of(module, obs_mode="dict", view_radius=1)
    with monkeypatch.context() as patch:
        patch.setattr(type(module), "__module__", "__main__")  # as in the script that trained it
        save_policy("wide", policy)
    worlds = "--import wide_networks.py --test near.bank --eval-episodes 2"
    assert command(f"transfer --method wide {worlds} --out a") == 0
    assert command("eval spin --import wide_networks.py --bank near.bank --episodes 1") == 0
    assert [row["frozen_length"] for row in table(tmp_path / "runs/eval-1/results.csv")] == ["8.0"]
    rows = transfer(policy, test=[NEAR], eval_episodes=2, out="b")
    assert table(tmp_path / "a/results.csv") == table(tmp_path / "b/results.csv") and len(rows) == 1
    assert command("eval spin --bank near.bank") == 2
    assert "no policy at spin" in capsys.readouterr().err


def test_a_plain_subclass_of_policy_acts_by_its_own_code_and_gets_no_rows_of_its_base(tmp_path):
    class Spinning(Policy):
        def act(self, key, memory, obs, done):
            return memory, jnp.full(len(done), LEFT)

    base = policy_of(Walker())
    assert score(base, WORLDS, episodes=120, out=tmp_path)[0]["frozen_success"] > 0
    own = Spinning(base.network, base.weights)
    assert [row["frozen_success"] for row in score(own, WORLDS, episodes=120)] == [0, 0, 0]
    with pytest.raises(ValueError, match="method was 'Walker', now 'Spinning'"):
        score(own, WORLDS, episodes=120, out=tmp_path)


def test_a_broken_method_or_policy_is_refused_and_gets_no_score():
    class OffByFour(Method):
        def act(self, memory, percept, draw):
            return memory, (draw * 3).astype(int) + 4

    with pytest.raises(ValueError, match="not from 0 to 2"):
        score(OffByFour(rollout=2), [NEAR], episodes=1)
    policy = policy_of(Walker())
    with pytest.raises(ValueError, match="bias is not finite"):
        score(Policy(policy.network, jax.tree.map(lambda w: w * np.nan, policy.weights)), [NEAR])
    with pytest.raises(ValueError, match=r"PPO\(env, module=module\).network"):
        Policy(Walker(), policy.weights)


def test_a_repeat_draws_the_pictures_that_a_kill_left_out(tmp_path):
    rows = score("optimal", [NEAR], episodes=2, out=tmp_path, reward_mode="coverage")
    assert (rows[0]["frozen_success"], rows[0]["frozen_efficiency"]) == (1, None)
    (tmp_path / "policy.gif").unlink()
    assert score("optimal", [NEAR], episodes=2, out=tmp_path, reward_mode="coverage") == rows
    assert (tmp_path / "policy.gif").exists()


def test_levels_get_one_row():
    sampler = levels.sampler("maze", size=7)
    (row,) = score(lambda obs, first: first * 0, sampler, episodes=3, lanes=2, max_steps=4)
    assert (row["unit"], row["frozen_success"], row["frozen_length"]) == ("levels", 0, 4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"agent": "frontir"}, "did you mean 'frontier'"),
        ({"agent": 7}, "an agent is a Policy"),
        ({"agent": "guided"}, "must first be trained"),
        ({"protocol": "serch"}, "did you mean 'search'"),
        ({"protocol": "search", "max_steps": 9}, "leave out max_steps"),
        ({"world_weights": [1]}, "world_weights cannot apply"),
        ({"worlds": "TopoJAX/Maze-50-v0", "seeds": 3}, "a list or a range"),
        ({"lanes": 0}, "lanes must be"),
        ({"record": True, "out": None}, "give a folder as out"),
        ({"view_radius": 2}, "Frontier needs view_radius=3"),
        ({"size": 9}, "already chosen, so size cannot apply"),
        ({"worlds": "TopoJAX/Retina-v0"}, "needs numbered worlds"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, given, message):
    with pytest.raises(ValueError, match=message):
        score(**{"agent": "frontier", "worlds": split_of([NEAR]), "out": tmp_path} | given)
    assert not list(tmp_path.iterdir())
