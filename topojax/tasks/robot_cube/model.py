"""The scene as MuJoCo's XML: an arm from its table, the table top and the cube."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from topojax.tasks.robot_cube.arms import CUBE_COLOUR, TABLE_COLOUR, Capsule, Cuboid, Link, RobotArm

# MJX's elliptic cone needs more iterations than the pyramidal one, and lets the cube sink deeper.
_SOLVER = {
    "cone": "pyramidal",
    "impratio": 10,
    "iterations": 20,
    "ls_iterations": 8,
    "tolerance": 1e-6,
}
_CONTACT = {"friction": 1.5, "solref": (0.01, 1), "solimp": (0.95, 0.999, 0.001)}
# Two geoms collide if the type of one shares a bit with the affinity of the other.
_TABLE, _CUBE, _FINGER = (0, 3), (1, 2), (2, 0)


def scene_xml(arm: RobotArm, timestep: float) -> str:
    """The model. Its joints are the chain's, the fingers' and the cube's, in that order."""
    root = Element("mujoco")
    _add(root, "compiler", angle="radian")
    # Not implicitfast: with it, MJX and C MuJoCo part ways whenever a servo is at its force limit.
    option = _add(root, "option", timestep=timestep, integrator="Euler", **_SOLVER)
    _add(option, "flag", eulerdamp="disable")  # no joint has damping of its own
    _add(_add(root, "default"), "geom", contype=0, conaffinity=0, **_CONTACT)
    world, motors = _add(root, "worldbody"), _add(root, "actuator")
    _add(
        world,
        "geom",
        name="table",
        type="plane",
        size=(0, 0, 1),
        rgba=(*TABLE_COLOUR, 1),
        **_collides(_TABLE),
    )
    _add_shape(world, arm.base)

    hand = world
    for link in arm.links:
        hand = _add_link(hand, motors, link)
    _add(hand, "site", name="gripper", pos=arm.grasp)
    for finger in arm.fingers:
        _add_link(hand, motors, finger)

    cube = _add(world, "body", name="cube", pos=(*arm.centre, arm.cube_half))
    _add(cube, "freejoint", name="cube")
    _add(
        cube,
        "geom",
        name="cube",
        type="box",
        size=[arm.cube_half] * 3,
        mass=arm.cube_mass,
        rgba=(*CUBE_COLOUR, 1),
        **_collides(_CUBE),
    )
    indent(root)
    return tostring(root, encoding="unicode")


def _add_link(parent: Element, motors: Element, link: Link) -> Element:
    servo, name = link.servo, link.name
    body = _add(parent, "body", name=name, pos=link.offset, gravcomp=1)
    _add(
        body,
        "joint",
        name=name,
        type="slide" if link.slides else "hinge",
        axis=link.axis,
        ref=link.home,
        range=link.limits,
        armature=servo.inertia,
        actuatorfrcrange=(-servo.force, servo.force),
    )
    _add(motors, "position", name=name, joint=name, kp=servo.stiffness, kv=servo.damping)
    for shape in link.shapes:
        _add_shape(body, shape, mass=link.mass / len(link.shapes))
    return body


def _add_shape(body: Element, shape: Capsule | Cuboid, **more: object) -> None:
    more["rgba"] = (*shape.colour, 1)
    if isinstance(shape, Capsule):
        _add(
            body, "geom", type="capsule", fromto=shape.start + shape.end, size=shape.radius, **more
        )
    else:
        more |= _collides(_FINGER) if shape.touches else {}
        _add(body, "geom", type="box", pos=shape.centre, size=shape.half_size, **more)


def _collides(bits: tuple[int, int]) -> dict[str, object]:
    return {"contype": bits[0], "conaffinity": bits[1]}


def _add(parent: Element, tag: str, /, **attributes: object) -> Element:
    text = {
        name: " ".join(map(str, np.ravel(np.array(value)))) for name, value in attributes.items()
    }
    return SubElement(parent, tag, text)
