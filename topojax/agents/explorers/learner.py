"""PPO as an exploration method: one small network for a world, shared by its lanes."""

import dataclasses
import functools
import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.typing import VariableDict

from topojax import checks
from topojax.agents.bonuses import ICMBonus, LearntBonus, RNDBonus, require_bonus
from topojax.agents.config import PPOConfig
from topojax.agents.encoding import fields_of
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import ACTIONS, VIEW_RADIUS, Method, Percept, Trajectory
from topojax.agents.networks import ActorCritic, Memory
from topojax.agents.optimisation import Fit, clipped_adam
from topojax.agents.update import Batch, Metrics, Update
from topojax.core.specs import ArraySpec
from topojax.core.types import Key
from topojax.worlds.codes import Seen

FEATURES = (2 * VIEW_RADIUS + 1) ** 2 + 2
# One number for a cell, where one-hot codes would make the first layer eight times the work.
_SHADES = {
    Seen.WALL: 1.0,
    Seen.HOLE: 1.0,
    Seen.OUTSIDE: 0.75,
    Seen.UNSEEN: 0.25,
    Seen.HAZARD: 1.5,
    Seen.DOOR: -0.5,
    Seen.WORMHOLE: -1.0,
    Seen.GOAL: -2.0,
}
_OPTIONAL = {"optional": True}  # `run.json` records such a field only if it is not the default


class LearnerState(NamedTuple):
    weights: VariableDict
    optimiser_state: optax.OptState
    bonus_state: object
    memory: Memory  # the GRU's
    round_memory: Memory  # what that was as the round began


def features(percept: Percept) -> jax.Array:
    """(..., FEATURES) float32: a shade for each cell of the view, and the position in [-1, 1]."""
    codes = percept.view.reshape(*percept.steps.shape, -1)
    shades = jnp.zeros(codes.shape, jnp.float32)
    for code, shade in _SHADES.items():
        shades = jnp.where(codes == code, jnp.float32(shade), shades)
    place = (2 * percept.position + 1).astype(jnp.float32) / percept.size.astype(jnp.float32) - 1
    return jnp.concatenate([shades, place], axis=-1)


@dataclasses.dataclass(frozen=True)
class Learner(Method[LearnerState]):
    """PPO, with one pass over each round, at a constant learning rate.

    It observes 51 numbers: one for each cell of the view, and the position.

    Attributes:
        minibatches: in the pass over a round. It must divide `rollout`. A GRU cuts the lanes
            instead, into the largest divisor of this that divides `lanes`.
        width: the units of a hidden layer.
        depth: the hidden layers.
        learning_rate: Adam's.
        entropy_weight: of the bonus for an undecided policy.
        discount: of future rewards.
        gae_lambda: of generalised advantage estimation.
        network: "mlp", or "gru", whose memory lasts for an episode.
        bonus: a `LearntBonus` to add to the rewards.
    """

    lanes: int = 50
    rollout: int = 32
    minibatches: int = 4
    width: int = 64
    depth: int = 2
    learning_rate: float = 1e-4
    entropy_weight: float = 0.01
    discount: float = 0.99
    gae_lambda: float = 0.95
    network: str = dataclasses.field(default="mlp", kw_only=True, metadata=_OPTIONAL)
    bonus: LearntBonus | None = dataclasses.field(default=None, kw_only=True, metadata=_OPTIONAL)

    _inputs: ClassVar[int] = FEATURES

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("network", self.network, ("mlp", "gru"))
        checks.integer("minibatches", self.minibatches, 1)
        require_bonus(self.bonus)
        _ = self._update

    @property
    def config(self) -> PPOConfig:
        """The hyperparameters."""
        names = {field.name for field in dataclasses.fields(PPOConfig)} & set(vars(self))
        shared = {name: getattr(self, name) for name in names}
        if self.network == "gru":  # a test may play any number of lanes
            shared["minibatches"] = math.gcd(self.minibatches, self.lanes)
        return PPOConfig(**shared)

    def init(self, key: Key, gluing: Gluing) -> LearnerState:
        return self._start(key)

    @functools.partial(jax.jit, static_argnums=0)
    def _start(self, key: Key) -> LearnerState:
        update, (policy_key, bonus_key) = self._update, jax.random.split(key)
        weights = update.network.start(policy_key)
        return LearnerState(
            weights=weights,
            optimiser_state=update.optimiser.init(weights),
            bonus_state=update.start_bonus(bonus_key),
            memory=update.network.blank_memory(self.lanes),
            round_memory=update.network.blank_memory(self.lanes),
        )

    def act(
        self, memory: LearnerState, percept: Percept, draw: jax.Array
    ) -> tuple[LearnerState, jax.Array]:
        return self._act_on(features(percept), memory, percept, draw)

    def _act_on(
        self, inputs: jax.Array, memory: LearnerState, percept: Percept, draw: jax.Array
    ) -> tuple[LearnerState, jax.Array]:
        network = self._update.network
        recalled = network.forget(memory.memory, percept.steps == 0)
        recalled, policy, _ = network.step(memory.weights, recalled, inputs)
        return memory._replace(memory=recalled), policy.chosen_by(draw)

    def learn(self, memory: LearnerState, key: Key, trajectory: Trajectory) -> LearnerState:
        return self.update(memory, trajectory)[0]

    def update(self, memory: LearnerState, trajectory: Trajectory) -> tuple[LearnerState, Metrics]:
        """Do what `learn` does, and say how it went.

        Args:
            memory: the method's, after the round.
            trajectory: the round.

        Returns:
            The memory, and the mean `entropy`, `kl`, `value_loss` and any `bonus`.
        """
        return self._update_on(features(trajectory.percepts), memory, trajectory)

    def _update_on(
        self, inputs: jax.Array, memory: LearnerState, trajectory: Trajectory
    ) -> tuple[LearnerState, Metrics]:
        update = self._update
        first = update.network.forget(memory.round_memory, trajectory.percepts.steps[0] == 0)
        updated = update(
            key=None,
            fit=Fit(memory.weights, memory.optimiser_state),
            bonus_state=memory.bonus_state,
            memory=first,
            batch=replayed(update.network, memory.weights, first, trajectory, inputs),
        )
        memory = memory._replace(
            weights=updated.fit.weights,
            optimiser_state=updated.fit.optimiser_state,
            bonus_state=updated.bonus_state,
            round_memory=memory.memory,
        )
        return memory, updated.metrics

    @property
    def _update(self) -> Update:
        config, reals = self.config, ArraySpec((self._inputs,), np.float32, -np.inf, np.inf)
        actions = ArraySpec((), np.int32, 0, ACTIONS - 1)
        network = ActorCritic(fields_of(reals), actions, self.width, self.depth, config.recurrent)
        optimiser = optax.flatten(clipped_adam(self.learning_rate, config.max_grad_norm))
        return Update(network, config, optimiser, self._bonus)

    @property
    def _bonus(self) -> LearntBonus | None:
        return self.bonus


