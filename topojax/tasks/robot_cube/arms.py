"""The two arms as tables of numbers, in metres, kilograms and radians.

Every vector is given in the arm's home pose, along the world's axes, so no link needs a rotation.
In that pose the gripper points straight down, and its fingers close along x.

The lengths, limits and masses of the UR10e are those that Universal Robots publishes, and those of
the SO-101 are from TheRobotStudio's description of it. The shapes and the servo gains are our own.
"""

import math
from typing import NamedTuple

import numpy as np

Vector = tuple[float, float, float]
Span = tuple[float, float]

CUBE_COLOUR, TABLE_COLOUR = (0.12, 0.32, 0.90), (0.90, 0.88, 0.83)


def floats(values: object) -> np.ndarray:
    """Numbers of an arm's table as a float32 array."""
    return np.array(values, np.float32)


class Capsule(NamedTuple):
    """A rod with round ends. It is seen, and touches nothing."""

    start: Vector
    end: Vector
    radius: float
    colour: Vector


class Cuboid(NamedTuple):
    """A block along the axes of its link."""

    centre: Vector
    half_size: Vector
    colour: Vector
    touches: bool = False  # whether it collides with the cube and the table


class Servo(NamedTuple):
    """The motor of one joint, which pulls it towards a commanded position."""

    stiffness: float
    damping: float
    force: float  # the most that it gives
    inertia: float  # of its rotor, as the joint feels it; above damping × substep, for stability


class Link(NamedTuple):
    """A rigid part, and the joint that it hangs on. Its shapes are measured from that joint."""

    name: str
    offset: Vector  # of the joint, from the joint before it
    axis: Vector
    home: float  # the joint's position in the home pose
    limits: Span
    mass: float
    servo: Servo
    shapes: tuple[Capsule | Cuboid, ...]
    slides: bool = False  # along the axis; otherwise it turns about it


