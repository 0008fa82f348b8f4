"""RobotCube's physics, against published dimensions and against C MuJoCo on the same model."""

import functools

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.tasks.lanes import LANES, assert_same, key, leaves_at
from topojax import make
from topojax.tasks.goals.trajectories import move_lanes
from topojax.tasks.robot_cube import physics, tasks
from topojax.tasks.robot_cube.arms import ARMS
from topojax.tasks.robot_cube.kinematics import body_frames, grasp_point, joints_for

mujoco, mjx = physics.import_mujoco()

ID, STEPS = "TopoJAX/RobotCube-v0", {LANES: 40, 100: 60}  # by the number of lanes
HALF, HOVER = {"ur10e": 0.025, "so101": 0.012}, {"ur10e": 0.2, "so101": 0.08}
both_arms = pytest.mark.parametrize("robot", ARMS)
# Compiling MJX is most of a test's time, so the quick tests keep to one arm and one batch size.
quickly_and_in_full = pytest.mark.parametrize(
    ("robot", "lanes"),
    [("ur10e", LANES), *(pytest.param(robot, 100, marks=pytest.mark.slow) for robot in ARMS)],
)

# Universal Robots' Denavit-Hartenberg table of the UR10e: a, d and alpha.
UR10E = [
    (0, 0.1807, np.pi / 2),
    (-0.6127, 0, 0),
    (-0.57155, 0, 0),
    (0, 0.17415, np.pi / 2),
    (0, 0.11985, -np.pi / 2),
    (0, 0.11655, 0),
]
# TheRobotStudio's SO-101: each joint's place, and its roll, pitch and yaw, in the link before it.
SO101 = [
    ((0.0388353, 0, 0.0624), (np.pi, 0, -np.pi)),
    ((-0.0303992, -0.0182778, -0.0542), (-np.pi / 2, -np.pi / 2, 0)),
    ((-0.11257, -0.028, 0), (0, 0, np.pi / 2)),
    ((-0.1349, 0.0052, 0), (0, 0, -np.pi / 2)),
    ((0, -0.0611, 0.0181), (np.pi / 2, 0.0486795, np.pi)),
]


def published_grasp_point(robot, angles):
    point, turn = np.zeros(3), Rotation.identity()
    if robot == "ur10e":
        for angle, (a, d, alpha) in zip(angles, UR10E, strict=True):
            turn = turn * Rotation.from_euler("z", angle)
            point, turn = point + turn.apply((a, 0, d)), turn * Rotation.from_euler("x", alpha)
        return point + turn.apply((0, 0, 0.145))  # from the flange
    for angle, (place, tilt) in zip(angles, SO101, strict=True):
        point = point + turn.apply(place)
        turn = turn * Rotation.from_euler("xyz", tilt) * Rotation.from_euler("z", angle)
    return point + turn.apply((0.008, 0, -0.092))  # from the last joint


def load_in_c(env):
    model = mujoco.MjModel.from_xml_string(env.mjcf)
    return model, mujoco.MjData(model)


def replay_in_c(env, max_step, qpos, actions):
    """(steps, 7) coordinates: the documented rules, with C MuJoCo's kinematics and physics."""
    arm, (model, data) = ARMS[env.robot], load_in_c(env)
    scratch, chain = mujoco.MjData(model), len(arm.links)
    low, high = model.jnt_range[:chain].T.copy()
    low[2] = arm.least_elbow
    jacobian = np.zeros((6, model.nv))

    def inverse_kinematics(target):
        scratch.qpos = data.qpos
        joints = scratch.qpos[:chain]
        for weight in [arm.tilt_weight] * 15 + [0] * 5:
            mujoco.mj_kinematics(model, scratch)
            mujoco.mj_comPos(model, scratch)
            mujoco.mj_jacSite(model, scratch, jacobian[:3], jacobian[3:], 0)
            r = scratch.site_xmat[0].reshape(3, 3)
            tilt = (r.T - r)[[2, 0, 1], [1, 2, 0]] / 2
            error = np.append(target - scratch.site_xpos[0], weight * tilt)
            j = jacobian[:, :chain] * np.repeat([1, weight], 3)[:, None]
            pull = error @ j
            j[:, ((joints <= low) & (pull < 0)) | ((joints >= high) & (pull > 0))] = 0
            change = j.T @ np.linalg.solve(j @ j.T + 0.01 * np.eye(6), error)
            joints[:] = np.clip(joints + change, low, high)
        return joints

    data.qpos, opening, path = qpos, 1.0, []
    mujoco.mj_kinematics(model, data)
    for action in actions.clip(-1, 1):
        target = np.clip(data.site_xpos[0] + max_step * action[:3], *arm.gripper_range)
        opening = np.clip(opening + action[3], 0, 1)
        data.ctrl[:chain] = inverse_kinematics(target)
        data.ctrl[chain:] = np.interp(opening, (0, 1), arm.finger_span)
        mujoco.mj_step(model, data, round(env.control_dt / model.opt.timestep))
        mujoco.mj_kinematics(model, data)
        path.append([*data.site_xpos[0], opening, *data.qpos[-7:-4]])
    return np.array(path)


