"""TopoGym's `curvature`, over TopoJAX."""

from topojax_gym_bridge.topogym.graphs import *
from topojax_gym_bridge.topogym.modules import __getattr__
