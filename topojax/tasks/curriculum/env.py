"""TopoJAX/Curriculum-v0: a grid whose rules change with each lane's count of episodes."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core import stream
from topojax.core.environment import NO_LIMIT
from topojax.core.specs import ArraySpec
from topojax.core.types import Obs
from topojax.io.files import StrPath
from topojax.tasks.curriculum import viewer
from topojax.tasks.curriculum.reader import LAST_EPISODE, load_curriculum
from topojax.tasks.curriculum.types import Cell, Curriculum, CurriculumParams, CurriculumState
from topojax.tasks.task import Task, TaskOutcome

UP, RIGHT, DOWN, LEFT = range(4)
_GOAL_DRAW, _RESAMPLE_DRAW, _OBSTACLE_DRAW = range(3)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CurriculumGrid(Task[CurriculumState, CurriculumParams]):
    """A grid whose goal, obstacles and penalties change with each lane's count of episodes.

    Make it with `topojax.make("TopoJAX/Curriculum-v0")`.

    Attributes:
        grid_size: `(rows, columns)`.
        stage_names: the name of each stage, by its index.
        dynamic: whether obstacles are ever resampled.
        num_actions: 4: up, right, down and left.
    """

    grid_size: tuple[int, int]
    stage_names: tuple[str, ...]
    dynamic: bool
    _params_class = CurriculumParams

    @property
    def observation_spec(self) -> dict[str, ArraySpec]:
        """`agent` and `goal`, each `(2,)` int32 `(row, column)`, and `stage`, `()` int32."""
        rows, columns = self.grid_size
        cell = ArraySpec((2,), np.int32, 0, (rows - 1, columns - 1))
        stage = ArraySpec((), np.int32, 0, len(self.stage_names) - 1)
        return {"agent": cell, "goal": cell, "stage": stage}

    @property
    def action_spec(self) -> ArraySpec:
        """`()` int32: 0 up, 1 right, 2 down or 3 left."""
        return ArraySpec((), np.int32, UP, LEFT)

    def render_text(self, state: CurriculumState, params: CurriculumParams) -> str:
        """Write the grid as text, on the host.

        Args:
            state: the state of one lane.
            params: as `make` returned them.

        Returns:
            A line for each row, of `A` (agent), `G` (goal), `#` (obstacle) and `.`.
        """
        return viewer.write(state, self.grid_size)

    def render_rgb(self, state: CurriculumState, params: CurriculumParams) -> np.ndarray:
        """Draw the grid, on the host. The agent is blue, the goal green and obstacles dark.

        Args:
            state: the state of one lane.
            params: as `make` returned them.

        Returns:
            `(height, width, 3)` uint8.
        """
        return viewer.draw(state, self.grid_size)

    def _begin(
        self, noise: jax.Array, previous: CurriculumState | None, params: CurriculumParams
    ) -> CurriculumState:
        if previous is None:
            episode = jnp.asarray(params.first_episode)
        else:
            episode = jnp.minimum(previous.episode + 1, LAST_EPISODE)
        stage = jnp.sum(episode >= params.start_episode, dtype=jnp.int32) - 1
        goal = stream.below(stream.bits(noise, _GOAL_DRAW), params.num_goals[stage])
        return CurriculumState(
            agent=params.start,
            goal=params.goals[stage, goal],
            obstacles=params.obstacles[stage],
            stage=stage,
            stage_changed=jnp.bool_(False) if previous is None else stage != previous.stage,
            episode=episode,
        )

    def _transition(
        self, state: CurriculumState, action: jax.Array, noise: jax.Array, params: CurriculumParams
    ) -> TaskOutcome[CurriculumState]:
        target = self._neighbour(state.agent, action)
        collided = (state.obstacles == target).any()
        state = state.replace(agent=jnp.where(collided, state.agent, target))
        reached = state.agent == state.goal
        reward = (
            params.step_reward[state.stage]
            + jnp.where(collided, params.obstacle_reward[state.stage], 0)
            + jnp.where(reached, params.goal_reward[state.stage], 0)
        )
        if self.dynamic:
            chance = stream.unit(stream.bits(noise, _RESAMPLE_DRAW))
            continuing = ~reached & (state.steps < params.max_steps)
            resampled = continuing & (chance < params.resample_prob[state.stage])
            drawn = self._draw_obstacles(state, stream.bits(noise, _OBSTACLE_DRAW), params)
            state = state.replace(obstacles=jnp.where(resampled, drawn, state.obstacles))
        return TaskOutcome(state, reward, reached)

    def _neighbour(self, cell: jax.Array, action: jax.Array) -> jax.Array:
        rows, columns = self.grid_size
        row, column = cell // columns, cell % columns
        row = jnp.where(action == UP, row - 1, jnp.where(action == DOWN, row + 1, row))
        column = jnp.where(action == LEFT, column - 1, column + (action == RIGHT).astype(jnp.int32))
        return jnp.clip(row, 0, rows - 1) * columns + jnp.clip(column, 0, columns - 1)

    def _draw_obstacles(
        self, state: CurriculumState, noise: jax.Array, params: CurriculumParams
    ) -> jax.Array:
        """A uniform set of cells that avoids agent, start and goal, by Floyd's sampling."""
        cells = self.grid_size[0] * self.grid_size[1]
        at_start = state.agent == params.start
        agent = jnp.where(at_start, cells, state.agent)
        low = jnp.minimum(jnp.minimum(agent, state.goal), params.start)
        high = jnp.maximum(jnp.maximum(agent, state.goal), params.start)
        avoided = low, agent + state.goal + params.start - low - high, high

        count = params.num_obstacles[state.stage]
        slots = jnp.arange(state.obstacles.shape[0], dtype=jnp.int32)
        last = cells - 3 + at_start.astype(jnp.int32) - count + slots
        ranks = stream.below(stream.bits(noise + slots.astype(jnp.uint32), 0), last + 1)

        def settle(ranks: jax.Array, slot: jax.Array) -> tuple[jax.Array, None]:
            repeated = ((ranks == ranks[slot]) & (slots < slot)).any()
            return jnp.where(repeated & (slots == slot), last, ranks), None

        drawn, _ = jax.lax.scan(settle, ranks, slots[1:], unroll=len(slots) <= 8)
        for cell in avoided:
            drawn += (drawn >= cell).astype(jnp.int32)
        return jnp.where(slots < count, drawn, -1)

    def _row_column(self, cell: jax.Array) -> jax.Array:
        columns = self.grid_size[1]
        return jnp.stack([cell // columns, jnp.where(cell < 0, -1, cell % columns)], axis=-1)

    def _observe(self, state: CurriculumState, params: CurriculumParams) -> Obs:
        return {
            "agent": self._row_column(state.agent),
            "goal": self._row_column(state.goal),
            "stage": state.stage,
        }

    def _describe(self, state: CurriculumState, params: CurriculumParams) -> dict[str, jax.Array]:
        return {
            "goal_reached": state.agent == state.goal,
            "episode_index": state.episode,
            "stage": state.stage,
            "stage_changed": state.stage_changed,
            "goal": self._row_column(state.goal),
            "obstacles": self._row_column(state.obstacles),
        }

    def _serves(self, params: CurriculumParams) -> bool:
        return (
            params.grid_size == self.grid_size
            and params.start_episode.shape == (len(self.stage_names),)
            and params.dynamic <= self.dynamic
        )


def make(
    *,
    curriculum: Curriculum | StrPath | Mapping[str, object] | None = None,
    stage: int | str | None = None,
    first_episode: int = 0,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[CurriculumGrid, CurriculumParams]:
    """What `topojax.make("TopoJAX/Curriculum-v0")` calls. See docs/tasks/curriculum.md."""
    plan = curriculum if isinstance(curriculum, Curriculum) else load_curriculum(curriculum)
    names = tuple(each.name for each in plan.stages)
    if isinstance(stage, str):
        stage = names.index(checks.choice("stage", stage, names))
    elif stage is not None:
        stage = checks.integer("stage", stage, 0, len(names) - 1)
    if max_steps is not None:
        max_steps = checks.integer("max_steps", max_steps, 1, NO_LIMIT)
        plan = dataclasses.replace(plan, max_steps=max_steps)
    params = _compile(plan, stage, checks.integer("first_episode", first_episode, 0, LAST_EPISODE))
    env = CurriculumGrid(
        grid_size=plan.grid_size, stage_names=names, dynamic=params.dynamic, autoreset=autoreset
    )
    return env, params


def _compile(plan: Curriculum, pinned: int | None, first_episode: int) -> CurriculumParams:
    rows, columns = plan.grid_size
    stages = plan.stages

    def flat(cell: Cell) -> int:
        return cell[0] * columns + cell[1]

    def column(field: str, dtype: type) -> jax.Array:
        return jnp.asarray(np.array([getattr(stage, field) for stage in stages], dtype))

    counts = np.array([len(stage.obstacles) for stage in stages], np.int32)
    obstacles = np.full((len(stages), int(counts.max(initial=1))), -1, np.int32)
    goals = np.zeros((len(stages), rows * columns), np.int32)
    num_goals = np.zeros(len(stages), np.int32)
    for index, stage in enumerate(stages):
        blocked = [flat(cell) for cell in stage.obstacles]
        free = np.delete(np.arange(rows * columns), [flat(plan.start), *blocked])
        choices = free if stage.goal is None else np.array([flat(stage.goal)])
        obstacles[index, : len(blocked)] = blocked
        goals[index, : len(choices)] = choices
        num_goals[index] = len(choices)

    starts, played = column("start_episode", np.int32), stages
    if pinned is not None:
        # The counter stops short of NO_LIMIT, so the later stages never begin.
        starts = jnp.asarray(np.where(np.arange(len(stages)) <= pinned, 0, NO_LIMIT), jnp.int32)
        played = (stages[pinned],)
    return CurriculumParams(
        start=jnp.int32(flat(plan.start)),
        max_steps=jnp.int32(plan.max_steps),
        first_episode=jnp.int32(first_episode),
        start_episode=starts,
        goals=jnp.asarray(goals),
        num_goals=jnp.asarray(num_goals),
        obstacles=jnp.asarray(obstacles),
        num_obstacles=jnp.asarray(counts),
        resample_prob=column("resample_prob", np.float32),
        step_reward=column("step_reward", np.float32),
        obstacle_reward=column("obstacle_reward", np.float32),
        goal_reward=column("goal_reward", np.float32),
        grid_size=plan.grid_size,
        dynamic=any(stage.resample_prob > 0 and stage.obstacles for stage in played),
    )
