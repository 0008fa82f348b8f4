"""A curriculum as it is read, and the state and parameters of its lanes."""

import dataclasses

import jax

from topojax.tasks.task import TaskState

Cell = tuple[int, int]  # (row, column)


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    start_episode: int
    goal: Cell | None  # None: drawn for each episode
    obstacles: tuple[Cell, ...]
    resample_prob: float
    step_reward: float
    obstacle_reward: float
    goal_reward: float


@dataclasses.dataclass(frozen=True)
class Curriculum:
    grid_size: tuple[int, int]  # (rows, columns)
    start: Cell
    max_steps: int
    stages: tuple[Stage, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CurriculumState(TaskState):
    """Cells are row * columns + column here; observations and `info` give (row, column)."""

    agent: jax.Array  # () int32
    goal: jax.Array  # () int32
    obstacles: jax.Array  # (K,) int32, padded with -1
    stage: jax.Array  # () int32
    stage_changed: jax.Array  # () bool: the lane's previous episode had another stage
    episode: jax.Array  # () int32: counts from 0 over the lane's life


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CurriculumParams:
    """S stages of at most K obstacles."""

    start: jax.Array  # () int32
    max_steps: jax.Array  # () int32
    first_episode: jax.Array  # () int32: a new lane's counter
    start_episode: jax.Array  # (S,) int32, never decreasing
    goals: jax.Array  # (S, cells) int32: the cells that a goal is drawn from, then padding
    num_goals: jax.Array  # (S,) int32
    obstacles: jax.Array  # (S, K) int32, padded with -1
    num_obstacles: jax.Array  # (S,) int32
    resample_prob: jax.Array  # (S,) float32
    step_reward: jax.Array  # (S,) float32
    obstacle_reward: jax.Array  # (S,) float32
    goal_reward: jax.Array  # (S,) float32
    grid_size: tuple[int, int] = dataclasses.field(metadata={"static": True})
    dynamic: bool = dataclasses.field(metadata={"static": True})
