"""TopoGym's `complexes`, over TopoJAX."""

from topojax_gym_bridge.topogym.complexes import *
from topojax_gym_bridge.topogym.modules import submodules
from topojax_gym_bridge.topogym.posets import *

__getattr__ = submodules(__name__)
