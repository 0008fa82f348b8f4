"""The guided policy in the benchmark: how it is trained, and where its episodes begin."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.config import PPOConfig
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import Archive, GoExplore
from topojax.agents.explorers.method import Method, Trajectory
from topojax.agents.guided.recipe import HYPERPARAMETERS, GuidedRecipe
from topojax.core.types import Key
from topojax.worlds.surface import WALL


@dataclasses.dataclass(frozen=True)
class Guided(GuidedRecipe, Method):
    """The method "guided" of `transfer`: the fields of `GuidedRecipe`, and these.

    The policy that it trains chooses the actions. As a `Method` it keeps only the archive from
    which consecutive episodes restart.

    Attributes:
        width: of the network's hidden layers.
        depth: how many there are.
        learning_rate: as in `PPOConfig`.
        discount: likewise.
        entropy_weight: likewise.
        fresh: further `TopoJAX/` seeds to train on, for each unit of the `train` split.
    """

    lanes: int = 50
    rollout: int = 16
    width: int = HYPERPARAMETERS.width
    depth: int = HYPERPARAMETERS.depth
    learning_rate: float = HYPERPARAMETERS.learning_rate
    discount: float = HYPERPARAMETERS.discount
    entropy_weight: float = HYPERPARAMETERS.entropy_weight
    fresh: int = 10

    archive: ClassVar[bool] = True

    def __post_init__(self) -> None:
        Method.__post_init__(self)
        GuidedRecipe.__post_init__(self)
        checks.integer("fresh", self.fresh, 0, 10_000)
        self.config(1)

    def config(self, steps: int) -> PPOConfig:
        """The hyperparameters of a training run.

        Args:
            steps: its length.

        Returns:
            The recipe's usual ones, with this method's fields.
        """
        names = "width", "depth", "learning_rate", "discount", "entropy_weight"
        own = {name: getattr(self, name) for name in names}
        return dataclasses.replace(HYPERPARAMETERS, steps=steps, **own)

    def init(self, key: Key, gluing: Gluing) -> Archive:
        unglued = Gluing(jnp.int32(WALL), jnp.int32(WALL), gluing.width, gluing.height)
        return self._chooser.init(key, unglued)

    def choose(self, memory: Archive, key: Key, starting: jax.Array) -> tuple[Archive, jax.Array]:
        # Every other episode begins at the world's start, and the rest where Go-Explore says.
        memory, starts = self._chooser.choose(memory, key, starting)
        return memory, jnp.where(memory.chosen.sum() % 2 == 0, -1, starts)

    def learn(self, memory: Archive, key: Key, trajectory: Trajectory) -> Archive:
        return self._chooser.learn(memory, key, trajectory)

    @property
    def _chooser(self) -> GoExplore:
        return GoExplore(lanes=self.lanes, rollout=self.rollout)
