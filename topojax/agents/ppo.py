"""PPO as pure functions: `start` a run, `iterate` it, or `train` from beginning to end."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from topojax.agents.advantages import estimate_advantages, timeout_values
from topojax.agents.config import PPOConfig
from topojax.agents.distributions import lane_keys, to_env_action
from topojax.agents.encoding import fields_of
from topojax.agents.networks import ActorCritic, Memory, forget
from topojax.agents.update import Batch, make_optimiser, update
from topojax.env.interface import Environment


class Lanes(NamedTuple):
    """What differs from lane to lane, and so is split between devices."""

    number: jax.Array  # (lanes,) int32; a lane's chance follows from it, not from its device
    state: Any
    obs: Any
    memory: Memory


class TrainState(NamedTuple):
    """All that a run needs to go on."""

    weights: Any
    moments: Any  # the optimiser's state
    key: jax.Array  # (2,) uint32: a Threefry key's words
    lanes: Lanes


class Rollout(NamedTuple):
    """Arrays of `(steps, lanes, ...)`."""

    obs: Any
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    reward: jax.Array
    done: jax.Array
    truncated: jax.Array
    final: tuple[Memory, Any]  # the memory and the observation before any auto-reset
    episode: dict[str, jax.Array]  # the episode's figures so far


@dataclasses.dataclass(frozen=True)
class PPO:
    """PPO for one environment: frozen, hashable and free of arrays, like the environment.

    Args:
        codes: the observed codes that get an input plane; see `visible_codes`. By default, all.
    """

    env: Environment
    config: PPOConfig = dataclasses.field(default_factory=PPOConfig)
    codes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if not getattr(self.env, "autoreset", True):
            raise ValueError("PPO needs episodes to restart; leave autoreset=False out")

    @property
    def network(self) -> ActorCritic:
        fields, config = fields_of(self.env.observation_spec), self.config
        shape = config.width, config.depth, config.recurrent
        return ActorCritic(fields, self.env.action_spec, *shape, self.codes)

    def train(self, key: jax.Array, params: Any) -> tuple[TrainState, dict[str, jax.Array]]:
        """A whole run, and the metrics of each iteration. Map it over keys for many seeds."""
        state, length = self.start(key, params), self.config.iterations
        return jax.lax.scan(lambda state, _: self.iterate(state, params), state, length=length)

    def start(self, key: jax.Array, params: Any) -> TrainState:
        """Fresh weights, and every lane at the start of an episode."""
        weights_key, reset_key, run_key = jax.random.split(key, 3)
        weights = self.network.start(weights_key)
        number = jnp.arange(self.config.lanes, dtype=jnp.int32)
        state, ts = jax.vmap(self.env.reset, (0, None))(lane_keys(reset_key, number), params)
        lanes = Lanes(number, state, ts.obs, self.network.blank_memory(self.config.lanes))
        moments = make_optimiser(self.config).init(weights)
        return TrainState(weights, moments, jax.random.bits(run_key, (2,), jnp.uint32), lanes)

    def iterate(
        self, state: TrainState, params: Any, axis: str | None = None
    ) -> tuple[TrainState, dict[str, jax.Array]]:
        """One rollout and its updates. Under `shard_map`, `axis` names the lanes' mesh axis.

        The metrics are `episodes`, the count of those that ended; their total `return`, `length`
        and, where there is a goal, `success`; and the mean `entropy`, `kl` and `value_loss`.
        """
        key = jax.random.wrap_key_data(state.key, impl="threefry2x32")
        key, rollout_key, update_key = jax.random.split(key, 3)
        lanes, rollout = self.roll_out(rollout_key, state.weights, state.lanes, params)
        batch = self.assess(state.weights, rollout, lanes)
        learnt = state.weights, state.moments, state.lanes.memory
        weights, moments, report = update(
            update_key, *learnt, batch, self.network, self.config, axis
        )
        totals = {
            name: jnp.where(rollout.done, figure, 0).sum(dtype=jnp.float32)
            for name, figure in (rollout.episode | {"episodes": rollout.done}).items()
        }
        totals = totals if axis is None else jax.lax.psum(totals, axis)
        return TrainState(weights, moments, jax.random.key_data(key), lanes), totals | report

    def roll_out(
        self, key: jax.Array, weights: Any, lanes: Lanes, params: Any
    ) -> tuple[Lanes, Rollout]:
        """`config.rollout` steps of every lane. No lane hears from another."""
        network, step_lanes = self.network, jax.vmap(self.env.step, (0, 0, 0, None))

        def step(lanes: Lanes, keys: jax.Array) -> tuple[Lanes, Rollout]:
            memory, policy, value = network.step(weights, lanes.memory, lanes.obs)
            action = policy.sample(lane_keys(keys[0], lanes.number))
            command = to_env_action(action, network.action_spec)
            state, ts = step_lanes(lane_keys(keys[1], lanes.number), lanes.state, command, params)
            record = Rollout(
                obs=lanes.obs,
                action=action,
                log_prob=policy.log_prob(action),
                value=value,
                reward=ts.reward,
                done=ts.done,
                truncated=ts.truncated,
                final=(memory, ts.final_obs),
                episode=episode_figures(ts.info),
            )
            return Lanes(lanes.number, state, ts.obs, forget(memory, ts.done)), record

        return jax.lax.scan(step, lanes, jax.random.split(key, (self.config.rollout, 2)))

    def assess(self, weights: Any, rollout: Rollout, after: Lanes) -> Batch:
        """A rollout with its advantages. A time-out is worth the value of its `final_obs`."""

        def value_of(seen: tuple[Memory, Any]) -> jax.Array:
            return self.network.step(weights, *seen)[2]

        advantage = estimate_advantages(
            rollout.reward * self.config.reward_scale,
            rollout.value,
            rollout.done,
            timeout_values(value_of, rollout.final, rollout.truncated),
            value_of((after.memory, after.obs)),
            self.config.discount,
            self.config.gae_lambda,
        )
        target = advantage + rollout.value
        return Batch(rollout.obs, rollout.action, rollout.log_prob, rollout.done, advantage, target)


def episode_figures(info: dict[str, jax.Array]) -> dict[str, jax.Array]:
    """What a step's `info` says of the episode so far."""
    names = {"return": "episode_return", "length": "steps", "success": "goal_reached"}
    return {name: info[key] for name, key in names.items() if key in info}
