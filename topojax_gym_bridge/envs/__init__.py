"""TopoGym's `envs`, over TopoJAX."""

from topojax_gym_bridge.gridworlds import *
from topojax_gym_bridge.topogym.generation import *
from topojax_gym_bridge.topogym.modules import submodules

__getattr__ = submodules(__name__)
