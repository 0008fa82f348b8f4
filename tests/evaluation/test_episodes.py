"""Evaluations score whole episodes, by what the policy was really shown."""

import dataclasses
import functools
import tracemalloc

import jax
import jax.numpy as jnp
import pytest

import topojax
from tests.suite.drawn import drawn, room
from topojax import ArraySpec, TimeStep
from topojax.agents import PPO, Policy, PPOConfig, evaluate, load_policy
from topojax.agents.guided.recipe import GuidedRecipe
from topojax.env.options import Options
from topojax.suite import score

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Clock(topojax.Environment):
    limit: int

    observation_spec = action_spec = ArraySpec((), "int32", 0, 1)

    def reset(self, key, params):
        return jnp.int32(0), TimeStep.of(jnp.int32(0))

    def step(self, key, steps, action, params):
        return steps + 1, TimeStep.of(jnp.int32(0), reward=1, truncated=steps + 1 == self.limit)


def untrained(env):
    network = PPO(env, PPOConfig(width=4)).network
    return Policy(network, jax.jit(network.start)(KEY))


def test_a_long_episode_whose_limit_is_a_field_is_scored_whole():
    found = evaluate(untrained(Clock(0)), Clock(27_000), None, KEY, episodes=2)
    assert found == {"return": 27_000, "length": 27_000}


def test_an_episode_that_never_ends_is_reported_as_cut():
    with pytest.warns(UserWarning, match="2 of 2 episodes had not ended after 100,000 steps"):
        assert evaluate(untrained(Clock(0)), Clock(0), None, KEY, episodes=2)["cut"] == 1


@pytest.mark.parametrize("mode", ["coverage", "none"])
def test_standing_on_a_goal_that_ends_nothing_is_a_success(mode):
    (row,) = score("random", [drawn("@G. ... ...")], episodes=20, reward_mode=mode, max_steps=600)
    assert (row["frozen_length"], row["frozen_success"]) == (600, 1)


def test_the_memory_of_eval_does_not_grow_with_the_steps(tmp_path, monkeypatch):
    """The lanes' states come to the host as NumPy's arrays, which Python's tracer sees."""
    monkeypatch.setattr("topojax.evaluation.pictures.save_heat_maps", lambda *_: None)
    monkeypatch.setattr("topojax.evaluation.pictures.FRAMES", 2)
    peaks, sealed = {}, [drawn("@#. ##. ..G")]
    run = functools.partial(score, untrained(topojax.make(sealed[0])[0]), sealed, episodes=1000)
    run(out=tmp_path / "compiles", lanes=1000, max_steps=16)
    for steps in 16, 336:
        tracemalloc.start()
        run(out=tmp_path / str(steps), lanes=1000, max_steps=steps)
        peaks[steps] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peaks[336] - peaks[16] < 1000 * (336 - 16)  # under a byte for each step


@dataclasses.dataclass(frozen=True)
class Blindfold(topojax.Wrapper):
    def reset(self, key, params):
        return self._blank(*self.env.reset(key, params))

    def step(self, key, state, action, params):
        return self._blank(*self.env.step(key, state, action, params))

    def _blank(self, state, ts):
        return state, ts._replace(obs=ts.obs * 0, final_obs=ts.final_obs * 0)


def test_the_pretrained_policy_sees_only_the_observation():
    """With its view it wins these episodes; see `test_guided`."""
    policy, bank = load_policy("pretrained"), topojax.build_bank("TopoJAX/Nested2-50-v0", [900])
    env, params = topojax.make(bank)
    zeros = topojax.make(bank, observation_fn=lambda state, obs, params: obs * 0)
    assert evaluate(policy, *zeros, KEY, 16)["success"] < 0.2
    assert evaluate(policy, Blindfold(env), params, KEY, 16)["success"] < 0.2


def test_a_guided_policy_refuses_an_observation_that_it_would_pass_by():
    policy, (env, _) = load_policy("pretrained"), topojax.make(room(), obs_mode="vector")
    assert policy.prepare(env).unwrapped.obs_mode == "vector"  # as when it is recorded
    flat = topojax.make(room(), observation_fn=lambda state, obs, params: obs.ravel())[0]
    for changed in Blindfold(env), flat:
        with pytest.raises(ValueError, match="would not see"):
            policy.prepare(changed)


def test_a_policy_refuses_an_environment_that_tells_it_where_the_goal_is():
    teaching = GuidedRecipe().prepare(topojax.Bank([room()]), Options(), PPOConfig())[0].env
    with pytest.raises(ValueError, match="tells it where the goal is"):
        load_policy("pretrained").prepare(teaching)