def replayed(
    network: ActorCritic,
    weights: VariableDict,
    memory: Memory,
    trajectory: Trajectory,
    inputs: jax.Array,
) -> Batch:
    """A round with the outputs that acted in it. A time-out is worth the value of its last view."""
    live = trajectory.live
    _, outputs = network.run(weights, memory, inputs, jnp.zeros(inputs.shape[:2], bool))
    policy = jax.tree.map(lambda leaf: leaf[:-1], outputs.policy)
    return Batch(
        obs=inputs[:-1],
        action=trajectory.action,
        log_prob=policy.log_prob(trajectory.action),
        value=outputs.value[:-1],
        reward=trajectory.reward,
        done=~jnp.concatenate([live[1:], jnp.zeros_like(live[:1])]),
        next_obs=inputs[1:],
        next_value=jnp.where(trajectory.terminated, 0, outputs.value[1:]),
        live=live,
    )


@dataclasses.dataclass(frozen=True)
class _Curious(Learner):
    learning_rate: float = 3e-4
    bonus_weight: float = 0.0
    embedding: int = 16

    _kind: ClassVar[type[RNDBonus | ICMBonus]]

    @property
    def _bonus(self) -> LearntBonus:
        if self.bonus is not None:
            raise ValueError(f"{type(self).__name__} has a bonus already; give yours to Learner")
        return self._kind(
            weight=self.bonus_weight,
            learning_rate=self.learning_rate,
            minibatches=self.minibatches,
            width=self.width,
            embedding=self.embedding,
        )


@dataclasses.dataclass(frozen=True)
class RND(_Curious):
    """A `Learner` with an `RNDBonus` of its own width, learning rate and minibatches.

    Attributes:
        bonus_weight: the bonus's `weight`.
        embedding: its `embedding`.
    """

    bonus_weight: float = RNDBonus.weight
    _kind = RNDBonus


@dataclasses.dataclass(frozen=True)
class ICM(_Curious):
    """A `Learner` with an `ICMBonus` of its own width, learning rate and minibatches.

    Attributes:
        bonus_weight: the bonus's `weight`.
        embedding: its `embedding`.
    """

    bonus_weight: float = ICMBonus.weight
    _kind = ICMBonus
