import dataclasses
import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chisquare

from tests.tasks.lanes import key, play, play_lanes, random_actions
from topojax import make
from topojax.tasks.curriculum import evaluate_stages, list_stages, rollout

ID = "TopoJAX/Curriculum-v0"
UP, RIGHT, DOWN, LEFT = range(4)
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
OBSTACLES = [[1, 3], [2, 3], [3, 3], [5, 4]]


def greedy(key, obs):
    row, column = obs["goal"] - obs["agent"]
    return jnp.select([row > 0, row < 0, column > 0], [DOWN, UP, RIGHT], LEFT)


def test_thirty_episodes_split_5_5_5_5_10_by_stage():
    env, params = make(ID)
    listing = list_stages(key(), env, params)
    assert [row.episode for row in listing] == list(range(30))
    assert [row.episode for row in listing if row.changed] == [5, 10, 15, 20]
    assert [row.obstacles for row in listing] == [0] * 10 + [4] * 20
    assert {row.goal for row in listing[:5]} == {(6, 6)} < {row.goal for row in listing}
    assert str(listing).splitlines()[1].split()[:3] == ["0", "fixed_goal_open_field", "False"]

    table = evaluate_stages(key(), env, params)
    assert [row.episodes for row in table] == [5, 5, 5, 5, 10]
    assert table[1].mean_return == pytest.approx(
        table[1].success_rate - 0.01 * table[1].mean_steps, abs=1e-5
    )


def test_a_greedy_policy_solves_the_open_stages_by_the_shortest_way():
    table = evaluate_stages(key(), *make(ID), greedy, episodes=10, lanes=200)
    assert table[0] == ("fixed_goal_open_field", 1000, pytest.approx(0.88), 12, 1)
    # The mean of row + column over the 48 cells other than the start.
    assert table[1].mean_steps == pytest.approx(6 * 49 / 48, abs=0.3) and table[1].success_rate == 1


def test_evaluating_a_policy_that_leaves_the_action_space_raises():
    with pytest.raises(ValueError, match="outside 0 to 3"):
        evaluate_stages(key(), *make(ID, stage=0), lambda _, obs: obs["stage"] + 4)


def test_a_first_stage_timeout_returns_minus_0_6():
    history = rollout(key(), *make(ID), lambda *_: UP)
    last = history[-1][1]
    assert len(history) == 61 and last.truncated and not last.terminated
    assert last.info["episode_return"] == pytest.approx(-0.6, abs=1e-5)


def test_the_goal_on_the_last_allowed_step_only_terminates():
    ts = play(*make(ID, max_steps=12), [DOWN] * 6 + [RIGHT] * 6)[2]
    assert ts.terminated[-1] and ts.info["goal_reached"][-1] and not ts.truncated.any()
    assert ts.reward[-1] == pytest.approx(0.99)
    assert (ts.final_obs["agent"][-1].tolist(), ts.obs["agent"][-1].tolist()) == ([6, 6], [0, 0])


