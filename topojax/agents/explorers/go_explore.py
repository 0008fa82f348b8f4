"""Go-Explore's first phase (Ecoffet et al., 2019), with the score that TopoGym publishes."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import Method, Trajectory

_SOFTENING, _FLOOR = 0.001, 0.00001


class Archive(NamedTuple):
    """Every cell stood on in a finished episode. Planes are (H, W) int32."""

    gluing: Gluing
    chosen: jax.Array  # times selected
    visits: jax.Array  # episodes that stood on it; 0 means absent from the archive
    fruitless: jax.Array  # selections since starting there last found a new cell
    dwell: jax.Array  # steps begun or ended on it
    trail: jax.Array  # (lanes, H, W) int32: `dwell`, for the episodes under way
    origin: jax.Array  # (lanes, 2) int32: where those began; -1 if at the world's start


@dataclasses.dataclass(frozen=True)
class GoExplore(Method[Archive]):
    """Random actions from a cell of the archive, drawn in proportion to its `score`.

    A cell has three counts: how often it was chosen, the episodes that stood on it, and how often
    it was chosen since that last found a new cell.

    Attributes:
        count_weight: each count n adds about `count_weight / n**count_power` to the score.
        count_power: how fast that falls.
        neighbour_weight: is added for each neighbouring cell that the archive lacks.
    """

    count_weight: float = 0.3
    count_power: float = 0.5
    neighbour_weight: float = 3.0

    archive: ClassVar[bool] = True

    def init(self, key: jax.Array, gluing: Gluing) -> Archive:
        blank = jnp.zeros(gluing.shape, jnp.int32)
        trail = jnp.zeros((self.lanes, *gluing.shape), jnp.int32)
        origin = jnp.full((self.lanes, 2), -1, jnp.int32)
        return Archive(gluing, blank, blank, blank, blank, trail, origin)

    def score(self, archive: Archive) -> jax.Array:
        """Weigh the cells as places to begin an episode.

        Args:
            archive: the method's memory.

        Returns:
            `(H, W)` float32: the weight that each cell has if it is in the archive.
        """
        absent = archive.gluing.neighbours(archive.visits == 0, False)
        score = 1 + self.neighbour_weight * sum(side.astype(jnp.float32) for side in absent)
        for count in archive.chosen, archive.visits, archive.fruitless:
            soft = count.astype(jnp.float32) + _SOFTENING
            rarity = jax.lax.rsqrt(soft) if self.count_power == 0.5 else soft**-self.count_power
            score += self.count_weight * rarity + _FLOOR
        return jnp.asarray(score)

    def choose(
        self, memory: Archive, key: jax.Array, starting: jax.Array
    ) -> tuple[Archive, jax.Array]:
        archive = _with_finished_episodes(memory, starting)
        weights = jnp.where(archive.visits > 0, self.score(archive), 0)
        rows = weights.sum(axis=1)
        row_key, column_key = jax.random.split(key)
        y = jax.random.categorical(row_key, jnp.log(rows), shape=(self.lanes,))
        x = jax.random.categorical(column_key, jnp.log(weights[y]))
        picked = starting & rows.any()
        starts = jnp.where(picked[:, None], jnp.stack([x, y], axis=-1).astype(jnp.int32), -1)
        archive = archive._replace(
            chosen=archive.chosen.at[y, x].add(picked.astype(jnp.int32)),
            fruitless=archive.fruitless.at[y, x].add(picked.astype(jnp.int32)),
            origin=jnp.where(starting[:, None], starts, archive.origin),
        )
        return archive, starts

    def learn(self, memory: Archive, key: jax.Array, trajectory: Trajectory) -> Archive:
        position, live = trajectory.percepts.position, trajectory.live
        began = live[:1] & (trajectory.percepts.steps[:1] == 0)
        stood = jnp.concatenate([began, live]).astype(jnp.int32)
        lane = jnp.arange(self.lanes)[None]
        cells = memory.trail.at[lane, position[..., 1], position[..., 0]]
        return memory._replace(trail=cells.add(stood, mode="promise_in_bounds"))


def _with_finished_episodes(archive: Archive, ended: jax.Array) -> Archive:
    trails = jnp.where(ended[:, None, None], archive.trail, 0)
    found = ((trails > 0) & (archive.visits == 0)[None]).any(axis=(1, 2))
    x, y = archive.origin.T
    fruitful = found & (x >= 0)
    return archive._replace(
        visits=archive.visits + (trails > 0).sum(axis=0, dtype=jnp.int32),
        dwell=archive.dwell + trails.sum(axis=0, dtype=jnp.int32),
        fruitless=archive.fruitless.at[y, x].multiply((~fruitful).astype(jnp.int32)),
        trail=archive.trail - trails,
    )
