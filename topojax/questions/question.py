"""What every question shares: the gridworld's walk, a marker, and an answer that ends it."""

import abc
import dataclasses
import functools
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.arrays import after, finished_first, select
from topojax.core.endings import auto_reset
from topojax.core.environment import NO_LIMIT, Environment
from topojax.core.inputs import read_index
from topojax.core.specs import ArraySpec
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Int, Key, TreeT
from topojax.core.wrapper import WrappedState
from topojax.env.environment import Env
from topojax.env.factory import compile_env
from topojax.env.observations import view
from topojax.env.options import MAX_VIEW_RADIUS, Options
from topojax.env.params import Params, in_range, require_params
from topojax.env.pictures import scene_of
from topojax.env.pixels import picture_of_view
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.env.transition import draw_noise, transition
from topojax.levels.obstacles import MAX_SIDE
from topojax.levels.samplers import Sampler
from topojax.paint.scene import Scene
from topojax.paint.text import with_seams, write
from topojax.questions.actions import FIRST_ANSWER, PUT_MARKER
from topojax.questions.marker import MIRRORED_MARKER, NO_MARKER, TILES, marks_of, with_marker
from topojax.questions.solver import Solver

_UNKNOWN = -1


class Progress(NamedTuple):
    """What a lane holds beside its gridworld's state."""

    marker: jax.Array  # () int32: the pose in which it was put down, or `NO_MARKER`
    answer: jax.Array  # () int32: the one given, or -1


