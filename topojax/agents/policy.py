"""A trained policy."""

import dataclasses
import warnings

import jax
import jax.numpy as jnp

from topojax.agents.distributions import draws_for, lane_keys, to_env_action
from topojax.agents.encoding import codes_in_sight, fields_of
from topojax.agents.networks import ActorCritic, Memory
from topojax.core.environment import Environment
from topojax.core.specs import ArraySpec, describe
from topojax.core.types import Key, Obs, PyTree
from topojax.core.validation import as_environment
from topojax.env.environment import Env
from topojax.worlds.codes import Seen

_CODE_NAMES = {code: name.lower() for name, code in vars(Seen).items() if name.isupper()}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Policy:
    """A network with its weights: a pytree, to pass into jitted functions.

    Attributes:
        network: the `network` of a `PPO`.
        weights: the `weights` of its state.
    """

    network: ActorCritic = dataclasses.field(metadata={"static": True})
    weights: PyTree

    def __post_init__(self) -> None:
        if not isinstance(self.network, ActorCritic):
            raise ValueError(
                f"network must be that of a PPO, got {type(self.network).__name__}; for a module "
                "of your own, take PPO(env, module=module).network"
            )
        if jax.tree_util.all_leaves([self]):  # a subclass, which JAX does not know yet
            jax.tree_util.register_dataclass(type(self))

    def prepare(self, env: Environment) -> Environment:
        """Check that this policy fits an environment, and add what it needs to act there.

        Args:
            env: any environment. One whose actions or observations differ from those of training
                is refused, with the difference.

        Returns:
            The environment to step, with the same params. It is `env`, unless the network's module
            has a method `wrap_environment(env)`. The guided one adds its episodic memory so.
        """
        env = as_environment(env)
        if wrap := getattr(self.network.module, "wrap_environment", None):
            env = wrap(env)
        ours, theirs = self.network.action_spec, env.action_spec
        if _shown(ours) != _shown(theirs):
            raise ValueError(
                f"this policy chooses {_shown(ours)}, and the environment takes {_shown(theirs)}; "
                "make it with the actions that the policy was trained with"
            )
        trained, found = dict(self.network.fields), dict(fields_of(env.observation_spec))
        if describe(trained) != describe(found):
            raise ValueError(
                f"this policy reads observations of {describe(trained.get('', trained))}, and the "
                f"environment gives {describe(found.get('', found))}; make it with the obs_mode, "
                "view_radius and wrappers that the policy was trained with"
            )
        return env

    def blank_memory(self, lanes: int) -> Memory:
        """Make the memory of lanes that have seen nothing.

        Args:
            lanes: how many.

        Returns:
            Arrays of `(lanes, ...)`, or None unless the network is recurrent.
        """
        return self.network.blank_memory(lanes)

    def act(self, key: Key, memory: Memory, obs: Obs, done: jax.Array) -> tuple[Memory, jax.Array]:
        """Draw an action for each lane.

        Args:
            key: a PRNG key.
            memory: from `blank_memory`, or from the last call.
            obs: `(lanes, ...)`: the `obs` of a time step of `prepare(env)`.
            done: `(lanes,)` bool: its `done`.

        Returns:
            The next memory, and `(lanes, ...)` actions.
        """
        network = self.network.clone(marks_others=True)
        memory, choice, _ = network.step(self.weights, network.forget(memory, done), obs)
        sample = choice.chosen_by(
            draws_for(network.action_spec, lane_keys(key, jnp.arange(len(done))))
        )
        return memory, to_env_action(sample, network.action_spec)


def warn_of_new_codes(policy: Policy, env: Environment, params: PyTree) -> None:
    """Warn if the views of `env` can show what `policy` has no input plane for."""
    grid, known = env.unwrapped, policy.network.codes
    if known is None or not isinstance(grid, Env):
        return
    if new := [code for code in codes_in_sight(grid, params, surely=True) if code not in known]:
        names = ", ".join(_CODE_NAMES.get(code, f"code {code}") for code in new)
        warnings.warn(
            f"these worlds show what the policy never saw in training: {names}. It can tell them "
            "from floor, but has learnt nothing about them",
            stacklevel=3,
        )


def _shown(spec: ArraySpec) -> str:
    return f"one of {spec.choices} actions" if spec.choices else f"actions of {describe(spec)}"
