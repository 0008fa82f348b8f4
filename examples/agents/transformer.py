"""Train a small transformer with PPO, and score it. Run make_banks.py first."""

import flax.linen as nn
import jax

import topojax
from topojax.agents import PPOConfig
from topojax.suite import score
from topojax.training import train


class Transformer(nn.Module):
    """One block of attention, in which each row of the view is a token."""

    width: int = 32

    @nn.compact
    def __call__(self, view: jax.Array) -> tuple[jax.Array, jax.Array]:
        batch, rows, _ = view.shape
        tokens = nn.Dense(self.width)(nn.one_hot(view, 8).reshape(batch, rows, -1))
        tokens += self.param("positions", nn.initializers.normal(0.1), (rows, self.width))
        tokens += nn.MultiHeadAttention(num_heads=2)(nn.LayerNorm()(tokens))
        tokens += nn.Dense(self.width)(nn.relu(nn.Dense(self.width)(nn.LayerNorm()(tokens))))
        hidden = nn.relu(nn.Dense(64)(nn.LayerNorm()(tokens).reshape(batch, -1)))
        logits = nn.Dense(3, kernel_init=nn.initializers.zeros)(hidden)
        return logits, nn.Dense(1, kernel_init=nn.initializers.zeros)(hidden)[:, 0]


def main(steps: int = 1_000_000, episodes: int = 20) -> None:
    env, params = topojax.make(topojax.load_bank("training.bank"))
    config = PPOConfig(steps=steps, lanes=64, gae_lambda=0.9)
    run = train(env, params, config, network=Transformer(), out="runs/training/transformer")
    score(run.policy, "test.bank", episodes=episodes, out="runs/transformer")


if __name__ == "__main__":
    main()
