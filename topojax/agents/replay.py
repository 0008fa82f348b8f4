"""Prioritised replay of levels (Jiang et al., 2021), with edits (Parker-Holder et al., 2022)."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks, levels
from topojax.agents.distributions import lane_keys
from topojax.agents.optimisation import updates_made
from topojax.agents.ppo import PPO, TrainState
from topojax.agents.staying import Arrival, Stay, Staying
from topojax.agents.update import Metrics
from topojax.core.arrays import select
from topojax.core.inputs import real
from topojax.core.static import Static, replace
from topojax.core.stream import wrap_key
from topojax.core.types import Key, PyTree
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.terrain import present
from topojax.levels import Level

CHOSEN = ("level_betti_1", "level_route")  # metrics: means over the levels chosen in a round


class Store(NamedTuple):
    """The levels worth playing again, and those of all the lanes. Every device has the same."""

    levels: Level  # (capacity, ...)
    scores: jax.Array  # (capacity,) float32: `round` × the mean; -inf where there is no level yet
    played_at: jax.Array  # (capacity,) int32: the round
    playing: Level  # (lanes, ...): as the round began
    slots: jax.Array  # (lanes,) int32: where each lies in the store; -1 if it is new
    following: Level  # (lanes, ...): what each lane enters if its stay ends in this round
    following_slots: jax.Array
    gains: jax.Array  # (lanes,) float32: the sum of the present stay's positive advantages
    ended: jax.Array  # (lanes,) bool: the stay in `playing` has ended
    earned: jax.Array  # (lanes,) float32: if so, its score
    facts: jax.Array  # (2,) float32: see `CHOSEN`


@dataclasses.dataclass(frozen=True)
class Replay(Static):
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayPPO(PPO):
    """PPO whose lanes' levels are chosen by `Replay`. Get one from `with_replay`."""

    env: Staying
    replay: Replay

    def start(self, key: Key, params: PyTree) -> TrainState:
        if params.sampler is None:
            raise ValueError("a replay curriculum edits levels, and a bank has none; use a sampler")
        state = super().start(key, params)
        size, lanes = self.replay.capacity, self.config.lanes
        playing, new = state.lanes.state.level, jnp.full(lanes, -1, jnp.int32)
        store = Store(
            levels=jax.tree.map(lambda leaf: leaf[jnp.zeros(size, jnp.int32)], playing),
            scores=jnp.full(size, -jnp.inf, jnp.float32),
            played_at=jnp.zeros(size, jnp.int32),
            playing=playing,
            slots=new,
            following=playing,
            following_slots=new,
            gains=jnp.zeros(lanes, jnp.float32),
            ended=jnp.zeros(lanes, bool),
            earned=jnp.zeros(lanes, jnp.float32),
            facts=jnp.zeros(len(CHOSEN), jnp.float32),
        )
        return state._replace(store=store)

    def iterate(
        self, state: TrainState, params: PyTree, axis: str | None = None, *, per_step: bool = False
    ) -> tuple[TrainState, Metrics]:
        updates = self.replay.round * self.config.epochs * self.config.minibatches
        rounds, into = jnp.divmod(updates_made(state.optimiser_state), updates)

        def next_round() -> tuple[Stay, Store]:
            choice_key, reset_key = jax.random.split(jax.random.fold_in(wrap_key(state.key), 3))
            store, weights = self._chosen(choice_key, _scored(state.store, rounds), rounds, params)
            number, env = state.lanes.number, self.env.env
            own, weight = jax.tree.map(lambda leaf: leaf[number], (store.following, weights))
            reset = jax.vmap(lambda key, level: env.reset_with(key, params, level=level))
            first, ts = reset(lane_keys(reset_key, number), own)
            return state.lanes.state.own._replace(following=Arrival(first, ts.obs, weight)), store

        stay, store = jax.lax.cond(
            into == 0, next_round, lambda: (state.lanes.state.own, state.store)
        )
        lanes = state.lanes._replace(state=state.lanes.state._replace(own=stay))
        after, metrics = super().iterate(state._replace(lanes=lanes), params, axis, per_step=True)
        store = self._credited(
            store,
            advantage=metrics["step_advantages"] if per_step else metrics.pop("step_advantages"),
            before=stay.tally.length,
            after=after.lanes.state.own.tally.length,
            axis=axis,
        )
        return after._replace(store=store), metrics | dict(zip(CHOSEN, store.facts, strict=True))

    def _credited(
        self,
        store: Store,
        advantage: jax.Array,
        before: jax.Array,
        after: jax.Array,
        axis: str | None,
    ) -> Store:
        """The store after a rollout, `before` and `after` which the stays had so many steps."""
        rollout, gain = self.config.rollout, jnp.maximum(advantage, 0)
        present_stay = jnp.arange(rollout)[:, None] >= rollout - after[None]
        parts = (
            jnp.where(present_stay, 0, gain).sum(axis=0),
            jnp.where(present_stay, gain, 0).sum(axis=0),
            after < rollout,
            (before + rollout - after).astype(jnp.float32),
        )
        if axis is not None:
            parts = jax.lax.all_gather(parts, axis, tiled=True)
        closing, opening, ended, length = parts
        score = self.replay.round * (store.gains + closing) / jnp.maximum(length, 1)
        return store._replace(
            gains=jnp.where(ended, 0, store.gains) + opening,
            ended=store.ended | ended,
            earned=jnp.where(ended, score, store.earned),
        )

    def _chosen(
        self, key: Key, store: Store, now: jax.Array, params: Params
    ) -> tuple[Store, jax.Array]:
        """The store with the levels that the lanes play next, and the weights of their outcomes."""
        replay, lanes = self.replay, self.config.lanes
        slot_key, kind_key, new_key, edit_key = jax.random.split(key, 4)
        held = jnp.isfinite(store.scores)
        ranks = 1 + jnp.argsort(jnp.argsort(-store.scores)).astype(jnp.float32)
        by_rank = jnp.where(held, ranks ** (-1 / replay.temperature), 0)
        by_age = jnp.where(held, 1 + now - store.played_at, 0).astype(jnp.float32)
        chances = (1 - replay.staleness) * by_rank / jnp.maximum(by_rank.sum(), 1)
        chances += replay.staleness * by_age / jnp.maximum(by_age.sum(), 1)
        slots = jax.random.choice(slot_key, len(chances), (lanes,), p=chances).astype(jnp.int32)
        stored = jax.tree.map(lambda leaf: leaf[slots], store.levels)
        kind, numbers = jax.random.uniform(kind_key, (lanes,), jnp.float32), jnp.arange(lanes)
        # The first levels to be scored are those whose episodes are quick, so wait for the others.
        share = jnp.where(held.sum() >= min(replay.capacity, lanes), replay.replayed, 0.0)
        replays, edits = kind < share, kind < share * replay.edited
        if replay.edited:
            mutate = functools.partial(levels.mutate, edits=replay.edits)
            edited = jax.vmap(mutate)(lane_keys(edit_key, numbers), stored)
            edits &= jax.vmap(levels.certify)(edited).solvable
            stored = jax.vmap(select)(edits, edited, stored)
        fresh = jax.vmap(present(params.sampler))(lane_keys(new_key, numbers))
        following = jax.vmap(select)(replays, stored, fresh)
        proofs = jax.vmap(levels.certify)(following)
        chosen = proofs.betti_z2_free[:, 1], proofs.optimal_actions
        store = store._replace(
            following=following,
            following_slots=jnp.where(replays & ~edits, slots, -1),
            facts=jnp.stack(chosen).mean(axis=1, dtype=jnp.float32),
        )
        return store, jnp.where(replays, 0, 1 / (1 - share)).astype(jnp.float32)


