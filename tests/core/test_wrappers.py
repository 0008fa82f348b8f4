import dataclasses
import functools
import itertools

import chex
import jax
import numpy as np
import pytest

import topojax
from tests.core.conformance import assert_conforms
from topojax import levels
from topojax.wrappers import AutoReset, CountBonus, EpisodeStatistics, FrameStack, LoopBonus, Trials

WRAPPERS = {
    "AutoReset": AutoReset,
    "EpisodeStatistics": EpisodeStatistics,
    "FrameStack": lambda env: FrameStack(env, 2),
    "CountBonus": lambda env: CountBonus(env, 0.5),
    "LoopBonus": LoopBonus,
    "Trials": lambda env: Trials(env, 1),
}
# Outermost first. Between them, each wrapper lies directly round each other.
STACKS = [
    "CountBonus LoopBonus AutoReset EpisodeStatistics FrameStack CountBonus",
    "CountBonus FrameStack EpisodeStatistics AutoReset LoopBonus CountBonus",
    "Trials EpisodeStatistics CountBonus AutoReset FrameStack",
    "FrameStack AutoReset CountBonus EpisodeStatistics Trials",
]
SLOW_STACKS = [
    "FrameStack LoopBonus EpisodeStatistics",
    "EpisodeStatistics LoopBonus FrameStack",
    "CountBonus Trials LoopBonus Trials CountBonus",
    "AutoReset Trials FrameStack",
    "FrameStack Trials AutoReset",
]
RIGHT, LEFT = topojax.MOVE_RIGHT, topojax.MOVE_LEFT
CORRIDOR = "#######\n#@...G#\n#######"


@functools.cache
def room(**options):
    return topojax.make(topojax.World.from_text("@..\n.#.\n..G"), max_steps=3, **options)


@functools.cache
def corridor(**options):
    return topojax.make(topojax.World.from_text(CORRIDOR), actions="fourway", **options)


def walk(env, params, actions):
    def run(key):
        def step(state, action):
            return env.step(key, state, action, params)

        return jax.lax.scan(step, env.reset(key, params)[0], np.int32(actions))[1]

    return jax.device_get(jax.jit(run)(jax.random.key(0)))


def test_the_stacks_hold_every_pair_of_wrappers():
    pairs = {pair for stack in STACKS + SLOW_STACKS for pair in itertools.pairwise(stack.split())}
    assert pairs == set(itertools.permutations(WRAPPERS, 2))


@pytest.mark.parametrize(
    "stack", STACKS + [pytest.param(stack, marks=pytest.mark.slow) for stack in SLOW_STACKS]
)
def test_a_stack_of_wrappers_conforms_and_keeps_the_state_readable(stack):
    env, params = room(autoreset="AutoReset" not in stack, view_radius=1)
    for name in reversed(stack.split()):
        env = WRAPPERS[name](env)
    state, ts = assert_conforms(env, params)
    assert state.position.shape == (3, 2) and not state.world.any()
    assert ts.truncated[:, 3::3].all() and ts.done.sum() == 6


def test_the_general_auto_reset_equals_the_gridworlds_own():
    bank = topojax.build_bank(["TopoJAX/ClownChase-v0", "TopoJAX/EnvironmentalIceShip-v0"])
    env, params = topojax.make(bank, max_steps=5, p_slip=0.3, track="episode")
    actions, bare = np.random.default_rng(0).integers(3, size=60), env.with_options(autoreset=False)
    own = walk(env, params, actions)
    chex.assert_trees_all_equal(own, walk(AutoReset(bare), params, actions))
    chex.assert_trees_all_equal(own, walk(AutoReset(env), params, actions))


def test_count_bonus_pays_by_the_root_of_the_visits_and_statistics_sum_it():
    env, params = corridor(max_steps=4)
    ts = walk(EpisodeStatistics(CountBonus(env, 2.0)), params, [RIGHT, LEFT, RIGHT, RIGHT, RIGHT])
    expected = 2 / np.sqrt([1, 2, 2, 1, 3])  # the start counts, and the counts outlast an episode
    np.testing.assert_allclose(ts.reward, expected, rtol=1e-6)
    totals = [*np.cumsum(expected[:4]), expected[4]]
    np.testing.assert_allclose(ts.info["episode_return"], totals, rtol=1e-6)
    assert ts.info["episode_length"].tolist() == [1, 2, 3, 4, 1]


