"""A bank compiled to the arrays that the step reads. They are private, and never stored.

A step reads one word of its world, and then one row of the views that all worlds share.
"""

import hashlib
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from topojax.bank import views
from topojax.bank.packing import NOWHERE, PLACE_BITS, Packing, pack_place, round_up, stack_padded
from topojax.bank.phases import FIRST_SWITCH, KIND_BITS, Phase
from topojax.core.types import Array
from topojax.io.memory import require_memory
from topojax.worlds.codes import Cell, Seen
from topojax.worlds.world import World

PhasesOf = Callable[[World], list[Phase]]

_CHUNK = 2**18  # entries of a world's cells whose windows are named together
_STABLE_VIEW_BYTES = 2**22  # up to here the view table's shape follows from the sizes alone
_VIEW_FIX = "use a smaller view_radius, or fewer worlds"


class Tables(NamedTuple):
    """N worlds, of C cells in all (each phase counted). None where nothing needs the table."""

    tag: Array  # () uint32: tells this bank's states from another's
    offset: Array  # (N,) int32: a world's first cell
    size: Array  # (N,) int32: `pack_place` of the size
    start: Array  # (N,) int32: likewise of the start
    goal_and_seams: Array  # (N,) int32: the goal or `NOWHERE`, then two bits for each seam's rule
    horizon: Array  # (N,) int32
    free_cells: Array  # (N,) int32
    words: Array  # (C,) uint16 or int32: `window << KIND_BITS | kind`
    views: Array  # (windows * FRAMES, n, n) uint8; or uint16, with switches and not yet occluded
    switches: Array | None = None  # (windows, K) int32: see `views.with_variants`
    textures: Array | None = None  # (C,) uint16: a bit for each slot
    texture_views: Array | None = None  # (windows * FRAMES, n, n) uint16
    planes: Array | None = None  # (N * phases, H, W): the codes of whole worlds
    lure: Array | None = None  # (C,) int32: steps to the deceptive reward's cell; -1 if cut off
    routes: Array | None = None  # (C * headings,) int32: see `routes.route_table`
    starts: Array | None = None  # (C,) int32: `pack_place` of the cells to start on at random
    start_counts: Array | None = None  # (N,) int32
    start_horizons: Array | None = None  # (C,) int32: see `routes.horizon_table`


class TableOptions(NamedTuple):
    """What an environment needs of its tables."""

    radius: int  # of a view
    switches: bool  # some cells look like walls until they are opened
    textures: bool
    texture_views: bool
    planes: bool


