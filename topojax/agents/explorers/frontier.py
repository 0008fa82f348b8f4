"""Frontier exploration (Yamauchi, 1997): map what is seen, and walk to the nearest unseen cell."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.explorers.bearing import UNKNOWN, Bearing, reckon_on, turn_to_find_heading
from topojax.agents.explorers.chart import NOWHERE, Chart, Route, is_floor, plan, plan_from_any
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import VIEW_RADIUS, Method, Percept, Trajectory, on_wormhole
from topojax.bank.views import frame_offsets
from topojax.env.actions import FORWARD, TURN_LEFT
from topojax.worlds.codes import Seen

_FORWARD, _LEFT = int(FORWARD), int(TURN_LEFT)


class FrontierMemory(NamedTuple):
    gluing: Gluing
    chart: Chart
    route: Route
    bearing: Bearing
    stood: jax.Array  # (C + 1,) bool: the cells that an episode may begin on
    goal_seen: jax.Array  # () bool
    over: jax.Array  # () bool: the goal was reached, or nothing is left to see


@dataclasses.dataclass(frozen=True)
class Frontier(Method[FrontierMemory]):
    """Reads the view, unlike the published archive methods, and stops at the first goal."""

    rollout: int = 32

    archive: ClassVar[bool] = True
    branches: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("frontier's lanes", self.lanes, 1, 1)

    def init(self, key: jax.Array, gluing: Gluing) -> FrontierMemory:
        chart, no = Chart.blank(gluing), jnp.bool_(False)
        route = Route.blank(len(chart.codes))
        return FrontierMemory(gluing, chart, route, Bearing.blank(), chart.tried, no, no)

    def choose(
        self, memory: FrontierMemory, key: jax.Array, starting: jax.Array
    ) -> tuple[FrontierMemory, jax.Array]:
        """Begin on the cell, of those stood on, that is nearest to a target.

        Args:
            memory: the map so far.
            key: unused.
            starting: `(1,)` bool; unused, since there is one lane.

        Returns:
            The memory, and `(1, 2)` int32: the `(x, y)`, or -1 for the world's own start.
        """
        source = plan_from_any(memory.chart, memory.stood, memory.goal_seen).source
        memory = memory._replace(over=(source == NOWHERE) & memory.stood.any())
        return memory, memory.gluing._starts(source[None])

    def act(
        self, memory: FrontierMemory, percept: Percept, draw: jax.Array
    ) -> tuple[FrontierMemory, jax.Array]:
        view, position, steps = percept.view[0], percept.position[0], percept.steps[0]
        warped = on_wormhole(view)
        bearing = reckon_on(memory.gluing._geometry, memory.bearing, position, steps, warped)
        oriented, here = bearing.heading != UNKNOWN, _cell(position, memory.gluing)
        chart, news = _draw(memory.chart, view, bearing, memory.gluing)
        chart = _note_tried(chart, memory.bearing, here, warped & (steps > 0), memory.gluing)
        goal_seen = memory.goal_seen | (oriented & (view == Seen.GOAL).any())

        route = memory.route
        lost = (memory.bearing.heading == UNKNOWN) | (goal_seen != memory.goal_seen)
        way = route.headings[here].astype(jnp.int32)
        sound = (way != NOWHERE) & chart.is_open(chart.links[here, way])
        stale = jnp.where(route.target == NOWHERE, news, ~sound | ~chart.is_target(route.target))
        route = jax.lax.cond(
            oriented & ~warped & (lost | stale),
            lambda: plan(chart, jnp.full(len(chart.codes), here), 1, bearing.heading, goal_seen),
            lambda: route,
        )

        way = route.headings[here].astype(jnp.int32)
        follow = bearing.towards(way)
        # With no route, feel the way. That is also how to leave a wormhole, where turning warps.
        turn = jnp.where(oriented, _LEFT, turn_to_find_heading(steps))
        feel = jnp.where(is_floor(view[VIEW_RADIUS - 1, VIEW_RADIUS]), _FORWARD, turn)
        action = jnp.where(oriented & ~warped & (way != NOWHERE), follow, feel).astype(jnp.int32)
        memory = memory._replace(
            chart=chart,
            route=route,
            bearing=bearing._replace(action=action),
            goal_seen=goal_seen,
        )
        return memory, action[None]

    def learn(
        self, memory: FrontierMemory, key: jax.Array, trajectory: Trajectory
    ) -> FrontierMemory:
        cells = _cell(trajectory.percepts.position, memory.gluing)
        stood = memory.stood.at[cells].set(True)
        return memory._replace(stood=stood, over=memory.over | trajectory.wins.any())

    def finished(self, memory: FrontierMemory) -> jax.Array:
        return memory.over


def _cell(position: jax.Array, gluing: Gluing) -> jax.Array:
    return position[..., 1] * gluing.width + position[..., 0]


def _note_tried(
    chart: Chart, before: Bearing, here: jax.Array, warped: jax.Array, gluing: Gluing
) -> Chart:
    """The chart with `here` tried, and the wormhole too if one has just been walked into."""
    ahead = chart.links[_cell(before.position, gluing), before.heading]
    walked = warped & (before.action == _FORWARD) & (before.heading != UNKNOWN)
    cells = jnp.stack([here, jnp.where(walked, ahead, here)])
    return chart._replace(tried=chart.tried.at[cells].set(True))


def _draw(
    chart: Chart, view: jax.Array, bearing: Bearing, gluing: Gluing
) -> tuple[Chart, jax.Array]:
    """The chart with a view on it, and whether that has changed it."""
    offsets = jnp.asarray(frame_offsets(VIEW_RADIUS))[bearing.frame].reshape(-1, 2)
    cells, _ = gluing.locate(*(bearing.position[None] + offsets).T)
    codes = view.ravel()
    news = (bearing.heading != UNKNOWN) & (codes != Seen.UNSEEN) & (codes != chart.codes[cells])
    cells = jnp.where(news, cells, len(chart.codes))
    return chart._replace(codes=chart.codes.at[cells].set(codes, mode="drop")), news.any()
