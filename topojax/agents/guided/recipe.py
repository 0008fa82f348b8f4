"""How a guided policy is trained."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.config import PPOConfig
from topojax.agents.guided.inputs import COMPASS
from topojax.agents.guided.network import Navigator
from topojax.agents.guided.wrappers import Teacher
from topojax.agents.ppo import PPO
from topojax.agents.update import Minibatch
from topojax.bank import Bank
from topojax.bank.packing import pack_place
from topojax.bank.routes import ACTION_BITS
from topojax.core.inputs import real
from topojax.core.types import Array
from topojax.env.factory import compile_env
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.rules import starts_at_home
from topojax.env.terrain import present
from topojax.worlds.world import World
from topojax.wrappers import AutoReset

HYPERPARAMETERS = PPOConfig(
    width=128,
    depth=3,
    learning_rate=1.5e-3,
    discount=0.993,
    gae_lambda=0.95,
    entropy_weight=0.01,
)
_STARTS = 256  # that each world's episodes are drawn from


@dataclasses.dataclass(frozen=True)
class GuidedRecipe:
    """What guided training adds to PPO.

    Attributes:
        privileged: learn with the routes: imitation, rewards for getting nearer, chosen starts and
            true goal priors. Without it there is only the goal and `block_reward`.
        topology: the network reads the Betti number of the agent's path.
        imitation: the first weight of the loss for straying from a shortest route.
        imitation_share: of the run, by which that weight has fallen to zero.
        nearer_reward: for each action nearer to the goal.
        block_reward: for entering a block of 4 × 4 cells that is new to the episode.
        chosen_starts: the share of episodes that begin at a random distance from the goal.
        true_hunches: the share of episodes whose goal prior points at the goal.
    """

    privileged: bool = True
    topology: bool = True
    imitation: float = 1.0
    imitation_share: float = 0.3
    nearer_reward: float = 0.01
    block_reward: float = 0.01
    chosen_starts: float = 0.1
    true_hunches: float = 0.3

    def __post_init__(self) -> None:
        for field in dataclasses.fields(GuidedRecipe):
            is_share = field.name in ("imitation_share", "chosen_starts", "true_hunches")
            check = checks.flag if field.type is bool else checks.probability if is_share else real
            check(field.name, getattr(self, field.name))

    def prepare(self, bank: Bank, options: Options, config: PPOConfig) -> tuple[PPO, Params]:
        """Set up training by this recipe.

        Args:
            bank: the worlds to learn in.
            options: those of their environment.
            config: the hyperparameters.

        Returns:
            The learner, and the params of its environment.
        """
        if config.network != "mlp":
            raise ValueError(f"the guided recipe has its own network; leave out {config.network!r}")
        weights, rarity = options.world_weights, np.ones(len(bank))
        if weights is None:  # so that each world gets about as many steps, whatever its horizon
            rarity = np.array([bank.horizon(index) for index in range(len(bank))], float)
            weights = (1 / rarity).tolist()
        options = dataclasses.replace(options, privileged=self.privileged, world_weights=weights)
        env, params = compile_env(bank, options)
        if moves_starts := self.privileged and starts_at_home(env):
            env, params = dataclasses.replace(env, start="random"), self._with_starts(params, bank)
            shares = _own_start_shares(params)
            rarity = rarity / shares if shares.all() else np.zeros(len(bank))
        priors = self.true_hunches * self.privileged, tuple(map(_compass_point, bank.worlds))
        rewards = self.block_reward, self.nearer_reward
        taught = Teacher(env, *rewards, *priors, tuple(rarity.tolist()), moves_starts)
        network = Navigator(config.width, config.depth, self.topology)
        loss = self._imitate if self.privileged and self.imitation else None
        return PPO(AutoReset(taught), config, None, network, loss), params

    def _imitate(self, minibatch: Minibatch) -> jax.Array:
        chances = jnp.exp(minibatch.policy[0])
        right = jnp.where(minibatch.info["optimal"], chances, 0).sum(axis=-1)
        weight = jnp.maximum(1 - minibatch.progress / max(self.imitation_share, 1e-9), 0)
        return -self.imitation * weight * jnp.log(right + 1e-6)

    def _with_starts(self, params: Params, bank: Bank) -> Params:
        """The tables of random starts, filled with the world's own and some along the way."""
        tables = present(params.tables)
        starts, counts = np.zeros(len(tables.words), np.int32), np.zeros(len(bank), np.int32)
        for index, (world, offset) in enumerate(zip(bank.worlds, tables.offset, strict=True)):
            counts[index] = count = min(_STARTS, world.cells.size)
            routes = present(tables.routes)[4 * offset : 4 * (offset + world.cells.size)]
            chosen = _by_distance(world, routes, round(count * self.chosen_starts))
            starts[offset : offset + count] = pack_place(*world.start)
            starts[offset : offset + len(chosen)] = chosen
        return dataclasses.replace(
            params,
            tables=tables._replace(starts=starts, start_counts=counts),
            compiled_for=(*params.compiled_for, ("random starts", True)),
        )


def _own_start_shares(params: Params) -> np.ndarray:
    """(worlds,): the share of each world's episodes that begin at its own start."""
    tables = present(params.tables)
    starts = np.asarray(present(tables.starts))
    each = zip(tables.offset, present(tables.start_counts), tables.start, strict=True)
    return np.array([np.mean(starts[first : first + count] == own) for first, count, own in each])


def _by_distance(world: World, routes: Array, count: int) -> np.ndarray:
    """Up to `count` places on the floor, evenly spread over distances up to that of the start."""
    distances = (np.asarray(routes) >> ACTION_BITS).reshape(-1, 4)
    distances = np.where(distances.min(axis=1) > 0, distances[:, 0], -1)
    farthest = distances[world.index(world.start)]
    cells = np.flatnonzero((distances > 0) & (distances <= farthest) & (world.cells.ravel() == 0))
    if not len(cells):
        return cells
    chances = 1 / np.bincount(distances[cells])[distances[cells]]
    shares = np.cumsum(chances) / chances.sum()
    y, x = np.divmod(
        cells[shares.searchsorted((np.arange(count) + 0.5) / max(count, 1))], world.size[0]
    )
    return pack_place(x, y)


def _compass_point(world: World) -> int:
    """Which way the goal lies from the middle; -1 if it lies about there."""
    offset = np.zeros(2) if world.goal is None else (np.array(world.goal) + 0.5) / world.size - 0.5
    if np.abs(offset).max() < 0.15:
        return -1
    return int(np.argmax(COMPASS @ offset / np.hypot(*COMPASS.T)))