@functools.cache
def scene(robot, lanes):
    env, params = make(ID, robot=robot, observation="state")
    expert = jax.jit(jax.vmap(lambda state: env.expert(state, params)))
    return env, params, tasks(key(), env, params, lanes)[0], expert


def act(env, params, state, policy, steps):
    """The states after each action, and the actions, with the axes (lanes, steps)."""
    rows = []
    for _ in range(steps):
        action = np.array(policy(state), np.float32)
        state = move_lanes(env, state, action, params)
        rows.append((state, action))
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *rows)


@functools.cache
def solved(robot, lanes):
    env, params, start, expert = scene(robot, lanes)
    return act(env, params, start, expert, STEPS[lanes])


def coordinates(states):
    return np.concatenate([states.gripper, states.opening[..., None], states.cube], axis=-1)


def placed(robot, cube, goal):
    near = np.linalg.norm((cube - goal)[..., :2], axis=-1) <= 2 * HALF[robot]
    return near & (cube[..., 2] < HALF[robot] + 0.01)


@both_arms
def test_forward_kinematics_agree_with_the_published_dimensions_and_with_c_mujoco(robot):
    arm, (model, data) = ARMS[robot], load_in_c(make(ID, robot=robot)[0])
    rng = np.random.default_rng(0)
    joints = rng.uniform(*model.jnt_range[:-1].T, (200, model.nu))
    poses = np.c_[joints, rng.normal(size=(200, 7))].astype(np.float32)
    locate = jax.jit(jax.vmap(lambda qpos: (grasp_point(arm, qpos), body_frames(arm, qpos))))
    points, bodies = jax.device_get(locate(poses))
    published = [published_grasp_point(robot, row[: len(arm.links)]) for row in joints]
    error = np.linalg.norm(points - published, axis=1).max()
    print(f"largest error {error:.2e} m")
    assert error < 1e-3
    for index, qpos in enumerate(poses):
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        np.testing.assert_allclose(points[index], data.site_xpos[0], atol=1e-5)
        np.testing.assert_allclose(bodies.origin[index], data.xpos, atol=1e-5)
        np.testing.assert_allclose(bodies.axes[index].reshape(-1, 9), data.xmat, atol=1e-5)


@both_arms
def test_inverse_kinematics_reach_the_whole_workspace_within_the_joint_limits(robot):
    arm = ARMS[robot]
    axes = arm.x_range, arm.y_range, (HALF[robot], HOVER[robot])
    grid = np.meshgrid(*(np.linspace(*span, 5, dtype=np.float32) for span in axes))
    targets = np.stack(grid, axis=-1).reshape(-1, 3)
    home = np.float32([link.home for link in arm.links])

    def reach(target):
        joints = joints_for(arm, home, target, 60)
        return joints, grasp_point(arm, joints)

    joints, points = jax.device_get(jax.jit(jax.vmap(reach))(targets))
    low, high = np.float32([link.limits for link in arm.links]).T
    assert np.linalg.norm(points - targets, axis=1).max() < 1e-3
    assert (low <= joints).all() and (joints <= high).all()


