"""Several episodes in one world as one, for meta-learning (RL², Duan et al., 2016)."""

import dataclasses
from typing import Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.endings import auto_reset, leading_to
from topojax.core.environment import option_names
from topojax.core.specs import ArraySpec, Spec, widest_spec
from topojax.core.static import replace
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Key, Obs, ParamsT, StateT
from topojax.core.wrapper import WrappedState, Wrapper

Trial: TypeAlias = WrappedState[StateT, jax.Array]  # it keeps the number of the episode


@dataclasses.dataclass(frozen=True)
class Trials(Wrapper[Trial[StateT], ParamsT]):
    """`env`, with `n` episodes in one world as one trial, through which an agent's memory lasts.

    An observation is a dict: the `obs` of `env`, the last `action` (a discrete one is -1 at
    first), its `reward`, and whether it `ended` an episode. Only the last episode's end sets
    `terminated` or `truncated`. `info` is the episode's, and gains its number from 0, `episode`.

    Attributes:
        env: any environment. One of your own must keep its task in `restart`.
        n: the episodes of a trial.
    """

    n: int
    _resets: bool | None = dataclasses.field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "n", checks.integer("n", self.n, 1, 2**16))
        object.__setattr__(self, "_resets", self._resets or self.env.autoreset)
        object.__setattr__(self, "env", self.env.with_options(autoreset=False))

    @property
    def autoreset(self) -> bool:
        return bool(self._resets)

    @property
    def observation_spec(self) -> Spec:  # type: ignore[misc]
        reward, ended = (widest_spec((), np.dtype(kind)) for kind in (np.float32, bool))
        obs = self.env.observation_spec
        return {"obs": obs, "action": self._shown_action, "reward": reward, "ended": ended}

    def reset(self, key: Key, params: ParamsT, **options: object) -> tuple[Trial[StateT], TimeStep]:
        inner, ts = self.env.reset_with(key, params, **options)
        spec, episode = self.action_spec, jnp.int32(0)
        obs = self._shown(ts, -1 if spec.choices else np.zeros(spec.shape))
        info = ts.info | {"episode": episode}
        return WrappedState(inner, episode), ts._replace(obs=obs, final_obs=obs, info=info)

    def step(
        self, key: Key, state: Trial[StateT], action: Action, params: ParamsT
    ) -> tuple[Trial[StateT], TimeStep]:
        inner, ts = self.env.step(key, state.inner, action, params)
        again = ts.done & (state.own < self.n - 1)
        stay = {"next_world": "same"} if "next_world" in option_names(self.unwrapped) else {}
        inner, first = self.env.with_options(**stay).next_episode(key, inner, params, again)
        ts = leading_to(ts, first, again, again)
        obs, info = self._shown(ts, action), ts.info | {"episode": state.own}
        ts = TimeStep(obs, ts.reward, ts.terminated & ~again, ts.truncated & ~again, obs, info)
        state = WrappedState(inner, state.own + again.astype(jnp.int32))
        return auto_reset(self, key, state, ts, params) if self.autoreset else (state, ts)

    def with_options(self, **options: object) -> Self:
        resets = options.pop("autoreset", self.autoreset)
        return replace(self, env=self.env.with_options(**options), _resets=resets)

    def step_limit(self, params: ParamsT) -> int | None:
        limit = self.env.step_limit(params)
        return None if limit is None else self.n * limit

    def _is_fresh(self, state: Trial[StateT], params: ParamsT) -> jax.Array:
        return super()._is_fresh(state, params) & (state.own == 0)

    @property
    def _shown_action(self) -> ArraySpec:
        choices = self.action_spec.choices
        return ArraySpec((), np.int32, -1, choices - 1) if choices else self.action_spec

    def _shown(self, ts: TimeStep, action: Action) -> Obs:
        spec = self._shown_action
        action = jnp.clip(jnp.asarray(action, spec.dtype), *spec.bounds)
        return {"obs": ts.obs, "action": action, "reward": ts.reward, "ended": ts.done}
