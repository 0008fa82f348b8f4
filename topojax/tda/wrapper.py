"""What the wrappers of a gridworld's lanes share."""

import dataclasses
from typing import Any

import jax

from topojax.env.environment import Env
from topojax.env.interface import ArraySpec
from topojax.env.params import Params


@dataclasses.dataclass(frozen=True)
class Wrapper:
    """Frozen and hashable like `env`, with the same spaces, and served by the same params."""

    env: Env

    def __post_init__(self) -> None:
        if not isinstance(self.env, Env):
            raise ValueError(
                f"env must be a gridworld from topojax.make, got {type(self.env).__name__}"
            )

    @property
    def num_actions(self) -> int:
        return self.env.num_actions

    @property
    def observation_spec(self) -> ArraySpec | dict[str, ArraySpec]:
        return self.env.observation_spec

    @property
    def action_spec(self) -> ArraySpec:
        return self.env.action_spec

    def visited(self, state: Any, params: Params) -> jax.Array:
        """As `env.visited`."""
        return self.env.visited(state, params)
