"""The planner's routes as actions, for the tests to replay."""

import numpy as np

from topojax.worlds.codes import UP
from topojax.worlds.routes import Planner, landings


def plan(world, heading=UP, actions="egocentric"):
    """The fewest actions from the start to the goal, bumps included; None if there is no route."""
    if world.goal is None:
        return None
    planner = Planner(world, actions)
    remaining, following = planner.to_cell(world.goal)
    pose = planner.pose(world.start, heading)
    if not np.isfinite(remaining[pose]):
        return None
    route = []
    mirrored, exits = False, landings(world)
    while remaining[pose] > 0:
        action = int(np.argmax(planner.successors[pose] == following[pose]))
        cell, facing = divmod(pose, planner.headings)
        entered = planner.entered[pose, action]
        named = action ^ 1 if mirrored and action < 2 else action
        route += [named] * int(remaining[pose] - remaining[following[pose]])
        if planner.egocentric and entered != cell:
            mirrored ^= bool(world.surface.flips[cell, facing])
        mirrored &= bool(exits[entered] < 0)
        pose = int(following[pose])
    return route
