"""A wrapper may end episodes, or hide their ends, round an environment that resets itself."""

import dataclasses
import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge
from tests.core.conformance import assert_conforms
from tests.core.test_wrappers import LEFT, RIGHT, corridor, walk
from topojax import ArraySpec, TimeStep, WrappedState
from topojax.agents import PPO, Policy, PPOConfig, evaluate
from topojax.wrappers import AutoReset, CountBonus, EpisodeStatistics, FrameStack, Trials

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Limit(topojax.Wrapper):
    """It reads the clock of the environment inside."""

    limit: int = 4

    def step(self, key, state, action, params):
        state, ts = self.env.step(key, state, action, params)
        return state, ts._replace(truncated=ts.truncated | (ts.info["steps"] >= self.limit))


@dataclasses.dataclass(frozen=True)
class Counting(topojax.Wrapper):
    """It has a clock of its own, which only its `reset` clears."""

    limit: int = 4

    def reset(self, key, params):
        state, ts = self.env.reset(key, params)
        return WrappedState(state, jnp.int32(0)), ts

    def step(self, key, state, action, params):
        inner, ts = self.env.step(key, state.inner, action, params)
        late = ts.truncated | (state.own + 1 >= self.limit)
        return WrappedState(inner, state.own + 1), ts._replace(truncated=late)


class Jitted(Limit):
    @functools.partial(jax.jit, static_argnums=0)
    def step(self, rng, state, action, params):
        state, ts = self.env.step(rng, state, action, params)
        return state, ts._replace(truncated=ts.truncated | (ts.info["steps"] >= self.limit))


class Scanning(Limit):
    def step(self, key, state, action, params):
        state, ts = jax.lax.scan(
            lambda s, _: self.env.step(key, s, action, params), state, length=1
        )
        ts = jax.tree.map(lambda leaf: leaf[0], ts)
        return state, ts._replace(truncated=ts.truncated | (ts.info["steps"] >= self.limit))


class Hiding(Counting):
    """Only its own limit ends an episode."""

    def step(self, key, state, action, params):
        inner, ts = self.env.step(key, state.inner, action, params)
        late = state.own + 1 >= self.limit
        return WrappedState(inner, state.own + 1), ts._replace(terminated=False, truncated=late)


class Clock(topojax.Environment):
    """It shows the time, and never ends."""

    observation_spec = action_spec = ArraySpec((), "int32", 0, 99)

    def reset(self, key, params):
        return jnp.int32(0), TimeStep.of(jnp.int32(0))

    def step(self, key, state, action, params):
        return state + 1, TimeStep.of(state + 1)


@pytest.mark.parametrize("wrap", [Limit, Counting, Jitted, Scanning])
def test_a_limit_of_4_begins_the_next_episode_and_keeps_the_last_observation(wrap):
    env, params = corridor()
    ts = walk(wrap(env), params, [RIGHT, RIGHT, LEFT, RIGHT] * 2 + [RIGHT] * 5)
    assert ts.final_obs[:, 0].tolist() == [2, 3, 2, 3] * 2 + [2, 3, 4, 5, 2]
    assert ts.obs[:, 0].tolist() == [2, 3, 2, 1] * 2 + [2, 3, 4, 1, 2]
    assert np.flatnonzero(ts.truncated).tolist() == [3, 7]
    assert np.flatnonzero(ts.terminated).tolist() == [11]


@pytest.mark.parametrize("wrap", [Counting, Jitted])
def test_it_plays_as_under_an_outer_auto_reset_whichever_layer_ends_an_episode(wrap):
    bank = topojax.Bank(
        map(topojax.World.from_text, ["@G.\n...\n...", "@.G\n...\n...", "G..\n.#.\n..@"])
    )
    env, params = topojax.make(bank, actions="fourway", obs_mode="local", view_radius=1)
    actions, bare = (
        np.random.default_rng(0).integers(4, size=200),
        env.with_options(autoreset=False),
    )
    own = walk(wrap(CountBonus(FrameStack(env, 2))), params, actions)
    assert own.terminated.any() and own.truncated.any()
    outer = walk(AutoReset(wrap(CountBonus(FrameStack(bare, 2)))), params, actions)
    chex.assert_trees_all_equal(own, outer)


