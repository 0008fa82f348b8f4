"""Where episodes begin away from a world's own start, a derived horizon follows them."""

import dataclasses

import jax
import numpy as np
import pytest

import topojax
import topojax_gym_bridge
from topojax import World, levels
from topojax.worlds.certificate import certify

# The world's own horizon is 15 steps. The far end of the winding corridor is 28 actions away.
WINDING = World.from_text("G@...........\n############.\n.............")
FAR = 0, 2


def far(key, world, params):
    return FAR


def play(source, act, lanes=64, again=None, **options):
    """Each lane's first distance, and the time step that ends its episode."""
    env, params = topojax.make(source, privileged=True, autoreset=False, view_radius=0, **options)

    def lane(key):
        state, ts = env.reset(key, params, heading=0)
        if again is not None:
            state, ts = env.restart(key, state, params, start=again, heading=0)

        def step(carry):
            return env.step(key, carry[0], act(env, carry[0], params), params)

        last = jax.lax.while_loop(lambda carry: ~carry[1].done, step, (state, ts))[1]
        return env.distance_to_goal(state, params), last

    distances, ts = jax.jit(jax.vmap(lane))(jax.random.split(jax.random.key(0), lanes))
    assert ts.info["steps"].max() <= env.step_limit(params)
    return np.asarray(distances), ts


def optimal(env, state, params):
    return env.optimal_action(state, params)


def idle(env, state, params):
    return 0


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (levels.sampler("maze"), {"start": "random"}),
        (WINDING, {"start": "random", "actions": "fourway"}),
        (WINDING, {"start_fn": far}),
    ],
)
def test_the_optimal_policy_wins_from_every_start(source, options):
    assert play(source, optimal, **options)[1].info["goal_reached"].all()


def test_an_episode_lasts_three_times_the_route_from_its_start():
    distances, ts = play(WINDING, idle, start="random")
    assert len(set(distances)) > 10
    np.testing.assert_array_equal(ts.info["steps"], np.maximum(15, 10 * np.ceil(0.3 * distances)))


def test_a_restart_has_the_horizon_of_its_start_where_starts_vary():
    distances, ts = play(WINDING, idle, 1, FAR, start_fn=lambda *_: (1, 0))
    assert ts.info["steps"] == 10 * np.ceil(0.3 * distances)


def test_a_pinned_horizon_and_max_steps_hold_for_every_start():
    pinned = certify(dataclasses.replace(WINDING, pinned_horizon=7))
    assert play(pinned, idle, 1, start_fn=far)[1].info["steps"] == 7
    assert play(WINDING, idle, 1, start_fn=far, max_steps=4)[1].info["steps"] == 4


def test_the_bridge_truncates_at_the_horizon_of_the_start():
    env = topojax_gym_bridge.make(WINDING, start_fn=far).unwrapped
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(90)] == [False] * 89 + [True] and env.horizon == 90
