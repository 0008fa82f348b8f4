import jax
import numpy as np
import pytest
from scipy.stats import kstest

from tests.tasks.lanes import key, play, play_lanes
from topojax import make
from topojax.tasks.point_mass import collect, goal_reaching, run_policy, sample_goals

POINT_MASS, MACAW = "TopoJAX/PointMass-v0", "TopoJAX/Macaw-v0"
both_worlds = pytest.mark.parametrize(
    ("id", "low", "high"), [(POINT_MASS, 0, 1), (MACAW, 0.15, 0.85)]
)


def test_the_point_mass_image_has_the_known_pixels_and_follows_the_formula():
    env, params = make(POINT_MASS)
    centred, image = np.asarray(env.render([[0.5, 0.5], [0.2, 0.9]], params))
    np.testing.assert_allclose(centred[:, 0, 0], [0.78281, 0.78281, 0.95719], atol=1e-5)
    np.testing.assert_allclose(centred[:, 16, 16], [0.15067, 0.20674, 0.39326], atol=1e-5)
    v, u = (np.indices((32, 32)) + 0.5) / 32
    w = np.exp(-((u - 0.2) ** 2 + (v - 0.9) ** 2) / (2 * 0.06**2))
    ground, dot = 0.78 + 0.18 * np.array([u, v, 1 - u]), np.array([0.10, 0.16, 0.36])
    np.testing.assert_allclose(image, (1 - w) * ground + w * dot[:, None, None], atol=1e-6)


@both_worlds
def test_an_episode_clips_actions_and_positions_and_pays_distance_and_effort(id, low, high):
    actions = np.random.default_rng(0).uniform(-2, 2, (2000, 100, 2))
    first, _, ts = play_lanes(*make(id, observation="state"), actions)
    before = np.concatenate([first.obs[:, None], ts.obs[:, :-1]], axis=1)
    push = actions.clip(-1, 1)
    after = (before + 0.1 * push).clip(low, high)
    distance = np.linalg.norm(after - [0.75, 0.25], axis=-1)
    np.testing.assert_allclose(ts.final_obs, after, atol=1e-6)
    np.testing.assert_allclose(ts.reward, -distance - 0.001 * (push**2).sum(axis=-1), atol=1e-6)
    clear = abs(distance - 0.1) > 1e-6
    np.testing.assert_array_equal(ts.info["goal_reached"][clear], distance[clear] <= 0.1)
    assert not ts.terminated.any() and ts.truncated[:, -1].all() and not ts.truncated[:, :-1].any()
    for starts in (first.obs, ts.obs[:, -1]):
        assert kstest(starts.ravel(), "uniform", (low, high - low)).pvalue > 1e-3
        assert abs(np.corrcoef(starts.T)[0, 1]) < 0.08


def test_a_start_outside_the_bounds_raises_or_is_flagged():
    env, params = make(MACAW, observation="state")
    reset = jax.jit(lambda position: env.reset(key(), params, position=position)[1])
    inside, outside = reset(np.array([0.15, 0.85])), reset(np.array([0.1, 0.5]))
    assert inside.obs.tolist() == pytest.approx([0.15, 0.85]) and not inside.info["invalid_input"]
    assert outside.info["invalid_input"] and env.observation_spec.contains(outside.obs)
    assert env.observation_spec.contains(inside.obs)
    with pytest.raises(ValueError, match=r"must lie between 0\.15 and 0\.85"):
        env.reset(key(), params, position=(0.1, 0.5))


@both_worlds
def test_collected_actions_lead_from_each_state_to_the_next(id, low, high):
    env, params = make(id, size=16, max_episode_steps=2)
    data = jax.device_get(collect(key(), env, params, steps=6, batch_size=3))
    assert data["pixels"].shape == (3, 6, 3, 16, 16) and not data["actions"][:, -1].any()
    moved = (data["states"] + 0.1 * data["actions"]).clip(low, high)
    np.testing.assert_allclose(data["states"][:, 1:], moved[:, :-1], atol=1e-6)
    phase = {"phase": np.tile(np.arange(6) * np.pi / 2, (3, 1))} if id == MACAW else {}
    np.testing.assert_allclose(
        data["pixels"], env.render(data["states"], params, **phase), atol=1e-5
    )
    with pytest.raises(ValueError, match="at least 2"):
        collect(key(), env, params, steps=1)


