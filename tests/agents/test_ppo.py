import dataclasses

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.agents.toys import Cue
from topojax import ArraySpec, TimeStep
from topojax.agents import (
    PPO,
    ICMBonus,
    LearntBonus,
    PPOConfig,
    RNDBonus,
    Transitions,
    visible_codes,
)
from topojax.agents.config import REAL_FIELDS
from topojax.agents.encoding import fields_of
from topojax.agents.networks import ActorCritic
from topojax.agents.ppo import bootstrapped
from topojax.worlds.codes import Seen

SMALL = PPOConfig(lanes=4, rollout=6, minibatches=2, width=4, depth=1, gae_lambda=0)


class Clock(topojax.Environment):
    """It shows its steps, and pays 1 for each. Action 1 may end the second; time, the third."""

    stops: bool = False
    observation_spec = ArraySpec((), np.int32, 0, 3)
    action_spec = ArraySpec((), np.int32, 0, 1)

    def reset(self, key, params):
        return jnp.int32(0), TimeStep.of(jnp.int32(0))

    def step(self, key, state, action, params):
        stopped = self.stops & (state == 1) & (action == 1)
        return state + 1, TimeStep.of(state + 1, 1.0, stopped, state == 2)


@pytest.fixture(scope="module")
def corridor():
    return topojax.make(topojax.World.from_text("#####\n#.@G#\n#####"), max_steps=3)


@pytest.fixture(scope="module", params=["mlp", "gru"])
def played(request):
    """A rollout, its batch, its replay, and the values of its final observations."""
    ppo = PPO(Clock(stops=True), PPOConfig(lanes=16, rollout=8, network=request.param))
    network = ppo.network

    @jax.jit
    def run(key):
        state = ppo.start(key, None)
        weights = jax.tree.map(lambda leaf: 6 * leaf, state.weights)
        lanes, rollout = ppo.roll_out(key, weights, state.lanes, None)
        _, outputs = network.run(weights, state.lanes.memory, rollout.obs, rollout.done)
        final = jax.vmap(lambda seen: network.step(weights, *seen)[2])(rollout.final)
        replay = outputs.policy.log_prob(rollout.action), outputs.value
        return rollout, bootstrapped(network, weights, rollout, lanes), replay, final

    return jax.device_get(run(jax.random.key(0)))


def test_a_time_out_is_bootstrapped_from_final_obs_and_a_goal_is_not(played):
    rollout, batch, _, final = played
    timed_out, won = rollout.truncated, rollout.done & ~rollout.truncated
    np.testing.assert_allclose(batch.next_value, np.where(won, 0, final), atol=1e-5)
    # Neither zero nor the next episode's first value would have passed.
    assert np.abs(final[won]).max() > 0.01 and np.abs(final[timed_out]).max() > 0.01
    assert np.abs(final[:-1] - rollout.value[1:])[timed_out[:-1]].max() > 0.01
    going_on = ~rollout.done[:-1]
    np.testing.assert_allclose(final[:-1][going_on], rollout.value[1:][going_on], atol=1e-5)


def test_the_update_sees_the_policy_that_acted(played):
    rollout, _, (log_prob, value), _ = played
    np.testing.assert_allclose(log_prob, rollout.log_prob, atol=1e-5)
    np.testing.assert_allclose(value, rollout.value, atol=1e-5)


def test_only_codes_that_can_be_seen_get_a_plane(corridor):
    assert visible_codes(*corridor) == (Seen.WALL, Seen.GOAL, Seen.UNSEEN)


def test_an_environment_without_auto_reset_is_refused():
    with pytest.raises(ValueError, match="autoreset"):
        PPO(topojax.make("TopoJAX/Curriculum-v0", autoreset=False)[0])


def test_mapped_seeds_and_hyperparameters_are_the_runs_alone_and_each_gru_learns_to_remember():
    shape = {"steps": 10_000, "lanes": 32, "rollout": 8, "minibatches": 2, "width": 16}
    config = PPOConfig(**shape, network="gru", learning_rate=0.02)

    def train(key, factor):
        scaled = {name: factor * getattr(config, name) for name in REAL_FIELDS}
        return PPO(Cue(), dataclasses.replace(config, **scaled)).train(key, None)[1]

    keys, factors = jax.random.split(jax.random.key(0), 3), np.float32([1, 0.875, 1])
    together = jax.device_get(jax.jit(jax.vmap(train))(keys, factors))
    alone = jax.device_get(jax.jit(train, static_argnums=1)(keys[1], 0.875))
    for name in alone:
        np.testing.assert_allclose(together[name][1, :10], alone[name][:10], rtol=1e-3, atol=1e-5)
    assert not np.array_equal(together["success"][0, :10], together["success"][2, :10])
    # Without memory, half is the best there is.
    assert (together["success"][:, -5:].sum(1) / together["episodes"][:, -5:].sum(1) > 0.95).all()


