"""PPO as an exploration method: one small network for a world, shared by its lanes."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from topojax.agents.advantages import estimate_advantages
from topojax.agents.config import PPOConfig
from topojax.agents.encoding import fields_of
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import ACTIONS, VIEW_RADIUS, Method, Percept, Trajectory
from topojax.agents.networks import ActorCritic
from topojax.agents.update import Batch, ppo_loss
from topojax.env.interface import ArraySpec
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


class Pupil(NamedTuple):
    weights: Any
    moments: Any  # the optimiser's state
    curiosity: Any


def features(percept: Percept) -> jax.Array:
    """(..., FEATURES) float32: a shade for each cell of the view, and the position in [-1, 1]."""
    codes = percept.view.reshape(*percept.steps.shape, -1)
    shades = jnp.zeros(codes.shape, jnp.float32)
    for code, shade in _SHADES.items():
        shades = jnp.where(codes == code, jnp.float32(shade), shades)
    place = (2 * percept.position + 1).astype(jnp.float32) / percept.size.astype(jnp.float32) - 1
    return jnp.concatenate([shades, place], axis=-1)


@dataclasses.dataclass(frozen=True)
class Learner(Method):
    """PPO, with one pass over each round. Override `start_curiosity` and `bonus` to add a bonus."""

    lanes: int = 50
    rollout: int = 32
    minibatches: int = 4
    width: int = 64
    depth: int = 2
    learning_rate: float = 1e-4
    entropy_weight: float = 0.01
    discount: float = 0.99
    gae_lambda: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.config

    @property
    def config(self) -> PPOConfig:
        shared = {field.name for field in dataclasses.fields(PPOConfig)} & set(vars(self))
        return PPOConfig(**{name: getattr(self, name) for name in shared})

    @property
    def network(self) -> ActorCritic:
        reals = ArraySpec((FEATURES,), np.dtype(np.float32), -np.inf, np.inf)
        actions = ArraySpec((), np.dtype(np.int32), 0, ACTIONS - 1)
        return ActorCritic(fields_of(reals), actions, self.width, self.depth)

    @property
    def optimiser(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.config.max_grad_norm)
        return optax.flatten(optax.chain(clip, optax.adam(self.learning_rate, eps=1e-5)))

    def start_curiosity(self, key: jax.Array) -> Any:
        return None

    def bonus(self, curiosity: Any, inputs: jax.Array, trajectory: Trajectory) -> tuple[Any, Any]:
        """What curiosity has become, and the `(rollout, lanes)` reward that it adds."""
        return curiosity, 0.0

    def init(self, key: jax.Array, gluing: Gluing) -> Pupil:
        return self.start(key)

    @functools.partial(jax.jit, static_argnums=0)
    def start(self, key: jax.Array) -> Pupil:
        """Fresh weights, which suit a world of any size."""
        policy_key, curiosity_key = jax.random.split(key)
        weights = self.network.start(policy_key)
        return Pupil(weights, self.optimiser.init(weights), self.start_curiosity(curiosity_key))

    def act(self, memory: Pupil, percept: Percept, draw: jax.Array) -> tuple[Pupil, jax.Array]:
        chances = jnp.exp(self._judge(memory.weights, features(percept))[0].log_probs)
        past = draw >= chances[:, 0], draw >= chances[:, 0] + chances[:, 1]
        return memory, past[0].astype(jnp.int32) + past[1].astype(jnp.int32)

    def learn(self, memory: Pupil, key: jax.Array, trajectory: Trajectory) -> Pupil:
        inputs = features(trajectory.percepts)
        curiosity, bonus = self.bonus(memory.curiosity, inputs, trajectory)
        batch = self.assess(memory.weights, inputs, trajectory, trajectory.reward + bonus)

        def loss(weights: Any, part: Batch) -> jax.Array:
            each = jax.vmap(functools.partial(ppo_loss, config=self.config))
            losses, _ = each(*self._judge(weights, part.obs), part)
            return mean_where(~part.done, losses)

        def descend(learnt: tuple[Any, Any], part: Batch) -> tuple[tuple[Any, Any], None]:
            weights, moments = learnt
            change, moments = self.optimiser.update(jax.grad(loss)(weights, part), moments)
            return (optax.apply_updates(weights, change), moments), None

        parts = jax.tree.map(lambda a: a.reshape(self.minibatches, -1, *a.shape[2:]), batch)
        return Pupil(*jax.lax.scan(descend, (memory.weights, memory.moments), parts)[0], curiosity)

    def assess(
        self, weights: Any, inputs: jax.Array, trajectory: Trajectory, reward: jax.Array
    ) -> Batch:
        """A round with its standardised advantages. `done` marks the steps that were not taken.

        A lane that has run out of time stays on its last view, whose value is what follows.
        """
        live, action = trajectory.live, trajectory.action
        policy, value = self._judge(weights, inputs)
        last = ~jnp.concatenate([live[1:], jnp.zeros_like(live[:1])])
        follows = jnp.where(trajectory.terminated, 0, value[1:])
        advantage = estimate_advantages(
            reward, value[:-1], last, follows, value[-1], self.discount, self.gae_lambda
        )
        centred = advantage - mean_where(live, advantage)
        standard = centred / (jnp.sqrt(mean_where(live, centred**2)) + 1e-8)
        log_prob = jax.tree.map(lambda a: a[:-1], policy).log_prob(action)
        return Batch(inputs[:-1], action, log_prob, ~live, standard, advantage + value[:-1])

    def _judge(self, weights: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        return self.network.step(weights, self.network.blank_memory(1), inputs)[1:]


def mean_where(mask: jax.Array, values: jax.Array) -> jax.Array:
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(dtype=jnp.float32), 1)
