"""Where features go: apart from each other and from unglued edges, and freely across seams."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from topojax.worlds.families import stamps
from topojax.worlds.families.draft import Draft, Partition, Redraw, Role
from topojax.worlds.surface import FLIP, WALL
from topojax.worlds.world import Position

_BLIND_TRIES = 12  # in a small world, before looking at every position
_MOST_EFFORT = 300_000  # then the world is too crowded to be worth searching
_STAMP_TRIES = 8
_ANCHORED_TRIES = 48
_MOST_NUDGE = 4


def on_circle(radius: int, turn: int, turns: int) -> Position:
    """The offset `turn / turns` of the way clockwise from north, free of libm's last bits."""
    angle = math.tau * turn / turns
    east, north = (round(2**20 * value) for value in (math.sin(angle), math.cos(angle)))
    return (radius * east + 2**19) >> 20, -((radius * north + 2**19) >> 20)


class Placer:
    """Draws stamps on a draft so that they keep `min_sep` apart."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.rng, self.config = draft, draft.rng, draft.config
        self.gap = max(1, draft.config.min_sep - 1)  # features that touched would be one
        # By flat index; the last entry stands for the outside.
        self.taken = np.zeros(draft.roles.size + 1, bool)
        self.near_door = np.zeros(draft.roles.size + 1, bool)

    def put(self, stamp: np.ndarray, corner: Position) -> bool:
        """Draw the stamp there if it keeps its distances."""
        draft, spacing = self.draft, self.config.min_door_distance
        draft.effort += 1
        if not self._embeds(stamp.shape, *corner):
            return False
        cells = draft.box(corner, stamp.shape)
        doors = cells[stamp == draft.door_role].tolist() if spacing else []
        drawn = stamp != Role.OUTSIDE
        if (self.taken[cells] & drawn).any() or (doors and self.near_door[doors].any()):
            return False
        draft.paint(stamp, corner)
        reach = draft.box(corner, stamp.shape, self.gap)
        if not drawn.all():
            reach = reach[ndimage.maximum_filter(np.pad(drawn, self.gap), 2 * self.gap + 1)]
        self.taken[reach] = True
        for door in doors:
            around = draft.box(divmod(door, draft.width)[::-1], (1, 1), spacing - 1)
            self.near_door[around[stamps.diamond(spacing - 1)]] = True
            draft.effort += around.size // 500
        return True

    def _embeds(self, shape: tuple[int, ...], x: int | np.ndarray, y: int | np.ndarray) -> object:
        """Whether a box and the ring of cells round it lie on the surface without overlap."""
        (height, width), draft = shape, self.draft
        x_rule, y_rule = draft.surface.rules
        x_inside = (x >= 1) & (x + width < draft.width)
        y_inside = (y >= 1) & (y + height < draft.height)
        small = width + 2 <= draft.width and height + 2 <= draft.height
        if x_rule == y_rule == FLIP:  # the plane folds over at RP²'s corners
            return small & (x_inside | y_inside)
        return small & (x_inside | (x_rule != WALL)) & (y_inside | (y_rule != WALL))

    def anywhere(self, make: Callable[[], np.ndarray], what: str) -> None:
        """Draw a stamp at a random position. If it fits nowhere, a smaller one may."""
        too_large = math.inf
        for _ in range(_STAMP_TRIES):
            stamp = make()
            if stamp.size < too_large and self.draft.effort < _MOST_EFFORT:
                if self._put_anywhere(stamp):
                    return
                too_large = stamp.size
        raise self._no_room(what)

    def _put_anywhere(self, stamp: np.ndarray) -> bool:
        draft, rng = self.draft, self.rng
        for _ in range(_BLIND_TRIES + draft.roles.size // 500):
            if self.put(stamp, (rng.below(draft.width), rng.below(draft.height))):
                return True
        corners = self._vacancies(stamp.shape)
        tries = _ANCHORED_TRIES * bool(corners.any())  # only min_door_distance can still object
        return any(self.put(stamp, rng.position(corners)) for _ in range(tries))

    def _vacancies(self, shape: tuple[int, ...]) -> np.ndarray:
        """(H, W) bool: the corners at which a box fits."""
        (height, width), draft = shape, self.draft
        draft.effort += 5 + draft.roles.size // 500
        y, x = np.ogrid[: draft.height, : draft.width]
        corners = np.asarray(self._embeds(shape, x, y))
        if not corners.any():
            return corners
        cells = draft.box((-1, -1), (draft.height + height, draft.width + width))
        sums = self.taken[cells].cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)
        sums = sums[height:] - sums[:-height]
        return corners & (sums[:, width:] == sums[:, :-width])

    def arrange(self, make: Callable[[], np.ndarray], policy: str, count: int, what: str) -> None:
        """Draw `count` stamps where the policy says, each jittered, and nudged if it collides."""
        size, inset = self.config.size, self.config.min_sep
        for index in range(count):
            for attempt in range(_ANCHORED_TRIES):
                stamp = make()
                extent = stamp.shape[::-1]
                nudge = attempt * (_MOST_NUDGE + 1) // _ANCHORED_TRIES
                reach = self.config.placement_jitter + nudge
                anchor = self._anchor(policy, index, count, extent)
                x, y = (
                    _clamp(at + self.rng.between(-reach, reach), side - length, inset)
                    for at, side, length in zip(anchor, size, extent, strict=True)
                )
                if self.put(stamp, (x, y)):
                    break
            else:
                raise self._no_room(f"{what} {index + 1} of {count}, placed {policy!r}")

    def _anchor(self, policy: str, index: int, count: int, extent: tuple[int, ...]) -> Position:
        size, inset = self.config.size, self.config.min_sep
        slack_x, slack_y = size[0] - extent[0], size[1] - extent[1]
        if policy == "perimeter":
            across, down = max(0, slack_x - 2 * inset), max(0, slack_y - 2 * inset)
            walked = 2 * (across + down) * index // count
            covered = functools.partial(_clamp, inset=0)
            x = covered(walked, across) - covered(walked - across - down, across)
            y = covered(walked - across, down) - covered(walked - 2 * across - down, down)
            return inset + x, inset + y
        dx = dy = 0
        if policy == "around":
            radius = max(1, min(size) // 2 - max(extent) // 2 - inset)
            dx, dy = on_circle(min(radius, self.config.ring_radius or radius), index, count)
        return slack_x // 2 + dx, slack_y // 2 + dy

    def partition(self, line: Partition) -> None:
        """Draw a line from edge to edge, with gaps that touch neither each other nor its ends."""
        draft = self.draft
        draft.effort += 5 + draft.roles.size // 10_000
        taken = self.taken[:-1].reshape(draft.surface.shape)
        roles, taken = (draft.roles.T, taken.T) if line.vertical else (draft.roles, taken)
        rows, slots = np.flatnonzero(~taken[1:-1].any(axis=1)) + 1, roles.shape[1] - 1 - line.gaps
        if not len(rows) or slots < line.gaps:
            raise self._no_room(f"a partition with {line.gaps} gaps")
        row = int(rows[self.rng.below(len(rows))])
        gaps = np.sort(self.rng.permutation(slots)[: line.gaps]) + np.arange(1, line.gaps + 1)
        roles[row] = Role.HOLE if self.config.partition_material == "moat" else Role.WALL
        roles[row, gaps] = Role.OUTSIDE
        roles[row, gaps[self.rng.permutation(line.gaps)[: line.hidden]]] = Role.BUMP_DOOR
        corner, shape = (
            ((row, 0), (draft.height, 1)) if line.vertical else ((0, row), (1, draft.width))
        )
        self.taken[draft.box(corner, shape, self.gap)] = True
        draft.partitions.append(line)

    def _no_room(self, what: str) -> Redraw:
        spacing = self.config.min_door_distance
        return Redraw(
            f"there was no room for {what}" + f" at min_door_distance={spacing}" * bool(spacing)
        )


def _clamp(value: int, slack: int, inset: int) -> int:
    """`value` held within `inset` of both ends of 0..slack, or at the middle if none is."""
    return min(max(value, inset), slack - inset) if slack >= 2 * inset else slack // 2
