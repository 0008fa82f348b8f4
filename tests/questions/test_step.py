"""The rules of a question's step."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.core.conformance import assert_conforms
from tests.levels.batches import each
from tests.questions.asked import HOLES, SURFACE, begun, both, lane, play
from topojax import FORWARD, TURN_LEFT, levels
from topojax.env.state import make_pose
from topojax.questions import FIRST_ANSWER, MARKER, MIRRORED_MARKER, PUT_MARKER, Question
from topojax.worlds.codes import Seen
from topojax.worlds.surface import Surface
from topojax.wrappers import FrameStack

KEY = jax.random.key(0)


def first_lane(env_id, max_steps=None):
    env, params, states, ts = begun(env_id)
    params = params.replace(max_steps=max_steps or env.step_limit(params))
    return env, params, lane(states, 0), ts.obs[0], int(env.truth(states)[0])


@both
def test_the_right_answer_pays_one_and_any_answer_ends_the_episode(env_id):
    env, params, state, _, truth = first_lane(env_id)
    assert isinstance(env, Question) and env.num_actions == FIRST_ANSWER + len(env.answers) == 10
    for answer in range(6):
        _, ts = play(env, state, [TURN_LEFT, PUT_MARKER, FIRST_ANSWER + answer], params)
        assert ts.terminated.tolist() == [False, False, True] and not ts.truncated.any()
        assert ts.reward.tolist() == ts.info["goal_reached"].tolist() == [0, 0, answer == truth]
        assert ts.info["answer"].tolist() == [-1, -1, answer]
        assert ts.info["truth"].tolist() == [-1, -1, truth]


def test_an_answer_on_the_last_step_terminates_and_anything_else_truncates():
    env, params, state, _, truth = first_lane(SURFACE, max_steps=2)
    _, ts = lane(play(env, state, [TURN_LEFT, FIRST_ANSWER + truth], params), -1)
    assert (ts.terminated, ts.truncated, ts.reward) == (True, False, 1)
    for action in FORWARD, PUT_MARKER, -1:
        _, ts = lane(play(env, state, [TURN_LEFT, action], params), -1)
        assert (ts.terminated, ts.truncated, ts.reward) == (False, True, 0)
        assert (ts.info["answer"], ts.info["truth"], ts.info["goal_reached"]) == (-1, truth, False)


@both
def test_nothing_in_info_tells_two_levels_apart_before_the_end(env_id):
    env, params, states, first = begun(env_id)
    assert all(len(set(values.tolist())) == 1 for values in first.info.values())
    actions = np.random.default_rng(0).choice(4, 128, p=[0.1, 0.1, 0.7, 0.1]).tolist()
    chex.assert_trees_all_equal(
        *(play(env, lane(states, k), actions, params)[1].info for k in range(12))
    )


@both
def test_an_auto_reset_gives_a_new_level_with_no_marker(env_id):
    env, params, state, view, _ = first_lane(env_id)
    states, ts = play(env, state, [PUT_MARKER, FIRST_ANSWER] * 64, params)
    assert (ts.final_obs[:, 3, 3] == MARKER).all() and (ts.obs[1::2] < MARKER).all()
    assert (ts.final_obs[1] != view).sum() == 1
    np.testing.assert_array_equal(ts.obs[1:-1:2] != ts.obs[2::2], ts.obs[2::2] == MARKER)
    np.testing.assert_array_equal(ts.info["truth"][1::2], env.truth(states)[::2])
    assert len({cells.tobytes() for cells in states.level.cells}) > 50
    assert len(set(states.heading)) == 4 and len(set(env.truth(states))) == 6


def test_a_traced_action_out_of_range_moves_only_the_clock_and_a_concrete_one_raises():
    env, params, state, view, _ = first_lane(HOLES)
    states, ts = play(env, state, [-1, 10, 2**31 - 1, -(2**31)], params)
    assert ts.info["invalid_input"].all() and ts.info["steps"].tolist() == [1, 2, 3, 4]
    assert not ts.done.any() and (ts.obs == view).all() and (states.pose == state.pose).all()
    with pytest.raises(ValueError, match="from 0 to 9, got 10"):
        env.step(KEY, state, 10, params)


def test_without_auto_reset_an_ended_lane_stays_as_it_is():
    env, params = topojax.make(SURFACE, autoreset=False)
    state, _ = jax.jit(env.reset)(KEY, params)
    truth = int(env.truth(state))
    actions = [FIRST_ANSWER + truth, FORWARD, PUT_MARKER, FIRST_ANSWER + (truth + 1) % 6]
    states, ts = play(env, state, actions, params)
    assert ts.reward.tolist() == [1, 0, 0, 0] and ts.terminated.all()
    kept = states, ts.obs, ts.info
    chex.assert_trees_all_equal(lane(kept, 0), lane(kept, -1))


def walked(surface, cell, heading, mirrored, ahead, right):
    """The cell under an entry of a view, and the walker's handedness there; None if outside."""
    for count, turn in (ahead, 0), (right, 1):
        way = (heading + turn * (-1 if mirrored else 1) + 2 * (count < 0)) % 4
        for _ in range(abs(count)):
            mirrored ^= bool(surface.flips[cell, way])
            if (cell := surface.neighbours[cell, way]) < 0:
                return None
    return cell, mirrored


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"size": 5, "view_radius": 1}, marks=pytest.mark.slow),
        pytest.param({"size": 13, "view_radius": 5}, marks=pytest.mark.slow),
    ],
)
def test_the_view_is_the_gridworlds_with_the_marker_as_a_walk_there_would_find_it(options):
    env, params, states, _ = begun(SURFACE, **options)
    states, rng, radius = lane(states, slice(1200)), np.random.default_rng(0), env.view_radius

    def poses():  # on the outermost cells, which are free, and mostly near the corners
        xy = rng.integers(-3, 3, (1200, 2)) % states.level.size
        xy[np.arange(1200), rng.integers(2, size=1200)] = 0
        xy = np.where(rng.random((1200, 2)) < 0.5, xy, states.level.size - 1 - xy)
        return make_pose(*xy.T, rng.integers(8, size=1200)).astype(np.int32)

    grid, grid_params = topojax.make(env.sampler, goal=False, view_radius=radius)
    marked, standing = poses(), poses()

    @jax.jit
    def views(given):
        def at(state, pose):
            return state._replace(inner=state.inner._replace(pose=pose))

        state, marked, standing = given
        still = env.with_options(autoreset=False)
        state, _ = still.step(KEY, at(state, marked), PUT_MARKER, params)
        plain, _ = grid.reset(KEY, grid_params, level=state.level)
        return (
            still.step(KEY, at(state, standing), TURN_LEFT, params)[1].obs,
            grid.step(KEY, plain._replace(pose=standing), TURN_LEFT, grid_params)[1].final_obs,
        )

    found, expected = map(np.array, jax.lax.map(views, (states, marked, standing)))
    agents, markers = (states.inner._replace(pose=pose) for pose in (standing, marked))
    cells = [y * states.level.size[:, 0] + x for x, y in (agents.xy, markers.xy)]
    mirrored, marker_mirrored = agents.mirrored, markers.mirrored
    headings = (agents.heading + np.where(mirrored, 1, -1)) % 4
    for k, level in enumerate(each(states.level)):
        surface = Surface(level.base, *level.size.tolist())
        for row, column in np.argwhere(expected[k] == Seen.EMPTY):
            pose = cells[0][k], headings[k], bool(mirrored[k])
            cell, hand = walked(surface, *pose, radius - row, column - radius)
            if cell == cells[1][k]:
                expected[k, row, column] = MARKER if hand == marker_mirrored[k] else MIRRORED_MARKER
    np.testing.assert_array_equal(found, expected)
    copies = (found >= MARKER).sum(axis=(1, 2))
    assert set(states.level.surface[copies > 0]) == set(range(6))
    assert set(states.level.surface[copies == 2]) == {5}


