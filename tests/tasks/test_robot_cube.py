"""RobotCube's episodes, cameras and data calls."""

import contextlib
import functools
import itertools
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.stats import kstest

import topojax
from tests.tasks.lanes import LANES, assert_same, key, leaves_at, play_lanes, random_actions
from tests.tasks.test_robot_physics import (
    HALF,
    HOVER,
    ID,
    both_arms,
    coordinates,
    load_in_c,
    mujoco,
    placed,
    scene,
    solved,
)
from topojax import make
from topojax.tasks.robot_cube import (
    collect,
    goal_reaching,
    run_policy,
    sample_targets,
    solve,
    tasks,
)

SIZE = 96
WORKSPACE = {"ur10e": ((0.55, -0.25), (0.95, 0.25)), "so101": ((0.16, -0.1), (0.3, 0.1))}
FRONT = {
    "ur10e": ((1.15, -0.65, 1.05), (0.6, 0, 0)),
    "so101": ((0.62, -0.33, 0.36), (0.2, 0, 0.04)),
}
WRIST_EYE = {"ur10e": (0, -0.09, 0.1), "so101": (0, -0.045, 0.06)}
quickly_and_slowly = pytest.mark.parametrize(
    "robot", ["ur10e", pytest.param("so101", marks=pytest.mark.slow)]
)


def pinhole(robot, camera, data):
    """A documented camera's eye, and the matrix from pixels (right, down, 1) to directions."""
    (eye, target), up, degrees = np.array(FRONT[robot]), (0, 0, 1), 40
    if camera == "wrist":
        grasp, hand = data.site_xpos[0], data.site_xmat[0].reshape(3, 3)
        up, degrees = hand[:, 2], 75
        eye, target = grasp + hand @ WRIST_EYE[robot], grasp - HOVER[robot] * up
    right = np.cross(target - eye, up)
    axes = np.array([right, np.cross(target - eye, right), target - eye]).T
    focal = SIZE / 2 / np.tan(np.radians(degrees / 2))
    lens = [[focal, 0, SIZE / 2], [0, focal, SIZE / 2], [0, 0, 1]]
    return eye, axes / np.linalg.norm(axes, axis=0) @ np.linalg.inv(lens)


def project(robot, camera, data, points):
    """The (n, 2) pixels of points in the world."""
    if camera == "top":
        low, high = np.array(WORKSPACE[robot])
        offsets = (points[:, :2] - (low + high) / 2)[:, ::-1]
        return SIZE * (0.5 - offsets / ((high - low).max() + 0.1))
    eye, matrix = pinhole(robot, camera, data)
    seen = np.linalg.solve(matrix, (points - eye).T).T
    return seen[:, :2] / seen[:, 2:]


def seen_in_c(robot, camera, model, data, pixels):
    """The geom that C MuJoCo's ray through each of (n, 2) pixels meets first."""
    if camera == "top":
        low, high = np.array(WORKSPACE[robot])
        places = (low + high) / 2 + (0.5 - pixels[:, ::-1] / SIZE) * ((high - low).max() + 0.1)
        rays = [((x, y, 2), (0, 0, -1)) for x, y in places]
    else:
        eye, matrix = pinhole(robot, camera, data)
        rays = [(eye, matrix @ (*pixel, 1)) for pixel in pixels]
    geoms = np.zeros((len(rays), 1), np.int32)
    for (origin, direction), geom in zip(rays, geoms, strict=True):
        mujoco.mj_ray(model, data, origin, direction, None, True, -1, geom)
    return geoms[:, 0]


def is_blue(images):
    return images[..., 2, :, :] > 2 * images[..., 0, :, :]


