"""An environment of levels behind JaxUED's interface. It does not import JaxUED."""

import dataclasses
from typing import Generic

import jax

from topojax.core.environment import Environment
from topojax.core.types import Info, Int, Key, Obs, StateT
from topojax.core.validation import as_environment
from topojax.env.params import Params
from topojax.levels import Level
from topojax.wrappers.gymnax_spaces import space_of


@dataclasses.dataclass(frozen=True, eq=False)
class Underspecified(Generic[StateT]):
    """What JaxUED calls an `UnderspecifiedEnv`. Its params are ours, and hold no bank."""

    env: Environment[StateT, Params]
    default_params: Params

    def reset_to_level(
        self, rng: Key, level: Level, params: Params | None = None
    ) -> tuple[Obs, StateT]:
        """Begin an episode in a given level.

        Args:
            rng: a PRNG key.
            level: one level, of the size that the environment's sampler makes.
            params: `default_params` if left out.

        Returns:
            The first observation, and the lane's state.
        """
        state, ts = self.env.reset_with(rng, params or self.default_params, level=level)
        return ts.obs, state

    def step(
        self, rng: Key, state: StateT, action: Int, params: Params | None = None
    ) -> tuple[Obs, StateT, jax.Array, jax.Array, Info]:
        """Take one action.

        Args:
            rng: a PRNG key.
            state: the lane's state.
            action: `()` integer.
            params: `default_params` if left out.

        Returns:
            The observation, the state, the `()` float32 reward, the `()` bool `done`, and `info`.
        """
        state, ts = self.env.step(rng, state, action, params or self.default_params)
        return ts.obs, state, ts.reward, ts.done, ts.info

    reset_env_to_level, step_env = reset_to_level, step

    def action_space(self, params: Params | None = None) -> object:
        """Describe the actions.

        Args:
            params: unused.

        Returns:
            A discrete space in gymnax's style.
        """
        return space_of(self.env.action_spec)


def to_jaxued(
    env: Environment[StateT, Params], params: Params, *, replay: bool = False
) -> Underspecified[StateT]:
    """Adapt an environment of levels to JaxUED. The sampler itself is JaxUED's level generator.

    Args:
        env: from `topojax.make(sampler)`, in any wrappers.
        params: its params, which become the adapter's `default_params`.
        replay: begin an ended episode again in its level. That does the job of JaxUED's
            `AutoReplayWrapper`, which would search the level anew at every step.

    Returns:
        An object with `reset_to_level`, `step`, `action_space` and `default_params`.
    """
    if getattr(params, "sampler", None) is None:
        raise ValueError("JaxUED plays levels; pass what topojax.make(levels.sampler(...)) returns")
    return Underspecified(
        as_environment(env).with_options(autoreset=replay, next_world="same"), params
    )
