"""Breadth-first search backwards from a level's goal. One round moves the whole frontier.

A shortest route never turns back, so the search need not tell up from down, or left from right. It
keeps a board for each axis: the cells from which the goal is in reach for an agent that an action
has left there, facing along that axis. Seams keep axes, so both boards unfold like any other, and
`MARGIN` rounds follow each unfolding. Four-way actions need one board.
"""

import functools
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import in_memory, once_unsigned
from topojax.core.loops import repeat_in_step
from topojax.core.varying import vary_as
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.boards import MARGIN
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import Level, bump_door_cells, extent_of, wormhole_links
from topojax.levels.seams import unfold

UPRIGHT, SIDEWAYS = 0, 1  # the axes; a heading's is `heading & 1`
_UNFOLDINGS = 11  # that an accelerator does before it asks whether to go on


class Ground(NamedTuple):
    """A level as the search reads it. Boards are unfolded."""

    geometry: Geometry
    width: int  # with the padding
    own: jax.Array  # `boards.own_cells`, which is not unfolded
    walkable: jax.Array  # floor, doors and the goal
    exits: jax.Array | None = None  # (links, 2): where each wormhole leads
    entries: jax.Array | None = None  # (links, ...): a board for each
    cornered: jax.Array | None = None  # cells on which some four-way action is blocked
    doors: jax.Array | None = None  # (doors, 3), if bumps count
    door_boards: jax.Array | None = None

    @classmethod
    def plain(cls, walkable: jax.Array, geometry: Geometry, width: int) -> "Ground":
        """That of a board that is not yet unfolded, with no mechanics."""
        own = boards.own_cells(geometry, walkable.shape)
        return cls(geometry, width, own, unfold(walkable & own, geometry))

    @classmethod
    def of(
        cls, level: Level, geometry: Geometry, types: TypeBoards, walkable: jax.Array | None = None
    ) -> "Ground":
        """That of a level whose doors are all open. Pass `walkable` if it is at hand."""
        width = extent_of(level)[0]
        ground = cls.plain(types.walkable, geometry, width)
        ground = ground if walkable is None else ground._replace(walkable=walkable)
        if level.wormholes is None:
            return ground
        entries, exits = wormhole_links(level)
        free = cls.plain(types.free, geometry, width).walkable
        above, below = jnp.roll(free, 1, axis=1), jnp.roll(free, -1, axis=1)
        cornered = ~(above & below & free << 1 & free >> 1)
        return ground._replace(exits=exits, entries=ground.boards_of(entries), cornered=cornered)

    def with_bumps(self, level: Level) -> "Ground":
        """This ground, on which entering a bump door costs its tries as well."""
        if (doors := level.bump_doors) is None:
            return self
        return self._replace(doors=doors, door_boards=self.boards_of(bump_door_cells(doors)))

    def boards_of(self, cells: jax.Array) -> jax.Array:
        return unfold(boards.boards_of(cells, self.own.shape), self.geometry)


class Search(NamedTuple):
    reached: list[jax.Array]  # an unfolded board for each axis
    rounds: jax.Array
    waited: jax.Array  # the rounds that it took to reach the start; or (axes, H, W), each cell
    growing: jax.Array

    @classmethod
    def blank(cls, extent: tuple[int, int]) -> "Search":
        """What `search_further` begins with."""
        (strips, height), zero = boards.shape_of(extent), jnp.int32(0)
        return cls(
            [jnp.zeros((strips, height + 2 * MARGIN), jnp.uint32)] * 2, zero, zero, zero == 0
        )

    @property
    def distance(self) -> jax.Array:
        """As `distance_between` gives it, once the search has stopped growing."""
        return jnp.where(self.waited < self.rounds, self.waited + 1, -1)


def distance_between(
    ground: Ground, start: jax.Array, goal: jax.Array, solvable: bool = False
) -> jax.Array:
    """() int32: the fewest egocentric actions from `start`, facing up, to `goal`; -1 if none.

    It is quicker for a level that is known to be `solvable`.
    """
    advance, first = functools.partial(_towards_start, solvable), _begin(ground, goal, 2, ())
    return repeat_in_step(_is_growing, advance, (ground, start), first, _UNFOLDINGS).distance