def test_wrappers_outside_it_see_episodes_of_4_steps():
    env, params = corridor()
    stack = EpisodeStatistics(FrameStack(Counting(Counting(env), 6), 2))
    ts = walk(stack, params, [RIGHT, RIGHT, LEFT, RIGHT] * 2)
    assert ts.info["episode_length"].tolist() == [1, 2, 3, 4] * 2
    assert ts.final_obs[3, :, 0].tolist() == [2, 3] and ts.obs[3, :, 0].tolist() == [1, 1]


@pytest.mark.slow
def test_a_stack_round_it_conforms():
    env, params = corridor()
    assert_conforms(EpisodeStatistics(FrameStack(Counting(Counting(env), 6), 2)), params)


def test_it_resets_an_environment_of_the_users_own():
    ts = walk(Counting(AutoReset(Clock())), (), [0] * 8)
    assert ts.final_obs.tolist() == [1, 2, 3, 4] * 2 and ts.obs.tolist() == [1, 2, 3, 0] * 2


def test_a_subclass_of_a_task_that_ends_episodes_resets():
    env, params = topojax.make("TopoJAX/Curriculum-v0")

    class Short(type(env)):
        def step(self, key, state, action, params):
            state, ts = super().step(key, state, action, params)
            return state, ts._replace(truncated=ts.info["steps"] >= 4)

    assert walk(Short(**vars(env)), params, [0] * 8).info["steps"].tolist() == [1, 2, 3, 4] * 2


@pytest.mark.slow
def test_training_evaluation_and_the_bridge_find_a_length_of_4():
    env, params = topojax.make(
        topojax.World.from_text("@......G\n........\n........"), view_radius=1
    )
    ppo = PPO(Counting(env), PPOConfig(steps=64, lanes=4, rollout=16, minibatches=1, width=4))
    state, metrics = jax.jit(ppo.train)(KEY, params)
    assert metrics["length"].sum() / metrics["episodes"].sum() == 4
    assert evaluate(Policy(ppo.network, state.weights), ppo.env, params, KEY, 4)["length"] == 4
    lanes = bridge.make_vec(ppo.env, 2, params=params, autoreset_mode="SameStep")
    lanes.reset(seed=0)
    assert [lanes.step([2, 2])[3].all() for _ in range(8)] == [False, False, False, True] * 2


def test_after_a_hidden_end_the_next_inner_episode_follows_with_or_without_auto_reset():
    env, params = corridor()
    hiding = Hiding(env, 6)
    ts = walk(hiding, params, [RIGHT] * 7)
    assert ts.final_obs[:, 0].tolist() == [2, 3, 4, 1, 2, 3, 2]
    assert ts.obs[:, 0].tolist() == [2, 3, 4, 1, 2, 1, 2]
    assert np.flatnonzero(ts.done).tolist() == [5]
    bare = walk(hiding.with_options(autoreset=False), params, [RIGHT] * 6)
    assert bare.obs[:, 0].tolist() == [2, 3, 4, 1, 2, 3]
    still = walk(Hiding(env.with_options(autoreset=False), 6), params, [RIGHT] * 6)
    assert still.obs[:, 0].tolist() == [2, 3, 4, 5, 5, 5]


@pytest.mark.parametrize("compile_step", [False, True])
def test_a_wrapper_that_leaves_the_endings_alone_keeps_its_state_across_them(compile_step):
    def step(self, key, state, action, params):
        inner, ts = self.env.step(key, state.inner, action, params)
        rebuilt = TimeStep.of(ts.obs, state.own + 1, ts.terminated, ts.truncated, ts.info)
        return WrappedState(inner, state.own + 1), rebuilt._replace(final_obs=ts.final_obs)

    step = jax.jit(step, static_argnums=0) if compile_step else step
    env, params = corridor()
    ts = walk(type("Lifelong", (Counting,), {"step": step})(env), params, [RIGHT] * 6)
    assert ts.terminated[3] and ts.reward.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_wrapper_that_passes_the_flags_on_adds_no_operation():
    class Passing(topojax.Wrapper):
        def step(self, key, state, action, params):
            return super().step(key, state, action, params)

    env, params = corridor()
    given = KEY, jax.eval_shape(env.reset, KEY, params)[0], 0, params
    assert str(jax.make_jaxpr(Passing(env).step)(*given)) == str(jax.make_jaxpr(env.step)(*given))