def test_there_is_one_marker_and_walls_hide_it():
    env, params, state, _, _ = first_lane(HOLES)
    _, ts = play(env, state, [PUT_MARKER, FORWARD, PUT_MARKER], params)
    assert np.argwhere(ts.obs == MARKER).tolist() == [[0, 3, 3], [1, 4, 3], [2, 3, 3]]

    env, params, states, first = begun(SURFACE)
    lanes, rows, columns = np.nonzero(first.obs == Seen.UNSEEN)
    x, y = states.level.start[lanes].T + np.array([columns, rows]) - 3  # for those that face up
    k = np.flatnonzero((states.heading[lanes] == 0) & (states.level.cells[lanes, y, x] == 0))[0]
    state = lane(states, lanes[k])
    state = state._replace(own=state.own._replace(marker=np.int32(make_pose(x[k], y[k], 0))))
    np.testing.assert_array_equal(play(env, state, [-1], params)[1].obs[0], first.obs[lanes[k]])


def test_pictures_and_text_show_the_marker_with_its_handedness():
    env, params, state, _, _ = first_lane(HOLES)
    states, ts = play(env, state, [FORWARD, PUT_MARKER, FORWARD], params)
    bare, marked = lane(states, 0), lane(states, 2)
    mirrored = marked._replace(inner=marked.inner._replace(pose=marked.pose ^ 4))
    x, y = bare.position.tolist()
    glyphs = [env.render_text(s, params).split("\n")[y][x] for s in (state, marked, mirrored)]
    assert glyphs == ["·", "p", "q"]
    pictures = [env.render_rgb(s, params, tile=8) for s in (state, marked, mirrored)]
    assert {picture.shape for picture in pictures} == {(17 * 8, 17 * 8, 3)}
    tiles = [picture[8 * y : 8 * y + 8, 8 * x : 8 * x + 8] for picture in pictures]
    assert len({tile.tobytes() for tile in tiles}) == 3
    np.testing.assert_array_equal(env.render_view(ts.obs[2], tile=8)[32:40, 24:32], tiles[1])