@quickly_and_slowly
@pytest.mark.parametrize("camera", ["front", "top", "wrist"])
def test_the_cubes_pixels_lie_where_its_projection_says(robot, camera):
    env, params, *_ = scene(robot, LANES)
    states = leaves_at(solved(robot, LANES)[0], np.s_[:, :20:4])
    turns = np.random.default_rng(0).normal(size=(LANES, 5, 4))
    states = states.replace(cube_quat=np.float32(turns / np.linalg.norm(turns, axis=-1)[..., None]))
    images = np.asarray(env.render(states, params, camera, SIZE)).reshape(-1, 3, SIZE, SIZE)

    model, data = load_in_c(env)
    cube, signs = model.geom("cube").id, np.array(list(itertools.product([-1, 1], repeat=3)))
    pixels = np.indices((SIZE, SIZE))[::-1].reshape(2, -1).T + 0.5
    total = strays = missing = 0
    for qpos, image in zip(np.asarray(states.qpos).reshape(len(images), -1), images, strict=True):
        data.qpos, blue = qpos, is_blue(image).ravel()
        mujoco.mj_kinematics(model, data)
        corners = qpos[-7:-4] + HALF[robot] * signs @ data.geom_xmat[cube].reshape(3, 3).T
        outline = ConvexHull(project(robot, camera, data, corners)).equations
        inside = (pixels @ outline[:, :2].T + outline[:, 2]).max(axis=1) < 0.01  # of a pixel
        unhidden = seen_in_c(robot, camera, model, data, pixels[inside]) == cube
        total, strays = total + blue.sum(), strays + blue[~inside].sum()
        missing += (blue[inside] != unhidden).sum()
    print(f"{total} blue pixels, {strays} outside the outline, {missing} wrong within it")
    assert total > 300 and strays == 0 and missing <= total / 1000

    # The arm too. Light scales a colour, and keeps the ratios of its channels.
    geoms = seen_in_c(robot, camera, model, data, pixels)
    ours, theirs = images[-1].reshape(3, -1).T, model.geom_rgba[geoms, :3]
    wrong = abs(ours / ours[:, :1] - theirs / theirs[:, :1]).max(axis=1) > 0.015
    assert len(set(geoms)) > 2 and wrong.mean() < 0.001


@pytest.mark.slow
def test_an_image_observation_marks_the_goal_and_other_images_only_if_asked():
    env, params = make(ID, camera="top", size=SIZE, goal=(0.9, -0.2))
    state, ts = env.reset(key(), params, gripper=(0.55, 0.25), cube=(0.8, 0.0))
    marked, plain = np.asarray(ts.obs), np.asarray(env.render(state, params))
    np.testing.assert_array_equal(env.render(state, params, goal=state.goal), marked)
    marker, cube = np.argwhere((marked != plain).any(axis=0)), np.argwhere(is_blue(plain))
    np.testing.assert_allclose(env.position(state), (0.5, 0.5 - 0.05 / 0.6), atol=1e-6)
    np.testing.assert_allclose(cube.mean(axis=0)[::-1] + 0.5, SIZE * env.position(state), atol=0.5)
    np.testing.assert_allclose(marker.mean(axis=0) + 0.5, (SIZE / 4, SIZE * 5 / 6), atol=0.5)


@quickly_and_slowly
def test_episodes_start_anywhere_in_the_workspace_with_a_goal_away_from_the_cube(robot):
    env, params = make(ID, robot=robot)
    start, goal = jax.device_get(tasks(key(), env, params, 1000))
    (low, high), half = np.array(WORKSPACE[robot]), HALF[robot]
    places = (np.c_[start.gripper[:, :2], start.cube[:, :2]] - np.tile(low, 2)) / np.tile(
        high - low, 2
    )
    assert all(kstest(column, "uniform").pvalue > 1e-3 for column in places.T)
    assert abs(np.corrcoef(places.T) - np.eye(4)).max() < 0.12
    heights = np.c_[start.gripper[:, 2], start.cube[:, 2], goal[:, 2], start.opening]
    np.testing.assert_allclose(
        heights, np.tile([HOVER[robot], half, half, 1], (1000, 1)), atol=1e-4
    )
    distance = np.linalg.norm(goal - start.cube, axis=1)
    span = 2 * half + 0.02, (high - low)[0] / 2 + 0.1
    assert span[0] - 1e-6 < distance.min() < span[0] + 0.01
    assert span[1] - 0.01 < distance.max() < span[1] + 1e-6
    assert (low - 1e-6 <= goal[:, :2]).all() and (goal[:, :2] <= high + 1e-6).all()