class Lateness(LearntBonus):
    """It pays what the clock shows after each step, and counts its rollouts."""

    def init(self, key, example):
        return jnp.int32(0)

    def update(self, state, transitions, axis):
        return state + 1, transitions.next_obs


def test_a_bonus_sees_final_obs_and_enters_the_advantage_but_not_the_return():
    def first_iteration(weight):
        ppo = PPO(Clock(), SMALL, bonus=Lateness(weight))
        state, metrics = ppo.iterate(ppo.start(jax.random.key(0), None), None, per_step=True)
        return state.bonus_state, metrics

    calls, metrics = jax.device_get(jax.jit(jax.vmap(first_iteration))(np.float32([0, 0.5])))
    without, paid = metrics["step_advantages"]
    np.testing.assert_allclose((paid - without).T, [[0.5, 1, 1.5] * 2] * 4, atol=1e-5)
    assert metrics["bonus"].tolist() == [0, 1] and calls.tolist() == [1, 1]
    assert (metrics["return"] / metrics["episodes"]).tolist() == [3, 3]


def test_two_halves_of_the_lanes_learn_the_bonus_and_the_policy_that_the_whole_does():
    ppo = PPO(Clock(stops=True), dataclasses.replace(SMALL, network="gru"), bonus=RNDBonus(width=4))
    start = jax.device_get(jax.jit(ppo.start)(jax.random.key(0), None))

    def iterate(start, lanes):
        state, metrics = ppo.iterate(start._replace(lanes=lanes), None, "devices")
        return state._replace(lanes=None), metrics

    def over(devices):
        lanes = jax.tree.map(lambda a: np.reshape(a, (devices, -1, *a.shape[1:])), start.lanes)
        mapped = jax.vmap(iterate, (None, 0), axis_name="devices")
        return jax.device_get(jax.jit(mapped)(start, lanes))

    whole = jax.tree.map(lambda leaf: leaf.repeat(2, axis=0), over(1))
    chex.assert_trees_all_close(over(2), whole, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "actions"),
    [
        (RNDBonus, ArraySpec((), np.int32, 0, 2)),
        (ICMBonus, ArraySpec((), np.int32, 0, 2)),
        (ICMBonus, ArraySpec((2,), np.float32, -1, 1)),
    ],
)
def test_the_bonus_fades_on_what_is_familiar(kind, actions):
    spec = {"view": ArraySpec((7, 7), np.uint8, 0, 1), "at": ArraySpec((2,), np.float32, 0, 1)}
    bonus, network = (
        kind(learning_rate=3e-3, minibatches=2),
        ActorCritic(fields_of(spec), actions),
    )

    def scene(seed):
        rng, live = np.random.default_rng(seed), np.ones((4, 4), bool)
        before, after = (
            {"view": rng.integers(0, 2, (4, 4, 7, 7), np.uint8), "at": rng.random((4, 4, 2), "f")}
            for _ in range(2)
        )
        action = rng.integers(0, 2, (4, 4, *actions.shape)).astype(actions.dtype)
        return Transitions(before, action, after, live, network)

    update, familiar = jax.jit(bonus.update), scene(0)
    state = jax.jit(bonus.init)(jax.random.key(0), familiar)
    for _ in range(150):
        state, worn = update(state, familiar, None)
    assert 0 < 10 * np.mean(worn) < np.mean(update(state, scene(1), None)[1])


class Unreduced(LearntBonus):
    def surprise(self, transitions):
        return (nn.Dense(2)(transitions.features),) * 2


class Summed(Lateness):
    def update(self, state, transitions, axis):
        return state, transitions.next_obs.sum(axis=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RNDBonus, "bonus must be a LearntBonus, such as RNDBonus"),
        (lambda: RNDBonus(weight=-1), "weight must be a number of at least 0"),
        (lambda: ICMBonus(embedding=0), "embedding must be an integer"),
        (Unreduced, r"must return \(surprise, loss\), each .* gave .*float32\[1, 1, 2\]"),
        (Summed, r"Summed.update must return .* \(6, 4\); got shape \(4,\)"),
    ],
)
def test_a_bad_bonus_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(PPO(Clock(), SMALL, bonus=make()).train, jax.random.key(0), None)
