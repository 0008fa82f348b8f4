"""Rooms with one door each, solid decoys of the same outline, and hazards and wormholes between."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.packing import stack_padded
from topojax.core import stream
from topojax.core.arrays import look_up, once
from topojax.core.varying import vary_as
from topojax.grid.geometry import Geometry
from topojax.levels import boards
from topojax.levels.boards import MARGIN
from topojax.levels.boxes import lay_out
from topojax.levels.design import Layout, Size, Slide
from topojax.levels.draws import Draws
from topojax.levels.seams import unfold
from topojax.worlds.codes import DOWN, LEFT, RIGHT, STRIDES, UP, Seen
from topojax.worlds.families import stamps
from topojax.worlds.families.draft import Role
from topojax.worlds.surface import WALL


@dataclasses.dataclass(frozen=True)
class Chambers:
    """Each level draws one of the `shapes` for all its boxes."""

    side: int
    shapes: tuple[str, ...]
    maxima: tuple[tuple[str, int], ...]  # of the sampler's counts
    tries: tuple[int, int] = (0, 0)  # each door's lowest and highest; with 0 it is open
    anywhere: float = 0.0  # the share of levels whose start and goal may be on any floor cell

    def most(self, *counts: str) -> int:
        return sum(most for name, most in self.maxima if name in counts)

    @property
    def box(self) -> int:
        """The side of the largest room, with its passage."""
        outlines = (len(stamps.outline(shape, self.side)) for shape in self.shapes)
        return max(outlines) + self.most("door_corridor_len")

    @property
    def bump_doors(self) -> int:
        return self.most("n_chambers") if self.tries[1] else 0

    def room_for_spots(self, size: Size) -> int:
        """How many hazards and wormholes are sure to find a cell with floor all round it."""
        near_boxes = self.most("n_chambers", "n_decoys") * (self.box + 2) ** 2
        return max(0, -(-((size[0] - 2) * (size[1] - 2) - near_boxes) // 9))

    def codes(self, counts: Mapping[str, int]) -> set[int]:
        shown = {
            "n_chambers": {Seen.WALL, Seen.UNSEEN, Seen.DOOR},
            "n_decoys": {Seen.WALL, Seen.UNSEEN},
            "n_hazards": {Seen.HAZARD},
            "n_wormholes": {Seen.WORMHOLE},
        }
        return {Seen.OUTSIDE}.union(*(shown[name] for name in shown if counts.get(name)))

    def __call__(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> Layout:
        walls, inside, doors, bump_doors = self._boxes(draws, geometry, extent, counts)
        floor = boards.own_cells(geometry, walls.shape) & ~(walls | inside | doors)
        hazards = pairs = None
        if self.most("n_hazards", "n_wormholes"):
            floor, hazards, pairs = self._spots(draws, geometry, floor, counts)
        starts, goals = floor, jnp.where(counts["n_chambers"] > 0, inside, floor)
        if self.anywhere:
            anywhere = stream.unit(draws.bits()) < self.anywhere
            starts, goals = (jnp.where(anywhere, floor | inside, each) for each in (starts, goals))
        return Layout(walls, starts, goals, doors, hazards, bump_doors, pairs)

    def _boxes(
        self, draws: Draws, geometry: Geometry, extent: Size, counts: Mapping[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array | None]:
        """The boards of the walls, of the chambers' floors and of the doors; and the bump doors."""
        most, shape = max(1, self.most("n_chambers", "n_decoys")), boards.shape_of(extent)
        passage, passages = counts.get("door_corridor_len", 0), self.most("door_corridor_len") > 0
        outline = draws.below(len(self.shapes)) if len(self.shapes) > 1 else jnp.int32(0)
        room = _Room(
            *(look_up(table, outline) for table in _rooms(self.shapes, self.side, passages))
        )
        used = room.side + passage if len(self.shapes) > 1 or passages else None
        x, y, held = lay_out(draws, geometry, extent, self.box, most, used)
        slide, wall = Slide.draw(draws, geometry), draws.below(4, most)
        door_x, door_y, dx, dy = room.sites[wall, draws.below(room.site_counts[wall], most)].T
        # A passage that leads to the left or upwards pushes its room along.
        x, y = x + jnp.where(dx < 0, passage, 0), y + jnp.where(dy < 0, passage, 0)
        door_x, door_y, number = x + door_x, y + door_y, np.arange(most, dtype=np.int32)
        made = held & (number < counts["n_chambers"] + counts["n_decoys"])
        hollow = held & (number < counts["n_chambers"])

        rows = np.arange(shape[1], dtype=np.int32)[None] - y[:, None]
        ends = once(look_up(room.ends, jnp.clip(rows + 1, 0, len(room.ends) - 1)))
        left, right, inner_left, inner_right = (
            x[:, None] + (ends >> 8 * k & 255) for k in range(4)
        )
        filled = boards.union(boards.spans(left, right, shape[0]), made)
        inside = boards.union(boards.spans(inner_left, inner_right, shape[0]), hollow)
        if passages:
            size = [jnp.where(step == 0, 1, passage) for step in (dx, dy)]
            for side in 1, -1:
                corner = (
                    jnp.where(step == 0, at + side, at + jnp.where(step > 0, 1, -passage))
                    for at, step in ((door_x, dx), (door_y, dy))
                )
                filled |= boards.union(boards.rectangles(list(corner), size, shape), hollow)
        filled, inside = slide.boards(filled, inside)
        places = slide.cells(door_x, door_y)
        doors = boards.union(boards.boards_of(places, shape), hollow)
        bump_doors = None
        if self.bump_doors:
            tries = self.tries[0] + draws.below(self.tries[1] - self.tries[0] + 1, most, 1)
            listed = jnp.where(hollow[:, None], jnp.hstack([places, tries]), 0)
            bump_doors = listed[: self.bump_doors]
        return filled & ~inside & ~doors, inside, doors, bump_doors

    def _spots(
        self, draws: Draws, geometry: Geometry, floor: jax.Array, counts: Mapping[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, jax.Array | None]:
        """The floor that is left, the hazards and the wormholes.

        Each has floor all round it, and so bars no way.
        """
        most_ends, ends = 2 * self.most("n_wormholes"), 2 * counts.get("n_wormholes", 0)
        most, noise = most_ends + self.most("n_hazards"), draws.bits()
        wide = unfold(floor, geometry._replace(x_rule=WALL, y_rule=WALL))
        wide = (wide & wide << 1 & wide >> 1)[:, MARGIN - 1 : 1 - MARGIN]
        clear = floor & wide[:, :-2] & wide[:, 1:-1] & wide[:, 2:]

        def add(number: jax.Array, so_far: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            clear, spots = so_far
            draw = stream.bits(noise + number.astype(jnp.uint32), 0)
            spot = boards.nth_cell(clear, functools.partial(stream.below, draw))
            near = boards.rectangles((spot[0] - 1, spot[1] - 1), (3, 3), clear.shape)[0]
            return clear & ~near, jnp.where(numbers[:, None] == number, spot[None], spots)

        numbers, sure = np.arange(most, dtype=np.int32), (boards.count_of(clear) + 8) // 9
        ends = jnp.minimum(ends, sure & ~1)
        count = jnp.minimum(ends + counts.get("n_hazards", 0), sure)
        first = vary_as((clear, jnp.full((most, 2), -1, jnp.int32)), (clear, count))
        spots = jax.lax.fori_loop(jnp.int32(0), count, add, first)[1]
        cells, is_end = boards.boards_of(spots, floor.shape), numbers < ends
        pairs = jnp.where(is_end[:, None], spots, -1)[:most_ends].reshape(-1, 2, 2)
        return (
            floor & ~boards.union(cells),
            boards.union(cells, ~is_end),
            pairs if most_ends else None,
        )


class _Room(NamedTuple):
    """A doorless room of one shape."""

    side: jax.Array
    # For each row, and one more above and below, four bytes: where the room begins and ends, and
    # where its floor does.
    ends: jax.Array
    sites: jax.Array  # (4, sites, 4): for each wall, the `(x, y, dx, dy)` of a door's ways out
    site_counts: jax.Array  # (4,)


@functools.cache
def _rooms(shapes: tuple[str, ...], side: int, passages: bool) -> tuple[np.ndarray, ...]:
    """The fields of `_Room`, each with a first axis of shapes."""
    tables = []
    for shape in shapes:
        roles, sites = stamps.ring(shape, side)
        sites = stamps.outermost(sites, len(roles)) if passages else sites
        walls = [
            [(x, y, *STRIDES[heading]) for x, y, heading in sites if heading == wanted]
            for wanted in (LEFT, RIGHT, UP, DOWN)
        ]
        # A triangle has doors in two walls, which stand in for the opposite ones.
        rows = [np.array(walls[k] or walls[k ^ 1], np.int32) for k in range(4)]
        parts = [np.pad(part, ((1, 1), (0, 0))) for part in (roles > 0, roles == Role.INTERIOR)]
        ends = [part.argmax(axis=1) + k * part.sum(axis=1) for part in parts for k in (0, 1)]
        packed = np.stack(ends, axis=1).astype(np.uint8).view("<i4")[:, 0]
        counts = np.array(list(map(len, rows)), np.int32)
        tables.append((np.array(len(roles), np.int32), packed, stack_padded(rows, 0), counts))
    return tuple(stack_padded(table, 0) for table in zip(*tables, strict=True))
