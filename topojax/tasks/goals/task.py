"""The base of the environments in which continuous actions lead to a goal."""

import abc
import dataclasses
from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax import checks
from topojax.core.environment import NO_LIMIT
from topojax.core.inputs import read_floats, real
from topojax.core.specs import ArraySpec
from topojax.tasks.task import ParamsT, StateT, Task

MAX_SIZE = 2048
PICTURE_SIZE = 256  # of `render_rgb`


@dataclasses.dataclass(frozen=True, kw_only=True)
class GoalTask(Task[StateT, ParamsT]):
    """An environment whose task is to bring one point near a goal.

    Data sets and reports describe a lane by its coordinates: `state_dim` numbers, such as the
    `(x, y)` of a point mass.

    Attributes:
        size: the side of an image, in pixels.
        observation: `"rgb"` or `"state"`.
        radius: success needs a distance of at most this.
        state_dim: how many coordinates describe a lane.
        action_dim: how many numbers an action has. Each is clipped to [−1, 1].
    """

    size: int
    observation: str
    state_dim: ClassVar[int]
    action_dim: ClassVar[int]
    _goal_dim: ClassVar[int]

    if TYPE_CHECKING:  # a subclass may give it as a property or a constant

        @property
        def radius(self) -> float: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(
            size=checks.integer("size", self.size, 1, MAX_SIZE),
            observation=checks.choice("observation", self.observation, ("rgb", "state")),
        )

    @property
    def observation_spec(self) -> ArraySpec:
        """A float32 image `(3, size, size)` in [0, 1], or a float32 vector for `"state"`."""
        if self.observation == "rgb":
            return ArraySpec((3, self.size, self.size), np.float32, 0.0, 1.0)
        return self._state_spec()

    @property
    def action_spec(self) -> ArraySpec:
        """`(action_dim,)` float32 in [−1, 1]."""
        return ArraySpec((self.action_dim,), np.float32, -1.0, 1.0)

    def distance(self, states: npt.ArrayLike | StateT, goal: npt.ArrayLike) -> jax.Array:
        """Measure how far states are from their goals, as the reward does.

        Args:
            states: `(B, ..., state_dim)` coordinates, or the state of one or more lanes.
            goal: one goal for all, or `(B, ...)` with one goal for each lane.

        Returns:
            `(B, ...)` float32 distances.
        """
        coordinates = self._read_states(states)
        goals = read_floats("goal", goal, (..., self._goal_dim))
        lanes = goals.shape[:-1]
        if goals.ndim > coordinates.ndim or coordinates.shape[: len(lanes)] != lanes:
            raise ValueError(
                f"goal must have shape ({self._goal_dim},) or one row a lane, got {goals.shape} "
                f"for states of shape {coordinates.shape}"
            )
        points = self._scored_point(coordinates)
        goals = goals.reshape(*lanes, *[1] * (points.ndim - goals.ndim), self._goal_dim)
        squares = [(points[..., axis] - goals[..., axis]) ** 2 for axis in range(points.shape[-1])]
        return jnp.sqrt(sum(squares[1:], squares[0]))

    def success(self, states: npt.ArrayLike | StateT, goal: npt.ArrayLike) -> jax.Array:
        """Tell which states have reached their goals.

        Args:
            states: `(B, ..., state_dim)` coordinates, or the state of one or more lanes.
            goal: one goal for all, or `(B, ...)` with one goal for each lane.

        Returns:
            `(B, ...)` bool.
        """
        return self.distance(states, goal) <= self.radius

    @abc.abstractmethod
    def _observe(self, state: StateT, params: ParamsT) -> jax.Array: ...

    @abc.abstractmethod
    def _state_spec(self) -> ArraySpec:
        """The spec of the `"state"` observation."""

    @abc.abstractmethod
    def _move(self, state: StateT, action: jax.Array, params: ParamsT) -> StateT:
        """What an action does to one lane, without its clock, reward or ending."""

    @abc.abstractmethod
    def _read_states(self, states: object) -> jax.Array:
        """(..., state_dim): the coordinates of the state of lanes, or given ones, checked."""

    @abc.abstractmethod
    def _read_lanes(self, start: object, goal: jax.Array | None, params: ParamsT) -> StateT:
        """The state of B lanes, from what a user gave as their start, and maybe their goals."""

    @abc.abstractmethod
    def _scored_point(self, coordinates: jax.Array) -> jax.Array:
        """(..., k): the point that is compared with the first k numbers of the goal."""


def positive(name: str, value: object) -> jax.Array:
    """() float32: an option that must be a positive number."""
    return jnp.float32(real(name, value, positive=True))


def episode_length(max_episode_steps: object, max_steps: object) -> jax.Array:
    """() int32. `max_steps` is the project's name for the limit, and wins over torch-world's."""
    limit = checks.integer("max_episode_steps", max_episode_steps, 1, NO_LIMIT)
    if max_steps is not None:
        limit = checks.integer("max_steps", max_steps, 1, NO_LIMIT)
    return jnp.int32(limit)
