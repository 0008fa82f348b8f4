"""How an episode starts, and what an action does, for one lane."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.arrays import select
from topojax.tasks.goals.points import anywhere, first_accepted
from topojax.tasks.robot_cube.arms import RobotArm, floats
from topojax.tasks.robot_cube.compiling import lane_function
from topojax.tasks.robot_cube.kinematics import grasp_point, joints_for
from topojax.tasks.robot_cube.physics import Motion, Simulation, simulate
from topojax.tasks.robot_cube.types import RobotCubeState

_STEP_ROUNDS, _RESET_ROUNDS = 20, 60  # of the inverse kinematics
_SOUND_LIMIT = 1e4  # a position or a velocity beyond this means that the simulation has blown up


def draw_goal(
    arm: RobotArm, task: str, noise: jax.Array, cube: jax.Array, span: jax.Array
) -> jax.Array:
    """(3,): a goal in the workspace whose distance from the cube, seen from above, is in `span`."""

    def propose(attempt: jax.Array) -> tuple[jax.Array, jax.Array]:
        point = anywhere(
            arm.workspace, noise + attempt.astype(jnp.uint32) * stream.GOLDEN_STRIDE, 4
        )
        distance = jnp.linalg.norm(point - cube[:2])
        return point, (span[0] <= distance) & (distance <= span[1])

    height = jnp.float32(arm.cube_half)
    if task == "reach":  # high enough for the fingers to pass over the cube
        lowest = 3 * arm.cube_half
        height = lowest + (arm.hover - lowest) * stream.unit(stream.bits(noise, 6))
    return jnp.append(first_accepted(propose, 2), height)


@lane_function
def begin(arm: RobotArm, gripper: jax.Array, cube: jax.Array, goal: jax.Array) -> RobotCubeState:
    """A scene at rest: the open gripper hovers over one (x, y), and the cube lies at another."""
    home = jnp.asarray(floats([link.home for link in arm.links]))
    chain = joints_for(arm, home, jnp.append(gripper, arm.hover), _RESET_ROUNDS)
    joints = jnp.append(chain, _finger_positions(arm, jnp.float32(1)))
    still = jnp.zeros(len(joints) + 6, jnp.float32)
    return RobotCubeState(
        gripper=grasp_point(arm, joints),
        opening=jnp.float32(1),
        cube=jnp.append(cube, arm.cube_half),
        goal=goal,
        joints=joints,
        cube_quat=jnp.array([1, 0, 0, 0], jnp.float32),
        qvel=still,
        qacc=still,
        shut_steps=jnp.int32(0),
        blew_up=jnp.bool_(False),
    )


@lane_function
def move(
    simulation: Simulation, state: RobotCubeState, action: jax.Array, max_step: jax.Array
) -> RobotCubeState:
    """The lane after the action (dx, dy, dz, grip)."""
    opening, controls = command(simulation.arm, state, action, max_step)
    motion = simulate(simulation, Motion(state.qpos, state.qvel, state.qacc), controls)
    joints, cube, cube_quat = jnp.split(motion.qpos, [len(controls), len(controls) + 3])
    moved = state.replace(
        gripper=grasp_point(simulation.arm, joints),
        opening=opening,
        cube=cube,
        joints=joints,
        cube_quat=cube_quat,
        qvel=motion.qvel,
        qacc=motion.qacc_warmstart,
        shut_steps=jnp.where(opening < 0.5, state.shut_steps + 1, 0),
    )
    sound = (jnp.abs(jnp.append(motion.qpos, motion.qvel)) < _SOUND_LIMIT).all()
    return select(sound & ~state.blew_up, moved, _halt(state))


def command(
    arm: RobotArm, state: RobotCubeState, action: jax.Array, max_step: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The opening that an action asks for, and the (J,) commands that it gives the servos."""
    action = jnp.clip(action, -1, 1)
    target = jnp.clip(state.gripper + max_step * action[:3], *arm.gripper_range)
    opening = jnp.clip(state.opening + action[3], 0, 1)
    chain = joints_for(arm, state.joints, target, _STEP_ROUNDS)
    return opening, jnp.append(chain, _finger_positions(arm, opening))


def _finger_positions(arm: RobotArm, opening: jax.Array) -> jax.Array:
    shut, wide = arm.finger_span
    return jnp.full(len(arm.fingers), shut + (wide - shut) * opening)


def _halt(state: RobotCubeState) -> RobotCubeState:
    """The lane as it was, flagged. Even if it was unsound already, no NaN reaches a learner."""
    names = "gripper", "opening", "cube", "goal", "joints", "cube_quat", "qvel", "qacc"
    finite = {
        name: jnp.clip(jnp.nan_to_num(getattr(state, name)), -_SOUND_LIMIT, _SOUND_LIMIT)
        for name in names
    }
    return state.replace(**finite, blew_up=np.True_)
