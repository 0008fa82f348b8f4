"""Where an agent is, measured from where it was: in cells forward and left, and quarter turns."""

import math
from typing import NamedTuple

from topojax.env.actions import FORWARD, TURN_LEFT
from topojax.worlds.codes import STRIDES
from topojax.worlds.routes import FOURWAY_HEADINGS
from topojax.worlds.world import Position

QUARTER = math.pi / 2
ANGLES = (0.0, QUARTER, math.pi, -QUARTER)  # of 0 to 3 quarter turns, in (-π, π]
_STRIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))  # forward and left, after 0 to 3 turns to the left


class Pose(NamedTuple):
    forward: int = 0
    left: int = 0
    turns: int = 0  # anticlockwise, from 0 to 3

    @classmethod
    def between(cls, origin: Position, facing: int, cell: Position, heading: int) -> "Pose":
        """That of a cell and a heading on the screen, for an agent on `origin`."""
        (fx, fy), dx, dy = STRIDES[facing], cell[0] - origin[0], cell[1] - origin[1]
        return cls(dx * fx + dy * fy, dx * fy - dy * fx, (facing - heading) % 4)

    def after(self, action: int, egocentric: bool, moved: bool) -> "Pose":
        """The pose that one of the environment's own actions leads to."""
        if egocentric and action != FORWARD:
            return self._replace(turns=(self.turns + (1 if action == TURN_LEFT else 3)) % 4)
        if not moved:
            return self
        forward, left = _STRIDES[self.turns if egocentric else -FOURWAY_HEADINGS[action]]
        return Pose(self.forward + forward, self.left + left, self.turns)

    def seen_from(self, earlier: "Pose") -> "Pose":
        forward, left = self.forward - earlier.forward, self.left - earlier.left
        cos, sin = _STRIDES[earlier.turns]
        turns = (self.turns - earlier.turns) % 4
        return Pose(cos * forward + sin * left, cos * left - sin * forward, turns)
