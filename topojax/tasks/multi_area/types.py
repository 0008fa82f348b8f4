"""The state and parameters of lanes in a multi-area world."""

import dataclasses

import jax

from topojax.tasks.task import TaskState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MultiAreaState(TaskState):
    cell: jax.Array  # () int32: a row of `params.coords`
    earlier_steps: jax.Array  # () int32: of the lane's earlier trials

    @property
    def time(self) -> jax.Array:
        return self.earlier_steps + self.steps


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MultiAreaParams:
    """A world of N cells, as tables."""

    start: jax.Array  # () int32
    max_steps: jax.Array  # () int32
    coords: jax.Array  # (N, 3) int32: area, x, y
    next_cell: jax.Array  # (N, 5) int32; a refused move maps to its own cell
    descent: jax.Array  # (N, 5) float32: the altitude that the move loses
    has_object: jax.Array  # (N,) bool
    prob: jax.Array  # (N,) float32; like `reward` and `punish`, zero without an object
    reward: jax.Array  # (N,) float32
    punish: jax.Array  # (N,) float32
    altitude: jax.Array  # (N,) float32; for pictures
    blocked: jax.Array  # (N,) bool; for pictures
    largest: tuple[int, ...] = dataclasses.field(metadata={"static": True})  # of each coordinate
