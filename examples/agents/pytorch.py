"""Train a PyTorch GRU to imitate the optimal action, and score it. Run make_banks.py first."""

import numpy as np
import torch
from torch import nn

import topojax
import topojax_gym_bridge as bridge
from topojax.suite import score


class Imitator(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(7 * 7 * 8, width), nn.ReLU())
        self.cell, self.head = nn.GRUCell(width, width), nn.Linear(width, 3)
        self.memory = torch.zeros(width)

    def forward(self, obs: np.ndarray, first: np.ndarray) -> torch.distributions.Categorical:
        view = nn.functional.one_hot(torch.tensor(obs).long(), 8).float()
        kept = torch.tensor(~first)[:, None]  # an episode begins with a blank memory
        self.memory = self.cell(self.encoder(view), self.memory * kept)
        return torch.distributions.Categorical(logits=self.head(self.memory))


def imitate(model: Imitator, steps: int, lanes: int = 64, rollout: int = 16) -> None:
    bank = topojax.load_bank("training.bank")
    envs = bridge.make_vec(bank, lanes, procedural=True, privileged=True, autoreset_mode="SameStep")
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    obs, first = envs.reset(seed=0)[0], np.ones(lanes, bool)
    for _ in range(steps // (lanes * rollout)):
        loss = 0
        for _ in range(rollout):
            policy = model(obs, first)
            loss -= policy.log_prob(torch.tensor(envs.optimal_action())).mean() / rollout
            obs, _, terminated, truncated, _ = envs.step(policy.sample().numpy())
            first = terminated | truncated
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        model.memory = model.memory.detach()


def main(steps: int = 1_000_000, episodes: int = 20) -> None:
    torch.manual_seed(0)
    model = Imitator()
    imitate(model, steps)
    model.memory = torch.zeros(model.cell.hidden_size)  # `score` has other lanes

    @torch.no_grad()
    def pytorch(obs: np.ndarray, first: np.ndarray) -> np.ndarray:
        return model(obs, first).sample().numpy()

    score(pytorch, "test.bank", episodes=episodes, out="runs/pytorch")


if __name__ == "__main__":
    main()
