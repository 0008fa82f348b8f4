"""PPO in Flax and Optax, for every environment of the project."""

from topojax.agents.checkpoint import load_policy
from topojax.agents.config import PPOConfig
from topojax.agents.encoding import visible_codes
from topojax.agents.policy import Policy, evaluate
from topojax.agents.ppo import PPO

__all__ = ["PPO", "PPOConfig", "Policy", "evaluate", "load_policy", "visible_codes"]
