"""A dot on a plane, seen as pixels, after torch-world. Its tools also serve the macaw."""

from topojax.tasks.point_mass.reports import GoalReaching, goal_reaching
from topojax.tasks.point_mass.trajectories import collect, run_policy, sample_goals

__all__ = ["GoalReaching", "collect", "goal_reaching", "run_policy", "sample_goals"]
