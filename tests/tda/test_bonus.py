import functools

import jax
import numpy as np
import pytest

import topojax
from tests.tda.worlds import cropped, mixed_bank, walk
from topojax.tda import LoopBonus
from topojax.tda.diagrams import discovery_diagram

KEY, STEPS = jax.random.key(0), 120
ROOM = """
@........
.........
..#......
.........
.........
"""


@functools.cache
def compiled(env):
    return jax.jit(env.reset), jax.jit(env.step)


def play(env, params, moves):
    reset, step = compiled(env)
    (state, _), results = reset(KEY, params), []
    for move in moves:
        state, ts = step(KEY, state, "UDLR".index(move), params)
        results.append(jax.device_get(ts))
    return state, results


def room(**options):
    options = {"actions": "fourway", "max_steps": 99, **options}
    return topojax.make(topojax.World.from_text(ROOM), **options)


@pytest.mark.portable
def test_a_loop_round_a_wall_pays_once_and_one_round_floor_pays_the_floor_bonus():
    env, params = room()
    moves = "DR" + 2 * "RRDDLLUU" + "RRRR" + "RRDDLLUU"
    _, steps = play(LoopBonus(env, bonus=2, floor_bonus=0.25), params, moves)
    assert {k: float(ts.reward) for k, ts in enumerate(steps) if ts.reward} == {8: 2, 28: 0.25}
    assert (steps[-1].info["real_loops"], steps[-1].info["visited_betti"][1]) == (1, 2)
    assert steps[-1].info["episode_return"] == 0


def test_a_loop_pays_only_once_its_obstacle_has_been_seen():
    env, params = room(view_radius=1)
    _, steps = play(LoopBonus(env), params, "RRRRDDDDLLLLUUUU" + "RD")
    assert steps[15].info["visited_betti"][1] == 1
    assert [k for k, ts in enumerate(steps) if ts.reward] == [17]


@pytest.mark.parametrize(("track", "total"), [("none", 2), ("lifetime", 1)])
def test_the_last_step_of_an_episode_can_close_a_loop(track, total):
    env, params = room(max_steps=9, track=track)
    state, steps = play(LoopBonus(env), params, 2 * "DRRRDDLLU")
    assert (steps[8].reward, steps[8].truncated) == (1, True)
    assert sum(ts.reward for ts in steps) == total
    assert state.position.tolist() == [0, 0]


def test_a_restart_forgets_the_episodes_loops():
    env, params = room()
    env = LoopBonus(env)
    state, _ = play(env, params, "DRRRDDLLU")
    state, ts = jax.jit(functools.partial(env.restart, start=(8, 4)))(KEY, state, params)
    assert (ts.info["real_loops"], ts.reward, state.position.tolist()) == (0, 0, [8, 4])


@pytest.mark.parametrize(
    ("worlds", "options"),
    [
        ({}, {"max_steps": 80}),
        ({"large": (38, 5, 16)}, {"max_steps": 999}),  # a row takes two words of bits
        pytest.param(
            {"wormholes": True}, {"max_steps": 999, "track": "lifetime"}, marks=pytest.mark.slow
        ),
    ],
)
def test_real_loops_are_those_that_outlive_filling_all_but_the_seen_obstacles(worlds, options):
    bank = mixed_bank(**worlds)
    plain, params = topojax.make(
        bank, actions="fourway", view_radius=1, obs_mode="local", **options
    )
    env, lanes = LoopBonus(plain), np.tile(np.arange(len(bank)), 8)

    def keep(state, ts):
        return env.visited(state, params), state.world, state.position, ts

    masks, worlds, positions, ts = walk(env, params, lanes, STEPS, keep)
    unwrapped = walk(plain, params, lanes, STEPS, lambda state, ts: ts)
    for field in ("obs", "final_obs", "terminated", "truncated"):
        np.testing.assert_array_equal(getattr(ts, field), getattr(unwrapped, field))

    checked = {}
    for lane in range(0, len(lanes), 7):
        stood, paid = [bank.world(lanes[lane]).start], 0
        for step in range(STEPS):
            stood.append(positions[step, lane].tolist())
            paid += ts.reward[step, lane]
            if ts.done[step, lane]:  # the state is already the next episode's
                stood, paid = stood[-1:], 0
                continue
            world = bank.world(worlds[step, lane])
            x, y = np.array(stood).T[:, :, None, None]
            near = world.surface.locate(x + np.arange(-1, 2), y + np.arange(-1, 2)[:, None])
            seen = np.isin(np.arange(world.cells.size), near).reshape(world.cells.shape)
            times = np.where(seen & ~world.free, np.inf, 1.0)
            times[cropped(masks[step, lane], world)] = 0
            if (key := (times.tobytes(), world.surface)) not in checked:
                bars = discovery_diagram(world.surface, times).get(1, [])
                checked[key] = bars.count((0, np.inf))
            assert ts.info["real_loops"][step, lane] == checked[key] == paid
    assert max(checked.values()) >= 3


@pytest.mark.slow
def test_strict_types_and_nested_batches():
    env, params = room()
    env = LoopBonus(env)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.enable_x64():
        actions = np.array(["UDLR".index(move) for move in "DRRRDDLLU"], np.int8)

        def episode(actions):
            def advance(state, action):
                state, ts = env.step(KEY, state, action, params)
                return state, ts.reward

            return jax.lax.scan(advance, env.reset(KEY, params)[0], actions)[1].sum()

        grid = np.array([[actions, actions * 0], [actions * 0, actions]])
        totals = jax.jit(jax.vmap(jax.vmap(episode)))(grid)
    assert (totals.tolist(), totals.dtype) == ([[1, 0], [0, 1]], np.float32)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="finite"):
        LoopBonus(room()[0], bonus=float("nan"))
    with pytest.raises(ValueError, match="gridworld"):
        LoopBonus(room())
