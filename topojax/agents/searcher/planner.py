"""The planner, which walks shortest routes on the searcher's own map.

It takes over when it knows a way to the goal, or when the network has shown nothing new for some
steps. It then leads to the nearest cell beside an unseen one. When none is left, it goes through
the wormholes again, and bumps walls in case they are doors.
"""

import jax
import jax.numpy as jnp

from topojax.agents.explorers.bearing import turn_to_find_heading
from topojax.agents.explorers.chart import (
    NOWHERE,
    Chart,
    Route,
    is_floor,
    links_of,
    plan,
    plan_from_any,
)
from topojax.agents.explorers.method import ACTIONS, VIEW_RADIUS, Percept, on_wormhole
from topojax.agents.searcher.memory import BUMPS, CODE, STOOD, SUSPECT, TRIED, SearchMemory
from topojax.core.arrays import look_up, side_by_side
from topojax.core.groups import Group, large_group, serve_flagged
from topojax.core.loops import over_all_lanes
from topojax.env.actions import FORWARD
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import Seen

_BETWEEN_TRIES = 8  # steps between looks for a way to a goal that has been seen
_Plan = tuple[jax.Array, Route, jax.Array]  # the `cells`, `route` and `retries` of a memory


def is_open(cells: jax.Array) -> jax.Array:
    """Whether the agent may walk on, or into, each of these cells of the map."""
    return is_floor(cells & CODE) | is_untried(cells)


def is_untried(cells: jax.Array) -> jax.Array:
    """A wormhole not yet gone through, or a wall not yet bumped."""
    return (cells & (CODE | TRIED) == Seen.WORMHOLE) | (cells & SUSPECT > 0)


def steer(
    memory: SearchMemory, geometry: Geometry, percept: Percept, patience: int
) -> tuple[SearchMemory, jax.Array]:
    """The memory with any new route; and `(3,)` bool, the actions left to the network."""
    here, route, impatient = memory.here(geometry), memory.route, memory.idle >= patience
    located = memory.oriented & ~on_wormhole(percept.view)
    sound, to_goal = _is_sound(memory, geometry), _leads_to_goal(memory)
    in_sight = (percept.view == Seen.GOAL).any()
    looks = memory.goal_seen & (in_sight | to_goal | (percept.steps % _BETWEEN_TRIES == 1))
    due = located & ((impatient & ~sound) | (looks & ~(sound & to_goal)))
    memory = _replan_if(due, memory, geometry)

    route = memory.route
    way = look_up(route.headings, here).astype(jnp.int32)
    leads = located & (way != NOWHERE) & (due | sound) & (impatient | _leads_to_goal(memory))
    memory = memory._replace(route=route._replace(target=jnp.where(leads, route.target, NOWHERE)))
    ahead = look_up(memory.cells, memory.ahead(geometry))
    free = (jnp.arange(ACTIONS) != int(FORWARD)) | is_open(ahead)
    led = jnp.arange(ACTIONS) == memory.bearing.towards(way)
    return memory, jnp.where(located, jnp.where(leads, led, free), first_move(percept))


def first_move(percept: Percept) -> jax.Array:
    """`(3,)` bool: the one action by which to learn the heading, or to step off a wormhole."""
    view, r = percept.view, VIEW_RADIUS
    ahead, beside = view[r - 1, r], jnp.stack([view[r, r - 1], view[r, r + 1], view[r + 1, r]])
    # With no floor on any side, it bumps each wall in turn.
    bumps = (ahead == Seen.WALL) & (percept.steps % (BUMPS + 1) < BUMPS)
    pushes = (ahead == Seen.WORMHOLE) | bumps
    goes = is_floor(ahead) | (~is_floor(beside).any() & pushes)
    return jnp.arange(ACTIONS) == jnp.where(goes, int(FORWARD), turn_to_find_heading(percept.steps))


def restart_cell(memory: SearchMemory, geometry: Geometry, patience: int) -> jax.Array:
    """Where the next episode should begin, or `NOWHERE`: on the cell where the agent is, or if the
    planner has the lead, on the nearest to a target of all that it has stood on.

    That may be a wormhole, since only a new heading gets the agent off one that faces a wall.
    """
    cells, here = memory.cells, memory.here(geometry)
    stood = (is_floor(cells & CODE) | (cells & CODE == Seen.WORMHOLE)) & (cells & STOOD > 0)
    # A second try, of a wall or of a wormhole, is no reason to move.
    cells = jnp.where(memory.retries, cells & ~SUSPECT | TRIED, cells & ~SUSPECT)
    chart = _chart(memory._replace(cells=cells), geometry)
    nearest = plan_from_any(chart, stood, memory.goal_seen).source
    is_led = (memory.goal_seen | (memory.idle >= patience)) & (nearest != NOWHERE)
    return jnp.where(~is_led & stood[here] & is_floor(cells[here] & CODE), here, nearest)