def test_every_step_of_every_stage_follows_the_rules():
    env, params = make(ID)
    actions = random_actions(env, (16, 1500))
    _, states, ts = play_lanes(env, params, actions)
    episode = np.cumsum(ts.done, axis=1) - ts.done
    np.testing.assert_array_equal(ts.info["episode_index"], episode)
    np.testing.assert_array_equal(ts.final_obs["stage"], np.minimum(episode // 5, 4))
    assert len(set(episode[:, 500])) > 1 and episode[:, -1].min() > 20

    agent, goal, stage = (ts.obs[name][:, :-1] for name in ("agent", "goal", "stage"))
    target = np.clip(agent + MOVES[actions[:, 1:]], 0, 6)
    collided = (states.obstacles[:, :-1] == (target @ [7, 1])[..., None]).any(axis=-1)
    arrived = np.where(collided[..., None], agent, target)
    reached = (arrived == goal).all(axis=-1)
    reward = np.where(stage < 3, -0.01 - 0.2 * collided, -0.03 - 0.4 * collided) + reached
    np.testing.assert_array_equal(ts.final_obs["agent"][:, 1:], arrived)
    np.testing.assert_array_equal(ts.terminated[:, 1:], reached)
    np.testing.assert_array_equal(ts.truncated, (ts.info["steps"] == 60) & ~ts.terminated)
    np.testing.assert_allclose(ts.reward[:, 1:], reward, atol=1e-6)
    assert set(stage[collided]) == {2, 3, 4}
    assert (ts.info["obstacles"][np.isin(ts.info["stage"], [2, 3])] == OBSTACLES).all()
    assert (ts.info["obstacles"][ts.info["stage"] < 2] == -1).all()


def test_random_goals_are_uniform_off_the_start_and_the_obstacles():
    env, params = make(ID, stage="static_obstacle_layout", max_steps=1)
    states = play_lanes(env, params, np.zeros((100, 100)))[1]
    counts = np.bincount(states.goal.ravel(), minlength=49)
    barred = np.array([[0, 0], *OBSTACLES]) @ [7, 1]
    assert not counts[barred].any() and chisquare(np.delete(counts, barred)).pvalue > 1e-3
    assert (states.stage == 2).all() and not states.stage_changed.any()


@pytest.mark.parametrize("count", [2, 12])
def test_resampled_obstacles_are_distinct_and_avoid_agent_start_and_goal(count):
    cells = [cell for cell in itertools.product(range(3), range(5)) if cell != (1, 2)]
    stages = [
        {"obstacles": cells[:count], "resample_prob": 0.25},
        {"start_episode": 10**6, "obstacles": cells[:13]},
    ]
    plan = {"grid_size": [3, 5], "start": [1, 2], "max_steps": 9, "stages": stages}
    env, params = make(ID, curriculum=plan)
    _, states, ts = play_lanes(env, params, random_actions(env, (64, 200)))
    placed = states.obstacles[..., :count]
    assert (states.obstacles[..., count:] == -1).all() and set(placed.ravel()) == {*range(15)} - {7}
    assert (np.diff(np.sort(placed), axis=-1) > 0).all()
    assert not ((placed == states.agent[..., None]) | (placed == states.goal[..., None])).any()
    changed = (ts.info["obstacles"][:, 1:, :count] @ [5, 1] != placed[:, :-1]).any(axis=-1)
    assert not changed[ts.done[:, 1:]].any()
    assert changed[~ts.done[:, 1:]].mean() == pytest.approx(0.25, abs=0.02)


def test_every_set_of_resampled_obstacles_is_equally_likely():
    stage = {"goal": [1, 1], "obstacles": [[0, 1], [0, 2], [1, 0]], "resample_prob": 1}
    env, params = make(ID, curriculum={"grid_size": 3, "max_steps": 999, "stages": [stage]})
    placed = play_lanes(env, params, np.full((100, 100), UP))[1].obstacles
    counts = np.unique(np.sort(placed).reshape(-1, 3), axis=0, return_counts=True)[1]
    assert len(counts) == 35 and chisquare(counts).pvalue > 1e-3  # 7 choose 3


def test_restart_counts_an_episode_and_the_text_shows_the_grid():
    stages = [{"goal": [0, 1]}, {"start_episode": 4, "goal": [1, 2], "obstacles": [[0, 2]]}]
    plan = {"grid_size": [2, 3], "stages": stages}
    env, params = make(ID, curriculum=plan, first_episode=3)
    state, _ = env.reset(key(), params)
    assert env.render_text(state, params) == "A G .\n. . ."
    state, ts = env.restart(key(), state, params)
    assert env.render_text(state, params) == "A . #\n. . G"
    assert ts.info["stage_changed"] and ts.info["episode_index"] == 4


def test_a_replaced_schedule_needs_an_entry_for_each_stage():
    env, params = make(ID)
    with pytest.raises(ValueError, match="cannot serve"):
        env.reset(key(), dataclasses.replace(params, start_episode=params.start_episode[:-1]))


def test_an_environment_without_resampling_refuses_params_that_need_it():
    with pytest.raises(ValueError, match="cannot serve"):
        make(ID, stage=0)[0].reset(key(), make(ID)[1])
