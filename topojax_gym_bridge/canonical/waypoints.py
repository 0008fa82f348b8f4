"""Plans the way to a waypoint through the cells that an agent has seen to be free.

A plan is only what the agent expects. The environment's own step carries each action out.
"""

from collections.abc import Callable

from topojax.env.actions import FORWARD, TURN_LEFT, TURN_RIGHT
from topojax.env.state import FRAME_BITS, MIRRORED
from topojax.worlds.codes import Cell
from topojax.worlds.world import World

HasSeen = Callable[[int], object]  # true of a cell that was seen to be free in this episode
_LEFT, _RIGHT, _FORWARD = map(int, (TURN_LEFT, TURN_RIGHT, FORWARD))
TURNS = ((), (_LEFT,), (_LEFT, _LEFT), (_RIGHT,))  # that make 0 to 3 quarter turns anticlockwise


def plan(
    world: World, has_seen: HasSeen, start: int, target: int, depth: int
) -> list[tuple[int, int]]:
    """The fewest actions to the cell `target`, last first, each with the pose that should follow.

    A pose is `cell << FRAME_BITS | frame`. The plan is empty if none has at most `depth` actions.
    """
    neighbours, flips, types = world.surface.neighbours.item, world.surface.flips.item, world.cells

    def is_safe(cell: int) -> bool:
        return cell >= 0 and bool(has_seen(cell)) and types.item(cell) < Cell.HAZARD

    came_from: dict[int, tuple[int, int]] = {start: (start, -1)}
    frontier = [start] if is_safe(target) else []
    for _ in range(depth):
        reached, frontier = frontier, []
        for pose in reached:
            cell, heading, turn = pose >> FRAME_BITS, pose & 3, 3 if pose & MIRRORED else 1
            moves = [(_LEFT, pose & ~3 | pose - turn & 3), (_RIGHT, pose & ~3 | pose + turn & 3)]
            if is_safe(ahead := neighbours(cell, heading)):
                frame = pose & MIRRORED ^ MIRRORED * flips(cell, heading) | heading
                moves.append((_FORWARD, ahead << FRAME_BITS | frame))
            for action, after in moves:
                if after not in came_from:
                    came_from[after] = pose, action
                    if after >> FRAME_BITS == target:
                        return _traced_back(came_from, after, start)
                    frontier.append(after)
    return []


def _traced_back(
    came_from: dict[int, tuple[int, int]], pose: int, start: int
) -> list[tuple[int, int]]:
    steps = []
    while pose != start:
        before, action = came_from[pose]
        steps.append((action, pose))
        pose = before
    return steps
