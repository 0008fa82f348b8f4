"""`make` and `make_vec`, which are also the entry points of Gymnasium's registry."""

from typing import Any

import gymnasium

from topojax_gym_bridge.lane import GridEnv
from topojax_gym_bridge.settings import read_settings


def make(id: Any, **kwargs: Any) -> gymnasium.Env:
    """One environment."""
    env = GridEnv(read_settings(id, kwargs))
    return env
