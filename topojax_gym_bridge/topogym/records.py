"""What many agents have stood on and seen, kept on the CPU by one compiled loop over the lanes."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import Packing
from topojax.core.arrays import look_up
from topojax.core.scalar import get, only_if, put
from topojax.core.types import Int, PyTree
from topojax.env.environment import Env
from topojax.env.mechanics.doors import Doors
from topojax.env.mechanics.seasons import Seasons
from topojax.env.params import Params
from topojax.env.rules import built_ins, find_mechanic
from topojax.env.state import State
from topojax.stats.sightings import Seeing, SeenCells, SeenLanes, Sight, Sightings, note_cells
from topojax.worlds.codes import WAVE_STEPS
from topojax.worlds.world import World
from topojax_gym_bridge.topogym.episode import Episode
from topojax_gym_bridge.topogym.info import Counts
from topojax_gym_bridge.topogym.kernel import (
    BEGIN,
    BEGIN_LIFE,
    REPORT,
    STEP,
    WAIT,
    Report,
    outline_of,
)
from topojax_gym_bridge.topogym.packing import unpack

COUNTS = len(Counts._fields)


class Records(NamedTuple):
    """The lanes' arrays lie end to end. A lane has room for the largest world."""

    # int32. For each cell, the visits in the episode and in the lifetime; then for each chamber,
    # the step at which it was first entered, or 0.
    visits: PyTree
    seen: SeenLanes

    @classmethod
    def empty(cls, lanes: int, cells: int, chambers: int) -> "Records":
        visits = np.zeros(lanes * (2 * cells + chambers), np.int32)
        return cls(visits, SeenLanes.empty(cells, lanes))

    def cells(self, lanes: int) -> int:
        """Those that each of `lanes` has room for."""
        return len(self.seen.forest) // lanes - 1

    def lifetime_visits(self, lanes: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
        """Those of each of `lanes`, out of `count`, to its one of `cells`."""
        return np.asarray(self.visits).reshape(count, -1)[lanes, 2 * cells + 1]

    def episode(self, lane: int, lanes: int, tallies: "Tallies") -> Episode:
        """One lane's cells, as a single environment keeps them; without their components."""
        words = np.array(np.asarray(self.visits).reshape(lanes, -1)[lane])
        visits, entries = np.split(words, [2 * self.cells(lanes)])
        visits[2 * tallies.cell :][:2] += tallies.stayed

        def nonzero(values: np.ndarray) -> dict[int, int]:
            return dict(
                zip(np.flatnonzero(values).tolist(), values[values != 0].tolist(), strict=True)
            )

        seen = SeenCells(set(self.seen.cells(lane, lanes)))
        return Episode(
            nonzero(visits[1::2]), visits=nonzero(visits[::2]), chambers=nonzero(entries), seen=seen
        )


class Maps(NamedTuple):
    """What the records need to know of the cells of a bank's worlds."""

    chambers: PyTree  # uint16, the worlds end to end: 1 + the number of a cell's chamber, or 0
    neighbours: PyTree  # (cells, 4) int32: those of each distinct surface, end to end
    offsets: PyTree  # int32: for each world, where it begins in the one and then in the other

    @classmethod
    def of(cls, worlds: Sequence[World]) -> "Maps":
        packing = Packing(worlds, [1] * len(worlds))
        tables = {surface: surface.neighbours for surface in {w.surface: 0 for w in worlds}}
        firsts = dict(zip(tables, np.cumsum([0, *map(len, tables.values())]), strict=False))
        return cls(
            packing.per_cell((world.chambers for world in worlds), np.uint16),
            np.concatenate(list(tables.values())),
            np.ravel([packing.offsets, packing.per_world(firsts[w.surface] for w in worlds)], "F"),
        )

    def chamber(self, world: jax.Array, cell: jax.Array) -> jax.Array:
        return get(self.chambers, get(self.offsets, 2 * world) + cell).astype(jnp.int32)

    def sides(self, world: jax.Array, cell: jax.Array) -> jax.Array:
        return get(self.neighbours, get(self.offsets, 2 * world + 1) + cell)


class Tallies(NamedTuple):
    """What is kept of a lane beside its records, which are dearer to reach."""

    counts: Counts  # with the last view
    cell: PyTree
    stayed: PyTree  # the steps spent on `cell` that its records do not count yet


# With a column for each lane: its counts, and whether its cell is new.
Noted = tuple[Records, jax.Array]


def note_arrivals(
    records: Records,
    tallies: Tallies,
    commands: jax.Array,
    states: jax.Array,
    reports: jax.Array,
    maps: Maps,
    params: Params,
    env: Env,
) -> tuple[Records, Tallies, jax.Array]:
    """Note one step of every lane. `states` and `reports` have a packed one in each column.

    Returns:
        The records, the tallies, and whether each lane's cell is new to its episode.
    """
    lanes, report = len(commands), Report(*reports[:REPORT])
    cells, words = records.cells(lanes), len(records.visits) // lanes
    acts, moved = commands != WAIT, (report.cell != tallies.cell) | (report.entered != report.cell)
    # An agent that begins in a chamber enters it with its first step.
    busy = acts & ((report.steps <= 1) | moved | _may_see_more(report, moved, env))
    places = jnp.where(busy, words * jnp.arange(lanes, dtype=jnp.int32) + 2 * report.cell, -1)

    def state_of(lane: jax.Array) -> State:
        return unpack(_column(states, lane), outline_of(env, params))

    def note(lane: jax.Array, carry: Noted) -> Noted:
        (visits, seen), counts = carry
        command, report = (
            get(commands, lane),
            Report(*(_at(reports, k, lane) for k in range(REPORT))),
        )
        first, begins = lane * words, command >= BEGIN

        def clear(carry: Noted) -> Noted:
            records, counts = carry
            places, lasts = jnp.arange(words), command != BEGIN_LIFE
            kept = jax.lax.dynamic_slice(records.visits, (first,), (words,))
            kept = jnp.where((places & 1 == 1) & (places < 2 * cells) & lasts, kept, 0)
            lasting = (jnp.arange(COUNTS + 1) == Counts._fields.index("ever_visited")) & lasts
            counts = _with_column(counts, lane, jnp.where(lasting, _column(counts, lane), 0))
            return Records(
                put(records.visits, first, kept), records.seen.cleared(lane, cells)
            ), counts

        def visit(
            visits: jax.Array, cell: jax.Array, times: Int = 1
        ) -> tuple[jax.Array, jax.Array]:
            """Also (2,) int32: whether the cell is new to the episode, and to the lifetime."""
            place = first + 2 * cell
            visits = put(visits, place, jax.lax.dynamic_slice(visits, (place,), (2,)) + times)
            return visits, (jax.lax.dynamic_slice(visits, (place,), (2,)) == 1).astype(jnp.int32)

        def look(carry: Seeing) -> Seeing:
            state = state_of(lane)
            sight, sides = Sight.of(state, params, env), functools.partial(maps.sides, state.world)
            return note_cells(carry, lane, cells, sight, sides)

        visits = visit(visits, get(tallies.cell, lane), get(tallies.stayed, lane))[0]
        (visits, seen), counts = only_if(begins, clear, (Records(visits, seen), counts))
        jumped, found = report.entered != report.cell, jnp.zeros(2, jnp.int32)
        if any(mechanic.may_teleport for mechanic in env.mechanics):
            visits, found = only_if(jumped, lambda c: visit(c[0], report.entered), (visits, found))

        before = Counts(*(_at(counts, k, lane) for k in range(COUNTS)))
        chamber = maps.chamber(state_of(lane).world, report.cell)
        place, entered = first + 2 * cells + chamber - 1, before.chambers
        enters = (
            (command == STEP) & (chamber > 0) & (get(visits, jnp.where(chamber > 0, place, 0)) == 0)
        )
        visits, entered = only_if(
            enters, lambda c: (put(c[0], place, report.steps), c[1] + 1), (visits, entered)
        )
        visits, new = visit(visits, report.cell)  # last: a write after its read would cost a copy
        looks = begins | _may_see_more(report, jumped | (new[0] > 0), env)
        seen, sighted = only_if(looks, look, (seen, Sightings(*before[3:])))
        found += new
        after = before.visited + found[0], before.ever_visited + found[1], entered, *sighted, new[0]
        return Records(visits, seen), _with_column(counts, lane, jnp.stack(after))

    def note_if_busy(lane: jax.Array, carry: Noted) -> Noted:
        return only_if(get(places, lane) >= 0, functools.partial(note, lane), carry)

    # Reading their visits first overlaps the cache misses, which the loop would take in turn.
    start = jnp.minimum(look_up(records.visits, jnp.maximum(places, 0)).min(), 0)
    counts = jnp.stack([*tallies.counts, jnp.zeros_like(commands)])
    records, counts = jax.lax.fori_loop(start, jnp.int32(lanes), note_if_busy, (records, counts))
    stayed = jnp.where(places >= 0, 0, tallies.stayed + acts)
    return records, Tallies(Counts(*counts[:COUNTS]), report.cell, stayed), counts[COUNTS]


def _may_see_more(report: Report[jax.Array], elsewhere: jax.Array, env: Env) -> jax.Array:
    """What is visible depends on the cell, the ice, the doors, and the user's own mechanics."""
    changed = jnp.bool_(len(built_ins(env)) < len(env.mechanics))
    if find_mechanic(env, Doors):
        changed |= report.doors > 0
    if find_mechanic(env, Seasons):
        changed |= report.steps >= WAVE_STEPS[0]
    return changed if env.obs_mode == "global" else changed | elsewhere


def _at(matrix: jax.Array, row: int, lane: jax.Array) -> jax.Array:
    return jax.lax.dynamic_slice(
        matrix, (np.int32(row), lane), (1, 1), allow_negative_indices=False
    )[0, 0]


def _column(matrix: jax.Array, lane: jax.Array) -> jax.Array:
    return jax.lax.dynamic_index_in_dim(matrix, lane, 1, False, allow_negative_indices=False)


def _with_column(matrix: jax.Array, lane: jax.Array, column: jax.Array) -> jax.Array:
    return jax.lax.dynamic_update_index_in_dim(
        matrix, column, lane, 1, allow_negative_indices=False
    )
