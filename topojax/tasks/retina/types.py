"""The state and parameters of the retina."""

import dataclasses
from typing import NamedTuple

import jax

from topojax.tasks.task import TaskState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class RetinaState(TaskState):
    pattern: jax.Array  # () int32: on display; -1 once all are answered
    answered: jax.Array  # () int32: the pattern last answered; -1 before the first
    pattern_error: jax.Array  # () float32: of that answer
    total_error: jax.Array  # () float32
    patterns_evaluated: jax.Array  # () int32


class RetinaParams(NamedTuple):
    total_patterns: jax.Array  # () int32: per episode
    max_steps: jax.Array  # () int32; the retina has no time limit
