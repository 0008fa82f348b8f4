"""Which surface is this?"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import look_up, select
from topojax.env.params import Params
from topojax.levels.level import SURFACES
from topojax.levels.obstacles import BOX, AnySurface
from topojax.questions.actions import FIRST_ANSWER, PUT_MARKER
from topojax.questions.marker import MARKER, MIRRORED_MARKER
from topojax.questions.question import Question, QuestionState, with_params
from topojax.questions.solver import Map, Solver
from topojax.worlds.codes import Seen
from topojax.worlds.surface import FLIP, GLUINGS, WALL, WRAP

_UNDECIDED = -1
_BY_RULES = {frozenset(rules): surface for surface, rules in enumerate(GLUINGS.values())}
_SURFACE = np.array([_BY_RULES[frozenset(rules)] for rules in np.ndindex(3, 3)], np.int32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WhichSurface(Question):
    """`TopoJAX/WhichSurface-v0`: name the surface. The truth is `state.level.surface`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size < (least := 2 * self.view_radius + 1):
            raise ValueError(
                f"with view_radius={self.view_radius} the start would be in sight of an edge of a "
                f"level of size={self.size}; use a size of {least} or more, or a smaller radius"
            )

    @property
    def question(self) -> str:
        sampler = self.sampler
        return (
            f"Which surface is this? The world is a rectangle with sides of {sampler.smallest} to "
            f"{sampler.largest} cells, and each pair of opposite edges is either a boundary, or "
            "invisibly joined, or invisibly joined with a flip that brings you back mirrored. "
            "The answers: square (no pair is joined), cylinder (one pair is joined, with no flip), "
            "mobius (one pair is joined, with a flip), torus (both are joined, with no flip), "
            "klein (both are joined, one with a flip), rp2 (both are joined with a flip)."
        )

    @property
    def answers(self) -> tuple[str, ...]:
        return SURFACES

    @property
    def sampler(self) -> AnySurface:
        # Twice the smallest side exceeds the largest, which the solver relies on.
        smallest = max(2 * self.view_radius + 1, -(-2 * self.size // 3))
        return AnySurface(smallest, self.size, self.view_radius)

    @property
    def min_steps(self) -> int:
        return 8 * self.size

    def truth(self, state: QuestionState) -> jax.Array:
        return state.level.surface

    def solver(self) -> "SurfaceSolver":
        return SurfaceSolver(self.size, self.view_radius)


class SurfaceMemory(NamedTuple):
    map: Map  # of the present axis, which is its middle column
    marked: jax.Array  # () bool: the marker has been put down
    first_rule: jax.Array  # () int32: that of the first axis, once it is known


@dataclasses.dataclass(frozen=True)
class SurfaceSolver(Solver[SurfaceMemory]):
    """For each axis in turn, put down the marker and follow the straight line through it.

    The line meets an edge if that axis is not glued, and the marker within `size` cells if it is
    glued without a flip. A flip brings the marker back mirrored, and perhaps too far aside to see.
    """

    def init(self) -> SurfaceMemory:
        return SurfaceMemory(self._blank(), jnp.bool_(False), jnp.int32(_UNDECIDED))

    def act(self, memory: SurfaceMemory, obs: jax.Array) -> tuple[SurfaceMemory, jax.Array]:
        seen = memory.map.with_view(obs)
        codes = seen.codes
        row, column = np.indices(codes.shape)
        ahead, aside = len(codes) // 2 - row, abs(column - codes.shape[1] // 2)
        line = (aside == 0) & (ahead != 0) & (abs(ahead) <= self.size)
        near = (aside <= BOX) & (abs(ahead) <= self.size + BOX)
        passable = near & (codes != Seen.WALL) & (codes != Seen.OUTSIDE)
        move, goes_on = seen.move_towards(line & (ahead > 0) & (codes == Seen.UNSEEN), passable)

        # Copies of the marker along the other axis lie a whole side or more from the line.
        mirrored = (aside <= 2 * self.view_radius) & (codes == MIRRORED_MARKER)
        evidence = line & (codes == Seen.OUTSIDE), line & (codes == MARKER), mirrored | ~goes_on
        rules = [jnp.int32(rule) for rule in (WALL, WRAP, FLIP)]
        rule = jnp.select([found.any() for found in evidence], rules, _UNDECIDED)
        decided, is_first = rule != _UNDECIDED, memory.first_rule == _UNDECIDED
        surface = look_up(_SURFACE, 3 * jnp.maximum(memory.first_rule, 0) + jnp.maximum(rule, 0))

        turned = self._blank()._replace(heading=(seen.heading + 1) & 3)
        marks = ~memory.marked | (decided & is_first)
        action = jnp.where(marks, PUT_MARKER, jnp.where(decided, FIRST_ANSWER + surface, move))
        first_rule = jnp.where(is_first, rule, memory.first_rule)
        seen = select(decided & is_first, turned, seen.after(action))
        return SurfaceMemory(seen, jnp.bool_(True), first_rule), action

    def _blank(self) -> Map:
        margin = BOX + self.view_radius
        return Map.blank((self.size + margin, margin))


def make(
    size: int = 13, view_radius: int = 3, max_steps: int | None = None, autoreset: bool = True
) -> tuple[WhichSurface, Params]:
    """The factory of `TopoJAX/WhichSurface-v0`."""
    env = WhichSurface(size=size, view_radius=view_radius, autoreset=autoreset)
    return with_params(env, max_steps)