def test_count_bonus_per_episode_forgets_its_counts_when_an_episode_ends():
    env, params = corridor(max_steps=4)
    ts = walk(CountBonus(env, per="episode"), params, [RIGHT, LEFT, RIGHT, RIGHT] * 2)
    np.testing.assert_allclose(ts.reward, 1 / np.sqrt([1, 2, 2, 1] * 2), rtol=1e-6)


def test_a_trial_shows_what_each_episode_earned_and_ends_as_its_last_episode_does():
    env, params = corridor(max_steps=5)
    trials, win, idle = Trials(env, 2), [RIGHT] * 4, [LEFT] * 5
    ts = walk(trials, params, win + idle + idle + win)
    ends = [
        np.flatnonzero(f).tolist() for f in (ts.final_obs["ended"], ts.truncated, ts.terminated)
    ]
    assert ends == [[3, 8, 13, 17], [8], [17]] and trials.step_limit(params) == 10
    assert ts.info["episode"].tolist() == [0] * 4 + [1] * 5 + [0] * 5 + [1] * 4
    assert ts.info["goal_reached"][ts.done].tolist() == [False, True]
    # An episode's reward is shown beside the next one's start, but not in a new trial.
    assert ts.obs["obs"][[2, 3, 17], 0].tolist() == [4, 1, 1] and ts.final_obs["obs"][17, 0] == 5
    assert ts.obs["action"][[3, 17]].tolist() == [RIGHT, -1]
    assert ts.obs["ended"][[3, 17]].tolist() == [True, False]
    np.testing.assert_array_equal(ts.obs["reward"], np.where(ts.done, 0, ts.reward))
    assert np.flatnonzero(ts.reward).tolist() == [3, 17]


@pytest.mark.parametrize("source", ["bank", "levels"])
def test_a_lane_keeps_its_world_for_a_trial_and_then_draws_another(source):
    rows = ["@.G\n...\n...", "@..\n..G\n...", "@..\n...\n..G", "@..\n...\nG.."]
    worlds = (
        topojax.build_bank([topojax.World.from_text(row) for row in rows])
        if source == "bank"
        else levels.sampler("scatter", size=5, n_obstacles=0)
    )
    env, params = topojax.make(worlds, max_steps=1, final_state=True, view_radius=1)
    last = walk(Trials(env, 3), params, [0] * 30).info["final_state"]
    played = (last.world if source == "bank" else last.level.goal @ [1, 5]).reshape(10, 3)
    assert (played == played[:, :1]).all() and len(set(played[:, 0])) > 2


def test_a_frame_stack_holds_the_last_observations_and_begins_anew_with_each_episode():
    env, params = corridor()
    ts = walk(FrameStack(env, 3), params, [RIGHT] * 5)
    assert ts.obs[..., 0].tolist() == [[1, 1, 2], [1, 2, 3], [2, 3, 4], [1, 1, 1], [1, 1, 2]]
    assert ts.final_obs[3, :, 0].tolist() == [3, 4, 5]


def test_a_users_wrapper_with_state_begins_anew_under_auto_reset_and_forwards_the_rest():
    @dataclasses.dataclass(frozen=True)
    class Numbered(topojax.Wrapper):
        def reset(self, key, params):
            state, ts = self.env.reset(key, params)
            return topojax.WrappedState(state, np.int32(0)), ts

        def step(self, key, state, action, params):
            inner, ts = self.env.step(key, state.inner, action, params)
            own = state.own + 1
            return topojax.WrappedState(inner, own), ts._replace(reward=own.astype(np.float32))

    env, params = corridor(autoreset=False, privileged=True)
    wrapped = AutoReset(Numbered(env))
    assert walk(wrapped, params, [RIGHT] * 6).reward.tolist() == [1, 2, 3, 4, 1, 2]
    state, _ = wrapped.reset_with(jax.random.key(0), params, world=0)
    assert wrapped.distance_to_goal(state, params) == 4 and wrapped.view_radius == 3


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda: AutoReset(room()), "unpack it"),
        (lambda: FrameStack(room()[0], 0), "n must be"),
        (lambda: LoopBonus(topojax.make("TopoJAX/Retina-v0")[0]), "must be a gridworld"),
        (lambda: CountBonus(room()[0], "much"), "scale must be"),
        (lambda: CountBonus(room()[0], per="day"), "unknown per 'day'"),
        (lambda: Trials(room()[0], 0), "n must be"),
    ],
)
def test_a_bad_argument_is_named(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        wrap()
