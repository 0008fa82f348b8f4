"""A learned policy on top of the archive."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax

from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import Archive, GoExplore
from topojax.agents.explorers.learner import ICM, LearnerState
from topojax.agents.explorers.method import Percept, Trajectory
from topojax.agents.update import Metrics
from topojax.core.types import Key, PyTree


class HybridMemory(NamedTuple):
    archive: Archive
    learnt: LearnerState


@dataclasses.dataclass(frozen=True)
class ICMGoExplore(ICM):
    """Go-Explore chooses where episodes begin, and ICM's policy acts in place of random actions."""

    lanes: int = 10  # few, since the archive learns only as episodes end

    archive: ClassVar[bool] = True

    @property
    def chooser(self) -> GoExplore:
        """The method that keeps the archive and chooses the starts."""
        return GoExplore(lanes=self.lanes, rollout=self.rollout)

    # Its memory is a `HybridMemory`, where that of its base is a `LearnerState`.
    def init(self, key: Key, gluing: Gluing) -> PyTree:
        return HybridMemory(self.chooser.init(key, gluing), super().init(key, gluing))

    def choose(self, memory: PyTree, key: Key, starting: jax.Array) -> tuple[PyTree, jax.Array]:
        archive, starts = self.chooser.choose(memory.archive, key, starting)
        return memory._replace(archive=archive), starts

    def act(self, memory: PyTree, percept: Percept, draw: jax.Array) -> tuple[PyTree, jax.Array]:
        learnt, action = super().act(memory.learnt, percept, draw)
        return memory._replace(learnt=learnt), action

    def update(self, memory: PyTree, trajectory: Trajectory) -> tuple[PyTree, Metrics]:
        learnt, metrics = super().update(memory.learnt, trajectory)
        return memory._replace(learnt=learnt), metrics

    def learn(self, memory: PyTree, key: Key, trajectory: Trajectory) -> PyTree:
        archive = self.chooser.learn(memory.archive, key, trajectory)
        return super().learn(memory._replace(archive=archive), key, trajectory)
