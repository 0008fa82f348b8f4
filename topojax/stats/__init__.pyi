from .lanes import LaneRecorder
from .recorder import StatsRecorder
from .rows import Metrics

__all__ = ["LaneRecorder", "Metrics", "StatsRecorder"]