def test_a_step_pays_minus_the_distance_and_success_does_not_end_the_episode():
    env, params = make(ID, observation="state", max_steps=32)
    step, (_, _, state, expert) = jax.vmap(env.step, (0, 0, 0, None)), scene("ur10e", LANES)
    keys, first_goal = jax.random.split(key(), LANES), np.asarray(state.goal)
    for index in range(1, 33):
        state, ts = jax.device_get(step(keys, state, expert(state), params))
        cube, goal = ts.final_obs[:, 4:7], ts.final_obs[:, 7:]
        distance = np.linalg.norm((cube - goal)[:, :2], axis=1)
        np.testing.assert_allclose([-ts.reward, ts.info["distance"]], [distance] * 2, atol=1e-6)
        assert_same((ts.info["goal_reached"], goal), (placed("ur10e", cube, goal), first_goal))
        assert_same(ts.obs, np.c_[coordinates(state), state.goal])
        assert not ts.terminated.any() and (ts.truncated == (index == 32)).all()
    assert ts.info["goal_reached"].all() and (state.goal != first_goal).any(axis=1).all()


def test_a_fixed_goal_outlasts_episodes_and_actions_are_clipped():
    env, params = make(ID, observation="state", goal=(0.6, 0.2), max_steps=2)
    actions = np.sign(random_actions(env, (LANES, 3)))
    _, states, ts = found = play_lanes(env, params, actions)
    assert ts.done[:, 1].all() and (states.goal == np.float32([0.6, 0.2, 0.025])).all()
    assert_same(play_lanes(env, params, 7 * actions), found)


@pytest.mark.slow
def test_a_start_outside_the_workspace_raises_or_is_flagged():
    env, params = make(ID, observation="state")
    with pytest.raises(ValueError, match="cube must lie between"):
        env.reset(key(), params, cube=(0.2, 0))
    reset = jax.jit(lambda place: env.reset(key(), params, cube=place)[1])
    inside, outside = reset(np.array([0.55, 0.25])), reset(np.array([0.2, 0.0]))
    assert inside.obs[4:6].tolist() == pytest.approx([0.55, 0.25])
    assert not inside.info["invalid_input"] and outside.info["invalid_input"]
    assert 0.55 <= outside.obs[4] <= 0.95


@pytest.mark.slow
@both_arms
def test_reaching_scores_the_gripper_in_three_dimensions(robot):
    env, params = make(ID, robot=robot, task="reach", observation="state")
    start, goal = tasks(key(), env, params, LANES)
    assert 3 * HALF[robot] <= goal[:, 2].min() < goal[:, 2].max() <= HOVER[robot]
    end = solve(env, params, start, steps=20)
    np.testing.assert_allclose(end.gripper, goal, atol=1e-3)
    np.testing.assert_allclose(end.cube, start.cube, atol=1e-4)

    def direct(obs):
        return np.c_[(obs[:, 7:] - obs[:, :3]) / params.max_step, np.ones(LANES)]

    other = np.roll(goal, 1, axis=0)
    policies = {"direct": direct, "idle": lambda obs: np.zeros((LANES, 4))}
    report = goal_reaching(env, params, policies, start, other, steps=16)
    first = np.linalg.norm(start.gripper - other, axis=1)
    np.testing.assert_allclose(report.distances["idle"][:, -1], first, atol=1e-3)
    assert report.summary["idle"].success_rate == (first <= 2 * HALF[robot]).mean()
    assert report.summary["direct"].success_rate == 1 and report.summary["direct"].spl > 0.8
    path = run_policy(env, params, direct, start.replace(goal=other), steps=16)
    assert_same(np.asarray(path), report.paths["direct"])


def test_a_cube_in_the_air_over_the_goal_is_no_success():
    env, _ = make(ID)
    cubes = [[0.7, 0.04, 0.025], [0.7, 0.06, 0.025], [0.7, 0, 0.034], [0.7, 0, 0.036]]
    states, goal = np.c_[np.zeros((4, 4)), cubes], (0.7, 0, 0.025)
    np.testing.assert_allclose(env.distance(states, goal), [0.04, 0.06, 0, 0], atol=1e-7)
    assert env.success(states, goal).tolist() == [True, False, True, False]


def test_solve_takes_the_cube_to_sampled_targets():
    env, params, start, _ = scene("ur10e", LANES)
    target = sample_targets(key(1), env, start, (0.1, 0.12))
    distance = np.linalg.norm(target - start.cube, axis=1)
    assert 0.1 - 1e-6 < distance.min() < distance.max() < 0.12 + 1e-6
    assert placed("ur10e", np.asarray(solve(env, params, start, target, 30).cube), target).all()
    with pytest.raises(ValueError, match="found no goal"):
        sample_targets(key(), env, start, (0.7, 0.8))


