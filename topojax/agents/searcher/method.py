"""The searcher as an exploration method, whose map lasts for as long as the protocol lets it."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.distributions import Categorical
from topojax.agents.explorers.chart import NOWHERE
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import Method, Percept, Trajectory
from topojax.agents.policy import Policy
from topojax.agents.searcher.memory import SUSPECT, SearchMemory, require_room
from topojax.agents.searcher.network import SearchNetwork
from topojax.agents.searcher.planner import restart_cell
from topojax.agents.searcher.wrapper import observe
from topojax.agents.storage import SEARCHER, load_policy, shipped_file
from topojax.core.types import Key


class SearcherState(NamedTuple):
    gluing: Gluing
    policy: Policy
    map: SearchMemory
    awaited: jax.Array  # () bool: the episode whose start it chose has not begun
    won: jax.Array  # () bool


@dataclasses.dataclass(frozen=True)
class Searcher(Method[SearcherState]):
    """The method "searcher": the trained policy of that name, which learns nothing more.

    Its map lasts from one episode to the next. Each begins where the last ended or, once the goal
    is known, on the nearest cell to it that the searcher has stood on. In `explore` it stops at
    the first goal.

    Attributes:
        patience: the steps with nothing new in view after which the planner takes over; by default
            the policy's own. With 0 the planner always has the lead, and the network never.
    """

    rollout: int = 32
    patience: int | None = None

    archive: ClassVar[bool] = True
    branches: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.integer("the searcher's lanes", self.lanes, 1, 1)
        super().__post_init__()
        if self.patience is not None:
            checks.integer("patience", self.patience, 0, 10**6)

    def init(self, key: Key, gluing: Gluing) -> SearcherState:
        with jax.ensure_compile_time_eval():
            policy = load_policy(shipped_file(SEARCHER))
        return begun_with(policy, gluing)

    def choose(
        self, memory: SearcherState, key: Key, starting: jax.Array
    ) -> tuple[SearcherState, jax.Array]:
        cell = restart_cell(memory.map, memory.gluing._geometry, self._patience(memory))
        cell = jnp.where(memory.awaited, NOWHERE, cell)  # it was ice that only a summer had melted
        return memory._replace(awaited=starting[0]), memory.gluing._starts(cell[None])

    def act(
        self, memory: SearcherState, percept: Percept, draw: jax.Array
    ) -> tuple[SearcherState, jax.Array]:
        network, own = memory.policy.network, jax.tree.map(lambda leaf: leaf[0], percept)
        geometry = memory.gluing._geometry
        known, inputs, _ = observe(memory.map, geometry, own, self._patience(memory))
        batch = jax.tree.map(lambda leaf: leaf[None], inputs)
        action = Categorical(*network.step(memory.policy.weights, None, batch)[1]).chosen_by(draw)
        awaited = memory.awaited & (own.steps > 0)
        return memory._replace(map=known.chosen(action[0]), awaited=awaited), action

    def learn(self, memory: SearcherState, key: Key, trajectory: Trajectory) -> SearcherState:
        died, cells = (trajectory.terminated & ~trajectory.wins).any(), memory.map.cells
        cells = jnp.where(died, cells & ~SUSPECT, cells)  # a boat sinks if it bumps a wall
        won = memory.won | trajectory.wins.any()
        return memory._replace(map=memory.map._replace(cells=cells), won=won)

    def finished(self, memory: SearcherState) -> jax.Array:
        return memory.won

    def _patience(self, memory: SearcherState) -> int:
        network = memory.policy.network.module
        assert isinstance(network, SearchNetwork)
        return network.patience if self.patience is None else self.patience


def begun_with(policy: Policy, gluing: Gluing) -> SearcherState:
    """The memory of a `Searcher` that plays any policy of its recipe."""
    require_room(size := (gluing.width, gluing.height), "this world")
    no = jnp.bool_(False)
    return SearcherState(gluing, policy, SearchMemory.blank(size), no, no)
