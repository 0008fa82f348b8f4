"""The three cameras. Each pixel casts one ray at the table, the arm's shapes and the cube."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.types import Array
from topojax.tasks.robot_cube.arms import (
    CUBE_COLOUR,
    TABLE_COLOUR,
    Capsule,
    Cuboid,
    RobotArm,
    floats,
)
from topojax.tasks.robot_cube.compiling import lane_function
from topojax.tasks.robot_cube.kinematics import Frame, body_frames
from topojax.tasks.robot_cube.rays import Hit, Rays, dot, hit_box, hit_capsule

CAMERAS = ("front", "top", "wrist")
_FRONT_DEGREES, _WRIST_DEGREES = 40, 75
_TOP_HEIGHT = 2.0  # above any pose of either arm
_SKY, _MARKER = (0.80, 0.82, 0.84), (0.10, 0.70, 0.30)
_MARKER_OPACITY = 0.5
_OUTSIDE_SHADE = 0.9  # of the table around the workspace
_Shapes = tuple[Array | Frame, ...]  # the arguments of `hit_box` or `hit_capsule` after the rays


class View(NamedTuple):
    """The static options of a picture."""

    arm: RobotArm
    camera: str
    size: int


class _Canvas(NamedTuple):
    depth: jax.Array  # (N,): of the nearest surface so far
    colour: jax.Array  # (3, N)


@lane_function
def draw(view: View, qpos: jax.Array, goal: jax.Array | None) -> jax.Array:
    """(3, size, size) float32 in [0, 1]. A translucent green cube marks `goal`, if it is given."""
    arm, bodies = view.arm, body_frames(view.arm, qpos)
    rays = _rays(view, hand=bodies.take(len(arm.links)))
    canvas = _table(arm, rays)

    cube = Cuboid((0, 0, 0), (arm.cube_half,) * 3, CUBE_COLOUR)
    by_body = [(arm.base,), *(link.shapes for link in arm.links + arm.fingers), (cube,)]
    frames, (start, end, radius, colours) = _gather(by_body, Capsule, bodies)
    capsules = frames.place(start), frames.place(end), radius
    canvas = _paint(canvas, rays, hit_capsule, capsules, colours)
    frames, (centre, half_size, colours, _) = _gather(by_body, Cuboid, bodies)
    boxes = Frame(frames.place(centre), frames.axes), half_size
    depth, image = _paint(canvas, rays, hit_box, boxes, colours)

    if goal is not None:
        # A little smaller than the cube, so that their faces never coincide.
        marker = hit_box(rays, Frame(goal, jnp.eye(3)), jnp.full(3, 0.98 * arm.cube_half))
        share = jnp.where(marker.depth < depth, _MARKER_OPACITY, 0)
        image += share * (_lit(floats(_MARKER), marker) - image)
    return jnp.clip(image, 0, 1).reshape(3, view.size, view.size)


def _rays(view: View, hand: Frame) -> Rays:
    arm = view.arm
    centres = (2 * jnp.arange(view.size) + 1) / view.size - 1
    right, down = jnp.tile(centres, view.size), jnp.repeat(centres, view.size)
    if view.camera == "top":  # x runs up the image, and y to the left
        (x, y), half = arm.centre, arm.top_width / 2
        origin = jnp.stack([x - half * down, y - half * right, jnp.full_like(down, _TOP_HEIGHT)])
        return Rays(origin, jnp.array([[0.0], [0.0], [-1.0]]))
    if view.camera == "front":
        eye, degrees = jnp.asarray(floats(arm.front_eye)), _FRONT_DEGREES
        axes = jnp.asarray(_camera_axes(floats(arm.front_target) - floats(arm.front_eye)))
    else:
        eye, degrees = hand.place(floats(arm.grasp) + floats(arm.wrist_eye)), _WRIST_DEGREES
        axes = hand.turn(_camera_axes(floats((0, 0, -arm.hover)) - floats(arm.wrist_eye)))
    ahead, across, below = axes[:, :, None]
    direction = ahead + float(np.tan(np.radians(degrees / 2))) * (across * right + below * down)
    return Rays(eye[:, None], direction / jnp.sqrt(dot(direction, direction)))


def _camera_axes(ahead: np.ndarray) -> np.ndarray:
    """(3, 3): the rows point ahead, right and down, for a camera that is held level."""
    right = np.cross(ahead, (0, 0, 1))
    rows = np.stack([ahead, right, np.cross(ahead, right)])
    return floats(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _table(arm: RobotArm, rays: Rays) -> _Canvas:
    depth = jnp.where(rays.direction[2] < 0, -rays.origin[2] / rays.direction[2], jnp.inf)
    (low_x, low_y), (high_x, high_y) = arm.workspace
    x, y = (rays.origin[k] + depth * rays.direction[k] for k in range(2))
    inside = (low_x <= x) & (x <= high_x) & (low_y <= y) & (y <= high_y)
    table = floats(TABLE_COLOUR)[:, None] * jnp.where(inside, 1, _OUTSIDE_SHADE)
    return _Canvas(depth, jnp.where(jnp.isfinite(depth), table, floats(_SKY)[:, None]))


def _gather(
    by_body: list[tuple[Capsule | Cuboid, ...]], kind: type[Capsule | Cuboid], bodies: Frame
) -> tuple[Frame, list[np.ndarray]]:
    """The frames of the bodies that carry the shapes of one kind, and those shapes' fields."""
    found = [(i, one) for i, shapes in enumerate(by_body) for one in shapes if type(one) is kind]
    owners, shapes = zip(*found, strict=True)
    return bodies.take(np.array(owners)), [floats(field) for field in zip(*shapes, strict=True)]


def _paint(
    canvas: _Canvas, rays: Rays, meet: Callable[..., Hit], shapes: _Shapes, colours: np.ndarray
) -> _Canvas:
    """The canvas with each of `shapes` drawn where it is the nearest surface."""

    def add(canvas: _Canvas, item: tuple[_Shapes, Array]) -> tuple[_Canvas, None]:
        hit = meet(rays, *item[0])
        colour = jnp.where(hit.depth < canvas.depth, _lit(item[1], hit), canvas.colour)
        return _Canvas(jnp.minimum(hit.depth, canvas.depth), colour), None

    return jax.lax.scan(add, canvas, (shapes, colours))[0]


def _lit(colour: Array, hit: Hit) -> jax.Array:
    return (0.7 + 0.35 * hit.light) * colour[:, None]
