"""Chambers for behavioural experiments, built from linked rectangles, after NeuGym."""

from topojax.tasks.multi_area.builder import GridWorld
from topojax.tasks.multi_area.errors import (
    AreaPermissionError,
    CheckpointError,
    ConnectivityError,
    OverwriteError,
)
from topojax.tasks.multi_area.storage import load_env, save_env

__all__ = [
    "AreaPermissionError",
    "CheckpointError",
    "ConnectivityError",
    "GridWorld",
    "OverwriteError",
    "load_env",
    "save_env",
]
