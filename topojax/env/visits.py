"""The cells that a lane has stood on, in this episode and in its whole stay in a world."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.types import Flag
from topojax.env.betti import LiveBetti, with_cell
from topojax.env.cellset import CellSet
from topojax.grid.geometry import Geometry


class Visits(NamedTuple):
    episode: CellSet
    lifetime: CellSet | None = None
    betti: LiveBetti | None = None  # of `tracked`

    @classmethod
    def empty(cls, cells: int, lifelong: bool, betti: bool, teleports: bool) -> "Visits":
        return cls(
            episode=CellSet.empty(cells),
            lifetime=CellSet.empty(cells) if lifelong else None,
            betti=LiveBetti.empty(cells, lifelong or teleports) if betti else None,
        )

    @property
    def tracked(self) -> CellSet:
        """The set that `track` names."""
        return self.episode if self.lifetime is None else self.lifetime

    def begun(
        self, x: jax.Array, y: jax.Array, geometry: Geometry, when: Flag, forget: bool
    ) -> "Visits":
        """With an episode begun on `(x, y)` where `when` holds. Other lanes already stand there."""
        cell = geometry.cell(x, y)
        visits = self._replace(episode=self.episode.only(cell, when))
        if self.lifetime is not None and not forget:
            return visits._added_for_life(x, y, geometry)
        return visits._replace(
            lifetime=None if self.lifetime is None else self.lifetime.only(cell, when),
            betti=None if self.betti is None else self.betti.only(cell, when),
        )

    def added(self, x: jax.Array, y: jax.Array, geometry: Geometry) -> tuple["Visits", jax.Array]:
        """With `(x, y)` visited, and whether it is new to the episode."""
        episode, new = self.episode.added(geometry.cell(x, y))
        visits = self._replace(episode=episode)
        if self.lifetime is not None:
            return visits._added_for_life(x, y, geometry), new
        return visits._counted(x, y, new, geometry), new

    def _added_for_life(self, x: jax.Array, y: jax.Array, geometry: Geometry) -> "Visits":
        assert self.lifetime is not None
        lifetime, new = self.lifetime.added(geometry.cell(x, y))
        return self._replace(lifetime=lifetime)._counted(x, y, new, geometry)

    def _counted(self, x: jax.Array, y: jax.Array, new: jax.Array, geometry: Geometry) -> "Visits":
        if self.betti is None:
            return self
        return self._replace(betti=with_cell(self.betti, x, y, new, geometry))

    def info(self, geometry: Geometry, free_cells: jax.Array) -> dict[str, jax.Array]:
        free = free_cells.astype(jnp.float32)
        info = {"coverage": self.episode.size.astype(jnp.float32) / free}
        if self.lifetime is not None:
            info["lifetime_coverage"] = self.lifetime.size.astype(jnp.float32) / free
        if self.betti is not None:
            info["visited_betti"] = self.betti.numbers(self.tracked, geometry)
        return info
