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

    def cleared(self, when: Any, lifetime_too: bool) -> "Visits":
        visits = self._replace(episode=self.episode.cleared(when))
        if self.lifetime is not None and lifetime_too:
            visits = visits._replace(lifetime=self.lifetime.cleared(when))
        if self.betti is not None and (self.lifetime is None or lifetime_too):
            visits = visits._replace(betti=self.betti.cleared(when))
        return visits

    def added(self, x: jax.Array, y: jax.Array, terrain: Terrain) -> tuple["Visits", jax.Array]:
        """With `(x, y)` visited, and whether it is new to the episode."""
        episode, new = self.episode.added(terrain.cell(x, y))
        visits, newly_tracked = self._replace(episode=episode), new
        if self.lifetime is not None:
            lifetime, newly_tracked = self.lifetime.added(terrain.cell(x, y))
            visits = visits._replace(lifetime=lifetime)
        if self.betti is not None:
            betti = self.betti.added(visits.tracked, x, y, newly_tracked, terrain)
            visits = visits._replace(betti=betti)
        return visits, new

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
