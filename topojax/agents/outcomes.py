"""The return, length and success that training reports: the means over each lane's latest episode.

The episodes that end in a given iteration are no fair sample. At first only quick ones have ended,
time-outs then come in waves, and a lane that stays in an easy world ends more than the others.
But once a lane has had time for its longest episode, the latest that it has finished is
distributed as any episode is, at every step. So each lane counts once, as it does in `evaluate`,
and nothing is reported until all have finished one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.arrays import select
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag
from topojax.env.environment import BROKEN

TOTALS = ("return", "length", "success")  # the metrics that are divided by `episodes`
BROKEN_STEPS = "broken_steps"  # the metric that counts the steps in broken levels
# The key of `info` under which a wrapper that chooses the episodes gives its own outcomes.
OUTCOME = "training_outcome"
_SUCCESS = ("goal_visited", "goal_reached")
OUTCOME_KEYS = (OUTCOME, BROKEN, *_SUCCESS)  # all that is read of `info` here


class EpisodeOutcome(NamedTuple):
    """How an episode went. Each array is `()` for one lane."""

    ended: jax.Array  # bool; the rest means nothing without it
    totals: jax.Array  # (3,) float32: see `TOTALS`
    weight: jax.Array  # float32: its chance in `evaluate`, relative to its chance in training

    @classmethod
    def blank(cls) -> "EpisodeOutcome":
        return cls(jnp.bool_(False), jnp.zeros(len(TOTALS), jnp.float32), jnp.float32(0))

    @classmethod
    def of(
        cls, ts: TimeStep, total: jax.Array, length: jax.Array, weight: Flag | float = 1.0
    ) -> "EpisodeOutcome":
        """That of the episode whose latest step is `ts`. One in a broken level is none."""
        totals = total, length, success_of(ts).get("success", False)
        ended = ts.done & ~ts.info[BROKEN] if BROKEN in ts.info else ts.done
        return cls(ended, jnp.array(totals, jnp.float32), jnp.asarray(weight, jnp.float32))


def success_of(ts: TimeStep) -> dict[str, jax.Array]:
    """The `success` of the episode whose latest step is `ts`; nothing if it has no goal."""
    found = [ts.info[name] for name in _SUCCESS if name in ts.info]
    return {"success": found[0]} if found else {}


def latest_after(latest: EpisodeOutcome, steps: TimeStep, so_far: Tally) -> EpisodeOutcome:
    """That of each lane, after `(steps, lanes)` more steps with these tallies."""
    outcomes = steps.info.get(OUTCOME) or jax.vmap(jax.vmap(EpisodeOutcome.of))(
        steps._replace(final_obs=None), so_far.total, so_far.length
    )

    def last_of(outcomes: EpisodeOutcome, latest: EpisodeOutcome) -> EpisodeOutcome:
        step = jnp.where(outcomes.ended, jnp.arange(len(outcomes.ended)), -1).max()
        return select(step >= 0, jax.tree.map(lambda leaf: leaf[step], outcomes), latest)

    return jax.vmap(last_of, (1, 0))(outcomes, latest)


def episode_totals(
    latest: EpisodeOutcome, done: jax.Array, axis: str | None
) -> dict[str, jax.Array]:
    """`episodes`, which counts `done`, and the means of the lanes' `latest` times that count.

    All are 0 while there is no fair sample.
    """
    sums = (
        (latest.weight[:, None] * latest.totals).sum(axis=0),
        *(part.sum(dtype=jnp.float32) for part in (latest.weight, ~latest.ended, done)),
    )
    summed, weight, waiting, episodes = sums if axis is None else jax.lax.psum(sums, axis)
    fair = (waiting == 0) & (weight > 0)
    episodes = jnp.where(fair, episodes, 0)
    totals = summed / jnp.where(fair, weight, 1) * episodes
    return dict(zip(TOTALS, totals, strict=True)) | {"episodes": episodes}
