import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium_retinatask import RetinaEnvV0
from gymnasium_retinatask import RetinaPatterns as OraclePatterns
from scipy.stats import chisquare

from tests.tasks.lanes import key, play, play_lanes
from topojax import make
from topojax.tasks.retina import RetinaPatterns, score_outputs, score_population

ID = "TopoJAX/Retina-v0"
TRUTH = np.array([OraclePatterns.get_labels(p) for p in range(256)], np.float32)
both_rewards = pytest.mark.parametrize("reward_type", ["paper", "simple"])


def assert_step_equals(ts, oracle_step):
    obs, reward, terminated, truncated, info = oracle_step
    np.testing.assert_array_equal(ts.final_obs, obs, strict=True)
    assert (ts.terminated, ts.truncated) == (terminated, truncated)
    assert ts.reward == pytest.approx(reward, rel=1e-5)
    for name, value in info.items():
        assert ts.info[name] == pytest.approx(-1 if value is None else value, rel=1e-5), name


def test_all_256_patterns_have_the_oracles_labels_and_pixels():
    for p in range(256):
        assert RetinaPatterns.get_labels(p) == OraclePatterns.get_labels(p)
        assert RetinaPatterns.is_left_valid(p) == OraclePatterns.is_left_valid(p)
        assert RetinaPatterns.is_right_valid(p) == OraclePatterns.is_right_valid(p)
        ours, theirs = (each.pattern_to_observation(p) for each in (RetinaPatterns, OraclePatterns))
        np.testing.assert_array_equal(ours, theirs, strict=True)
    census = collections.Counter(map(RetinaPatterns.get_labels, range(256)))
    assert list(census.values()) == [64] * 4
    with pytest.raises(ValueError, match="from 0 to 255"):
        RetinaPatterns.get_labels(256)


@both_rewards
def test_a_full_evaluation_equals_the_oracles(reward_type):
    options = {"mode": "full_evaluation", "reward_type": reward_type}
    actions = np.random.default_rng(0).uniform(-0.5, 1.5, (256, 2)).astype(np.float32)
    first, _, ts = play(*make(ID, **options), actions)
    oracle = RetinaEnvV0(**options)
    obs, info = oracle.reset(seed=0)
    np.testing.assert_array_equal(first.obs, obs)
    assert {name: first.info[name] for name in info} == info
    for t, action in enumerate(actions):
        assert_step_equals(jax.tree.map(lambda x, t=t: x[t], ts), oracle.step(action))
    assert ts.terminated[-1]


@both_rewards
@pytest.mark.parametrize("mode", ["single_pattern", "batch"])
def test_random_modes_equal_the_oracle_on_its_own_patterns(mode, reward_type):
    options = {"mode": mode, "batch_size": 9, "reward_type": reward_type}
    env, params = make(ID, **options, autoreset=False)
    oracle, step, rng = RetinaEnvV0(**options), jax.jit(env.step), np.random.default_rng(0)
    for seed in range(10):
        info = oracle.reset(seed=seed)[1]
        state, ts = env.reset(key(), params)
        assert ts.info["total_patterns"] == info["total_patterns"]
        while info["pattern"] is not None:
            action = rng.uniform(-0.5, 1.5, 2).astype(np.float32)
            state = state.replace(pattern=np.int32(info["pattern"]))
            state, ts = step(key(), state, action, params)
            _, reward, terminated, _, info = oracle.step(action)
            assert (ts.reward, ts.terminated) == (pytest.approx(reward, rel=1e-5), terminated)
            assert ts.info["total_error"] == pytest.approx(info["total_error"], rel=1e-5)


@pytest.mark.parametrize(
    ("reward_type", "perfect", "constant"), [("paper", 1000, 1000 / 65537), ("simple", 0, -256)]
)
def test_perfect_and_constant_answers_earn_the_known_returns(reward_type, perfect, constant):
    answers = np.stack([TRUTH, *(np.full((256, 2), value) for value in (0, 0.25, 0.7, 5))])
    expected = [perfect] + [constant] * 4
    env, params = make(ID, mode="full_evaluation", reward_type=reward_type)
    returns = play_lanes(env, params, answers)[2].reward.sum(axis=1)
    np.testing.assert_allclose(returns, expected, rtol=1e-5)
    scores = score_outputs(answers, reward_type)
    np.testing.assert_allclose(scores.fitness, expected, rtol=1e-5)
    np.testing.assert_array_equal(scores.accuracy, [1, 0.25, 0.25, 0.25, 0.25])


def test_successive_patterns_are_uniform_and_independent():
    env, params = make(ID, mode="batch", batch_size=7)
    shown = play_lanes(env, params, np.zeros((256, 200, 2)))[1].pattern
    assert chisquare(np.bincount(shown.ravel(), minlength=256)).pvalue > 1e-3
    pairs = shown[:, 1:] // 16 * 16 + shown[:, :-1] // 16
    assert chisquare(np.bincount(pairs.ravel(), minlength=256)).pvalue > 1e-3


@both_rewards
def test_a_population_scores_as_its_members_do_in_the_oracle(reward_type):
    rng = np.random.default_rng(1)
    population = {"w": rng.normal(size=(5, 8, 2)), "b": rng.normal(size=(5, 2))}
    scores = score_population(lambda net, x: x @ net["w"] + net["b"], population, reward_type)
    for member, (w, b) in enumerate(zip(population["w"], population["b"], strict=True)):
        oracle = RetinaEnvV0(mode="full_evaluation", reward_type=reward_type)
        obs, total = oracle.reset()[0], 0
        for _ in range(256):
            obs, reward, *_ = oracle.step(obs @ w + b)
            total += reward
        assert scores.fitness[member] == pytest.approx(total, rel=1e-5)


def test_a_member_that_outputs_nan_is_flagged_and_spoils_no_other():
    scores = score_population(lambda member, _: member, jnp.array([[0.5, 0.5], [jnp.nan, 0.5]]))
    assert scores.invalid_input.tolist() == [False, True]
    assert scores.total_error.tolist() == [256, 256 + 128]
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        score_population(lambda _, pixels: pixels, jnp.zeros(3))
