"""The state and parameters of the robot and its cube."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.tasks.task import TaskState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class RobotCubeState(TaskState):
    """The state of one lane, in metres, radians and seconds. The table top is at z = 0.

    Attributes:
        gripper: `(3,)` float32: the point between the fingers. It follows from `joints`.
        opening: `()` float32: what the fingers are told to do, from 0 (shut) to 1 (open).
        cube: `(3,)` float32: the centre of the cube.
        goal: `(3,)` float32: where the cube (`"pick"`) or the gripper (`"reach"`) should go.
        joints: `(J,)` float32: the arm's joints from the base on, and then those of the fingers.
        cube_quat: `(4,)` float32: the cube's orientation, as a quaternion `(w, x, y, z)`.
        qvel: `(J + 6,)` float32: the velocities of the joints and the cube, as in MuJoCo.
        qacc: `(J + 6,)` float32: their last accelerations, from which the solver starts.
        shut_steps: `()` int32: for how many steps in a row `opening` has been below 0.5.
        blew_up: `()` bool: the simulation has failed, and the lane keeps its last sound pose.
    """

    gripper: jax.Array
    opening: jax.Array
    cube: jax.Array
    goal: jax.Array
    joints: jax.Array
    cube_quat: jax.Array
    qvel: jax.Array
    qacc: jax.Array
    shut_steps: jax.Array
    blew_up: jax.Array

    @property
    def qpos(self) -> jax.Array:
        """`(J + 7,)` float32: `joints`, `cube` and `cube_quat`, as MuJoCo orders them."""
        return jnp.concatenate([self.joints, self.cube, self.cube_quat], axis=-1)

    @property
    def coordinates(self) -> jax.Array:
        """`(7,)` float32: `gripper`, `opening` and `cube`, as data sets and reports hold them."""
        return jnp.concatenate([self.gripper, self.opening[..., None], self.cube], axis=-1)


class RobotCubeParams(NamedTuple):
    """The arrays that all lanes share.

    Attributes:
        max_step: `()` float32: the longest move that an action asks for along one axis.
        goal: `(3,)` float32: the goal of every episode, if `fixed_goal` is set.
        fixed_goal: `()` bool. If it is not set, each episode draws its own goal.
        max_steps: `()` int32: the length of an episode.
    """

    max_step: jax.Array
    goal: jax.Array
    fixed_goal: jax.Array
    max_steps: jax.Array
