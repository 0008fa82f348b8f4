"""What a mechanic is, and what it is handed."""

import dataclasses
import re
import zlib
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from topojax.bank.packing import Packing
from topojax.core import stream
from topojax.core.arrays import look_up
from topojax.core.static import Static
from topojax.core.types import Flag, Int, Key, PyTree
from topojax.env.mechanics.prepared import stack_prepared
from topojax.env.state import State
from topojax.env.terrain import BankTerrain, Terrain
from topojax.paint.scene import Mark
from topojax.paint.tiles import Tile
from topojax.worlds.world import World


@dataclasses.dataclass(frozen=True)
class Lane:
    """One lane, as a mechanic sees it.

    Attributes:
        state: the lane's `State`, with its `position`, `heading`, `steps` and `world`.
        tables: what the mechanic's `prepare` returned, stacked over all worlds.
    """

    state: State
    tables: PyTree
    name: str
    terrain: Terrain
    noise: jax.Array  # () uint32: the chance of this step, or of this episode's beginning

    @property
    def own(self) -> PyTree:
        """The mechanic's own state. In `begin` it is the last episode's, or None in a new world."""
        return self.state.mechanics.get(self.name)

    @property
    def table(self) -> PyTree:
        """What the mechanic's `prepare` returned for this lane's world."""
        return jax.tree.map(lambda table: look_up(table, self.state.world), self.tables)

    @property
    def key(self) -> Key:
        """A PRNG key of the mechanic's own, new in each step and each episode."""
        salt = zlib.crc32(self.name.encode())
        return stream.as_key(stream.bits(self.noise, salt), self.state.stride ^ np.uint32(salt))


class Move(NamedTuple):
    """What the agent has just done.

    Attributes:
        before: the `State` before this step.
        action: `()` int32: the action carried out, after any slip.
        target: `(2,)` int32: the cell that the agent tried to enter; its own, if it only turned.
        blocked: `()` bool: it tried to enter that cell, and was stopped.
    """

    before: State
    action: jax.Array
    target: jax.Array
    blocked: jax.Array
    acts: Flag  # otherwise only the clock moves
    ahead: jax.Array  # the kind of `target`
    underfoot: jax.Array  # the kind of the agent's cell
    picks: Sequence[jax.Array] | None  # the clowns' choices, if they were drawn elsewhere


class Effect(NamedTuple):
    """What a mechanic makes of a step. Leave out whatever does not apply.

    If the reward is not finite, or the teleport leads to no free cell, only the clock moves in that
    step, and `info["invalid_input"]` is set.

    Attributes:
        own: its new state, of the same shapes and dtypes.
        reward: `()` float32, added to the step's reward.
        fatal: `()` bool: the episode ends, with no reward for this step.
        teleport: `()` bool: the agent is sent to `position`, where it arrives facing up.
        position: `(2,)` int32: a free cell `(x, y)`.
    """

    own: PyTree = None
    reward: jax.Array | None = None
    fatal: Flag = False
    teleport: Flag = False
    position: jax.Array | None = None
    thousandths: Int | None = None  # of reward, which add up exactly


@dataclasses.dataclass(frozen=True)
class Mechanic(Static):
    """One rule of a gridworld, with its state and its looks. Pass it to `make` in `mechanics`.

    Subclass it, and override the methods that you need. `prepare` runs on the host, and the others
    are pure JAX for one lane. Your mechanics act after the built-in ones, in the order given.

    Attributes:
        tiles: the `Tile`s that its marks use. In a view they get the codes from 10 upwards.
    """

    tiles: ClassVar[tuple[Tile, ...]] = ()
    # A mechanic that is sure never to do these saves the lanes some bookkeeping by saying so.
    may_pay: ClassVar[bool] = True
    may_teleport: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """Its key in `state.mechanics`: by default the name of its class, as `key_and_door`."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()

    def prepare(self, world: World) -> PyTree:
        """Work out, once and on the host, whatever the mechanic needs to know of a world.

        Args:
            world: one world of the bank.

        Returns:
            Arrays, which the other methods find in `lane.table`. Where their shapes differ between
            worlds, they are padded with -1, or with 0 if they are boolean or unsigned. Where their
            dtypes differ, they take the common one.
        """
        return None

    def begin(self, lane: Lane) -> PyTree:
        """Begin an episode.

        Args:
            lane: the lane, already at its start.

        Returns:
            The mechanic's own state, which the other methods find in `lane.own`.
        """
        return None

    def blocks(self, lane: Lane, cell: jax.Array) -> Flag:
        """Say whether the agent is kept out of a cell that the world itself leaves free.

        Args:
            lane: the lane before the move.
            cell: `(2,)` int32: the `(x, y)` that the agent tries to enter.

        Returns:
            `()` bool.
        """
        return False

    def step(self, lane: Lane, move: Move) -> Effect:
        """Apply the rule, once the agent has moved.

        Args:
            lane: the lane after the move, whose `steps` count this one.
            move: what the agent did.

        Returns:
            What follows from it.
        """
        return Effect()

    def marks(self, lane: Lane) -> Sequence[Mark]:
        """Say what the mechanic shows, in observations and in pictures.

        Args:
            lane: the lane as it is now.

        Returns:
            Marks, of which a later one covers an earlier one.
        """
        return ()

    def compile(self, packing: Packing) -> PyTree:
        """Stack what `prepare` returns for each world. `make` calls it; you need not override it.

        Args:
            packing: the worlds of the bank, and where their cells lie in its tables.

        Returns:
            The arrays of `lane.tables`, each `(num_worlds, ...)`.
        """
        return stack_prepared(f"{type(self).__name__}.prepare", map(self.prepare, packing.worlds))

    def picture(self, lane: Lane, reveal_hidden: bool) -> Sequence[Mark]:
        """Say what the mechanic shows in a picture of the whole world. By default, its `marks`.

        Args:
            lane: the lane as it is now.
            reveal_hidden: whether to show what the agent is not meant to know.

        Returns:
            Marks, of which a later one covers an earlier one.
        """
        return self.marks(lane)


@dataclasses.dataclass(frozen=True)
class BuiltIn(Mechanic):
    """A mechanic that worlds bring with them. It may shape the bank's tables too."""

    may_pay: ClassVar[bool] = False
    may_teleport: ClassVar[bool] = False

    def occurs_in(self, world: World) -> bool:
        raise NotImplementedError

    def phases(self, world: World, kinds: list[np.ndarray]) -> list[np.ndarray]:
        """The flat kinds of a world's cells in each phase, given those without this mechanic."""
        return kinds

    def shape_terrain(self, terrain: Terrain, state: State, tables: PyTree) -> None:
        """Set the terrain's phase or its switches."""

    def add_textures(self, lane: Lane, slots: jax.Array) -> jax.Array:
        """The (n, n) uint16 texture slots round the agent, with the mechanic's own."""
        return slots

    def weigh_textures(self, lane: Lane, levels: jax.Array) -> jax.Array:
        """(slots,) float32: what each texture slot reads where it is set."""
        return levels


def bank_terrain(lane: Lane) -> BankTerrain:
    """The terrain of a lane that is in a bank."""
    assert isinstance(lane.terrain, BankTerrain)
    return lane.terrain