def with_replay(ppo: PPO, replay: Replay) -> ReplayPPO:
    if not isinstance(ppo.env.unwrapped, Env):
        raise ValueError("a replay curriculum needs a gridworld made from a sampler of levels")
    env = Staying(ppo.env.with_options(next_world="same"), replay.round * ppo.config.rollout)
    return ReplayPPO(**vars(replace(ppo, env=env)), replay=replay)


def _scored(store: Store, now: jax.Array) -> Store:
    """The store after a round: the stays that ended are scored, and the best levels are kept."""
    size, lanes = len(store.scores), len(store.slots)
    plays, means = _means_by_slot(jnp.where(store.ended, store.slots, -1), store.earned, size)
    newcomers = jnp.where(store.ended & (store.slots < 0), store.earned, -jnp.inf)
    scores = jnp.concatenate([jnp.where(plays > 0, means, store.scores), newcomers])
    times = jnp.concatenate([jnp.where(plays > 0, now, store.played_at), jnp.full(lanes, now)])
    best_scores, best = jax.lax.top_k(scores, size)
    kept = jax.tree.map(lambda *parts: jnp.concatenate(parts)[best], store.levels, store.playing)
    moved_to = jnp.full(size + lanes, -1, jnp.int32)
    moved_to = moved_to.at[best].set(jnp.arange(size, dtype=jnp.int32), unique_indices=True)
    slots = jnp.where(store.ended, store.following_slots, store.slots)
    return store._replace(
        levels=kept,
        scores=best_scores,
        played_at=times[best],
        playing=jax.vmap(select)(store.ended, store.following, store.playing),
        slots=jnp.where(slots < 0, -1, moved_to[slots]),
        ended=jnp.zeros_like(store.ended),
    )


def _means_by_slot(slots: jax.Array, scores: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """`(size,)` each: how many of `scores` belong to each slot, and their mean.

    Every device keeps a copy of the store. A scatter would add in any order on an accelerator, and
    the copies would part by rounding; this order is fixed.
    """

    def add(earlier: tuple[jax.Array, ...], later: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        return later[0], jnp.where(earlier[0] == later[0], earlier[1], 0) + later[1]

    slots, scores = jax.lax.sort_key_val(slots, scores)
    sums = jax.lax.associative_scan(add, (slots, scores))[1]
    bounds = jnp.searchsorted(slots, jnp.arange(size + 1, dtype=jnp.int32))
    counts = jnp.diff(bounds)
    return counts, sums[bounds[1:] - 1] / jnp.maximum(counts, 1).astype(jnp.float32)
