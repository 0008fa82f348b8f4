"""The pure interface of one lane of a gridworld."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.routes import ACTION_BITS
from topojax.core import stream
from topojax.core.arrays import add_exactly, finished_first, select, stored_together
from topojax.core.endings import auto_reset
from topojax.core.environment import Environment
from topojax.core.inputs import is_traced, read_index
from topojax.core.specs import ArraySpec, Spec
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Info, Int, Key, TreeT
from topojax.env.actions import FORWARD
from topojax.env.entering import draw_world, enter_level, enter_next, enter_world, spread_worlds
from topojax.env.episodes import Opening, begin, blank_state, draw_heading, read_start
from topojax.env.observations import observation_spec, observe
from topojax.env.params import Params, in_range
from topojax.env.pictures import scene_of
from topojax.env.rewards import as_float32
from topojax.env.rules import Rules, headings, require_served, terrain_of
from topojax.env.state import Position, State
from topojax.env.terrain import present
from topojax.env.transition import draw_noise, transition
from topojax.levels.level import Level
from topojax.levels.spec import LevelSpec
from topojax.levels.tables import longest_horizon
from topojax.paint.text import write

BROKEN = "broken_level"  # in `info`, where a function of the user's makes the levels
BROKEN_CAUSE = (
    "your sampler's function gives levels that are broken or have no route to their goal; outside "
    "jit, levels.sampler(function)(key) raises the cause for such a key"
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Env(Rules, Environment[State, Params]):
    """A gridworld: frozen, hashable and free of arrays. Get one from `make`.

    Its methods are pure functions of one lane. Its fields are the options of `make` that decide
    which code is compiled.
    """

    @property
    def observation_spec(self) -> Spec:
        """The shape, dtype and bounds of an observation: an `ArraySpec`, or a dict of them."""
        if self.observed is None:
            return observation_spec(self)
        return jax.tree.unflatten(self.observed[1], self.observed[0])  # type: ignore[arg-type]

    @property
    def action_spec(self) -> ArraySpec:
        """One int32: of 3 choices when egocentric, and of 4 when four-way."""
        return ArraySpec((), np.int32, 0, 2 if self.actions == "egocentric" else 3)

    def reset(
        self,
        key: Key,
        params: Params,
        *,
        world: Int | None = None,
        heading: Int | None = None,
        level: Level | None = None,
    ) -> tuple[State, TimeStep]:
        """Begin a lane's first episode.

        A traced `world` or `heading` out of range is drawn instead. In a traced `level` that is not
        valid, the episode is truncated at its first step. Both set `invalid_input`.

        Args:
            key: seeds the lane's random stream, from which this and all later episodes are drawn.
            params: as `make` returned them.
            world: `()` int32: the index of a world in the bank. It is drawn if left out.
            heading: `()` int32: 0 up, 1 right, 2 down or 3 left. It is drawn if left out.
            level: for an environment made from a sampler, the level to play in place of a new one.

        Returns:
            The state, and a `TimeStep` with the first observation and zero reward.
        """
        require_served(self, params)
        state = blank_state(*stream.seed_stream(key))
        opening, valid = _with_heading(state, heading)
        if params.sampler is not None:
            if world is not None:
                raise ValueError("this environment samples levels; pass level=, not world=")
            state, playable = enter_level(state, level, params, self)
            valid &= playable
        elif level is not None:
            raise ValueError("level= needs an environment made from a sampler of topojax.levels")
        else:
            drawn, exists = draw_world(state, params)
            if world is None:
                world = drawn
            else:
                world, exists = read_index("world", world, params.num_worlds)
            state = enter_world(state, jnp.where(exists, world, drawn), params)
            valid &= exists
        state, allowed = begin(state, opening, params, self, forget=True)
        return state, self._first_step(state, params, valid & allowed & in_range(params))

    def restart(
        self,
        key: Key,
        state: State,
        params: Params,
        *,
        start: Position | None = None,
        heading: Int | None = None,
    ) -> tuple[State, TimeStep]:
        """Begin a new episode in the lane's present world, keeping its lifetime visits.

        With a traced `start` off the free cells, or `heading` out of range, the lane stays as it
        is and `invalid_input` is set.

        Args:
            key: seeds the lane's random stream anew.
            state: the lane's state.
            params: as `make` returned them.
            start: `(x, y)` int32: a free cell to begin on. The usual start if left out.
            heading: `()` int32: 0 up, 1 right, 2 down or 3 left. It is drawn if left out.

        Returns:
            The new state, and a `TimeStep` with the first observation and zero reward.
        """
        self._require_own(state, params)
        position, stride = stream.seed_stream(key)
        reseeded = state._replace(stream=position, stride=stride)
        opening, valid = _with_heading(reseeded, heading)
        if start is not None:
            place, free = read_start(start, terrain_of(state, params, self))
            opening, valid = opening._replace(start=place), valid & free
        state, allowed = begin(select(valid, reseeded, state), opening, params, self, False, valid)
        valid &= allowed & terrain_of(state, params, self).playable
        return state, self._first_step(state, params, valid)

    def next_episode(
        self, key: Key, state: State, params: Params, when: Flag
    ) -> tuple[State, TimeStep]:
        sample = self.next_world == "sample"
        valid: Flag = True
        if sample:
            state, valid = enter_next(state, params, self, when)
        state, allowed = begin(state, Opening(), params, self, forget=sample, when=when)
        return state, self._first_step(state, params, valid & allowed)

    def step(self, key: Key, state: State, action: Int, params: Params) -> tuple[State, TimeStep]:
        """Take one action.

        A traced one out of range moves only the clock, and sets `invalid_input`.

        Args:
            key: matters only to slips, clowns and your own mechanics.
            state: the lane's state.
            action: `()` integer, below `num_actions`.
            params: as `make` returned them.

        Returns:
            The next state, after any auto-reset, and the `TimeStep` of this step.
        """
        self._require_own(state, params)
        action, valid = read_index("action", action, self.num_actions)
        before, live = state, True if state.ending is None else ~state.ending[:2].any()
        valid &= terrain_of(state, params, self).playable
        noise = draw_noise(key, state, params, self)
        state, outcome = transition(state, action, noise, params, self, valid & live)
        valid = valid if outcome.valid is True else valid & outcome.valid
        reward = as_float32(outcome.earned, state.steps, terrain_of(state, params, self).horizon)
        terminated, truncated, at_goal = outcome.terminated, outcome.truncated, outcome.at_goal
        if before.ending is not None:  # an ended lane stays as it is
            ending = jnp.where(live, jnp.stack([terminated, truncated, at_goal]), before.ending)
            state = state._replace(steps=jnp.where(live, state.steps, before.steps), ending=ending)
            reward, (terminated, truncated, at_goal) = jnp.where(live, reward, 0), ending
        if state.goal_visited is not None:
            state = state._replace(goal_visited=state.goal_visited | at_goal)
        state, valid = _with_reward(state, reward, live), valid & in_range(params)
        obs, info = observe(state, params, self), self._info(state, params, at_goal, valid)
        ts = TimeStep(obs, reward, terminated, truncated, obs, info)
        if self.autoreset:
            if params.sampler is not None and self.next_world == "sample":
                state, ts = finished_first((state, ts))
            state, ts = auto_reset(self, key, state, ts, params, observes_all=True)
        return stored_together(state, before, state.pose), ts

    def visited(self, state: State, params: Params) -> jax.Array:
        """The cells stood on in the episode or in the lifetime, as the option `track` says.

        Args:
            state: the lane's state.
            params: as `make` returned them.

        Returns:
            `(H, W)` bool, over the largest size of the bank and anchored top left.
        """
        if state.visits is None:
            raise ValueError("this env keeps no visits; make it with track='episode' or 'lifetime'")
        return state.visits.tracked.mask(terrain_of(state, params, self).geometry, params.extent)

    def distance_to_goal(self, state: State, params: Params) -> jax.Array:
        """The fewest actions from here to the goal. It needs `make(..., privileged=True)`.

        Routes keep off hazards and off every cell that is or can become ice. They count every bump
        door as untouched, and know nothing of slips or of your own mechanics.

        Args:
            state: the lane's state.
            params: as `make` returned them.

        Returns:
            `()` int32; -1 if there is no route.
        """
        return self._route(state, params) >> ACTION_BITS

    def optimal_action(self, state: State, params: Params) -> jax.Array:
        """The first action of a shortest route to the goal, as `distance_to_goal` counts them.

        Args:
            state: the lane's state.
            params: as `make` returned them.

        Returns:
            `()` int32. It is a valid action also at the goal, and where there is no route.
        """
        action = self._route(state, params) & (1 << ACTION_BITS) - 1
        return jnp.where(state.mirrored & (action != int(FORWARD)), action ^ 1, action)

    def step_limit(self, params: Params) -> int | None:
        if params.max_steps is not None:
            return int(params.max_steps)
        if params.tables is None:
            return longest_horizon(present(params.sampler).spec)
        tables = jax.tree.leaves((params.tables.horizon, params.tables.start_horizons))
        return max(int(np.asarray(table).max()) for table in tables)

    def evaluation_options(self, key: Key, params: Params, episodes: int) -> dict[str, jax.Array]:
        return {} if params.tables is None else {"world": spread_worlds(key, params, episodes)}

    def render_rgb(
        self, state: State, params: Params, *, reveal_hidden: bool = False, tile: int | None = None
    ) -> np.ndarray:
        """Draw one lane's world, on the host. What the agent cannot see is dimmed.

        Args:
            state: the state of one lane, outside `jit`.
            params: as `make` returned them.
            reveal_hidden: dim nothing, and mark the bump doors that are still shut.
            tile: the pixels to a cell. By default the picture is about 640 across.

        Returns:
            `(h * tile, w * tile, 3)` uint8.
        """
        from topojax.paint.picture import paint

        self._require_own(state, params)
        return paint(scene_of(state, params, self, reveal_hidden), tile)

    def render_text(self, state: State, params: Params, *, reveal_hidden: bool = False) -> str:
        """Write one lane's world in the glyphs of a text map.

        Args:
            state: the state of one lane, outside `jit`.
            params: as `make` returned them.
            reveal_hidden: show a shut bump door as the digit of its tries.

        Returns:
            A line for each row.
        """
        self._require_own(state, params)
        return write(scene_of(state, params, self, reveal_hidden))

    def _route(self, state: State, params: Params) -> jax.Array:
        if not self.privileged:
            raise ValueError("this env knows no routes; make it with privileged=True")
        self._require_own(state, params)
        return terrain_of(state, params, self).route(*state.xy, state.heading, headings(self))

    def _require_own(self, state: State, params: Params) -> None:
        require_served(self, params)
        if not isinstance(state, State) or (state.level is None) != (params.sampler is None):
            raise ValueError(f"expected a state that this env returned, got {state!r:.60}")
        if state.level is not None and (spec := present(params.sampler).spec) != LevelSpec.of(
            state.level, spec.hazards
        ):
            raise ValueError(
                "this state's level is of another size than the sampler's, or has other fields; "
                "reset it"
            )
        if params.tables is not None and not is_traced((state.bank, params.tables.tag)):
            tag = np.asarray(state.bank)  # 0 in a lane from an old checkpoint
            if np.any((tag != np.asarray(params.tables.tag)) & (tag != 0)):
                raise ValueError("this state is of another bank than these params; reset the lane")

    def _freeze_ended(self, state: TreeT, ts: TimeStep) -> TreeT:
        def frozen(lane: object) -> object:
            if not isinstance(lane, State) or lane.ending is None:
                return lane
            flags = jnp.stack([ts.terminated, ts.truncated, lane.ending[2]])
            return lane._replace(ending=jnp.where(ts.done, flags, lane.ending))

        return jax.tree.map(frozen, state, is_leaf=lambda part: isinstance(part, State))

    def _first_step(self, state: State, params: Params, valid: Flag) -> TimeStep:
        info = self._info(state, params, jnp.bool_(False), valid)
        return TimeStep.of(observe(state, params, self), info=info)

    def _info(self, state: State, params: Params, at_goal: jax.Array, valid: Flag) -> Info:
        info: Info = {
            "goal_reached": at_goal,
            "steps": state.steps,
            "episode_return": state.episode_return,
            "invalid_input": jnp.logical_not(valid),
        }
        if params.sampler is not None and params.sampler._functions:
            info[BROKEN] = ~present(state.level_tables).playable
        if state.goal_visited is not None:
            info["goal_visited"] = state.goal_visited
        if state.visits is not None:
            terrain = terrain_of(state, params, self)
            info |= state.visits.info(terrain.geometry, terrain.free_cells)
        return info | {"final_state": state} if self.final_state else info


def _with_heading(state: State, heading: Int | None) -> tuple[Opening, Flag]:
    if heading is None:
        return Opening(), True
    heading, valid = read_index("heading", heading, 4)
    return Opening(jnp.where(valid, heading, draw_heading(state))), valid


def _with_reward(state: State, reward: jax.Array, live: Flag) -> State:
    if state.return_error is None:
        return state._replace(episode_return=state.episode_return + reward)
    so_far = state.episode_return, state.return_error
    total, error = select(live, add_exactly(*so_far, reward), so_far)
    return state._replace(episode_return=total, return_error=error)
