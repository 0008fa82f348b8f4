"""The names of types that all environments share.

Code that passes states and params through takes an `Environment[StateT, ParamsT]`. Code that never
touches them takes a bare `Environment`.
"""

from typing import Any, TypeAlias, TypeVar  # noqa: TID251

import jax
import numpy as np

PyTree: TypeAlias = Any  # arrays, nested in any containers that JAX knows
Key: TypeAlias = jax.Array  # a typed or a raw PRNG key
Array: TypeAlias = jax.Array | np.ndarray  # on a device or on the host
Int: TypeAlias = jax.Array | int  # one integer, traced or not
Flag: TypeAlias = jax.Array | bool  # one truth value, traced or not
Action: TypeAlias = jax.typing.ArrayLike  # as an `action_spec` describes it
Obs: TypeAlias = jax.Array | dict[str, "Obs"]  # as an `observation_spec` describes it
Info: TypeAlias = dict[str, PyTree]  # of a time step: arrays by name, and perhaps a "final_state"

StateT = TypeVar("StateT")  # a lane's state
ParamsT = TypeVar("ParamsT")  # what all lanes share
OwnT = TypeVar("OwnT")  # what a wrapper keeps beside the state inside
ObsT = TypeVar("ObsT")  # an observation that comes back in the same structure
TreeT = TypeVar("TreeT")  # any pytree that comes back in the same structure
