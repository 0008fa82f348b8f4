"""Wrappers of any environment. They stack in any order, and take the params of what they wrap."""

from topojax.core.wrapper import AutoReset
from topojax.wrappers.count_bonus import CountBonus
from topojax.wrappers.frame_stack import FrameStack
from topojax.wrappers.jaxued import to_jaxued
from topojax.wrappers.loop_bonus import LoopBonus
from topojax.wrappers.statistics import EpisodeStatistics
from topojax.wrappers.trials import Trials

__all__ = [
    "AutoReset",
    "CountBonus",
    "EpisodeStatistics",
    "FrameStack",
    "LoopBonus",
    "Trials",
    "to_jaxued",
]
