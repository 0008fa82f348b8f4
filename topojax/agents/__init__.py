"""PPO in Flax and Optax, for every environment, and the policies that it trains."""

from typing import TYPE_CHECKING

import lazy_loader

from topojax.agents.bonuses import ICMBonus, LearntBonus, RNDBonus, Transitions
from topojax.agents.config import PPOConfig
from topojax.agents.encoding import visible_codes
from topojax.agents.guided.method import Guided
from topojax.agents.policy import Policy
from topojax.agents.ppo import PPO, Rollout
from topojax.agents.searcher.method import Searcher
from topojax.agents.storage import load_policy
from topojax.agents.update import Minibatch

if TYPE_CHECKING:
    from topojax.evaluation.episodes import evaluate
else:  # that package builds on this one
    __getattr__ = lazy_loader.attach("topojax.evaluation", None, {"episodes": ["evaluate"]})[0]

__all__ = [
    "PPO",
    "Guided",
    "ICMBonus",
    "LearntBonus",
    "Minibatch",
    "PPOConfig",
    "Policy",
    "RNDBonus",
    "Rollout",
    "Searcher",
    "Transitions",
    "evaluate",
    "load_policy",
    "visible_codes",
]
