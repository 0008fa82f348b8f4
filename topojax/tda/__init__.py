"""The topology of what an agent has visited, on the device and on the host."""

import importlib
from typing import TYPE_CHECKING, Any

from topojax.tda.diagrams import betti_at_scale, bottleneck_distance, rips_diagram
from topojax.tda.visited import VisitedComplex
from topojax.worlds.surface import Surface

if TYPE_CHECKING:
    from topojax.tda.bonus import LoopBonus
    from topojax.tda.device import betti
    from topojax.tda.tracker import ExplorationTracker

__all__ = [
    "ExplorationTracker",
    "LoopBonus",
    "Surface",
    "VisitedComplex",
    "betti",
    "betti_at_scale",
    "bottleneck_distance",
    "rips_diagram",
]

# These load on first use: they import JAX or Gymnasium, and the others need neither.
_LAZY = {"ExplorationTracker": "tracker", "LoopBonus": "bonus", "betti": "device"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'topojax.tda' has no attribute {name!r}")
    return getattr(importlib.import_module(f"topojax.tda.{_LAZY[name]}"), name)