def test_nothing_but_contact_joins_the_cube_to_the_arm():
    for robot in ARMS:
        model, _ = load_in_c(make(ID, robot=robot)[0])
        cube = model.body("cube")
        assert model.neq == model.ntendon == model.nmocap == model.nmesh == 0
        assert cube.parentid == 0 and cube.dofnum == 6 and model.body_gravcomp[cube.id] == 0
        assert cube.jntadr not in model.actuator_trnid[:, 0]


@quickly_and_in_full
def test_the_expert_lifts_the_cube_and_puts_it_down_at_the_goal(robot, lanes):
    states, _ = solved(robot, lanes)
    done = placed(robot, states.cube, states.goal)
    lifted = states.cube[..., 2].max(axis=1) > 2 * HALF[robot]
    print(
        f"placed {done[:, -1].mean()}, lifted {lifted.mean()}, by {done.argmax(axis=1).max() + 1}"
    )
    assert (done[:, -1] & lifted).mean() >= 0.9 and not done[:, 0].any()
    assert (states.opening[done[:, -1], -1] == 1).all() and not states.blew_up.any()
    np.testing.assert_allclose(states.gripper[done[:, -1], -1, 2], HOVER[robot], atol=1e-3)


@quickly_and_in_full
@pytest.mark.parametrize("blind", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_with_open_fingers_the_cube_never_leaves_the_table(robot, lanes, blind):
    env, params, start, expert = scene(robot, lanes)
    recorded = iter(solved(robot, lanes)[1].swapaxes(0, 1))

    def opened(state):
        return np.c_[(next(recorded) if blind else expert(state))[:, :3], np.ones(lanes)]

    states, _ = act(env, params, start, opened, STEPS[lanes] if blind or lanes > LANES else 24)
    up = Rotation.from_quat(np.roll(states.cube_quat, -1, -1).reshape(-1, 4)).as_matrix()[:, 2]
    lowest_corner = states.cube[..., 2].ravel() - HALF[robot] * abs(up).sum(axis=1)
    print(f"lowest corner up to {lowest_corner.max():.2e}, centre {states.cube[..., 2].max():.4f}")
    assert np.linalg.norm(states.gripper - states.cube, axis=-1).min(axis=1).max() < HALF[robot]
    assert lowest_corner.max() < 1e-3


@quickly_and_in_full
def test_with_no_action_the_cube_and_the_gripper_stay_still(robot, lanes):
    env, params, start, _ = scene(robot, lanes)
    states, _ = act(env, params, start, lambda _: np.zeros((lanes, 4)), 60 if lanes > LANES else 10)
    drift = abs(coordinates(states) - np.asarray(start.coordinates)[:, None])
    print(f"cube {drift[..., 4:].max():.2e}, gripper {drift[..., :3].max():.2e} m")
    assert drift[..., 4:].max() < 1e-4 and drift[..., :3].max() < 1e-3


@quickly_and_in_full
def test_the_same_actions_in_c_mujoco_give_the_same_path_and_outcome(robot, lanes):
    env, params, start, _ = scene(robot, lanes)
    states, actions = solved(robot, lanes)
    starts, max_step = np.asarray(start.qpos), float(params.max_step)
    theirs = np.array(
        [replay_in_c(env, max_step, *pair) for pair in zip(starts, actions, strict=True)]
    )
    gap = np.linalg.norm(states.gripper - theirs[..., :3], axis=-1).max()
    goal = states.goal[:, -1]
    same = placed(robot, states.cube[:, -1], goal) == placed(robot, theirs[:, -1, 4:], goal)
    print(f"largest gap {gap:.2e} m, same outcome {same.mean()}")
    assert gap < 5e-3 and same.mean() >= 0.9


@quickly_and_in_full
def test_a_held_cube_stays_between_the_fingers_and_falls_when_they_open(robot, lanes):
    env, params, *_ = scene(robot, lanes)
    states, _ = solved(robot, lanes)
    highest = leaves_at(states, (np.arange(lanes), states.cube[..., 2].argmax(axis=1)))
    steps = 30 if lanes > LANES else 10
    held, _ = act(env, params, highest, lambda _: np.tile([0, 0, 0, -1], (lanes, 1)), steps)
    slip = abs((held.cube - held.gripper) - (highest.cube - highest.gripper)[:, None]).max()
    dropped, _ = act(env, params, highest, lambda _: np.tile([0, 0, 0, 1], (lanes, 1)), 10)
    print(f"slip {slip:.2e} m in {steps / 10:g} s")
    assert slip < 0.25 * HALF[robot]
    assert (dropped.cube[:, -1, 2] < 3**0.5 * HALF[robot]).all()


@pytest.mark.slow
@quickly_and_in_full
def test_rough_actions_neither_blow_up_nor_push_the_cube_through_the_table(robot, lanes):
    env, params, start, expert = scene(robot, lanes)
    rng = np.random.default_rng(0)

    def rough(state):
        action = np.asarray(expert(state)) + rng.normal(0, 0.5, (lanes, 4))
        action[::2, 2:] = -1  # half of the lanes press down with shut fingers
        return action

    states, _ = act(env, params, start, rough, STEPS[lanes])
    low, high = ARMS[robot].gripper_range
    print(f"cube from {states.cube[..., 2].min():.4f} to {states.cube[..., 2].max():.4f} m")
    assert not states.blew_up.any() and states.cube[..., 2].min() > 0.5 * HALF[robot]
    assert (states.gripper > low - 0.01).all() and (states.gripper < high + 0.01).all()


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_lane_that_blows_up_ends_with_a_flag_and_leaves_the_others_alone(autoreset):
    env, params = make(ID, observation="state", autoreset=autoreset)
    sound = scene("ur10e", LANES)[2]
    qvel, cube = np.array(sound.qvel), np.array(sound.cube)
    qvel[1], qvel[2, 0], cube[3] = 1e12, np.nan, np.inf
    keys, actions = jax.random.split(key(), LANES), np.full((LANES, 4), 0.5, np.float32)
    step = functools.partial(jax.vmap(env.step, (0, 0, 0, None)), keys)
    expected = step(sound, actions, params)
    found = state, ts = jax.device_get(step(sound.replace(qvel=qvel, cube=cube), actions, params))

    broken = np.isin(np.arange(LANES), [1, 2, 3])
    assert_same((ts.info["blew_up"], ts.terminated), (broken, broken))
    assert_same(leaves_at(found, ~broken), leaves_at(jax.device_get(expected), ~broken))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))
    assert all(env.observation_spec.contains(obs) for obs in (*ts.obs, *ts.final_obs))
    later = step(state, actions, params)[1]
    assert later.info["blew_up"].tolist() == (broken & (not autoreset)).tolist()


