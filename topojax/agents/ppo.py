"""PPO as pure functions: `start` a run, `iterate` it, or `train` from beginning to end."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict

from topojax.agents.advantages import timeout_values
from topojax.agents.bonuses import LearntBonus, require_bonus
from topojax.agents.config import PPOConfig
from topojax.agents.distributions import draws_for, lane_keys, require_learnable, to_env_action
from topojax.agents.encoding import fields_of
from topojax.agents.networks import ActorCritic, Memory
from topojax.agents.optimisation import Fit, clipped_adam, over_devices
from topojax.agents.outcomes import (
    BROKEN_STEPS,
    OUTCOME,
    OUTCOME_KEYS,
    TOTALS,
    EpisodeOutcome,
    episode_totals,
    latest_after,
    success_of,
)
from topojax.agents.update import Batch, ExtraLoss, Metrics, Update
from topojax.core.arrays import stored_together
from topojax.core.environment import Environment
from topojax.core.rows import scan_in_rows
from topojax.core.static import Static
from topojax.core.stream import wrap_key
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Info, Key, Obs, PyTree
from topojax.core.wrapper import with_autoreset
from topojax.env.environment import BROKEN


class Lanes(NamedTuple):
    """What differs from lane to lane, and so is split between devices."""

    number: jax.Array  # (lanes,) int32; a lane's chance follows from it, not from its device
    state: PyTree
    obs: Obs
    memory: Memory
    tally: Tally
    latest: EpisodeOutcome


class TrainState(NamedTuple):
    """All that a run needs to go on."""

    weights: VariableDict
    optimiser_state: optax.OptState
    key: jax.Array  # (2,) uint32: a Threefry key's words
    lanes: Lanes
    bonus_state: object = None
    store: PyTree = None  # what a curriculum keeps


class Rollout(NamedTuple):
    """The steps of one iteration, as `metrics` is given them. Arrays are `(steps, lanes, ...)`.

    Attributes:
        obs: the observations that were acted on.
        action: the actions, as drawn.
        log_prob: of each action.
        value: of each observation.
        reward: of each step, without any learnt bonus.
        done: the step ended an episode.
        truncated: it did so because time ran out.
        final: the network's memory and the observation, before any auto-reset.
        episode: the episode's `return`, `length` and perhaps `success`, so far.
        info: each step's `info`. It is kept only for an `extra_loss` or `metrics`.
        broken: the step was in a broken level, where a sampler of your own may give one.
    """

    obs: Obs
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    reward: jax.Array
    done: jax.Array
    truncated: jax.Array
    final: tuple[Memory, Obs]
    episode: Metrics
    info: Info | None = None
    broken: jax.Array | None = None


class _Step(NamedTuple):
    """What is written out at each step of a rollout."""

    obs: Obs
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    memory: Memory  # after the step, before it is forgotten
    ts: TimeStep
    so_far: Tally


@dataclasses.dataclass(frozen=True)
class PPO(Static):
    """PPO for one environment: frozen, hashable and free of arrays, like the environment.

    Attributes:
        env: any environment. One that does not reset itself is wrapped in `AutoReset`.
        config: the hyperparameters.
        codes: the observed codes that get an input plane; see `visible_codes`. By default, all.
        module: your own Flax module, in place of the built-in layers. Called on a batch of
            observations, it returns `(scores, value)` and, if you like, a third result. Scores are
            `(batch, actions)`: logits, or the means of real actions; the value is `(batch,)`. A
            module that has a method `blank_memory(lanes)` is recurrent: called on `(memory, obs)`,
            it returns `(memory, scores, value)`.
        extra_loss: `extra_loss(minibatch)`, of a `Minibatch`. Its mean is added to PPO's loss.
        metrics: `metrics(rollout)`, of a `Rollout`, returns a dict of arrays. Their means join the
            metrics of each iteration.
        bonus: a `LearntBonus`, such as `RNDBonus()`, to add to the rewards that are learnt from.
    """

    env: Environment
    config: PPOConfig = dataclasses.field(default_factory=PPOConfig)
    codes: tuple[int, ...] | None = None
    module: nn.Module | None = None
    extra_loss: ExtraLoss | None = None
    metrics: Callable[[Rollout], Metrics] | None = None
    bonus: LearntBonus | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "env", with_autoreset(self.env, "PPO"))
        require_learnable(self.env.action_spec)
        require_bonus(self.bonus)
        if not isinstance(self.config, PPOConfig):
            raise ValueError(
                f"config must be a PPOConfig, got {type(self.config).__name__}; the environment's "
                "params go to train, start and iterate"
            )
        if not isinstance(self.module, nn.Module | None):
            raise ValueError(
                f"the network must be an instance of a flax.linen.Module, got {self.module!r:.60}"
            )
        if self.network.recurrent and self.config.lanes % self.config.minibatches:
            raise ValueError("with a recurrent network, lanes must be a multiple of minibatches")

    @property
    def network(self) -> ActorCritic:
        """The network, which `Policy` pairs with trained weights."""
        config, module = self.config, self.module
        return ActorCritic(
            fields=fields_of(self.env.observation_spec),
            action_spec=self.env.action_spec,
            width=config.width,
            depth=config.depth,
            recurrent=config.recurrent if module is None else hasattr(module, "blank_memory"),
            codes=self.codes,
            convolutional=config.network == "conv",
            module=module,
        )

    def train(self, key: Key, params: object) -> tuple[TrainState, Metrics]:
        """Do a whole run. Map it over keys for many seeds.

        Args:
            key: a PRNG key.
            params: the environment's.

        Returns:
            The last state, whose `weights` are the trained ones; and the metrics of `iterate`,
            each `(iterations,)`.
        """
        state, length = self.start(key, params), self.config.iterations
        return jax.lax.scan(lambda state, _: self.iterate(state, params), state, length=length)

    def start(self, key: Key, params: object) -> TrainState:
        """Begin a run.

        Args:
            key: a PRNG key.
            params: the environment's.

        Returns:
            Fresh weights, and every lane at the start of an episode.
        """
        weights_key, reset_key, run_key = jax.random.split(key, 3)
        weights, update = self.network.start(weights_key), self._update(axis=None)
        number = jnp.arange(self.config.lanes, dtype=jnp.int32)
        state, ts = jax.vmap(self.env.reset, (0, None))(lane_keys(reset_key, number), params)
        tally, latest = jax.vmap(lambda _: (Tally.zero(), EpisodeOutcome.blank()))(number)
        memory = self.network.blank_memory(self.config.lanes)
        return TrainState(
            weights=weights,
            optimiser_state=update.optimiser.init(weights),
            key=jax.random.bits(run_key, (2,), jnp.uint32),
            lanes=Lanes(number, state, ts.obs, memory, tally, latest),
            bonus_state=update.start_bonus(jax.random.fold_in(key, 3)),
        )

    def iterate(
        self, state: TrainState, params: object, axis: str | None = None, *, per_step: bool = False
    ) -> tuple[TrainState, Metrics]:
        """Do one rollout and its updates.

        Args:
            state: from `start`, or from the last call.
            params: the environment's.
            axis: under `shard_map`, the name of the mesh axis that the lanes are split over.
            per_step: add the metric `step_advantages`, `(rollout, lanes)`, for a curriculum.

        Returns:
            The next state, and the metrics, each `()` float32: `episodes`, the count of those that
            ended; `return`, `length` and, where there is a goal, `success`, which divided by it are
            the means over each lane's latest episode; the mean `entropy`, `kl` and `value_loss` of
            the updates; and any `bonus`, as the mean of a step. The first four are 0 until every
            lane has finished an episode. They leave out broken levels, which `broken_steps` counts.
        """
        key, rollout_key, update_key = jax.random.split(wrap_key(state.key), 3)
        lanes, rollout = self.roll_out(rollout_key, state.weights, state.lanes, params)
        updated = self._update(axis)(
            key=update_key,
            fit=Fit(state.weights, state.optimiser_state),
            bonus_state=state.bonus_state,
            memory=state.lanes.memory,
            batch=bootstrapped(self.network, state.weights, rollout, lanes),
        )
        counted = rollout.done if rollout.broken is None else rollout.done & ~rollout.broken
        totals = episode_totals(lanes.latest, counted, axis)
        metrics = {name: totals[name] for name in (*rollout.episode, "episodes")} | updated.metrics
        if rollout.broken is not None:
            broken = rollout.broken.sum(dtype=jnp.float32)
            metrics[BROKEN_STEPS] = broken if axis is None else jax.lax.psum(broken, axis)
        metrics |= over_devices(self._own_metrics(rollout, metrics), axis)
        if per_step:
            metrics["step_advantages"] = updated.advantage
        state = state._replace(
            weights=updated.fit.weights,
            optimiser_state=updated.fit.optimiser_state,
            key=jax.random.key_data(key),
            lanes=lanes,
            bonus_state=updated.bonus_state,
        )
        return state, metrics

    def roll_out(
        self, key: Key, weights: VariableDict, lanes: Lanes, params: object
    ) -> tuple[Lanes, Rollout]:
        """Take `config.rollout` steps in every lane. No lane hears from another.

        Args:
            key: a PRNG key.
            weights: the network's.
            lanes: those of a state.
            params: the environment's.

        Returns:
            The lanes afterwards, and what happened.
        """
        network, step_lanes = self.network, jax.vmap(self.env.step, (0, 0, 0, None))

        def chance(keys: Key) -> tuple[jax.Array, Key]:
            draws = draws_for(network.action_spec, lane_keys(keys[0], lanes.number))
            return draws, lane_keys(keys[1], lanes.number)

        def step(lanes: Lanes, drawn: tuple[jax.Array, Key]) -> tuple[Lanes, _Step]:
            draws, step_keys = drawn
            memory, policy, value = network.step(weights, lanes.memory, lanes.obs)
            action = policy.chosen_by(draws)
            command = to_env_action(action, network.action_spec)
            state, ts = step_lanes(step_keys, lanes.state, command, params)
            shown = ts.info.keys() if self.extra_loss or self.metrics else OUTCOME_KEYS
            info = {name: each for name, each in ts.info.items() if name in shown}
            taken = _Step(
                obs=lanes.obs,
                action=action,
                log_prob=policy.log_prob(action),
                value=value,
                memory=memory,
                ts=ts._replace(obs=None, info=info),
                so_far=lanes.tally.added(ts.reward),
            )
            memory = network.forget(memory, ts.done)
            tally = jax.vmap(stored_together)(taken.so_far.cleared(ts.done), None, lanes.number)
            return lanes._replace(state=state, obs=ts.obs, memory=memory, tally=tally), taken

        keys = jax.random.split(key, (self.config.rollout, 2))
        lanes, taken = scan_in_rows(step, lanes, jax.vmap(chance)(keys), lanes.number.shape)
        ts, so_far = taken.ts, taken.so_far
        info = {name: each for name, each in ts.info.items() if name != OUTCOME}
        return lanes._replace(latest=latest_after(lanes.latest, ts, so_far)), Rollout(
            obs=taken.obs,
            action=taken.action,
            log_prob=taken.log_prob,
            value=taken.value,
            reward=ts.reward,
            done=ts.done,
            truncated=ts.truncated,
            final=(taken.memory, ts.final_obs),
            episode={"return": so_far.total, "length": so_far.length} | success_of(ts),
            info=info if self.extra_loss or self.metrics else None,
            broken=info.get(BROKEN),
        )

    def _update(self, axis: str | None) -> Update:
        rate = optax.linear_schedule(self.config.learning_rate, 0.0, self.config.updates)
        optimiser = clipped_adam(rate, self.config.max_grad_norm)
        return Update(self.network, self.config, optimiser, self.bonus, self.extra_loss, axis)

    def _own_metrics(self, rollout: Rollout, others: Metrics) -> Metrics:
        own = self.metrics(rollout) if self.metrics else {}
        if not isinstance(own, dict):
            raise ValueError(f"metrics must return a dict of arrays, got {own!r:.60}")
        if taken := sorted(own.keys() & {*others, *TOTALS, "step", "seed"}):
            raise ValueError(f"there is a metric called {taken[0]!r} already; choose another name")
        return {name: jnp.mean(values, dtype=jnp.float32) for name, values in own.items()}


def bootstrapped(
    network: ActorCritic, weights: VariableDict, rollout: Rollout, after: Lanes
) -> Batch:
    """The rollout with the value that follows each step. A time-out's is that of `final_obs`."""

    def value_of(seen: tuple[Memory, Obs]) -> jax.Array:
        memory, obs = seen
        return network.step(weights, memory, obs)[2]

    going_on = jnp.concatenate([rollout.value[1:], value_of((after.memory, after.obs))[None]])
    ended = timeout_values(value_of, rollout.final, rollout.truncated)
    return Batch(
        obs=rollout.obs,
        action=rollout.action,
        log_prob=rollout.log_prob,
        value=rollout.value,
        reward=rollout.reward,
        done=rollout.done,
        next_obs=rollout.final[1],
        next_value=jnp.where(rollout.done, ended, going_on),
        info=rollout.info,
    )
