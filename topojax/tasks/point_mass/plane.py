"""The rules that PointMass and Macaw share: a body moves on a bounded plane towards a goal."""

import abc
import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax.core.inputs import read_floats
from topojax.core.specs import ArraySpec
from topojax.core.static import replace
from topojax.core.timestep import TimeStep
from topojax.core.types import Key
from topojax.tasks.goals.points import chosen_start, read_points
from topojax.tasks.goals.task import PICTURE_SIZE, GoalTask
from topojax.tasks.point_mass.types import BodyT, PlaneParamsT
from topojax.tasks.point_mass.viewer import with_ring
from topojax.tasks.task import TaskOutcome

_EFFORT_COST = 0.001


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plane(GoalTask[BodyT, PlaneParamsT]):
    """A body on a square. An action `(dx, dy)` moves it, and a step pays minus the distance left.

    Attributes:
        bounds: the least and the greatest position, on both axes.
    """

    bounds: ClassVar[tuple[float, float]]
    radius: ClassVar[float] = 0.1
    state_dim: ClassVar[int] = 2
    action_dim: ClassVar[int] = 2
    _goal_dim: ClassVar[int] = 2

    def reset(
        self, key: Key, params: PlaneParamsT, *, position: npt.ArrayLike | None = None
    ) -> tuple[BodyT, TimeStep]:
        """Begin a lane's first episode.

        Args:
            key: draws the start.
            params: the arrays that all lanes share.
            position: `(2,)`, a start within the bounds. Anywhere if left out. One outside raises
                `ValueError`; if it is traced, it is ignored and sets `info["invalid_input"]`.

        Returns:
            The lane's state, and a `TimeStep` with the first observation and zero reward.
        """
        state = self._seeded(key, None, params)
        start, invalid = chosen_start("position", position, state.position, self.bounds)
        return self._open(state.replace(position=start), params, invalid)

    def position(self, states: npt.ArrayLike | BodyT) -> jax.Array:
        """Locate states in the image, whose sides run from 0 to 1.

        Args:
            states: `(..., 2)` positions, or the state of one or more lanes.

        Returns:
            `(..., 2)` float32: x, then y, which runs down.
        """
        return self._read_states(states)

    def render(self, states: npt.ArrayLike | BodyT, params: PlaneParamsT) -> jax.Array:
        """Draw any number of states, on the device. The images do not show the goal.

        Args:
            states: `(..., 2)` positions, or the state of one or more lanes.
            params: the arrays that all lanes share.

        Returns:
            `(..., 3, size, size)` float32 in [0, 1].
        """
        return self._render(self._read_states(states), jnp.float32(0), params)

    def render_rgb(self, state: BodyT, params: PlaneParamsT) -> np.ndarray:
        """Draw one lane for a person to look at, with a ring around the goal.

        Args:
            state: the state of one lane, outside `jit`.
            params: the arrays that all lanes share.

        Returns:
            A `(256, 256, 3)` uint8 picture.
        """
        scene = replace(self, size=PICTURE_SIZE, observation="rgb", autoreset=True)
        image = scene._render(state.position, self._phase(state), params)
        return with_ring(np.asarray(image), np.asarray(params.goal), self.radius)

    @abc.abstractmethod
    def _draw(self, position: jax.Array, phase: jax.Array, params: PlaneParamsT) -> jax.Array:
        """(3, size, size) float32 of one lane."""

    def _render(self, positions: jax.Array, phase: jax.Array, params: PlaneParamsT) -> jax.Array:
        self._check_params(params)
        lanes = positions.shape[:-1]
        phases = jnp.broadcast_to(phase, lanes).ravel()
        images = _draw_all(self, positions.reshape(-1, 2), phases, params)
        return images.reshape(*lanes, 3, self.size, self.size)

    def _phase(self, state: BodyT) -> jax.Array:
        return jnp.float32(0)

    def _move(self, state: BodyT, action: jax.Array, params: PlaneParamsT) -> BodyT:
        return state.replace(position=_shift(self.bounds, state.position, action, params.max_step))

    def _transition(
        self, state: BodyT, action: jax.Array, noise: jax.Array, params: PlaneParamsT
    ) -> TaskOutcome[BodyT]:
        state = self._move(state, action, params)
        push = jnp.clip(action, -1, 1)
        effort = push[0] ** 2 + push[1] ** 2
        reward = -self.distance(state.position, params.goal) - _EFFORT_COST * effort
        return TaskOutcome(state, reward, jnp.bool_(False))

    def _observe(self, state: BodyT, params: PlaneParamsT) -> jax.Array:
        if self.observation == "state":
            return state.position
        return self._draw(state.position, self._phase(state), params)

    def _describe(self, state: BodyT, params: PlaneParamsT) -> dict[str, jax.Array]:
        distance = self.distance(state.position, params.goal)
        return {"goal_reached": distance <= self.radius, "distance": distance}

    def _state_spec(self) -> ArraySpec:
        low, high = np.array(self.bounds, np.float32).tolist()
        return ArraySpec((2,), np.float32, low, high)

    def _scored_point(self, coordinates: jax.Array) -> jax.Array:
        return coordinates

    def _read_states(self, states: object) -> jax.Array:
        return read_floats("states", getattr(states, "position", states), (..., 2))

    def _read_lanes(self, start: object, goal: jax.Array | None, params: PlaneParamsT) -> BodyT:
        positions = read_points("start", getattr(start, "position", start), (None, 2), self.bounds)
        if goal is not None:
            read_floats("goal", goal, positions.shape)
        return start if hasattr(start, "position") else _place_all(self, positions, params)  # type: ignore[return-value]


@functools.partial(jax.jit, static_argnums=0)
def _shift(
    bounds: tuple[float, float], position: jax.Array, action: jax.Array, max_step: jax.Array
) -> jax.Array:
    return jnp.clip(position + max_step * jnp.clip(action, -1, 1), *bounds)


@functools.partial(jax.jit, static_argnums=0)
def _draw_all(
    env: Plane[BodyT, PlaneParamsT], positions: jax.Array, phases: jax.Array, params: PlaneParamsT
) -> jax.Array:
    return jax.vmap(env._draw, in_axes=(0, 0, None))(positions, phases, params)


@functools.partial(jax.jit, static_argnums=0)
def _place_all(
    env: Plane[BodyT, PlaneParamsT], positions: jax.Array, params: PlaneParamsT
) -> BodyT:
    state = env._seeded(jax.random.key(0), None, params)
    return jax.vmap(lambda position: state.replace(position=position))(positions)