def compile_tables(
    packing: Packing, phases_of: PhasesOf, horizons: np.ndarray, options: TableOptions
) -> Tables:
    """The tables of a bank's cells and views."""
    radius, switches, textures, texture_views, planes = options
    worlds = packing.worlds
    words, windows = _name_windows(packing, phases_of, radius, texture_views, not switches)
    in_window = None
    if switches and (expanded := views.with_variants(windows)):
        windows, first, in_window = expanded
        words = _renamed(words, first)
    code_type = np.uint16 if switches and in_window is None else np.uint8
    row_bytes = views.FRAMES * windows[0].size * (np.dtype(code_type).itemsize + 2 * texture_views)
    small = 1 << 16 - KIND_BITS  # windows that a 16-bit word can name
    stable = min(packing.length, _STABLE_VIEW_BYTES // row_bytes, small)
    capacity = stable if len(windows) <= stable else round_up(len(windows))
    require_memory("the views", 3 * capacity * row_bytes, _VIEW_FIX)
    digest = hashlib.sha256("".join(world.digest() for world in worlds).encode()).digest()
    tables = Tables(
        tag=np.asarray(int.from_bytes(digest[:4]) | 1, np.uint32),
        offset=packing.offsets,
        size=packing.per_world(pack_place(*world.size) for world in worlds),
        start=packing.per_world(pack_place(*world.start) for world in worlds),
        goal_and_seams=packing.per_world(map(_pack_goal_and_seams, worlds)),
        horizon=horizons,
        free_cells=packing.per_world(int(np.count_nonzero(world.free)) for world in worlds),
        words=words.astype(np.uint16 if capacity <= small else np.int32),
        views=views.in_all_frames((windows & views.CODE_MASK).astype(code_type), capacity),
    )
    if in_window is not None:
        padding = (0, capacity - len(in_window)), (0, 0)
        tables = tables._replace(switches=np.pad(in_window, padding, constant_values=-1))
    if textures:
        layers = (np.array([phase.textures for phase in phases_of(world)]) for world in worlds)
        tables = tables._replace(textures=packing.per_cell(layers, np.uint16))
    if texture_views:
        slots = (windows >> views.CODE_BITS).astype(np.uint16)
        tables = tables._replace(texture_views=views.in_all_frames(slots, capacity))
    if planes:
        tables = tables._replace(planes=_planes(packing, phases_of, switches))
    return tables


def _pack_goal_and_seams(world: World) -> int:
    """Every step needs both, so they share a look-up."""
    x_rule, y_rule = world.surface.rules
    goal = pack_place(*world.goal) if world.goal else NOWHERE
    return goal | (x_rule | y_rule << 2) << PLACE_BITS


def _name_windows(
    packing: Packing, phases_of: PhasesOf, radius: int, textures: bool, occluded: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The word of every cell, and the distinct windows that the words name."""
    worlds, words = packing.worlds, np.zeros(packing.length, np.int32)
    found: list[np.ndarray] = []
    count, window_bytes = 0, 4 * (2 * radius + 1) ** 2
    by_size = sorted(range(len(worlds)), key=lambda index: worlds[index].size)
    for (width, height), group in itertools.groupby(by_size, lambda index: worlds[index].size):
        cells, members = width * height, list(group)
        stride = max(1, _CHUNK * 7 // (cells * max(2 * radius + 1, 7)))
        for first in range(0, len(members), stride):
            chunk = [
                (worlds[index], packing.offsets[index] + number * cells, phase)
                for index in members[first : first + stride]
                for number, phase in enumerate(phases_of(worlds[index]))
            ]
            kinds = np.array([phase.kinds for _, _, phase in chunk], np.int32)
            standable = (kinds != Cell.WALL) & (kinds != Cell.HOLE)
            planes = np.array([_unfold(w, phase, radius, textures) for w, _, phase in chunk])
            places, index = views.distinct_windows(
                planes, standable.reshape(-1, height, width), radius
            )
            require_memory("the views", 6 * (count + len(places[0])) * window_bytes, _VIEW_FIX)
            windows = views.windows_at(planes, places, radius)
            found.append(views.occlude(windows) if occluded else windows)
            kinds[standable] |= (count + index.astype(np.int32)) << KIND_BITS
            for (_, offset, _), row in zip(chunk, kinds, strict=True):
                words[offset : offset + cells] = row
            count += len(windows)
    windows, index = views.merge(np.concatenate(found))
    return _renamed(words, index), windows


def _renamed(words: np.ndarray, names: np.ndarray) -> np.ndarray:
    return names.astype(np.int32)[words >> KIND_BITS] << KIND_BITS | words % (1 << KIND_BITS)


def _unfold(world: World, phase: Phase, radius: int, textures: bool) -> np.ndarray:
    if phase.codes.max() > views.CODE_MASK:
        raise ValueError(f"{world!r} has more than {views.CODE_MASK - FIRST_SWITCH:,} bump doors")
    entries = phase.codes | phase.textures << views.CODE_BITS if textures else phase.codes
    return np.append(entries, np.uint32(Seen.OUTSIDE))[world.surface.unfolded(radius)]


def _planes(packing: Packing, phases_of: PhasesOf, switches: bool) -> np.ndarray:
    width, height = np.max([world.size for world in packing.worlds], axis=0).tolist()
    most = max(packing.phases)
    require_memory("the global observations", 4 * len(packing.worlds) * most * width * height)
    planes = [
        phase.codes.reshape(world.surface.shape).astype(np.uint16 if switches else np.uint8)
        for world in packing.worlds
        for phase in itertools.islice(itertools.cycle(phases_of(world)), most)
    ]
    return stack_padded(planes, Seen.OUTSIDE)
