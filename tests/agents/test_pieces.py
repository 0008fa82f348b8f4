import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from topojax import ArraySpec
from topojax.agents import PPOConfig
from topojax.agents.advantages import estimate_advantages, timeout_values
from topojax.agents.distributions import Categorical, Gaussian, draws_for, lane_keys, to_env_action
from topojax.agents.encoding import Planes, encode
from topojax.agents.networks import Outputs
from topojax.agents.update import Batch, ppo_loss
from topojax.runs.devices import join_processes, lane_mesh

DRAWS = 20_000


def test_advantages_are_discounted_sums_of_errors_within_an_episode():
    rng = np.random.default_rng(0)
    reward, value, after = rng.normal(size=(3, 9, 5)).astype(np.float32)
    done, expected = rng.random((9, 5)) < 0.3, np.zeros((9, 5))
    for start, lane in np.ndindex(9, 5):
        for t in range(start, 9):
            error = reward[t, lane] + 0.9 * after[t, lane] - value[t, lane]
            expected[start, lane] += (0.9 * 0.7) ** (t - start) * error
            if done[t, lane]:
                break
    found = jax.jit(estimate_advantages)(reward, value, after, done, 0.9, 0.7)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_every_time_out_is_valued_however_many_a_lane_has():
    truncated = np.random.default_rng(0).random((12, 6)) < 0.3
    truncated[:, 0], truncated[:, 1] = True, False
    finals = np.arange(1, 73, dtype=np.float32).reshape(12, 6)
    found = jax.jit(timeout_values, static_argnums=0)(jnp.square, finals, truncated)
    np.testing.assert_array_equal(found, finals**2 * truncated)


def test_categorical_draws_follow_their_probabilities():
    odds = np.array([0.1, 0.6, 0.05, 0.25], np.float32)

    @jax.jit
    def draw(key):
        policy = Categorical(jnp.tile(np.log(odds), (DRAWS, 1)))
        spec = ArraySpec((), np.int32, 0, 3)
        action = policy.chosen_by(draws_for(spec, lane_keys(key, jnp.arange(DRAWS))))
        return action, policy.log_prob(action), policy.entropy()

    action, log_prob, entropy = jax.device_get(draw(jax.random.key(0)))
    np.testing.assert_allclose(np.bincount(action) / DRAWS, odds, atol=0.012)
    np.testing.assert_allclose(log_prob, np.log(odds)[action])
    np.testing.assert_allclose(entropy, stats.entropy(odds), rtol=1e-5)


def test_gaussian_draws_and_densities_are_normal():
    normal = stats.norm([0.5, -1], [0.3, 2])

    @jax.jit
    def draw(key):
        policy = Gaussian(*(jnp.tile(x, (DRAWS, 1)) for x in (normal.mean(), np.log(normal.std()))))
        spec = ArraySpec((2,), np.float32, -1, 1)
        action = policy.chosen_by(draws_for(spec, lane_keys(key, jnp.arange(DRAWS))))
        return action, policy.log_prob(action), policy.entropy()

    action, log_prob, entropy = jax.device_get(draw(jax.random.key(0)))
    assert stats.kstest(normal.cdf(action).ravel(), "uniform").pvalue > 0.01
    np.testing.assert_allclose(log_prob, normal.logpdf(action).sum(-1), atol=1e-4)
    np.testing.assert_allclose(entropy, normal.entropy().sum(), rtol=1e-5)


def test_real_actions_are_stretched_and_clipped_to_their_bounds():
    spec = ArraySpec((2,), np.float32, (0, -4), (1, 4))
    found = to_env_action(jnp.array([[0.0, 0.5], [-3.0, 3.0]]), spec)
    np.testing.assert_array_equal(found, [[0.5, 2], [0, 4]])


def test_codes_become_planes_and_amounts_are_scaled_by_their_bounds():
    def encoded(values, *spec, planes=(), **more):
        array = np.array([values], spec[1])
        return encode(array, ArraySpec(*spec, **more), Planes(*planes))[0].tolist()

    assert encoded([4, 0, 1], (3,), np.uint8, 0, 9, planes=[(1, 4)]) == [[0, 0, 1], [1, 0, 0]]
    assert encoded([4, 2], (2,), np.float32, 0, (4, 8)) == [[1, -0.5]]
    assert encoded([[255, 0]], (1, 2), np.uint8, 0, 255, magnitudes=True) == [[1, 0]]
    assert encoded([7, -3], (2,), np.int32, -(2**31), 2**31 - 1, magnitudes=True) == [[7, -3]]
    with pytest.raises(ValueError, match="magnitudes=True"):
        encoded([7], (1,), np.int32, 0, 10**6)


def test_a_policy_tells_a_code_that_it_has_no_plane_for_from_floor():
    found = encode(np.uint8([[8, 0, 1]]), ArraySpec((3,), np.uint8, 0, 9), Planes((1, 4), True))
    assert found[0].tolist() == [[0.5, 0, 1], [0.5, 0, 0]]


@pytest.mark.parametrize(
    ("ratio", "advantage", "gain"), [(2, 1, 1.2), (2, -1, -2), (0.5, 1, 0.5), (0.5, -1, -0.8)]
)
def test_the_loss_takes_the_worse_of_the_clipped_and_plain_gains(ratio, advantage, gain):
    one = np.ones(1, np.float32)
    batch = Batch(None, np.zeros(1, int), math.log(0.5 / ratio) * one, *[None] * 5)
    outputs = Outputs(Categorical(np.log(np.float32([[0.5, 0.5]]))), 3 * one)
    loss, _ = jax.jit(ppo_loss, static_argnums=4)(outputs, batch, advantage * one, one, PPOConfig())
    assert float(loss[0]) == pytest.approx(0.5 * 2 - gain - 0.03 * math.log(2), abs=1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": 0}, "steps must be an integer of at least 1"),
        ({"steps": 10**18}, "use fewer steps"),
        ({"network": "lstm"}, "unknown network 'lstm'"),
        ({"discount": 1.5}, "discount must be a number from 0 to 1"),
        ({"learning_rate": math.nan}, "learning_rate must be a positive number"),
        ({"clip": np.array(-1.0)}, "clip must be a positive number"),
        ({"minibatches": 5}, "rollout must be a multiple of minibatches"),
        ({"network": "gru", "lanes": 12}, "lanes must be a multiple of minibatches"),
    ],
)
def test_a_bad_hyperparameter_is_named(fields, message):
    with pytest.raises(ValueError, match=message):
        PPOConfig(**fields)


def test_a_traced_hyperparameter_must_be_one_real_number():
    with pytest.raises(ValueError, match=r"clip must be one real number, got float32\[2\]"):
        jax.eval_shape(lambda clip: PPOConfig(clip=clip).clip, np.ones(2, np.float32))
    with pytest.raises(ValueError, match="lanes must be an integer"):
        jax.eval_shape(lambda lanes: PPOConfig(lanes=lanes).lanes, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("127.0.0.1:7700", None, None), "also needs --num-processes and --process-id"),
        (("127.0.0.1", 2, 0), "must be HOST:PORT"),
        (("127.0.0.1:7700", 2, 2), "process id must be an integer from 0 to 1"),
    ],
)
def test_a_bad_cluster_is_refused_before_any_connection(arguments, message, monkeypatch):
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("connected"))
    with pytest.raises(ValueError, match=message):
        join_processes(*arguments)


def test_more_devices_than_there_are_is_refused():
    with pytest.raises(ValueError, match="JAX_NUM_CPU_DEVICES=999"):
        lane_mesh(999)