QuestionState: TypeAlias = WrappedState[State, Progress]
QuestionT = TypeVar("QuestionT", bound="Question")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Question(Environment[QuestionState, Params]):
    """The base of the environments that ask about their level. Get one from `topojax.make`.

    Actions 0 to 2 move as in a gridworld, `PUT_MARKER` puts down the marker, and `FIRST_ANSWER + k`
    gives answer k and ends the episode. The right answer pays 1. Every episode has a new level.
    A state has the attributes of a gridworld's, such as `level`, `position` and `steps`.

    Attributes:
        size: the longest that a side of a level can be.
        view_radius: a radius r gives a view of 2r + 1 cells square.
        autoreset: False leaves an ended lane as it is.
    """

    size: int
    view_radius: int
    autoreset: bool = True

    def __post_init__(self) -> None:
        most = min(MAX_VIEW_RADIUS, (MAX_SIDE - 1) // 2)
        vars(self).update(
            size=checks.integer("size", self.size, 5, MAX_SIDE),
            view_radius=checks.integer("view_radius", self.view_radius, 1, most),
            autoreset=checks.flag("autoreset", self.autoreset),
        )

    @property
    @abc.abstractmethod
    def question(self) -> str:
        """The task in words, with what the answers mean."""

    @property
    @abc.abstractmethod
    def answers(self) -> tuple[str, ...]:
        """The name of each answer, in order."""

    @property
    @abc.abstractmethod
    def sampler(self) -> Sampler:
        """The function from a key to one of its levels."""

    @property
    @abc.abstractmethod
    def min_steps(self) -> int:
        """The steps within which the solver answers. The default horizon is twice as long."""

    @abc.abstractmethod
    def truth(self, state: QuestionState) -> jax.Array:
        """Read the right answer from a lane's level.

        Args:
            state: the lane's state.

        Returns:
            `()` int32: its index in `answers`.
        """

    @abc.abstractmethod
    def solver(self) -> Solver:
        """Make a scripted agent that answers from observations alone.

        Returns:
            A `Solver` for this environment's options.
        """

    @property
    def observation_spec(self) -> ArraySpec:
        """The view, `(2r + 1, 2r + 1)` uint8: a gridworld's codes, and the two of the marker."""
        return ArraySpec((2 * self.view_radius + 1,) * 2, np.uint8, 0, MIRRORED_MARKER)

    @property
    def action_spec(self) -> ArraySpec:
        """One int32: a move, the marker, or an answer."""
        return ArraySpec((), np.int32, 0, FIRST_ANSWER + len(self.answers) - 1)

    def reset(self, key: Key, params: Params) -> tuple[QuestionState, TimeStep]:
        self._require_own(params)
        lane, first = self._grid.reset(key, params)
        state = WrappedState(lane, _no_progress())
        return state, self._time_step(state, params, ~first.info["invalid_input"])

    def next_episode(
        self, key: Key, state: QuestionState, params: Params, when: Flag
    ) -> tuple[QuestionState, TimeStep]:
        lane, first = self._grid.next_episode(key, state.inner, params, when)
        state = WrappedState(lane, select(when, _no_progress(), state.own))
        return state, self._time_step(state, params, ~first.info["invalid_input"])

    def step(
        self, key: Key, state: QuestionState, action: Int, params: Params
    ) -> tuple[QuestionState, TimeStep]:
        """Move, put down the marker, or answer.

        A traced action out of range moves only the clock, and sets `invalid_input`.

        Args:
            key: a PRNG key. Nothing depends on it: levels follow from the key of `reset`.
            state: the lane's state.
            action: `()` integer, below `num_actions`.
            params: as `make` returned them.

        Returns:
            The next state, after any auto-reset, and the `TimeStep` of this step.
        """
        self._require_own(params)
        if not (isinstance(state, WrappedState) and isinstance(state.own, Progress)):
            raise ValueError(f"expected a state that this env returned, got {state!r:.60}")
        action, valid = read_index("action", action, self.num_actions)
        (before, progress), grid = state, self._grid
        live = True if before.ending is None else ~before.ending[:2].any()
        acts, noise = valid & live, draw_noise(key, before, params, grid)
        moves, answers = acts & (action < PUT_MARKER), acts & (action >= FIRST_ANSWER)

        lane, outcome = transition(before, action, noise, params, grid, moves)
        marker = jnp.where(acts & (action == PUT_MARKER), lane.pose, progress.marker)
        answer = jnp.where(answers, action - FIRST_ANSWER, progress.answer)
        right = answers & (answer == self.truth(state))
        # The walk reads the level before a new one overwrites it, so that it need not be copied.
        late = after(lane.pose, outcome.truncated.astype(jnp.int32)) != 0
        ending = answers, late & ~answers, right
        reward = right.astype(jnp.float32)
        lane = lane._replace(episode_return=lane.episode_return + reward)
        if before.ending is not None:  # an ended lane stays as it is
            flags = jnp.where(live, jnp.stack(ending), before.ending)
            lane = lane._replace(steps=jnp.where(live, lane.steps, before.steps), ending=flags)
            ending = flags[0], flags[1], flags[2]

        state = WrappedState(lane, Progress(marker, answer))
        ts = self._time_step(state, params, valid & in_range(params), reward, *ending)
        if not self.autoreset:
            return state, ts
        state, ts = finished_first((state, ts))
        return auto_reset(self, key, state, ts, params, observes_all=True)

    def step_limit(self, params: Params) -> int:
        return int(present(params.max_steps))

    def render_rgb(
        self,
        state: QuestionState,
        params: Params,
        *,
        reveal_hidden: bool = False,
        tile: int | None = None,
    ) -> np.ndarray:
        """Draw one lane's whole level, with its seams and the marker. It gives the answer away.

        Args:
            state: the state of one lane, outside `jit`.
            params: as `make` returned them.
            reveal_hidden: do not dim what the agent cannot see.
            tile: the pixels to a cell; 32 at most by default.

        Returns:
            `(size * tile, size * tile, 3)` uint8. A smaller level is at the top left, on white.
        """
        from topojax.paint.picture import default_tile, paint

        scene = self._scene(state, params, reveal_hidden)
        if tile is None:
            tile = default_tile(dataclasses.replace(scene.surface, width=self.size))
        picture = paint(scene, tile)
        spare = [(0, self.size * tile - length) for length in picture.shape[:2]]
        return np.pad(picture, [*spare, (0, 0)], constant_values=255)

    def render_text(
        self, state: QuestionState, params: Params, *, reveal_hidden: bool = False
    ) -> str:
        """Write one lane's whole level. The marker is `p`, or `q` if it is mirrored.

        Args:
            state: the state of one lane, outside `jit`.
            params: as `make` returned them.
            reveal_hidden: frame the level with arrows that show how its edges are glued.

        Returns:
            A line for each row.
        """
        scene = self._scene(state, params, reveal_hidden)
        return with_seams(write(scene), scene.surface) if reveal_hidden else write(scene)

    def render_view(self, obs: jax.typing.ArrayLike, *, tile: int | None = None) -> np.ndarray:
        """Draw an observation, and so nothing that the agent does not know. It faces up.

        Args:
            obs: `(n, n)` uint8: one lane's view.
            tile: the pixels to a cell. By default the picture is about 448 across.

        Returns:
            `(n * tile, n * tile, 3)` uint8.
        """
        side = 2 * self.view_radius + 1
        if not self.observation_spec.contains(obs):
            raise ValueError(f"expected one view, uint8[{side}, {side}], got {obs!r:.60}")
        tile = tile if tile is None else checks.integer("tile", tile, 1, 256)
        return picture_of_view(np.asarray(obs), TILES.values(), tile)

    @functools.cached_property
    def _grid(self) -> Env:
        return self._compiled(None)[0]

    def _compiled(self, max_steps: int | None) -> tuple[Env, Params]:
        options = Options(
            view_radius=self.view_radius,
            autoreset=self.autoreset,
            goal=False,
            reward_mode="none",
            max_steps=max_steps,
        )
        return compile_env(self.sampler, options)

    def _require_own(self, params: Params) -> None:
        require_params(params)
        if params.sampler != self.sampler or params.max_steps is None:
            raise ValueError(
                f"these params are not of this {type(self).__name__}, which needs its own sampler "
                "and a max_steps; use the params that make returned with it"
            )

    def _freeze_ended(self, state: TreeT, ts: TimeStep) -> TreeT:
        return self._grid._freeze_ended(state, ts)

    def _time_step(
        self,
        state: QuestionState,
        params: Params,
        valid: jax.Array,
        reward: jax.Array | float = 0.0,
        terminated: Flag = False,
        truncated: Flag = False,
        right: Flag = False,
    ) -> TimeStep:
        lane, (marker, answer) = state
        obs = with_marker(view(lane, params, self._grid), marker, lane)
        info = {
            "goal_reached": jnp.asarray(right),
            "steps": lane.steps,
            "episode_return": lane.episode_return,
            "invalid_input": ~valid,
            "answer": answer,
            "truth": jnp.where(terminated | truncated, self.truth(state), _UNKNOWN),
        }
        return TimeStep.of(obs, reward, terminated, truncated, info)

    def _scene(self, state: QuestionState, params: Params, reveal_hidden: bool) -> Scene:
        self._require_own(params)
        scene = scene_of(state.inner, params, self._grid, reveal_hidden)
        marks = marks_of(int(state.own.marker), bool(state.inner.mirrored))
        return dataclasses.replace(scene, marks=marks)


def with_params(env: QuestionT, max_steps: int | None) -> tuple[QuestionT, Params]:
    """`env`, and its params. The horizon is twice `min_steps` by default."""
    steps = 2 * env.min_steps if max_steps is None else max_steps
    steps = checks.integer("max_steps", steps, 1, NO_LIMIT)
    return env, jax.device_put(env._compiled(steps)[1])


def _no_progress() -> Progress:
    return Progress(jnp.int32(NO_MARKER), jnp.int32(_UNKNOWN))
