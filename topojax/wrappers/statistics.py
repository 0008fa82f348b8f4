"""The return and the length of each episode."""

import dataclasses

from topojax.core.arrays import select
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag
from topojax.wrappers.stateful import Stateful


@dataclasses.dataclass(frozen=True)
class EpisodeStatistics(Stateful[Tally]):
    """`env`, with `info["episode_return"]` and `info["episode_length"]`.

    They are the sum of `ts.reward`, whatever wrappers inside have made of it, and the number of
    steps. Both include the step taken, so where `ts.done` holds they are the whole episode's.

    Attributes:
        env: any environment.
    """

    def _blank(self, ts: TimeStep, params: object) -> Tally:
        return Tally.zero()

    def _begun(
        self, kept: Tally, inner: object, ts: TimeStep, params: object, when: Flag, stays: bool
    ) -> Tally:
        return kept.cleared(when)

    def _stepped(
        self, kept: Tally, inner: object, ts: TimeStep, params: object, live: Flag
    ) -> tuple[Tally, TimeStep]:
        kept = select(live, kept.added(ts.reward), kept)
        return kept, self._shown(kept, ts)

    def _shown(self, kept: Tally, ts: TimeStep) -> TimeStep:
        totals = {"episode_return": kept.total, "episode_length": kept.length}
        return ts._replace(info=ts.info | totals)
