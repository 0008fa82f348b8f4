"""The interface of a scripted solver, and the map that it draws from its views."""

import abc
import dataclasses
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import look_up
from topojax.core.loops import repeat_while
from topojax.env.actions import FORWARD, TURN_LEFT, TURN_RIGHT
from topojax.worlds.codes import STRIDES, UP, Seen

MemoryT = TypeVar("MemoryT")
_STRIDES = np.array(STRIDES, np.int32)[:, ::-1]  # (dy, dx)
_TURNS = np.array([0, 3, 1, 2], np.int32)  # clockwise, in order of preference
_TOWARDS = np.array([FORWARD, TURN_LEFT, TURN_RIGHT, TURN_RIGHT], np.int32)


@dataclasses.dataclass(frozen=True)
class Solver(abc.ABC, Generic[MemoryT]):
    """A scripted agent for one question: a frozen, hashable value with pure functions of one lane.

    It reads observations, and knows the environment's options. Get one from `env.solver()`.

    Attributes:
        size: the longest that a side of a level can be.
        view_radius: the radius of the views that it reads.
    """

    size: int
    view_radius: int

    @abc.abstractmethod
    def init(self) -> MemoryT:
        """Begin an episode.

        Returns:
            The memory of a solver that has seen nothing: a pytree of arrays.
        """

    @abc.abstractmethod
    def act(self, memory: MemoryT, obs: jax.Array) -> tuple[MemoryT, jax.Array]:
        """Choose the next action, which must then be taken.

        Args:
            memory: from `init` at an episode's first step, and after that from the last `act`.
            obs: `(n, n)` uint8: the present view.

        Returns:
            The new memory, and the action, `()` int32.
        """


class Map(NamedTuple):
    """What has been seen, laid flat by dead reckoning: past a seam it goes on in the same plane."""

    codes: jax.Array  # (rows, columns) uint8
    place: jax.Array  # (2,) int32: the agent's row and column
    heading: jax.Array  # () int32

    @classmethod
    def blank(cls, reach: tuple[int, int]) -> "Map":
        """The agent faces up in the middle, with `reach` rows and columns on each side."""
        codes = jnp.full([2 * cells + 1 for cells in reach], Seen.UNSEEN, jnp.uint8)
        return cls(codes, jnp.array(reach, jnp.int32), jnp.int32(UP))

    def with_view(self, obs: jax.Array) -> "Map":
        upright = jnp.stack([jnp.rot90(obs, -turns) for turns in range(4)])[self.heading]
        corner = tuple(self.place - len(obs) // 2)
        known = jax.lax.dynamic_slice(self.codes, corner, obs.shape)
        merged = jnp.where(upright == Seen.UNSEEN, known, upright)
        return self._replace(codes=jax.lax.dynamic_update_slice(self.codes, merged, corner))

    def after(self, action: jax.Array) -> "Map":
        """With the agent moved by an action that is not blocked."""
        turn = (action == int(TURN_RIGHT)).astype(jnp.int32)
        turn -= (action == int(TURN_LEFT)).astype(jnp.int32)
        stride = jnp.where(action == int(FORWARD), look_up(_STRIDES, self.heading), 0)
        return self._replace(place=self.place + stride, heading=(self.heading + turn) & 3)

    def move_towards(self, targets: jax.Array, passable: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The move towards the nearest of the `targets`, and whether any can be reached.

        Both are bool, shaped as `codes`. Of equally short ways it prefers that straight ahead.
        """
        rows, columns = (self.place[None] + look_up(_STRIDES, (self.heading + _TURNS) & 3)).T

        def goes_on(flood: tuple[jax.Array, jax.Array]) -> jax.Array:
            return flood[1] & ~flood[0][rows, columns].any()

        def spread(flood: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            wide = jnp.pad(reached := flood[0], 1)
            beside = wide[:-2, 1:-1] | wide[2:, 1:-1] | wide[1:-1, :-2] | wide[1:-1, 2:]
            new = beside & passable & ~reached & goes_on(flood)
            return reached | new, new.any()

        ways = repeat_while(goes_on, spread, (targets, targets.any()), 8)[0][rows, columns]
        return look_up(_TOWARDS, ways.argmax()), ways.any()
