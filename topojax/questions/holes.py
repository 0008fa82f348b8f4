"""How many separate obstacles are there?"""

import dataclasses
import itertools

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.env.params import Params
from topojax.levels.obstacles import COUNT, MAX_SIDE, AnyCount, boxes_along, boxes_cleared
from topojax.questions.actions import FIRST_ANSWER
from topojax.questions.question import Question, QuestionState, with_params
from topojax.questions.solver import Map, Solver
from topojax.worlds.codes import Seen


@dataclasses.dataclass(frozen=True, kw_only=True)
class HowManyHoles(Question):
    """`TopoJAX/HowManyHoles-v0`: count the obstacles, which is b1 of the free cells.

    The truth is `state.level.extras["obstacles"]`.

    Attributes:
        max_holes: the highest answer.
    """

    max_holes: int

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["max_holes"] = checks.integer("max_holes", self.max_holes, 1, MAX_SIDE**2)
        if self.size < (least := self._least_side):
            larger = f"a size of {least} or more, " * (least <= MAX_SIDE)
            raise ValueError(
                f"max_holes={self.max_holes} obstacles do not fit a level of size={self.size}, out "
                f"of sight of the start at view_radius={self.view_radius}; use {larger}fewer holes "
                "or a smaller radius"
            )

    @property
    def question(self) -> str:
        sampler = self.sampler
        return (
            "How many separate obstacles are there? The world is a rectangle with sides of "
            f"{sampler.smallest} to {sampler.largest} cells, and an obstacle is a group of wall "
            "cells that touch each other; its boundary does not count. The answer is their number, "
            f"from 0 to {self.max_holes}."
        )

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.max_holes + 1)))

    @property
    def sampler(self) -> AnyCount:
        smallest = max(self._least_side, -(-2 * self.size // 3))
        return AnyCount(smallest, self.size, self.view_radius, self.max_holes)

    @property
    def min_steps(self) -> int:
        return 4 * self.size**2 // (2 * self.view_radius + 1) + 4 * self.max_holes

    def truth(self, state: QuestionState) -> jax.Array:
        return state.level.extras[COUNT]

    def solver(self) -> "HoleSolver":
        return HoleSolver(self.size, self.view_radius)

    @property
    def _least_side(self) -> int:
        needed = self.max_holes + boxes_cleared(self.view_radius) ** 2
        return next(side for side in itertools.count(1) if boxes_along(side) ** 2 >= needed)


@dataclasses.dataclass(frozen=True)
class HoleSolver(Solver[Map]):
    """Walk to the nearest unseen cell until none is left, and then count the holes in the floor."""

    def init(self) -> Map:
        return Map.blank((self.size, self.size))

    def act(self, memory: Map, obs: jax.Array) -> tuple[Map, jax.Array]:
        seen = memory.with_view(obs)
        floor = seen.codes == Seen.EMPTY
        move, goes_on = seen.move_towards(seen.codes == Seen.UNSEEN, floor)
        action = jnp.where(goes_on, move, FIRST_ANSWER + 1 - _euler_characteristic(floor))
        return seen.after(action), action


def _euler_characteristic(cells: jax.Array) -> jax.Array:
    """Of cells in the plane that connect through their sides: their parts less their holes."""
    across, down = cells[:, 1:] & cells[:, :-1], cells[1:] & cells[:-1]
    vertices, *edges, faces = (
        each.sum(dtype=jnp.int32) for each in (cells, across, down, across[1:] & across[:-1])
    )
    return vertices - edges[0] - edges[1] + faces


def make(
    size: int = 17,
    view_radius: int = 3,
    max_holes: int = 5,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[HowManyHoles, Params]:
    """The factory of `TopoJAX/HowManyHoles-v0`."""
    env = HowManyHoles(size=size, view_radius=view_radius, max_holes=max_holes, autoreset=autoreset)
    return with_params(env, max_steps)
