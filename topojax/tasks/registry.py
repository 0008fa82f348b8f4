"""The ids of the companion environments. A folder is imported when its id is first asked for."""

import inspect
import pkgutil

from topojax import checks

_TASKS = {  # the folder and the purpose of each id
    "TopoJAX/MultiArea-v0": ("multi_area", "rewarded trials in linked chambers"),
    "TopoJAX/Retina-v0": ("retina", "classify both halves of 8 pixels"),
    "TopoJAX/Curriculum-v0": ("curriculum", "a grid that changes by stages"),
    "TopoJAX/PointMass-v0": ("point_mass", "steer a dot, seen as pixels"),
    "TopoJAX/Macaw-v0": ("macaw", "steer a bird, seen as pixels"),
    "TopoJAX/RobotCube-v0": ("robot_cube", "pick and place a cube (needs the robot extra)"),
}
TASK_IDS = tuple(_TASKS)
"""The ids of the companion environments."""
PURPOSES: dict[str, str] = {id: purpose for id, (_, purpose) in _TASKS.items()}


def task_options(id: str) -> dict[str, object]:
    """List the options that `topojax.make` takes for a companion environment.

    Args:
        id: one of `TASK_IDS`.

    Returns:
        The default of each option, by name.
    """
    parameters = inspect.signature(pkgutil.resolve_name(entry_point(id))).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def entry_point(id: str) -> str:
    """The "module:function" of a companion's factory."""
    folder, _ = _TASKS[checks.choice("id", id, TASK_IDS)]
    return f"topojax.tasks.{folder}.env:make"
