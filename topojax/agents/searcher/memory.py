"""The map that one lane draws from its percepts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.bearing import UNKNOWN, Bearing, reckon_on
from topojax.agents.explorers.chart import Route
from topojax.agents.explorers.method import VIEW_RADIUS, Percept, on_wormhole
from topojax.bank.views import frame_offsets
from topojax.core.arrays import in_memory, look_up
from topojax.env.actions import FORWARD
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import Seen

MAX_SIDE = 1024
# A cell of the map is a byte: its code as last seen, and these flags.
CODE = np.uint8(15)
STOOD = np.uint8(16)  # the agent has stood on it
SUSPECT = np.uint8(32)  # a wall that is to be bumped, in case it is a door
NEAR = np.uint8(64)  # a view from here would overlap one that the agent has had
TRIED = np.uint8(128)  # stood on or walked into: a wormhole, or a suspect that did not open
_NEAR_RADIUS = 2 * VIEW_RADIUS
BUMPS = 4  # of a suspect, for each of the `retries`


class News(NamedTuple):
    """What the last step has added to the map. Each is `()` int32, a count of cells."""

    seen: jax.Array
    walls: jax.Array  # of those
    near: jax.Array


class SearchMemory(NamedTuple):
    cells: jax.Array  # (C + 1,) uint8: row by row; the last is all that lies outside
    route: Route
    bearing: Bearing
    goal_seen: jax.Array  # () bool
    idle: jax.Array  # () int32: the steps since one showed a new cell
    retries: jax.Array  # () int32: how often since then the planner has run out of places to go
    bumps: jax.Array  # () int32: in a row, on the cell ahead

    @classmethod
    def blank(cls, extent: tuple[int, int]) -> "SearchMemory":
        """With room for any world up to that `(w, h)`."""
        count, zero = extent[0] * extent[1], jnp.int32(0)
        cells = jnp.where(jnp.arange(count + 1) < count, Seen.UNSEEN, Seen.OUTSIDE | NEAR)
        route, no = Route.blank(count + 1), jnp.bool_(False)
        return cls(cells.astype(jnp.uint8), route, Bearing.blank(), no, zero, zero, zero)

    @property
    def oriented(self) -> jax.Array:
        """Whether it knows its heading. Until then it cannot place a view."""
        return self.bearing.heading != UNKNOWN

    def here(self, geometry: Geometry) -> jax.Array:
        return geometry.cell(*self.bearing.position)

    def around(self, geometry: Geometry, offsets: np.ndarray) -> jax.Array:
        """(n,) int32: the cells that lie so far ahead and to the right, by `(2, n)` offsets."""
        frame = look_up(frame_offsets(1), self.bearing.frame)
        x, y = (
            self.bearing.position[k] + offsets[0] * frame[0, 1, k] + offsets[1] * frame[1, 2, k]
            for k in range(2)
        )
        return in_memory(geometry.cell_or(geometry.fold(x, y, near=False), len(self.cells) - 1))

    def ahead(self, geometry: Geometry) -> jax.Array:
        """() int32: the cell that it faces."""
        return self.around(geometry, np.array([[1], [0]], np.int32))[0]

    def chosen(self, action: jax.Array) -> "SearchMemory":
        return self._replace(bearing=self.bearing._replace(action=jnp.asarray(action, jnp.int32)))


def square(radius: int) -> np.ndarray:
    """(2, n) int32: the offsets of the entries of a view of that radius, row by row."""
    down, right = np.indices((2 * radius + 1,) * 2, np.int32).reshape(2, -1) - radius
    return np.stack([-down, right])


def require_room(size: tuple[int, int], world: str) -> None:
    if max(size) > MAX_SIDE:
        raise ValueError(
            f"the searcher's map holds up to {MAX_SIDE:,} cells a side, and {world} is "
            f"{size[0]}×{size[1]}; use a smaller size"
        )


def remember(
    memory: SearchMemory, geometry: Geometry, percept: Percept
) -> tuple[SearchMemory, News]:
    """The memory with one lane's percept in it. A percept that is repeated changes nothing."""
    before, view = memory.bearing, percept.view
    warped = on_wormhole(view)
    stepped = (percept.steps != before.steps) & (percept.steps > 0)
    pushed = stepped & memory.oriented & (before.action == int(FORWARD))
    ahead = memory.ahead(geometry)
    bumped = pushed & ~warped & (percept.position == before.position).all()
    bumps = jnp.where(stepped, jnp.where(bumped, memory.bumps + 1, 0), memory.bumps)
    bearing = reckon_on(geometry, before, percept.position, percept.steps, warped)
    memory = memory._replace(bearing=bearing, bumps=bumps)

    gives_up = bumped & (bumps >= BUMPS * memory.retries)
    was = look_up(memory.cells, ahead)
    now = jnp.where(gives_up, was & ~SUSPECT | TRIED, jnp.where(pushed & warped, was | TRIED, was))
    memory, seen, walls = _with_view(
        memory._replace(cells=memory.cells.at[ahead].set(now)), geometry, view
    )
    memory, near = _with_surroundings(memory, geometry)
    memory = memory._replace(
        goal_seen=memory.goal_seen | (memory.oriented & (view == Seen.GOAL).any()),
        idle=jnp.where(seen > 0, 0, memory.idle + stepped.astype(jnp.int32)),
        retries=jnp.where(seen > 0, 0, memory.retries),
    )
    return memory, News(seen, walls, near)


def _with_view(
    memory: SearchMemory, geometry: Geometry, view: jax.Array
) -> tuple[SearchMemory, jax.Array, jax.Array]:
    """The memory, and how many cells and walls it had never seen."""
    places = memory.around(geometry, square(VIEW_RADIUS))
    codes = jnp.where(view > Seen.WORMHOLE, Seen.HOLE, view).ravel()  # a mechanic's own tile
    old = look_up(memory.cells, places)
    shut_again = (old & CODE == Seen.DOOR) & (codes == Seen.WALL)  # a bump door, an episode later
    changed = memory.oriented & (codes != Seen.UNSEEN) & (codes != old & CODE) & ~shut_again
    new = old & (STOOD | NEAR | TRIED) | codes
    cells = memory.cells.at[jnp.where(changed, places, len(memory.cells))].set(new, mode="drop")
    first = changed & (old & CODE == Seen.UNSEEN)
    walls = first & (codes == Seen.WALL)
    return memory._replace(cells=cells), first.sum(dtype=jnp.int32), walls.sum(dtype=jnp.int32)


def _with_surroundings(memory: SearchMemory, geometry: Geometry) -> tuple[SearchMemory, jax.Array]:
    """The memory with this cell `STOOD` on, and those round it `NEAR`; and how many were not."""
    places = memory.around(geometry, square(_NEAR_RADIUS))
    old = look_up(memory.cells, places)
    new = old | NEAR | jnp.where(places == memory.here(geometry), STOOD | TRIED, 0)
    cells = memory.cells.at[places].set(new, mode="promise_in_bounds")
    return memory._replace(cells=cells), (old & NEAR == 0).sum(dtype=jnp.int32)
