"""Sampling for learnability (Rutherford et al., 2024), scored by the episodes of training."""

import dataclasses

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.curriculum import Curriculum, Played, Store
from topojax.env.environment import Env
from topojax.env.params import Params

_LANES_A_LEVEL = 8  # at most, on average, while few levels have been found


@dataclasses.dataclass(frozen=True)
class Learnability(Curriculum):
    """A curriculum of the levels, or a bank's worlds, that the agent wins only some of the time.

    Each lane keeps a level for a round and for some `episodes`. The level's score is p(1 − p),
    where p is the share of them that were won. The best levels are stored, and some lanes play
    those again while the others try new ones. The agent learns from every episode, so scoring takes
    no steps of its own. The logged return, length and success are those of the new levels alone.

    Attributes:
        capacity: the levels that are stored.
        round: the iterations for which a lane keeps its level, at least.
        replayed: the share of lanes that get a stored level. It is less while there are few.
        episodes: that a lane plays in its level, at least.
    """

    capacity: int = 1024
    round: int = 1
    replayed: float = 0.5
    episodes: int = 3

    def __post_init__(self) -> None:
        for name, least in ("capacity", 1), ("round", 1), ("episodes", 2):
            checks.integer(name, getattr(self, name), least, 2**20)
        checks.probability("replayed", self.replayed)

    @property
    def _episodes(self) -> int:
        return self.episodes

    def _require_suited(self, env: Env, params: Params) -> None:
        if not env.goal:
            raise ValueError(
                "Learnability goes by the episodes that are won, so it needs goal=True"
            )

    def _scores(self, played: Played, gains: jax.Array) -> tuple[jax.Array, jax.Array]:
        wins, episodes = played.after.previous.astype(jnp.float32).T
        # With n - 1 this is p(1 - p) on average, however few the episodes.
        return wins * (episodes - wins) / jnp.maximum(episodes * (episodes - 1), 1), gains

    def _chances(self, store: Store, now: jax.Array) -> tuple[jax.Array, jax.Array]:
        learnable = (store.scores > 0).astype(jnp.float32)
        share = jnp.minimum(self.replayed, _LANES_A_LEVEL * learnable.sum() / len(store.slots))
        return learnable / jnp.maximum(learnable.sum(), 1), share
