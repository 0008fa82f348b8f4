"""A grid whose goal, obstacles and penalties change by stages, after Adaptive GridWorld."""

from topojax.tasks.curriculum.reader import load_curriculum
from topojax.tasks.curriculum.reports import evaluate_stages, list_stages, rollout

__all__ = ["evaluate_stages", "list_stages", "load_curriculum", "rollout"]
