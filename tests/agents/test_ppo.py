import jax
import numpy as np
import pytest

import topojax
from tests.agents.toys import Cue
from topojax.agents import PPO, PPOConfig, visible_codes
from topojax.worlds.codes import Seen


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "corridor.txt"
    path.write_text("#####\n#.@G#\n#####\n")
    return topojax.make(str(path), max_steps=3)


@pytest.fixture(scope="module", params=["mlp", "gru"])
def assessed(request, corridor):
    """A rollout, its batch, its replay, and the values of its final observations."""
    env, params = corridor
    config = PPOConfig(lanes=16, rollout=8, network=request.param, discount=0.9, gae_lambda=0)
    ppo = PPO(env, config)

    @jax.jit
    def run(key):
        state = ppo.start(key, params)
        weights = jax.tree.map(lambda leaf: 3 * leaf, state.weights)
        lanes, rollout = ppo.roll_out(key, weights, state.lanes, params)
        policy, value = ppo.network.unroll(weights, state.lanes.memory, rollout.obs, rollout.done)
        final = jax.vmap(lambda seen: ppo.network.step(weights, *seen)[2])(rollout.final)
        replay = policy.log_prob(rollout.action), value
        return rollout, ppo.assess(weights, rollout, lanes), replay, final

    return jax.device_get(run(jax.random.key(0)))


def test_a_time_out_is_bootstrapped_from_final_obs_and_a_goal_is_not(assessed):
    rollout, batch, _, final = assessed
    timed_out, won = rollout.truncated, rollout.done & ~rollout.truncated
    np.testing.assert_allclose(batch.target[timed_out], 0.9 * final[timed_out], atol=1e-5)
    np.testing.assert_allclose(batch.target[won], 1, atol=1e-5)
    # Neither zero nor the next episode's first value would have passed.
    assert won.any() and np.abs(final[timed_out]).max() > 0.01
    assert np.abs(final[:-1] - rollout.value[1:])[timed_out[:-1]].max() > 0.01
    going_on = ~rollout.done[:-1]
    np.testing.assert_allclose(final[:-1][going_on], rollout.value[1:][going_on], atol=1e-5)


def test_the_update_sees_the_policy_that_acted(assessed):
    rollout, _, (log_prob, value), _ = assessed
    np.testing.assert_allclose(log_prob, rollout.log_prob, atol=1e-5)
    np.testing.assert_allclose(value, rollout.value, atol=1e-5)


def test_only_codes_that_can_be_seen_get_a_plane(corridor):
    assert visible_codes(*corridor) == (Seen.WALL, Seen.GOAL, Seen.UNSEEN)


def test_an_environment_without_auto_reset_is_refused():
    with pytest.raises(ValueError, match="autoreset"):
        PPO(topojax.make("TopoJAX/Curriculum-v0", autoreset=False)[0])


def test_seeds_under_vmap_are_the_runs_alone_and_each_gru_learns_to_remember():
    config = PPOConfig(
        steps=20_000,
        lanes=32,
        rollout=8,
        minibatches=2,
        width=16,
        network="gru",
        learning_rate=0.02,
    )
    train, keys = PPO(Cue(), config).train, jax.random.split(jax.random.key(0), 3)
    _, together = jax.device_get(jax.jit(jax.vmap(train, (0, None)))(keys, None))
    _, alone = jax.device_get(jax.jit(train)(keys[1], None))
    for name in alone:
        np.testing.assert_allclose(together[name][1, :10], alone[name][:10], rtol=1e-3, atol=1e-5)
    assert not np.array_equal(together["success"][0, :10], together["success"][1, :10])
    # Without memory, half is the best there is.
    assert (together["success"][:, -5:].sum(1) / together["episodes"][:, -5:].sum(1) > 0.95).all()
