"""A gridworld as the guided network sees it: plainly, and with a teacher's help."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.encoding import may_change_observations
from topojax.agents.explorers.method import (
    ACTIONS,
    VIEW_RADIUS,
    TexturedPercept,
    perceive,
    require_percepts,
)
from topojax.agents.guided.inputs import inputs_of, inputs_spec
from topojax.agents.guided.memory import GOAL_PRIORS, EpisodeSummary, EpisodicMemory
from topojax.agents.outcomes import OUTCOME, EpisodeOutcome
from topojax.core import stream
from topojax.core.arrays import look_up
from topojax.core.specs import ArraySpec, Spec
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Key
from topojax.core.wrapper import WrappedState, Wrapper
from topojax.env.actions import TURN_LEFT, TURN_RIGHT
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.rules import terrain_of
from topojax.env.state import State
from topojax.wrappers.bonus import grid_state

_PRIOR_DRAW = 7  # a salt
Stepped = tuple[WrappedState, TimeStep]


@dataclasses.dataclass(frozen=True)
class WithEpisodicMemory(Wrapper):
    """A gridworld without auto-reset that observes `inputs_of` its percepts and its memory."""

    def __post_init__(self) -> None:
        super().__post_init__()
        grid = self.env.unwrapped
        if not isinstance(grid, Env):
            raise ValueError(
                f"a guided policy walks gridworlds, and this is a {type(grid).__name__}"
            )
        require_percepts(grid, "a guided policy")
        if not self._observes_view and may_change_observations(self.env):
            raise ValueError(
                "a guided policy would not see what this environment's wrappers or observation_fn "
                "do to the observation; it reads only a 7×7 view, as obs_mode='local' gives it"
            )
        object.__setattr__(self, "env", self.env.with_options(autoreset=False))

    @property
    def observation_spec(self) -> Spec:
        return inputs_spec()

    def reset(self, key: Key, params: Params, **options: object) -> Stepped:
        return self._begun(
            EpisodicMemory.blank(), key, *self.env.reset_with(key, params, **options), params
        )

    def next_episode(self, key: Key, state: WrappedState, params: Params, when: Flag) -> Stepped:
        opened = self.env.next_episode(key, state.inner, params, when)
        return self._begun(state.own, key, *opened, params, when)

    def step(self, key: Key, state: WrappedState, action: jax.Array, params: Params) -> Stepped:
        inner, ts = self.env.step(key, state.inner, action, params)
        percept = self._percept(inner, ts, params)
        return _shown(state.own.chosen(action).moved(percept), percept, inner, ts)

    def inner_state(self, state: WrappedState, params: Params) -> object:
        return state.inner

    def _goal_prior(self, draw: jax.Array, lane: State) -> jax.Array:
        return stream.below(draw, GOAL_PRIORS)

    @property
    def _observes_view(self) -> bool:
        spec, side = self.env.observation_spec, 2 * VIEW_RADIUS + 1
        if not isinstance(spec, ArraySpec):
            return False
        return (spec.shape, spec.dtype) == ((side, side), np.uint8) and self.obs_mode == "local"

    def _percept(self, inner: object, ts: TimeStep, params: Params) -> TexturedPercept:
        """The view is the observation. A cell that it shows otherwise has no textures."""
        assert isinstance(self.unwrapped, Env)
        true = perceive(grid_state(inner), params, self.unwrapped)
        if not (self._observes_view and may_change_observations(self.env)):
            return true
        textures = jnp.where((ts.obs == true.view)[..., None], true.textures, 0)
        return true._replace(view=ts.obs, textures=textures)

    def _begun(
        self,
        memory: EpisodicMemory,
        key: Key,
        inner: object,
        ts: TimeStep,
        params: Params,
        when: Flag = True,
    ) -> Stepped:
        percept = self._percept(inner, ts, params)
        draw = stream.bits(stream.key_bits(key), _PRIOR_DRAW)
        memory = memory.begun(percept, self._goal_prior(draw, grid_state(inner)), when)
        return _shown(memory, percept, inner, ts)


@dataclasses.dataclass(frozen=True)
class Teacher(WithEpisodicMemory):
    """For training only: rewards for new blocks and, in a `privileged` gridworld, a teacher.

    The teacher pays for each action nearer to the goal, and puts the actions that would have been
    optimal in `info["optimal"]`. A share of the goal priors are told the truth.

    The outcomes that it reports have none of this help in them. Their return is the gridworld's
    own, and their weights undo the choice of worlds, starts and goal priors.
    """

    block_reward: float = 0.0
    nearer_reward: float = 0.0
    true_hunches: float = 0.0
    goal_points: tuple[int, ...] = ()  # of each world's goal, seen from its middle; -1 if there
    outcome_weights: tuple[float, ...] = (1.0,)  # of each world's episodes, or of all
    moves_starts: bool = False  # an episode counts only if it began at its world's own start

    def step(self, key: Key, state: WrappedState, action: jax.Array, params: Params) -> Stepped:
        grid, before = self.unwrapped, grid_state(state.inner)
        state, ts = super().step(key, state, action, params)
        reward = ts.reward + jnp.where(state.own.summary.stale == 0, self.block_reward, 0)
        weight = self._outcome_weight(state.own.summary, before, params)
        outcome = EpisodeOutcome.of(ts, ts.info["episode_return"], ts.info["steps"], weight)
        ts = ts._replace(info=ts.info | {OUTCOME: outcome})
        assert isinstance(grid, Env)
        if not grid.privileged:
            return state, ts._replace(reward=reward)
        was, now = (grid.distance_to_goal(s, params) for s in (before, grid_state(state.inner)))
        nearer = jnp.where((was >= 0) & (now >= 0), jnp.clip(was - now, -10, 10), 0)
        optimal = jnp.arange(ACTIONS) == grid.optimal_action(before, params)
        for turn, quarters in (TURN_LEFT, 3), (TURN_RIGHT, 1):
            heading = (before.heading + jnp.where(before.mirrored, -quarters, quarters)) & 3
            turned = grid.distance_to_goal(before._replace(pose=before.pose & ~3 | heading), params)
            optimal |= (jnp.arange(ACTIONS) == int(turn)) & (turned == was - 1)
        info = ts.info | {"optimal": optimal | (was <= 0)}
        return state, ts._replace(reward=reward + self.nearer_reward * nearer, info=info)

    def _goal_prior(self, draw: jax.Array, lane: State) -> jax.Array:
        guess = super()._goal_prior(draw, lane)
        if not self.true_hunches:
            return guess
        truth = look_up(np.array(self.goal_points, np.int32), lane.world)
        told = (stream.unit(stream.bits(draw, 0)) < self.true_hunches) & (truth >= 0)
        return jnp.where(told, truth, guess)

    def _outcome_weight(self, summary: EpisodeSummary, lane: State, params: Params) -> jax.Array:
        assert isinstance(self.unwrapped, Env)
        weight = look_up(np.array(self.outcome_weights, np.float32), lane.world)
        if self.moves_starts:
            own_start = jnp.stack(terrain_of(lane, params, self.unwrapped).start)
            weight = jnp.where((summary.start == own_start).all(), weight, 0)
        if not self.true_hunches:
            return weight
        truth = look_up(np.array(self.goal_points, np.int32), lane.world)
        untold = 1 - self.true_hunches
        if not untold:  # no episode has a wrong goal prior, to stand for those of `evaluate`
            return weight * float(max(self.goal_points) < 0)
        likelier = jnp.where(
            summary.goal_prior == truth, untold + GOAL_PRIORS * self.true_hunches, untold
        )
        return jnp.where(truth >= 0, weight / likelier, weight)


def _shown(
    memory: EpisodicMemory, percept: TexturedPercept, inner: object, ts: TimeStep
) -> Stepped:
    inputs = inputs_of(memory, percept)
    return WrappedState(inner, memory), ts._replace(obs=inputs, final_obs=inputs)
