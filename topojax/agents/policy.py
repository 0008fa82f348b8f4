"""A trained policy, and its score over whole episodes."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.distributions import is_discrete, lane_keys, to_env_action
from topojax.agents.networks import ActorCritic, Memory, forget
from topojax.agents.ppo import episode_figures
from topojax.env.environment import Env

_ENDLESS = 2**31 - 1  # the step limit of a task that has none
_PATIENCE = 10_000  # steps, after which an endless episode is scored as it stands


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Policy:
    """A network with its weights: a pytree, to pass into jitted functions."""

    network: ActorCritic = dataclasses.field(metadata={"static": True})
    weights: Any

    def blank_memory(self, lanes: int) -> Memory:
        """The memory of `lanes` lanes that have seen nothing."""
        return self.network.blank_memory(lanes)

    def act(
        self, key: jax.Array, memory: Memory, obs: Any, done: jax.Array
    ) -> tuple[Memory, jax.Array]:
        """The next memory, and an action for each lane, from a time step's `obs` and `done`."""
        memory, choice, _ = self.network.step(self.weights, forget(memory, done), obs)
        sample = choice.sample(lane_keys(key, jnp.arange(len(done))))
        return memory, to_env_action(sample, self.network.action_spec)


class Episodes(NamedTuple):
    figures: dict[str, np.ndarray]  # (episodes,): `return`, `length` and perhaps `success`
    films: list[list[Any]]  # the states of the first few episodes, step by step


def evaluate(
    policy: Policy, env: Any, params: Any, key: jax.Array, episodes: int = 1000
) -> dict[str, float]:
    """The mean `return`, `length` and, where there is a goal, `success` of whole episodes.

    Actions are sampled, and the worlds of a bank take turns.
    """
    figures = play(policy, env, params, key, episodes).figures
    return {name: float(figure.mean()) for name, figure in figures.items()}


def play(
    policy: Policy,
    env: Any,
    params: Any,
    key: jax.Array,
    episodes: int,
    *,
    worlds: int | None = None,
    at_random: bool = False,
    film: tuple[int, int] = (0, 0),
) -> Episodes:
    """One episode in each lane, in the first `worlds` worlds; `at_random` ignores the policy.

    `film` is the number of episodes whose states are kept, and the most states of each.
    """
    lanes = np.arange(checks.integer("episodes", episodes, 1, 2**24), dtype=np.int32)
    env = dataclasses.replace(env, autoreset=False)
    params, policy = jax.device_put((params, policy))
    if isinstance(env, Env):
        world, limit = lanes % (worlds or params.num_worlds), int(params.tables.horizon.max())
    else:
        world, limit = None, int(params.max_steps)
    key, state, ts = _open(env, key, lanes, world, params)
    memory, done = policy.blank_memory(episodes), np.zeros(episodes, bool)
    films: list[list[Any]] = [[] for _ in range(min(film[0], episodes))]

    def record() -> None:
        for lane, states in enumerate(films):
            if len(states) < film[1] and not done[lane]:
                states.append(jax.tree.map(lambda x, at=lane: np.asarray(x)[at].copy(), state))

    record()
    for _ in range(_PATIENCE if limit == _ENDLESS else limit):
        key, memory, state, ts = _advance(env, policy, at_random, key, memory, state, ts, params)
        record()
        done = np.asarray(ts.terminated) | np.asarray(ts.truncated)
        if done.all():
            break
    return Episodes(jax.device_get(episode_figures(ts.info)), films)


@functools.partial(jax.jit, static_argnums=0)
def _open(env: Any, key: jax.Array, lanes: jax.Array, world: Any, params: Any) -> tuple[Any, ...]:
    def reset(key: jax.Array, world: Any) -> Any:
        return env.reset(key, params) if world is None else env.reset(key, params, world=world)

    key, reset_key = jax.random.split(key)
    return key, *jax.vmap(reset)(lane_keys(reset_key, lanes), world)


@functools.partial(jax.jit, static_argnums=0)
def _advance(
    env: Any,
    policy: Policy,
    at_random: Any,
    key: jax.Array,
    memory: Memory,
    state: Any,
    ts: Any,
    params: Any,
) -> tuple[Any, ...]:
    key, policy_key, step_key = jax.random.split(key, 3)
    memory, action = policy.act(policy_key, memory, ts.obs, ts.done)
    spec, unit = env.action_spec, jax.random.uniform(policy_key, action.shape, jnp.float32)
    if is_discrete(spec):
        uniform = jnp.minimum((unit * (spec.high + 1)).astype(jnp.int32), spec.high)
    else:
        uniform = to_env_action(2 * unit - 1, spec)
    keys, action = (
        lane_keys(step_key, jnp.arange(len(action))),
        jnp.where(at_random, uniform, action),
    )
    return key, memory, *jax.vmap(env.step, (0, 0, 0, None))(keys, state, action, params)
