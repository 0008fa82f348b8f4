"""A learned policy on top of the archive."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax

from topojax.agents.explorers.curiosity import ICM
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import Archive, GoExplore
from topojax.agents.explorers.learner import Pupil
from topojax.agents.explorers.method import Percept, Trajectory


class Pair(NamedTuple):
    archive: Archive
    pupil: Pupil


@dataclasses.dataclass(frozen=True)
class ICMGoExplore(ICM):
    """Go-Explore chooses where episodes begin, and ICM's policy acts in place of random actions."""

    lanes: int = 10  # few, since the archive learns only as episodes end

    archive: ClassVar[bool] = True

    @property
    def chooser(self) -> GoExplore:
        return GoExplore(lanes=self.lanes, rollout=self.rollout)

    def init(self, key: jax.Array, gluing: Gluing) -> Any:
        return Pair(self.chooser.init(key, gluing), super().init(key, gluing))

    def choose(self, memory: Pair, key: jax.Array, starting: jax.Array) -> tuple[Pair, jax.Array]:
        archive, starts = self.chooser.choose(memory.archive, key, starting)
        return memory._replace(archive=archive), starts

    def act(self, memory: Any, percept: Percept, draw: jax.Array) -> tuple[Any, jax.Array]:
        return memory, super().act(memory.pupil, percept, draw)[1]

    def learn(self, memory: Any, key: jax.Array, trajectory: Trajectory) -> Any:
        archive = self.chooser.learn(memory.archive, key, trajectory)
        return Pair(archive, super().learn(memory.pupil, key, trajectory))
