"""The state of one lane: a few integers, and only those that its mechanics need."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from topojax.bank.phases import WAVES
from topojax.bank.tables import pack_place
from topojax.env.params import Terrain, unpack_place
from topojax.worlds.codes import WAVE_STEPS

FRAME_BITS = 3  # heading, then mirrored
MIRRORED = 4


class State(NamedTuple):
    """Public: `world`, `position`, `heading`, `mirrored` and `steps`. The rest may change."""

    world: jax.Array  # () int32: the index in the bank
    pose: jax.Array  # () int32: see `make_pose`
    steps: jax.Array  # () int32
    episode_return: jax.Array  # () float32
    stream: jax.Array  # () uint32: the random bits of the next episode
    ending: Any = None  # (3,) bool without auto-reset: terminated, truncated, at the goal
    tries: Any = None  # (doors,) uint8: the bumps that each door still needs
    winter: Any = None  # () bool
    clowns: Any = None  # (clowns, 2) int32
    payments: Any = None  # () int32: what is left of the clowns' budget
    lure: Any = None  # () int32: the deceptive reward's last distance; -1 if it has none
    visits: Any = None  # see `visits.Visits`

    @property
    def position(self) -> jax.Array:
        """(..., 2) int32: `(x, y)`."""
        return jnp.stack(self.xy, axis=-1)

    @property
    def heading(self) -> jax.Array:
        """0 up, 1 right, 2 down, 3 left, on the screen."""
        return self.pose & 3

    @property
    def mirrored(self) -> jax.Array:
        """Whether flipped seams have swapped the agent's left and right."""
        return self.pose & MIRRORED != 0

    @property
    def xy(self) -> tuple[jax.Array, jax.Array]:
        return unpack_place(place_of(self.pose))

    @property
    def frame(self) -> jax.Array:
        return self.pose & (1 << FRAME_BITS) - 1


def make_pose(x: jax.Array, y: jax.Array, frame: Any) -> jax.Array:
    return pack_place(x, y) << FRAME_BITS | frame


def place_of(pose: jax.Array) -> jax.Array:
    return pose >> FRAME_BITS


def phase_of(state: State, terrain: Terrain) -> Any:
    """The phase of the seasons: 0 until the first wave, and always in a world without them."""
    if state.winter is None:
        return 0
    waves = sum((state.steps >= step).astype(jnp.int32) for step in WAVE_STEPS)
    phase = waves + WAVES * state.winter.astype(jnp.int32)
    return jnp.where(terrain.seasonal & (waves > 0), phase, 0)
