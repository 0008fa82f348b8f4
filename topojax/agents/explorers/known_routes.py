"""The shortest known route from the start to each cell, made of moves that the lanes have made."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.explorers.method import Trajectory

NO_CELL = -1
_UNREACHED = 2**30


class KnownRoutes(NamedTuple):
    """A tree with its root at the world's start. A cell is numbered `y * width + x`."""

    moves: jax.Array  # (C,) int32: its route has at most so many; 0 at the start
    previous: jax.Array  # (C,) int32: the cell before it on its route, or `NO_CELL`
    goal: jax.Array  # () int32: `NO_CELL` until a route leads there

    @classmethod
    def blank(cls, cells: int) -> "KnownRoutes":
        moves, previous = (jnp.full(cells, fill, jnp.int32) for fill in (_UNREACHED, NO_CELL))
        return cls(moves, previous, jnp.int32(NO_CELL))


def with_round(routes: KnownRoutes, trajectory: Trajectory, from_start: jax.Array) -> KnownRoutes:
    """The routes, with each that a move of this round shortens. A fatal move is part of none.

    `from_start` is (lanes,) bool: the lane's episode began at the world's start.
    """
    percepts, nowhere, won = trajectory.percepts, len(routes.moves), trajectory.wins
    cells = percepts.position[..., 1] * percepts.size[..., 0] + percepts.position[..., 0]
    roots = jnp.where(from_start & trajectory.live[0] & (percepts.steps[0] == 0), cells[0], nowhere)
    routes = routes._replace(moves=routes.moves.at[roots].set(0, mode="drop"))

    def shorten(routes: KnownRoutes, move: tuple[jax.Array, ...]) -> tuple[KnownRoutes, None]:
        left, entered, survived = move
        offered = routes.moves[left] + 1
        shorter = survived & (offered < routes.moves[entered])
        # Of the lanes that enter a cell together, only the first with the shortest route writes.
        rivals = jnp.where(shorter & (entered[:, None] == entered), offered, _UNREACHED)
        best = shorter & (rivals.argmin(axis=1) == jnp.arange(len(left)))
        cell = jnp.where(best, entered, nowhere)
        return routes._replace(
            moves=routes.moves.at[cell].set(offered, mode="drop"),
            previous=routes.previous.at[cell].set(left, mode="drop"),
        ), None

    survived = trajectory.live & (won | ~trajectory.terminated)
    routes, _ = jax.lax.scan(shorten, routes, (cells[:-1], cells[1:], survived))
    goals = jnp.where(won & (routes.moves[cells[1:]] < _UNREACHED), cells[1:], NO_CELL)
    return routes._replace(goal=jnp.maximum(routes.goal, goals.max()))


def back_from_goal(routes: KnownRoutes) -> tuple[jax.Array, jax.Array]:
    """The (C,) cells of the goal's route, from the one before it to the start; and their number."""

    def step_back(walk: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        route, count, cell = walk
        return route.at[count].set(routes.previous[cell]), count + 1, routes.previous[cell]

    walk: tuple[jax.Array, ...] = jnp.zeros_like(routes.previous), jnp.int32(0), routes.goal
    route, count, _ = jax.lax.while_loop(lambda walk: routes.moves[walk[2]] > 0, step_back, walk)
    return route, count