class Moved(topojax.Wrapper):
    def reset(self, key, params):
        return self.env.restart(key, self.env.reset(key, params)[0], params, start=(5, 0))


def xs(env, params, steps):
    state, ts = jax.jit(env.reset_with)(KEY, params)
    found, step = [(int(state.position[0]), 0.0)], jax.jit(env.step)
    for _ in range(steps):
        state, ts = step(KEY, state, RIGHT, params)
        found.append((int(state.position[0]), float(ts.reward)))
    return tuple(map(list, zip(*found, strict=True)))


def hall(**options):
    world = topojax.World.from_text("@......G\n........\n........")
    return topojax.make(world, actions="fourway", **options)


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (lambda env: env, [5, 6, 5, 6, 5]),
        (EpisodeStatistics, [5, 6, 5, 6, 5]),
        (lambda env: Limit(env, 1), [5, 5, 5, 5, 5]),
    ],
)
def test_a_start_that_a_wrapper_chooses_holds_for_every_episode(wrap, expected):
    env, params = hall()
    assert xs(wrap(Moved(env)), params, 4)[0] == expected


def test_what_a_wrappers_restart_keeps_outlasts_every_kind_of_end():
    class Lifelong(topojax.Wrapper):
        def reset(self, key, params):
            state, ts = self.env.reset(key, params)
            return WrappedState(state, jnp.float32(0)), ts

        def restart(self, key, state, params):
            inner, ts = self.env.restart(key, state.inner, params)
            return WrappedState(inner, state.own), ts

        def step(self, key, state, action, params):
            inner, ts = self.env.step(key, state.inner, action, params)
            return WrappedState(inner, state.own + 1), ts._replace(reward=state.own + 1)

    env, params = hall()
    assert xs(Limit(Lifelong(env), 2), params, 4) == ([0, 1, 0, 1, 0], [0, 1, 2, 3, 4])


def test_without_auto_reset_a_lane_that_a_wrapper_has_ended_stays():
    env, params = hall(autoreset=False)
    assert xs(Limit(env, 2), params, 8) == ([0, 1] + [2] * 7, [0] * 9)
    task, params = topojax.make("TopoJAX/Curriculum-v0", stage=0, autoreset=False)
    state, step = task.reset(KEY, params)[0], jax.jit(Limit(task, 1).step)
    for _ in range(3):
        state, ts = step(KEY, state, 1, params)
    assert (ts.info["steps"], ts.reward) == (1, 0)


def test_evaluate_plays_the_worlds_that_a_wrapper_weighs():
    class Weighing(topojax.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.action_spec = env.action_spec

        def reset(self, key, params):
            return self.env.reset(key, params.replace(world_weights=[0, 1]))

    maps = "@G.\nG..\n...".replace("G", ".", 1), "@#.\n##.\n..G"
    env, params = topojax.make(topojax.Bank(map(topojax.World.from_text, maps)), max_steps=50)
    network = PPO(env, PPOConfig(width=4)).network
    policy = Policy(network, jax.jit(network.start)(KEY))
    assert evaluate(policy, Weighing(env), params, KEY, 20)["success"] == 0


@pytest.mark.parametrize("ending", [Limit, Scanning])
def test_a_trial_that_is_ended_together_with_one_of_its_episodes_begins_anew(ending):
    env, params = corridor(max_steps=4)
    ts = walk(ending(Trials(env, 3), 4), params, [LEFT] * 9)
    assert np.flatnonzero(ts.done).tolist() == [3, 7] and not ts.info["episode"].any()
    assert ts.obs["action"][[2, 3]].tolist() == [LEFT, -1] and not ts.obs["ended"].any()


def test_a_wrappers_own_max_steps_is_its_step_limit():
    class Long(Hiding):
        max_steps: int = 200_000

    env, params = corridor(max_steps=5)
    assert FrameStack(Long(env)).step_limit(params) == 200_000
    assert Limit(env).step_limit(params) == 5
