"""The layer's part of `info` for many lanes: an array for each key, the same at every step."""

import math
from collections.abc import Sequence

import numpy as np

from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.vector import as_columns

# What stands in an array for a value that a single environment leaves out, or gives as None.
_MISSING = {
    "goal_pose": [math.nan, math.nan],
    "d_goal": -1,
    "goal_index": -1,
    "stopped": False,
    "waypoint_reached": False,
}
_OBJECTS = ("level", "words", "text", "phrasing", "category")


def layer_columns(infos: Sequence[Info], tasks: Sequence[Info], layer: LayerOptions) -> Info:
    """From each lane's `Lane.info` and `Lane.task`."""
    stopped = ["stopped"] * (layer.actions == "words")
    reached = ["waypoint_reached"] * (layer.actions == "waypoint")
    columns = _columns(infos, ["goal_reached", "success", *stopped])
    for name, keys in (
        ("canonical", ["level", "words", "waypoint", *reached]),
        ("privileged", ["world_pose", "region_id", "goal_pose", "d_goal", "goal_visible"]),
    ):
        columns[name] = _columns([info[name] for info in infos], keys)
    return columns | {"instruction": _columns(tasks, list(tasks[0]))}


def with_worlds(columns: Info, described: Sequence[Info]) -> Info:
    """`columns` of a reset, with each lane's `WorldGoals.described`."""
    worlds = as_columns(described, np.arange(len(described)))
    return columns | {"privileged": columns["privileged"] | worlds}


def _columns(rows: Sequence[Info], keys: list[str]) -> Info:
    columns = {}
    for key in keys:
        values = [row.get(key) for row in rows]
        if key in _MISSING:
            values = [_MISSING[key] if value is None else value for value in values]
        columns[key] = np.fromiter(values, object) if key in _OBJECTS else np.array(values)
    return columns
