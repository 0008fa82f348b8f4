"""The simulation, on MJX. MuJoCo is imported only when it is first needed."""

import contextlib
import functools
import io
import math
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial.transform import Rotation

from topojax.core.types import Array
from topojax.tasks.robot_cube.arms import RobotArm, floats
from topojax.tasks.robot_cube.kinematics import Frame, body_frames
from topojax.tasks.robot_cube.model import scene_xml

if TYPE_CHECKING:
    from mujoco.mjx import Data, Model

LONGEST_SUBSTEP = 0.005
# `mjx.step` without its forward kinematics, and without what this model lacks (tendons, sensors).
_STAGES = (
    "com_pos",
    "crb",
    "factor_m",
    "collision",
    "make_constraint",
    "transmission",
    "fwd_velocity",
    "fwd_actuation",
    "fwd_acceleration",
    "solve",
    "euler",
)


class Simulation(NamedTuple):
    """The static options of the physics."""

    arm: RobotArm
    control_dt: float

    @property
    def substeps(self) -> int:
        """How many steps of the simulation one action lasts."""
        return math.ceil(round(self.control_dt / LONGEST_SUBSTEP, 6))

    @property
    def xml(self) -> str:
        """The model, as MuJoCo reads it."""
        return scene_xml(self.arm, self.control_dt / self.substeps)


class Motion(NamedTuple):
    """All that one step of the simulation hands to the next, under MuJoCo's names."""

    qpos: jax.Array
    qvel: jax.Array
    qacc_warmstart: jax.Array


def import_mujoco() -> tuple[ModuleType, ModuleType]:
    """The modules `mujoco` and `mujoco.mjx`, or an error that says how to install them."""
    try:
        # MJX prints that it lacks Warp, a second backend that is not used here.
        with contextlib.redirect_stdout(io.StringIO()):
            import mujoco
            from mujoco import mjx
    except ImportError as error:
        raise ImportError(
            f"TopoJAX/RobotCube-v0 needs MuJoCo and MJX ({error}); in a clone of TopoJAX, run: "
            'pip install ".[robot]"'
        ) from error
    return mujoco, mjx


def simulate(simulation: Simulation, motion: Motion, controls: jax.Array) -> Motion:
    """The motion one action later, with the servos commanded to (J,) `controls` throughout."""
    mjx = import_mujoco()[1]
    model, blank, place = _load(simulation)
    model, blank = jax.tree.map(jnp.asarray, (model, blank))

    def substep(motion: Motion, _: None) -> tuple[Motion, None]:
        bodies = body_frames(simulation.arm, motion.qpos)
        data = blank.replace(ctrl=controls, **motion._asdict(), **place(bodies))
        for stage in _STAGES:
            data = getattr(mjx, stage)(model, data)
        return Motion(data.qpos, data.qvel, data.qacc_warmstart), None

    return jax.lax.scan(substep, motion, length=simulation.substeps)[0]


class _Parts(NamedTuple):
    """Where the centres of mass, the geoms and the joints' axes lie within their bodies."""

    masses: Frame
    geoms: Frame
    geom_bodies: np.ndarray
    joint_axes: np.ndarray

    def __call__(self, bodies: Frame) -> dict[str, Array]:
        """The fields that `mjx.kinematics` would set.

        That function unrolls the chain of links, which makes the whole step half as slow again,
        both to compile and to run.
        """
        masses, geoms = bodies.carry(self.masses), bodies.take(self.geom_bodies).carry(self.geoms)
        moving = bodies.take(slice(1, None))  # each has one joint, at its origin
        return {
            "xpos": bodies.origin,
            "xmat": bodies.axes,
            "xipos": masses.origin,
            "ximat": masses.axes,
            "geom_xpos": geoms.origin,
            "geom_xmat": geoms.axes,
            "xanchor": moving.origin,
            "xaxis": moving.turn(self.joint_axes),
        }


@functools.cache
def _load(simulation: Simulation) -> tuple["Model", "Data", _Parts]:
    """MJX's model and its blank data, in NumPy so that they belong to no trace and no device."""
    mujoco, mjx = import_mujoco()
    source = mujoco.MjModel.from_xml_string(simulation.xml)
    device = _host_device()  # MJX's own choice may be a GPU that is not in use, or another host's
    with jax.ensure_compile_time_eval(), jax.default_device(device):
        loaded = [load(source, device, impl="jax") for load in (mjx.put_model, mjx.make_data)]

    def frames(origins: np.ndarray, quats: np.ndarray) -> Frame:
        return Frame(floats(origins), floats(Rotation.from_quat(np.roll(quats, -1, 1)).as_matrix()))

    parts = _Parts(
        masses=frames(source.body_ipos, source.body_iquat),
        geoms=frames(source.geom_pos, source.geom_quat),
        geom_bodies=source.geom_bodyid.copy(),
        joint_axes=floats(source.jnt_axis),
    )
    model, blank = jax.tree.map(np.asarray, loaded)
    return model, blank, parts


def _host_device() -> jax.Device:
    """This process's CPU; or its first accelerator, if `JAX_PLATFORMS` leaves the CPU out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]
