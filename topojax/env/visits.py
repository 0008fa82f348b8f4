"""The cells that a lane has stood on, in this episode and in its whole stay in a world."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from topojax.env.betti import LiveBetti
from topojax.env.cellset import CellSet
from topojax.env.params import Params, Terrain
from topojax.env.rules import Rules


class Visits(NamedTuple):
    episode: CellSet
    lifetime: Any = None  # a CellSet
    betti: Any = None  # the LiveBetti of `tracked`

    @classmethod
    def empty(cls, params: Params, rules: Rules) -> "Visits":
        cells = params.extent[0] * params.extent[1]
        lifelong = rules.track == "lifetime"
        jumps = lifelong or rules.mechanics.wormholes
        return cls(
            episode=CellSet.empty(cells),
            lifetime=CellSet.empty(cells) if lifelong else None,
            betti=LiveBetti.empty(cells, jumps) if rules.track_betti else None,
        )

    @property
    def tracked(self) -> CellSet:
        """The set that `track` names."""
        return self.episode if self.lifetime is None else self.lifetime

    def begun(
        self, x: jax.Array, y: jax.Array, terrain: Terrain, when: Any, forget: bool
    ) -> "Visits":
        """With an episode begun on `(x, y)` where `when` holds. Other lanes already stand there."""
        cell = terrain.cell(x, y)
        visits = self._replace(episode=self.episode.only(cell, when))
        if self.lifetime is not None and not forget:
            return visits._added_for_life(x, y, terrain)
        return visits._replace(
            lifetime=None if self.lifetime is None else self.lifetime.only(cell, when),
            betti=None if self.betti is None else self.betti.only(cell, when),
        )

    def added(self, x: jax.Array, y: jax.Array, terrain: Terrain) -> tuple["Visits", jax.Array]:
        """With `(x, y)` visited, and whether it is new to the episode."""
        episode, new = self.episode.added(terrain.cell(x, y))
        visits = self._replace(episode=episode)
        if self.lifetime is not None:
            return visits._added_for_life(x, y, terrain), new
        return visits._counted(x, y, new, terrain), new

    def _added_for_life(self, x: jax.Array, y: jax.Array, terrain: Terrain) -> "Visits":
        lifetime, new = self.lifetime.added(terrain.cell(x, y))
        return self._replace(lifetime=lifetime)._counted(x, y, new, terrain)

    def _counted(self, x: jax.Array, y: jax.Array, new: jax.Array, terrain: Terrain) -> "Visits":
        if self.betti is None:
            return self
        return self._replace(betti=self.betti.added(x, y, new, terrain))

    def info(self, terrain: Terrain, free_cells: jax.Array) -> dict[str, jax.Array]:
        free = free_cells.astype(jnp.float32)
        info = {"coverage": self.episode.size.astype(jnp.float32) / free}
        if self.lifetime is not None:
            info["lifetime_coverage"] = self.lifetime.size.astype(jnp.float32) / free
        if self.betti is not None:
            info["visited_betti"] = self.betti.numbers(self.tracked, terrain)
        return info


def as_mask(cells: CellSet, terrain: Terrain, extent: tuple[int, int]) -> jax.Array:
    """(H, W) bool over the bank's extent, anchored top left."""
    y, x = jnp.indices(extent[::-1], jnp.int32)
    inside = (x < terrain.width) & (y < terrain.height)
    return inside & cells.has(jnp.where(inside, terrain.cell(x, y), 0))
