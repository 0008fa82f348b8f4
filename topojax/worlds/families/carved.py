"""Families carved out of solid wall: rooms on a tree, mazes, zigzags and spirals."""

import itertools
from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from topojax.worlds.codes import STRIDES
from topojax.worlds.config import Config
from topojax.worlds.families import stamps
from topojax.worlds.families.draft import Draft, Redraw, Role
from topojax.worlds.families.rooms import require_side
from topojax.worlds.rng import LayoutRng
from topojax.worlds.world import Position

_DEFAULT_SIDE = 5  # of a room or a pocket, without chamber_side


def check_square(config: Config) -> None:
    if config.base != "square":
        raise ValueError(
            f"style {config.style!r} needs base='square', got {config.base!r}; on other surfaces"
            " use style='rooms' or a text map"
        )


def _lattice(config: Config) -> tuple[int, int, int, int]:
    """The side of a room, the pitch of their lattice, and its columns and rows."""
    side = config.chamber_side or _DEFAULT_SIDE
    pitch = side + config.corridor_len
    columns, rows = ((extent - 2 + config.corridor_len) // pitch for extent in config.size)
    return side, pitch, columns, rows


def check_corridor(config: Config) -> None:
    check_square(config)
    side, _, columns, rows = _lattice(config)
    if columns * rows < config.rooms:
        raise ValueError(
            f"{config.rooms} rooms of side {side} with corridor_len={config.corridor_len} do not"
            f" fit in {config.size[0]}×{config.size[1]}, which holds {columns * rows}; use a larger"
            " size, or lower rooms or chamber_side"
        )


def _grow_tree(rng: LayoutRng, columns: int, rows: int, count: int) -> dict[Position, Position]:
    """Each of `count` lattice sites and its parent, joined by random frontier edges."""
    root = rng.below(columns), rng.below(rows)
    parents: dict[Position, Position] = {}
    frontier = [(root, root)]
    while len(parents) < count:
        index = rng.below(len(frontier))
        frontier[index], frontier[-1] = frontier[-1], frontier[index]
        site, parent = frontier.pop()
        if site not in parents and 0 <= site[0] < columns and 0 <= site[1] < rows:
            parents[site] = parent
            frontier += [((site[0] + dx, site[1] + dy), site) for dx, dy in STRIDES]
    return parents


def carve_rooms(draft: Draft) -> np.ndarray:
    """Carve a centred tree of rooms. Returns (H, W): 1 in rooms, 2 and 3 in x and y passages."""
    side, pitch, columns, rows = _lattice(draft.config)
    parents = _grow_tree(draft.rng, columns, rows, draft.config.rooms)
    sites = np.array(list(parents))
    origin = (draft.config.size - pitch * (sites.min(axis=0) + sites.max(axis=0)) - side) // 2
    parts = np.zeros_like(draft.roles)
    for site, parent in parents.items():
        x, y = origin + pitch * np.array(site)
        parts[y : y + side, x : x + side] = 1
        x, y = origin + pitch * np.array(min(site, parent))
        if site[0] != parent[0]:
            parts[y + draft.rng.below(side), x + side : x + pitch] = 2
        elif site != parent:
            parts[y + side : y + pitch, x + draft.rng.below(side)] = 3
    draft.roles[parts == 0] = Role.WALL
    return parts


def corridor(draft: Draft) -> None:
    """Rooms joined in a tree by passages one cell wide."""
    draft.place_start(carve_rooms(draft) == 1)
    draft.place_goal()


def check_maze(config: Config) -> None:
    check_square(config)
    require_side(config, 5, "a maze")


def _depth_first_parents(rng: LayoutRng, columns: int, rows: int) -> np.ndarray:
    """The parent of each lattice node in a random depth-first tree; the root is its own."""
    count = columns * rows
    nodes = np.arange(count)
    y, x = np.divmod(nodes[:, None], columns)
    dx, dy = np.moveaxis(np.array(STRIDES)[rng.permutations(count, 4)], 2, 0)
    ahead = np.clip(y + dy, 0, rows - 1) * columns + np.clip(x + dx, 0, columns - 1)
    # A node leads to its four ports in ascending order, and each port to one shuffled neighbour.
    # The search is then the same whether or not SciPy sorts the edges.
    heads = np.concatenate([count + np.arange(4 * count), ahead.ravel()]).astype(np.int32)
    starts = np.concatenate([4 * nodes, 4 * count + np.arange(4 * count + 1)]).astype(np.int32)
    graph = sparse.csr_array((np.ones(len(heads)), heads, starts), (5 * count, 5 * count))
    ports = csgraph.depth_first_order(graph, rng.below(count))[1][:count]
    return np.where(ports < 0, nodes, (ports - count) // 4)


def maze(draft: Draft) -> None:
    """A depth-first maze on the odd coordinates. Each wall that `braid` opens adds one loop."""
    columns, rows = (draft.width - 1) // 2, (draft.height - 1) // 2
    y, x = np.divmod(np.arange(columns * rows), columns)
    parents = _depth_first_parents(draft.rng, columns, rows)
    draft.roles[:] = Role.WALL
    draft.roles[2 * y + 1, 2 * x + 1] = Role.OUTSIDE
    draft.roles[y + y[parents] + 1, x + x[parents] + 1] = Role.OUTSIDE
    if draft.config.braid:
        inner = draft.roles[1 : 2 * rows, 1 : 2 * columns]
        y, x = np.nonzero((inner == Role.WALL) & (np.indices(inner.shape).sum(axis=0) % 2 == 1))
        draft.n_loops = round(Fraction(draft.config.braid) * len(x))
        opened = draft.rng.permutation(len(x))[: draft.n_loops]
        inner[y[opened], x[opened]] = Role.OUTSIDE
    draft.place_start()
    draft.place_goal()


def zigzag(draft: Draft) -> None:
    """One corridor that doubles back on every second row."""
    draft.roles[2:-1:4, :-2] = draft.roles[4:-1:4, 2:] = Role.WALL
    draft.place_start()
    draft.place_goal()


def _spiral_legs(config: Config) -> list[tuple[Position, int, int]]:
    """The (first cell, heading, length) of each leg of the spiral's centre line."""
    pitch = config.spiral_width + (config.chamber_side or _DEFAULT_SIDE)
    (width, height), margin = config.size, config.spiral_width // 2 + 1
    x, y, legs = width // 2, height // 2, []
    for leg in itertools.count():
        heading, full = (leg + 1) % 4, pitch * (leg // 2 + 1)
        room = (y, width - 1 - x, height - 1 - y, x)[heading] - margin
        legs.append(((x, y), heading, max(0, min(full, room))))
        if room < full:
            break
        x, y = x + full * STRIDES[heading][0], y + full * STRIDES[heading][1]
    return legs


def check_spiral(config: Config) -> None:
    check_square(config)
    if config.spiral_arc < 8:
        raise ValueError(
            f"style 'spiral' needs spiral_arc, the actions between chambers, of at least 8, got"
            f" {config.spiral_arc}"
        )
    require_side(config, config.spiral_width + 4, f"spiral_width={config.spiral_width}")
    length = sum(leg[2] for leg in _spiral_legs(config))
    if length < config.n_chambers * config.spiral_arc:
        raise ValueError(
            f"{config.n_chambers} chambers at spiral_arc={config.spiral_arc} do not fit on a spiral"
            f" of {length} cells; use a larger size, or lower n_chambers or spiral_arc"
        )


def spiral(draft: Draft) -> None:
    """A square spiral from the centre, with a pocket on its inner side after every arc."""
    config, legs = draft.config, _spiral_legs(draft.config)
    before, after = (config.spiral_width - 1) // 2, config.spiral_width // 2
    draft.roles[:] = Role.WALL
    for (x, y), heading, length in legs:
        dx, dy = STRIDES[heading]
        (left, right), (top, bottom) = sorted((x, x + length * dx)), sorted((y, y + length * dy))
        draft.roles[top - before : bottom + after + 1, left - before : right + after + 1] = 0

    side = config.chamber_side or _DEFAULT_SIDE
    pocket = stamps.ring("square", side)[0].copy()
    pocket[pocket == Role.SHELL] = Role.WALL  # part of the rock: filling it would join two arms
    arc = config.spiral_arc
    actions, target = 0, draft.rng.between(arc + arc // 30, arc + 7 * arc // 30)
    for (x, y), heading, length in legs:
        (dx, dy), (rx, ry) = STRIDES[heading], STRIDES[(heading + 1) % 4]
        out = 1 + (after if rx + ry > 0 else before)
        step = max(0, target - actions)
        while step <= length and draft.n_chambers < config.n_chambers:
            door = x + step * dx + out * rx, y + step * dy + out * ry
            if _dig_pocket(draft, pocket, door, (rx, ry)):
                target += draft.rng.between(arc + arc // 30, arc + 7 * arc // 30)
            step = max(step + 1, target - actions)
        actions += length + 2 - config.spiral_width  # a turn costs one, and its corner is cut
    if draft.n_chambers < config.n_chambers:
        raise Redraw(f"the spiral ended after {draft.n_chambers} of {config.n_chambers} chambers")
    draft.place_start()
    draft.place_goal()


def _dig_pocket(draft: Draft, pocket: np.ndarray, door: Position, inward: Position) -> bool:
    """Dig a pocket behind the door if all that it needs is solid wall."""
    side = len(pocket)
    x, y = (at - {1: 0, 0: side // 2, -1: side - 1}[d] for at, d in zip(door, inward, strict=True))
    cells = draft.box((x, y), pocket.shape)
    draft.effort += 1
    if cells.min() < 0 or (draft.roles.ravel()[cells] != Role.WALL).any():
        return False
    draft.paint(pocket, (x, y))
    draft.roles[door[::-1]] = draft.door_role
    return True