class RobotArm(NamedTuple):
    """A robot, and the scene that suits its size."""

    base: Capsule
    links: tuple[Link, ...]  # a chain, from the base to the hand
    fingers: tuple[Link, ...]  # each hangs on the hand
    finger_span: Span  # the fingers' commanded position: shut, open
    grasp: Vector  # the point between the fingers, from the hand's joint
    least_elbow: float  # commands stay above this angle, so that the elbow never folds backwards
    tilt_weight: float  # metres of error that a radian of the gripper's tilt counts for
    x_range: Span  # the workspace
    y_range: Span
    cube_half: float
    cube_mass: float
    hover: float  # the height at which the gripper starts and travels
    max_step: float
    settle_seconds: float  # what the fingers need to take hold
    front_eye: Vector
    front_target: Vector
    wrist_eye: Vector  # from the grasp point; it looks at the point `hover` below that

    @property
    def radius(self) -> float:
        """The greatest distance from the goal that counts as success."""
        return 2 * self.cube_half

    @property
    def workspace(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest (x, y) at which the gripper, the cube and goals start."""
        low, high = floats([self.x_range, self.y_range]).T
        return low, high

    @property
    def centre(self) -> Span:
        """The (x, y) of the middle of the workspace."""
        return sum(self.x_range) / 2, sum(self.y_range) / 2

    @property
    def gripper_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest (x, y, z) that an action can send the gripper to."""
        (low_x, high_x), (low_y, high_y) = self.x_range, self.y_range
        low = low_x - 0.05, low_y - 0.05, 0.6 * self.cube_half
        return floats(low), floats((high_x + 0.05, high_y + 0.05, self.hover + 0.1))

    @property
    def goal_span(self) -> Span:
        """The nearest and the farthest that a drawn goal is from the cube."""
        return self.radius + 0.02, (self.x_range[1] - self.x_range[0]) / 2 + 0.1

    @property
    def top_width(self) -> float:
        """The side of the square that the top camera shows."""
        return max(high - low for low, high in (self.x_range, self.y_range)) + 0.1


_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_MINUS_X, _MINUS_Y, _MINUS_Z = (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0)
_ORIGIN = (0.0, 0.0, 0.0)
_STEEL, _SLATE, _BLACK = (0.74, 0.75, 0.76), (0.42, 0.45, 0.47), (0.16, 0.16, 0.17)
_YELLOW = (0.98, 0.78, 0.16)


def _ur10e() -> RobotArm:
    turn, quarter = (-2 * math.pi, 2 * math.pi), math.pi / 2
    large, medium = Servo(16_000, 900, 330, 5.0), Servo(8_000, 450, 150, 2.5)
    small, slider = Servo(1_600, 90, 56, 0.5), Servo(1_000, 40, 50, 0.4)
    # fmt: off
    links = (
        Link("shoulder_pan", (0, 0, 0.1807), _Z, -math.pi, turn, 7.369, large,
             (Capsule(_ORIGIN, (0, 0.176, 0), 0.078, _SLATE),)),
        Link("shoulder_lift", (0, 0.176, 0), _Y, -quarter, turn, 13.051, large,
             (Capsule(_ORIGIN, (0, 0, 0.6127), 0.058, _STEEL),)),
        Link("elbow", (0, -0.137, 0.6127), _Y, quarter, (-math.pi, math.pi), 3.989, medium,
             (Capsule(_ORIGIN, (0, 0.137, 0), 0.062, _SLATE),
              Capsule(_ORIGIN, (0.57155, 0, 0), 0.044, _STEEL))),
        Link("wrist_1", (0.57155, 0, 0), _Y, -quarter, turn, 2.1, small,
             (Capsule(_ORIGIN, (0, 0.13515, 0), 0.047, _SLATE),)),
        Link("wrist_2", (0, 0.13515, 0), _X, -quarter, turn, 1.98, small,
             (Capsule(_ORIGIN, (0.11985, 0, 0), 0.045, _STEEL),)),
        # The flange is 0.11655 below this joint. The mass includes 0.8 for the gripper's body.
        Link("wrist_3", (0.11985, 0, 0), _MINUS_Z, 0.0, turn, 0.615 + 0.8, small,
             (Capsule(_ORIGIN, (0, 0, -0.13), 0.040, _SLATE),
              Cuboid((0, 0, -0.18), (0.056, 0.022, 0.022), _BLACK))),
    )
    # Each finger slides half of the gripper's stroke of 85 mm.
    fingers = tuple(
        Link(name, (0, 0, -0.2), axis, 0.0, (0.0, 0.0425), 0.05, slider,
             (Cuboid((0.006 * axis[0], 0, -0.037), (0.006, 0.011, 0.037), _BLACK, touches=True),),
             slides=True)
        for name, axis in (("far_finger", _X), ("near_finger", _MINUS_X))
    )
    # fmt: on
    return RobotArm(
        base=Capsule(_ORIGIN, (0, 0, 0.12), 0.085, _STEEL),
        links=links,
        fingers=fingers,
        finger_span=(0.0, 0.0425),
        grasp=(0, 0, -0.11655 - 0.145),
        least_elbow=0.3,
        tilt_weight=1.0,
        x_range=(0.55, 0.95),
        y_range=(-0.25, 0.25),
        cube_half=0.025,
        cube_mass=0.05,
        hover=0.2,
        max_step=0.05,
        settle_seconds=0.2,
        front_eye=(1.15, -0.65, 1.05),
        front_target=(0.6, 0, 0),
        wrist_eye=(0, -0.09, 0.10),
    )


def _so101() -> RobotArm:
    motor, jaw = Servo(40, 2.2, 1.9123, 0.028), Servo(0.6, 0.08, 1.9123, 0.005)
    # fmt: off
    links = (
        Link("shoulder_pan", (0.03884, 0, 0.0624), _MINUS_Z, 0.0, (-1.91986, 1.91986), 0.1, motor,
             (Capsule(_ORIGIN, (0.0304, 0, 0.0542), 0.022, _BLACK),)),
        Link("shoulder_lift", (0.0304, 0, 0.0542), _Y, 0.0, (-1.74533, 1.74533), 0.103, motor,
             (Capsule(_ORIGIN, (0.028, 0, 0.11257), 0.017, _YELLOW),)),
        Link("elbow", (0.028, 0, 0.11257), _Y, 0.0, (-1.69, 1.69), 0.104, motor,
             (Capsule((0, -0.01, 0), (0, 0.01, 0), 0.019, _BLACK),
              Capsule(_ORIGIN, (0.1349, 0, 0.0052), 0.015, _YELLOW))),
        Link("wrist_flex", (0.1349, 0, 0.0052), _Y, math.pi / 2, (-1.65806, 1.65806), 0.079, motor,
             (Capsule(_ORIGIN, (0, 0, -0.05), 0.018, _BLACK),)),
        # The fixed finger is part of the hand. The inner edge of its tip is at (-0.0079, -0.0981).
        Link("wrist_roll", (0, -0.00018, -0.0611), _Z, 0.04868, (-2.74385, 2.84121), 0.087, motor,
             (Cuboid((0.005, 0, -0.018), (0.023, 0.013, 0.016), _YELLOW),
              Cuboid((-0.0119, 0, -0.0661), (0.004, 0.007, 0.032), _YELLOW, touches=True))),
    )
    # At its home angle the jaw is parallel to the fixed finger, a cube's width away.
    fingers = (
        Link("jaw", (0.0202, 0, -0.0234), _MINUS_Y, 0.23, (-0.174533, 1.74533), 0.012, jaw,
             (Cuboid((-0.0001, 0, -0.0374), (0.004, 0.007, 0.0374), _YELLOW, touches=True),)),
    )
    # fmt: on
    return RobotArm(
        base=Capsule((0.03, 0, 0), (0.03, 0, 0.035), 0.036, _YELLOW),
        links=links,
        fingers=fingers,
        finger_span=(-0.1, 1.5),
        grasp=(0.008, 0, -0.092),  # a cube here clears the fixed finger by 4 mm
        least_elbow=-1.0,
        tilt_weight=0.1,
        x_range=(0.16, 0.30),
        y_range=(-0.10, 0.10),
        cube_half=0.012,
        cube_mass=0.01,
        hover=0.08,
        max_step=0.02,
        settle_seconds=0.5,
        front_eye=(0.62, -0.33, 0.36),
        front_target=(0.2, 0, 0.04),
        wrist_eye=(0, -0.045, 0.06),
    )


ARMS = {"ur10e": _ur10e(), "so101": _so101()}
