"""Where the links are for given joints, and which joints put the gripper at a given point."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.spatial.transform import Rotation

from topojax.core.types import Array
from topojax.tasks.robot_cube.arms import Link, RobotArm, floats

_DAMPING = 0.01
_ELBOW = 2
_LAST_ROUNDS = 5  # these ignore the gripper's tilt


class Frame(NamedTuple):
    """The place of a rigid part, or of several along leading axes."""

    origin: Array  # (..., 3)
    axes: Array  # (..., 3, 3): the columns are the part's x, y and z in the world

    def turn(self, vector: Array) -> jax.Array:
        """(..., 3): a direction of the part, in the world."""
        return jnp.sum(self.axes * vector[..., None, :], axis=-1)

    def place(self, point: Array) -> jax.Array:
        """(..., 3): a point of the part, in the world."""
        return self.turn(point) + self.origin

    def carry(self, local: "Frame") -> "Frame":
        """A frame that is given within the part, in the world."""
        axes = (self.axes[..., :, :, None] * local.axes[..., None, :, :]).sum(axis=-2)
        return Frame(self.place(local.origin), axes)

    def take(self, index: int | slice | np.ndarray) -> "Frame":
        """One or some of several frames."""
        return Frame(self.origin[index], self.axes[index])


_WORLD = Frame(np.zeros(3, np.float32), np.eye(3, dtype=np.float32))


def link_frames(arm: RobotArm, joints: jax.Array) -> Frame:
    """The frames of the chain's links, from the base to the hand. `joints` may go on to fingers."""

    def attach(parent: Frame, local: Frame) -> tuple[Frame, Frame]:
        child = parent.carry(local)
        return child, child

    return jax.lax.scan(attach, _WORLD, _local_frames(arm.links, joints[: len(arm.links)]))[1]


def body_frames(arm: RobotArm, qpos: jax.Array) -> Frame:
    """The frames of the world, the links, the fingers and the cube, as MuJoCo orders them."""
    links = link_frames(arm, qpos)
    fingers = links.take(-1).carry(_local_frames(arm.fingers, qpos[len(arm.links) : -7]))
    cube = Frame(qpos[-7:-4], Rotation.from_quat(jnp.roll(qpos[-4:], -1)).as_matrix())
    return jax.tree.map(
        lambda world, links, fingers, cube: jnp.concatenate(
            [world[None], links, fingers, cube[None]]
        ),
        *(_WORLD, links, fingers, cube),
    )


def grasp_point(arm: RobotArm, joints: jax.Array) -> jax.Array:
    """(3,): the point between the fingers."""
    return link_frames(arm, joints).take(-1).place(floats(arm.grasp))


def joints_for(arm: RobotArm, joints: jax.Array, target: jax.Array, rounds: int) -> jax.Array:
    """(links,): the chain's joints that put the grasp point at `target`, found from `joints`.

    Each round is a step of damped least squares, which also turns the gripper to point down as
    it does at home. Where the arm cannot do both, the last rounds let it lean to reach the point.
    """
    axes = floats([link.axis for link in arm.links])
    low, high = floats([link.limits for link in arm.links]).T
    low[_ELBOW] = arm.least_elbow

    def improve(joints: jax.Array, weight: Array) -> tuple[jax.Array, None]:
        frames = link_frames(arm, joints)
        hand, spins = frames.take(-1), frames.turn(axes)
        point = hand.place(floats(arm.grasp))
        tilt = 0.5 * jnp.cross(hand.axes.T, np.eye(3, dtype=np.float32)).sum(axis=0)
        error = jnp.concatenate([target - point, weight * tilt])
        moves = jnp.cross(spins, point[None] - frames.origin)
        columns = jnp.concatenate([moves, weight * spins], axis=1)  # (links, 6): of the Jacobian
        # A joint that presses against its limit drops out, so that the others make up for it.
        pull = (columns * error[None]).sum(axis=1)
        stuck = ((joints <= low) & (pull < 0)) | ((joints >= high) & (pull > 0))
        columns = jnp.where(stuck[:, None], 0, columns)
        square = (columns[:, :, None] * columns[:, None, :]).sum(axis=0)
        force = jnp.linalg.solve(square + _DAMPING * np.eye(6, dtype=np.float32), error)
        return jnp.clip(joints + (columns * force[None]).sum(axis=1), low, high), None

    weights = floats([arm.tilt_weight] * (rounds - _LAST_ROUNDS) + [0] * _LAST_ROUNDS)
    return jax.lax.scan(improve, joints[: len(arm.links)], weights)[0]


def _local_frames(links: tuple[Link, ...], joints: jax.Array) -> Frame:
    """Each link's frame within that of its parent, by Rodrigues' formula."""
    axis, slides = floats([link.axis for link in links]), floats([link.slides for link in links])
    travel = joints - floats([link.home for link in links])
    origin = floats([link.offset for link in links]) + axis * (slides * travel)[:, None]
    angle, eye = ((1 - slides) * travel)[:, None, None], np.eye(3, dtype=np.float32)[None]
    cross = np.cross(eye, axis[:, None])
    return Frame(origin, eye + jnp.sin(angle) * cross + (1 - jnp.cos(angle)) * (cross @ cross))
