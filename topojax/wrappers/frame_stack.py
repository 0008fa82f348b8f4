"""The last few observations, side by side."""

import dataclasses

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.core.arrays import select
from topojax.core.specs import Spec
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Obs
from topojax.wrappers.stateful import Stateful


@dataclasses.dataclass(frozen=True)
class FrameStack(Stateful[Obs]):
    """`env`, observing its last `n` observations along a new first axis, the oldest first.

    An episode begins with `n` copies of its first observation. Each part of a dict is stacked.

    Attributes:
        env: any environment.
        n: how many observations to keep.
    """

    n: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "n", checks.integer("n", self.n, 1, 1024))

    @property
    def observation_spec(self) -> Spec:
        return jax.tree.map(
            lambda spec: dataclasses.replace(spec, shape=(self.n, *spec.shape)),
            self.env.observation_spec,
        )

    def _blank(self, ts: TimeStep, params: object) -> Obs:
        return jax.tree.map(lambda part: jnp.stack([part] * self.n), ts.obs)

    def _begun(
        self, kept: Obs, inner: object, ts: TimeStep, params: object, when: Flag, stays: bool
    ) -> Obs:
        return select(when, self._blank(ts, params), kept)

    def _stepped(
        self, kept: Obs, inner: object, ts: TimeStep, params: object, live: Flag
    ) -> tuple[Obs, TimeStep]:
        pushed = jax.tree.map(
            lambda old, new: jnp.concatenate([old[1:], new[None]]), kept, ts.final_obs
        )
        kept = select(live, pushed, kept)
        return kept, self._shown(kept, ts)

    def _shown(self, kept: Obs, ts: TimeStep) -> TimeStep:
        return ts._replace(obs=kept, final_obs=kept)
