"""The guided policy's network."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from topojax.agents.guided.inputs import Inputs, inputs_spec, spread
from topojax.agents.guided.wrappers import WithEpisodicMemory
from topojax.agents.networks import RELU_INIT, head_init
from topojax.core.environment import Environment
from topojax.core.wrapper import AutoReset


class Navigator(nn.Module):
    """Dense layers that choose a way to go, which a fixed rule makes into an action.

    Each way has two scores. One is in the agent's frame, for what is in view, and one in the
    screen's, for where goals tend to lie.
    """

    width: int
    depth: int
    topology: bool

    @nn.nowrap
    def wrap_environment(self, env: Environment) -> Environment:
        """`env`, observing this network's inputs. `Policy.prepare` calls it."""
        if getattr(env, "true_hunches", 0):  # a wrapper forwards it from within
            raise ValueError(
                "this policy would be flattered by an environment that tells it where the goal is; "
                "give it the plain one that make returns"
            )
        if env.observation_spec == inputs_spec():
            return env
        return AutoReset(WithEpisodicMemory(env)) if env.autoreset else WithEpisodicMemory(env)

    @nn.compact
    def __call__(self, inputs: Inputs) -> tuple[jax.Array, jax.Array]:
        hidden = spread(inputs, self.topology)
        for _ in range(self.depth):
            hidden = nn.relu(nn.Dense(self.width, kernel_init=RELU_INIT)(hidden))
        outputs = nn.Dense(9, kernel_init=head_init)(hidden).T
        frame, unsure = inputs["frame"].astype(jnp.int32).T

        def way(turns: int) -> jax.Array:
            heading = (frame + jnp.where(frame >= 4, -turns, turns)) & 3
            on_screen = (
                jnp.where((heading == h) & (unsure == 0), outputs[4 + h], 0) for h in range(4)
            )
            return sum(on_screen, outputs[turns])

        ahead, right, back, left = map(way, range(4))
        turns = jnp.logaddexp(left, back - 1), jnp.logaddexp(right, back - 1)
        return jnp.stack([*turns, ahead + 1], axis=1), outputs[8]
