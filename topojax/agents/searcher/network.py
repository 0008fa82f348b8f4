"""The searcher's network."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from topojax.agents.networks import RELU_INIT, head_init
from topojax.agents.searcher.inputs import Inputs, inputs_spec
from topojax.agents.searcher.wrapper import WithMap
from topojax.core.environment import Environment
from topojax.core.wrapper import AutoReset
from topojax.env.actions import FORWARD

_BARRED = -1e4  # a score whose chance is exactly 0 in float32


class SearchNetwork(nn.Module):
    """Dense layers that choose among the actions that the planner leaves to them."""

    width: int
    depth: int
    topology: bool
    patience: int

    @nn.nowrap
    def wrap_environment(self, env: Environment) -> Environment:
        """`env`, observing this network's inputs. `Policy.prepare` calls it."""
        if env.observation_spec == inputs_spec():
            return env
        mapped = WithMap(env, self.patience)
        return AutoReset(mapped) if env.autoreset else mapped

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[jax.Array, jax.Array]:
        allowed = inputs["allowed"]
        parts = [inputs["map"], allowed.astype(jnp.float32), inputs["holes"] * self.topology]
        hidden = jnp.concatenate(parts, axis=1)
        for _ in range(self.depth):
            hidden = nn.relu(nn.Dense(self.width, kernel_init=RELU_INIT)(hidden))
        outputs = nn.Dense(4, kernel_init=head_init)(hidden)
        scores = outputs[:, :3].at[:, int(FORWARD)].add(2)  # so that it begins by covering ground
        return jnp.where(allowed, scores, _BARRED), outputs[:, 3]
