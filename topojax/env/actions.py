"""The names of the actions, and the check of an action's range."""

import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks


class EgocentricAction(enum.IntEnum):
    TURN_LEFT = 0
    TURN_RIGHT = 1
    FORWARD = 2


class FourwayAction(enum.IntEnum):
    MOVE_UP = 0
    MOVE_DOWN = 1
    MOVE_LEFT = 2
    MOVE_RIGHT = 3


class ActionMode(enum.StrEnum):
    EGOCENTRIC = "egocentric"
    FOURWAY = "fourway"

    @property
    def actions(self) -> type[EgocentricAction] | type[FourwayAction]:
        """The enumeration of this mode's actions."""
        return EgocentricAction if self is ActionMode.EGOCENTRIC else FourwayAction


TURN_LEFT, TURN_RIGHT, FORWARD = EgocentricAction
MOVE_UP, MOVE_DOWN, MOVE_LEFT, MOVE_RIGHT = FourwayAction


def checked_index(name: str, value: Any, count: int) -> tuple[jax.Array, jax.Array]:
    """`value` as an int32, and whether it lies in [0, count). A concrete bad value raises."""
    if not isinstance(value, jax.core.Tracer):
        return jnp.int32(checks.integer(name, value, 0, count - 1)), jnp.bool_(True)
    if value.shape != () or not jnp.issubdtype(value.dtype, jnp.integer):
        raise ValueError(
            f"{name} must be one integer, got {value.dtype}{list(value.shape)}; "
            "use jax.vmap for a batch"
        )
    highest = value.dtype.type(min(count - 1, np.iinfo(value.dtype).max))
    return value.astype(jnp.int32), (value >= 0) & (value <= highest)
