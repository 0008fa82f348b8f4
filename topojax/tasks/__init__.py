"""Companion environments on the interface of the gridworlds, one folder each.

Every one is a `Task`: a frozen value without arrays, with `reset`, `step`, `restart`,
`observation_spec`, `action_spec` and `render_rgb`, and `num_actions` if its actions are discrete.
"""

from topojax.tasks.registry import TASK_IDS, task_options

__all__ = ["TASK_IDS", "task_options"]
