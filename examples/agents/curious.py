"""Train a GRU with PPO and a learnt bonus, and score it. Run make_banks.py first."""

import flax.linen as nn
import jax
import jax.numpy as jnp

import topojax
from topojax.agents import LearntBonus, PPOConfig, Transitions
from topojax.suite import score
from topojax.training import train


class ForwardModel(LearntBonus):
    """Pays for steps whose next view a small network fails to predict."""

    width: int = 16

    def surprise(self, transitions: Transitions) -> tuple[jax.Array, jax.Array]:
        seen = transitions.next_features  # (steps, lanes, n)
        before = jnp.concatenate([transitions.features, transitions.action_features], axis=-1)
        predicted = nn.Dense(seen.shape[-1])(nn.relu(nn.Dense(self.width)(before)))
        error = ((predicted - seen) ** 2).mean(axis=-1)
        return error, error  # the surprise, and the loss that trains these layers


def main(steps: int = 2_000_000, episodes: int = 20) -> None:
    env, params = topojax.make(topojax.load_bank("training.bank"))
    config = PPOConfig(steps=steps, lanes=64, gae_lambda=0.9, network="gru")
    run = train(env, params, config, bonus=ForwardModel(weight=0.05), out="runs/training/curious")
    score(run.folder, "test.bank", episodes=episodes, out="runs/curious")


if __name__ == "__main__":
    main()
