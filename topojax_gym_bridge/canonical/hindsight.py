"""The instruction that would have sent an agent to where it is."""

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv

from topojax import checks
from topojax.worlds.world import Position
from topojax_gym_bridge.canonical.goals import WorldGoals, goals_of
from topojax_gym_bridge.canonical.instructions import (
    instruction,
    offset_phrase,
    phrasing_number,
    phrasing_tag,
)
from topojax_gym_bridge.canonical.lane import Lane
from topojax_gym_bridge.canonical.pose import Pose
from topojax_gym_bridge.canonical.spec import GOAL_RADIUS
from topojax_gym_bridge.canonical.vector import LayeredProceduralEnv, LayeredVectorEnv
from topojax_gym_bridge.canonical.wrapper import gridworld_of, layer_of
from topojax_gym_bridge.lanes import NOT_BEGUN, Info
from topojax_gym_bridge.topogym.settings import checked_cell, require_free


def describe_goal(
    env: gymnasium.Env | VectorEnv,
    cell: Position | None = None,
    *,
    phrasing: str | int = "canonical",
    lane: int | None = None,
) -> Info:
    """Describe a cell as a goal, to relabel an episode that ended there.

    Args:
        env: a gridworld, or a vector environment with the layer. An episode must have begun.
        cell: a free `(x, y)`; the agent's if left out.
        phrasing: "canonical", "paraphrase:k", or k from 0 to 4.
        lane: which lane of a vector environment.

    Returns:
        `instruction`, `phrasing`, and `goal` with `cell`, `category`, `region_id` and
        `region_kind`. The instruction names a goal within one cell, which gives the `category`; or
        else the room, doorway or hallway; or else the offset from the episode's first pose.
    """
    number, played = phrasing_number(phrasing), _lane_of(env, lane)
    goals, position = _without_layer(env) if played is None else (played.goals, played.position)
    if cell is not None:
        require_free("cell", position := checked_cell("cell", cell), goals.world)
    index = goals.world.index(position)
    near = [k for k, steps in enumerate(goals.distances) if 0 <= steps[index] <= GOAL_RADIUS]

    if near:
        text = instruction("goto", number, goals.target(near[0]))
    else:  # only the layer keeps the first pose
        spot = _spot(Pose.between(*played.origin, position, 0)) if played else "open ground"
        text = instruction("goto_place", number, goals.regions.place(index) or spot)
    region = goals.regions.at(index)
    goal = {
        "cell": list(position),
        "category": goals.goals[near[0]].category if near else None,
        "region_id": region["id"],
        "region_kind": region["kind"],
    }
    return {"instruction": text, "phrasing": phrasing_tag(number), "goal": goal}


def _lane_of(env: gymnasium.Env | VectorEnv, lane: int | None) -> Lane | None:
    """What the layer keeps of the episode, or None for a gridworld without the layer."""
    inner = getattr(env, "unwrapped", None)
    if isinstance(inner, LayeredVectorEnv | LayeredProceduralEnv):
        played = inner._layered[checks.integer("lane", lane, 0, inner.num_envs - 1)]
        if inner.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP and not played.report.steps:
            raise ValueError(
                f"lane {lane} has begun a new episode, and with 'SameStep' the one that ended is "
                "gone; to relabel episodes, use the autoreset_mode 'NextStep' or 'Disabled'"
            )
    elif lane is not None:
        raise ValueError(f"lane={lane!r} needs a vector environment that has the layer")
    elif isinstance(env, gymnasium.Env) and (layer := layer_of(env)):
        played = layer.lane
    else:
        return None
    if not played.sight:
        raise gymnasium.error.ResetNeeded(NOT_BEGUN)
    return played


def _without_layer(env: object) -> tuple[WorldGoals, Position]:
    gridworld = gridworld_of(env)
    x, y = map(int, gridworld._begun_state().xy)
    return goals_of(gridworld.layout, gridworld._settings, 1), (x, y)


def _spot(pose: Pose) -> str:
    if not pose.forward and not pose.left:
        return "your starting cell"
    return f"the cell that is {offset_phrase(pose.forward, -pose.left)} from your start"
