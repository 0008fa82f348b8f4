"""The instruction that would have sent an agent to where it is."""

import gymnasium

from topojax_gym_bridge.canonical.goals import goals_of
from topojax_gym_bridge.canonical.instructions import (
    instruction,
    offset_phrase,
    phrasing_number,
    phrasing_tag,
)
from topojax_gym_bridge.canonical.pose import Pose
from topojax_gym_bridge.canonical.spec import GOAL_RADIUS
from topojax_gym_bridge.canonical.wrapper import gridworld_of, layer_of
from topojax_gym_bridge.lanes import NOT_BEGUN, Info
from topojax_gym_bridge.topogym.settings import checked_cell, require_free


def describe_goal(
    env: gymnasium.Env, cell: tuple[int, int] | None = None, *, phrasing: str | int = "canonical"
) -> Info:
    """Describe a cell as a goal, to relabel an episode that ended there.

    Args:
        env: a single gridworld in which an episode has begun, with or without the layer.
        cell: a free `(x, y)`; the agent's if left out.
        phrasing: "canonical", "paraphrase:k", or k from 0 to 4.

    Returns:
        `instruction`, `phrasing`, and `goal` with `cell`, `category`, `region_id` and
        `region_kind`. The instruction names a goal within one cell, which gives the `category`; or
        else the room, doorway or hallway; or else the offset from the episode's first pose.
    """
    gridworld, number = gridworld_of(env), phrasing_number(phrasing)
    layer, world = layer_of(env), gridworld.world
    if gridworld._last is None or (layer and not layer.lane.sight):
        raise gymnasium.error.ResetNeeded(NOT_BEGUN)
    report = gridworld._last.report
    position = (report.x, report.y) if cell is None else checked_cell("cell", cell)
    if cell is not None:
        require_free("cell", position, world)
    goals = layer.goals(gridworld) if layer else goals_of(gridworld.layout, gridworld._settings, 1)
    index = world.index(position)
    near = [k for k, steps in enumerate(goals.distances) if 0 <= steps[index] <= GOAL_RADIUS]

    if near:
        text = instruction("goto", number, goals.target(near[0]))
    elif place := goals.regions.place(index):
        text = instruction("goto_place", number, place)
    elif layer:
        text = instruction(
            "goto_place", number, _spot(Pose.between(*layer.lane.origin, position, 0))
        )
    else:  # only the layer keeps the first pose
        text = instruction("goto_place", number, "open ground")
    region = goals.regions.at(index)
    goal = {"cell": list(position), "category": goals.goals[near[0]].category if near else None}
    goal |= {"region_id": region["id"], "region_kind": region["kind"]}
    return {"instruction": text, "phrasing": phrasing_tag(number), "goal": goal}


def _spot(pose: Pose) -> str:
    if not pose.forward and not pose.left:
        return "your starting cell"
    return f"the cell that is {offset_phrase(pose.forward, -pose.left)} from your start"
