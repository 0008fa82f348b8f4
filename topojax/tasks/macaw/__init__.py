"""The point mass as a bird over a landscape, after torch-world. The artwork is our own."""

from topojax.tasks.point_mass import GoalReaching, collect, goal_reaching, run_policy, sample_goals

__all__ = ["GoalReaching", "collect", "goal_reaching", "run_policy", "sample_goals"]
