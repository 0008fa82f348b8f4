"""What a guided agent remembers of its episode. All of it comes from percepts and its actions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.bearing import Bearing, apparent_moves, reckon
from topojax.agents.explorers.method import VIEW_RADIUS, TexturedPercept
from topojax.bank.views import frame_offsets
from topojax.core.arrays import look_up, select
from topojax.core.types import Flag
from topojax.grid.geometry import RING
from topojax.grid.homology import arcs
from topojax.worlds.codes import Seen

BLOCK_BITS = 2  # a block is 4 × 4 cells
REGIONS = 8  # to a side of the world, whatever its size
GOAL_PRIORS = 8  # compass points


class PlaceTable(NamedTuple):
    """A number for each place of a plane, in a table of fixed size. A far place may evict one."""

    entries: jax.Array  # (side², 2) int32: the episode and the tile that it is of, and the number

    @classmethod
    def blank(cls, side: int) -> "PlaceTable":
        return cls(jnp.zeros((side**2, 2), jnp.int32))

    def read(self, episode: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
        """The numbers at some places; 0 where there is none."""
        slot, owner = self._find(episode, x, y)
        found = look_up(self.entries, slot)
        return jnp.where(found[..., 0] == owner, found[..., 1], 0)

    def written(
        self, episode: jax.Array, x: jax.Array, y: jax.Array, number: jax.Array
    ) -> "PlaceTable":
        slot, owner = self._find(episode, x, y)
        entry = self.entries.at[slot]
        return PlaceTable(
            entry.set(
                jnp.stack([owner, number]), mode="promise_in_bounds", wrap_negative_indices=False
            )
        )

    def _find(self, episode: jax.Array, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        bits = len(self.entries).bit_length() // 2
        low = (1 << bits) - 1
        return (y & low) << bits | x & low, episode << 12 | (y >> bits & 63) << 6 | x >> bits & 63


class EpisodeSummary(NamedTuple):
    """The part of the memory that is small enough to replace when an episode begins."""

    bearing: Bearing
    start: jax.Array  # (2,) int32
    goal_prior: jax.Array  # () int32: the compass point where it first guesses the goal is
    actions: jax.Array  # () int32: two bits for each of the last few, each plus 1
    block: jax.Array  # () int32: the present block's entry; 1, or 2 once a wall was seen from it
    regions: jax.Array  # (2, REGIONS) int32: rows of bits; stood in, and a door passed in
    doors: jax.Array  # () int32: how many different ones it has passed
    landmarks: jax.Array  # (2, 2) int32: where it last saw a door, and the goal; -1 if never
    loops: jax.Array  # () int32: b1 of the cells stood on, with seams glued where they were crossed
    closed_at: jax.Array  # () int32: the step that closed the last of those loops
    stale: jax.Array  # () int32: the steps since it last entered a new block

    @classmethod
    def opening(cls, percept: TexturedPercept, goal_prior: jax.Array) -> "EpisodeSummary":
        zero = jnp.int32(0)
        bearing = Bearing.blank()._replace(position=percept.position, steps=percept.steps)
        regions, landmarks = jnp.zeros((2, REGIONS), jnp.int32), jnp.full((2, 2), -1, jnp.int32)
        start = percept.position
        return cls(
            bearing, start, goal_prior, zero, zero + 1, regions, zero, landmarks, zero, zero, zero
        )


class EpisodicMemory(NamedTuple):
    """One lane's memory. A cell is written as it is left, so a new episode writes nothing."""

    episode: jax.Array  # () int32: entries of any other episode read as 0
    cells: PlaceTable  # the last step on each, plus 1
    blocks: PlaceTable
    summary: EpisodeSummary

    @classmethod
    def blank(cls) -> "EpisodicMemory":
        origin, zero = jnp.zeros(2, jnp.int32), jnp.int32(0)
        nothing = TexturedPercept(zero, origin, origin, zero, zero)
        return cls(
            zero, PlaceTable.blank(64), PlaceTable.blank(32), EpisodeSummary.opening(nothing, zero)
        )

    def begun(
        self, percept: TexturedPercept, goal_prior: jax.Array, when: Flag
    ) -> "EpisodicMemory":
        """Where `when` holds, at the start of an episode."""
        summary = select(when, EpisodeSummary.opening(percept, goal_prior), self.summary)
        return self._replace(episode=self.episode + jnp.asarray(when, jnp.int32), summary=summary)

    def chosen(self, action: jax.Array) -> "EpisodicMemory":
        """With the action that the agent is about to take."""
        summary, action = self.summary, jnp.asarray(action, jnp.int32)
        actions = summary.actions << 2 & 0xFF | action + 1
        summary = summary._replace(bearing=summary.bearing._replace(action=action), actions=actions)
        return self._replace(summary=summary)

    def moved(self, percept: TexturedPercept) -> "EpisodicMemory":
        """After that action has led to `percept`."""
        summary, episode, here = self.summary, self.episode, percept.position
        left, underfoot = summary.bearing.position, percept.view[VIEW_RADIUS, VIEW_RADIUS]
        cells = self.cells.written(episode, left[0], left[1], summary.bearing.steps + 1)
        block_x, block_y = left >> BLOCK_BITS
        blocks = self.blocks.written(episode, block_x, block_y, summary.block)
        moves = apparent_moves(left, here, percept.size)
        bearing = reckon(summary.bearing, here, percept.steps, underfoot == Seen.WORMHOLE, *moves)

        new, block = cells.read(episode, *here) == 0, blocks.read(episode, *here >> BLOCK_BITS)
        ring = cells.read(episode, here[0] + RING[:, 0], here[1] + RING[:, 1]) > 0
        touching = arcs(
            (ring.astype(jnp.int32) << np.arange(8, dtype=np.int32)).sum(dtype=jnp.int32)
        )
        jumped = (jnp.abs(here - left).sum() > 1).astype(jnp.int32)
        closed = jnp.where(new, touching + jumped - 1, 0)
        passes = new & (underfoot == Seen.DOOR)
        column, row = here * REGIONS // percept.size
        region = jnp.where(jnp.arange(REGIONS, dtype=jnp.int32) == row, 1 << column, 0)
        summary = summary._replace(
            bearing=bearing,
            block=jnp.maximum(block, 1 + (percept.view == Seen.WALL).any().astype(jnp.int32)),
            regions=summary.regions | jnp.stack([region, jnp.where(passes, region, 0)]),
            doors=summary.doors + passes.astype(jnp.int32),
            landmarks=_landmarks(summary.landmarks, bearing, percept.view),
            loops=summary.loops + closed,
            closed_at=jnp.where(closed > 0, percept.steps, summary.closed_at),
            stale=jnp.where(block == 0, 0, summary.stale + 1),
        )
        return EpisodicMemory(episode, cells, blocks, summary)


def frame_of(bearing: Bearing) -> jax.Array:
    """The index of the agent's frame. While its heading is unknown, it is taken for up."""
    return jnp.maximum(bearing.heading, 0) + 4 * bearing.mirrored.astype(jnp.int32)


def _landmarks(known: jax.Array, bearing: Bearing, view: jax.Array) -> jax.Array:
    offsets = frame_offsets(VIEW_RADIUS).reshape(8, -1, 2)
    places = np.arange(view.size, dtype=np.int32)
    found = []
    for code, before in zip((Seen.DOOR, Seen.GOAL), known, strict=True):
        place = jnp.where(view.ravel() == code, places, view.size).min()  # the farthest ahead
        offset = jnp.asarray(offsets).at[frame_of(bearing), place].get(mode="clip")
        sees = (place < view.size) & (bearing.heading >= 0)
        found.append(jnp.where(sees, jnp.maximum(bearing.position + offset, 0), before))
    return jnp.stack(found)
