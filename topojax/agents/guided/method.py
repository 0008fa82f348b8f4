"""The guided policy in the benchmark, where it is handed percepts and nothing else."""

import dataclasses
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.config import PPOConfig
from topojax.agents.distributions import Categorical
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import Archive, GoExplore
from topojax.agents.explorers.method import Method, TexturedPercept, Trajectory
from topojax.agents.guided.inputs import Inputs, inputs_of
from topojax.agents.guided.memory import GOAL_PRIORS, EpisodicMemory
from topojax.agents.guided.recipe import HYPERPARAMETERS, GuidedRecipe
from topojax.core.types import Key, PyTree
from topojax.worlds.surface import WALL

if TYPE_CHECKING:
    from topojax.agents.policy import Policy


class GuidedMemory(NamedTuple):
    policy: "Policy | None"
    trails: EpisodicMemory  # (lanes, ...)
    archive: Archive | None  # only where episodes follow each other


@dataclasses.dataclass(frozen=True)
class Guided(GuidedRecipe, Method):
    """The method "guided" of `transfer`: the fields of `GuidedRecipe`, and these.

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
    reads_textures: ClassVar[bool] = True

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

    def start(self, policy: "Policy | None") -> GuidedMemory:
        """Make a memory for independent episodes, in a world of any size.

        Args:
            policy: the frozen policy.

        Returns:
            The memory.
        """
        return GuidedMemory(
            policy, jax.vmap(lambda _: EpisodicMemory.blank())(np.arange(self.lanes)), None
        )

    def init(self, key: Key, gluing: Gluing) -> GuidedMemory:
        unglued = Gluing(jnp.int32(WALL), jnp.int32(WALL), gluing.width, gluing.height)
        return self.start(None)._replace(archive=self._chooser.init(key, unglued))

    def choose(self, memory: PyTree, key: Key, starting: jax.Array) -> tuple[PyTree, jax.Array]:
        # Every other episode begins at the world's start, and the rest where Go-Explore says.
        archive, starts = self._chooser.choose(memory.archive, key, starting)
        at_home = archive.chosen.sum() % 2 == 0
        return memory._replace(archive=archive), jnp.where(at_home, -1, starts)

    def act(self, memory: PyTree, percept: PyTree, draw: jax.Array) -> tuple[PyTree, jax.Array]:
        def remember(
            trail: EpisodicMemory, seen: TexturedPercept, draw: jax.Array
        ) -> tuple[EpisodicMemory, Inputs]:
            hunch = (draw * 2**20).astype(jnp.int32) % GOAL_PRIORS
            trail = trail.moved(seen).begun(seen, hunch, seen.steps == 0)
            return trail, inputs_of(trail, seen)

        trails, inputs = jax.vmap(remember)(memory.trails, percept, draw)
        choice = memory.policy.network.step(memory.policy.weights, None, inputs)[1]
        action = Categorical(*choice).chosen_by(draw)
        return memory._replace(trails=jax.vmap(EpisodicMemory.chosen)(trails, action)), action

    def learn(self, memory: PyTree, key: Key, trajectory: Trajectory) -> PyTree:
        return memory._replace(archive=self._chooser.learn(memory.archive, key, trajectory))

    @property
    def _chooser(self) -> GoExplore:
        return GoExplore(lanes=self.lanes, rollout=self.rollout)
