from .device import betti
from .diagrams import betti_at_scale, bottleneck_distance, rips_diagram
from .loop_bonus import LoopBonus
from .tracker import ExplorationTracker
from .visited import Surface, VisitedComplex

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
