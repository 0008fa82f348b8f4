"""The state of one lane: a few integers, and only those that its options need."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.bank.packing import pack_place, unpack_place
from topojax.core.types import Array, Int, PyTree
from topojax.env.visits import Visits
from topojax.levels.level import Level
from topojax.levels.tables import LevelTables

FRAME_BITS = 3  # heading, then mirrored
MIRRORED = 4
Place = tuple[jax.Array, jax.Array]  # (x, y)
Position = Array | Sequence[Int]  # (x, y), as a user gives it


class State(NamedTuple):
    """One lane of a gridworld. Under `jax.vmap` every array gains a first axis of lanes.

    The attributes below are public, as are `position`, `heading` and `mirrored`. The others may
    change between releases.

    Attributes:
        world: `()` int32: the world's index in the bank. With a sampler of levels, it counts the
            levels that the lane has left.
        steps: `()` int32: the actions taken in this episode.
        mechanics: each mechanic's own state, by its name.
        level: the lane's `Level`, in an environment made from a sampler.
    """

    world: jax.Array
    pose: jax.Array  # () int32: see `make_pose`
    steps: jax.Array
    episode_return: jax.Array  # () float32
    stream: jax.Array  # () uint32: the random bits of the next episode
    stride: jax.Array  # () uint32: what `stream` advances by
    mechanics: dict[str, PyTree]
    bank: jax.Array | None = None  # () uint32: the tag of the bank that `world` counts in
    return_error: jax.Array | None = None  # () float32, where rewards are not whole numbers
    ending: jax.Array | None = None  # (3,) bool without auto-reset: terminated, truncated, won
    lure: jax.Array | None = None  # () int32: the deceptive reward's last distance; -1 if none
    visits: Visits | None = None
    level: Level | None = None
    level_tables: LevelTables | None = None
    start_horizon: jax.Array | None = None  # () int32, where starts vary; 0 for the world's own
    goal_visited: jax.Array | None = None  # () bool, where the goal does not end the episode

    @property
    def position(self) -> jax.Array:
        """`(2,)` int32: `(x, y)`, with y down."""
        return jnp.stack(self.xy, axis=-1)

    @property
    def heading(self) -> jax.Array:
        """`()` int32: 0 up, 1 right, 2 down or 3 left, on the screen."""
        return self.pose & 3

    @property
    def mirrored(self) -> jax.Array:
        """`()` bool: whether flipped seams have swapped the agent's left and right."""
        return self.pose & MIRRORED != 0

    @property
    def xy(self) -> Place:
        """`position` as a pair of `()` int32."""
        return unpack_place(place_of(self.pose))

    @property
    def frame(self) -> jax.Array:
        """`()` int32: `heading`, plus 4 if `mirrored`."""
        return self.pose & (1 << FRAME_BITS) - 1


def make_pose(x: jax.Array, y: jax.Array, frame: Int) -> jax.Array:
    return pack_place(x, y) << FRAME_BITS | frame


def place_of(pose: jax.Array) -> jax.Array:
    return pose >> FRAME_BITS
