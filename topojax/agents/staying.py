"""Lanes that stay in a level for whole episodes, and then enter one that a curriculum chose."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.outcomes import OUTCOME, EpisodeOutcome, success_of
from topojax.core.arrays import select
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Key, Obs
from topojax.core.wrapper import WrappedState, Wrapper
from topojax.env.params import Params


class Arrival(NamedTuple):
    """A lane just after its reset in a level."""

    state: object
    obs: Obs
    weight: jax.Array  # () float32: that of the level's `EpisodeOutcome`


class Stay(NamedTuple):
    """A lane's time in one level."""

    tally: Tally  # of all its episodes
    first: EpisodeOutcome  # of its first episode
    weight: jax.Array
    following: Arrival
    record: jax.Array  # (2,) int32: the episodes that were won, and all that have ended
    previous: jax.Array  # the `record` of the stay before

    @classmethod
    def begun(cls, arrival: Arrival, previous: jax.Array | None = None) -> "Stay":
        none = jnp.zeros(2, jnp.int32)
        before = none if previous is None else previous
        return cls(Tally.zero(), EpisodeOutcome.blank(), arrival.weight, arrival, none, before)


@dataclasses.dataclass(frozen=True)
class Staying(Wrapper):
    """Once a stay has lasted `steps` and `episodes`, the last one leads to the `following` level.

    `env` auto-resets in the same level. The caller replaces `following` every `steps` steps, so
    none is entered twice. An easy level fits more episodes into a stay than a hard one, so a stay
    reports only the outcome of its first, and only when it ends.
    """

    steps: int
    episodes: int = 1

    def reset(self, key: Key, params: Params, **options: object) -> tuple[WrappedState, TimeStep]:
        state, ts = self.env.reset_with(key, params, **options)
        return WrappedState(state, Stay.begun(Arrival(state, ts.obs, jnp.float32(1)))), ts

    def step(
        self, key: Key, state: WrappedState, action: Action, params: Params
    ) -> tuple[WrappedState, TimeStep]:
        inner, ts = self.env.step(key, state.inner, action, params)
        stay, following = state.own, state.own.following
        tally = stay.tally.added(ts.reward)
        outcome = EpisodeOutcome.of(ts, tally.total, tally.length, stay.weight)
        counted = jnp.stack([ts.done & success_of(ts).get("success", False), ts.done])
        stay = stay._replace(
            tally=tally,
            first=select(stay.record[1] > 0, stay.first, outcome),
            record=stay.record + counted.astype(jnp.int32),
        )
        leaves = ts.done & (tally.length >= self.steps) & (stay.record[1] >= self.episodes)
        entered = WrappedState(following.state, Stay.begun(following, stay.record)), following.obs
        state, obs = select(leaves, entered, (WrappedState(inner, stay), ts.obs))
        info = ts.info | {OUTCOME: stay.first._replace(ended=leaves & stay.first.ended)}
        return state, ts._replace(obs=obs, info=info)

    def inner_state(self, state: WrappedState, params: Params) -> object:
        return state.inner
