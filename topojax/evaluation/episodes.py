"""Whole episodes of a policy, and its score."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.distributions import draw_uniformly, lane_keys
from topojax.agents.networks import Memory
from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.agents.ppo import episode_figures
from topojax.core.arrays import select
from topojax.core.environment import NO_LIMIT, Environment
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Array, Key, PyTree
from topojax.core.validation import check_environment, without_autoreset
from topojax.io.memory import require_memory
from topojax.runs.description import drop_stale_programs

PATIENCE = 100_000  # steps, after which an episode that has no known limit is cut
_STRETCH = 16  # steps in a compiled call

# What to keep of a step, from the lanes' states after it, their actions and their time step.
Watch: TypeAlias = Callable[
    [Environment[PyTree, PyTree], PyTree, jax.Array, TimeStep, PyTree], PyTree
]
# On the host: what to keep of some watched steps, given which are in an episode, `(steps, lanes)`.
Keep: TypeAlias = Callable[[PyTree, np.ndarray], PyTree]


class Episodes(NamedTuple):
    figures: dict[str, np.ndarray]  # (episodes,): `return`, `length`; perhaps `success`, `cut`
    watched: PyTree  # (1 + steps, ...): the reset comes first, and what follows an end is void


class _Lanes(NamedTuple):
    key: Key
    memory: Memory
    state: PyTree
    obs: PyTree
    tally: Tally
    figures: dict[str, jax.Array]
    over: jax.Array


def evaluate(
    policy: Policy, env: Environment[PyTree, PyTree], params: PyTree, key: Key, episodes: int = 1000
) -> dict[str, float]:
    """Score a policy over whole episodes, with sampled actions.

    The worlds of a bank take turns in a random order, or by their `world_weights`. An episode
    that has not ended after 100,000 steps, or after `max_steps` if that is more, is cut there.

    Args:
        policy: from `load_policy`, from `train`, or made from a `PPO`.
        env: any environment that fits the policy.
        params: its params.
        key: a PRNG key.
        episodes: how many, each in a lane of its own.

    Returns:
        The mean `return`, which sums `ts.reward`; the mean `length`; and, where `info` has
        `goal_reached`, the share of episodes that end with it as `success`. In a gridworld it is
        the share that stood on the goal at any step. If any were cut, `cut` is their share.
    """
    if not isinstance(policy, Policy):
        raise ValueError(f"policy must be a Policy, got {type(policy).__name__}; see load_policy")
    warn_of_new_codes(policy, policy.prepare(env), params)
    figures = play(policy, env, params, key, episodes).figures
    return {name: float(figure.mean(dtype=float)) for name, figure in figures.items()}


def play(
    policy: Policy,
    env: Environment[PyTree, PyTree],
    params: PyTree,
    key: Key,
    episodes: int,
    *,
    options: Mapping[str, Array] | None = None,
    at_random: bool = False,
    watch: Watch | None = None,
    most_watched: int = 2**31,
    keep: Keep = lambda watched, live: watched,
) -> Episodes:
    """One episode in each lane; `at_random` ignores the policy.

    `options` are `(episodes, ...)` keywords of `reset`; by default, its `evaluation_options`.
    """
    env = without_autoreset(policy.prepare(env))
    checks.integer("episodes", episodes, 1, 2**24)
    drop_stale_programs(env, policy.network)
    lane = jax.tree.leaves(check_environment(env, params))
    needed = episodes * (4 * sum(leaf.size * leaf.dtype.itemsize for leaf in lane) + 2**12)
    require_memory(f"{episodes:,} episodes", needed, "use fewer episodes")
    params, policy = jax.device_put((params, policy))
    lanes, first = _open(env, episodes, watch, policy, key, options, params)
    watched = [keep(jax.device_get(first), np.ones((1, episodes), bool))]
    limit = _patience(env, params)
    for taken in range(0, limit, _STRETCH):
        lanes, seen = _advance(env, watch, policy, at_random, lanes, np.int32(limit), params)
        if watch and taken < most_watched:
            watched.append(keep(*jax.device_get(seen)))
        if np.all(lanes.over):
            break
    figures = jax.device_get(lanes.figures)
    if cut := np.count_nonzero(figures["cut"]):
        warnings.warn(
            f"{cut:,} of {episodes:,} episodes had not ended after {limit:,} steps, and are scored "
            "as they stood; if they do end, give the environment a max_steps that says when",
            stacklevel=3,
        )
    else:
        del figures["cut"]
    return Episodes(figures, jax.tree.map(lambda *parts: np.concatenate(parts), *watched))


def _patience(env: Environment[PyTree, PyTree], params: PyTree) -> int:
    """Never less than `PATIENCE`, since a wrapper may lengthen the episodes of its `env`."""
    field = getattr(env, "max_steps", None)
    own = field if isinstance(field, int) and field < NO_LIMIT else 0
    return max(PATIENCE, own, env.step_limit(params) or 0)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _open(
    env: Environment[PyTree, PyTree],
    episodes: int,
    watch: Watch | None,
    policy: Policy,
    key: Key,
    options: Mapping[str, Array] | None,
    params: PyTree,
) -> tuple[_Lanes, PyTree]:
    key, reset_key, options_key = jax.random.split(key, 3)
    if options is None:
        options = env.evaluation_options(options_key, params, episodes)
    keys = lane_keys(reset_key, jnp.arange(episodes))
    state, ts = jax.vmap(lambda key, own: env.reset_with(key, params, **own))(keys, options)
    tally, idle = (
        jax.vmap(lambda _: Tally.zero())(keys),
        draw_uniformly(key, episodes, env.action_spec),
    )
    stepped = jax.eval_shape(jax.vmap(env.step, (0, 0, 0, None)), keys, state, idle, params)[1]
    figures = jax.tree.map(
        jnp.zeros_like, episode_figures(tally, stepped) | {"cut": stepped.truncated}
    )
    memory, over = policy.blank_memory(episodes), jnp.zeros(episodes, bool)
    seen = watch and jax.tree.map(
        lambda leaf: leaf[None], watch(env, state, jnp.zeros_like(idle), ts, params)
    )
    return _Lanes(key, memory, state, ts.obs, tally, figures, over), seen


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=4)
def _advance(
    env: Environment[PyTree, PyTree],
    watch: Watch | None,
    policy: Policy,
    at_random: jax.Array,
    lanes: _Lanes,
    limit: jax.Array,
    params: PyTree,
) -> tuple[_Lanes, PyTree]:
    def step(lanes: _Lanes, _: None) -> tuple[_Lanes, PyTree]:
        key, policy_key, step_key = jax.random.split(lanes.key, 3)
        count = len(lanes.over)
        memory, action = policy.act(policy_key, lanes.memory, lanes.obs, jnp.zeros(count, bool))
        action = jnp.where(at_random, draw_uniformly(policy_key, count, env.action_spec), action)
        keys = lane_keys(step_key, jnp.arange(count))
        state, ts = jax.vmap(env.step, (0, 0, 0, None))(keys, lanes.state, action, params)
        tally = lanes.tally.added(ts.reward)
        figures = select(lanes.over, lanes.figures, episode_figures(tally, ts) | {"cut": ~ts.done})
        over = lanes.over | ts.done | (tally.length >= limit)
        seen = watch and watch(env, state, action, ts, params)
        return _Lanes(key, memory, state, ts.obs, tally, figures, over), (seen, ~lanes.over)

    return jax.lax.scan(step, lanes, length=_STRETCH)
