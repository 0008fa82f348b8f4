"""A world while it is being drawn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from topojax.worlds.codes import Cell, Texture
from topojax.worlds.config import Config
from topojax.worlds.rng import LayoutRng
from topojax.worlds.world import ClownTroupe, Position, World

__all__ = ["Draft", "Redraw", "Role"]


class Redraw(Exception):
    """Raise it when an attempt comes to nothing, and say what did not fit. Another is made."""


class Role:
    """What a cell of `Draft.roles` is for. Cell types, shells and most textures follow from it.

    Attributes:
        OUTSIDE: floor that no room encloses. A new draft is all of this.
        WALL: a wall, which blocks the view.
        SHELL: the wall of a room that has a door. The walkable Betti numbers fill it in.
        HOLE: an obstacle that can be seen across.
        DOOR: an open door.
        BUMP_DOOR: a door that looks like wall until it is bumped `config.door_tries` times.
        INTERIOR: the floor of a chamber.
        HALLWAY: other floor on which neither the start nor the goal is placed.
        HAZARD: floor that is fatal to step on.
    """

    OUTSIDE, WALL, SHELL, HOLE, DOOR, BUMP_DOOR, INTERIOR, HALLWAY, HAZARD = range(9)


_CELL_OF_ROLE = np.zeros(9, np.uint8)
_CELL_OF_ROLE[[Role.WALL, Role.SHELL]] = Cell.WALL
_CELL_OF_ROLE[[Role.DOOR, Role.BUMP_DOOR]] = Cell.DOOR
_CELL_OF_ROLE[[Role.HOLE, Role.HAZARD]] = Cell.HOLE, Cell.HAZARD
_ROLE_IS_FREE = (_CELL_OF_ROLE != Cell.WALL) & (_CELL_OF_ROLE != Cell.HOLE)


class Partition(NamedTuple):
    vertical: bool
    gaps: int
    hidden: int  # how many of the gaps are bump doors


class Draft:
    """One attempt at a world, which a family's function fills in. Arrays are indexed `[y, x]`.

    Args:
        config: the generator's fields, with the user's changes.
        rng: the random draws of the layout seed.

    Attributes:
        config (Config): as given.
        rng (LayoutRng): the only source of chance that a family may use. It has `below(count)`,
            `between(low, high)`, `pick(options)`, `integers(low, high, count)`,
            `permutation(count)` and `position(mask)`.
        surface (Surface): how the edges are glued.
        width (int): W, in cells.
        height (int): H, in cells.
        roles (np.ndarray): `(H, W)` uint8, a `Role` for each cell. Draw by writing to it.
        start (Position): `(x, y)`. It is `(0, 0)` until you set it, or call `place_start`.
        goal (Position): likewise, with `place_goal`.
        wormholes (list): a pair of cells for each two-way wormhole.
        n_holes (int): how many were drawn, for the certificate and for `formulas.features`.
        n_decoys (int): likewise.
        n_chambers (int): likewise; `paint` counts them.
    """

    def __init__(self, config: Config, rng: LayoutRng) -> None:
        self.config, self.rng, self.surface = config, rng, config.surface
        self.width, self.height = config.size
        self.roles = np.zeros(self.surface.shape, np.uint8)
        self.chambers = np.zeros(self.surface.shape, np.uint16)
        self.textures = np.zeros(self.surface.shape, np.uint16)
        self.ice = np.zeros(self.surface.shape, np.int8)
        self.start: Position = (0, 0)
        self.goal: Position = (0, 0)
        self.wormholes: list[tuple[Position, Position]] = []  # each two-way pair once
        self.clowns: ClownTroupe | None = None
        self.boat = False
        self.n_holes = self.n_chambers = self.n_decoys = 0
        self.n_shells = 0  # rings with a door round a chamber, not counting its own
        self.n_loops = 0  # opened in a maze
        self.partitions: list[Partition] = []
        self.effort = 0  # roughly, in placements tried

    @property
    def free(self) -> np.ndarray:
        """`(H, W)` bool: the cells that are neither wall nor hole."""
        return _ROLE_IS_FREE[self.roles]

    @property
    def outside(self) -> np.ndarray:
        """`(H, W)` bool: floor that no room encloses."""
        return self.roles == Role.OUTSIDE

    @property
    def doors(self) -> np.ndarray:
        """`(H, W)` bool: the doors of both kinds."""
        return _CELL_OF_ROLE[self.roles] == Cell.DOOR

    @property
    def door_role(self) -> int:
        """The `Role` of the doors that `config.door_kind` asks for."""
        return Role.BUMP_DOOR if self.config.door_kind == "bump" else Role.DOOR

    def offsets(self, position: Position) -> tuple[np.ndarray, np.ndarray]:
        """Measure from one cell to every other, ignoring seams.

        Args:
            position: `(x, y)`.

        Returns:
            `(1, W)` integers |dx| and `(H, 1)` integers |dy|.
        """
        y, x = np.ogrid[: self.height, : self.width]
        return abs(x - position[0]), abs(y - position[1])

    def paint(self, stamp: np.ndarray, corner: Position) -> np.ndarray:
        """Draw an array of roles, through seams. Its interior, if any, becomes one new chamber.

        Args:
            stamp: `(h, w)` roles, which must not reach past an unglued edge. Where it has
                `Role.OUTSIDE`, nothing changes.
            corner: the `(x, y)` of its top left.

        Returns:
            `(h, w)` int32: the indices of the cells under it.
        """
        cells = self.box(corner, stamp.shape)
        drawn = stamp != Role.OUTSIDE
        if (cells[drawn] < 0).any():
            raise Redraw(f"a stamp at {corner} reached past an unglued edge")
        self.roles.ravel()[cells[drawn]] = stamp[drawn]
        if (interior := cells[stamp == Role.INTERIOR]).size:
            self.n_chambers += 1
            self.chambers.ravel()[interior] = self.n_chambers
        return cells

    def box(self, corner: Position, shape: tuple[int, ...], margin: int = 0) -> np.ndarray:
        """Find the cells under a box, through seams.

        Args:
            corner: the `(x, y)` of its top left.
            shape: `(h, w)`.
            margin: how many cells to add on each side.

        Returns:
            `(h + 2 * margin, w + 2 * margin)` int32 indices of cells, with -1 outside the world.
        """
        left, top = corner[0] - margin, corner[1] - margin
        right, bottom = corner[0] + shape[1] + margin, corner[1] + shape[0] + margin
        if left >= 0 and top >= 0 and right <= self.width and bottom <= self.height:
            return self.surface.unfolded(0)[top:bottom, left:right]
        return self.surface.locate(np.arange(left, right), np.arange(top, bottom)[:, None])

    def texture(self, mask: np.ndarray, slot: Texture) -> None:
        """Give some cells a texture.

        Args:
            mask: `(H, W)` bool.
            slot: the texture's slot, from 4 to 13.
        """
        self.textures[mask] |= 1 << slot

    def place_start(self, allowed: np.ndarray | None = None) -> None:
        """Put the start outside all rooms, as near as can be to `config.start_placement`.

        Args:
            allowed: `(H, W)` bool, the cells to choose among. All, if left out.
        """
        allowed = self.outside if allowed is None else self.outside & allowed
        if not allowed.any():
            raise Redraw("there was no room for the start")
        if self.config.start_placement == "random":
            self.start = self.rng.position(allowed)
            return
        centred = self.config.start_placement == "center"
        self.start = (self.width // 2, self.height // 2) if centred else (0, self.height - 1)
        if not allowed[self.start[::-1]]:
            dx, dy = self.offsets(self.start)
            self.start = self._highest(np.where(allowed, -dx - dy, -allowed.size))

    def place_goal(self) -> None:
        """Put the goal on the cell farthest from the start, which must already be placed.

        That cell is outside all rooms, or with `config.goal_in_chamber` in a random chamber.
        """
        if self.config.goal_in_chamber and self.n_chambers:
            allowed = self.chambers == self.rng.between(1, self.n_chambers)
        else:
            allowed = self.outside
        steps = np.where(allowed, self.surface.distances(self.free, self.start), 0)
        if steps.max() <= 0:
            raise Redraw("there was no room for the goal")
        self.goal = self._highest(steps)

    def _highest(self, score: np.ndarray) -> Position:
        y, x = divmod(int(score.argmax()), self.width)
        return x, y


def finished_world(
    draft: Draft, facts: Mapping[str, object], scenario: bool, pinned_horizon: int | None
) -> World:
    """The world that `draft` has drawn, not yet certified. See `World` for the arguments."""
    cells, tries = _CELL_OF_ROLE[draft.roles], np.zeros_like(draft.roles)
    bump = draft.roles == Role.BUMP_DOOR
    tries[bump] = draft.rng.integers(*draft.config.door_tries, int(bump.sum()))
    if draft.config.door_textures:
        draft.texture(cells == Cell.DOOR, Texture.DOOR)
    links = sorted([*draft.wormholes, *((far, near) for near, far in draft.wormholes)])
    for (x, y), _ in links:
        cells[y, x] = Cell.WORMHOLE
    cells[draft.goal[::-1]] = Cell.GOAL
    counts = {"n_holes": draft.n_holes, "n_chambers": draft.n_chambers, "n_decoys": draft.n_decoys}
    return World(
        draft.surface,
        cells,
        draft.start,
        draft.goal,
        tries=tries,
        shells=draft.roles == Role.SHELL,
        chambers=draft.chambers,
        textures=draft.textures,
        ice=draft.ice,
        wormholes=tuple(links),
        clowns=draft.clowns,
        scenario=scenario,
        boat=draft.boat,
        pinned_horizon=pinned_horizon,
        facts={**facts, **counts, "n_partitions": len(draft.partitions)},
    )
