"""TopoJAX/PointMass-v0: steer a dot on the unit square."""

import dataclasses
from typing import ClassVar

import jax

from topojax.tasks.goals.points import anywhere, read_points
from topojax.tasks.goals.task import episode_length, positive
from topojax.tasks.point_mass import viewer
from topojax.tasks.point_mass.plane import Plane
from topojax.tasks.point_mass.types import PointMassParams, PointMassState


@dataclasses.dataclass(frozen=True, kw_only=True)
class PointMass(Plane[PointMassState, PointMassParams]):
    """A dot on the unit square."""

    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    _params_class = PointMassParams

    def _begin(
        self, noise: jax.Array, previous: PointMassState | None, params: PointMassParams
    ) -> PointMassState:
        return PointMassState(position=anywhere(self.bounds, noise))

    def _draw(self, position: jax.Array, phase: jax.Array, params: PointMassParams) -> jax.Array:
        return viewer.draw(position, params.sigma, self.size)


def make(
    *,
    size: int = 32,
    max_step: float = 0.1,
    sigma: float = 0.06,
    observation: str = "rgb",
    goal: tuple[float, float] = (0.75, 0.25),
    max_episode_steps: int = 100,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[PointMass, PointMassParams]:
    """What `topojax.make("TopoJAX/PointMass-v0")` calls. See docs/tasks/point-mass.md."""
    return PointMass(size=size, observation=observation, autoreset=autoreset), PointMassParams(
        max_step=positive("max_step", max_step),
        goal=read_points("goal", goal, (2,), PointMass.bounds),
        max_steps=episode_length(max_episode_steps, max_steps),
        sigma=positive("sigma", sigma),
    )
