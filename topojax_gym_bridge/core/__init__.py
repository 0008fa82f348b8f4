"""TopoGym's `core`, over TopoJAX."""

from topojax_gym_bridge.topogym.base import *
from topojax_gym_bridge.topogym.complexes import *
from topojax_gym_bridge.topogym.modules import submodules

__getattr__ = submodules(__name__)
