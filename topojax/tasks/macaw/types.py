"""The state and parameters of the macaw."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.tasks.point_mass.types import PointMassState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MacawState(PointMassState):
    beat: jax.Array  # () int32, 0 to 3: quarters of a wingbeat

    @property
    def phase(self) -> jax.Array:
        return self.beat.astype(jnp.float32) * (math.pi / 2)


class MacawParams(NamedTuple):
    max_step: jax.Array  # () float32: the longest move along one axis
    goal: jax.Array  # (2,) float32
    max_steps: jax.Array  # () int32: the length of an episode
    scale: jax.Array  # () float32: of the bird