@pytest.mark.slow
def test_a_cube_too_heavy_for_the_friction_slips_out_of_the_fingers(monkeypatch):
    # The fingers press with 25 N each, so that friction carries at most 2 × 1.5 × 25 N, or 7.6 kg.
    monkeypatch.setitem(ARMS, "heavy", ARMS["ur10e"]._replace(cube_mass=10.0))
    env, params, start, expert = scene("heavy", LANES)
    states, _ = act(env, params, start, expert, 30)
    assert ((states.opening == 0) & (states.gripper[..., 2] > 0.05)).any(axis=1).all()
    assert states.cube[..., 2].max() < 0.05 and not states.blew_up.any()


@pytest.mark.slow
def test_the_stages_equal_the_whole_step_of_mjx_when_lanes_run_side_by_side():
    """An accelerator takes this path: a plain `vmap`, with no loop over the lanes."""
    env, *_ = scene("ur10e", LANES)
    states = leaves_at(solved("ur10e", LANES)[0], np.s_[0, 4:20])  # before, in and after a grasp
    motion = physics.Motion(states.qpos, states.qvel, states.qacc)
    controls = states.joints * np.float32([1] * 6 + [0] * 2)
    source, _ = load_in_c(env)
    model, blank = mjx.put_model(source, impl="jax"), mjx.make_data(source, impl="jax")

    def whole(motion, controls):
        data = blank.replace(ctrl=controls, **motion._asdict())
        return jax.lax.fori_loop(0, 20, lambda _, data: mjx.step(model, data), data).qpos

    staged = jax.jit(jax.vmap(functools.partial(physics.simulate, env._simulation)))(
        motion, controls
    )
    np.testing.assert_allclose(staged.qpos, jax.jit(jax.vmap(whole))(motion, controls), atol=1e-3)
