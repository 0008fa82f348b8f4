"""A method is not told its heading, so it works it out from its actions and its positions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.actions import FORWARD, TURN_LEFT, TURN_RIGHT
from topojax.grid.geometry import Geometry
from topojax.worlds.codes import STRIDES, UP

UNKNOWN = -1
_SPELL = 20  # steps of turning one way


class Bearing(NamedTuple):
    position: jax.Array  # (2,) int32
    heading: jax.Array  # () int32; unknown until the episode's first move
    mirrored: jax.Array  # () bool
    steps: jax.Array  # () int32: the episode's clock
    action: jax.Array  # () int32: the last one chosen

    @classmethod
    def blank(cls) -> "Bearing":
        unknown = jnp.int32(UNKNOWN)
        return cls(jnp.zeros(2, jnp.int32), unknown, jnp.bool_(False), unknown, unknown)

    @property
    def frame(self) -> jax.Array:
        """The index of its view's `frame_offsets`; any, while the heading is unknown."""
        return (self.heading & 3) + 4 * self.mirrored.astype(jnp.int32)

    def towards(self, way: jax.Array) -> jax.Array:
        """The action that goes, or turns to go, in the heading `way`."""
        clockwise = ((way - self.heading) & 3 == 1) ^ self.mirrored
        turn = jnp.where(clockwise, int(TURN_RIGHT), int(TURN_LEFT))
        return jnp.where(way == self.heading, int(FORWARD), turn)


def reckon(
    before: Bearing,
    position: jax.Array,
    steps: jax.Array,
    warped: jax.Array,
    moves: jax.Array,
    flips: jax.Array,
) -> Bearing:
    """The bearing after the last action.

    `moves` is (4,) bool: a step in that heading leads from the last position to this one. `flips`
    says whether such a step crosses a flipped seam.
    """
    turned = (before.action != int(FORWARD)) & (steps != before.steps)
    turn = jnp.where((before.action == int(TURN_LEFT)) ^ before.mirrored, 3, 1)
    known = before.heading != UNKNOWN
    expected = jnp.where(known, (before.heading + jnp.where(turned, turn, 0)) & 3, UNKNOWN)
    # At a corner of the projective plane two headings lead to the same cell.
    heading = jnp.where(moves.sum() == 1, moves.argmax(), expected)
    # A flip on a seam's middle line shows only later, as a turn that went the other way.
    mirrored = before.mirrored ^ (moves & flips).any() ^ (known & (heading == expected ^ 2))
    heading = jnp.where(steps == 0, UNKNOWN, jnp.where(warped, UP, heading)).astype(jnp.int32)
    return Bearing(position, heading, mirrored & (steps > 0) & ~warped, steps, before.action)


def reckon_on(
    geometry: Geometry, before: Bearing, position: jax.Array, steps: jax.Array, warped: jax.Array
) -> Bearing:
    """`reckon`, for an agent that knows the seams."""
    dx, dy = np.array(STRIDES, np.int32).T
    beside = geometry.fold(before.position[0] + dx, before.position[1] + dy)
    moves = beside.inside & (beside.x == position[0]) & (beside.y == position[1])
    jumped = ~moves.any() & (position != before.position).any()  # as a mechanic may make it
    return reckon(before, position, steps, warped | jumped, moves, beside.flipped)


def turn_to_find_heading(steps: jax.Array) -> jax.Array:
    """Left, and later right. The move from one corner of the projective plane to the other tells
    no heading, and turning always one way might only lead back."""
    return jnp.where(steps // _SPELL % 2 == 0, int(TURN_LEFT), int(TURN_RIGHT))


def apparent_moves(
    before: jax.Array, after: jax.Array, size: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The `moves` and `flips` of `reckon`, for an agent that does not know the seams."""
    moves, flips = [], []
    for stride in np.array(STRIDES):
        along = int(stride[1] != 0)
        way, across = int(stride[along]), 1 - along
        ahead, level = after[along] - before[along], after[across] == before[across]
        wraps = ahead == -way * (size[along] - 1)
        flips.append(wraps & ~level & (after[across] == size[across] - 1 - before[across]))
        moves.append(((ahead == way) | wraps) & level | flips[-1])
    return jnp.stack(moves), jnp.stack(flips)
