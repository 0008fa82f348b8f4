"""The backward algorithm (Salimans and Chen, 2018): starts that retreat along a route to the goal.

Success is judged on a cohort: the first so many episodes to *begin*, once all of them have ended.
The first so many to end would be mostly wins, since a win is short and a time-out is long.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.explorers.known_routes import NO_CELL

_USUAL_RETREAT, _LONGEST_RETREAT = 8, 12  # cells: at a success of just `threshold`, and at most


class Retreat(NamedTuple):
    """How far the starts have retreated, and how the present cohort is doing."""

    route: jax.Array  # (C,) int32: cells, from the one before the goal to the start
    length: jax.Array  # () int32: of the route; 0 until there is one
    marker: jax.Array  # () int32: a place in `route`, or past its end
    begun: jax.Array  # () int32: episodes of the cohort
    won: jax.Array  # () int32: likewise
    playing: jax.Array  # (lanes,) bool: its episode is one of the cohort
    mastered: jax.Array  # () bool: a cohort from the world's start has reached `mastery`

    @classmethod
    def blank(cls, cells: int, lanes: int) -> "Retreat":
        zero, route = jnp.int32(0), jnp.zeros(cells, jnp.int32)
        return cls(route, zero, zero, zero, zero, jnp.zeros(lanes, bool), jnp.bool_(False))

    def with_wins(self, won: jax.Array) -> "Retreat":
        """`won` is (lanes,) bool: the lane has just reached the goal."""
        return self._replace(won=self.won + (won & self.playing).sum(dtype=jnp.int32))


@dataclasses.dataclass(frozen=True)
class Backward:
    """The rules of the retreat. `TwoPhaseGoExplore` describes the fields."""

    window: int
    cohort: int
    threshold: float
    mastery: float

    def choose(
        self, retreat: Retreat, key: jax.Array, starting: jax.Array
    ) -> tuple[Retreat, jax.Array]:
        """The retreat once the `starting` lanes have begun, and their cells or `NO_CELL`."""
        retreat = self._judged(retreat._replace(playing=retreat.playing & ~starting))
        joining = starting & (retreat.begun + jnp.cumsum(starting, dtype=jnp.int32) <= self.cohort)
        retreat = retreat._replace(
            begun=retreat.begun + joining.sum(dtype=jnp.int32), playing=retreat.playing | joining
        )
        end = jnp.minimum(retreat.marker + self.window + 1, retreat.length)
        places = jax.random.randint(key, starting.shape, retreat.marker, end, jnp.int32)
        return retreat, jnp.where(retreat.marker < retreat.length, retreat.route[places], NO_CELL)

    def _judged(self, retreat: Retreat) -> Retreat:
        """If the whole cohort has ended, move the marker as it deserves and open the next."""
        ended = (retreat.begun == self.cohort) & ~retreat.playing.any()
        success, passed = retreat.won / self.cohort, retreat.marker >= retreat.length
        stride = jnp.minimum(jnp.round(_USUAL_RETREAT * success / self.threshold), _LONGEST_RETREAT)
        retreats = ended & ~passed & (retreat.won >= self._wins_for(self.threshold))
        masters = ended & passed & (retreat.won >= self._wins_for(self.mastery))
        return retreat._replace(
            marker=retreat.marker + jnp.where(retreats, stride.astype(jnp.int32), 0),
            begun=jnp.where(ended, 0, retreat.begun),
            won=jnp.where(ended, 0, retreat.won),
            mastered=retreat.mastered | masters,
        )

    def _wins_for(self, share: float) -> float:
        return round(share * self.cohort, 6)  # so that 55 wins of 100 are a share of 0.55
