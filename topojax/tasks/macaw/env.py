"""TopoJAX/Macaw-v0: steer a flapping bird over a landscape."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy.typing as npt

from topojax.core.inputs import read_floats
from topojax.tasks.goals.points import anywhere, read_points
from topojax.tasks.goals.task import episode_length, positive
from topojax.tasks.macaw import viewer
from topojax.tasks.macaw.types import MacawParams, MacawState
from topojax.tasks.point_mass.plane import Plane


@dataclasses.dataclass(frozen=True, kw_only=True)
class Macaw(Plane[MacawState, MacawParams]):
    """A bird that moves as the point mass does, and beats its wings once in four steps."""

    bounds: ClassVar[tuple[float, float]] = (0.15, 0.85)
    _params_class = MacawParams

    def render(
        self,
        states: npt.ArrayLike | MacawState,
        params: MacawParams,
        phase: npt.ArrayLike | None = None,
    ) -> jax.Array:
        """Draw any number of states, on the device. The images do not show the goal.

        Args:
            states: `(..., 2)` positions, or the state of one or more lanes.
            params: the arrays that all lanes share.
            phase: the wings' phase in radians: one for all, or `(...)` with one for each state.
                If it is left out, lanes have their own, and positions have 0, a glide.

        Returns:
            `(..., 3, size, size)` float32 in [0, 1].
        """
        positions = self.position(states)
        given = getattr(states, "phase", 0) if phase is None else phase
        phases = read_floats("phase", given, (...,))
        if phases.ndim:
            phases = read_floats("phase", phases, positions.shape[:-1])
        return self._render(positions, phases, params)

    def _begin(
        self, noise: jax.Array, previous: MacawState | None, params: MacawParams
    ) -> MacawState:
        return MacawState(position=anywhere(self.bounds, noise), beat=jnp.int32(0))

    def _move(self, state: MacawState, action: jax.Array, params: MacawParams) -> MacawState:
        return super()._move(state, action, params).replace(beat=(state.beat + 1) % 4)

    def _phase(self, state: MacawState) -> jax.Array:
        return state.phase

    def _draw(self, position: jax.Array, phase: jax.Array, params: MacawParams) -> jax.Array:
        return viewer.draw(position, phase, params.scale, self.size)


def make(
    *,
    size: int = 64,
    max_step: float = 0.1,
    scale: float = 1.0,
    observation: str = "rgb",
    goal: tuple[float, float] = (0.75, 0.25),
    max_episode_steps: int = 100,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[Macaw, MacawParams]:
    """What `topojax.make("TopoJAX/Macaw-v0")` calls. See docs/tasks/macaw.md."""
    return Macaw(size=size, observation=observation, autoreset=autoreset), MacawParams(
        max_step=positive("max_step", max_step),
        goal=read_points("goal", goal, (2,), Macaw.bounds),
        max_steps=episode_length(max_episode_steps, max_steps),
        scale=positive("scale", scale),
    )
