"""One lane's world, as the rules ask about it. A bank answers from tables, a level from cells."""

import abc
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import NOWHERE, PLACE_BITS, pack_place, unpack_place
from topojax.bank.phases import CODE_OF_KIND, FIRST_SWITCH, KIND_BITS, SWITCH
from topojax.bank.views import FRAMES, frame_offsets
from topojax.core import stream
from topojax.core.arrays import look_up, look_up_block, once
from topojax.core.types import Array, Flag, Int
from topojax.env.params import Params
from topojax.env.state import Place, State
from topojax.grid.geometry import Geometry
from topojax.grid.light import occlude
from topojax.levels.boards import MARGIN
from topojax.levels.level import listed_at, tries_at
from topojax.levels.sight import view_of
from topojax.worlds.codes import Cell, Seen

T = TypeVar("T")


class Terrain(abc.ABC):
    """Nothing is looked up until it is asked for. Integers are int32, and planes (H, W)."""

    geometry: Geometry
    extent: tuple[int, int]
    max_steps: Array | None
    start_horizon: jax.Array | None  # as in `State`
    playable: Flag = True  # false in a user's level that is broken
    # Mechanics set these: the phase of a bank's world, and which switches are open.
    phase: Int = 0
    opened: jax.Array | None = None  # (switches,) bool

    @property
    def horizon(self) -> jax.Array:
        """The steps that this episode may take."""
        if self.max_steps is not None:
            return jnp.maximum(self.max_steps, 1)
        if self.start_horizon is None:
            return self.own_horizon
        return jnp.where(self.start_horizon > 0, self.start_horizon, self.own_horizon)

    @property
    @abc.abstractmethod
    def start(self) -> Place: ...

    @property
    @abc.abstractmethod
    def goal(self) -> jax.Array:
        """Its `pack_place`; `NOWHERE` if there is none."""

    @property
    @abc.abstractmethod
    def own_horizon(self) -> jax.Array:
        """That of an episode from `start`."""

    @abc.abstractmethod
    def horizon_from(self, x: jax.Array, y: jax.Array) -> jax.Array | None:
        """As `bank.routes.horizon_table`; None if there is no such table."""

    @property
    @abc.abstractmethod
    def free_cells(self) -> jax.Array: ...

    @abc.abstractmethod
    def kind(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """The kind of a cell: its type, or one of the two more in `bank.phases`."""

    @abc.abstractmethod
    def view(self, state: State, radius: int) -> jax.Array:
        """(n, n) uint8: the codes round the agent, in its frame, occluded."""

    @abc.abstractmethod
    def codes(self) -> jax.Array:
        """A uint8 plane of the whole world's codes. The padding is outside."""

    @abc.abstractmethod
    def lure(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """As `bank.routes.lure_table`."""

    @abc.abstractmethod
    def route(self, x: jax.Array, y: jax.Array, heading: jax.Array, headings: int) -> jax.Array:
        """As `bank.routes.route_table`."""

    @abc.abstractmethod
    def any_start(self, draw: jax.Array) -> Place:
        """One of the cells that lead to the goal, by a uint32 draw."""

    def textures(self, cells: jax.Array) -> jax.Array:
        """uint16, a bit for each slot, of cells given by index. A negative one has none."""
        return jnp.zeros(cells.shape, jnp.uint16)

    def view_textures(self, state: State, radius: int) -> jax.Array:
        """(n, n) uint16: `textures` under the view, whether or not the light reaches them."""
        return self.textures(self.geometry.window(*state.xy, state.frame, radius))

    def kinds(self) -> jax.Array:
        """A plane of every cell's `kind`. The padding is wall."""
        y, x = jnp.indices(self.extent[::-1], jnp.int32)
        inside = self.geometry.holds(x, y)
        kinds = self.kind(x * inside.astype(x.dtype), y * inside.astype(y.dtype))
        return jnp.where(inside, kinds, Cell.WALL)


class BankTerrain(Terrain):
    """A world of a bank."""

    def __init__(
        self, world: jax.Array, params: Params, start_horizon: jax.Array | None = None
    ) -> None:
        self.world, self.tables, self.extent = world, present(params.tables), params.extent
        self.max_steps, self.start_horizon = params.max_steps, start_horizon
        seams = look_up(self.tables.goal_and_seams, world) >> PLACE_BITS
        size = params.extent if params.uniform else unpack_place(look_up(self.tables.size, world))
        self.geometry = Geometry(size[0], size[1], seams & 3, seams >> 2 & 3)
        area = params.extent[0] * params.extent[1]
        self.offset = world * area if params.uniform else look_up(self.tables.offset, world)

    @property
    def start(self) -> Place:
        return unpack_place(look_up(self.tables.start, self.world))

    @property
    def goal(self) -> jax.Array:
        return look_up(self.tables.goal_and_seams, self.world) & NOWHERE

    @property
    def own_horizon(self) -> jax.Array:
        return look_up(self.tables.horizon, self.world)

    def horizon_from(self, x: jax.Array, y: jax.Array) -> jax.Array | None:
        table = self.tables.start_horizons
        return None if table is None else look_up(table, self.entry(x, y))

    @property
    def free_cells(self) -> jax.Array:
        return look_up(self.tables.free_cells, self.world)

    def entry(self, x: jax.Array, y: jax.Array, phase: Int = 0) -> jax.Array:
        """The index of a cell in the per-cell tables."""
        return self.offset + self.geometry.cell(x, y + phase * self.geometry.height)

    def kind(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return self.kind_in(self.phase, x, y)

    def kind_in(self, phase: Int, x: jax.Array, y: jax.Array) -> jax.Array:
        return self._word(x, y, phase) & (1 << KIND_BITS) - 1

    def view(self, state: State, radius: int) -> jax.Array:
        window = look_up_block(self.tables.views, self._view_row(state))
        return window if window.dtype == np.uint8 else occlude(self._with_switches(window))

    def codes(self) -> jax.Array:
        planes = present(self.tables.planes)
        phases = len(planes) // len(self.tables.offset)
        return self._with_switches(look_up(planes, self.world * phases + self.phase))

    def lure(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return look_up(present(self.tables.lure), self.entry(x, y))

    def route(self, x: jax.Array, y: jax.Array, heading: jax.Array, headings: int) -> jax.Array:
        return look_up(present(self.tables.routes), self.entry(x, y) * headings + heading)

    def any_start(self, draw: jax.Array) -> Place:
        number = stream.below(draw, look_up(present(self.tables.start_counts), self.world))
        return unpack_place(look_up(present(self.tables.starts), self.offset + number))

    def textures(self, cells: jax.Array) -> jax.Array:
        if self.tables.textures is None:
            return super().textures(cells)
        first = self.offset + self.phase * self.geometry.width * self.geometry.height
        return jnp.where(cells < 0, 0, look_up(self.tables.textures, first + jnp.maximum(cells, 0)))

    def view_textures(self, state: State, radius: int) -> jax.Array:
        if self.tables.texture_views is None:
            return super().view_textures(state, radius)
        return look_up_block(self.tables.texture_views, self._view_row(state))

    def _word(self, x: jax.Array, y: jax.Array, phase: Int) -> jax.Array:
        return look_up(self.tables.words, self.entry(x, y, phase)).astype(jnp.int32)

    def _view_row(self, state: State) -> jax.Array:
        window = self._word(*state.xy, self.phase) >> KIND_BITS
        if self.tables.switches is not None:
            for bit, switch in enumerate(look_up(self.tables.switches, window)):
                is_open = self._is_open(jnp.maximum(switch, 0)) & (switch >= 0)
                window += is_open.astype(jnp.int32) << bit
        return window * FRAMES + state.frame

    def _is_open(self, switch: jax.Array) -> jax.Array:
        opened = present(self.opened)
        if len(opened) > 32:
            return look_up(opened, switch)
        bits = sum(flag.astype(jnp.uint32) << number for number, flag in enumerate(opened))
        return bits >> switch.astype(jnp.uint32) & 1 == 1  # a shift is cheaper than a gather

    def _with_switches(self, codes: jax.Array) -> jax.Array:
        if codes.dtype == np.uint8:
            return codes
        is_open = self._is_open(jnp.maximum(codes.astype(jnp.int32) - FIRST_SWITCH, 0))
        shown = jnp.where(is_open, jnp.uint8(Seen.DOOR), jnp.uint8(Seen.WALL))
        return jnp.where(codes >= FIRST_SWITCH, shown, codes.astype(jnp.uint8))


class LevelTerrain(Terrain):
    """The level that a lane carries."""

    def __init__(self, state: State, params: Params, goal: bool) -> None:
        self.level, self.tables = present(state.level), present(state.level_tables)
        self._shows_goal = goal
        self.geometry, self.extent = self.level.geometry, params.extent
        self.max_steps, self.start_horizon = params.max_steps, state.start_horizon
        self.playable = self.tables.playable

    @property
    def horizon(self) -> jax.Array:
        return jnp.where(self.playable, super().horizon, 1)

    @property
    def start(self) -> Place:
        return self.level.start[0], self.level.start[1]

    @property
    def goal(self) -> jax.Array:
        return pack_place(self.level.goal[0], self.level.goal[1])

    @property
    def own_horizon(self) -> jax.Array:
        return self.tables.horizon

    def horizon_from(self, x: jax.Array, y: jax.Array) -> jax.Array | None:
        table = self.tables.start_horizons
        return None if table is None else look_up(table, self._entry(x, y))

    @property
    def free_cells(self) -> jax.Array:
        return self.tables.free_cells

    def kind(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.where(tries_at(self.level, x, y) > 0, SWITCH, self._types(x, y))

    def view(self, state: State, radius: int) -> jax.Array:
        if self.tables.planes is not None and radius <= MARGIN:
            planes, goal = self.tables.planes, self._shows_goal
            return view_of(planes, state.xy, state.frame, self._shut, radius, goal)
        offsets = frame_offsets(radius)  # made flat below, so that the work is vectorised
        cells = self.geometry.around(*state.xy, state.frame, offsets.reshape(FRAMES, -1, 2))
        return occlude(self._codes(once(cells)).reshape(offsets.shape[1:3]))

    def codes(self) -> jax.Array:
        return self._codes(self.geometry.plane(self.extent))

    def lure(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return look_up(present(self.tables.lure), self._entry(x, y))

    def route(self, x: jax.Array, y: jax.Array, heading: jax.Array, headings: int) -> jax.Array:
        return look_up(present(self.tables.routes), self._entry(x, y) * headings + heading)

    def any_start(self, draw: jax.Array) -> Place:
        number = stream.below(draw, present(self.tables.start_count))
        return unpack_place(look_up(present(self.tables.starts), number))

    @property
    def _shut(self) -> jax.Array | None:
        """(doors,) bool. Until a mechanic says otherwise, every bump door is."""
        if self.level.bump_doors is None:
            return None
        return self.level.bump_doors[:, 2] > 0 if self.opened is None else ~self.opened

    def _entry(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return y * self.extent[0] + x

    def _types(self, x: jax.Array, y: jax.Array) -> jax.Array:
        types = look_up(self.level.cells.ravel(), self._entry(x, y)).astype(jnp.int32)
        return types if self._shows_goal else jnp.where(types == Cell.GOAL, Cell.EMPTY, types)

    def _codes(self, cells: jax.Array) -> jax.Array:
        """Those of `cells`, as `Geometry.cell` numbers them."""
        y, x = jnp.divmod(jnp.maximum(cells, 0), self.geometry.width)
        codes = look_up(CODE_OF_KIND, self._types(x, y))
        if (doors := self.level.bump_doors) is not None:
            hidden = listed_at(doors[:, :2], present(self._shut).astype(jnp.int32), x, y) > 0
            codes = jnp.where(hidden, Seen.WALL, codes)
        return jnp.where(cells < 0, Seen.OUTSIDE, codes)


def present(value: T | None) -> T:
    """`value`, which the options in force have made sure of."""
    assert value is not None
    return value
