import dataclasses
import functools
import itertools

import chex
import jax
import numpy as np
import pytest

import topojax
from tests.core.conformance import assert_conforms
from topojax.wrappers import AutoReset, CountBonus, EpisodeStatistics, FrameStack, LoopBonus

WRAPPERS = {
    "AutoReset": AutoReset,
    "EpisodeStatistics": EpisodeStatistics,
    "FrameStack": lambda env: FrameStack(env, 2),
    "CountBonus": lambda env: CountBonus(env, 0.5),
    "LoopBonus": LoopBonus,
}
RIGHT, LEFT = topojax.MOVE_RIGHT, topojax.MOVE_LEFT
CORRIDOR = "#######\n#@...G#\n#######"


@functools.cache
def room(**options):
    return topojax.make(topojax.World.from_text("@..\n.#.\n..G"), max_steps=3, **options)


SLOW_PAIRS = [{"LoopBonus", "FrameStack"}, {"LoopBonus", "EpisodeStatistics"}]


def corridor(**options):
    return topojax.make(topojax.World.from_text(CORRIDOR), actions="fourway", **options)


def walk(env, params, actions):
    def run(key):
        def step(state, action):
            return env.step(key, state, action, params)

        return jax.lax.scan(step, env.reset(key, params)[0], np.int32(actions))[1]

    return jax.device_get(jax.jit(run)(jax.random.key(0)))


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        # LoopBonus is slow to compile, so the quick tests stack it with two others only.
        pytest.param(*pair, marks=[pytest.mark.slow] * ({*pair} in SLOW_PAIRS))
        for pair in itertools.permutations(WRAPPERS, 2)
    ],
)
def test_every_pair_of_wrappers_conforms_and_keeps_the_state_readable(outer, inner):
    env, params = room(autoreset="AutoReset" not in (outer, inner), view_radius=1)
    state, ts = assert_conforms(WRAPPERS[outer](WRAPPERS[inner](env)), params)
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
    ],
)
def test_a_bad_argument_is_named(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        wrap()
