"""The state and parameters of the point mass."""

import dataclasses
from typing import NamedTuple, Protocol, TypeVar

import jax

from topojax.tasks.task import TaskParams, TaskState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PointMassState(TaskState):
    """The state of one lane.

    Attributes:
        position: `(2,)` float32: x, then y, which runs down.
    """

    position: jax.Array


class PointMassParams(NamedTuple):
    """The arrays that all lanes share.

    Attributes:
        max_step: `()` float32: the longest move along one axis.
        goal: `(2,)` float32: the point that the reward measures from.
        max_steps: `()` int32: the length of an episode.
        sigma: `()` float32: the dot's width.
    """

    max_step: jax.Array
    goal: jax.Array
    max_steps: jax.Array
    sigma: jax.Array


class PlaneParams(TaskParams, Protocol):
    """The part of their params that the point mass and the macaw share."""

    @property
    def max_step(self) -> jax.Array:
        """`()` float32: the longest move along one axis."""

    @property
    def goal(self) -> jax.Array:
        """`(2,)` float32: the point that the reward measures from."""


BodyT = TypeVar("BodyT", bound=PointMassState)
PlaneParamsT = TypeVar("PlaneParamsT", bound=PlaneParams)