@pytest.mark.parametrize("env_id", [HOLES, pytest.param(SURFACE, marks=pytest.mark.slow)])
def test_a_question_conforms_under_a_wrapper(env_id):
    env, params = topojax.make(
        env_id, size=9, view_radius=1, **{"max_holes": 3} if env_id == HOLES else {}
    )
    states, ts = assert_conforms(stacked := FrameStack(env, 2), params)
    assert stacked.truth(states).shape == (3,) and not ts.info["invalid_input"].any()


@both
def test_strict_types_x64_raw_keys_and_small_actions_change_no_shape_or_dtype(env_id):
    env, params = topojax.make(env_id)

    def outline(key, dtype):
        state, first = jax.eval_shape(env.reset, key, params)
        after = jax.eval_shape(env.step, key, state, jnp.zeros((), dtype), params)
        assert after == (state, first) and not any(a.weak_type for a in jax.tree.leaves(after))
        return after

    usual = outline(KEY, np.int32)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert outline(jax.random.PRNGKey(0), np.uint8) == usual
    with jax.enable_x64():
        assert outline(KEY, np.int64) == usual


@both
@pytest.mark.slow
def test_x64_plays_the_same_episodes(env_id):
    env, params, state, _, _ = first_lane(env_id)
    actions = np.random.default_rng(0).integers(5, size=128).tolist()
    usual = play(env, state, actions, params)
    with jax.enable_x64():
        chex.assert_trees_all_equal(play(env, state, actions, params), usual)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (SURFACE, {"size": 6}, "in sight of an edge.*7 or more"),
        (SURFACE, {"size": 26}, "from 5 to 25"),
        (SURFACE, {"size": (9, 14)}, "size must be an integer"),
        (SURFACE, {"view_radius": 0}, "view_radius must be"),
        (SURFACE, {"max_steps": 0}, "max_steps must be an integer from 1"),
        (SURFACE, {"max_steps": 1e3}, "max_steps must be an integer"),
        (SURFACE, {"max_holes": 2}, "unknown option 'max_holes'"),
        (SURFACE, {"autoreset": "no"}, "True or False"),
        (HOLES, {"max_holes": 0}, "max_holes must be"),
        (HOLES, {"max_holes": 13}, "size of 21 or more"),
        (HOLES, {"size": 25, "max_holes": 33}, "use fewer holes"),
        (HOLES, {"obs_mode": "global"}, "unknown option"),
        (HOLES, {"seed": 1}, "no layout seed"),
    ],
)
def test_options_that_would_break_a_promise_are_refused(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        topojax.make(env_id, **options)


def test_the_params_and_states_of_another_environment_are_refused():
    env, params, state, _, _ = first_lane(SURFACE)
    others = topojax.make(HOLES)[1], params.replace(sampler=levels.sampler("maze"))
    for other in *others, params.replace(max_steps=None):
        with pytest.raises(ValueError, match="not of this WhichSurface"):
            env.reset(KEY, other)
    with pytest.raises(ValueError, match="expected a state"):
        env.step(KEY, state.inner, 0, params)
    with pytest.raises(ValueError, match="taken"):
        topojax.register(SURFACE, lambda: (env, params))
