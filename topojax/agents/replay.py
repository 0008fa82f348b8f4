"""Prioritised replay of levels (Jiang et al., 2021), with edits (Parker-Holder et al., 2022)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from topojax import checks, levels
from topojax.agents.curriculum import Curriculum, Played, Store
from topojax.agents.distributions import lane_keys
from topojax.core.arrays import select
from topojax.core.inputs import real
from topojax.core.types import Key
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.levels import Level


@dataclasses.dataclass(frozen=True)
class Replay(Curriculum):
    """A curriculum that replays and edits the levels in which the agent has most to learn.

    Each lane keeps a level for a round, and then until its episode ends. The level's score is the
    mean positive advantage there: how much better things went than the agent expected. The best
    levels are stored. The logged return, length and success are those of the new levels alone.

    Attributes:
        capacity: the levels that are stored.
        round: the iterations for which a lane keeps its level, at least.
        replayed: the share of lanes that get a stored level. The others get a new one.
        edited: the share of those whose level is edited first. With 0 this is PLR, and else ACCEL.
        edits: made to such a level. One that then has no route is played unedited.
        temperature: a stored level's chance goes as 1 / rank ** (1 / temperature).
        staleness: the share of the chance that goes instead by the time since it was played.
    """

    capacity: int = 2048
    round: int = 4
    replayed: float = 0.7
    edited: float = 0.5
    edits: int = 4
    temperature: float = 1.0
    staleness: float = 0.3

    def __post_init__(self) -> None:
        for name in "capacity", "round", "edits":
            checks.integer(name, getattr(self, name), 1, 2**20)
        for name in "replayed", "edited", "staleness":
            checks.probability(name, getattr(self, name))
        real("temperature", self.temperature, positive=True)

    def _require_suited(self, env: Env, params: Params) -> None:
        if params.sampler is None:
            raise ValueError(
                "Replay edits levels, and a bank has none; use a sampler, or Learnability"
            )

    @property
    def _edits_levels(self) -> bool:
        return True

    def _scores(self, played: Played, gains: jax.Array) -> tuple[jax.Array, jax.Array]:
        rollout, gain = len(played.advantage), jnp.maximum(played.advantage, 0)
        before, after = played.before.tally.length, played.after.tally.length
        present_stay = jnp.arange(rollout)[:, None] >= rollout - after[None]
        closing = gains + jnp.where(present_stay, 0, gain).sum(axis=0)
        length = (before + rollout - after).astype(jnp.float32)
        opening = jnp.where(present_stay, gain, 0).sum(axis=0)
        score = self.round * closing / jnp.maximum(length, 1)
        return score, jnp.where(played.ended, 0, gains) + opening

    def _chances(self, store: Store, now: jax.Array) -> tuple[jax.Array, jax.Array]:
        held = jnp.isfinite(store.scores)
        ranks = 1 + jnp.argsort(jnp.argsort(-store.scores)).astype(jnp.float32)
        by_rank = jnp.where(held, ranks ** (-1 / self.temperature), 0)
        by_age = jnp.where(held, 1 + now - store.played_at, 0).astype(jnp.float32)
        chances = (1 - self.staleness) * by_rank / jnp.maximum(by_rank.sum(), 1)
        chances += self.staleness * by_age / jnp.maximum(by_age.sum(), 1)
        # The first levels to be scored are those whose episodes are quick, so wait for the others.
        ready = held.sum() >= min(self.capacity, len(store.slots))
        return chances, jnp.where(ready, self.replayed, 0.0)

    def _edited(self, key: Key, stored: Level, turn: jax.Array) -> tuple[Level, jax.Array]:
        edits = turn < self.edited
        if not self.edited:
            return stored, edits
        mutate = functools.partial(levels.mutate, edits=self.edits)
        edited = jax.vmap(mutate)(lane_keys(key, jnp.arange(len(turn))), stored)
        edits &= jax.vmap(levels.certify)(edited).solvable
        return jax.vmap(select)(edits, edited, stored), edits
