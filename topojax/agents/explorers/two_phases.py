"""Both phases of Go-Explore (Ecoffet et al., 2019): find a route, then learn a policy along it."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax

from topojax import checks
from topojax.agents.explorers.backward import Backward, Retreat
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import Archive, GoExplore
from topojax.agents.explorers.known_routes import NO_CELL, KnownRoutes, back_from_goal, with_round
from topojax.agents.explorers.method import Method, Percept, Trajectory
from topojax.agents.explorers.oriented import Oriented, OrientedState, WideLearner
from topojax.core.types import Key


class TwoPhaseMemory(NamedTuple):
    archive: Archive
    routes: KnownRoutes
    retreat: Retreat
    policy: OrientedState

    @property
    def has_route(self) -> jax.Array:
        """() bool: the second phase has begun."""
        return self.retreat.length > 0


@dataclasses.dataclass(frozen=True)
class TwoPhaseGoExplore(Method[TwoPhaseMemory]):
    """`GoExplore` until it reaches the goal, and then PPO by the backward algorithm.

    Episodes of the second phase begin near a marker, which retreats along the shortest known route
    from the goal to the world's start. The network is never shown that route.

    Attributes:
        window: episodes begin on the marker, or on one of so many cells before it.
        cohort: the episodes on which success is judged. All must have ended.
        threshold: the success at which the marker retreats.
        mastery: the success from the world's start at which the method stops.
        epochs: PPO's passes over each round.
        minibatches: in each pass. It must divide `rollout`.
        width: the units of each of the two hidden layers.
        learning_rate: Adam's.
        entropy_weight: of the bonus for an undecided policy.
        discount: of future rewards.
        gae_lambda: of generalised advantage estimation.
    """

    lanes: int = 16
    rollout: int = 32
    window: int = 24
    cohort: int = 100
    threshold: float = 0.6
    mastery: float = 0.95
    epochs: int = 3
    minibatches: int = 4
    width: int = 64
    learning_rate: float = 1e-3
    entropy_weight: float = 0.02
    discount: float = 0.995
    gae_lambda: float = 0.9

    archive: ClassVar[bool] = True
    short_episodes: ClassVar[bool] = True
    branches: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("window", self.window, 0, 2**20)
        checks.integer("cohort", self.cohort, 1, 2**20)
        checks.probability("mastery", self.mastery)
        if not checks.probability("threshold", self.threshold):
            raise ValueError(f"threshold must be above 0, got {self.threshold!r}")
        _ = self._policy

    def init(self, key: Key, gluing: Gluing) -> TwoPhaseMemory:
        cells = gluing.width * gluing.height
        return TwoPhaseMemory(
            archive=self._explorer.init(key, gluing),
            routes=KnownRoutes.blank(cells),
            retreat=Retreat.blank(cells, self.lanes),
            policy=self._policy.init(key, gluing),
        )

    def choose(
        self, memory: TwoPhaseMemory, key: Key, starting: jax.Array
    ) -> tuple[TwoPhaseMemory, jax.Array]:
        def from_archive(memory: TwoPhaseMemory) -> tuple[TwoPhaseMemory, jax.Array]:
            archive, starts = self._explorer.choose(memory.archive, key, starting)
            return memory._replace(archive=archive), starts

        def from_route(memory: TwoPhaseMemory) -> tuple[TwoPhaseMemory, jax.Array]:
            backward = Backward(self.window, self.cohort, self.threshold, self.mastery)
            retreat, cells = backward.choose(memory.retreat, key, starting)
            return memory._replace(retreat=retreat), memory.archive.gluing._starts(cells)

        return jax.lax.cond(memory.has_route, from_route, from_archive, memory)

    def act(
        self, memory: TwoPhaseMemory, percept: Percept, draw: jax.Array
    ) -> tuple[TwoPhaseMemory, jax.Array]:
        bearings, action = jax.lax.cond(
            memory.has_route,
            lambda: self._policy.act(memory.policy, percept, draw),
            lambda: (memory.policy.bearings, self._explorer.act(memory.archive, percept, draw)[1]),
        )
        return memory._replace(policy=memory.policy._replace(bearings=bearings)), action

    def learn(self, memory: TwoPhaseMemory, key: Key, trajectory: Trajectory) -> TwoPhaseMemory:
        def explore(memory: TwoPhaseMemory) -> TwoPhaseMemory:
            routes = with_round(memory.routes, trajectory, memory.archive.origin[:, 0] < 0)
            route, length = jax.lax.cond(
                routes.goal == NO_CELL,
                lambda: (memory.retreat.route, memory.retreat.length),
                lambda: back_from_goal(routes),
            )
            return memory._replace(
                archive=self._explorer.learn(memory.archive, key, trajectory),
                routes=routes,
                retreat=memory.retreat._replace(route=route, length=length),
            )

        def train(memory: TwoPhaseMemory) -> TwoPhaseMemory:
            return memory._replace(
                retreat=memory.retreat.with_wins(trajectory.wins.any(axis=0)),
                policy=self._policy.learn(memory.policy, trajectory),
            )

        return jax.lax.cond(memory.has_route, train, explore, memory)

    def finished(self, memory: TwoPhaseMemory) -> jax.Array:
        return memory.retreat.mastered

    @property
    def _explorer(self) -> GoExplore:
        return GoExplore(lanes=self.lanes, rollout=self.rollout)

    @property
    def _policy(self) -> Oriented:
        names = {field.name for field in dataclasses.fields(WideLearner)} & set(vars(self))
        return Oriented(WideLearner(**{name: getattr(self, name) for name in names}))
