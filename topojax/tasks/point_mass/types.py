"""The state and parameters of the pixel worlds."""

import dataclasses
from typing import NamedTuple

import jax

from topojax.tasks.task import Episode


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PointMassState(Episode):
    position: jax.Array  # (2,) float32: x, then y, which runs down


class PointMassParams(NamedTuple):
    max_step: jax.Array  # () float32: the longest move along one axis
    goal: jax.Array  # (2,) float32
    max_steps: jax.Array  # () int32: the length of an episode
    sigma: jax.Array  # () float32: the dot's width
