"""The scripted policies: carry the cube to the goal, or move the gripper there."""

import math

import jax
import jax.numpy as jnp

from topojax.tasks.robot_cube.physics import Simulation
from topojax.tasks.robot_cube.types import RobotCubeState

_HEIGHT_TOLERANCE = 0.005


def pick(simulation: Simulation, state: RobotCubeState, max_step: jax.Array) -> jax.Array:
    """(4,): travel at the hover height, descend, grip, carry, lower, let go and rise."""
    arm, gripper, cube = simulation.arm, state.gripper, state.cube
    settled = state.shut_steps >= math.ceil(round(arm.settle_seconds / simulation.control_dt, 6))
    held = settled & (jnp.linalg.norm(gripper - cube) <= 2 * arm.cube_half)
    placed = (
        ~held
        & (jnp.linalg.norm((cube - state.goal)[:2]) <= arm.radius)
        & (cube[2] < arm.cube_half + _HEIGHT_TOLERANCE)
    )
    # A closing finger may push the cube, and following it would push it further.
    closing = (state.shut_steps > 0) & ~settled
    aim = jnp.where(placed | closing, gripper, jnp.where(held, state.goal, cube))[:2]
    above = ~placed & (jnp.linalg.norm(aim - gripper[:2]) <= 0.15 * arm.radius + 0.002)
    down = above & (jnp.abs(gripper[2] - arm.cube_half) <= _HEIGHT_TOLERANCE)
    # Low fingers would drag the cube, or knock it over, so they rise before they travel.
    aim = jnp.where(~above & (gripper[2] < 3 * arm.cube_half), gripper[:2], aim)
    height = jnp.where(above, jnp.float32(arm.cube_half), jnp.float32(arm.hover))
    return _towards(jnp.append(aim, height), state, max_step, shut=down != held)


def reach(state: RobotCubeState, max_step: jax.Array) -> jax.Array:
    """(4,): straight to the goal, with open fingers."""
    return _towards(state.goal, state, max_step, shut=jnp.bool_(False))


def _towards(
    point: jax.Array, state: RobotCubeState, max_step: jax.Array, shut: jax.Array
) -> jax.Array:
    motion = jnp.clip((point - state.gripper) / max_step, -1, 1)
    return jnp.append(motion, jnp.where(shut, jnp.float32(-1), jnp.float32(1)))
