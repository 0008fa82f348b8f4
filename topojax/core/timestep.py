"""What a reset or a step returns."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from topojax.core.endings import passes_on
from topojax.core.types import Flag, Info, PyTree


class TimeStep(NamedTuple):
    """The result of a reset or a step, for one lane.

    `reward`, the flags, `final_obs` and `info` describe the step taken. `obs` follows any
    auto-reset, and equals `final_obs` unless `done`.

    Attributes:
        obs: what the agent observes next, as `env.observation_spec` describes it.
        reward: `()` float32.
        terminated: `()` bool: the task ended, by success or by failure.
        truncated: `()` bool: time ran out. It is never set together with `terminated`.
        final_obs: the observation before any auto-reset.
        info: arrays by name. The keys are the same at reset and at every step.
    """

    obs: PyTree
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    final_obs: PyTree
    info: Info

    @property
    def done(self) -> jax.Array:
        """`()` bool: the episode has ended, in either way."""
        return self.terminated | self.truncated

    @classmethod
    def of(
        cls,
        obs: PyTree,
        reward: jax.Array | float = 0.0,
        terminated: Flag = False,
        truncated: Flag = False,
        info: Info | None = None,
    ) -> "TimeStep":
        """A time step before any auto-reset. `TimeStep.of(obs)` is that of a reset.

        Args:
            obs: the observation, which is also the `final_obs`.
            reward: one number.
            terminated: whether the task has ended.
            truncated: whether time has run out. It is dropped if `terminated` holds too.
            info: arrays by name; none by default.

        Returns:
            The time step, with a float32 reward and boolean flags.
        """
        ended, late = jnp.asarray(terminated, bool), jnp.asarray(truncated, bool)
        late = late if passes_on(ended, late) else late & ~ended
        return cls(obs, jnp.asarray(reward, jnp.float32), ended, late, obs, info or {})
