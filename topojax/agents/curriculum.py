"""PPO in levels that a curriculum chooses: new ones, and the best of those that it has scored.

In a bank, a level is the index of a world.
"""

import abc
import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax import levels
from topojax.agents.distributions import lane_keys
from topojax.agents.optimisation import updates_made
from topojax.agents.ppo import PPO, TrainState
from topojax.agents.staying import Arrival, Stay, Staying
from topojax.agents.update import Metrics
from topojax.core.arrays import select
from topojax.core.static import Static, replace
from topojax.core.stream import wrap_key
from topojax.core.types import Key, PyTree
from topojax.env.entering import spread_worlds
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.levels import Level

CHOSEN = ("level_betti_1", "level_route")  # metrics: means over the levels chosen in a round


class Store(NamedTuple):
    """The levels worth playing again, and those of all the lanes. Every device has the same."""

    levels: Level | jax.Array  # (capacity, ...)
    scores: jax.Array  # (capacity,) float32: -inf where there is no level yet
    played_at: jax.Array  # (capacity,) int32: the round
    playing: Level | jax.Array  # (lanes, ...): as the round began
    slots: jax.Array  # (lanes,) int32: where each lies in the store; -1 if it is new
    following: (
        Level | jax.Array
    )  # (lanes, ...): what each lane enters if its stay ends in this round
    following_slots: jax.Array
    gains: jax.Array  # (lanes,) float32: what the present stay has added up towards its score
    ended: jax.Array  # (lanes,) bool: the stay in `playing` has ended
    earned: jax.Array  # (lanes,) float32: if so, its score
    facts: jax.Array  # (2,) float32: see `CHOSEN`


class Played(NamedTuple):
    """A rollout of all the lanes. At most one stay has ended in each."""

    before: Stay
    after: Stay
    ended: jax.Array  # (lanes,) bool
    advantage: jax.Array  # (rollout, lanes)


class Curriculum(Static, abc.ABC):
    """How levels are scored, and how the stored ones are chosen from."""

    capacity: int
    round: int

    @property
    def _episodes(self) -> int:
        """That a lane plays in its level, at least."""
        return 1

    @property
    def _edits_levels(self) -> bool:
        return False

    @abc.abstractmethod
    def _require_suited(self, env: Env, params: Params) -> None: ...

    @abc.abstractmethod
    def _scores(self, played: Played, gains: jax.Array) -> tuple[jax.Array, jax.Array]:
        """(lanes,) each: the score of a stay that has ended, and the store's new `gains`."""

    @abc.abstractmethod
    def _chances(self, store: Store, now: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The chance of each stored level, and the share of lanes that get one."""

    def _edited(self, key: Key, stored: PyTree, turn: jax.Array) -> tuple[PyTree, jax.Array]:
        """The lanes' `stored` levels, and which have been edited. `turn` is a draw from 0 to 1."""
        return stored, jnp.zeros(len(turn), bool)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CurriculumPPO(PPO):
    """Get one from `with_curriculum`."""

    env: Staying
    curriculum: Curriculum

    def start(self, key: Key, params: PyTree) -> TrainState:
        state = super().start(key, params)
        size, lanes, first = self.curriculum.capacity, self.config.lanes, state.lanes.state
        playing, new = first.world, jnp.full(lanes, -1, jnp.int32)
        if params.sampler is not None:  # a broken level stays broken
            surfaces = jnp.where(first.level_tables.playable, first.level.surface, -1)
            playing = first.level._replace(surface=surfaces)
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
        updates = self.curriculum.round * self.config.epochs * self.config.minibatches
        rounds, into = jnp.divmod(updates_made(state.optimiser_state), updates)

        def next_round() -> tuple[Stay, Store]:
            choice_key, reset_key = jax.random.split(jax.random.fold_in(wrap_key(state.key), 3))
            store, weights = self._chosen(choice_key, _scored(state.store, rounds), rounds, params)
            number, env = state.lanes.number, self.env.env
            own, weight = jax.tree.map(lambda leaf: leaf[number], (store.following, weights))
            name = "world" if params.sampler is None else "level"
            reset = jax.vmap(lambda key, level: env.reset_with(key, params, **{name: level}))
            first, ts = reset(lane_keys(reset_key, number), own)
            return state.lanes.state.own._replace(following=Arrival(first, ts.obs, weight)), store

        stay, store = jax.lax.cond(
            into == 0, next_round, lambda: (state.lanes.state.own, state.store)
        )
        lanes = state.lanes._replace(state=state.lanes.state._replace(own=stay))
        after, metrics = super().iterate(state._replace(lanes=lanes), params, axis, per_step=True)
        advantage = metrics["step_advantages"] if per_step else metrics.pop("step_advantages")
        now = after.lanes.state.own
        played = Played(stay, now, now.tally.length < self.config.rollout, advantage)
        parts = *self.curriculum._scores(played, store.gains[lanes.number]), played.ended
        score, gains, ended = parts if axis is None else jax.lax.all_gather(parts, axis, tiled=True)
        earned = jnp.where(ended, score, store.earned)
        store = store._replace(gains=gains, ended=store.ended | ended, earned=earned)
        facts = {} if params.sampler is None else dict(zip(CHOSEN, store.facts, strict=True))
        return after._replace(store=store), metrics | facts

    def _chosen(
        self, key: Key, store: Store, now: jax.Array, params: Params
    ) -> tuple[Store, jax.Array]:
        """The store with the levels that the lanes play next, and the weights of their outcomes."""
        lanes = self.config.lanes
        slot_key, kind_key, new_key, edit_key = jax.random.split(key, 4)
        chances, share = self.curriculum._chances(store, now)
        slots = jax.random.choice(slot_key, len(chances), (lanes,), p=chances).astype(jnp.int32)
        kind = jax.random.uniform(kind_key, (lanes,), jnp.float32)
        stored, replays = jax.tree.map(lambda leaf: leaf[slots], store.levels), kind < share
        stored, edits = self.curriculum._edited(edit_key, stored, kind / share)
        fresh: Level | jax.Array
        if params.sampler is None:
            fresh = spread_worlds(new_key, params, lanes)
        else:
            fresh = jax.vmap(params.sampler)(lane_keys(new_key, jnp.arange(lanes)))
        store = store._replace(
            following=jax.vmap(select)(replays, stored, fresh),
            following_slots=jnp.where(replays & ~edits, slots, -1),
        )
        if isinstance(store.following, Level):
            proofs = jax.vmap(levels.certify)(store.following)
            facts = jnp.stack([proofs.betti_z2_free[:, 1], proofs.optimal_actions])
            counted = proofs.solvable[None]
            store = store._replace(facts=facts.mean(axis=1, dtype=jnp.float32, where=counted))
        return store, jnp.where(replays, 0, 1 / (1 - share)).astype(jnp.float32)


def with_curriculum(ppo: PPO, curriculum: Curriculum, params: object) -> CurriculumPPO:
    if not isinstance(grid := ppo.env.unwrapped, Env) or not isinstance(params, Params):
        raise ValueError("a curriculum chooses a gridworld's levels or worlds, and this is none")
    curriculum._require_suited(grid, params)
    steps = curriculum.round * ppo.config.rollout
    env = Staying(ppo.env.with_options(next_world="same"), steps, curriculum._episodes)
    return CurriculumPPO(**vars(replace(ppo, env=env)), curriculum=curriculum)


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