@pytest.mark.slow
def test_collected_actions_lead_from_each_state_to_the_next_and_success_brings_a_new_goal():
    env, params = make(ID, observation="state", size=SIZE)
    data = jax.device_get(collect(key(), env, params, 32, LANES, cameras=["front", "top"]))
    assert data["pixels"].shape == (LANES, 32, 2, 3, SIZE, SIZE)
    actions, states, goals = data["actions"], data["states"], data["goals"]
    assert abs(actions).max() == 1 and not actions[:, -1].any()
    assert np.std(1 - abs(actions[:, :-1, 3])) == pytest.approx(0.04 * 0.584, rel=0.25)  # clipped
    np.testing.assert_allclose(
        states[:, 1:, 3], (states[..., 3] + actions[..., 3]).clip(0, 1)[:, :-1]
    )
    moves = np.diff(states[..., :3], axis=1)
    assert np.corrcoef(moves.ravel(), actions[:, :-1, :3].ravel())[0, 1] > 0.97

    renewed = (goals[:, 1:-1] != goals[:, :-2]).any(axis=-1)
    assert_same(renewed, placed("ur10e", states[:, 1:-1, 4:], goals[:, :-2]))
    assert renewed.any(axis=1).all()
    seen = np.argwhere(is_blue(data["pixels"][:, :, 1]))  # lane, step, row, column
    expected = SIZE * np.asarray(env.position(states))[seen[:, 0], seen[:, 1]]
    assert abs(seen[:, :1:-1] + 0.5 - expected).max() < SIZE * 0.025 * 3**0.5 / 0.6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e, p, s: collect(key(), e, p, 1), "steps must be an integer of at least 2"),
        (lambda e, p, s: collect(key(), e, p, 2, noise=-1), "noise must be at least 0"),
        (lambda e, p, s: collect(key(), e, p, 2, cameras="top"), "cameras must be a list"),
        (lambda e, p, s: collect(key(), e, p, 2, cameras=["tpo"]), "did you mean 'top'"),
        (lambda e, p, s: tasks(key(), e, p, 0), "batch_size must be"),
        (lambda e, p, s: sample_targets(key(), e, s, (0.2, 0.1)), "near <= far"),
        (lambda e, p, s: solve(e, p, leaves_at(s, 0)), "batch of lanes"),
        (lambda e, p, s: solve(e, p, s, np.zeros((LANES, 3))), "goal must lie between"),
        (lambda e, p, s: solve(e, p, s, np.zeros((LANES, 2))), "goal must be numbers of shape"),
        (lambda e, p, s: e.render(s.coordinates, p), "states must be a state"),
        (lambda e, p, s: e.render(s, p, size=0), "size must be"),
        (lambda e, p, s: e.expert(s, p), "use jax.vmap"),
    ],
)
def test_a_bad_argument_is_refused_by_name(call, message):
    env, params, start, _ = scene("ur10e", LANES)
    with pytest.raises(ValueError, match=message):
        call(env, params, jax.device_get(start))


def test_without_the_extra_the_id_is_listed_and_making_it_names_the_install_command():
    program = f"""
import sys
sys.modules["mujoco"] = None
import topojax, topojax.tasks as tasks
assert {ID!r} in tasks.TASK_IDS and tasks.task_options({ID!r})["robot"] == "ur10e"
try:
    topojax.make({ID!r})
except ImportError as error:
    sys.stderr.write(str(error))
del sys.modules["mujoco"]
sys.modules.update(glfw=None, OpenGL=None, torch=None)
topojax.make({ID!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.endswith('pip install ".[robot]"') and done.stdout == ""


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
def test_solve_runs_under_jit_at_another_control_rate(x64):
    if x64 and jax.__version_info__ < (0, 8):
        pytest.skip("it is refused there")
    with jax.enable_x64(True) if x64 else contextlib.nullcontext():
        env, params = topojax.make(ID, robot="so101", control_dt=0.062, observation="state")
        start, goal = tasks(key(), env, params, 4)
        end = jax.jit(functools.partial(solve, env, steps=80))(params, start)
    assert load_in_c(env)[0].opt.timestep == pytest.approx(0.062 / 13)
    assert end.cube.dtype == np.float32 and placed("so101", np.asarray(end.cube), goal).all()