def _leads_to_goal(memory: SearchMemory) -> jax.Array:
    return memory.cells[memory.route.target] & CODE == Seen.GOAL


def _is_sound(memory: SearchMemory, geometry: Geometry) -> jax.Array:
    """Whether the route goes on from here through an open cell, to what is still a target."""
    (_, target, headings), outside = memory.route, len(memory.cells) - 1

    def beside(x: jax.Array, y: jax.Array, heading: jax.Array) -> jax.Array:
        return memory.cells[geometry.cell_or(geometry.ahead(x, y, heading), outside)]

    way = look_up(headings, memory.here(geometry)).astype(jnp.int32)
    (y, x), position = jnp.divmod(target, geometry.width), memory.bearing.position
    round_target = jax.vmap(beside, (None, None, 0))(x, y, jnp.arange(4))
    on_frontier = (round_target & CODE == Seen.UNSEEN).any()
    wanted = on_frontier | _leads_to_goal(memory) | is_untried(memory.cells[target])
    onwards = (way != NOWHERE) & is_open(beside(position[0], position[1], way & 3))
    return (target != NOWHERE) & onwards & wanted


def _chart(memory: SearchMemory, geometry: Geometry) -> Chart:
    """To a chart, a suspect wall is what an untried wormhole is: open, and worth a visit."""
    untried = is_untried(memory.cells)
    codes = jnp.where(untried, jnp.uint8(Seen.WORMHOLE), memory.cells & CODE)
    return Chart(codes, ~untried, links_of(geometry, len(codes) - 1), ends=untried)


@over_all_lanes
def _replan_if(due: jax.Array, memory: SearchMemory, geometry: Geometry) -> SearchMemory:
    """Few lanes need a new route at any one step. A CPU takes them in turn."""

    def with_plans(plans: _Plan) -> tuple[SearchMemory, Geometry]:
        return memory._replace(cells=plans[0], route=plans[1], retries=plans[2]), geometry

    def serve_one(plans: _Plan, group: Group) -> _Plan:
        lane = group.lanes[0]
        own = _replanned(*jax.tree.map(lambda leaf: leaf[lane], with_plans(plans)))
        return jax.tree.map(lambda each, new: each.at[lane].set(new), plans, own)

    def serve_many(plans: _Plan, group: Group) -> _Plan:
        return group.put(plans, jax.vmap(_replanned)(*group.take(with_plans(plans))))

    plans = memory.cells, memory.route, memory.retries
    if len(due) == 1:
        plans = jax.lax.cond(
            due[0], lambda: side_by_side(_replanned, memory, geometry), lambda: plans
        )
    else:
        plans = jax.lax.platform_dependent(
            plans,
            cpu=lambda plans: serve_flagged(serve_one, plans, due, 1),
            default=lambda plans: serve_flagged(serve_many, plans, due, large_group(len(due), 8)),
        )
    return with_plans(plans)[0]


def _replanned(memory: SearchMemory, geometry: Geometry) -> _Plan:
    # What it has seen since it last ran out of places may have cleared the suspects.
    memory = memory._replace(cells=jnp.where(memory.retries, memory.cells, memory.cells & ~SUSPECT))
    chart = _chart(memory, geometry)
    queue = jnp.full(len(chart.codes), memory.here(geometry))
    route = plan(chart, queue, 1, memory.bearing.heading, memory.goal_seen)
    stuck = route.target == NOWHERE
    cells = jax.lax.cond(stuck, lambda: _reopened(memory, chart), lambda: memory.cells)
    return cells, route, memory.retries + stuck.astype(jnp.int32)


def _reopened(memory: SearchMemory, chart: Chart) -> jax.Array:
    """The cells with every wormhole untried, and with suspect walls: first those that hide unseen
    cells and were never bumped, then all that hide any, and then all."""
    codes, beside = memory.cells & CODE, chart.codes[chart.links]
    hides = (is_floor(beside) & (jnp.roll(beside, 2, axis=1) == Seen.UNSEEN)).any(axis=1)
    hides &= (memory.cells & TRIED == 0) | (memory.retries > 0)
    suspect = (codes == Seen.WALL) & (hides | (memory.retries > 1))
    cells = jnp.where(codes == Seen.WORMHOLE, memory.cells & ~TRIED, memory.cells)
    return jnp.where(suspect, cells | SUSPECT, cells)
