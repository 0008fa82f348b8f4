"""An intrinsic reward for rare states."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.core import stream
from topojax.core.arrays import look_up
from topojax.core.inputs import real
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Obs, PyTree
from topojax.env.environment import Env
from topojax.wrappers.bonus import Bonus, grid_state, with_bonus

_BUCKETS = 4096


class Counts(NamedTuple):
    entries: jax.Array  # (places, 2) uint32: a count, and the epoch in which it was written
    epoch: jax.Array  # () uint32: counts of any other epoch read as 0


@dataclasses.dataclass(frozen=True)
class CountBonus(Bonus[Counts]):
    """`env`, paying `scale / sqrt(n)` for a step that ends somewhere for the n-th time.

    In a gridworld it counts cells, and in any other environment observations, hashed into 4,096
    buckets. The start of an episode counts, and is not paid. `info["intrinsic_reward"]` holds the
    bonus.

    Attributes:
        env: any environment.
        scale: the bonus of a first visit.
        per: "lifetime" counts for as long as the lane stays in its world; "episode", within one.
    """

    scale: float = 1.0
    per: str = "lifetime"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "scale", real("scale", self.scale))
        checks.choice("per", self.per, ("lifetime", "episode"))

    def _blank(self, ts: TimeStep, params: PyTree) -> Counts:
        places = math.prod(params.extent) if isinstance(self.unwrapped, Env) else _BUCKETS
        return Counts(jnp.zeros((places, 2), jnp.uint32), jnp.uint32(0))

    def _begun(
        self, kept: Counts, inner: object, ts: TimeStep, params: object, when: Flag, stays: bool
    ) -> Counts:
        if not stays or self.per == "episode":
            kept = kept._replace(epoch=kept.epoch + jnp.asarray(when).astype(jnp.uint32))
        return _counted(kept, self._place(inner, ts.obs, params), when)[0]

    def _stepped(
        self, kept: Counts, inner: object, ts: TimeStep, params: object, live: Flag
    ) -> tuple[Counts, TimeStep]:
        place = self._place(ts.info.get("final_state"), ts.final_obs, params)
        kept, count = _counted(kept, place, live)
        earned = self.scale * jax.lax.rsqrt(count.astype(jnp.float32))
        return kept, with_bonus(ts, jnp.where(live, earned, 0))

    def _place(self, state: object, obs: Obs, params: PyTree) -> jax.Array:
        if not isinstance(self.unwrapped, Env):
            return _bucket(obs)
        x, y = grid_state(state).xy
        return y * params.extent[0] + x


def _counted(counts: Counts, place: jax.Array, when: Flag) -> tuple[Counts, jax.Array]:
    """With one more visit to `place` where `when` holds, and its count then."""
    count, epoch = look_up(counts.entries, place)
    count = jnp.where(epoch == counts.epoch, count, 0) + jnp.asarray(when).astype(jnp.uint32)
    entries = counts.entries.at[place].set(
        jnp.stack([count, counts.epoch]), mode="promise_in_bounds"
    )
    return counts._replace(entries=entries), look_up(entries, place)[0]


def _bucket(obs: Obs) -> jax.Array:
    parts = [jnp.ravel(part).astype(jnp.float32) for part in jax.tree.leaves(obs)]
    words = jax.lax.bitcast_convert_type(jnp.concatenate(parts), jnp.uint32)
    places = jnp.arange(len(words), dtype=jnp.uint32) * stream.GOLDEN_STRIDE
    return stream.below(
        stream.bits(stream.bits(words, 0) + places, 1).sum(dtype=jnp.uint32), _BUCKETS
    )
