"""A gridworld as the searcher's network sees it."""

import dataclasses

import jax

from topojax.agents.encoding import may_change_observations
from topojax.agents.explorers.bearing import Bearing
from topojax.agents.explorers.method import Percept, perceive, require_percepts
from topojax.agents.searcher.inputs import Inputs, blank_inputs, inputs_of, inputs_spec
from topojax.agents.searcher.memory import News, SearchMemory, remember, require_room
from topojax.agents.searcher.planner import first_move, steer
from topojax.core.arrays import select
from topojax.core.environment import Environment
from topojax.core.specs import Spec
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Key
from topojax.core.wrapper import WrappedState, Wrapper
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.rules import terrain_of
from topojax.grid.geometry import Geometry
from topojax.wrappers.bonus import grid_state

Stepped = tuple[WrappedState, TimeStep]


def observe(
    memory: SearchMemory, geometry: Geometry, percept: Percept, patience: int
) -> tuple[SearchMemory, Inputs, News]:
    """One lane's step, as far as the network."""
    memory, news = remember(memory, geometry, percept)
    memory, allowed = steer(memory, geometry, percept, patience)
    return memory, inputs_of(memory, geometry, allowed), news


def require_fit(env: Environment) -> None:
    """Raise unless the searcher can draw a true map there."""
    grid = env.unwrapped
    if not isinstance(grid, Env):
        raise ValueError(f"the searcher walks gridworlds, and this is a {type(grid).__name__}")
    require_percepts(grid, "the searcher")
    if grid.slip:
        raise ValueError(
            "the searcher works out its heading from its own actions, so it needs p_slip=0"
        )
    if may_change_observations(env):
        raise ValueError(
            "the searcher reads the gridworld's own view, and would not see what this "
            "environment's wrappers or observation_fn do to it; give it the plain one"
        )


@dataclasses.dataclass(frozen=True)
class WithMap(Wrapper):
    """A gridworld without auto-reset that observes the `Inputs` of a map. `restart` keeps it."""

    patience: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fit(self.env)
        object.__setattr__(self, "env", self.env.with_options(autoreset=False))

    @property
    def observation_spec(self) -> Spec:
        return inputs_spec()

    def reset(self, key: Key, params: Params, **options: object) -> Stepped:
        require_room(params.extent, "the largest of these worlds")
        inner, ts = self.env.reset_with(key, params, **options)
        return self._begun(SearchMemory.blank(params.extent), inner, ts, params)

    def restart(self, key: Key, state: WrappedState, params: Params, **options: object) -> Stepped:
        inner, ts = self.env.restart(key, state.inner, params, **options)
        return self._begun(state.own, inner, ts, params)

    def next_episode(self, key: Key, state: WrappedState, params: Params, when: Flag) -> Stepped:
        inner, ts = self.env.next_episode(key, state.inner, params, when)
        blank, old = SearchMemory.blank(params.extent), state.own
        # A route with no target is never read, so its headings need no clearing.
        blank = blank._replace(route=blank.route._replace(headings=old.route.headings))
        return self._begun(select(when, blank, old), inner, ts, params, when)

    def step(self, key: Key, state: WrappedState, action: jax.Array, params: Params) -> Stepped:
        inner, ts = self.env.step(key, state.inner, action, params)
        geometry, percept = self._perceived(inner, params)
        memory, inputs, news = observe(state.own.chosen(action), geometry, percept, self.patience)
        shown = ts._replace(obs=inputs, final_obs=inputs)
        return WrappedState(inner, memory), self._paid(shown, news)

    def inner_state(self, state: WrappedState, params: Params) -> object:
        return state.inner

    def _paid(self, ts: TimeStep, news: News) -> TimeStep:
        return ts

    def _perceived(self, inner: object, params: Params) -> tuple[Geometry, Percept]:
        lane, grid = grid_state(inner), self.unwrapped
        assert isinstance(grid, Env)
        return terrain_of(lane, params, grid).geometry, Percept(*perceive(lane, params, grid)[:4])

    def _begun(
        self, memory: SearchMemory, inner: object, ts: TimeStep, params: Params, when: Flag = True
    ) -> Stepped:
        """The heading is unknown, so there is nothing yet to draw on the map."""
        percept = self._perceived(inner, params)[1]
        lost = Bearing.blank()._replace(position=percept.position, steps=percept.steps)
        memory = memory._replace(bearing=select(when, lost, memory.bearing))
        inputs = blank_inputs(first_move(percept))
        return WrappedState(inner, memory), ts._replace(obs=inputs, final_obs=inputs)
