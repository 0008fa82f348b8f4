"""TopoGym's `tda`, over TopoJAX."""

from topojax.tda import *
from topojax_gym_bridge.topogym.chains import *
from topojax_gym_bridge.topogym.modules import submodules

__getattr__ = submodules(__name__)
