"""Exploration methods, and the interface that they share."""

from topojax.agents.explorers.frontier import Frontier
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.go_explore import GoExplore
from topojax.agents.explorers.hybrid import ICMGoExplore
from topojax.agents.explorers.learner import ICM, RND, Learner
from topojax.agents.explorers.method import Method, Percept, Trajectory
from topojax.agents.explorers.topo_explore import TopoExplore
from topojax.agents.explorers.two_phases import TwoPhaseGoExplore
from topojax.agents.explorers.wall_follower import WallFollower

METHODS: dict[str, Method] = {
    "random": Method(),
    "ppo": Learner(),
    "rnd": RND(),
    "icm": ICM(),
    "go-explore": GoExplore(),
    "go-explore-phase1and2": TwoPhaseGoExplore(),
    "topo-explore": TopoExplore(),
    "frontier": Frontier(),
    "icm-go-explore": ICMGoExplore(),
    "wall-follower": WallFollower(),
}
"""The built-in methods, by the name that `explore` and its command take."""

__all__ = [
    "ICM",
    "METHODS",
    "RND",
    "Frontier",
    "Gluing",
    "GoExplore",
    "ICMGoExplore",
    "Learner",
    "Method",
    "Percept",
    "TopoExplore",
    "Trajectory",
    "TwoPhaseGoExplore",
    "WallFollower",
]
