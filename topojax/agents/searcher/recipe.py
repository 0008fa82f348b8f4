"""How a searcher is trained: in endless levels, for the goal and for seeing more."""

import dataclasses

import jax.numpy as jnp

from topojax import checks, levels
from topojax.agents.config import PPOConfig
from topojax.agents.outcomes import OUTCOME, EpisodeOutcome
from topojax.agents.ppo import PPO
from topojax.agents.searcher.memory import News
from topojax.agents.searcher.network import SearchNetwork
from topojax.agents.searcher.wrapper import WithMap
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.registry import make_over
from topojax.wrappers import AutoReset, LoopBonus

HYPERPARAMETERS = PPOConfig(
    steps=10_000_000,
    lanes=128,
    width=128,
    depth=2,
    learning_rate=1.5e-3,
    discount=0.98,
    gae_lambda=0.9,
    entropy_weight=0.02,
)
_EPISODE_STEPS = 500
_OF_THE_GOAL = 0.9  # the most that all later pay for seeing may be worth; at 1, an end is a loss


@dataclasses.dataclass(frozen=True)
class SearcherRecipe:
    """What a searcher's training adds to PPO.

    Attributes:
        topology: the network reads the unseen regions that its map encloses.
        patience: the steps with nothing new in view after which the planner takes over.
        cell_reward: for each cell that is seen for the first time.
        wall_reward: more, if that cell is a wall.
        ground_reward: for each cell that the agent comes within six cells of for the first time.
        loop_reward: the `bonus` of a `LoopBonus`.
    """

    topology: bool = True
    patience: int = 16
    cell_reward: float = 0.0002
    wall_reward: float = 0.006
    ground_reward: float = 0.0005
    loop_reward: float = 0.0

    def __post_init__(self) -> None:
        checks.flag("topology", self.topology)
        checks.integer("patience", self.patience, 1, 10**6)
        for name in "cell_reward", "wall_reward", "ground_reward", "loop_reward":
            checks.probability(name, getattr(self, name))

    def prepare(self, env: Environment, config: PPOConfig) -> PPO:
        """Set up training by this recipe.

        Args:
            env: a gridworld, such as that of `training_levels`.
            config: the hyperparameters.

        Returns:
            The learner, which takes the gridworld's params.
        """
        if config.network != "mlp":
            raise ValueError(f"the searcher has its own network; leave out {config.network!r}")
        env = LoopBonus(env, self.loop_reward) if self.loop_reward else env
        paid = PaidToSee(env, self.patience, self, _OF_THE_GOAL * (1 - config.discount))
        network = SearchNetwork(config.width, config.depth, self.topology, self.patience)
        return PPO(AutoReset(paid), config, module=network)


@dataclasses.dataclass(frozen=True)
class PaidToSee(WithMap):
    """For training only. The outcomes that it reports have the gridworld's own return."""

    recipe: SearcherRecipe
    most: float  # that seeing earns in a step

    def _paid(self, ts: TimeStep, news: News) -> TimeStep:
        recipe = self.recipe
        earned = recipe.cell_reward * news.seen + recipe.wall_reward * news.walls
        earned = jnp.minimum(earned + recipe.ground_reward * news.near, self.most)
        outcome = EpisodeOutcome.of(ts, ts.info["episode_return"], ts.info["steps"])
        return ts._replace(reward=ts.reward + earned, info=ts.info | {OUTCOME: outcome})


def training_levels(**options: object) -> tuple[Environment, object]:
    """Every family and mechanic in small levels; and larger ones, with much floor to sweep.

    `options` are those of `make`.
    """
    rooms = {"n_chambers": (1, 3), "n_decoys": (0, 2), "door_corridor_len": (0, 4)}
    wide = levels.sampler(
        "chambers", size=72, base="all", chamber_side=8, chamber_shape="mixed", **rooms
    )
    both = levels.mixture([levels.sampler("mixed"), wide], weights=[1, 2])
    return make_over(both, None, {"max_steps": _EPISODE_STEPS, **options})
