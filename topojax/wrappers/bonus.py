"""What the wrappers that pay an intrinsic reward have in common."""

import dataclasses

import jax
import jax.numpy as jnp

from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Key, OwnT
from topojax.env.environment import Env
from topojax.env.state import State
from topojax.wrappers.stateful import KeptState, Stateful


@dataclasses.dataclass(frozen=True)
class Bonus(Stateful[OwnT]):
    """In a gridworld, its `_stepped` can ask where the step ended, before any auto-reset."""

    def step(
        self, key: Key, state: KeptState, action: Action, params: object
    ) -> tuple[KeptState, TimeStep]:
        state, ts = super().step(key, state, action, params)
        if isinstance(self.unwrapped, Env) and not self.unwrapped.final_state:
            ts = ts._replace(info={k: v for k, v in ts.info.items() if k != "final_state"})
        return state, ts

    @property
    def _inside(self) -> Environment:
        is_grid = isinstance(self.unwrapped, Env)
        return self.env.with_options(final_state=True) if is_grid else self.env

    def _shown(self, kept: OwnT, ts: TimeStep) -> TimeStep:
        return with_bonus(ts, jnp.float32(0))


def with_bonus(ts: TimeStep, earned: jax.Array) -> TimeStep:
    """`ts` with `earned` added to its reward, and to `info["intrinsic_reward"]`."""
    info = ts.info | {"intrinsic_reward": ts.info.get("intrinsic_reward", 0) + earned}
    return ts._replace(reward=ts.reward + earned, info=info)


def grid_state(state: object) -> State:
    """The gridworld's own state, within that of any wrappers."""
    parts = jax.tree.leaves(state, is_leaf=lambda part: isinstance(part, State))
    return next(part for part in parts if isinstance(part, State))