def search_further(
    search: Search, ground: Ground, start: jax.Array, goal: jax.Array, actions: int
) -> Search:
    """That of `distance_between` in a solvable level, at least `actions` further, with no loop."""
    goals = _begin(ground, goal, 2, ()).reached
    search = search._replace(reached=list(map(operator.or_, search.reached, goals)))
    for _ in range(-(-actions // MARGIN)):
        # Without the barrier XLA may fuse these, and work each out again for every neighbour.
        reached = jax.lax.optimization_barrier(search.reached)
        search = _towards_start(True, (ground, start), search._replace(reached=reached))
    return search


def _towards_start(solvable: bool, given: tuple[Ground, jax.Array], search: Search) -> Search:
    (ground, start), reached, waited = given, search.reached, search.waited
    for margin in reversed(range(MARGIN)):
        reached, leaving = _round(reached, reached, ground, margin)
        waited += (~boards.has(leaving, start[0], start[1], margin)).astype(jnp.int32)
    unfolded, rounds = _unfolded(reached, ground), search.rounds + MARGIN
    longest = 2 * ground.width * ground.own.shape[1] + 2
    grew = rounds < longest if solvable else _differ(unfolded, search.reached)
    return Search(unfolded, rounds, waited, grew & (waited == rounds))


def distances_to(ground: Ground, goal: jax.Array, axes: int) -> jax.Array:
    """(axes, H, W) int32: the fewest further actions to `goal` once an action has ended on a cell.

    It is -1 if there is no route. An agent that ends on a wormhole goes on from its exit.
    """
    height = ground.own.shape[1]

    def cells_of(reached: list[jax.Array], margin: int) -> jax.Array:
        own = (board[:, margin : margin + height] for board in reached)
        return jnp.stack([boards.unpack([board], ground.width) == 1 for board in own])

    def until_open(doors: jax.Array, waited: jax.Array) -> tuple[jax.Array, jax.Array]:
        """(axes, doors) each: the round in which a door was reached, and that to pass it on in."""
        x, y, tries = doors.T
        at_door = waited.at[:, y, x].get(mode="clip")
        return at_door, at_door + tries[None]

    def advance(ground: Ground, search: Search) -> Search:
        reached, rounds, waited, _ = search
        for margin in reversed(range(MARGIN)):
            enterable = reached
            if ground.doors is not None and ground.door_boards is not None:
                doors = _cropped(ground.door_boards, margin + 1)
                late = until_open(ground.doors, waited)[1] > rounds
                shut = (boards.union(doors, each) for each in late)
                enterable = [board & ~mask for board, mask in zip(reached, shut, strict=True)]
            waited, rounds = waited + (~cells_of(reached, margin + 1)).astype(jnp.int32), rounds + 1
            reached, _ = _round(reached, enterable, ground, margin)
        unfolded = _unfolded(reached, ground)
        growing = _differ(unfolded, search.reached)
        if ground.doors is not None:
            at_door, opens = until_open(ground.doors, waited)
            growing |= ((at_door < rounds) & (opens >= rounds)).any()
        return Search(unfolded, rounds, waited, growing)

    first = _begin(ground, goal, axes, (axes, height, ground.width))
    found = repeat_in_step(_is_growing, advance, ground, first, _UNFOLDINGS)
    own = ground.geometry.plane((ground.width, height))[None] >= 0  # the margin lies in the padding
    return jnp.where(own & (found.waited < found.rounds), found.waited, -1)


def _begin(ground: Ground, goal: jax.Array, axes: int, waited: tuple[int, ...]) -> Search:
    reached, zero = [ground.boards_of(goal[None])[0]] * axes, jnp.int32(0)
    return vary_as(Search(reached, zero, jnp.full(waited, zero), zero == 0), (ground, goal))


def _round(
    reached: list[jax.Array], enterable: list[jax.Array], ground: Ground, margin: int
) -> tuple[list[jax.Array], jax.Array]:
    """The boards one action farther out, with a row less at each end, which leaves `margin` rows.

    Also the cells from which one action leads into `reached`, for an agent that faces up.
    """
    here = [board[:, 1:-1] for board in reached]
    up, down, row = enterable[0][:, :-2], enterable[0][:, 2:], enterable[-1][:, 1:-1]
    if len(reached) == 2:
        leaving = up | here[SIDEWAYS]
        moves = [leaving | down, row << 1 | row >> 1 | here[UPRIGHT]]
    else:
        moves = [leaving := up | down | row << 1 | row >> 1]
        if ground.cornered is not None:
            leaving |= here[0] & _cropped(ground.cornered, margin)
    walkable = _cropped(ground.walkable, margin)
    grown = [board | move & walkable for board, move in zip(here, moves, strict=True)]
    if ground.exits is not None and ground.entries is not None:
        led = boards.has(leaving, ground.exits[:, 0], ground.exits[:, 1], margin)
        entered = boards.union(_cropped(ground.entries, margin), led)
        grown = [board | entered for board in grown]
    return [once_unsigned(board) for board in grown], leaving


def _cropped(unfolded: jax.Array, margin: int) -> jax.Array:
    return unfolded[..., MARGIN - margin : unfolded.shape[-1] - MARGIN + margin]


def _unfolded(reached: list[jax.Array], ground: Ground) -> list[jax.Array]:
    own = [board & ground.own for board in reached]
    if isinstance(ground.geometry.height, int):  # apart, the lanes of a group stay the last axis
        return [unfold(board, ground.geometry) for board in own]
    return list(unfold(jnp.stack(list(map(in_memory, own))), ground.geometry))


def _differ(first: list[jax.Array], second: list[jax.Array]) -> jax.Array:
    return ((first[0] != second[0]) | (first[-1] != second[-1])).any()


def _is_growing(search: Search) -> jax.Array:
    return search.growing