def test_goals_lie_within_the_bounds_at_the_asked_distance_or_the_search_stops():
    env, _ = make(MACAW)
    starts = np.random.default_rng(0).uniform(0.15, 0.85, (500, 2))
    goals = np.asarray(sample_goals(key(), env, starts))
    distance = np.linalg.norm(goals - starts, axis=1)
    assert 0.15 <= goals.min() < goals.max() <= 0.85
    assert 0.2 - 1e-6 <= distance.min() < 0.21 and 0.49 < distance.max() <= 0.5 + 1e-6
    offsets = np.asarray(sample_goals(key(), env, np.full((500, 2), 0.5), (0.1, 0.2))) - 0.5
    assert kstest(np.arctan2(*offsets.T), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3
    with pytest.raises(ValueError, match="found no goal"):
        sample_goals(key(), env, [[0.5, 0.5]], (0.6, 0.7))
    with pytest.raises(ValueError, match="near <= far"):
        sample_goals(key(), env, starts, (0.5, 0.2))


def test_distance_pairs_each_lane_with_its_own_goal():
    env, _ = make(POINT_MASS)
    states, goals = np.zeros((2, 2, 2)), [[0.3, 0.4], [0, 0.05]]
    np.testing.assert_allclose(env.distance(states, goals), [[0.5, 0.5], [0.05, 0.05]], atol=1e-7)
    assert env.success(states, goals).tolist() == [[False, False], [True, True]]
    with pytest.raises(ValueError, match="one row a lane"):
        env.distance(np.zeros((3, 2)), goals)


def test_a_policy_sees_the_images_of_the_states_that_it_visits():
    env, params = make(POINT_MASS, max_episode_steps=2)
    seen = []

    def policy(images):
        seen.append(images)
        return np.array([[1.0, -1.0]])

    path = run_policy(env, params, policy, [[0.5, 0.15]], steps=3)
    np.testing.assert_allclose(path, [[[0.5, 0.15], [0.6, 0.05], [0.7, 0], [0.8, 0]]], atol=1e-6)
    np.testing.assert_allclose(np.stack(seen, axis=1), env.render(path[:, :3], params), atol=1e-6)
    lanes = jax.jit(jax.vmap(lambda key: env.reset(key, params, position=(0.5, 0.15))[0]))(
        key()[None]
    )
    np.testing.assert_array_equal(run_policy(env, params, policy, lanes, steps=3), path)
    with pytest.raises(ValueError, match="policy's actions must be finite"):
        run_policy(env, params, lambda _: [[np.nan, 0]], [[0.5, 0.5]], steps=1)


def test_the_goal_reaching_report_has_the_figures_of_three_straight_lines():
    env, params = make(POINT_MASS, observation="state")
    start = [[0.1, 0.1], [0.1, 0.5], [0.1, 0.9]]
    goal = [[0.5, 0.1], [0.45, 0.5], [0.3, 0.9]]  # hit, overshot by 0.05, overshot by 0.2
    policies = {"right": lambda _: np.tile([1, 0], (3, 1)), "idle": np.zeros_like}
    report = goal_reaching(env, params, policies, start, goal, steps=4)
    right, idle = report.summary.values()
    assert (right.success_rate, right.reached) == (2 / 3, 1)
    assert right.interval == pytest.approx((0.20766, 0.93851), abs=1e-5)
    assert (right.progress, right.spl) == pytest.approx((6 / 7, (1 + 0.35 / 0.4) / 3), abs=1e-5)
    assert (idle.success_rate, idle.reached, idle.progress, idle.spl) == (0, 0, 0, 0)
    assert report.paths["idle"].shape == (3, 5, 2) and report.actions["idle"].shape == (3, 4, 2)
    assert str(report).splitlines()[1].split()[:2] == ["right", "0.667"]


def test_the_wings_gain_a_quarter_beat_each_step_and_glide_at_0_and_pi():
    env, params = make(MACAW)
    first, states, ts = play(env, params, np.zeros((4, 2)))
    np.testing.assert_allclose(states.phase, np.array([1, 2, 3, 0]) * np.pi / 2, atol=1e-6)
    up, level, down, again = ts.obs
    for image in (level, again, env.render(states.position[0], params)):
        np.testing.assert_allclose(image, first.obs, atol=1e-4)
    np.testing.assert_allclose(env.render(states, params), ts.obs, atol=1e-4)
    heights = [np.nonzero(image[2] - image[0] > 0.55)[0].mean() for image in (up, level, down)]
    assert heights == sorted(set(heights))
    assert 0 <= ts.obs.min() < ts.obs.max() <= 1


@pytest.mark.parametrize("scale", [1, 0.5])
def test_the_macaw_is_0_36_scale_long_at_any_size(scale):
    env, params = make(MACAW, size=256, scale=scale)
    scene, empty = np.asarray(env.render([[0.5, 0.5], [9, 9]], params))
    columns = np.flatnonzero((abs(scene - empty) > 0.1).any(axis=(0, 1)))
    assert np.ptp(columns) / 256 == pytest.approx(0.36 * scale, abs=0.01)
    small = make(MACAW, size=64)[0].render([0.5, 0.5], params)
    assert np.abs(scene.reshape(3, 64, 4, 64, 4).mean(axis=(2, 4)) - small).mean() < 0.005
