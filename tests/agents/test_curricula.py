"""What the curricula store, and how they score it."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import topojax
from topojax import levels
from topojax.agents import PPO, PPOConfig
from topojax.agents.curriculum import Store, _scored, with_curriculum
from topojax.training import Learnability, Replay
from topojax.training.sharded import Sharded

LENGTH = 10  # of every episode: longer than a round, and no multiple of a rollout


def worth(level):
    return 100.0 * (1 + level.goal[..., 0] + 5 * level.goal[..., 1])


def late_payer():
    """A curriculum whose levels pay their `worth` in an episode's last step, and nothing before."""
    env, params = topojax.make(
        levels.sampler("scatter", size=5, n_obstacles=0),
        max_steps=LENGTH,
        reward_mode="none",
        reward_fn=lambda _, __, after, *___: worth(after.level) * (after.steps == LENGTH),
    )
    shape = {"lanes": 8, "rollout": 4, "minibatches": 1, "width": 4, "depth": 1}
    config = PPOConfig(**shape, learning_rate=1e-20, gae_lambda=0)
    replay = Replay(capacity=16, round=2, edited=0)
    return with_curriculum(PPO(env, config), replay, params), params


def test_a_level_is_scored_by_whole_episodes_even_if_they_outlast_a_round():
    curriculum, params = late_payer()

    @jax.jit
    def store_after_run(key):
        first = curriculum.start(key, params)
        return jax.lax.scan(lambda s, _: curriculum.iterate(s, params), first, length=40)[0].store

    store = jax.device_get(store_after_run(jax.random.key(0)))
    # Values are about zero, so the only advantage is the payment. A score is `round` × the mean.
    np.testing.assert_allclose(store.scores, 2 * worth(store.levels) / LENGTH, atol=0.5)
    assert len(set(worth(store.levels))) > 2 and (store.slots >= 0).any()


def test_learnability_replays_the_worlds_that_are_won_only_sometimes():
    # In its one step, a random four-way agent wins always, once in four, and never.
    maps = "###\n@G#\n###", "...\n@G.\n...", "...\n@.G\n..."
    bank = topojax.Bank([topojax.World.from_text(text) for text in maps])
    env, params = topojax.make(bank, actions="fourway", obs_mode="local", max_steps=1)

    @dataclasses.dataclass(frozen=True)
    class SureInTheFirst(topojax.Wrapper):
        def step(self, key, state, action, params):
            action = jax.numpy.where(state.world == 0, topojax.MOVE_RIGHT, action)
            return self.env.step(key, state, action, params)

    shape = {"lanes": 96, "rollout": 8, "minibatches": 1, "width": 4, "depth": 1}
    ppo = PPO(SureInTheFirst(env), PPOConfig(**shape, steps=96 * 8 * 40, learning_rate=1e-20))
    curriculum = with_curriculum(ppo, Learnability(capacity=2000, round=1), params)
    state, metrics = jax.device_get(jax.jit(curriculum.train)(jax.random.key(0), params))
    store = state.store
    assert set(store.levels[store.scores > 0]) == {1}
    assert (store.following == 1).mean() == pytest.approx(1 / 2 + 1 / 6, abs=0.15)
    assert store.earned[store.playing == 1].max() <= 4 * 4 / (8 * 7) + 1e-6
    # The logged success is that of worlds drawn evenly: (1 + 1/4 + 0) / 3.
    success = metrics["success"][10:].sum() / metrics["episodes"][10:].sum()
    assert success == pytest.approx(5 / 12, abs=0.05)


def test_the_store_rescores_the_stays_that_ended_and_keeps_the_best():
    store = Store(
        levels=np.int32([10, 11, 12]),
        scores=np.float32([5, 4, -np.inf]),
        played_at=np.int32([1, 1, 0]),
        playing=np.int32([10, 20, 10, 21, 10, 22]),
        slots=np.int32([0, -1, 0, -1, 0, -1]),
        following=np.int32([11, 30, 31, 10, 32, 11]),
        following_slots=np.int32([1, -1, -1, 0, -1, 1]),
        gains=None,
        ended=np.array([True, True, True, True, False, False]),
        earned=np.float32([1, 6, 3, 1, 9, 9]),
        facts=None,
    )
    found = [part.tolist() for part in jax.jit(_scored)(store, 7)[:5]]
    assert found[:3] == [[20, 11, 10], [6, 4, 2], [7, 1, 7]]
    assert found[3:] == [[11, 30, 31, 10, 10, 22], [1, -1, -1, 2, 2, -1]]


def test_the_store_is_scored_without_a_scatter_whose_order_could_differ_between_devices():
    curriculum, params = late_payer()
    store = jax.eval_shape(curriculum.start, jax.random.key(0), params).store
    program = str(jax.make_jaxpr(_scored)(store, 1))
    scatters = re.findall(r"= (scatter[\w-]*)\[.*?unique_indices=(\w+)", program, re.DOTALL)
    assert scatters and [name for name, unique in scatters if unique != "True"] == []


def compare_stores():
    """Run in a process that has two devices."""
    stores = []
    for devices in 1, 2:
        sharded = Sharded(*late_payer(), [{"seed": 0}], devices)
        iterate = sharded.compile(state := sharded.start())
        for _ in range(40):
            state, _ = jax.block_until_ready(iterate(state))  # one at a time, as `train` does
        stores.append(jax.tree.leaves(state.store))
    for alone, shared in zip(*stores, strict=True):
        first, second = (np.asarray(shard.data) for shard in shared.addressable_shards)
        np.testing.assert_array_equal(first, second)
        np.testing.assert_allclose(first, alone, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_two_devices_each_hold_the_store_that_one_device_makes():
    subprocess.run(
        [sys.executable, "-c", "import tests.agents.test_curricula as t; t.compare_stores()"],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        cwd=Path(__file__).parents[2],
        check=True,
    )
